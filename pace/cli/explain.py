"""`pace explain FILE.c [flags] [--html FILE]` shows what happens to each loop of a file or a build, and why."""

import argparse
import os
import shutil
import sys

from pace.cli.destination import save
from pace.cli.source import accept_compiler_arguments, optimize_file
from pace.report.explain import page, ranking, terminal
from pace.report.explain.build import verdicts_on
from pace.report.kit.text import write
from pace.report.nests.index import NestIndex
from pace.support.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    accept_compiler_arguments(parser)
    parser.usage = (
        f"{parser.usage} [--html FILE]\n"
        "       %(prog)s --profile FILE.json [compile_commands.json | compiler flags] [--html FILE]"
    )
    parser.add_argument("--html", metavar="FILE", help="write a page with source, plan and generated C side by side")
    parser.add_argument(
        "--profile", metavar="FILE", help="rank the loops of the whole build by their time in this profile"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.html is not None:
        _check_destination(arguments.html)
    columns, is_page = shutil.get_terminal_size((120, 24)).columns, arguments.html is not None
    if arguments.profile is not None:
        times = ranking.read_times(arguments.profile)
        loops = ranking.ranked(times, verdicts_on(times.hot_files, arguments.compiler_arguments))
        text = ranking.as_html(loops) if is_page else ranking.as_text(loops, columns)
    else:
        index = NestIndex(*optimize_file(arguments.compiler_arguments))
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        text = page.as_html(index) if is_page else terminal.as_text(index, columns, colour=colour)
    if is_page:
        save(arguments.html, text)
    else:
        write(sys.stdout, text)
    return 0


def _check_destination(path: str) -> None:
    """`pace explain --html a.c b.c` must not cost the user a source file."""
    if not path:
        raise UsageError("--html needs a file name")
    if os.path.isfile(path) and os.path.getsize(path) and not path.lower().endswith((".html", ".htm")):
        raise UsageError(f"--html would overwrite {path}; give a name that ends in .html")
