"""This module parses the `--pace-*` options."""

import os

from pace.support.errors import UsageError
from pace.toolchain import flags, response

_SWITCHES = ("strict", "off", "parallel", "profile", "online", "eager", "trace")
_FILES = ("emit", "plan", "machine", "feedback", "record", "model-file")
MODELS = ("analytic", "learned")
EFFORTS = ("low", "default", "high")


class Options:
    """These are the values of the `--pace-*` options for one command. docs/pace-cc.md describes each."""

    #: `--pace-report` sets `remarks`, and `--pace-report=FILE` sets `report`.
    remarks = False
    report: str | None = None
    emit: str | None = None
    plan: str | None = None
    machine: str | None = None
    feedback: str | None = None
    record: str | None = None
    #: This is one of `MODELS`, or "" to use a learned model only where it is known to win.
    model = ""
    effort = "default"
    model_file: str | None = None
    strict = False
    off = False
    parallel = False
    profile = False
    online = False
    eager = False
    trace = False

    @property
    def inputs(self) -> list[str]:
        """Returns the files that the options name and that the object depends on."""
        # A model that is missing costs a warning, so make must not stop for it.
        model = self.model_file if self.model_file and os.path.isfile(self.model_file) else None
        return [path for path in (self.plan, self.machine, self.feedback, model) if path is not None]

    @property
    def reports(self) -> bool:
        return self.remarks or self.report is not None


def separate(arguments: list[str], pace_flags: str) -> tuple[Options, list[str]]:
    """Returns PACE's options and the native compiler's arguments. The command line overrides PACE_FLAGS."""
    options = Options()
    for word in response.split(pace_flags):
        if not word.startswith("--pace-"):
            hint = "; a path with spaces needs quotes inside the value" * (not word.startswith("-"))
            raise UsageError(f"PACE_FLAGS may hold only --pace-* options, not '{word}'{hint}")
        _set(options, word, " in PACE_FLAGS")
    rest = []
    is_value = False
    for word in arguments:
        if word.startswith("--pace-") and not is_value:
            _set(options, word, "")
        else:
            rest.append(word)
        is_value = not is_value and word in flags.TAKES_VALUE
    return options, rest


def _set(options: Options, word: str, place: str) -> None:
    name, equals, value = word.removeprefix("--pace-").partition("=")
    if name == "report" and not equals:
        options.remarks = True
    elif name == "report" or name in _FILES:
        if not value:
            raise UsageError(f"'{word}'{place} needs a file name: write --pace-{name}=FILE")
        setattr(options, name.replace("-", "_"), value)
    elif name == "model":
        if value not in MODELS:
            raise UsageError(f"'{word}'{place} must be --pace-model=analytic or --pace-model=learned")
        options.model = value
    elif name == "effort":
        if value not in EFFORTS:
            raise UsageError(f"'{word}'{place} must be --pace-effort=low, --pace-effort=default or --pace-effort=high")
        options.effort = value
    elif name in _SWITCHES:
        if equals:
            raise UsageError(f"'--pace-{name}'{place} takes no value")
        setattr(options, name, True)
    else:
        choices = (f"model={'|'.join(MODELS)}", f"effort={'|'.join(EFFORTS)}")
        known = ["report[=FILE]", *(f"{name}=FILE" for name in _FILES), *choices, *_SWITCHES]
        raise UsageError(f"unknown option '{word}'{place}; the options are --pace-" + ", --pace-".join(known))
