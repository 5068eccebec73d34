"""The five models as one record, and the questions that they answer. They only rank what they are offered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pace.learn.predict.domain import Platform
from pace.learn.predict.forest import Features, Forest

#: What a model can decide, and the forest that it asks.
DECISIONS = {
    "sizes": "sizes",
    "schedule": "schedule",
    "flags": "flags",
    "threshold": "time",
    "threads": "time",
    "trips": "trips",
}
#: A change must promise this much, as a logarithm to base 2. The analytical model's choice is the better tested.
_MARGIN = 0.03
#: A nest's feature may lie this far outside the range that training saw, as a share of that range.
_SLACK = 0.25
#: Features that vary with the sizes say nothing of whether a nest is of a known kind.
KIND_FEATURES = tuple(
    f"nest.{name}"
    for name in ("depth", "statements", "sum_loops", "additions", "multiplications", "divisions", "branches")
) + tuple(f"nest.{name}" for name in ("references", "arrays", "element_bytes"))


class Models(NamedTuple):
    #: By the values of `DECISIONS`. One that had no data is missing.
    forests: Mapping[str, Forest]
    platforms: tuple[Platform, ...] = ()
    #: The least and the greatest value of each of `KIND_FEATURES`.
    ranges: Mapping[str, tuple[float, float]] = {}
    #: Nine in ten times of unseen kernels lie between these multiples of their predictions.
    spread: tuple[float, float] = (1, 1)
    #: The decisions in which it beat the analytical model on unseen families.
    wins: tuple[str, ...] = ()
    #: A digest of each file of timings that it was trained on.
    seen: tuple[str, ...] = ()

    def can_decide(self) -> frozenset[str]:
        return frozenset(decision for decision, forest in DECISIONS.items() if forest in self.forests)

    def knows_platform(self, platform: Platform) -> bool:
        return any(map(platform.is_like, self.platforms))

    def was_tested_on(self, platform: Platform) -> bool:
        """Only there do `wins` and `spread` hold."""
        return any(map(platform.is_same_as, self.platforms))

    def wins_on(self, platform: Platform) -> frozenset[str]:
        return self.can_decide().intersection(self.wins if self.was_tested_on(platform) else ())

    def knows_nest(self, features: Features) -> bool:
        return all(
            low - _SLACK * (high - low) <= features.get(name, 0) <= high + _SLACK * (high - low)
            for name, (low, high) in self.ranges.items()
        )

    def change(self, decision: str, base: Features, option: Features) -> float:
        """The logarithm to base 2 of the option's time over the base's. Asking both ways round halves the noise."""
        forest = self.forests[decision]
        if option == base or decision == "flags":
            return forest.predict(contrast(option, base)) * (option != base)
        return (forest.predict(contrast(option, base)) - forest.predict(contrast(base, option))) / 2

    def seconds(self, features: Features) -> float:
        """The forest corrects the analytical model's count of cycles."""
        return float(2 ** min(features.get("cost.total", 0) + self.forests["time"].predict(features), 200))


def contrast(option: Features, base: Features) -> dict[str, float]:
    differences = {name: option.get(name, 0) - base.get(name, 0) for name in option.keys() | base.keys()}
    return {**option, **{f"change.{name}": round(value, 3) for name, value in differences.items() if value}}


def varied(features: Features, *, native: str = "auto", threads: int = 1, is_guess: bool = False) -> dict[str, float]:
    """The features of a schedule under these settings of a plan, and at sizes that may only be guessed."""
    more = {f"native.{native}": native != "auto", "threads": threads - 1, "sizes_are_guessed": is_guess}
    return {**features, **{name: float(value) for name, value in more.items() if value}}


def preferred(changes: Sequence[float], usual: int) -> list[int]:
    """Places, the most promising first. The usual choice leads unless another promises clearly more."""
    return sorted(range(len(changes)), key=lambda place: changes[place] - _MARGIN * (place == usual))


def crossover(gains: Sequence[float]) -> float | None:
    """For gains, as logarithms, at rising sizes: the place from which on they add up to most, or None if none do.

    It lies half-way between two places, and at -0.5 if the gain starts with the first.
    """
    totals = [sum(gains[start:]) for start in range(len(gains))]
    return totals.index(max(totals)) - 0.5 if totals and max(totals) > 0 else None
