"""`pace tune --build COMMAND --run COMMAND --output FILE.plan` searches for the fastest plan by timing trials."""

import argparse
import os
import sys
from contextlib import ExitStack
from math import isfinite

from pace.cli.destination import check_writable, plan_file
from pace.cli.project import add_commands, check_commands, progress
from pace.report.kit.text import terminal_text, write
from pace.runtime.embed import INCLUDE_FOLDER
from pace.runtime.measure.builds import environment_with, option
from pace.runtime.measure.commands import run_command
from pace.runtime.measure.load import Usage, busy_warning, usage
from pace.runtime.profile.feedback import read_feedback
from pace.runtime.profile.probes import Key
from pace.runtime.tune.choice import Choice
from pace.runtime.tune.cluster import Cluster
from pace.runtime.tune.database import Database
from pace.runtime.tune.merge import ExistingPlan
from pace.runtime.tune.runners import Local, Runner
from pace.runtime.tune.trial import Setup
from pace.runtime.tune.tuner import Tuner, TuningResult, name_of
from pace.support.english import counted, duration
from pace.support.errors import UsageError
from pace.support.home import data_dir
from pace.toolchain.options import separate

_say = progress("tune")


class _IncludeFolder(argparse.Action):
    """This action prints the folder of pace_tune.h, even if the required options are missing."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        sys.stdout.buffer.write(os.fsencode(INCLUDE_FOLDER + "\n"))
        parser.exit()


def configure(parser: argparse.ArgumentParser) -> None:
    add_commands(parser)
    add = parser.add_argument
    add("--output", required=True, metavar="FILE.plan", help="the plan to write, or to update")
    add("--budget", type=float, default=60, metavar="SECONDS", help="the time to spend (default: 60)")
    add("--trials", type=int, metavar="N", help="stop after this many trials, even within the budget")
    add("--check", default="", metavar="COMMAND", help="runs after each trial, which counts only if it succeeds")
    add("--database", metavar="FILE", help="where trials are kept (default: trials.sqlite in PACE's folder)")
    add("--profile", metavar="FILE", help="try first what the signatures in this file of pace profile suggest")
    add("--scheduler", metavar="ADDRESS", help="run trials on the workers of this Dask scheduler")
    add("--include-dir", action=_IncludeFolder, nargs=0, help="print the folder of pace_tune.h and exit")


def run(arguments: argparse.Namespace) -> int:
    setup = Setup(arguments.build, arguments.run, arguments.check, os.environ.get("PACE_FLAGS", ""))
    _check(arguments, setup)
    database = Database(arguments.database or os.path.join(data_dir(), "trials.sqlite"))
    try:
        results = _tune(arguments, setup, database)
        # It is read again, since the user may have edited it meanwhile.
        output = plan_file(arguments.output)
        plan = ExistingPlan(output.document, output.folder)
        choices = {key: result.choice for key, result in results.items() if result.choice is not None}
        output.write(plan.merged(choices, {key: _gain(results[key]) for key in choices if choices[key] != Choice()}))
    except KeyboardInterrupt:
        _say("interrupted; the same command goes on from here")
        raise
    except OSError as error:
        raise UsageError(f"cannot use {error.filename or arguments.output}: {error.strerror}") from None
    lines = [f"{name_of(key)}: {_summary(found, plan.earlier(key) is not None)}" for key, found in results.items()]
    lines = lines or ["no nest is worth tuning"]
    lines.append(f"Build with {option('plan', arguments.output)}")
    write(sys.stdout, terminal_text(lines))
    if arguments.scheduler is None:
        # The last trial's objects would look up to date, probes and all.
        environment = environment_with(setup.flags, option("plan", os.path.abspath(arguments.output)))
        if (built := run_command(setup.build, os.curdir, environment, None)).fault:
            raise UsageError(f"with the tuned plan, the build {built.fault}:\n{built.output}")
    return 0


def _tune(arguments: argparse.Namespace, setup: Setup, database: Database) -> dict[Key, TuningResult]:
    output, profile = plan_file(arguments.output), read_feedback(arguments.profile) if arguments.profile else ()
    if arguments.profile and not any(one.level for one in profile):
        _say(f"warning: no nest in {arguments.profile} has a signature; that takes --pace-profile and --signatures")
    with ExitStack() as stack:
        runner: Runner
        if arguments.scheduler is None:
            runner = Local(setup)
        else:
            runner = cluster = Cluster(arguments.scheduler, setup, _say)
            stack.callback(cluster.close)
        start = usage()
        plan = ExistingPlan(output.document, output.folder)
        tuner = Tuner(setup, runner, database, _say, plan, arguments.budget, profile)
        has_warned = arguments.scheduler is None and _warn_if_busy(start)
        tuner.search(arguments.trials)
        start, results = usage(), tuner.conclude()
        if arguments.scheduler is None and not has_warned:
            _warn_if_busy(start)
        return results


def _warn_if_busy(start: Usage) -> bool:
    if warning := busy_warning(start, usage()):
        _say(f"warning: {warning}")
    return bool(warning)


def _check(arguments: argparse.Namespace, setup: Setup) -> None:
    """Rejects every mistake that can be found before the budget is spent."""
    options, path = separate([], setup.flags)[0], arguments.output
    if not (isfinite(arguments.budget) and arguments.budget > 0) or (arguments.trials or 0) < 0:
        raise UsageError("--budget must be a positive number of seconds, and --trials 0 or more")
    check_commands(arguments)
    if options.plan or options.online or options.off or options.feedback:
        raise UsageError("take --pace-plan, --pace-feedback, --pace-online and --pace-off out of PACE_FLAGS to tune")
    check_writable("--output", path)
    if os.path.realpath(path) == os.path.realpath(arguments.database or os.devnull) != os.devnull:
        raise UsageError("--output and --database each need a file of their own")


def _summary(result: TuningResult, was_tuned: bool) -> str:
    trials = counted(result.trials, "trial")
    if result.choice is None and was_tuned:
        return f"the earlier choice stays, after {trials}"
    if result.choice is None:
        return f"the default stays, at {duration(result.default_seconds)}, after {trials}"
    winner = "the default" if result.choice == Choice() else "a new choice"
    return f"{winner} beats the earlier one: " * was_tuned + _gain(result)


def _gain(result: TuningResult) -> str:
    times = f"from {duration(result.default_seconds)} to {duration(result.seconds)}"
    return f"{result.default_seconds / result.seconds:.2f}x, {times}, after {counted(result.trials, 'trial')}"
