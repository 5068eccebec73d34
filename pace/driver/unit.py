"""One source of a command, on its way from text to object."""

from __future__ import annotations

import os

from pace.driver import cache, flags, keys, processes, steps
from pace.driver.command import Argument, Command
from pace.driver.options import Options, PlanRejected, UsageError
from pace.driver.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pace.compiler.job import Job, Outcome
    from pace.driver.plans import PlanText

_NOTHING_TO_GAIN = b"native"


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
        self.job: Job | None = None
        self.outcome: Outcome | None = None
        self.outcome_key = ""
        #: The other files that the plan's facts came from.
        self.neighbours: list[str] = []
        #: The key under which to note the way to the object, and the object that it led to.
        self.shortcut: str | None = None
        self.cached_object: bytes | None = None
        #: The key under which the cache holds the object that was compiled last.
        self.object_key: str | None = None

    @property
    def is_optimized(self) -> bool:
        has_text = self.outcome is not None and self.outcome.text is not None
        return not self.fault and (has_text or self.cached_object is not None)

    def files_read(self) -> set[str]:
        markers = (line for line in (self.text or "").split("\n") if line.startswith('# 1 "'))
        return {os.fsdecode(line[5 : line.rfind('"')].encode("latin-1")) for line in markers}


def analyse(session: Session, command: Command, options: Options, source: Argument) -> Unit:
    """Raises only for the user's mistakes."""
    unit = Unit(source)
    try:
        preprocess = steps.preprocess(command, source, "-fpch-preprocess")
        text = processes.run_step("preprocessing", preprocess, session.stdin).decode("latin-1")
        # gcc takes X.gch for `#include "X"`, whatever has become of X since.
        if "\n#pragma GCC pch_preprocess " in text:
            return Unit(source, f"{unit.name} {flags.REFUSALS[flags.PRECOMPILED]}")
        unit.text = text
        shortcut = keys.shortcut_key(command, options, unit.name, unit.text)
        if shortcut and _follow(shortcut, unit):
            return unit
        plan = plan_for(options, unit.name)
        asked = options.reports or options.eager or options.machine or options.feedback
        if asked or (plan and (plan.may_have_facts or not plan.is_for_application)) or _is_promising(unit.text):
            outcome = optimize(session, command, options, unit, plan)
            # A shortcut would lose these messages, and would not see other files change.
            if not (outcome.warnings or unit.neighbours or any(verdict.failed for verdict in outcome.verdicts)):
                unit.shortcut = shortcut
            if unit.shortcut and outcome.text is None:
                cache.store(unit.shortcut, _NOTHING_TO_GAIN)
    except (UsageError, PlanRejected):
        raise
    except Exception as error:
        unit.fault = processes.describe_fault(error)
    return unit


def optimize(session: Session, command: Command, options: Options, unit: Unit, plan: PlanText | None) -> Outcome:
    """Gives a preprocessed unit its job and its outcome."""
    from pace.driver import analysis

    assert unit.text is not None
    unit.job, unit.outcome_key = analysis.make_job(command, options, unit.name, unit.text, plan)
    unit.neighbours = [path for neighbour in unit.job.neighbours for path in neighbour.paths]
    unit.outcome = analysis.outcome_of(unit.job, unit.outcome_key, session.finish_native)
    return unit.outcome


def plan_for(options: Options, source: str) -> PlanText | None:
    if options.plan is None:
        return None
    from pace.driver.plans import PlanText  # It imports re.

    return PlanText(options.plan, source)


def _follow(shortcut: str, unit: Unit) -> bool:
    object_key = cache.load(shortcut)
    if object_key and object_key != _NOTHING_TO_GAIN:
        unit.cached_object = cache.load(object_key.decode())
    return object_key == _NOTHING_TO_GAIN or unit.cached_object is not None


def _is_promising(text: str) -> bool:
    # Even the skim costs two interpreter starts. A keyword is followed by its parenthesis, or by a line marker.
    if not any(rest.lstrip().startswith(("(", "#")) for word in ("for", "while") for rest in text.split(word)[1:]):
        return False
    from pace.cfront.skim import skim

    return any(function.promising for function in skim(text).functions)
