"""This module takes one translation unit of a command from its source to the optimizer's result."""

from __future__ import annotations

import os

from pace.driver import keys
from pace.driver.session import Session
from pace.support import cache
from pace.support.errors import PlanRejected, UsageError
from pace.toolchain import flags, limits, processes, steps
from pace.toolchain.command import Argument, Command
from pace.toolchain.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pace.compiler.job import FileResult, Job
    from pace.driver.plans import PlanText
    from pace.toolchain.effective import EffectiveFlags

_PROMISING = b"promising"
_NOTHING_TO_GAIN = b"native"


class Unit:
    """A unit is one source of a command, with what each step has found out about it so far."""

    def __init__(self, source: Argument, refusal: str = "") -> None:
        self.source = source
        self.name = source.words[0]
        #: This says why the whole file passes through, or is "".
        self.refusal = refusal
        #: `--pace-strict` prints these, which say why no nest is optimized where the user may not expect that.
        self.warnings: list[str] = []
        self.effective: EffectiveFlags | None = None
        #: This says what went wrong inside PACE. The native compiler's result then stands.
        self.fault = ""
        #: This is the preprocessed text.
        self.text: str | None = None
        self.job: Job | None = None
        self.result: FileResult | None = None
        self.result_key = ""
        #: The plan's facts came from these other files.
        self.neighbours: list[str] = []
        #: The direct key is kept for storing the object's key under it. `cached_object` is the object that it led to.
        self.direct_key: str | None = None
        self.cached_object: bytes | None = None
        #: The cache holds the object that was compiled last under this key.
        self.object_key: str | None = None
        self._plan: PlanText | None = None

    @property
    def is_optimized(self) -> bool:
        has_text = self.result is not None and self.result.text is not None
        return not self.fault and (has_text or self.cached_object is not None)

    def plan(self, options: Options) -> PlanText | None:
        """Returns the plan's text. It is read only once, since the file may be a pipe."""
        if self._plan is None and options.plan is not None:
            from pace.driver.plans import PlanText  # It imports re.

            self._plan = PlanText(options.plan, self.name)
        return self._plan

    def files_read(self) -> set[str]:
        """Returns the source and its headers, as the line markers name them."""
        markers = (line for line in (self.text or "").split("\n") if line.startswith('# 1 "'))
        return {os.fsdecode(line[5 : line.rfind('"')].encode("latin-1")) for line in markers}


def analyse(session: Session, command: Command, options: Options, source: Argument) -> Unit:
    """Preprocesses and optimizes a source. Only a user's mistake raises, and any other becomes the unit's `fault`."""
    unit = Unit(source)
    try:
        _analyse(session, command, options, unit)
    except (UsageError, PlanRejected):
        raise
    except Exception as error:
        unit.fault = processes.describe_fault(error)
    return unit


def _analyse(session: Session, command: Command, options: Options, unit: Unit) -> None:
    text = _preprocess(session, command, unit)
    # gcc takes X.gch for `#include "X"`, whatever has become of X since.
    if "\n#pragma GCC pch_preprocess " in text:
        unit.refusal = f"{unit.name} {flags.REFUSALS[flags.PRECOMPILED]}"
        return
    unit.text = text
    if not _is_wanted(options, unit, text):
        return
    request = keys.request_key(options, unit.name, text)
    from pace.toolchain.effective import (
        EffectiveFlags,  # It runs the compiler, which a file with nothing to gain is spared.
    )

    unit.effective = effective = EffectiveFlags(command, unit.name)
    if effective.refusal:
        unit.text, unit.refusal, unit.warnings = None, effective.refusal, effective.warnings
        return
    if effective.for_preprocessing:
        unit.text = text = _preprocess(session, command, unit, *effective.for_preprocessing)
    direct_key = request and keys.direct_key(request, command, effective, text)
    if direct_key and _is_direct_hit(direct_key, unit):
        return
    result = optimize(session, command, options, unit)
    # A direct hit would lose these messages, and would not see other files change.
    has_messages = result.warnings or unit.warnings or any(remark.failed for remark in result.remarks)
    if not (has_messages or unit.neighbours or limits.low_limits()):
        unit.direct_key = direct_key
    if unit.direct_key and result.text is None:
        cache.store(unit.direct_key, _NOTHING_TO_GAIN)


def _preprocess(session: Session, command: Command, unit: Unit, *extra: str) -> str:
    step = steps.preprocess(command, unit.source, *extra, "-fpch-preprocess")
    return processes.run_step("preprocessing", step, session.stdin).decode("latin-1")


def _is_wanted(options: Options, unit: Unit, text: str) -> bool:
    plan = unit.plan(options)
    asked = options.reports or options.eager or options.machine or options.feedback
    return bool(
        asked or (plan and (plan.may_have_facts or not plan.is_for_application)) or _is_promising(text, options.effort)
    )


def optimize(session: Session, command: Command, options: Options, unit: Unit) -> FileResult:
    """Gives a preprocessed unit its job and the optimizer's result."""
    from pace.driver import analysis

    assert unit.text is not None
    plan = unit.plan(options)
    unit.job, unit.result_key = analysis.make_job(command, options, unit.name, unit.text, plan, unit.effective)
    unit.warnings = [unit.job.target.refusal] if unit.job.target.refusal.startswith("-") else []  # It names a flag.
    unit.neighbours = [path for neighbour in unit.job.neighbours for path in neighbour.paths]
    unit.result = analysis.result_of(unit.job, unit.result_key, session.finish_native)
    return unit.result


def _is_direct_hit(direct_key: str, unit: Unit) -> bool:
    """Returns whether the direct key settles the unit, with a cached object or with nothing to gain."""
    object_key = cache.load(direct_key)
    if object_key and object_key != _NOTHING_TO_GAIN:
        unit.cached_object = cache.load(object_key.decode())
    return object_key == _NOTHING_TO_GAIN or unit.cached_object is not None


def _is_promising(text: str, effort: str) -> bool:
    # Even the skim costs two interpreter starts. A keyword is followed by its parenthesis, or by a line marker.
    if not any(rest.lstrip().startswith(("(", "#")) for word in ("for", "while") for rest in text.split(word)[1:]):
        return False
    # A note of another version of PACE does no harm, since the optimizer skims the text again.
    if cache.load(key := cache.key("promising", effort, text)) == _PROMISING:
        return True
    from pace.cfront.skim import skim

    if is_promising := any(one.promising or (one.may_vectorize and effort != "low") for one in skim(text).functions):
        cache.store(key, _PROMISING)
    return is_promising
