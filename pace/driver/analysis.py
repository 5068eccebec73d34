"""From a promising preprocessed file to its `FileResult`, through the cache."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pace.compiler.job import FileResult, Job, Part, Provenance, Remark
from pace.driver.plans import PlanText
from pace.learn.predict.source import find_source
from pace.machine.store import DescriptionError, load_machine
from pace.plan.errors import PlanError
from pace.runtime.profile.feedback import FeedbackError, Observation, read_feedback
from pace.support import cache
from pace.support.errors import PlanRejected, UsageError
from pace.toolchain import limits, probe, processes, steps
from pace.toolchain.command import Command
from pace.toolchain.effective import Effective
from pace.toolchain.options import Options
from pace.toolchain.target import Target


def make_job(
    command: Command,
    options: Options,
    source: str,
    text: str,
    plan: PlanText | None,
    effective: Effective | None = None,
) -> tuple[Job, str]:
    """The job, and a key that covers all that its outcome depends on."""
    target, macros = target_of(command, effective or Effective(command, source))
    try:
        machine = load_machine(command.native, options.machine)
    except DescriptionError as error:
        raise UsageError(str(error)) from None
    job = Job(
        source=source,
        text=text,
        target=target,
        machine=machine,
        plan_name=options.plan or "",
        plan_text=plan.text if plan else "",
        parallel=options.parallel,
        # A plan of version 1 may name loops that a first glance rules out.
        thorough=options.reports or bool(plan and not plan.is_for_application),
        eager=options.eager,
        trace=options.trace,
        profile=options.profile,
        online=options.online,
        feedback=_read_feedback(options.feedback) if options.feedback else (),
        models=find_source(options.model, options.model_file, maker=machine.maker),
    )
    if plan and plan.may_have_facts:
        from pace.driver.neighbours import read_neighbours  # It imports lark.

        job = job._replace(neighbours=read_neighbours(command, job.plan_name, plan.text, source))
    # A set prints in a different order in each process; the macros stand for the features.
    settings = job._replace(text="", target=job.target._replace(features=frozenset()))
    return job, cache.key(cache.installation(), macros, repr(settings), text)


def target_of(command: Command, effective: Effective) -> tuple[Target, str]:
    """With the listing of the macros that it comes from."""
    step = steps.list_macros(command, *effective.for_probing)
    macros = processes.run_step("listing the predefined macros", step).decode("latin-1")
    return probe.derive_target(probe.parse_macros(macros), effective.flags.switches(), effective.flags.level), macros


def outcome_of(job: Job, key: str, meanwhile: Callable[[], None] = lambda: None) -> FileResult:
    if (stored := cache.load(key)) is not None:
        return _decode(stored)
    answer = processes.isolate(lambda: _answer(lambda: _optimize(job)), meanwhile)
    outcome = _decode(answer)
    # A fault may not recur, and under a low limit a nest may have been kept for that alone.
    if not (any(remark.failed for remark in outcome.remarks) or limits.low_limits()):
        cache.store(key, answer)
    if job.online:
        from pace.driver.notes import leave_notes

        leave_notes(job, outcome)
    return outcome


def outcome_without(job: Job, outcome: FileResult, failures: Mapping[Part, str]) -> FileResult:
    """Leaves out the parts that failed, and says so in their verdicts."""

    def splice_the_rest() -> FileResult:
        from pace.compiler.file import without

        return without(job, outcome, failures)

    return _decode(processes.isolate(lambda: _answer(splice_the_rest), lambda: None)) if failures else outcome


def _optimize(job: Job) -> FileResult:
    from pace.compiler.file import optimize

    return optimize(job)


def _answer(work: Callable[[], FileResult]) -> bytes:
    answer: dict[str, object]
    try:
        answer = {"outcome": work()}
    except PlanError as error:
        answer = {"plan_error": str(error)}
    except Exception as error:
        answer = {"fault": processes.describe_fault(error)}
    return json.dumps(answer).encode()


def _decode(data: bytes) -> FileResult:
    answer = json.loads(data)
    if "plan_error" in answer:
        raise PlanRejected(answer["plan_error"])
    if "fault" in answer:
        raise processes.StepFailed(answer["fault"])
    outcome = FileResult(*_as_tuples(answer["outcome"]))
    remarks = (Remark(*fields) for fields in outcome.remarks)
    return outcome._replace(
        remarks=tuple(one._replace(provenance=one.provenance and Provenance(*one.provenance)) for one in remarks),
        parts=tuple(Part(*fields) for fields in outcome.parts),
    )


def _as_tuples(items: list[Any]) -> tuple[Any, ...]:
    return tuple(_as_tuples(item) if isinstance(item, list) else item for item in items)


def _read_feedback(path: str) -> tuple[Observation, ...]:
    try:
        return read_feedback(path)
    except FeedbackError as error:
        raise UsageError(str(error)) from None
