"""One run of `pace learn`: gather, train, judge, and keep the better models."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pace.learn.corpus.workspace import DRIVER
from pace.learn.predict.models import Models
from pace.learn.train import measurements as sheet
from pace.learn.train.cases import Case, balanced
from pace.learn.train.collect import Task, collect, tasks, usual_flags
from pace.learn.train.compiler import Compiler
from pace.learn.train.evaluate import Evaluation, Line, evaluate
from pace.learn.train.loops import collect_counts, load_counts
from pace.learn.train.models import train
from pace.learn.train.online import online_sheets
from pace.learn.train.recorded import tuned_sheets
from pace.learn.train.trips import fit_trips, judge_trips
from pace.machine.store import cpu_key, load_machine
from pace.support.errors import UsageError
from pace.support.home import data_dir
from pace.toolchain import probe, processes, steps
from pace.toolchain.command import Command, refusal

#: Of the budget, for counting loops.
_COUNTING_SHARE = 0.2


class TrainingRun:
    def __init__(self, compiler: Compiler, say: Callable[[str], None]) -> None:
        self.compiler, self.say, folder = compiler, say, os.path.join(data_dir(), "learn")
        self.timings, self.loops = os.path.join(folder, cpu_key()), os.path.join(folder, "loops")

    def take_records(self, databases: Sequence[str]) -> None:
        found = [*(one for path in databases for one in tuned_sheets(path)), *online_sheets(self.compiler)]
        for one in found:
            sheet.save(self.timings, one)
        if found:
            self.say(f"took {sum(len(one.trials[0].samples) for one in found)} timings from the tuners' records")

    def collect(self, native: Sequence[str], flag_sets: Sequence[Sequence[str]], seconds: float) -> None:
        """Raises `UsageError` and `StepFailed`."""
        start, usual = time.monotonic(), usual_flags(load_machine(native))
        for flags in flag_sets:
            _compiler_family(native, flags)
        flag_sets = flag_sets or [flags for flags in usual if _accepts(native, flags)] or [("-O2",)]
        collect_counts(native, self.loops, _COUNTING_SHARE * seconds, self.say)

        def done(task: Task) -> None:
            found = sheet.load(sheet.path_of(self.timings, task.name))
            outcome = f"passed over, since {found.excuse}" if found.excuse else f"timed {len(found.options)} options"
            self.say(f"[{time.monotonic() - start:4.0f} s of {seconds:g}] {task.kernel.name}: {outcome}")

        waiting = tasks(native, _compiler_family(native, flag_sets[0]), flag_sets)
        collect(self.compiler, waiting, self.timings, seconds - (time.monotonic() - start), done)

    def cases(self) -> list[Case]:
        timed = [Case(one) for one in sheet.load_all(self.timings, self.say) if one.trials]
        kept = balanced(timed)
        self.say(f"{len(timed)} kernels have timings, of which {len(timed) - len(kept)} repeat another")
        return kept

    def evaluate(self, cases: Sequence[Case]) -> Evaluation:
        judgement, counts = evaluate(cases, self.say), load_counts(self.loops, self.say)
        if errors := judge_trips(counts):
            figures = [errors[name] for name in ("learned", "analytical", "fixed", "random")]
            wins = "trips" * (errors["learned"] < 0.9 * min(errors["analytical"], errors["fixed"]))
            judgement.lines.append(Line("5. Trip counts", "digits", len(counts), figures, wins))
        return judgement

    def train(self, cases: Sequence[Case], judgement: Evaluation) -> Models:
        models, counts = train(cases), load_counts(self.loops, lambda _: None)
        forests = {**models.forests, **({"trips": fit_trips(counts)} if counts else {})}
        wins = tuple(line.wins for line in judgement.lines if line.wins)
        return models._replace(forests=forests, spread=judgement.spread, wins=wins)


def _compiler_family(native: Sequence[str], flags: Sequence[str]) -> str:
    """Its family. Raises `UsageError` and `StepFailed` unless pace-cc optimizes under these flags."""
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
