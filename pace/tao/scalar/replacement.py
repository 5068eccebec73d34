"""Scalar replacement keeps array elements in variables across a loop.

    for k: c[i] += a[k]     =>     sum = c[i]; for k: sum += a[k]; c[i] = sum

No load or store is added that the source might not make: a loop is entered only if it runs, and an element that is
stored under a condition is written back only where its bits changed.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache, partial

from pace.ir.expr import (
    Assign,
    Binary,
    Element,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Slice,
    Var,
    map_children,
    map_instructions,
    symbols,
)
from pace.ir.loops import Block, Branch, Code, For, Node, instructions, join_blocks, map_blocks, map_bodies, nodes
from pace.ir.poly import Cond, all_of, at_most, condition_symbols
from pace.ir.types import INT, Float, Int, Symbol, Type, Vector
from pace.support.records import replace
from pace.tao.memory import (
    Reference,
    assigned,
    element_of,
    loaded,
    may_overlap,
    references_among,
    stored,
    surely_evaluated,
)
from pace.tao.vectors import SIGNED, mask_type

#: Every pass asks about the same few bounds.
_at_most = lru_cache(maxsize=256)(at_most)


def changing(loop: For) -> frozenset[Symbol]:
    """Returns the counters and variables that change while the loop runs."""
    counters = {node.counter for node in nodes([loop]) if isinstance(node, For)}
    return frozenset(counters | assigned(instructions(loop.body)))


def runs_at_all(loop: For) -> Cond:
    """Returns the condition that the loop has at least one iteration."""
    return _at_most(loop.counter if loop.is_remainder else loop.lower, loop.upper)


def replaced(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Returns the expression with these values in place of its references. An address is left alone."""

    def change(node: Expr) -> Expr:
        if type(node) is Slice or type(node) is Element:
            return values.get(node, node)
        return node if type(node) is Primitive and node.op == "address" else map_children(node, change)

    return change(expr)


def promote(code: Code, threaded: bool = False) -> Code:
    """Keeps in variables the elements that a loop uses in every iteration, outermost loops first."""
    result: list[Node] = []
    for node in code:
        if isinstance(node, For) and not node.parallel:
            result += _promote(node, threaded)
        else:
            result.append(map_bodies(node, partial(promote, threaded=threaded or isinstance(node, For))))
    return join_blocks(result)


def _certain_part(loop: For, varying: frozenset[Symbol]) -> tuple[Cond, list[Instruction]]:
    """Returns a condition without which the loop does nothing, and instructions that run at least once with it."""
    conditions, body = [runs_at_all(loop)], loop.body
    while len(body) == 1 and isinstance(inner := body[0], For):
        if not varying.isdisjoint(condition_symbols(runs_at_all(inner))):
            break
        conditions.append(runs_at_all(inner))
        body = inner.body
    return all_of(*conditions), [
        instruction for node in body if isinstance(node, Block) for instruction in node.instructions
    ]


def _promote(loop: For, threaded: bool) -> Code:
    varying = changing(loop)
    entered, certain = _certain_part(loop, varying)
    everything = instructions(loop.body)
    stores = stored(everything)
    written = set(stores)
    sure = dict.fromkeys(references_among(surely_evaluated(certain)))
    if not threaded:  # Writing back an unchanged element could undo another thread's store.
        sure.update(dict.fromkeys(store for store in stores if element_of(store).array.owned and _is_scalar(store)))
    fixed = [reference for reference in sure if varying.isdisjoint(symbols(reference))]
    only_loaded = [] if written.isdisjoint(fixed) else [one for one in loaded(everything) if one not in written]
    surely_stored = {instruction.target for instruction in certain if isinstance(instruction, Assign)}
    innermost = not any(isinstance(node, For) for node in nodes(loop.body))
    forks = any(isinstance(node, For) and node.parallel for node in nodes(loop.body))

    def is_unaliased(reference: Reference) -> bool:
        # Each thread would store to a copy of the variable of its own.
        if forks or (not innermost and reference not in written):
            return False
        if any(may_overlap(reference, other, loop.stable, varying) and other != reference for other in stores):
            return False
        if reference not in written:
            return True
        if reference not in surely_stored and isinstance(reference.type, Float) and reference.type.bits > 64:
            return False
        return not any(may_overlap(other, reference, loop.stable, varying) for other in only_loaded)

    chosen = list(filter(is_unaliased, fixed))
    if not chosen:
        return (replace(loop, body=promote(loop.body, threaded)),)
    variables: dict[Expr, Var] = {ref: Var(Symbol(element_of(ref).array.name, ref.type)) for ref in chosen}
    body = map_blocks(
        loop.body, lambda block: Block(map_instructions(block.instructions, lambda expr: replaced(expr, variables)))
    )
    before = tuple(Assign(variables[reference], reference) for reference in chosen)
    after = tuple(
        Assign(ref, variables[ref])
        if ref in surely_stored or element_of(ref).array.owned
        else IfThen(_differ(variables[ref], ref), (Assign(ref, variables[ref]),))
        for ref in chosen
        if ref in written
    )
    return (Branch(entered, join_blocks([Block(before), replace(loop, body=promote(body, threaded)), Block(after)])),)


def _is_scalar(reference: Reference) -> bool:
    return not element_of(reference).subscripts


def _differ(one: Expr, other: Expr) -> Expr:
    """Returns the test that two values differ in their bits."""
    kind = one.type
    assert isinstance(kind, Int | Float | Vector)
    bits: Type = mask_type(kind) if isinstance(kind, Vector) else SIGNED[kind.bits]
    left, right = (Primitive("bits", (value,), bits) for value in (one, other))
    return Binary("!=", left, right, bits if isinstance(kind, Vector) else INT)
