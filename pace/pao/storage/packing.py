"""Packing copies operands into scratch memory in the order in which the register tiles read them.

    for k/256:                                 for k/256:
        for i: for j: for k:           =>          for k: for j: p[k][j] = alpha * b[j][k]
            c[i][j] += alpha * b[j][k] * ...       for i: for j: for k: c[i][j] += p[k][j] * ...

An operand is a largest subexpression that one of the inner loops would otherwise compute again and again, so the
product with `alpha` is computed once. The domain of the copy is the projection of its users' domains onto the loops
outside and the counters that the operand mentions. So only what the source reads is read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from pace.ir import libm
from pace.ir.expr import Assign, Call, Element, Expr, certain, map_children, map_reads, symbols, walk, writes
from pace.ir.poly import poly
from pace.ir.types import Float, Int, Symbol
from pace.pao.model.schedule import Leaf, Loop, Pack, Path, Tree, counters, leaves, map_leaves, paths, wrap
from pace.pao.storage.scratch import Axis, Buffer, Oracle, make_buffer, tiled_axis
from pace.pao.transforms.select import Inapplicable
from pace.support.records import replace
from pace.tao.memory import assigned
from pace.tao.vectorize.transposes import transposed_width


def expand_packs(tree: Tree, oracle: Oracle, buffers: list[Buffer], above: Path = ()) -> Tree:
    """Adds the copying loops and their `buffers`, and makes the leaves read the copies.

    Raises `Inapplicable` if a `pack` finds nothing that it can copy.
    """
    result: list[Loop | Leaf] = []
    for node in tree:
        if isinstance(node, Loop):
            scope, body, copies = (*above, node), node.body, list[Loop | Leaf]()
            for pack in node.packs:
                body = _expand(pack, scope, body, oracle, buffers, copies)
            node = replace(node, body=(*copies, *expand_packs(body, oracle, buffers, scope)), packs=())
        result.append(node)
    return tuple(result)


def _expand(
    pack: Pack, scope: Path, body: Tree, oracle: Oracle, buffers: list[Buffer], copies: list[Loop | Leaf]
) -> Tree:
    """Carries out one `pack`: adds its loops to `copies`, and returns the body that reads the buffers."""
    if any(loop.is_in_register_tile for loop in scope):
        raise Inapplicable("operands cannot be packed inside a loop that is unrolled or vectorized")
    fixed, writers = counters(scope), leaves(body)
    users: dict[tuple[Expr, tuple[Symbol, ...]], list[tuple[Leaf, Path]]] = {}
    for leaf, below in paths(body):
        if leaf.name in pack.leaves and pack.along in counters(below):
            for operand in _operands(leaf, counters(below), pack.along, _invariance_test(oracle, leaf, writers, fixed)):
                mentioned = symbols(operand)
                # A user's own block number looks like a tile, and may be a subscript.
                tiles = {tile for tile, (point, _) in leaf.tiles.items() if point in mentioned}
                used = tuple(loop for loop in below if loop.counter in mentioned | tiles)
                users.setdefault((operand, tuple(counters(used))), []).append((leaf, used))
    if not users:
        raise Inapplicable(f"no operand along {pack.along.name} is reused and unchanged inside {scope[-1].name}")
    packed: dict[str, dict[Expr, Expr]] = {}
    for (operand, order), found in users.items():
        group, (first, used) = [leaf for leaf, _ in found], found[0]
        layout = sorted(order, key=lambda counter: counter is pack.along)
        axes = [_common_axis(group, counter, [*fixed, *order[: order.index(counter)]]) for counter in layout]
        spans = [axis or oracle.span([(leaf, poly(c)) for leaf in group]) for axis, c in zip(axes, layout, strict=True)]
        name = next(node.array.name for node in walk(operand) if isinstance(node, Element))
        assert isinstance(operand.type, Int | Float)
        per_thread = any(loop.parallel for loop in scope)
        buffers.append(make_buffer(oracle, f"{name}_packed", operand.type, spans, operand, per_thread=per_thread))
        slot = buffers[-1].at([poly(counter) for counter in layout], spans)
        kept = [*fixed, *order]
        trips = {counter: first.trips[counter] for counter in kept}
        copy = Leaf(
            f"pack {name}", first.statement, (), oracle.projection(group, kept), (Assign(slot, operand),), trips
        )
        marks = [
            replace(loop, packs=(), parallel=False) if loop.counter is pack.along else Loop(loop.counter, ())
            for loop in used
        ]
        if any(loop.parallel for leaf, below in paths(body) if leaf is first for loop in below):
            marks[0] = replace(marks[0], parallel=True)
        if marks[-1].counter is not pack.along and any(loop.vector for loop in marks):
            marks[-1] = replace(marks[-1], unroll=transposed_width(copy.body, pack.along, marks[-1].counter))
        copies += wrap(marks, (copy,))
        for leaf in group:
            packed.setdefault(leaf.name, {})[operand] = slot
    return map_leaves(body, lambda leaf: [_reading(leaf, packed[leaf.name]) if leaf.name in packed else leaf])


def _common_axis(group: Sequence[Leaf], counter: Symbol, fixed: Sequence[Symbol]) -> Axis | None:
    axes = {tiled_axis(leaf, counter, fixed) for leaf in group}
    return axes.pop() if len(axes) == 1 else None


def _invariance_test(
    oracle: Oracle, leaf: Leaf, writers: Sequence[Leaf], fixed: Sequence[Symbol]
) -> Callable[[Element], bool]:
    own = writes(leaf.body)
    return lambda e: bool(e.array.base) and e not in own and oracle.is_invariant(leaf, e, writers, fixed)


def _operands(leaf: Leaf, inner: list[Symbol], along: Symbol, is_invariant: Callable[[Element], bool]) -> list[Expr]:
    """Returns the largest subexpressions that vary `along` a loop, are reused by an `inner` one, and are invariant."""
    points = {counter for counter in inner if any(counter in value.symbols() for value in leaf.instance)}
    variables = assigned(leaf.body)

    def is_operand(expr: Expr) -> bool:
        mentioned, parts = symbols(expr), list(walk(expr))
        elements = [part for part in parts if isinstance(part, Element)]
        sets_errno = any(isinstance(part, Call) and libm.errors(part.name) for part in parts)
        reused = along in mentioned and not points <= mentioned and variables.isdisjoint(mentioned)
        copied = any(element.array.owned and element.subscripts for element in elements)
        return reused and bool(elements) and not sets_errno and not copied and all(map(is_invariant, elements))

    def search(expr: Expr) -> Iterator[Expr]:
        inside: set[Expr] = set()
        for node in certain(expr):
            if node not in inside and is_operand(node):
                inside.update(walk(node))
                yield node

    tops = (
        instruction.value if isinstance(instruction, Assign) else instruction.condition for instruction in leaf.body
    )
    return list(dict.fromkeys(operand for top in tops for operand in search(top)))


def _reading(leaf: Leaf, slots: dict[Expr, Expr]) -> Leaf:
    def change(expr: Expr) -> Expr:
        return slots[expr] if expr in slots else map_children(expr, change)

    return replace(leaf, body=map_reads(leaf.body, change))
