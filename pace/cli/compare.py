"""`pace compare --build COMMAND --run COMMAND` tells whether a program is faster with PACE, and still right."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from math import isfinite

from pace.cli.destination import check_own_file, check_writable, plan_file
from pace.cli.project import add_commands, check_commands, progress
from pace.report.comparison import lines_of
from pace.report.kit.text import terminal_text, write
from pace.runtime.compare.bench import Bench
from pace.runtime.compare.builder import NATIVE, WITH_PACE, Build, Builder
from pace.runtime.compare.comparison import Comparison, Effort, Findings
from pace.runtime.compare.outputs import Filter
from pace.runtime.compare.summary import COMPARISON, DIFFERENT, SAME, UNKNOWN, summary_of
from pace.runtime.measure.builds import option
from pace.runtime.measure.plans import UsersPlan
from pace.support import codec
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.toolchain.options import separate

#: 1 is the status of an error, and 2 that of a wrong command line.
_STATUSES = {SAME: 0, DIFFERENT: 3, UNKNOWN: 4}
_say = progress("compare")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 if the outputs agree, 3 if they differ, and 4 if even native runs differ."
    add_commands(parser)
    add = parser.add_argument
    add("--file", action="extend", nargs="+", default=[], help="also compare these files, which the run writes")
    add("--ignore", action="append", default=[], metavar="PATTERN", help="pass over lines that match this expression")
    add("--mask", action="append", default=[], metavar="PATTERN", help="pass over only the text that matches it")
    add("--output", metavar="FILE.plan", help="write or update a plan that keeps the nests at fault native")
    add("--budget", type=float, default=20, metavar="SECONDS", help="the time for the runs of a timing (default: 20)")
    add("--runs", type=int, metavar="N", help="time each build this often, whatever the budget")
    add("--json", metavar="FILE", help="write the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    filter_ = Filter(*([_pattern(flag, text) for text in getattr(arguments, flag)] for flag in ("ignore", "mask")))
    plan_path = _plan_to_follow(arguments.output)
    plan = _read(plan_path) if plan_path else UsersPlan()
    with tempfile.TemporaryDirectory(prefix="pace-compare-") as scratch:
        builder = Builder(arguments.build, plan, plan_path, scratch, _say)
        bench = Bench(builder, arguments.run, arguments.file, filter_, scratch)
        try:
            findings = Comparison(bench, Effort(arguments.budget, arguments.runs), _say).perform()
            summary = summary_of(findings)
            _print(lines_of(summary))
            if arguments.json:
                write_atomically(arguments.json, codec.encode(COMPARISON, summary))
            _print(_finish(builder, findings, arguments.output))
        except (KeyboardInterrupt, UsageError, OSError) as error:
            if builder.compiled:
                _say("stopped; your folder may hold a mixture of builds, so build it all again before you use it")
            if isinstance(error, OSError):
                raise UsageError(f"cannot use {error.filename or 'a file'}: {error.strerror}") from None
            raise
    return _STATUSES[summary["outputs"]]


def _finish(builder: Builder, findings: Findings, output: str | None) -> Iterator[str]:
    """Writes the plan, leaves a build whose outputs were not seen to differ, and yields the lines that say so."""
    build, timing, plan_path = WITH_PACE, findings.timing, builder.plan_path
    yield ""
    if output:
        # It is read again, since the user may have edited it meanwhile.
        reasons = {key: f"`pace compare` found that this nest {fault}." for key, fault in findings.blamed.items()}
        plan_file(output).write(_read(output).keeping_native(reasons))
        build, timing, plan_path = Build(kept=frozenset(reasons)), findings.remedied or timing, output
        yield f"Build with {option('plan', output)}" if reasons else f"No nest was switched off in {output}."
    elif findings.blamed:
        yield "Add --output FILE.plan to get a plan that keeps the nests at fault native."
    builder.finish_with(NATIVE if timing.differences else build, plan_path)
    way = "without PACE" if timing.differences else f"with PACE and {plan_path}" if plan_path else "with PACE"
    yield f"Your folder now holds the build {way}."


def _print(lines: Iterator[str]) -> None:
    write(sys.stdout, terminal_text(lines))
    sys.stdout.flush()


def _read(path: str) -> UsersPlan:
    found = plan_file(path)
    return UsersPlan(found.document, found.folder)


def _pattern(flag: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"--{flag} '{text}' is not a regular expression: {error}") from None


def _plan_to_follow(output: str | None) -> str:
    """Returns the path of the plan that PACE_FLAGS names, or else of the one that is to be updated, or ""."""
    options = separate([], os.environ.get("PACE_FLAGS", ""))[0]
    if options.off or options.profile:
        raise UsageError("take --pace-off and --pace-profile out of PACE_FLAGS to compare")
    if options.plan is None:
        return output if output and os.path.isfile(output) and os.path.getsize(output) else ""
    if output and os.path.realpath(output) != os.path.realpath(options.plan):
        raise UsageError(f"PACE_FLAGS names the plan {options.plan}, so --output can update only that one")
    if not os.path.isfile(options.plan):
        raise UsageError(f"PACE_FLAGS names the plan {options.plan}, which is not a file")
    return options.plan


def _check(arguments: argparse.Namespace) -> None:
    """Rejects every mistake that can be found before the first build."""
    check_commands(arguments)
    if not (isfinite(arguments.budget) and arguments.budget > 0) or (arguments.runs is not None and arguments.runs < 2):
        raise UsageError("--budget must be a positive number of seconds, and --runs 2 or more")
    for path in arguments.file:
        if not path or (os.path.exists(path) and not os.path.isfile(path)):
            raise UsageError(f"--file takes regular files, and '{path}' is not one")
    written = {flag: path for flag in ("output", "json") if (path := getattr(arguments, flag)) is not None}
    for flag, path in written.items():
        check_writable(f"--{flag}", path)
    if len({*map(os.path.realpath, written.values())} - {*map(os.path.realpath, arguments.file)}) < len(written):
        raise UsageError("--output, --json and --file each need a file of their own")
    if arguments.output and os.path.exists(arguments.output) and not os.path.isfile(arguments.output):
        raise UsageError("--output needs a regular file, since builds read the plan")
    if arguments.json:
        check_own_file("--json", arguments.json, b'{"pace-compare"')
