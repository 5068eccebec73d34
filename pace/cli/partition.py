"""`pace partition compile_commands.json [--output app.plan] [--emit DIR] [--html FILE]`."""

import argparse
import os
import sys

from pace.cli.application import accept_database, analyse, tell
from pace.driver.options import UsageError
from pace.home import write_atomically
from pace.insight.wording import counted
from pace.partition import emit, page
from pace.partition.application import Application
from pace.partition.planning import application_plan


def configure(parser: argparse.ArgumentParser) -> None:
    accept_database(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write the plan here, for --pace-plan")
    parser.add_argument("--emit", metavar="DIR", help="write the units as C files, with a Makefile")
    parser.add_argument("--html", metavar="FILE", help="write a page with the call graph, hotness and units")
    parser.epilog = "Without --output, --emit and --html, the plan is printed."


def run(arguments: argparse.Namespace) -> int:
    _check_destination("--output", arguments.output, b"pace-plan")
    _check_destination("--html", arguments.html, b"<!DOCTYPE html>")
    if arguments.emit is not None:
        emit.check_folder(arguments.emit)
    application = analyse(arguments, os.path.dirname(os.path.realpath(arguments.output or "app.plan")))
    plan = str(application_plan(application))
    tell("note", application.notes)
    try:
        if arguments.output is not None:
            write_atomically(arguments.output, plan.encode())
        if arguments.html is not None:
            write_atomically(arguments.html, page.as_html(application, plan).encode())
        if arguments.emit is not None:
            tell("note", emit.emit(application, arguments.emit))
    except OSError as error:
        raise UsageError(f"cannot write {error.filename or 'the output'}: {error.strerror}") from None
    if (arguments.output, arguments.html, arguments.emit) == (None, None, None):
        sys.stdout.buffer.write(plan.encode())
    else:
        print(_summary(application))
    return 0


def _check_destination(flag: str, path: str | None, mark: bytes) -> None:
    """A slip of the hand must not cost the user a source file."""
    if path == "":
        raise UsageError(f"{flag} needs a file name")
    if path and os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as stream:
            head = stream.read(1 << 16)
        if head and not any(line.lstrip(b"\xef\xbb\xbf \t").startswith(mark) for line in head.splitlines()):
            raise UsageError(f"{flag} would overwrite {path}, which is a file of another kind")


def _summary(application: Application) -> str:
    hot = sum(not ranked.cold for ranked in application.nests)
    borrowed = {callee for node in application.nests_of for callee in application.borrowed_by(node)}
    padded = sum(len(padding.group.arrays) for padding in application.paddings)
    return (
        f"{counted(len(application.files), 'file')} ({application.reused} unchanged), "
        f"{counted(len(application.graph.functions), 'function')}, {counted(len(application.units), 'unit')}. "
        f"{counted(hot, 'hot nest')} and {len(application.nests) - hot} cold; "
        f"{counted(len(borrowed), 'function')} inlined across files; {counted(padded, 'array')} padded."
    ) + " Learned trip counts ranked the nests." * bool(application.settings.model)
