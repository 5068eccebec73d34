"""Parametric tiles have sizes that are chosen at run time.

A tile loop T with s*T <= c < s*T + s is not affine in s. With the tile's origin O as the counter, O <= c < O + s is.
Loops are generated for every origin, and then made to visit only the multiples of s.

That is legal for all sizes if no dependence runs backward in c, and the schedule is legal without the tile loops:
a dependence then either goes to a later tile, or stays in one, where the order is that of the untiled schedule.
Proofs for the layout are made for tiles at every origin, which include those that run.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from itertools import product
from typing import NamedTuple

from pace.ir.expr import Array, Assign, Call, Const, IfThen, Index, Var, assignments, evaluated, reads, symbols, writes
from pace.ir.loops import Block, Code, For, Node, map_bodies, nodes
from pace.ir.poly import Cond, Poly, all_of, at_most, condition_symbols, conjuncts, poly
from pace.ir.types import INDEX, INT, Symbol
from pace.pao.codegen.generate import generate
from pace.pao.codegen.version import Version
from pace.pao.model.distances import runs_backward
from pace.pao.model.isl import IslBridge
from pace.pao.model.legality import find_violation
from pace.pao.model.polyhedral import Model, same_iteration
from pace.pao.model.schedule import Leaf, Loop, Tree, counters, leaves, loops, map_leaves, paths
from pace.pao.storage.layout import ExactOracle, lay_out
from pace.pao.transforms.select import Inapplicable
from pace.support.records import replace
from pace.tao.isa import VectorUnit


class Window(NamedTuple):
    """A call of a kernel runs only the iterations from `first` to `last` of the source's outermost loop."""

    first: Symbol
    last: Symbol


def resizable(model: Model, tree: Tree, wanted: Collection[str]) -> list[Symbol]:
    """Returns those of the tile loops of these names that are proved legal at all sizes, together."""
    named = [loop.counter for loop, _ in loops(tree) if loop.name in wanted]
    plain = [tile for tile in dict.fromkeys(named) if _is_plain(tree, tile)]
    if not plain or _is_legal(model, tree, plain):
        return plain
    found: list[Symbol] = []
    for tile in plain:
        found += [tile] * _is_legal(model, tree, [*found, tile])
    return found


def _tile_bounds(leaf: Leaf, tile: Symbol) -> list[Cond]:
    return [part for part in conjuncts(leaf.domain) if tile in condition_symbols(part)]


def _privates(group: Sequence[Leaf]) -> set[Array]:
    return {e.array for leaf in group for e in reads(leaf.body) + writes(leaf.body) if not e.array.base}


def _is_plain(tree: Tree, tile: Symbol) -> bool:
    """Tells whether the tile loop does nothing but confine one counter.

    A loop that holds all uses of a private array does not count, as the array would lose its small storage.
    """
    below = [leaf for leaf in leaves(tree) if tile in leaf.trips]
    for leaf in below:
        values = [*evaluated(leaf.body), *(assignment.target for assignment in assignments(leaf.body))]
        if any(tile in symbols(value) for value in values) or any(tile in value.symbols() for value in leaf.instance):
            return False
        if len(_tile_bounds(leaf, tile)) != 2:
            return False
    if _privates(below) - _privates([leaf for leaf in leaves(tree) if leaf not in below]):
        return False
    around = [outer for loop, above in loops(tree) if loop.counter is tile for outer in (*above, loop)]
    shapes = {leaf.tiles.get(tile) for leaf in below}
    is_tiled_again = any(point is tile for leaf in below for point, _ in leaf.tiles.values())
    return (
        len(shapes) == 1
        and None not in shapes
        and not is_tiled_again
        and not any(o.is_in_register_tile or o.unroll > 1 for o in around)
    )


def _is_legal(model: Model, tree: Tree, tiles: Sequence[Symbol]) -> bool:
    def untiled(leaf: Leaf) -> Leaf:
        parts = (part for part in conjuncts(leaf.domain) if condition_symbols(part).isdisjoint(tiles))
        return replace(leaf, domain=all_of(*parts), trips={c: n for c, n in leaf.trips.items() if c not in tiles})

    def without_tiles(block: Tree) -> Iterator[Loop | Leaf]:
        for node in block:
            if isinstance(node, Leaf):
                yield bare[node]
            else:
                body = tuple(without_tiles(node.body))
                yield from body if node.counter in tiles else [replace(node, body=body)]

    bare = {leaf: untiled(leaf) for leaf in leaves(tree)}
    for loop, above in (placed for placed in loops(tree) if placed[0].counter in tiles):
        group, within = [bare[leaf] for leaf in leaves(loop.body)], [c for c in counters(above) if c not in tiles]
        point, _ = leaves(loop.body)[0].tiles[loop.counter]
        if point in tiles or runs_backward(model, group, within, point):
            return False
        for source, sink in product(group, repeat=2) if loop.parallel else ():
            relation = model.conflicts(source, sink, within)
            if relation is not None and not relation.is_subset(same_iteration(relation, source, sink, [point])):
                return False
    return not find_violation(model, tuple(without_tiles(tree)))


