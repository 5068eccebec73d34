"""This is the interface through which a learned model takes part in the PAO's decisions."""

from __future__ import annotations

from typing import Protocol

from pace.pao.cost.profitability import BreakEvenSizes
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.variants import Variant


class Ranker(Protocol):
    """A ranker chooses among one nest's candidates in the analytical model's place. It decides no legality."""

    #: The decisions that it is to make: some of "schedule", "sizes", "flags", "threshold" and "threads".
    decides: frozenset[str]
    #: Each decision that it has made, and whether that differs from the analytical model's.
    made: dict[str, bool]

    def choose(self, search: Search, winner: Candidate, *, is_profitable: bool, may_keep: bool) -> Variant | None:
        """Returns a schedule for one thread, or None for the original nest.

        `is_profitable` is what the analytical model says of its own winner.
        """

    def native(self, variant: Variant) -> str:
        """Returns the value of the plan's `native` setting that suits the schedule."""

    def break_even_sizes(self, variant: Variant, *, has_threads: bool) -> BreakEvenSizes:
        """Returns the sizes from which the schedule, and more threads for it, begin to gain."""
