"""Dependences as people read them, and as the search for schedules asks about them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import inf

import islpy as isl

from pace.ir.poly import Poly
from pace.ir.types import Symbol
from pace.pao.model.isl import name, names
from pace.pao.model.polyhedral import IN, OUT, Dependence, Model, same_iteration
from pace.pao.model.schedule import Leaf


def distance_vector(dependence: Dependence, relation: isl.Map | None = None) -> dict[str, int | str]:
    """For each loop around both statements: the distance if it is fixed, else "+", "0+", "-", "0-" or "*"."""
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


def describe(model: Model, source: Leaf, sink: Leaf, broken: isl.Map) -> str:
    """Names a dependence among these pairs of the leaves' iterations."""
    pairs = model.instances(source).reverse().apply_range(broken).apply_range(model.instances(sink))
    for dependence in model.dependences[source.statement, sink.statement]:
        if not (part := dependence.relation.intersect(pairs)).is_empty():
            return f"it would break the {dependence_text(dependence, part)}"
    raise AssertionError("a broken order that no dependence asks for")


def least_distance(relation: isl.Map, source: Leaf, sink: Leaf, earlier: Poly, later: Poly) -> float:
    """The least value of later(y) - earlier(x) over the pairs x -> y."""
    space = f"[{', '.join(f's{name(c)}' for c in source.counters)}{', ' * bool(source.counters and sink.counters)}"
    difference = f"{later.text(name)} - ({earlier.text(lambda counter: f's{name(counter)}')})"
    pairs = relation.wrap().flatten()
    objective = isl.Aff(f"{{ {space}{names(sink.counters)}] -> [({difference})] }}")
    return _number(pairs.min_val(objective.align_params(pairs.get_space())))


def relations(model: Model, group: Sequence[Leaf], within: Sequence[Symbol]) -> Iterator[tuple[Leaf, Leaf, isl.Map]]:
    for source, sink in product(group, repeat=2):
        if (relation := model.between(source, sink, within)) is not None:
            yield source, sink, relation


def runs_backward(model: Model, group: Sequence[Leaf], within: Sequence[Symbol], counter: Symbol) -> bool:
    """Whether some dependence has a negative distance along the counter."""
    return any(
        not relation.order_gt(IN, source.counters.index(counter), OUT, sink.counters.index(counter)).is_empty()
        for source, sink, relation in relations(model, group, within)
    )


def carries(model: Model, group: Sequence[Leaf], within: Sequence[Symbol], counter: Symbol) -> bool:
    """Whether some dependence in one iteration of `within` joins different iterations of the counter's loop."""
    return any(
        not relation.is_subset(same_iteration(relation, source, sink, [counter]))
        for source, sink, relation in relations(model, group, within)
    )


def may_share(model: Model, group: Sequence[Leaf], within: Sequence[Symbol], counter: Symbol) -> bool:
    """Whether different iterations of the counter's loop may run at the same time."""
    return all(
        relation.is_subset(same_iteration(relation, source, sink, [counter]))
        for source, sink in product(group, repeat=2)
        if (relation := model.conflicts(source, sink, within)) is not None
    )


def components(model: Model, group: Sequence[Leaf], within: Sequence[Symbol]) -> list[list[Leaf]]:
    """The strongly connected components of the dependences, in a legal order that stays close to the given one."""
    reaches = {leaf: {leaf} for leaf in group}
    for source, sink in product(group, repeat=2):
        if source is not sink and model.between(source, sink, within) is not None:
            reaches[source].add(sink)
    for middle, start in product(group, repeat=2):
        if middle in reaches[start]:
            reaches[start] |= reaches[middle]
    waiting, found = list(group), []
    while waiting:
        first = next(leaf for leaf in waiting if all(o in reaches[leaf] for o in waiting if leaf in reaches[o]))
        found.append([leaf for leaf in waiting if leaf in reaches[first] and first in reaches[leaf]])
        waiting = [leaf for leaf in waiting if leaf not in found[-1]]
    return found
