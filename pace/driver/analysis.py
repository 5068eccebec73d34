"""This module makes a job of a preprocessed file, and gets its result from the cache or from a child process."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pace.compiler.job import FileResult, Job, Part, Provenance, Remark
from pace.driver.plans import PlanText
from pace.ir.reasons import Reason
from pace.learn.predict.source import find_source
from pace.machine.store import load_machine
from pace.plan.errors import PlanError
from pace.runtime.profile.feedback import read_feedback
from pace.support import cache
from pace.support.errors import PlanRejected
from pace.support.isolate import collect_seldom
from pace.toolchain import limits, processes
from pace.toolchain.command import Command
from pace.toolchain.effective import EffectiveFlags, target_of
from pace.toolchain.options import Options
from pace.toolchain.vector_libm import vector_functions
from pace.toolchain.vectorizer import vectorizer_of


def make_job(
    command: Command,
    options: Options,
    source: str,
    text: str,
    plan: PlanText | None,
    effective: EffectiveFlags | None = None,
) -> tuple[Job, str]:
    """Returns the job, and a key that covers all that its result depends on."""
    effective = effective or EffectiveFlags(command, source)
    target, macros = target_of(command, effective)
    machine = load_machine(command.native, options.machine)
    job = Job(
        source=source,
        text=text,
        target=target._replace(vector_functions=vector_functions(text, target)),
        machine=machine,
        plan_name=options.plan or "",
        plan_text=plan.text if plan else "",
        parallel=options.parallel,
        # A plan of version 1 may name loops that the pre-filter rules out.
        thorough=options.reports or bool(plan and not plan.is_for_application),
        eager=options.eager,
        effort=options.effort,
        trace=options.trace,
        profile=options.profile,
        online=options.online,
        feedback=read_feedback(options.feedback) if options.feedback else (),
        models=find_source(options.model, options.model_file, maker=machine.maker, isa=machine.vector_isa),
        vectorizer=vectorizer_of(command, effective, target.compiler),
    )
    if plan and plan.may_have_facts:
        from pace.driver.neighbours import read_neighbours  # It imports lark.

        job = job._replace(neighbours=read_neighbours(command, job.plan_name, plan.text, source))
    # A set prints in a different order in each process; the macros stand for the features.
    settings = job._replace(text="", target=job.target._replace(features=frozenset()), vectorizer=None)
    vectorizer = job.vectorizer.identity if job.vectorizer else ""
    return job, cache.key(cache.installation(), macros, repr(settings), vectorizer, text)


def result_of(job: Job, key: str, meanwhile: Callable[[], None] = lambda: None) -> FileResult:
    """Returns the job's result. If it is not in the cache, `meanwhile` runs while a child process computes it."""
    if (stored := cache.load(key)) is not None:
        return _decode(stored)
    answer = processes.isolate(lambda: _answer(lambda: _optimize(job)), meanwhile)
    result = _decode(answer)
    # A fault may not recur, and under a low limit a nest may have been kept for that alone.
    if not (any(remark.failed for remark in result.remarks) or limits.low_limits()):
        cache.store(key, answer)
    if job.online:
        from pace.driver.notes import leave_notes

        leave_notes(job, result)
    return result


def result_without(job: Job, result: FileResult, failures: Mapping[Part, Reason]) -> FileResult:
    """Leaves out the parts that failed, and says so in their remarks."""

    def splice_the_rest() -> FileResult:
        from pace.compiler.file import without

        return without(job, result, failures)

    return _decode(processes.isolate(lambda: _answer(splice_the_rest), lambda: None)) if failures else result


def _optimize(job: Job) -> FileResult:
    collect_seldom()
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
    result = FileResult(*_as_tuples(answer["outcome"]))
    remarks = (Remark(*fields) for fields in result.remarks)
    return result._replace(
        remarks=tuple(one._replace(provenance=one.provenance and Provenance(*one.provenance)) for one in remarks),
        parts=tuple(Part(*fields) for fields in result.parts),
    )


def _as_tuples(items: list[Any]) -> tuple[Any, ...]:
    return tuple(_as_tuples(item) if isinstance(item, list) else item for item in items)
