"""This is one run of the tuner. It times the default, searches within the budget, and measures the best again.

Each trial changes every nest at once, as each has a timer of its own. A shared machine changes its speed by more than
a plan does, so the default runs again after trials, as a control, and their times are scaled by it.
"""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from math import ceil, inf
from typing import NamedTuple

from pace.runtime.measure.builds import REBUILD, require_followed
from pace.runtime.measure.speedup import estimate, in_turn
from pace.runtime.profile import feedback
from pace.runtime.profile.probes import Key
from pace.runtime.tune.choice import OFF, Choice, Trial
from pace.runtime.tune.database import Database
from pace.runtime.tune.local_search import LocalSearch
from pace.runtime.tune.merge import ExistingPlan
from pace.runtime.tune.moves import Move
from pace.runtime.tune.runners import Runner
from pace.runtime.tune.targets import targets
from pace.runtime.tune.trial import CHECK, MOST_RUNS, OUT_OF_TIME, WHOLE, Request, Result, Setup
from pace.support import codec
from pace.support.english import duration
from pace.support.errors import UsageError

#: This many finalists run `_QUALIFYING_ROUNDS` rounds. The better one then runs `_ROUNDS` rounds against the default,
#: or as many as the budget allows, but at least `_LEAST_ROUNDS`.
_FINALISTS, _QUALIFYING_ROUNDS, _ROUNDS, _LEAST_ROUNDS = 2, 2, 8, 3
#: Every nest of every search gets a chance to win by luck, so a gain must be this certain.
_CONFIDENCE = 0.99
#: While the last three controls agree as closely as this, only one trial in so many gets a control.
_STEADY, _TRIALS_PER_CONTROL = 1.04, 4
#: A trial whose first run takes this many times the best gets no second.
_CUTOFF = 1.6
#: A run may take this many times the default's time, and a build or a check this many times the first build's.
_RUN_LIMIT_FACTOR, _BUILD_LIMIT_FACTOR = 5, 10
_LEAST_RUN_LIMIT, _LEAST_BUILD_LIMIT = 2, 60
_LAST_BITS = (
    "if the check compares exact results, build with -ffp-contract=off: where the flags allow fused multiply-add "
    "(-march=native on x86, or AArch64) or -ffast-math, the last bits may differ between plans and from the native "
    "compiler's"
)


class TuningResult(NamedTuple):
    """This is the tuner's result for one nest."""

    #: The choice is None if the plan stays as it is. The empty choice removes that of an earlier search.
    choice: Choice | None
    default_seconds: float
    seconds: float
    trials: int


def name_of(key: Key) -> str:
    return key[1] or "the whole run"


