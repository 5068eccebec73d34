"""This module reads the part of `--pace-plan` that concerns one source."""

from pace.plan.excerpt import excerpt, is_application_plan, may_have_facts
from pace.plan.format import PLAN
from pace.support import codec


class PlanText:
    """A plan's text is what one compile reads of the plan, before it is parsed."""

    def __init__(self, path: str, source: str) -> None:
        text, _ = codec.decode_text(codec.read_bytes(PLAN, path))
        self.is_for_application = is_application_plan(text)
        self.text = excerpt(text, path, source) if self.is_for_application else text
        self.may_have_facts = self.is_for_application and may_have_facts(self.text)
