"""The part of `--pace-plan` that concerns one source."""

from pace.plan.excerpt import excerpt, is_application_plan, may_have_facts
from pace.support.errors import UsageError
from pace.support.home import read_at_most

MAX_PLAN_BYTES = 16 << 20


class PlanText:
    def __init__(self, path: str, source: str) -> None:
        text = _read(path)
        self.is_for_application = is_application_plan(text)
        self.text = excerpt(text, path, source) if self.is_for_application else text
        self.may_have_facts = self.is_for_application and may_have_facts(self.text)


def _read(path: str) -> str:
    try:
        data = read_at_most(path, MAX_PLAN_BYTES)
    except OSError as error:
        raise UsageError(f"cannot read the plan {path}: {error.strerror}") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")
