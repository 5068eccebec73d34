"""Invariant code motion: what an innermost loop computes the same way every time is computed before it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pace.ir import libm
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Select,
    Unary,
    Var,
    evaluated,
    map_children,
    symbols,
    walk,
)
from pace.ir.loops import Block, Branch, Code, For, Node, join_blocks, map_bodies
from pace.ir.types import INT, Symbol
from pace.tao.memory import Reference, loaded, may_overlap, stored
from pace.tao.scalar.replacement import changing, runs_at_all


def _only_run(loop: For) -> Block | None:
    body = join_blocks(loop.body)
    return body[0] if len(body) == 1 and isinstance(body[0], Block) and not loop.parallel else None


def _may_reorder_calls(instructions: Iterable[Instruction]) -> bool:
    """Calls may change places if all that fail leave the same value in errno."""
    return (
        len({error for node in evaluated(instructions) if isinstance(node, Call) for error in libm.errors(node.name)})
        < 2
    )


def unswitch(code: Code) -> Code:
    """for j: if (c) S   =>   if (c) for j: S"""
    return tuple(_unswitch(node) if isinstance(node, For) else map_bodies(node, unswitch) for node in code)


def _unswitch(loop: For) -> Node:
    run = _only_run(loop)
    if run is None or len(run.instructions) != 1 or not isinstance(when := run.instructions[0], IfThen):
        return replace(loop, body=unswitch(loop.body))
    varying = changing(loop)
    tested = loaded([IfThen(when.condition, ())])
    clobbered = any(may_overlap(read, store, loop.stable, varying) for read in tested for store in stored([when]))
    if clobbered or not varying.isdisjoint(symbols(when.condition)) or not _may_reorder_calls([when]):
        return loop
    taken = Var(Symbol("taken", INT))
    test = Block((Assign(taken, Binary("!=", when.condition, Const(0, INT), INT)),))
    then, otherwise = ((replace(loop, body=(Block(part),)),) if part else () for part in (when.then, when.otherwise))
    return Branch(runs_at_all(loop), (test, Branch(taken, then, otherwise)))


def hoist(code: Code) -> Code:
    result: list[Node] = []
    for node in code:
        if isinstance(node, For) and (run := _only_run(node)):
            result += _hoist(node, run)
        else:
            result.append(map_bodies(node, hoist))
    return join_blocks(result)


def _hoist(loop: For, run: Block) -> Code:
    varying = changing(loop)
    movable_calls = _may_reorder_calls(run.instructions)
    hoisted: dict[Expr, Var] = {}

    def is_fixed(node: Expr) -> bool:
        return not isinstance(node, Reference) and (movable_calls or not isinstance(node, Call))

    def visit(expr: Expr) -> Expr:
        is_work = isinstance(expr, Binary | Unary | Call | Select | Cast | Primitive) and not _is_plain(expr)
        if is_work and varying.isdisjoint(symbols(expr)) and all(map(is_fixed, walk(expr))):
            return hoisted.setdefault(expr, Var(Symbol("fixed", expr.type)))
        if isinstance(expr, Select) or (isinstance(expr, Binary | Primitive) and expr.op in ("&&", "||", "masked")):
            return expr
        return map_children(expr, visit)

    body = Block(tuple(Assign(a.target, visit(a.value)) if isinstance(a, Assign) else a for a in run.instructions))
    if not hoisted:
        return (loop,)
    before = Block(tuple(Assign(variable, value) for value, variable in hoisted.items()))
    return (Branch(runs_at_all(loop), (before, replace(loop, body=(body,)))),)


def _is_plain(expr: Expr) -> bool:
    """Constants and broadcasts of variables read better in place, and any compiler moves them."""
    if isinstance(expr, Primitive) and expr.op == "splat":
        return isinstance(expr.operands[0], Var) or _is_plain(expr.operands[0])
    return not symbols(expr) and not any(isinstance(node, Call) for node in walk(expr))
