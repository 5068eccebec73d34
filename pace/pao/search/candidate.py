"""What the parts of the search share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from pace.ir.types import Symbol
from pace.pao.cost.estimate import Estimate, Estimator
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, leaves
from pace.pao.transforms import apply
from pace.plan.model import Directive, Subject


class Effort(IntEnum):
    #: Edges and light statements: loop order and vectors.
    QUICK = 0
    #: Inside a cache tile: register tiles too.
    POINT = 1
    FULL = 2


@dataclass(frozen=True, slots=True)
class Candidate:
    """A part of the schedule inside `depth` loops that are settled, and the directives that led to it.

    The tree holds those loops, and nothing else outside the part. Directives name only what is in the part, so
    they do the same to the whole schedule.
    """

    tree: Tree
    depth: int
    directives: tuple[Directive, ...] = ()

    @property
    def outer(self) -> Path:
        path, body = list[Loop](), self.tree
        for _ in range(self.depth):
            (loop,) = body
            assert isinstance(loop, Loop)
            path.append(loop)
            body = loop.body
        return tuple(path)

    @property
    def within(self) -> list[Symbol]:
        return counters(self.outer)

    @property
    def body(self) -> Tree:
        return self.outer[-1].body if self.depth else self.tree

    @property
    def loop(self) -> Loop:
        (loop,) = self.body
        assert isinstance(loop, Loop)
        return loop

    @property
    def leaves(self) -> list[Leaf]:
        return leaves(self.tree)

    def then(self, *directives: Directive) -> Candidate:
        """Raises `Inapplicable`."""
        return Candidate(apply(self.tree, directives), self.depth, self.directives + directives)

    def at_depth(self, depth: int) -> Candidate:
        return Candidate(self.tree, depth, self.directives)


class Searcher(Protocol):
    model: Model
    estimator: Estimator
    #: The instances of the nest's most frequent statement.
    heaviest: float

    def best(self, start: Candidate, effort: Effort) -> Candidate:
        """The cheapest legal way on from here that was found; `start` itself must be legal."""

    def estimate(self, candidate: Candidate) -> Estimate: ...

    def cycles(self, candidate: Candidate) -> float: ...

    def is_legal(self, candidate: Candidate) -> bool: ...

    def note(self, chosen: Candidate, others: Callable[[], Iterable[Candidate]]) -> None:
        """Remembers what else could stand for a part, in case it ends up in the schedule and a model asks."""


def distribution(groups: Iterable[Sequence[Leaf]], loop: Symbol) -> Directive:
    subjects = tuple(tuple(Subject(leaf.name) for leaf in group) for group in groups)
    return Directive("distribute", subjects, ((loop.name, None),))
