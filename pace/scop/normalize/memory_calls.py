"""This module writes a call of `memset` or `memcpy` as a loop over the elements that its pointers name."""

from pace.ir.expr import Binary, Cast, Const, Expr, Load, Offset, Var
from pace.ir.source import Block, Declare, Invoke, Loop, Span, Store
from pace.ir.types import DOUBLE, FLOAT, INT, ArrayOf, Float, Int, Pointer, Symbol, Void
from pace.scop.context import FunctionContext


def as_loop(call: Invoke, context: FunctionContext) -> Block:
    """Returns nothing unless the call zeroes or copies whole numbers of one type, and its result is unused."""
    target, location = context.target, call.location
    if call.callee not in ("memset", "memcpy") or call.result or len(call.arguments) != 3:
        return ()
    # Through the x87, a copy of a real may change its bits.
    if not target.builtins or target.architecture == "i386" or context.defines(call.callee):
        return ()
    destination, source, size = call.arguments
    kind = _element(destination)
    is_whole = _element(source) == kind if call.callee == "memcpy" else source == Const(0, INT)
    if not kind or not is_whole or not isinstance(size.type, Int) or not (count := _divided(size, kind.bits // 8)):
        return ()
    pointer = Pointer(kind)
    to, origin = (Var(Symbol(name, pointer)) for name in ("to", "from"))
    end, at = (Var(Symbol(name, size.type)) for name in ("end", "element"))
    values = {to: Cast(_uncast(destination), pointer), end: count, at: Const(0, size.type)}
    values |= {origin: Cast(_uncast(source), pointer)} if call.callee == "memcpy" else {}
    value = Load(Offset(origin, at, pointer), kind) if origin in values else Cast(Const(0, INT), kind)
    start = tuple(
        one for name, first in values.items() for one in (Declare(name.symbol, location), Store(name, first, location))
    )
    body = (Store(Load(Offset(to, at, pointer), kind), value, location),)
    step = (Store(at, Binary("+", at, Const(1, size.type), size.type), location),)
    return (Loop(start, (), Binary("<", at, end, INT), body, step, location, Span(0, 0)),)


def _uncast(pointer: Expr) -> Expr:
    is_erased = isinstance(pointer, Cast) and pointer.type == Pointer(Void())
    return pointer.operand if is_erased and isinstance(pointer, Cast) else pointer


def _element(pointer: Expr) -> Int | Float | None:
    kind = _uncast(pointer).type
    kind = kind.target if isinstance(kind, Pointer) else Void()
    while isinstance(kind, ArrayOf):
        kind = kind.element
    is_number = kind in (FLOAT, DOUBLE) or (isinstance(kind, Int) and kind.name != "_Bool")
    return kind if is_number and isinstance(kind, Int | Float) else None


def _divided(size: Expr, divisor: int) -> Expr | None:
    """Returns the size without a constant factor, or None if it is no evident multiple of that."""
    match size:
        case _ if divisor == 1:
            return size
        case Const(int(value)) if not value % divisor:
            return Const(value // divisor, size.type)
        case Binary("*", left, right):
            for factor, other in ((right, left), (left, right)):
                if part := _divided(factor, divisor):
                    return other if part == Const(1, size.type) else Binary("*", other, part, size.type)
    return None
