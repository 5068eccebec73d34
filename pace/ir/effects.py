"""These functions tell what source statements contain, read and assign."""

from collections.abc import Iterable, Iterator

from pace.ir.expr import AddressOf, Expr, Load, Offset, Var, walk
from pace.ir.source import Block, Declare, Foreign, If, Invoke, Jump, Loop, Statement, Store
from pace.ir.types import ArrayOf, Pointer, Symbol, Type

_COMPOUND = frozenset({If, Loop, Foreign})


def in_order(symbols: Iterable[Symbol]) -> list[Symbol]:
    """Sorts symbols by creation. A set's own order depends on how many symbols the process made before."""
    return sorted(symbols, key=lambda symbol: symbol.serial)


def blocks(statement: Statement) -> tuple[Block, ...]:
    """Returns the blocks that stand directly inside a statement."""
    match statement:
        case If(_, then, otherwise):
            return (then, otherwise)
        case Loop(start, test, _, body, step):
            return (start, test, body, step)
        case Foreign():
            return statement.blocks
    return ()


def descend(block: Iterable[Statement]) -> Iterator[Statement]:
    """Yields every statement at any depth, parents first."""
    pending = list(block)[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        if type(statement) in _COMPOUND:
            for inner in reversed(blocks(statement)):
                pending += inner[::-1]


def has_loop(block: Iterable[Statement]) -> bool:
    return any(isinstance(statement, Loop) for statement in descend(block))


def expressions(statement: Statement) -> tuple[Expr, ...]:
    """Returns what the statement itself evaluates, without the statements inside it."""
    match statement:
        case Store(target, value):
            return (target, value) if isinstance(target, Load) else (value,)
        case Invoke(_, _, arguments):
            return arguments
        case If(condition) | Loop(_, _, condition):
            return (condition,)
        case Jump(_, value) if value is not None:
            return (value,)
    return ()


def extents(kind: Type) -> Iterator[Symbol]:
    """Yields the variables on which the size of a pointer's target depends."""
    kind = kind.target if isinstance(kind, Pointer) else kind
    while isinstance(kind, ArrayOf):
        if isinstance(kind.extent, Symbol):
            yield kind.extent
        kind = kind.element


def variables(*exprs: Expr) -> set[Symbol]:
    """Returns the variables that the expressions read, including the extents that scale pointer arithmetic."""
    found: set[Symbol] = set()
    for expr in exprs:
        for node in walk(expr):
            if isinstance(node, Var):
                found.add(node.symbol)
            elif isinstance(node, Offset):
                found.update(extents(node.type))
    return found


def target(statement: Statement) -> Symbol | None:
    """Returns the variable that the statement itself overwrites or declares."""
    match statement:
        case Store(Var(symbol)) | Declare(symbol):
            return symbol
        case Invoke(result):
            return result
    return None


def assigned(block: Iterable[Statement]) -> list[Symbol]:
    """Returns the variables that the block overwrites or declares, in source order."""
    return list(dict.fromkeys(filter(None, map(target, descend(block)))))


def declared(block: Iterable[Statement]) -> set[Symbol]:
    return {statement.symbol for statement in descend(block) if isinstance(statement, Declare)}


def nodes(block: Iterable[Statement]) -> Iterator[Expr]:
    """Yields every node of every expression in the block."""
    return (node for statement in descend(block) for expr in expressions(statement) for node in walk(expr))


def addressed(block: Iterable[Statement]) -> set[Symbol]:
    """Returns the objects whose addresses the block uses."""
    return {node.symbol for node in nodes(block) if isinstance(node, AddressOf)}


def subscript_variables(block: Block) -> set[Symbol]:
    """Returns the variables whose values can reach a subscript."""
    sources: dict[Symbol, set[Symbol]] = {}
    for statement in descend(block):
        if isinstance(statement, Store) and isinstance(statement.target, Var):
            sources.setdefault(statement.target.symbol, set()).update(variables(statement.value))
    found = variables(*(node.index for node in nodes(block) if isinstance(node, Offset)))
    pending = list(found)
    while pending:
        fresh = sources.get(pending.pop(), set()) - found
        found |= fresh
        pending += fresh
    return found
