"""This module contracts private arrays, such as expanded scalars, to the storage that a schedule needs for them.

The scope of an array is the longest path of outer loops such that each element is used in just one of its iterations.
Only the subscripts that vary within one such iteration need storage. If none does, the array becomes a variable, and
otherwise a scratch buffer.

    for i: sum[i] = 0; for j: sum[i] += a[i][j]      =>      for i: sum = 0; for j: sum += a[i][j]
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from pace.ir.expr import (
    Array,
    Element,
    Expr,
    Instruction,
    Var,
    assignments,
    map_children,
    map_instructions,
    reads,
    symbols,
    writes,
)
from pace.ir.poly import Poly, minimum, poly
from pace.ir.types import Symbol
from pace.ir.updates import operation
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, leaves, map_leaves, paths, shared
from pace.pao.storage.scratch import Axis, Buffer, Oracle, make_buffer, tiled_axis
from pace.support.records import replace

_Use = tuple[Leaf, Path, Element]


def place_privates(tree: Tree, oracle: Oracle, buffers: list[Buffer]) -> Tree:
    """Replaces each element of a private array by a variable, or by an element of a buffer that it adds to
    `buffers`.
    """
    uses: dict[Array, list[_Use]] = {}
    for leaf, path in paths(tree):
        for element in _private_elements(leaf.body):
            uses.setdefault(element.array, []).append((leaf, path, element))
    storage: dict[Expr, Expr] = {}
    for array, found in uses.items():
        storage.update(_storage_for(array, found, oracle, buffers))

    def placed(leaf: Leaf) -> list[Leaf]:
        own = tuple([(element, storage[element]) for element in _private_elements(leaf.body)])
        return [replace(leaf, body=_stored_in(leaf.body, own)) if own else leaf]

    return map_leaves(tree, placed) if storage else tree


@lru_cache(maxsize=256)
def _private_elements(body: tuple[Instruction, ...]) -> list[Element]:
    return [element for element in dict.fromkeys(reads(body) + writes(body)) if element.array.base is None]


@lru_cache(maxsize=256)
def _stored_in(body: tuple[Instruction, ...], places: tuple[tuple[Element, Expr], ...]) -> tuple[Instruction, ...]:
    storage = dict(places)

    def change(expr: Expr) -> Expr:
        return storage.get(expr, expr) if isinstance(expr, Element) else map_children(expr, change)

    return map_instructions(body, change)


def _storage_for(array: Array, uses: Sequence[_Use], oracle: Oracle, buffers: list[Buffer]) -> dict[Expr, Expr]:
    scope = whole_scope = _scope(uses)
    writer_paths = [path for leaf, path, element in uses if element in writes(leaf.body)]
    concurrent = [
        loop for path in writer_paths for loop in path[len(scope) :] if loop.is_in_register_tile or loop.parallel
    ]
    lanes_inside = not all(_is_vector_reduction(loop, array) for loop in concurrent)
    group = list(dict.fromkeys(leaf for leaf, _, _ in uses))
    if not _varying_dimensions(uses, scope) and not lanes_inside and oracle.run_together(group, counters(scope)):
        variable = oracle.variable(array)
        return {element: Var(variable) for _, _, element in uses}
    # The lanes of a register tile are alive together, so each needs an element of its own.
    scope = scope[: next((depth for depth, loop in enumerate(scope) if loop.is_in_register_tile), None)]
    # The order of the dimensions suits the statements that come back to an element, or that share a register tile.
    in_one_tile = len(group) > 1 and len(scope) < len(whole_scope)
    reusing = [path for leaf, path, element in uses if in_one_tile or not _is_single_pass(leaf, element)]
    vectors = {loop.counter for path in reusing for loop in path if loop.vector}
    dimensions = _varying_dimensions(uses, scope)
    dimensions.sort(key=lambda d: any(not vectors.isdisjoint(e.subscripts[d].symbols()) for _, _, e in uses))
    values = [[(leaf, e.subscripts[d]) for leaf, _, e in uses] for d in dimensions]
    axes = [_axis(cases, counters(scope), oracle) for cases in values]
    if len(axes) > 1 and axes[0].size.is_constant and not all(axis.size.is_constant for axis in axes):
        axes[0] = _within_loop(axes[0], values[0], oracle)
    per_thread = any(loop.parallel for loop in scope)
    buffers.append(make_buffer(oracle, array.name, array.element, axes, array, per_thread=per_thread))
    return {element: buffers[-1].at([element.subscripts[d] for d in dimensions], axes) for _, _, element in uses}


def _is_single_pass(leaf: Leaf, element: Element) -> bool:
    return all(value.symbols() <= symbols(element) for value in leaf.instance)


def _is_vector_reduction(loop: Loop, array: Array) -> bool:
    """Returns whether this vector loop only reduces into the array, so that the TAO gives each lane a partial
    result.
    """
    if not loop.vector or not loop.is_innermost or loop.parallel:
        return False
    stores = (assignment for leaf in leaves(loop.body) for assignment in assignments(leaf.body))
    operations = {operation(a) for a in stores if isinstance(a.target, Element) and a.target.array is array}
    return len(operations) == 1 and "" not in operations


def _scope(uses: Sequence[_Use]) -> Path:
    """Returns the outer loops in just one of whose iterations each element is used."""
    common = uses[0][1]
    for _, path, _ in uses:
        common = shared(common, path)
    unknown = {counter for leaf, _, _ in uses for counter in leaf.trips}
    columns = list(zip(*(element.subscripts for _, _, element in uses), strict=True))
    for depth, loop in enumerate(common):
        unknown.discard(loop.counter)
        if not any(_determines(uses, values, loop.counter, unknown) for values in columns):
            return common[:depth]
    return common


def _determines(uses: Sequence[_Use], values: Sequence[Poly], counter: Symbol, unknown: set[Symbol]) -> bool:
    """Returns whether one subscript, which has these values in the uses, determines the value of the counter.

    The counters outside it are given, and the others are `unknown`.
    """
    first = values[0]
    is_common = first.coefficient(counter) and values.count(first) == len(values) and first.is_linear
    if is_common and first.symbols().isdisjoint(unknown) and not _is_data_dependent(uses, first):
        return True
    if (tile := uses[0][0].tiles.get(counter)) is None or first.varying != poly(tile[0]):
        return False
    tiles = [leaf.tiles.get(counter) for leaf, _, _ in uses]
    return len({(v - t[0], t[1]) if t else None for v, t in zip(values, tiles, strict=True)}) == 1


def _is_data_dependent(uses: Sequence[_Use], value: Poly) -> bool:
    return any(data.symbol in value.symbols() for leaf, _, _ in uses for data in leaf.statement.data_subscripts)


def _varying_dimensions(uses: Sequence[_Use], scope: Path) -> list[int]:
    """Returns the dimensions whose subscripts take more than one value in an iteration of the scope."""
    inner = {counter for leaf, _, _ in uses for counter in leaf.trips}.difference(counters(scope))
    columns = ({element.subscripts[d] for _, _, element in uses} for d in range(len(uses[0][2].subscripts)))
    return [
        dimension
        for dimension, values in enumerate(columns)
        if len(values) > 1
        or any(not inner.isdisjoint(value.symbols()) or _is_data_dependent(uses, value) for value in values)
    ]


def _axis(cases: Sequence[tuple[Leaf, Poly]], fixed: Sequence[Symbol], oracle: Oracle) -> Axis:
    tiled = set[Axis | None]()
    for leaf, value in cases:
        counter = next((one for one in value.symbols() if one in leaf.trips and value.varying == poly(one)), None)
        axis = tiled_axis(leaf, counter, fixed) if counter else None
        tiled.add(axis and Axis(axis.origin + value.constant, axis.size))
    return (tiled.pop() if len(tiled) == 1 else None) or oracle.span(cases)


def _within_loop(axis: Axis, cases: Sequence[tuple[Leaf, Poly]], oracle: Oracle) -> Axis:
    """Shortens a tile's axis to the length of its loop. Few long rows would otherwise get memory for many."""
    is_counter = all(any(value == poly(counter) for counter in leaf.trips) for leaf, value in cases)
    if not is_counter or axis.origin.is_constant:
        return axis
    whole = oracle.span(cases)
    starts_in_first_tile = whole.origin.is_constant and whole.origin.constant >= 0
    return Axis(axis.origin, minimum(axis.size, whole.origin + whole.size)) if starts_in_first_tile else axis
