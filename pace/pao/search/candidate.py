"""This module defines the candidates, and the interface through which the search's strategies call back into it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Protocol

from pace.ir.types import Symbol
from pace.pao.cost.estimate import Estimate, Estimator
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, leaves
from pace.pao.transforms import apply
from pace.plan.model import Directive, Subject
from pace.support.records import Frozen


class Effort(IntEnum):
    """An effort says which kinds of transformation the search considers for a part of a schedule."""

    #: Only the loop order and vectors are chosen, as suits boundary pieces and statements with few instances.
    QUICK = 0
    #: Register tiles are chosen too, as suits the point loops of a cache tile.
    POINT = 1
    #: Cache tiles, packing, fusion and skewing are considered too.
    FULL = 2


class Candidate(Frozen, frozen=True):
    """A candidate is a part of a schedule inside `depth` fixed outer loops, with the directives that led to it.

    The tree holds those loops, and nothing else outside the part. Directives name only what is in the part, so they do
    the same to the whole schedule.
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
        """Returns the counters of the fixed outer loops."""
        return counters(self.outer)

    @property
    def body(self) -> Tree:
        return self.outer[-1].body if self.depth else self.tree

    @property
    def loop(self) -> Loop:
        """Returns the part, which must be a single loop."""
        (loop,) = self.body
        assert isinstance(loop, Loop)
        return loop

    @property
    def leaves(self) -> list[Leaf]:
        return leaves(self.tree)

    def then(self, *directives: Directive) -> Candidate:
        """Returns the candidate after further directives. Raises `Inapplicable` if one of them does not fit."""
        return Candidate(apply(self.tree, directives), self.depth, self.directives + directives)

    def at_depth(self, depth: int) -> Candidate:
        return Candidate(self.tree, depth, self.directives)


class Searcher(Protocol):
    """A searcher costs and checks candidates, and completes them recursively. `explore.Search` implements it."""

    model: Model
    estimator: Estimator
    #: This is the number of instances of the nest's most frequent statement.
    greatest_weight: float

    def best(self, start: Candidate, effort: Effort) -> Candidate:
        """Returns the cheapest legal completion of `start` that was found. `start` itself must be legal."""

    def estimate(self, candidate: Candidate) -> Estimate: ...

    def cycles(self, candidate: Candidate) -> float: ...

    def is_legal(self, candidate: Candidate) -> bool: ...

    def record_decision(self, chosen: Candidate, others: Callable[[], Iterable[Candidate]]) -> None:
        """Records the alternatives to a chosen part, in case it ends up in the schedule and a learned model asks."""


def distribution(groups: Iterable[Sequence[Leaf]], loop: Symbol) -> Directive:
    """Returns the directive that distributes the loop over these groups."""
    subjects = tuple(tuple(Subject(leaf.name) for leaf in group) for group in groups)
    return Directive("distribute", subjects, ((loop.name, None),))
