"""This module answers a query about a modelled nest with the same parts of the PAO and the TAO that a build uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import isfinite, prod
from typing import Any

import islpy as isl

from pace.ir.expr import Array, Assign, Var, reads, writes
from pace.ir.nest import Nest
from pace.ir.types import Symbol
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.memory import MemoryModel
from pace.pao.model import distances
from pace.pao.model.isl import quota
from pace.pao.model.polyhedral import IN, OUT, Dependence, Model, same_iteration
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, leaves, loops, paths, prune
from pace.pao.search.follow import Refusal, follow, reason_against
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable, find
from pace.plan.model import Amount, Directive, Subject
from pace.report.query.language import Query, query_error
from pace.support.records import replace
from pace.tao.isa import VectorUnit

Answer = dict[str, Any]

#: These limit isl's operations for a nest's dependences, and for one query.
MODEL_QUOTA, QUERY_QUOTA = 3_000_000, 30_000_000
MAX_ROWS = 64
_MAX_SIZE = 10**9 - 1
_FIGURES = ("critical_path", "recurrence", "throughput", "vector_overhead")


class NestAnalysis:
    """This is the analysis of one nest for one query.

    It raises `QueryError` if the query does not fit the nest, and `Declined` if a quota is spent.
    """

    def __init__(self, nest: Nest, query: Query, after: tuple[Directive, ...], unit: VectorUnit, threads: bool) -> None:
        self.query, self.after, self.unit, self.threads = query, after, unit, threads
        with quota("dependence analysis", MODEL_QUOTA):
            self.model = Model(nest, unit.target)

    def answer(self) -> Answer:
        with quota("this query", QUERY_QUOTA):
            match self.query.kind:
                case "dependences":
                    return {"dependences": list(self.dependences())}
                case "legal":
                    return self.legal()
                case "parallel":
                    return {"loops": [self.loop(loop, above) for loop, above in loops(self.schedule())]}
                case "footprint":
                    return {"footprint": self.footprint(self.schedule())}
            return self.costs(self.schedule())

    def refusals(self, directives: Sequence[Directive]) -> list[Refusal]:
        found: list[Refusal] = []
        follow(self.model, directives, self.unit, self.threads, found)
        return found

    def schedule(self) -> Tree:
        """Returns the schedule tree after the directives of the query's `after` clause."""
        for refusal in self.refusals(self.after):
            assert isinstance(refusal.directive, Directive)
            raise query_error(refusal.directive, f"refused '{refusal.directive}': {refusal.reason}")
        return apply(self.model.source, self.after)

    def dependences(self) -> Iterator[Answer]:
        for dependence in (one for found in self.model.dependences.values() for one in found):
            for part in _by_level(dependence):
                yield {
                    "kind": dependence.kind,
                    "array": dependence.array.name,
                    "source": dependence.source.name,
                    "sink": dependence.sink.name,
                    "distance": distances.distance_vector(dependence, part),
                }

    def legal(self) -> Answer:
        refusals = self.refusals(self.after + self.query.directives)
        return {
            "legal": not refusals,
            "refusals": [{"directive": str(one.directive), "reason": one.reason} for one in refusals],
        }

    def loop(self, loop: Loop, above: Path) -> Answer:
        """Tells whether the loop is parallel, that is, whether it carries no dependence."""
        inside, reason = leaves(loop.body), ""
        for source, sink, relation in distances.relations(self.model, inside, counters(above)):
            crossing = relation.subtract(same_iteration(relation, source, sink, [loop.counter]))
            if not crossing.is_empty():
                reason = distances.describe_violation(self.model, source, sink, crossing)
                break
        names = [leaf.name for leaf in inside]
        return {"loop": loop.name, "depth": len(above), "statements": names, "parallel": not reason, "reason": reason}

    def subjects(self, tree: Tree) -> list[tuple[Leaf, Path]]:
        """Returns the pieces of the named statement, or of all statements, that lie in every loop of the query."""
        try:
            placed = find(tree, self.query.statement) if self.query.statement else list(paths(tree))
        except Inapplicable as error:
            raise query_error(self.query.statement, str(error)) from None
        for name in self.query.loops:
            there = ", ".join(dict.fromkeys(loop.name for _, path in placed for loop in path))
            placed = [(leaf, path) for leaf, path in placed if any(loop.name == name for loop in path)]
            if not placed:
                raise query_error(name, f"there is no loop {name} around these statements; there are: {there}")
        if not self.query.loops:
            raise query_error(self.query.nest, "the query must name one loop or more")
        return placed

    def footprint(self, tree: Tree) -> Answer:
        """Returns the memory that one tile touches. Loops outside it run once, and unnamed loops inside run whole."""
        for name, sizes in self.query.loops.items():
            if not 1 <= sizes[0] <= _MAX_SIZE:
                raise query_error(name, f"the size of a tile along {name} must be from 1 to {_MAX_SIZE}")
        placed = self.subjects(tree)
        spans: dict[Symbol, float] = {}
        for leaf, path in placed:
            top = next(depth for depth, loop in enumerate(path) if loop.name in self.query.loops)
            for depth, loop in enumerate(path):
                whole = 1 if depth < top else max(round(leaf.trips[loop.counter]), spans.get(loop.counter, 1))
                spans[loop.counter] = self.query.loops[loop.name][0] if loop.name in self.query.loops else whole
        group, machine = [leaf for leaf, _ in placed], self.unit.machine
        memory = MemoryModel(machine, self.model.nest.size_estimates)
        arrays: dict[str, int] = {}
        for array in dict.fromkeys(e.array for leaf in group for e in writes(leaf.body) + reads(leaf.body)):
            size = memory.footprint([_touching(leaf, array) for leaf in group], spans).bytes
            arrays[array.name] = arrays.get(array.name, 0) + round(size)
        total = round(memory.footprint(group, spans).bytes)
        fitting = (level for level, cache in enumerate(machine.caches, 1) if total <= cache.capacity_bytes)
        return {
            "statements": [leaf.name for leaf in group],
            "iterations": {counter.name: span for counter, span in spans.items()},
            "arrays": arrays,
            "bytes": total,
            "cache_level": next(fitting, None),
            "cache_bytes": [cache.capacity_bytes for cache in machine.caches],
        }

    def costs(self, tree: Tree) -> Answer:
        """Returns the cost of the heaviest statement's loop body for each combination of unroll factors."""
        leaf, _ = max(self.subjects(tree), key=lambda placed: placed[0].weight)
        for name, factors in self.query.loops.items():
            if not factors:
                raise query_error(name, f"there are no factors for {name}; write the smaller one first")
        if (count := prod(map(len, self.query.loops.values()))) > MAX_ROWS:
            raise query_error(
                next(iter(self.query.loops)), f"these are {count} combinations, and a query takes {MAX_ROWS}"
            )
        combinations = (dict(zip(self.query.loops, row, strict=True)) for row in product(*self.query.loops.values()))
        rows = [self.cost(leaf.name, factors) for factors in combinations]
        return {"statement": leaf.name, "isa": self.unit.name, "registers": self.unit.registers, "costs": rows}

    def cost(self, statement: str, factors: dict[str, int]) -> Answer:
        amounts = tuple((name, Amount(factor)) for name, factor in factors.items())
        directives = (*self.after, Directive("unroll", ((Subject(statement),),), amounts))
        if reason := reason_against(self.model, directives, self.unit, self.threads):
            return {"unroll": factors, "legal": False, "reason": reason}
        tree = apply(self.model.source, directives)
        ((leaf, path),) = find(tree, statement)
        # With only the statement's own loop body left, that is the one on which the TAO reports.
        body = [node.name for node in path[-1].body if isinstance(node, Leaf)]
        estimate = Estimator(self.model, self.unit).estimate(prune(tree, body))
        if estimate.dominant_kernel is None:
            return {"unroll": factors, "legal": False, "reason": "its loop body cannot be costed by itself"}
        cost, each = estimate.dominant_kernel.body, estimate.compute / leaf.weight
        return {
            "unroll": factors,
            "legal": True,
            "reason": "",
            "operations": {kind: round(count, 2) for kind, count in sorted(cost.operations.items()) if count},
            "registers": cost.registers,
            "spills": cost.spills,
            **{key: round(getattr(cost, key), 2) for key in _FIGURES},
            "cycles_per_instance": float(f"{each:.3g}") if isfinite(each) else None,
        }


def _by_level(dependence: Dependence) -> Iterator[isl.Map]:
    """Splits a dependence by the shared loop that carries it, and yields the loop-independent part last.

    Level l is { s -> t : s[:l] = t[:l] and s[l] < t[l] }. The distances of the whole relation would blur to '*'.
    """
    relation, pairs = dependence.relation, zip(dependence.source.counters, dependence.sink.counters, strict=False)
    for level in range(sum(one is other for one, other in pairs)):
        if not (carried := relation.order_lt(IN, level, OUT, level)).is_empty():
            yield carried
        relation = relation.equate(IN, level, OUT, level)
    if not relation.is_empty():
        yield relation


def _touching(leaf: Leaf, array: Array) -> Leaf:
    """Returns a leaf that reads what this one reads or writes of one array, and does nothing else."""
    elements = [element for element in writes(leaf.body) + reads(leaf.body) if element.array is array]
    return replace(leaf, body=tuple(Assign(Var(Symbol("value", array.element)), element) for element in elements))
