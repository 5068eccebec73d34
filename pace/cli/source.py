"""The subcommands that take `FILE.c [flags]` share these functions."""

import argparse
import os

from pace.compiler.job import FileResult, Job
from pace.report.nests.loading import load


def accept_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.c [compiler flags] [--pace-* options]"
    parser.epilog = "Give the flags of the real build. Without an -O flag, -O2 is assumed."
    parser.set_defaults(compiler_arguments=[])


def optimize_file(arguments: list[str]) -> tuple[Job, FileResult]:
    """Optimizes the file that the arguments name, and prints the plan's warnings. It writes no object."""
    job, result = load(arguments)
    for warning in result.warnings:
        os.write(2, os.fsencode(warning + "\n"))
    return job, result
