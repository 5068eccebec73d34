"""These passes move what is invariant in an innermost loop before it: conditions and computations."""

from __future__ import annotations

from collections.abc import Iterable

from pace.ir import libm
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Select,
    Slice,
    Unary,
    Var,
    children,
    evaluated,
    map_children,
    symbols,
    walk,
)
from pace.ir.loops import Block, Branch, Code, For, Node, instructions, join_blocks, map_blocks, map_bodies, nodes
from pace.ir.types import INT, Symbol
from pace.support.records import replace
from pace.tao.memory import loaded, may_overlap, stored
from pace.tao.scalar.replacement import changing, runs_at_all

_OPERATIONS = frozenset({Binary, Unary, Call, Select, Cast, Primitive})


def _only_block(loop: For) -> Block | None:
    body = join_blocks(loop.body)
    return body[0] if len(body) == 1 and isinstance(body[0], Block) and not loop.parallel else None


def _may_reorder_calls(body: Iterable[Instruction]) -> bool:
    """Returns whether the calls may change places, which holds if all that fail leave the same value in errno."""
    return len({error for node in evaluated(body) if type(node) is Call for error in libm.errors(node.name)}) < 2


def unswitch(code: Code) -> Code:
    """Unswitches each innermost loop whose instructions all branch on one invariant condition.

    for j: if (c) S1; if (c) S2      =>      if (c) for j: S1; S2
    """
    return tuple(_unswitch(node) if isinstance(node, For) else map_bodies(node, unswitch) for node in code)


def _unswitch(loop: For) -> Node:
    if any(isinstance(node, For) for node in nodes(loop.body)):
        return replace(loop, body=unswitch(loop.body))
    if (condition := _invariant_condition(loop)) is None:
        return loop

    def side(outcome: bool) -> Code:
        def chosen(block: Block) -> Block:
            branches = (one for one in block.instructions if isinstance(one, IfThen))
            return Block(tuple(part for one in branches for part in (one.then if outcome else one.otherwise)))

        body = map_blocks(loop.body, chosen)
        return (_unswitch(replace(loop, body=body)),) if instructions(body) else ()

    taken = Var(Symbol("taken", INT))
    test = Block((Assign(taken, Binary("!=", condition, Const(0, INT), INT)),))
    return Branch(runs_at_all(loop), (test, Branch(taken, side(True), side(False))))


def _invariant_condition(loop: For) -> Expr | None:
    """Returns the condition on which all of the loop's instructions branch, if it may be tested once beforehand."""
    body = instructions(loop.body)
    conditions = {one.condition if isinstance(one, IfThen) else None for one in body}
    if len(conditions) != 1 or (condition := conditions.pop()) is None or not _may_reorder_calls(body):
        return None
    varying, tested = changing(loop), loaded([IfThen(condition, ())])
    clobbered = any(may_overlap(read, store, loop.stable, varying) for read in tested for store in stored(body))
    is_reached = any(isinstance(node, Block) and node.instructions for node in loop.body)
    return condition if is_reached and not clobbered and varying.isdisjoint(symbols(condition)) else None


def hoist(code: Code) -> Code:
    """Computes invariant expressions before their innermost loop, under the condition that the loop runs.

    What the loop evaluates only under a condition stays in it.
    """
    result: list[Node] = []
    for node in code:
        if isinstance(node, For) and (block := _only_block(node)):
            result += _hoist(node, block)
        else:
            result.append(map_bodies(node, hoist))
    return join_blocks(result)


def _hoist(loop: For, block: Block) -> Code:
    varying = changing(loop)
    movable_calls = _may_reorder_calls(block.instructions)
    hoisted: dict[Expr, Var] = {}

    def is_fixed(expr: Expr) -> bool:
        if type(expr) is Slice or type(expr) is Element:
            return False
        if not (operands := children(expr)) and type(expr) is not Call:
            return varying.isdisjoint(symbols(expr))
        # Long sums lean to the left, so their last operand decides soonest.
        return all(map(is_fixed, reversed(operands))) and (movable_calls or type(expr) is not Call)

    def visit(expr: Expr) -> Expr:
        if type(expr) not in _OPERATIONS:
            return map_children(expr, visit)
        if is_fixed(expr) and not _is_plain(expr):
            return hoisted.setdefault(expr, Var(Symbol("fixed", expr.type)))
        is_lazy = type(expr) is Select or getattr(expr, "op", "") in ("&&", "||", "masked")
        return expr if is_lazy else map_children(expr, visit)

    body = Block(tuple(Assign(a.target, visit(a.value)) if isinstance(a, Assign) else a for a in block.instructions))
    if not hoisted:
        return (loop,)
    before = Block(tuple(Assign(variable, value) for value, variable in hoisted.items()))
    return (Branch(runs_at_all(loop), (before, replace(loop, body=(body,)))),)


def _is_plain(expr: Expr) -> bool:
    """Recognizes constants and broadcasts of variables, which read better in place, and which any compiler moves."""
    if isinstance(expr, Primitive) and expr.op == "splat":
        return isinstance(expr.operands[0], Var) or _is_plain(expr.operands[0])
    return not symbols(expr) and not any(isinstance(node, Call) for node in walk(expr))
