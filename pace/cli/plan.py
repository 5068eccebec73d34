"""`pace plan FILE.c [flags]` prints the plan that a build would follow."""

import argparse
import sys

from pace.cli.source import accept_compiler_arguments, optimize_file


def configure(parser: argparse.ArgumentParser) -> None:
    accept_compiler_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    _, result = optimize_file(arguments.compiler_arguments)
    sys.stdout.buffer.write(result.plan.encode("utf-8", "surrogateescape"))
    return 0
