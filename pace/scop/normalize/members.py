"""Scalar replacement turns a struct into variables, if the nest declares it and only ever names its members.

That lets a member be a bound, a subscript or a pointer, as in an inlined `at(Matrix m, int i, int j)`.
"""

from collections import Counter

from pace.ir.effects import declared, nodes
from pace.ir.expr import AddressOf, Expr, Load, Member, Var, map_children
from pace.ir.source import Block, Declare, If, Loop, Statement, Store
from pace.ir.types import Float, Int, Pointer, Record, Symbol
from pace.support.records import replace

#: This maps each struct to the variable that stands for its member at each offset.
_Parts = dict[Symbol, dict[int, Symbol]]


def as_variables(block: Block) -> Block:
    """Replaces such structs in a block, which must hold only declarations, stores, branches and loops."""
    parts = _parts(block)
    return _block(block, parts) if parts else block


def _member(expr: Expr) -> tuple[Symbol, int, str] | None:
    """Returns the struct, the offset and the name of a load such as `s.inner.x`."""
    if not isinstance(expr, Load) or not isinstance(expr.type, Int | Float | Pointer):
        return None
    address, offset, name = expr.address, 0, ""
    while isinstance(address, Member):
        offset, name = offset + address.offset, f"_{address.name}{name}"
        address = address.pointer
    return (address.symbol, offset, address.symbol.name + name) if name and isinstance(address, AddressOf) else None


def _parts(block: Block) -> _Parts:
    parts: _Parts = {symbol: {} for symbol in declared(block) if isinstance(symbol.type, Record)}
    unexplained: Counter[Symbol] = Counter()
    for node in nodes(block) if parts else ():
        if isinstance(node, AddressOf):
            unexplained[node.symbol] += 1
        elif (found := _member(node)) and found[0] in parts:
            whole, offset, name = found
            unexplained[whole] -= 1
            if offset not in parts[whole]:
                parts[whole][offset] = Symbol(name, node.type)
    return {whole: members for whole, members in parts.items() if not unexplained[whole]}


def _block(block: Block, parts: _Parts) -> Block:
    return tuple(made for statement in block for made in _statement(statement, parts))


def _statement(statement: Statement, parts: _Parts) -> Block:
    def change(expr: Expr) -> Expr:
        found = _member(expr)
        return Var(parts[found[0]][found[1]]) if found and found[0] in parts else map_children(expr, change)

    match statement:
        case Declare(symbol, location) if symbol in parts:
            return tuple(Declare(member, location) for member in parts[symbol].values())
        case Store(target, value, location):
            place = change(target)
            assert isinstance(place, Var | Load)
            return (Store(place, change(value), location),)
        case If(condition, then, otherwise, location):
            return (If(change(condition), _block(then, parts), _block(otherwise, parts), location),)
        case Loop(start, test, condition, body, step):
            start, test, body, step = (_block(part, parts) for part in (start, test, body, step))
            return (replace(statement, start=start, test=test, condition=change(condition), body=body, step=step),)
    return (statement,)
