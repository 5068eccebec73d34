"""This is one comparison. It times the two builds in turn, and looks for the nests that make one wrong or slower."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pace.runtime.compare.bench import ENDING, Bench, Run, Survey
from pace.runtime.compare.bisection import culprits
from pace.runtime.compare.builder import NATIVE, WITH_PACE, Build
from pace.runtime.compare.outputs import Difference
from pace.runtime.measure.load import busy_warning, usage
from pace.runtime.measure.speedup import Speedup, estimate, in_turn
from pace.runtime.profile.probes import Key
from pace.support.english import counted

CONFIDENCE = 0.95
#: These are the faults for which a nest can be blamed.
WRONG, SLOW = "changes the output", "slows the program down"
#: A timing ends early once its bounds are this close to the estimate.
_LEAST_ROUNDS, _MOST_ROUNDS, _PRECISE = 4, 40, 1.01


class Effort(NamedTuple):
    """A timing has this many rounds or, if that is None, as many as are useful within `seconds` of runs."""

    seconds: float
    rounds: int | None = None


class Timing(NamedTuple):
    """This is how one build fared against another."""

    #: There is none if the runs ended in different ways, since a crash may be quick.
    speedup: Speedup | None
    #: These are the first differences in the outputs that are the same in all native runs.
    differences: Sequence[Difference]
    #: So many runs are likely to show a difference again, even one that comes and goes.
    runs_to_differ: int


class Findings(NamedTuple):
    """This is all that a comparison found."""

    survey: Survey
    timing: Timing
    #: These outputs differ even between native runs.
    unsteady: Sequence[Difference]
    #: Each nest is `WRONG` or `SLOW`.
    blamed: dict[Key, str]
    #: This is the timing with the blamed nests native.
    remedied: Timing | None
    #: The outputs differ, but agree if both builds have -ffp-contract=off.
    is_only_fusing: bool
    #: This is the warning about a busy machine, or "".
    busy: str


class Comparison:
    """A comparison decides what to run. The bench builds and runs it."""

    def __init__(self, bench: Bench, effort: Effort, say: Callable[[str], None]) -> None:
        self.bench, self.effort, self.say = bench, effort, say
        self.unsteady: dict[str, Difference] = {}
        self.busy = ""

    def perform(self) -> Findings:
        survey = self.bench.prepare()
        nests = sorted((one for one in survey.nests if one.facts["status"] == "optimized"), key=lambda n: -n.seconds)
        suspects = list(dict.fromkeys(one.key for one in nests))
        first = latest = self.time(WITH_PACE)
        blamed: dict[Key, str] = {}
        if first.differences and (wrong := self.blame_for_outputs(suspects, first.runs_to_differ)):
            blamed, latest = dict.fromkeys(wrong, WRONG), self.time(_keeping(wrong))
        if not latest.differences and latest.speedup and latest.speedup.is_slower:
            others = [key for key in suspects if key not in blamed]
            if slow := self.blame_for_time(others, list(blamed)):
                blamed |= dict.fromkeys(slow, SLOW)
                latest = self.time(_keeping(blamed))
        may_fuse = any(one.facts["contracts"] for one in nests if blamed.get(one.key) == WRONG)
        is_only_fusing = may_fuse and self.agrees_unfused(first.runs_to_differ)
        unsteady = list(self.unsteady.values())
        return Findings(survey, first, unsteady, blamed, latest if blamed else None, is_only_fusing, self.busy)

    def time(self, build: Build, baseline: Build = NATIVE) -> Timing:
        self.say(f"timing the build {build}, in turns with the one {baseline}")
        start, runs = usage(), {baseline: list[Run](), build: list[Run]()}
        while True:
            for one in in_turn([build, baseline], len(runs[build])):
                runs[one].append(self.run(one))
            if len(runs[build]) < 2:
                continue
            old, new = ([run.seconds for run in runs[one]] for one in (baseline, build))
            speedup, differing = estimate(old, new, CONFIDENCE), list(filter(None, map(self.steady, runs[build])))
            has_failed = any(one.output == ENDING for found in differing for one in found)
            if has_failed or self.is_enough(speedup, sum(old + new)):
                break
        self.busy = self.busy or busy_warning(start, usage())
        runs_to_differ = 1 if len(differing) in (0, len(new)) else 3 * len(new) // len(differing)
        return Timing(None if has_failed else speedup, differing[0] if differing else [], runs_to_differ)

    def is_enough(self, speedup: Speedup, spent: float) -> bool:
        rounds = speedup.rounds
        if self.effort.rounds:
            return rounds >= self.effort.rounds
        is_late = spent * (rounds + 1) / rounds > self.effort.seconds
        is_precise = rounds >= 2 * _LEAST_ROUNDS and speedup.high <= _PRECISE * speedup.ratio
        return rounds >= _LEAST_ROUNDS and (is_late or is_precise or rounds >= _MOST_ROUNDS)

    def run(self, build: Build) -> Run:
        run = self.bench.run(build)
        for difference in run.differences if build == NATIVE else ():
            self.unsteady.setdefault(difference.output, difference)
        return run

    def steady(self, run: Run) -> list[Difference]:
        return [one for one in run.differences if one.output not in self.unsteady]

    def agrees(self, build: Build, runs: int) -> bool:
        has_agreed = not any(self.steady(self.run(build)) for _ in range(runs))
        self.bench.forget(build)
        return has_agreed

    def agrees_unfused(self, runs: int) -> bool:
        self.run(NATIVE._replace(is_unfused=True))
        return self.agrees(WITH_PACE._replace(is_unfused=True), runs)

    def blame_for_outputs(self, suspects: Sequence[Key], runs: int) -> list[Key]:
        if not suspects:
            return []
        self.say(f"the outputs differ; looking for the cause among {counted(len(suspects), 'nest')}")
        if not self.agrees(_keeping(suspects), runs):
            return []
        return culprits(suspects, lambda chosen: self.agrees(_keeping(set(suspects) - set(chosen)), runs))

    def blame_for_time(self, suspects: Sequence[Key], kept: Sequence[Key]) -> list[Key]:
        def is_not_slower(chosen: Sequence[Key]) -> bool:
            speedup = self.time(build := _keeping({*kept, *suspects} - set(chosen))).speedup
            self.bench.forget(build)
            return bool(speedup and not speedup.is_slower)

        if not suspects:
            return []
        self.say(f"the program is slower; looking for the cause among {counted(len(suspects), 'nest')}")
        found = culprits(suspects, is_not_slower)
        # Bisection always names a nest, even if the loss was noise. Only a new timing can tell.
        gain = self.time(_keeping([*kept, *found]), _keeping(kept)).speedup
        return found if gain and gain.is_faster else []


def _keeping(nests: Iterable[Key]) -> Build:
    return Build(kept=frozenset(nests))