class Tuner:
    """The tuner runs a local search for each nest that is worth tuning, and stores every trial."""

    def __init__(
        self,
        setup: Setup,
        runner: Runner,
        database: Database,
        say: Callable[[str], None],
        plan: ExistingPlan | None = None,
        budget: float = inf,
        profile: Sequence[feedback.Observation] = (),
    ) -> None:
        """Times the default build and resumes any stored trials. A build that cannot be tuned is a `UsageError`."""
        self.runner, self.database, self.say, self.start = runner, database, say, time.monotonic()
        self.plan, self.budget = plan or ExistingPlan(), budget
        say(f"timing the default plan on {runner.cpu}")
        request = Request(self.plan.trial({}, runner.project), runs=2, seconds=1, time_left=budget / 4)
        ((default,),) = runner.perform([[request]])
        self.has_explained_bits = False
        self.explain_bits(default)
        if default.fault:
            raise UsageError(f"with the default plan, {default.fault}" + f":\n{default.output}" * bool(default.output))
        if not default.probed and not default.has_compiled:
            raise UsageError(f"the build compiled nothing with pace-cc. {REBUILD}")
        require_followed(request.plan, default.probed)
        self.default, wanted = default, targets(default)
        for key in [key for key in wanted if self.plan.fixed(key).get("optimize") == "off"]:
            say(f"{name_of(key)} is not tuned, since the plan has `set optimize = off` for it")
            del wanted[key]
        self.sizes = {one.key: one.sizes for one in default.probed if one.key in wanted}
        seen = {(one.source, one.nest): one for one in profile}
        self.searches = {
            key: LocalSearch(
                Trial("default", Choice(), facts, default.seconds[key]), self.plan.fixed(key), seen.get(key)
            )
            for key, facts in wanted.items()
        }
        nests = [(key, f.get("fingerprint"), f.get("directives"), self.sizes.get(key)) for key, f in wanted.items()]
        fixed = [search.fixed for search in self.searches.values() if search.fixed]
        identity = hashlib.sha256(json.dumps([setup, runner.cpu, nests, *fixed]).encode()).hexdigest()
        self.spent_before = database.enter(identity, runner.cpu, setup)
        self.controls, self.build_seconds = [default], default.build_seconds
        self.resume()
        if WHOLE in wanted:
            say("no nest reported its time, so whole runs are timed; the probes report when a program calls exit()")

    def explain_bits(self, result: Result) -> None:
        if result.fault.startswith(CHECK) and not self.has_explained_bits:
            self.has_explained_bits = True
            self.say(_LAST_BITS)

    def resume(self) -> None:
        for key, search in self.searches.items():
            scale = 1.0
            for trial in self.database.trials(key):
                if trial.move == "default":
                    scale = self.default.seconds[key] / (trial.seconds or self.default.seconds[key])
                else:
                    search.tell(trial._replace(seconds=trial.seconds and trial.seconds * scale))
            self.database.add(key, self.sizes.get(key, {}), search.default)
            if len(search.trials) > 1:
                self.say(f"{name_of(key)}: resuming after {len(search.trials) - 1} trials")

    def slowdown(self, key: Key) -> float:
        """Returns how much slower the machine is than at the start, by the latest controls.

        It takes their minimum, so that one slow control does not make a trial look fast.
        """
        return min(control.seconds[key] for control in self.controls[-3:]) / self.default.seconds[key]

    def is_steady(self) -> bool:
        series = ([control.seconds[key] for control in self.controls[-3:]] for key in self.searches)
        return len(self.controls) >= 3 and all(max(times) <= _STEADY * min(times) for times in series)

    @property
    def spent(self) -> float:
        return self.spent_before + time.monotonic() - self.start

    @property
    def left(self) -> float:
        """Returns what is left of the budget, less the time of the build with which `pace tune` ends."""
        return self.budget - self.spent - self.build_seconds

    def cost(self, builds: int, measurements: int, runs: int = 2) -> float:
        """Returns the expected seconds of so many new builds, and of so many measurements with at least `runs` runs."""
        wall = self.default.seconds[WHOLE]
        each = max(runs * wall, min(self.default.build_seconds / 6, 1, MOST_RUNS * wall) * (runs > 1))
        return builds * self.build_seconds + measurements * (each + self.default.check_seconds)

    def final_cost(self, rounds: int, runs: int = 2) -> float:
        """Returns the expected seconds of the final comparison. The default's objects are in the cache by then."""
        cached = self.controls[-1].build_seconds / (1 if len(self.controls) > 1 else 4)
        return cached + self.cost(1, 2 * rounds, runs)

    def request(self, choices: Mapping[Key, Choice], *, is_final: bool) -> Request:
        """Returns the request for a trial of these choices.

        The other nests get their default schedules spelled out, which saves each build the search for them.
        """
        untuned = (one for one in self.default.probed if one.facts["directives"] and one.key not in self.searches)
        others = {one.key: Choice().as_followed(one.facts) for one in untuned}
        nests = [
            {"source": source, "name": name, "probed": True, "share": 0.01, "sizes": sizes}
            for (source, name), sizes in self.sizes.items()
        ]
        wall, build = self.default.seconds[WHOLE], self.default.build_seconds
        best = {key: self.searches[key].ranked[0].seconds or 0 for key in choices if not is_final}
        return Request(
            self.plan.trial(others | dict(choices), self.runner.project),
            "" if is_final or not nests else codec.encode(feedback.PROFILE, {"nests": nests}).decode(),
            runs=2,
            seconds=min(build / 6, 1),
            build_limit=max(_LEAST_BUILD_LIMIT, _BUILD_LIMIT_FACTOR * (build + wall)),
            run_limit=max(_LEAST_RUN_LIMIT, _RUN_LIMIT_FACTOR * wall),
            cutoffs=tuple((key, _CUTOFF * seconds * self.slowdown(key)) for key, seconds in best.items()),
        )

    def search(self, most_trials: int | None) -> None:
        """Runs trials until the budget, less a reserve for the final measurements, is spent."""
        count = 0
        while most_trials is None or count < most_trials:
            full = self.cost(_FINALISTS, _FINALISTS * _QUALIFYING_ROUNDS) + self.final_cost(_ROUNDS)
            reserve = max(min(self.budget / 3, full), self.final_cost(_LEAST_ROUNDS + 1, runs=1))
            if self.searches and self.left < reserve + self.cost(1, 1):
                if not count:
                    needed = self.budget - self.left + self.cost(2, 2) + self.final_cost(_LEAST_ROUNDS + 1, runs=1)
                    self.say(f"the budget leaves no time for a trial; try --budget {2 * ceil(needed)}")
                break
            width = self.runner.machines()
            width = width if most_trials is None else min(width, most_trials - count)
            if not (proposals := [moves for _ in range(width) if (moves := self.proposal())]):
                break
            requests = [
                self.request({k: move.choice for k, move in moves.items()}, is_final=False) for moves in proposals
            ]
            needs_control = width > 1 or not self.is_steady() or count % _TRIALS_PER_CONTROL == 0
            control = [self.request({}, is_final=True)] * needs_control
            results = self.perform([[request, *control] for request in requests], self.left - reserve)
            for moves, request, (result, *controls) in zip(proposals, requests, results, strict=True):
                if result.fault == OUT_OF_TIME:
                    continue
                require_followed(request.plan, result.probed)
                self.build_seconds = result.build_seconds or self.build_seconds
                self.controls += [one for one in controls if self.searches.keys() <= one.seconds.keys()]
                for key, move in moves.items():
                    self.record(key, move, result, f"[{self.spent:3.0f} s of {self.budget:g}]")
                self.explain_bits(result)
            self.database.note_spent(self.spent)
            count += len(proposals)
            if any(one.fault == OUT_OF_TIME for batch in results for one in batch):
                break

    def perform(self, batches: Sequence[Sequence[Request]], seconds: float) -> list[list[Result]]:
        return self.runner.perform([[request._replace(time_left=seconds) for request in batch] for batch in batches])

    def proposal(self) -> dict[Key, Move]:
        return {key: move for key, search in self.searches.items() if (move := search.propose())}

    def record(self, key: Key, move: Move, result: Result, progress: str) -> None:
        search = self.searches[key]
        facts = search.default.facts if key == WHOLE else result.facts(key) or {}
        fault = result.fault or ("" if key in result.seconds else "the nest did not run")
        if not fault and facts["status"] != "optimized" and move.choice != OFF:
            fault = f"the nest was kept: {facts['reason']}"
        if calls := next((one.calls for one in result.probed if one.key == key), 0):
            facts = {**facts, "calls": calls}
        trial = Trial(move.name, move.choice, facts, None if fault else result.seconds[key] / self.slowdown(key), fault)
        search.tell(trial)
        self.database.add(key, self.sizes.get(key, {}), trial)
        best, default = (duration(one.seconds or 0) for one in (search.ranked[0], search.default))
        summary = fault or duration(trial.seconds or 0)
        self.say(f"{progress} {name_of(key)}, {move.name}: {summary} (best {best}, default {default})")

    def conclude(self) -> dict[Key, TuningResult]:
        """Returns the result for each nest.

        The search's best times are partly luck, so only new, interleaved measurements count here.
        """
        found = {
            key: TuningResult(None, self.default.seconds[key], self.default.seconds[key], len(search.trials) - 1)
            for key, search in self.searches.items()
        }
        # What an earlier search chose must be beaten to be replaced, if only by the default.
        earlier = {key: choice for key in self.searches if (choice := self.plan.earlier(key))}
        best = dict.fromkeys(earlier, Choice()) | self.challengers()
        challengers = {key: choice for key, choice in best.items() if not self.is_same(key, choice, earlier.get(key))}
        if challengers:
            usual, tuned = self.interleaved([earlier, earlier | challengers], _ROUNDS, self.left)
            if len(usual) < _LEAST_ROUNDS:
                self.say("the budget ran out before a gain could be confirmed; a larger --budget goes on from here")
            for key, choice in challengers.items() if len(usual) >= _LEAST_ROUNDS else ():
                old, new = _times(usual, key), _times(tuned, key)
                if inf not in old + new and (gain := estimate(old, new, _CONFIDENCE)).is_faster:
                    found[key] = TuningResult(choice, gain.old_seconds, gain.new_seconds, found[key].trials)
        self.database.note_spent(0)
        return found

    def is_same(self, key: Key, choice: Choice, earlier: Choice | None) -> bool:
        return choice.setting(**dict.fromkeys(self.searches[key].fixed, "auto")) == earlier

    def challengers(self) -> dict[Key, Choice]:
        """Returns the best finalist of each nest that has one."""
        finalists = {key: some for key, one in self.searches.items() if (some := one.finalists(_FINALISTS))}
        indices = range(max(map(len, finalists.values()), default=0))
        configurations = [
            {key: some[min(index, len(some) - 1)] for key, some in finalists.items()} for index in indices
        ]
        if configurations:
            self.say("measuring the best again, in turns with the default")
        # Without time for these rounds, the search's own best goes on.
        spare = self.left - self.final_cost(_ROUNDS)
        has_time = len(configurations) > 1 and spare > self.cost(_FINALISTS, _FINALISTS * _QUALIFYING_ROUNDS)
        qualifying = self.interleaved(configurations, _QUALIFYING_ROUNDS * has_time, spare)
        return {
            key: configurations[min(indices, key=lambda n: sum(_times(qualifying[n], key)))][key] for key in finalists
        }

    def interleaved(
        self, configurations: Sequence[Mapping[Key, Choice]], rounds: int, seconds: float
    ) -> list[list[Result]]:
        """Returns each configuration's results, all from one machine, in the rounds that ended within `seconds`."""
        indices = range(len(configurations))
        requests = [self.request(choices, is_final=True) for choices in configurations]
        if self.cost(len(requests), len(requests) * rounds) > seconds:
            requests = [request._replace(runs=1, seconds=0) for request in requests]
        batch = [requests[index] for number in range(rounds) for index in in_turn(indices, number)]
        results = iter(self.perform([batch], seconds)[0] if batch else [])
        played = [{index: next(results) for index in in_turn(indices, number)} for number in range(rounds)]
        whole = [one for one in played if all(result.fault != OUT_OF_TIME for result in one.values())]
        return [[one[index] for one in whole] for index in indices]


def _times(results: Sequence[Result], key: Key) -> list[float]:
    return [result.seconds.get(key, inf) for result in results]
