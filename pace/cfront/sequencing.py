"""C leaves the operands of most operators unsequenced. Each call among them records what the others access."""

from collections.abc import Callable, Sequence

from pace.cfront.context import Context
from pace.ir.effects import descend
from pace.ir.expr import AddressOf, Expr, Load, origin, walk
from pace.ir.source import Accesses, Block, If, Invoke, Statement, Store
from pace.support.records import replace


def in_any_order(context: Context, operands: Sequence[Callable[[], Expr]]) -> list[Expr]:
    """Lowers unsequenced operands one after the other, and sets `Invoke.unsequenced` on the calls among them."""
    block, values, cuts = context.block, [], [len(context.block)]
    for lower in operands:
        values.append(lower())
        cuts.append(len(block))
    if not any(isinstance(statement, Invoke) for statement in descend(block[cuts[0] :])):
        return values
    parts = [slice(*cuts[at : at + 2]) for at in range(len(values))]
    accesses = [_accesses(context, block[part], value) for part, value in zip(parts, values, strict=True)]
    for at, part in enumerate(parts):
        block[part] = _noted(block[part], Accesses().joined(*accesses[:at], *accesses[at + 1 :]))
    return values


def _accesses(context: Context, effects: Sequence[Statement], value: Expr) -> Accesses:
    def is_shared(place: Load) -> bool:
        base = origin(place.address)
        return not isinstance(base, AddressOf) or base.symbol in context.spellings

    read, stores, callees = [value], list[Load](), set[str]()
    for statement in descend(effects):
        match statement:
            case Store(Load() as target, stored):
                read += [target.address, stored]
                stores.append(target)
            case Store(_, evaluated) | If(evaluated):
                read.append(evaluated)
            case Invoke(_, callee, arguments):
                read += arguments
                callees.add(callee)
    loads = (node for expr in read for node in walk(expr) if isinstance(node, Load))
    types = (frozenset(place.type for place in places if is_shared(place)) for places in (loads, stores))
    return Accesses(next(types), next(types), frozenset(callees))


def _noted(block: Sequence[Statement], others: Accesses) -> Block:
    def note(statement: Statement) -> Statement:
        if isinstance(statement, If):
            return replace(
                statement, then=_noted(statement.then, others), otherwise=_noted(statement.otherwise, others)
            )
        if isinstance(statement, Invoke):
            return replace(statement, unsequenced=statement.unsequenced.joined(others))
        return statement

    return tuple(map(note, block))
