"""This module holds the one record of settings that travels with a nest through the PAO."""

from __future__ import annotations

from math import inf

from pace.plan.settings import NestSettings
from pace.support.records import Frozen, Mutable, field
from pace.tao.isa import VectorUnit


class Meter(Mutable, eq=False):
    """A meter counts the operations of a nest's searches. Past its limit, they make only quick choices."""

    limit: float = inf
    operations: int = 0


class NestOptions(Frozen, frozen=True):
    """These are the settings for optimizing one nest, from its plan, the command line and the profile."""

    plan: NestSettings
    #: The vector unit to search for. It also leads to the target and the machine description.
    unit: VectorUnit
    #: Every name that generated code declares starts with this.
    prefix: str
    #: Whether the schedule may have parallel loops.
    threads: bool = False
    #: Whether to skip the tests of profit, at compile time and at run time.
    eager: bool = False
    #: Whether the nest prints which path it takes as it runs.
    trace: bool = False
    #: The nest's share of a profile's time, if there is a profile.
    share: float | None = None
    #: The nest's signature says that it can use only so many threads. 0 stands for any number.
    useful_threads: int = 0
    #: The nest may get this many versions for small and thin shapes.
    most_versions: int = 0
    #: Whether the search chooses only the loop order and vectors.
    is_quick: bool = False
    meter: Meter = field(default_factory=Meter)

    @property
    def may_keep(self) -> bool:
        """Tells whether the original nest is a candidate. A plan that biases the search asks for a change."""
        return not self.eager and self.plan.search == "auto"

    @property
    def omp_schedule(self) -> str:
        """Returns what the plan wants in OpenMP's `schedule` clause, or "" if it leaves that to each loop."""
        plan = self.plan
        kind = "dynamic" if plan.schedule == "auto" and plan.chunk else plan.schedule
        return "" if kind == "auto" else kind + f", {plan.chunk}" * bool(plan.chunk)
