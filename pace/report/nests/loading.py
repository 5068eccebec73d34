"""This module optimizes `FILE.c [flags]` without writing an object, printing or changing the environment."""

import os

from pace.compiler.job import FileResult, Job
from pace.driver import analysis
from pace.driver.plans import PlanText
from pace.support.errors import UsageError
from pace.toolchain import environment, flags, processes, response, steps
from pace.toolchain.command import Command, refusal
from pace.toolchain.effective import EffectiveFlags
from pace.toolchain.options import separate


def load(arguments: list[str]) -> tuple[Job, FileResult]:
    """Returns the job for these compiler arguments, and its result.

    A file that cannot be optimized raises `UsageError`, `PlanRejected`, `NativeError` or `StepFailed`.
    """
    native, given = environment.choose_native(arguments)
    options, words = separate(response.expand(given), os.environ.get("PACE_FLAGS", ""))
    command = Command(native, ["-O2", "-c", *words])
    name = _only_source(command)
    if reason := "--pace-off was given" if options.off else refusal(command):
        raise _pass_through_error(reason)
    check = [*command.words(flags.PLAIN, flags.PREPROCESSOR), "-w", "-fsyntax-only", "-x", "c", name]
    status, _, messages = processes.capture(response.fit(native, check))
    if status:
        raise UsageError(f"the native compiler rejects {name}:\n{os.fsdecode(messages).rstrip()}")
    effective = EffectiveFlags(command, name)
    if effective.refusal:
        raise _pass_through_error(effective.refusal)
    step = steps.preprocess(command, command.sources[0], *effective.for_preprocessing)
    text = processes.run_step("preprocessing", step).decode("latin-1")
    options.remarks = True
    plan = PlanText(options.plan, name) if options.plan else None
    job, key = analysis.make_job(command, options, name, text, plan, effective)
    result = analysis.result_of(job, key)
    if options.strict and (fault := next((remark for remark in result.remarks if remark.failed), None)):
        raise processes.StepFailed(f"{fault.file}:{fault.line}: {fault.reason} [--pace-strict]")
    return job, result


def _pass_through_error(reason: str) -> UsageError:
    return UsageError(f"pace-cc would leave this file to the native compiler: {reason}")


def _only_source(command: Command) -> str:
    if len(command.sources) != 1:
        raise UsageError(f"expected one C file, and got {len(command.sources)}")
    name = command.sources[0].words[0]
    if not os.path.isfile(name):
        raise UsageError(f"cannot read {name}: there is no such file")
    return name
