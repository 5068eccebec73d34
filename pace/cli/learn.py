"""This module implements `pace learn [--budget SECONDS]`, and its `--evaluate`, `--show` and `--signatures`."""

import argparse
import fcntl
import os
import shlex
import signal
import sys
from collections.abc import Iterable
from math import isfinite

from pace.learn.predict import store
from pace.learn.predict.source import MODEL, find_source, own_path
from pace.report.kit.text import visible
from pace.runtime.measure.timing_lock import locked
from pace.runtime.tune.trial import cpu_name
from pace.support import codec
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.support.home import data_dir
from pace.toolchain.native import find_native


def configure(parser: argparse.ArgumentParser) -> None:
    add, either = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--budget", type=float, metavar="SECONDS", help="the time for new timings (default: 600); training follows")
    add("--flags", action="append", metavar="FLAGS", help="compile with these, as in --flags='-O3 -mavx2'; may repeat")
    add("--database", action="append", metavar="FILE", help="also learn from this database of pace tune")
    add("--output", metavar="FILE", help="the file of models (default: the one that pace-cc uses on this machine)")
    either("--evaluate", action="store_true", help="judge models on the timings at hand, and keep none")
    either("--show", action="store_true", help="print how the models in use did when they were trained")
    either("--signatures", action="store_true", help="train the model of pace profile --signatures instead")


def run(arguments: argparse.Namespace) -> int:
    if arguments.show:
        return _show(arguments.output)
    budget = (0 if arguments.evaluate else 600) if arguments.budget is None else arguments.budget
    if not (isfinite(budget) and budget >= 0):
        raise UsageError("--budget must be a number of seconds, or 0 to use only the timings at hand")
    try:
        flag_sets = [shlex.split(flags) for flags in arguments.flags or ()]
    except ValueError as error:
        raise UsageError(f"cannot read --flags: {error}") from None
    if not arguments.signatures:
        _check_output(arguments.output)
    elif arguments.budget is not None or arguments.flags or arguments.database:
        raise UsageError("--signatures takes no other option than --output")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # numpy would ask for huge pages for the kernels' arrays, which C programs do not.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    try:
        os.makedirs(folder := os.path.join(data_dir(), "learn"), exist_ok=True)
        with locked(os.path.join(folder, f"{os.uname().nodename}.lock"), fcntl.LOCK_EX | fcntl.LOCK_NB):
            if arguments.signatures:
                from pace.cli.signatures import learn

                _print(learn(arguments.output))
            else:
                _learn(arguments, flag_sets, budget)
    except BlockingIOError:
        raise UsageError("another pace learn is at work on this machine") from None
    except OSError as error:
        raise UsageError(f"cannot use {error.filename or data_dir()}: {error.strerror}") from None
    except KeyboardInterrupt:
        _report("interrupted" + "; the timings so far are kept" * (not arguments.signatures))
        raise
    return 0


def _learn(arguments: argparse.Namespace, flag_sets: list[list[str]], budget: float) -> None:
    from pace.driver.training import TrainingCompiler
    from pace.learn.train.promote import should_promote
    from pace.learn.train.run import TrainingRun  # It imports numpy, which must first see its setting.
    from pace.learn.train.table import as_text

    training, usual = TrainingRun(TrainingCompiler(), _report), os.path.join(data_dir(), "trials.sqlite")
    training.take_records([*[usual] * os.path.exists(usual), *(arguments.database or ())])
    if budget:
        training.collect(find_native(os.environ), flag_sets, budget)
    kernels = training.kernels()
    if arguments.evaluate:
        if not (evaluation := training.evaluate(kernels)).lines:
            raise UsageError("there are too few timings to evaluate; collect some with pace learn --budget SECONDS")
        _print(as_text(evaluation))
        return
    path = arguments.output or own_path()
    is_new_file = arguments.output and not os.path.exists(path)
    old, warnings = store.load(None if is_new_file else find_source("learned", arguments.output))
    for warning in warnings:
        _report(warning)
    wins, reason = should_promote(old, kernels)
    if not wins:
        _print([f"No new model is kept: {reason}."])
        return
    table = as_text(evaluation := training.evaluate(kernels))
    about = {"cpu": cpu_name(), "kernels": len(kernels), "table": table}
    write_atomically(path, store.encode(training.train(kernels, evaluation), about))
    _print([*table, "", f"The new model is in {path}: {reason}."])


def _check_output(path: str | None) -> None:
    """Raises `UsageError` if writing the models would overwrite a file of another kind."""
    if path is not None and (not path or os.path.isdir(path)):
        raise UsageError("--output needs a file name")
    source = find_source("learned", path) if path and os.path.exists(path) else None
    if source and (source.problem or (source.data.strip() and b'"pace-model"' not in source.data[:100])):
        raise UsageError(f"--output would overwrite {path}, which is not a model")


def _show(named: str | None) -> int:
    source = find_source("learned", named)
    assert source
    try:
        store.decode(source)
        about = codec.decode(MODEL, source.path, source.data, dict)["about"]
        lines = [f"{source.path}: {about['kernels']} kernels on {about['cpu']}", "", *map(str, about["table"])]
    except store.ModelError as error:
        raise UsageError(f"cannot use {source.path}: {error}") from None
    except (LookupError, TypeError):
        lines = [f"{source.path} does not say how it did"]
    _print(lines)
    return 0


def _print(lines: Iterable[str]) -> None:
    sys.stdout.buffer.write("".join(f"{visible(line)}\n" for line in lines).encode(sys.stdout.encoding, "replace"))


def _report(line: str) -> None:
    print(f"pace learn: {visible(line)}", file=sys.stderr, flush=True)
