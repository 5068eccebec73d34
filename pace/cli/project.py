"""`pace compare` and `pace tune` take a user's project in the same way: as a command to build it and one to run it."""

import argparse
import sys
from collections.abc import Callable

from pace.report.kit.text import visible
from pace.support.errors import UsageError


def add_commands(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--build", required=True, metavar="COMMAND", help="compiles every time, as `make -B CC=pace-cc` does")
    add("--run", required=True, metavar="COMMAND", help="runs the program on a typical input")


def check_commands(arguments: argparse.Namespace) -> None:
    if not arguments.build.strip() or not arguments.run.strip():
        raise UsageError("--build and --run each need a command")


def progress(subcommand: str) -> Callable[[str], None]:
    """Returns a function that prints a line of progress."""
    return lambda line: print(f"pace {subcommand}: {visible(line)}", file=sys.stderr, flush=True)
