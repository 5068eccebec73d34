"""Puts a nest's options to the learned models. Whatever they prefer is checked like a plan before it is taken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf, log2
from typing import NamedTuple

from pace.learn.predict.features import FeatureExtractor
from pace.learn.predict.forest import Features
from pace.learn.predict.models import Models, crossover, preferred, varied
from pace.pao.cost.estimate import Sketches
from pace.pao.cost.profitability import BreakEvenSizes, Span
from pace.pao.model.polyhedral import Model
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.follow import reason_against
from pace.pao.search.threads import team_sizes
from pace.pao.search.variants import NATIVES, Variant, other_sizes, schedules
from pace.tao.isa import VectorUnit

#: The sample's sizes to these powers are the rungs on which a crossover is sought.
_POWERS = (0.2, 0.3, 0.4, 0.52, 0.66, 0.82, 1)
#: So many of a ranking's first are checked before the usual choice is taken.
_TRIES = 3


@dataclass(frozen=True, slots=True)
class ModelConfig:
    models: Models
    #: The keys of `DECISIONS` that the models make in this build. They may guess for a tuner in any case.
    decides: frozenset[str]
    #: Whether a profile gave the nest's sample sizes.
    knows_sizes: bool = False
    #: Another vector unit that the plan leaves them free to take.
    narrower: VectorUnit | None = None


class RankedCandidate(NamedTuple):
    variant: Variant
    native: str
    #: The logarithm to base 2 of its predicted time over the present schedule's.
    change: float


class Ranker:
    """Among its options, None stands for the original nest."""

    def __init__(self, counsel: ModelConfig, model: Model, unit: VectorUnit) -> None:
        self.models, self.model, self.unit, self.narrower = counsel.models, model, unit, counsel.narrower
        self._describers = {unit.name: FeatureExtractor(model, unit)}
        self.is_guess = bool(model.parameters) and not counsel.knows_sizes
        is_affine = not any(statement.data_subscripts for statement in model.statements)
        self.is_at_home = is_affine and self.models.knows_nest(self._describers[unit.name].of_nest)
        self.decides = counsel.decides if self.is_at_home else frozenset()
        #: Each decision that the models made, and whether it differs from the analytical model's.
        self.made: dict[str, bool] = {}
        self._features: dict[Variant | None, Features | None] = {}
        self._schedules: list[Variant] = []

    def features(self, option: Variant | None) -> Features | None:
        """None if the directives do not fit."""
        if option not in self._features:
            unit, directives = option or (self.unit, None)
            if unit.name not in self._describers:
                self._describers[unit.name] = FeatureExtractor(self.model, unit)
            found = self._describers[unit.name].features(directives)
            self._features[option] = found and varied(found, is_guess=self.is_guess)
        return self._features[option]

    def choose(self, search: Search, winner: Candidate, *, pays: bool, may_keep: bool) -> Variant | None:
        """A serial schedule. `pays` is the analytical model's verdict on the winner."""
        chosen = Variant(self.unit, winner.directives) if pays or not may_keep else None
        if "schedule" in self.decides and (found := schedules(search, winner, self.narrower)):
            options: list[Variant | None] = [*found, *[None] * may_keep]
            chosen = self._decide("schedule", found[0], options, chosen if chosen in options else options[-may_keep])
            self._schedules = found
        if "sizes" in self.decides and chosen and chosen.directives:
            chosen = self._decide("sizes", chosen, [chosen, *other_sizes(self.model, chosen)], chosen)
        return chosen

    def _decide(
        self, decision: str, base: Variant, options: Sequence[Variant | None], usual: Variant | None
    ) -> Variant | None:
        changes = self._changes(decision, base, options)
        ranked = (options[place] for place in preferred(changes, options.index(usual)) if changes[place] < inf)
        chosen = next((one for one in islice(ranked, _TRIES) if not one or one == usual or self._is_legal(one)), usual)
        self.made[decision] = chosen != usual
        return chosen

    def _changes(self, decision: str, base: Variant, options: Sequence[Variant | None]) -> list[float]:
        known, found = self.features(base), list(map(self.features, options))
        return [self.models.change(decision, known, one) if known and one else inf for one in found]

    def _is_legal(self, variant: Variant) -> bool:
        return not reason_against(self.model, variant.directives, variant.unit, True)

    def native(self, variant: Variant) -> str:
        if "flags" not in self.decides or not (changes := self._native_changes(variant)):
            return "auto"
        best = preferred([0, *changes], 0)[0]
        self.made["flags"] = bool(best)
        return ("auto", *NATIVES)[best]

    def _native_changes(self, variant: Variant) -> list[float]:
        if self.unit.target.compiler != "gcc" or not (base := self.features(variant)):
            return []
        return [self.models.change("flags", base, varied(base, native=native)) for native in NATIVES]

    def guesses(self, variant: Variant, count: int) -> list[RankedCandidate]:
        """What a tuner should try after this schedule, the most promising first."""
        ranked = (one for one in sorted(self._guesses(variant), key=lambda one: one.change) if one.change < inf)
        return list(islice((one for one in ranked if self._is_legal(one.variant)), count))

    def _guesses(self, variant: Variant) -> Iterator[RankedCandidate]:
        able = self.models.can_decide() if self.is_at_home and variant.directives else frozenset()
        if "sizes" in able:
            resized = other_sizes(self.model, variant)
            changes = self._changes("sizes", variant, resized)
            yield from (RankedCandidate(one, "auto", change) for one, change in zip(resized, changes, strict=True))
        if "schedule" in able and self._schedules and all(one.verb != "parallel" for one in variant.directives):
            changes = self._changes("schedule", self._schedules[0], self._schedules)
            pairs = zip(self._schedules, changes, strict=True)
            yield from (RankedCandidate(one, "auto", change - min(changes)) for one, change in pairs if one != variant)
        if "flags" in able:
            yield from (
                RankedCandidate(variant, *pair) for pair in zip(NATIVES, self._native_changes(variant), strict=False)
            )

    def seconds(self, variant: Variant) -> tuple[float, ...]:
        """On one thread at the sample sizes: the likeliest time, and the ends of its range. Empty if unknown."""
        if not self.is_at_home or "time" not in self.models.forests or not (features := self.features(variant)):
            return ()
        likeliest = self.models.seconds(features)
        return likeliest, *(likeliest * factor for factor in self.models.spread)

    def crossovers(self, variant: Variant, *, has_threads: bool) -> BreakEvenSizes:
        """From predicted times on a ladder of sizes."""
        wanted = self.decides & ({"threshold", "threads"} if has_threads else {"threshold"})
        if not wanted or not self.model.parameters:
            return BreakEvenSizes()
        sample, counts = self.model.nest.size_estimates, [1, *(team_sizes(self.unit.machine) if has_threads else ())]
        rungs = [{s: max(min(v, 3), round(v**power)) if v > 0 else v for s, v in sample.items()} for power in _POWERS]
        times, sketches = [], Sketches()
        for rung in rungs:
            describer = FeatureExtractor(self.model.at(rung), variant.unit, sketches)
            original, fast = describer.features(None), describer.features(variant.directives)
            if not original or not fast:
                return BreakEvenSizes()
            times.append([log2(self.models.seconds(f)) for f in (original, *(varied(fast, threads=n) for n in counts))])

        def between(slower: int, faster: int) -> Span | None:
            place = crossover([rung[slower] - rung[faster] for rung in times])
            return None if place is None else (rungs[max(0, int(place - 0.5))], rungs[int(place + 0.5)])

        teams = [(span, few) for at, few in enumerate(counts[:-1], 1) if (span := between(at, at + 1))]
        found = BreakEvenSizes(between(0, 1) if "threshold" in wanted else None, teams if "threads" in wanted else ())
        self.made |= {name: True for name, part in zip(("threshold", "threads"), found, strict=True) if part}
        return found
