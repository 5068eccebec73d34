"""One run of the tuner: time the default, search within the budget, and measure the winners again.

Each trial changes every nest at once, as each has a timer of its own.
"""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple

from pace.driver.options import UsageError
from pace.pao.facts import plan_digest
from pace.profile.tables import duration
from pace.runtime import feedback
from pace.tune.choice import OFF, Choice, Trial, plan_of
from pace.tune.database import Database
from pace.tune.explorer import GAIN, Explorer
from pace.tune.moves import Move
from pace.tune.runners import Runner
from pace.tune.targets import targets
from pace.tune.trial import WHOLE, Key, Order, Result, Setup

_FINALISTS, _ROUNDS = 2, 3
#: A run may take this many times the default's time, and a build or a check this many times the first build's.
_RUN_PATIENCE, _BUILD_PATIENCE = 5, 10
_LEAST_RUN_LIMIT, _LEAST_BUILD_LIMIT = 2, 60
_REBUILD = (
    "The build must compile with pace-cc each time, as `make -B CC=pace-cc` does, and must not name a plan of its own."
)


class Finding(NamedTuple):
    #: None if the default stays.
    choice: Choice | None
    default_seconds: float
    seconds: float
    trials: int


def name_of(key: Key) -> str:
    return key[1] or "the whole run"


