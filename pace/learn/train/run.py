"""This module holds the steps of `pace learn`: collecting timings, evaluating, and training."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pace.learn.corpus.workspace import DRIVER
from pace.learn.predict.models import Models
from pace.learn.train import measurements
from pace.learn.train.collect import Task, collect, tasks, usual_flags
from pace.learn.train.compiler import Compiler
from pace.learn.train.dataset import TimedKernel, balanced
from pace.learn.train.evaluate import Evaluation, Line, evaluate
from pace.learn.train.loops import collect_counts, load_counts
from pace.learn.train.models import train
from pace.learn.train.online import online_measurements
from pace.learn.train.recorded import offline_measurements
from pace.learn.train.trips import evaluate_trips, fit_trips
from pace.machine.store import cpu_key, load_machine
from pace.support.errors import UsageError
from pace.support.home import data_dir
from pace.toolchain import probe, processes, steps
from pace.toolchain.command import Command, refusal

#: Counting loops gets this share of the budget.
_COUNTING_SHARE = 0.2


class TrainingRun:
    """A training run works on the stored timings and trip counts. It tells its progress through `report`."""

    def __init__(self, compiler: Compiler, report: Callable[[str], None]) -> None:
        self.compiler, self.report, folder = compiler, report, os.path.join(data_dir(), "learn")
        self.timings, self.loops = os.path.join(folder, cpu_key()), os.path.join(folder, "loops")

    def take_records(self, databases: Sequence[str]) -> None:
        """Stores the timings of the given databases of `pace tune`, and those of the online tuner."""
        found = [
            *(one for path in databases for one in offline_measurements(path)),
            *online_measurements(self.compiler),
        ]
        for one in found:
            measurements.save(self.timings, one)
        if found:
            self.report(f"took {sum(len(one.trials[0].samples) for one in found)} timings from the tuners' records")

    def collect(self, native: Sequence[str], flag_sets: Sequence[Sequence[str]], seconds: float) -> None:
        """Counts loops and times kernels for this many seconds. It may raise `UsageError` or `StepFailed`."""
        start, usual = time.monotonic(), usual_flags(load_machine(native))
        for flags in flag_sets:
            _compiler_family(native, flags)
        flag_sets = flag_sets or [flags for flags in usual if _accepts(native, flags)] or [("-O2",)]
        collect_counts(native, self.loops, _COUNTING_SHARE * seconds, self.report)

        def done(task: Task) -> None:
            found = measurements.load(measurements.path_of(self.timings, task.name))
            result = f"passed over, since {found.excuse}" if found.excuse else f"timed {len(found.options)} options"
            self.report(f"[{time.monotonic() - start:4.0f} s of {seconds:g}] {task.kernel.name}: {result}")

        waiting = tasks(native, _compiler_family(native, flag_sets[0]), flag_sets)
        collect(self.compiler, waiting, self.timings, seconds - (time.monotonic() - start), done)

    def kernels(self) -> list[TimedKernel]:
        """Returns the kernels that have timings, without the redundant ones."""
        timed = [TimedKernel(one) for one in measurements.load_all(self.timings, self.report) if one.trials]
        kept = balanced(timed)
        self.report(f"{len(timed)} kernels have timings, of which {len(timed) - len(kept)} repeat another")
        return kept

    def evaluate(self, kernels: Sequence[TimedKernel]) -> Evaluation:
        evaluation, counts = evaluate(kernels, self.report), load_counts(self.loops, self.report)
        if errors := evaluate_trips(counts):
            figures = [errors[name] for name in ("learned", "analytical", "fixed", "random")]
            wins = "trips" * (errors["learned"] < 0.9 * min(errors["analytical"], errors["fixed"]))
            evaluation.lines.append(Line("5. Trip counts", "digits", len(counts), figures, wins))
        return evaluation

    def train(self, kernels: Sequence[TimedKernel], evaluation: Evaluation) -> Models:
        """Trains on all the data, and records in the models where the evaluation found them to win."""
        models, counts = train(kernels), load_counts(self.loops, lambda _: None)
        forests = {**models.forests, **({"trips": fit_trips(counts)} if counts else {})}
        wins = tuple(line.wins for line in evaluation.lines if line.wins)
        return models._replace(forests=forests, spread=evaluation.spread, wins=wins)


def _compiler_family(native: Sequence[str], flags: Sequence[str]) -> str:
    """Returns the compiler's family. It raises `UsageError` or `StepFailed` unless these flags optimize."""
    command = Command(list(native), [*flags, "-c", str(DRIVER)])
    if reason := refusal(command):
        raise UsageError(f"nothing is optimized under '{' '.join(flags)}': {reason}")
    macros = processes.run_step(f"trying '{' '.join(flags)}'", steps.list_macros(command)).decode("latin-1")
    target = probe.derive_target(probe.parse_macros(macros), command.switches(), command.level)
    if target.refusal:
        raise UsageError(f"nothing is optimized under '{' '.join(flags)}': {target.refusal}")
    return target.compiler


def _accepts(native: Sequence[str], flags: Sequence[str]) -> bool:
    with suppress(UsageError, processes.StepFailed):
        return bool(_compiler_family(native, flags))
    return False
