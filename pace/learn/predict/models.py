"""This module holds the five learned models as one record. They only rank the candidates that they are offered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pace.learn.predict.domain import Platform
from pace.learn.predict.forest import Features, Forest

#: This maps each decision that a model can make to the forest that makes it.
DECISIONS = {
    "sizes": "sizes",
    "schedule": "schedule",
    "flags": "flags",
    "threshold": "time",
    "threads": "time",
    "trips": "trips",
}
#: A change must be predicted to gain this much, as a logarithm to base 2, since the analytical model's choice is the
#: better tested.
_MARGIN = 0.03
#: A nest's feature may lie this far outside the range that training saw, as a share of that range.
_SLACK = 0.25
#: Features that vary with the sizes say nothing of whether a nest is of a known kind.
KIND_FEATURES = tuple(
    f"nest.{name}"
    for name in ("depth", "statements", "sum_loops", "additions", "multiplications", "divisions", "branches")
) + tuple(f"nest.{name}" for name in ("references", "arrays", "element_bytes"))


class Models(NamedTuple):
    """The models are the forests of one file, with the domain in which they were trained and how they did."""

    #: The keys are the values of `DECISIONS`. A forest that had no data is missing.
    forests: Mapping[str, Forest]
    platforms: tuple[Platform, ...] = ()
    #: Training saw these least and greatest values of each of `KIND_FEATURES`.
    ranges: Mapping[str, tuple[float, float]] = {}
    #: Nine in ten times of unseen kernels lie between these multiples of their predictions.
    spread: tuple[float, float] = (1, 1)
    #: In these decisions the models beat the analytical one on unseen families.
    wins: tuple[str, ...] = ()
    #: There is a digest for each file of timings that the models were trained on.
    seen: tuple[str, ...] = ()

    def can_decide(self) -> frozenset[str]:
        return frozenset(decision for decision, forest in DECISIONS.items() if forest in self.forests)

    def knows_platform(self, platform: Platform) -> bool:
        return any(map(platform.is_like, self.platforms))

    def was_tested_on(self, platform: Platform) -> bool:
        """Tells whether the models were evaluated on such a platform. Only there do `wins` and `spread` hold."""
        return any(map(platform.is_same_as, self.platforms))

    def wins_on(self, platform: Platform) -> frozenset[str]:
        return self.can_decide().intersection(self.wins if self.was_tested_on(platform) else ())

    def knows_nest(self, features: Features) -> bool:
        """Tells whether the nest's features lie near the ranges that training saw."""
        return all(
            low - _SLACK * (high - low) <= features.get(name, 0) <= high + _SLACK * (high - low)
            for name, (low, high) in self.ranges.items()
        )

    def change(self, decision: str, base: Features, option: Features) -> float:
        """Predicts log2(time of the option / time of the base). Asking in both orders halves the noise."""
        forest = self.forests[decision]
        if option == base or decision == "flags":
            return forest.predict(contrast(option, base)) * (option != base)
        return (forest.predict(contrast(option, base)) - forest.predict(contrast(base, option))) / 2

    def seconds(self, features: Features) -> float:
        """Predicts a schedule's time. The forest corrects the analytical model's count of cycles."""
        return float(2 ** min(features.get("cost.total", 0) + self.forests["time"].predict(features), 200))


def contrast(option: Features, base: Features) -> dict[str, float]:
    """Returns the option's features, with their differences from the base's as `change.NAME`."""
    differences = {name: option.get(name, 0) - base.get(name, 0) for name in option.keys() | base.keys()}
    return {**option, **{f"change.{name}": round(value, 3) for name, value in differences.items() if value}}


def varied(features: Features, *, native: str = "auto", threads: int = 1, is_guess: bool = False) -> dict[str, float]:
    """Returns a schedule's features under these settings of a plan, and at sizes that may only be estimates."""
    more = {f"native.{native}": native != "auto", "threads": threads - 1, "sizes_are_guessed": is_guess}
    return {**features, **{name: float(value) for name, value in more.items() if value}}


def preferred(changes: Sequence[float], usual: int) -> list[int]:
    """Returns the indices, best first. The choice `usual` leads unless another is predicted to be clearly faster."""
    return sorted(range(len(changes)), key=lambda index: changes[index] - _MARGIN * (index == usual))


def crossover(gains: Sequence[float]) -> float | None:
    """Takes the logarithms of gains at rising sizes, and finds the start that maximizes sum(gains[start:]).

    It returns `start - 0.5`, which lies between two sizes, or None if no such sum is positive.
    """
    totals = [sum(gains[start:]) for start in range(len(gains))]
    return totals.index(max(totals)) - 0.5 if totals and max(totals) > 0 else None