class Study:
    def __init__(self, setup: Setup, runner: Runner, database: Database, say: Callable[[str], None]) -> None:
        """Times the default build. Raises `UsageError`."""
        self.runner, self.database, self.say, self.start = runner, database, say, time.monotonic()
        say(f"timing the default plan on {runner.cpu}")
        order = Order(plan_of({}), runs=2, seconds=1)
        ((default,),) = runner.perform([[order]])
        if default.fault:
            raise UsageError(f"with the default plan, {default.fault}" + f":\n{default.output}" * bool(default.output))
        if not default.probed and not default.has_compiled:
            raise UsageError(f"the build compiled nothing with pace-cc. {_REBUILD}")
        _require_rebuilt(order, default)
        self.default, wanted = default, targets(default)
        self.sizes = {one.key: one.sizes for one in default.probed if one.key in wanted}
        self.explorers = {
            key: Explorer(Trial("default", Choice(), f, default.seconds[key])) for key, f in wanted.items()
        }
        nests = [(key, f.get("fingerprint"), f.get("directives"), self.sizes.get(key)) for key, f in wanted.items()]
        identity = hashlib.sha256(json.dumps([setup, runner.cpu, nests]).encode()).hexdigest()
        self.spent_before = database.enter(identity, runner.cpu, setup)
        self.resume()
        if WHOLE in wanted:
            say("no nest reported its time, so whole runs are timed; the probes report when a program calls exit()")

    def resume(self) -> None:
        for key, explorer in self.explorers.items():
            earlier = [trial for trial in self.database.trials(key) if trial.move != "default"]
            for trial in earlier:
                explorer.tell(trial)
            self.database.add(key, self.sizes.get(key, {}), explorer.default)
            if earlier:
                self.say(f"{name_of(key)}: resuming after {len(earlier)} trials")

    @property
    def spent(self) -> float:
        return self.spent_before + time.monotonic() - self.start

    def order(self, choices: Mapping[Key, Choice], *, is_final: bool) -> Order:
        """The other nests get their default schedules spelled out, which saves each build the search for them."""
        untuned = (one for one in self.default.probed if one.facts["directives"] and one.key not in self.explorers)
        others = {one.key: Choice().as_followed(one.facts) for one in untuned}
        nests = [
            {"source": source, "name": name, "probed": True, "share": 0.01, "sizes": sizes}
            for (source, name), sizes in self.sizes.items()
        ]
        wall, build = self.default.seconds[WHOLE], self.default.build_seconds
        return Order(
            plan_of(others | dict(choices)),
            "" if is_final or not nests else json.dumps({"pace-profile": feedback.VERSION, "nests": nests}),
            runs=2 if is_final or wall < build else 1,
            seconds=min(build / 3, 1),
            build_limit=max(_LEAST_BUILD_LIMIT, _BUILD_PATIENCE * (build + wall)),
            run_limit=max(_LEAST_RUN_LIMIT, _RUN_PATIENCE * wall),
        )

    def search(self, budget: float, most_trials: int | None) -> None:
        # The finalists' objects are in the cache by then.
        wall, build = self.default.seconds[WHOLE], self.default.build_seconds
        reserve = min(budget / 3, (_FINALISTS + 1) * _ROUNDS * (max(2 * wall, min(build / 3, 1)) + build / 4))
        last, count = 0.0, 0
        while self.spent + last + reserve < budget:
            began, width = time.monotonic(), self.runner.machines()
            width = width if most_trials is None else min(width, most_trials - count)
            if not (proposals := [moves for _ in range(width) if (moves := self.proposal())]):
                break
            orders = [self.order({k: move.choice for k, move in moves.items()}, is_final=False) for moves in proposals]
            results = self.runner.perform([[order] for order in orders])
            for moves, order, (result,) in zip(proposals, orders, results, strict=True):
                _require_rebuilt(order, result)
                for key, move in moves.items():
                    self.learn(key, move, result, f"[{self.spent:3.0f} s of {budget:g}]")
            self.database.note_spent(self.spent)
            last, count = time.monotonic() - began, count + len(proposals)

    def proposal(self) -> dict[Key, Move]:
        return {key: move for key, explorer in self.explorers.items() if (move := explorer.propose())}

    def learn(self, key: Key, move: Move, result: Result, progress: str) -> None:
        explorer = self.explorers[key]
        facts = explorer.default.facts if key == WHOLE else result.facts(key) or {}
        fault = result.fault or ("" if key in result.seconds else "the nest did not run")
        if not fault and facts["status"] != "optimized" and move.choice != OFF:
            fault = f"the nest was kept: {facts['reason']}"
        trial = Trial(move.name, move.choice, facts, None if fault else result.seconds[key], fault)
        explorer.tell(trial)
        self.database.add(key, self.sizes.get(key, {}), trial)
        best, default = (duration(one.seconds or 0) for one in (explorer.ranked[0], explorer.default))
        outcome = fault or duration(result.seconds[key])
        self.say(f"{progress} {name_of(key)}, {move.name}: {outcome} (best {best}, default {default})")

    def findings(self) -> dict[Key, Finding]:
        """The default and the finalists take turns on one machine. A winner must lead in every round."""
        finalists = {key: explorer.finalists(_FINALISTS) for key, explorer in self.explorers.items()}
        teams = [
            {key: choices[min(place, len(choices) - 1)] for key, choices in finalists.items() if choices}
            for place in range(max(map(len, finalists.values()), default=0))
        ]
        found = {
            key: Finding(None, self.default.seconds[key], self.default.seconds[key], len(explorer.trials) - 1)
            for key, explorer in self.explorers.items()
        }
        if teams:
            self.say("measuring the best again, in turns with the default")
            orders = [self.order(choices, is_final=True) for choices in ({}, *teams)]
            (results,) = self.runner.perform([orders * _ROUNDS])
            for place, choices in enumerate(teams, 1):
                rounds = list(zip(results[:: len(orders)], results[place :: len(orders)], strict=True))
                for key, choice in choices.items():
                    found[key] = self.judged(key, choice, rounds, found[key])
        self.database.note_spent(0)
        return found

    def judged(self, key: Key, choice: Choice, rounds: list[tuple[Result, Result]], standing: Finding) -> Finding:
        if not all(key in result.seconds for pair in rounds for result in pair):
            return standing
        usual, tuned = ([pair[side].seconds[key] for pair in rounds] for side in (0, 1))
        ratios = [new / old for old, new in zip(usual, tuned, strict=True)]
        if max(ratios) >= 1 or median(ratios) >= GAIN or (standing.choice and median(tuned) >= standing.seconds):
            return standing
        return Finding(choice, median(usual), median(tuned), standing.trials)


def _require_rebuilt(order: Order, result: Result) -> None:
    if stale := next((one for one in result.probed if one.facts["plan"] != plan_digest(order.plan)), None):
        raise UsageError(f"{stale.key[0]} was not compiled with the trial's plan. {_REBUILD}")
