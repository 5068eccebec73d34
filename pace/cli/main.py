"""This is the entry point of `pace`. It runs a subcommand and turns its errors into messages."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from pace.support.errors import PlanRejected, UsageError
from pace.toolchain.environment import keep_exit_statuses, reserve_standard_streams, restore_locale
from pace.toolchain.native import NativeError
from pace.toolchain.processes import StepFailed

#: Each is the module of that name in this package. Only the one that runs is imported.
SUBCOMMANDS = {
    "compare": "build a program with and without PACE, and tell whether it is faster and gives the same output",
    "explain": "show what pace-cc does with each loop nest of a file, and why",
    "query": "ask about a file's nests or, given compile_commands.json, about callers, effects and hotness",
    "plan": "print the optimization plan that pace-cc would follow for a file",
    "profile": "run a program and show where its time goes: functions, calling contexts and loop nests",
    "tune": "search for the fastest plan by building and running a program",
    "partition": "analyse a whole application from its compilation database, and plan or divide it",
    "predict": "derive an MPI job's traffic and work from its sources, without running it",
    "place": "find the hosts on which an MPI job's ranks run fastest, and write a rankfile",
    "simulate": "predict an MPI job's time and energy on a cluster, or search for the best ways to run it",
    "run": "run a program so that it shares the machine's cores with your other jobs",
    "status": "show the jobs of pace run, with their cores and their symptoms",
    "learn": "time kernels on this machine, and train the models that choose schedules and sizes",
    "doctor": "check the set-up and say how to mend it",
}


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    keep_exit_statuses()
    reserve_standard_streams()
    restore_locale()
    words = list(sys.argv[1:] if argv is None else argv)
    name = _top_parser().parse_args(words[:1]).subcommand
    module = import_module(f"pace.cli.{_module(name, words[1:])}")
    parser = argparse.ArgumentParser(prog=f"pace {name}", description=SUBCOMMANDS[name], allow_abbrev=False)
    module.configure(parser)
    try:
        return int(module.run(_parse(parser, words[1:])))
    except PlanRejected as error:
        message = str(error)
    except (UsageError, NativeError, StepFailed) as error:
        message = f"pace {name}: error: {error}"
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    os.write(2, os.fsencode(message + "\n"))
    return 1


def _module(name: str, words: list[str]) -> str:
    """Returns the subcommand's module. `pace query` has one for a C file and another for a compilation database."""
    suffixes = {os.path.splitext(word)[1] for word in words if not word.startswith("-")}
    return "query_application" if name == "query" and ".json" in suffixes and ".c" not in suffixes else name


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """A subcommand that sets a default for `compiler_arguments` gets there the words that it does not know.

    One that sets a default for `program_arguments` gets there the words after `--`.
    """
    if parser.get_default("program_arguments") is not None and "--" in words:
        arguments = parser.parse_args(words[: words.index("--")])
        arguments.program_arguments = words[words.index("--") + 1 :]
        return arguments
    if parser.get_default("compiler_arguments") is None:
        return parser.parse_args(words)
    arguments, unknown = parser.parse_known_args(words)
    arguments.compiler_arguments = unknown
    return arguments


class _Version(argparse.Action):
    """This action prints the version. Unlike argparse's own, it looks the version up only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("pace", import_module("importlib.metadata").version("pace-compiler"))
        parser.exit()


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pace", description="Tools around pace-cc, the loop-optimizing C compiler.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    subcommands = parser.add_subparsers(dest="subcommand", required=True, metavar="SUBCOMMAND")
    for name, summary in SUBCOMMANDS.items():
        subcommands.add_parser(name, help=summary)
    return parser
