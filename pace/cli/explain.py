"""`pace explain FILE.c [flags] [--html FILE]` shows what happens to each nest of a file, and why."""

import argparse
import os
import shutil
import sys

from pace.cli.source import accept_compiler_arguments, optimize_file
from pace.report.explain import page, terminal
from pace.report.kit.text import write
from pace.report.nests.index import NestIndex
from pace.support.errors import UsageError
from pace.support.files import write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    accept_compiler_arguments(parser)
    parser.usage = f"{parser.usage} [--html FILE]"
    parser.add_argument("--html", metavar="FILE", help="write a page with source, plan and generated C side by side")


def run(arguments: argparse.Namespace) -> int:
    if arguments.html is not None:
        _check_destination(arguments.html)
    index = NestIndex(*optimize_file(arguments.compiler_arguments))
    if arguments.html is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        write(sys.stdout, terminal.as_text(index, shutil.get_terminal_size((120, 24)).columns, colour=colour))
        return 0
    try:
        write_atomically(arguments.html, page.as_html(index).encode())
    except OSError as error:
        raise UsageError(f"cannot write {arguments.html}: {error.strerror}") from None
    return 0


def _check_destination(path: str) -> None:
    """`pace explain --html a.c b.c` must not cost the user a source file."""
    if not path:
        raise UsageError("--html needs a file name")
    if os.path.isfile(path) and os.path.getsize(path) and not path.lower().endswith((".html", ".htm")):
        raise UsageError(f"--html would overwrite {path}; give a name that ends in .html")
