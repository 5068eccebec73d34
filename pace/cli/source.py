"""For subcommands that take `FILE.c [flags]`: what the optimizer makes of that file, with no object written."""

import argparse
import os

from pace.compiler.job import Job, Outcome
from pace.driver import analysis, environment, flags, processes, response, steps
from pace.driver.command import Command, refusal
from pace.driver.options import UsageError, separate


def accept_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.c [compiler flags] [--pace-* options]"
    parser.epilog = "Give the flags of the real build. Without an -O flag, -O2 is assumed."
    parser.set_defaults(compiler_arguments=[])


def optimize_file(arguments: list[str]) -> tuple[Job, Outcome]:
    """Prints the plan's warnings, and the native compiler's messages if it rejects the file."""
    native, given = environment.choose_native(arguments)
    environment.enter(native)
    options, words = separate(response.expand(given), os.environ.get("PACE_FLAGS", ""))
    command = Command(native, ["-O2", "-c", *words])
    if len(command.sources) != 1:
        raise UsageError(f"expected one C file, and got {len(command.sources)}")
    source = command.sources[0]
    name = source.words[0]
    if not os.path.isfile(name):
        raise UsageError(f"cannot read {name}: there is no such file")
    if reason := "--pace-off was given" if options.off else refusal(command):
        raise UsageError(f"pace-cc would leave this file to the native compiler: {reason}")
    settings = command.words(flags.PLAIN, flags.PREPROCESSOR)
    status, _, messages = processes.capture(response.fit(native, [*settings, "-w", "-fsyntax-only", "-x", "c", name]))
    if status:
        os.write(2, messages)
        raise UsageError(f"the native compiler rejects {name}")
    text = processes.run_step("preprocessing", steps.preprocess(command, source)).decode("latin-1")
    options.remarks = True
    job, key = analysis.make_job(command, options, name, text)
    outcome = analysis.outcome_of(job, key)
    for warning in outcome.warnings:
        os.write(2, os.fsencode(warning + "\n"))
    for verdict in outcome.verdicts:
        if verdict.failed and options.strict:
            raise processes.StepFailed(f"{verdict.file}:{verdict.line}: {verdict.reason} [--pace-strict]")
    return job, outcome
