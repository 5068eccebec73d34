"""This module computes dependence distances, for messages and for the search.

The distance of a dependence x -> y along a loop c is y_c - x_c. The functions that take a `group` of leaves and outer
loops `within` consider the relation

    D = { x -> y : y depends on x, both are instances of the group's leaves, and x_w = y_w for each w in within }

that is, the dependences which those outer loops do not carry.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import inf

import islpy as isl

from pace.ir.effects import in_order
from pace.ir.poly import Poly
from pace.ir.types import Symbol
from pace.pao.model.isl import name, names
from pace.pao.model.polyhedral import Dependence, Model, same_iteration
from pace.pao.model.schedule import Leaf


def distance_vector(dependence: Dependence, relation: isl.Map | None = None) -> dict[str, int | str]:
    """Returns the distance along each loop around both statements.

    A distance is a number if it is the same for all pairs, and otherwise a direction: "+", "0+", "-", "0-" or "*". If
    `relation` is given, only that part of the dependence is considered.
    """
    source, sink = dependence.source.counters, dependence.sink.counters
    pairs = (dependence.relation if relation is None else relation).wrap().flatten()
    space = isl.LocalSpace.from_space(pairs.get_space())
    vector: dict[str, int | str] = {}
    for level, counter in enumerate(one for one, other in zip(source, sink, strict=False) if one is other):
        later, earlier = (isl.Aff.var_on_domain(space, isl.dim_type.set, at) for at in (len(source) + level, level))
        low, high = (_number(end) for end in (pairs.min_val(later - earlier), pairs.max_val(later - earlier)))
        signs = {"+": low > 0, "0+": low == 0, "-": high < 0, "0-": high == 0, "*": True}
        vector[counter.name] = int(low) if low == high else next(sign for sign, holds in signs.items() if holds)
    return vector


def _number(value: isl.Val) -> float:
    return value.to_python() if value.is_int() else -inf if value.is_neginfty() else inf


def dependence_text(dependence: Dependence, relation: isl.Map | None = None) -> str:
    source, sink = (f"{s.name} (line {s.location.line})" for s in (dependence.source, dependence.sink))
    distances = ", ".join(f"{loop}: {distance}" for loop, distance in distance_vector(dependence, relation).items())
    text = f"{dependence.kind} dependence on {dependence.array.name} from {source} to {sink}"
    return f"{text} with distance ({distances})" if distances else text


def describe_violation(model: Model, source: Leaf, sink: Leaf, violated: isl.Map) -> str:
    """Returns a message that names one dependence among the `violated` pairs of the leaves' iterations."""
    pairs = model.instances(source).reverse().apply_range(violated).apply_range(model.instances(sink))
    for dependence in model.dependences[source.statement, sink.statement]:
        if not (part := dependence.relation.intersect(pairs)).is_empty():
            return f"it would break the {dependence_text(dependence, part)}"
    raise AssertionError("a broken order that no dependence asks for")


def least_distance(relation: isl.Map, source: Leaf, sink: Leaf, earlier: Poly, later: Poly) -> float:
    """Returns min { later(y) - earlier(x) : x -> y in relation }, which may be infinite."""
    space = f"[{', '.join(f's{name(c)}' for c in source.counters)}{', ' * bool(source.counters and sink.counters)}"
    before = earlier.text(lambda symbol: "s" * (symbol in source.trips) + name(symbol))
    parameters = names(in_order((earlier.symbols() - source.trips.keys()) | (later.symbols() - sink.trips.keys())))
    pairs = relation.wrap().flatten()
    objective = isl.Aff(
        f"[{parameters}] -> {{ {space}{names(sink.counters)}] -> [({later.text(name)} - ({before}))] }}"
    )
    return _number(pairs.min_val(objective.align_params(pairs.get_space())))


def relations(model: Model, group: Sequence[Leaf], within: Sequence[Symbol]) -> Iterator[tuple[Leaf, Leaf, isl.Map]]:
    """Yields D for each ordered pair of leaves for which it is not empty."""
    for source, sink in product(group, repeat=2):
        if (relation := model.between(source, sink, within)) is not None:
            yield source, sink, relation


def runs_backward(model: Model, group: Sequence[Leaf], within: Sequence[Symbol], counter: Symbol) -> bool:
    """Returns whether some x -> y in D has a negative distance along the counter."""
    return any(
        model.pairs(source, sink, within).backward(source, sink, counter).relation is not None
        for source, sink in product(group, repeat=2)
    )


def carries(model: Model, group: Sequence[Leaf], within: Sequence[Symbol], counter: Symbol) -> bool:
    """Returns whether some x -> y in D has a distance other than zero along the counter."""
    return any(
        not relation.is_subset(same_iteration(relation, source, sink, [counter]))
        for source, sink, relation in relations(model, group, within)
    )


def is_parallel(model: Model, group: Sequence[Leaf], within: Sequence[Symbol], counter: Symbol) -> bool:
    """Returns whether different iterations of the counter's loop may run at the same time.

    This is stricter than `not carries(...)`: the updates of a reduction may be reordered, but may not be concurrent.
    """
    return all(
        relation.is_subset(same_iteration(relation, source, sink, [counter]))
        for source, sink in product(group, repeat=2)
        if (relation := model.conflicts(source, sink, within)) is not None
    )


def components(model: Model, group: Sequence[Leaf], within: Sequence[Symbol]) -> list[list[Leaf]]:
    """Returns the strongly connected components of the graph of D.

    They come in a topological order that stays close to the order of the group, so distributing them is legal.
    """
    reaches = {leaf: {leaf} for leaf in group}
    for source, sink in product(group, repeat=2):
        if source is not sink and model.between(source, sink, within) is not None:
            reaches[source].add(sink)
    for middle, start in product(group, repeat=2):
        if middle in reaches[start]:
            reaches[start] |= reaches[middle]
    remaining, found = list(group), []
    while remaining:
        first = next(leaf for leaf in remaining if all(o in reaches[leaf] for o in remaining if leaf in reaches[o]))
        found.append([leaf for leaf in remaining if leaf in reaches[first] and first in reaches[leaf]])
        remaining = [leaf for leaf in remaining if leaf not in found[-1]]
    return found