def version_of(
    model: Model, tree: Tree, unit: VectorUnit, sizes: Mapping[Symbol, Symbol], window: Window | None
) -> Version:
    """Returns a version in which each `resizable` tile loop in `sizes` has that parameter, at least 2, as its size.

    Raises `Inapplicable` if the generated code has no loop for one of them.
    """

    def loosened(leaf: Leaf) -> list[Leaf]:
        parts = [part for part in conjuncts(leaf.domain) if condition_symbols(part).isdisjoint(sizes)]
        for origin in (tile for tile in sizes if tile in leaf.trips):
            point, _ = leaf.tiles[origin]
            parts += [at_most(origin, point), at_most(point, poly(origin) + sizes[origin] - 1)]
        parts += [at_most(window.first, leaf.instance[0]), at_most(leaf.instance[0], window.last)] if window else []
        return [replace(leaf, domain=all_of(*parts))]

    wider = copy(model)
    wider.parameters = [*model.parameters, *dict.fromkeys(sizes.values()), *(window or ())]
    wider.bridge = IslBridge(wider.parameters, all_of(model.context, *(at_most(2, size) for size in sizes.values())))
    layout = lay_out(map_leaves(tree, loosened), ExactOracle(wider))
    marks = {origin: IfThen(Const(number, INT), ()) for number, origin in enumerate(sizes)}
    inside = {leaf: [marks[c] for c in counters(path) if c in marks] for leaf, path in paths(layout.tree)}
    marked = map_leaves(layout.tree, lambda leaf: [replace(leaf, body=(*inside[leaf], *leaf.body))])
    code = _unmarked(generate(replace(layout, tree=marked), wider.bridge, unit), marks, set())
    return Version(code, layout.buffers, unit, finish=lambda lowered: _stepped(lowered, sizes))


def _unmarked(code: Code, marks: Mapping[Symbol, IfThen], entered: set[IfThen]) -> Code:
    """Removes the marks, and makes sure that each origin still has a loop to step.

    isl drops a loop that runs once, and the TAO may rewrite an innermost one.
    """
    result: list[Node] = []
    for node in code:
        if isinstance(node, Block):
            if not entered.issuperset(one for one in node.instructions if one in marks.values()):
                raise Inapplicable("a tile has no loop of its own")
            node = Block(tuple(one for one in node.instructions if one not in marks.values()))
        elif isinstance(node, For) and node.counter in marks:
            stays = (n for n in nodes(node.body) if isinstance(n, For) and not (n.upper - n.lower).is_constant)
            if node.step != 1 or (node.upper - node.lower).is_constant or not any(stays):
                raise Inapplicable("a tile holds no loop")
            node = replace(node, body=_unmarked(node.body, marks, entered | {marks[node.counter]}))
        else:
            node = map_bodies(node, lambda block: _unmarked(block, marks, entered))
        result.append(node)
    return tuple(result)


def _stepped(code: Code, sizes: Mapping[Symbol, Symbol]) -> Code:
    """Makes each loop over all origins visit only the multiples of its tile's size."""
    result: list[Node] = []
    for node in (map_bodies(node, lambda block: _stepped(block, sizes)) for node in code):
        if isinstance(node, For) and node.counter in sizes:
            assert node.step == 1 and not node.derived and not node.is_remainder
            size, name = sizes[node.counter], node.counter.name.partition("/")[0]
            tile, first, last = (Symbol(f"{name}_{word}") for word in ("tile", "first_tile", "last_tile"))
            result.append(Block((_quotient(first, node.lower + size - 1, size), _quotient(last, node.upper, size))))
            origin = Block((Assign(Var(node.counter), Index(poly(tile) * size, INDEX)),))
            node = replace(node, counter=tile, lower=poly(first), upper=poly(last), body=(origin, *node.body))
        result.append(node)
    return tuple(result)


def _quotient(target: Symbol, value: Poly, size: Symbol) -> Assign:
    return Assign(Var(target), Call(".floor", (Index(value, INDEX), Var(size)), INDEX))
