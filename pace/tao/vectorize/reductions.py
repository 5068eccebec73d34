"""In a vector reduction, each lane keeps a partial result, and those are folded after the loop.

    for k: x += a[k]      =>      part = 0; for k: part += a[k]; x = fold(x, part)

The PAO asks for this only where the order of the updates does not matter.
"""

from __future__ import annotations

from pace.ir.expr import Assign, Expr, Primitive, Var, assignments, map_children, map_instructions, symbols
from pace.ir.loops import Block, Code, For, instructions
from pace.ir.types import Symbol
from pace.ir.updates import neutral, operation
from pace.support.records import Frozen
from pace.tao.memory import Reference, assigned, loaded, may_overlap, stored
from pace.tao.vectors import Unvectorizable


class Reduction(Frozen, frozen=True):
    """A reduction holds the code before the loop, the loop's new body, and the code after the loop."""

    start: Block
    body: Code
    fold: Block


def reduction_of(loop: For, jammed: set[Symbol]) -> Reduction | None:
    """Returns the loop as a reduction, or None if it updates nothing that all of its iterations share.

    The loop runs for several values of the `jammed` counters at once, and all of their results are finished only after
    it. Raises `Unvectorizable` if it may read one of them earlier, or is not innermost.
    """
    body = instructions(loop.body)
    varying = frozenset(assigned(body) | {loop.counter})
    operations: dict[Var | Reference, set[str]] = {}
    for assignment in assignments(body):
        target = assignment.target
        if isinstance(target, Var) or (isinstance(target, Reference) and varying.isdisjoint(symbols(target))):
            operations.setdefault(target, set()).add(operation(assignment))
    updated = {target: ops.pop() for target, ops in operations.items() if len(ops) == 1 and "" not in ops}
    if not updated:
        return None
    if not all(isinstance(node, Block) for node in loop.body):
        raise Unvectorizable("only an innermost loop can fold a sum")
    for accumulator in (target for target in updated if not isinstance(target, Var)):
        others = (other for other in loaded(body) + stored(body) if other != accumulator)
        if any(may_overlap(other, accumulator, loop.stable, varying | jammed) for other in others):
            raise Unvectorizable("it may read a sum that is not finished")
    parts: dict[Expr, Var] = {target: Var(Symbol("part", target.type)) for target in updated}

    def change(expr: Expr) -> Expr:
        return parts.get(expr) or map_children(expr, change)

    return Reduction(
        Block(tuple(Assign(parts[target], neutral(op, target.type)) for target, op in updated.items())),
        (Block(map_instructions(body, change)),),
        Block(tuple(Assign(x, Primitive(f"fold{op}", (x, parts[x]), x.type)) for x, op in updated.items())),
    )
