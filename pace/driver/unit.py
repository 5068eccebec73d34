"""One source of a command, on its way from text to object."""

from __future__ import annotations

from pace.driver import processes, steps
from pace.driver.command import Argument, Command
from pace.driver.options import Options, PlanRejected, UsageError
from pace.driver.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pace.compiler.job import Outcome


class Unit:
    def __init__(self, source: Argument, refusal: str = "") -> None:
        self.source = source
        self.name = source.words[0]
        #: Why the whole file is the native compiler's.
        self.refusal = refusal
        #: What went wrong inside PACE. The native compiler's result then stands.
        self.fault = ""
        #: The preprocessed text.
        self.text: str | None = None
        self.outcome: Outcome | None = None
        #: The outcome's key in the cache.
        self.key = ""

    @property
    def optimized_text(self) -> str | None:
        return self.outcome.text if self.outcome and not self.fault else None


def analyse(session: Session, command: Command, options: Options, source: Argument) -> Unit:
    """Raises only for the user's mistakes."""
    unit = Unit(source)
    try:
        preprocessed = processes.run_step("preprocessing", steps.preprocess(command, source), session.stdin)
        unit.text = preprocessed.decode("latin-1")
        if options.thorough or options.eager or options.machine or _is_promising(unit.text):
            from pace.driver import analysis

            job, unit.key = analysis.make_job(command, options, unit.name, unit.text)
            unit.outcome = analysis.outcome_of(job, unit.key, session.finish_native)
    except (UsageError, PlanRejected):
        raise
    except Exception as error:
        unit.fault = processes.describe_fault(error)
    return unit


def _is_promising(text: str) -> bool:
    if "for" not in text and "while" not in text:
        return False
    from pace.cfront.skim import skim

    return any(function.promising for function in skim(text).functions)
