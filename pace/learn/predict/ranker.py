"""The learned models rank a nest's candidates. Whatever they prefer is checked like a plan before it is taken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf, log2
from typing import NamedTuple

from pace.learn.predict.features import FeatureExtractor
from pace.learn.predict.forest import Features
from pace.learn.predict.models import Models, crossover, preferred, varied
from pace.pao.cost.estimate import KernelCache
from pace.pao.cost.profitability import BreakEvenSizes, SizeInterval
from pace.pao.model.polyhedral import Model
from pace.pao.options import NestOptions
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.follow import reason_against
from pace.pao.search.threads import team_sizes
from pace.pao.search.variants import NATIVES, Variant, other_sizes, schedules
from pace.tao.isa import VectorUnit

#: A break-even size is sought among the size estimates raised to these powers.
_POWERS = (0.2, 0.3, 0.4, 0.52, 0.66, 0.82, 1)
#: If this many of the best-ranked candidates are illegal, the analytical model's choice is taken.
_TRIES = 3


class RankedCandidate(NamedTuple):
    """This is a candidate that a tuner should try."""

    variant: Variant
    native: str
    #: The logarithm to base 2 of its predicted time over the present schedule's.
    change: float


class LearnedRanker:
    """This ranks one nest's candidates by the learned models. `pace.pao.search.ranking.Ranker` is its interface.

    `decides` holds the keys of `DECISIONS` that the models make in this build; they may suggest candidates to a tuner
    in any case. `narrower` is another vector unit that the plan leaves them free to take. Among the candidates, None
    stands for the original nest.
    """

    def __init__(
        self, models: Models, decides: frozenset[str], model: Model, options: NestOptions, narrower: VectorUnit | None
    ) -> None:
        self.models, self.model, self.unit, self.narrower = models, model, options.unit, narrower
        self._extractors = {self.unit.name: FeatureExtractor(model, self.unit)}
        #: Whether the sizes are estimates that no profile has confirmed.
        self.is_guess = bool(model.parameters) and options.share is None
        is_affine = not any(statement.data_subscripts for statement in model.statements)
        #: Whether the models were trained on nests like this one.
        self.knows_nest = is_affine and models.knows_nest(self._extractors[self.unit.name].of_nest)
        self.decides = decides if self.knows_nest else frozenset()
        #: Each decision that the models made, and whether it differs from the analytical model's.
        self.made: dict[str, bool] = {}
        self._features: dict[Variant | None, Features | None] = {}
        self._schedules: list[Variant] = []

    def features(self, option: Variant | None) -> Features | None:
        """Returns the candidate's features, or None if its directives do not apply."""
        if option not in self._features:
            unit, directives = option or (self.unit, None)
            if unit.name not in self._extractors:
                self._extractors[unit.name] = FeatureExtractor(self.model, unit)
            found = self._extractors[unit.name].features(directives)
            self._features[option] = found and varied(found, is_guess=self.is_guess)
        return self._features[option]

    def choose(self, search: Search, winner: Candidate, *, is_profitable: bool, may_keep: bool) -> Variant | None:
        chosen = Variant(self.unit, winner.directives) if is_profitable or not may_keep else None
        if "schedule" in self.decides and (found := schedules(search, winner, self.narrower)):
            options: list[Variant | None] = [*found, *[None] * may_keep]
            chosen = self._decide("schedule", found[0], options, chosen if chosen in options else options[-may_keep])
            self._schedules = found
        if "sizes" in self.decides and chosen and chosen.directives:
            chosen = self._decide("sizes", chosen, [chosen, *other_sizes(self.model, chosen)], chosen)
        return chosen

    def _decide(
        self, decision: str, base: Variant, options: Sequence[Variant | None], analytical: Variant | None
    ) -> Variant | None:
        changes = self._changes(decision, base, options)
        ranked = (options[place] for place in preferred(changes, options.index(analytical)) if changes[place] < inf)
        chosen = next(
            (one for one in islice(ranked, _TRIES) if not one or one == analytical or self._is_legal(one)), analytical
        )
        self.made[decision] = chosen != analytical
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

    def next_candidates(self, variant: Variant, count: int) -> list[RankedCandidate]:
        """Returns what a tuner should try after this schedule, the most promising first."""
        ranked = (one for one in sorted(self._candidates(variant), key=lambda one: one.change) if one.change < inf)
        return list(islice((one for one in ranked if self._is_legal(one.variant)), count))

    def _candidates(self, variant: Variant) -> Iterator[RankedCandidate]:
        able = self.models.can_decide() if self.knows_nest and variant.directives else frozenset()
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
        """Returns the likeliest time on one thread at the size estimates and the ends of its range, or nothing."""
        if not self.knows_nest or "time" not in self.models.forests or not (features := self.features(variant)):
            return ()
        likeliest = self.models.seconds(features)
        return likeliest, *(likeliest * factor for factor in self.models.spread)

    def break_even_sizes(self, variant: Variant, *, has_threads: bool) -> BreakEvenSizes:
        """Compares the predicted times of the original and of each team size at a rising series of sizes."""
        wanted = self.decides & ({"threshold", "threads"} if has_threads else {"threshold"})
        if not wanted or not self.model.parameters:
            return BreakEvenSizes()
        sizes, counts = self.model.nest.size_estimates, [1, *(team_sizes(self.unit.machine) if has_threads else ())]
        series = [{s: max(min(v, 3), round(v**power)) if v > 0 else v for s, v in sizes.items()} for power in _POWERS]
        times, kernel_cache = [], KernelCache()
        for point in series:
            extractor = FeatureExtractor(self.model.at(point), variant.unit, kernel_cache)
            original, fast = extractor.features(None), extractor.features(variant.directives)
            if not original or not fast:
                return BreakEvenSizes()
            times.append([log2(self.models.seconds(f)) for f in (original, *(varied(fast, threads=n) for n in counts))])

        def between(slower: int, faster: int) -> SizeInterval | None:
            place = crossover([point[slower] - point[faster] for point in times])
            return None if place is None else (series[max(0, int(place - 0.5))], series[int(place + 0.5)])

        teams = [(span, few) for at, few in enumerate(counts[:-1], 1) if (span := between(at, at + 1))]
        found = BreakEvenSizes(between(0, 1) if "threshold" in wanted else None, teams if "threads" in wanted else ())
        self.made |= {name: True for name, part in zip(("threshold", "threads"), found, strict=True) if part}
        return found
