"""`pace partition compile_commands.json` analyses an application, and writes its plan, its units or a page."""

import argparse
import os
import sys

from pace.aap import emit
from pace.aap.application import Application
from pace.aap.merge import merged
from pace.aap.planning import application_plan
from pace.cli.application import accept_database, analyse, tell
from pace.cli.destination import check_own_file, plan_file
from pace.plan.storage import empty_plan
from pace.report.partition import page
from pace.support.english import counted
from pace.support.errors import UsageError
from pace.support.files import write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    accept_database(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write or update the plan, for --pace-plan")
    parser.add_argument("--emit", metavar="DIR", help="write the units as C files, with a Makefile")
    parser.add_argument("--html", metavar="FILE", help="write a page with the call graph, hotness and units")
    parser.epilog = "Without --output, --emit and --html, the plan is printed."


def run(arguments: argparse.Namespace) -> int:
    _check_destinations(arguments)
    folder = os.path.dirname(os.path.realpath(arguments.output or "app.plan"))
    application = analyse(arguments, folder)
    # It is read again, since the user may have edited it meanwhile.
    output = None if arguments.output is None else plan_file(arguments.output)
    old = output.document if output else empty_plan()
    plan = str(document := merged(old, application_plan(application), application.files, folder))
    tell("note", application.notes)
    try:
        if output:
            output.write(document)
        if arguments.html is not None:
            write_atomically(arguments.html, page.as_html(application, plan).encode("utf-8", "replace"))
        if arguments.emit is not None:
            tell("note", emit.emit(application, arguments.emit))
    except OSError as error:
        raise UsageError(f"cannot write {error.filename or 'the output'}: {error.strerror}") from None
    if (arguments.output, arguments.html, arguments.emit) == (None, None, None):
        sys.stdout.buffer.write(plan.encode())
    else:
        print(_summary(application))
    return 0


def _check_destinations(arguments: argparse.Namespace) -> None:
    """Checks the outputs before the analysis, so that a mistyped name cannot cost the user a file."""
    if "" in (arguments.output, arguments.html):
        raise UsageError(f"{'--output' if arguments.output == '' else '--html'} needs a file name")
    if arguments.output is not None:
        plan_file(arguments.output)
    if arguments.html is not None:
        if arguments.output is not None and os.path.realpath(arguments.output) == os.path.realpath(arguments.html):
            raise UsageError("--output and --html each need a file of their own")
        check_own_file("--html", arguments.html, b"<!DOCTYPE html>", b"<title>pace partition</title>")
    if arguments.emit is not None:
        emit.check_folder(arguments.emit)
        plan_file(os.path.join(arguments.emit, emit.PLAN))


def _summary(application: Application) -> str:
    hot = sum(not ranked.cold for ranked in application.nests)
    inlined = {callee for node in application.nests_of for callee in application.imported_by(node)}
    padded = sum(len(padding.group.arrays) for padding in application.paddings)
    return (
        f"{counted(len(application.files), 'file')} ({application.reused} unchanged), "
        f"{counted(len(application.graph.functions), 'function')}, {counted(len(application.units), 'unit')}. "
        f"{counted(hot, 'hot nest')} and {len(application.nests) - hot} cold; "
        f"{counted(len(inlined), 'function')} inlined across files; {counted(padded, 'array')} padded."
    ) + " Learned trip counts ranked the nests." * bool(application.settings.model)
