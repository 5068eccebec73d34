"""This module holds the raw results of the microbenchmarks."""

from collections.abc import Iterable

from pace.support.records import Frozen, field


class Samples(Frozen, frozen=True, dict=True):
    """These are the results of all experiments. Noise only adds time, so each point keeps its minimum."""

    #: This has the least value seen at each point of each experiment. An experiment that failed is missing.
    minima: dict[str, dict[str, float]] = field(default_factory=dict)
    #: This has the error message of each experiment that failed.
    failures: dict[str, str] = field(default_factory=dict)

    def record(self, experiment: str, points: Iterable[tuple[str, float]]) -> None:
        least = self.minima.setdefault(experiment, {})
        for name, value in points:
            least[name] = min(value, least.get(name, value))

    def curve(self, experiment: str) -> dict[int, float]:
        """Returns the points of an experiment whose names are numbers, in ascending order."""
        return dict(sorted((int(x), y) for x, y in self.minima.get(experiment, {}).items()))
