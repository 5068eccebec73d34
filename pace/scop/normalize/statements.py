"""Normalization brings a candidate's source into a form with only declarations, stores, branches and loops.

Calls are inlined, `continue` and a callee's `return` become branches, and OpenMP's private variables get new symbols.
"""

from collections.abc import Mapping

from pace.ir.effects import addressed, descend, has_loop
from pace.ir.expr import AddressOf, Const, Expr, Load, Offset, Unary, Var, map_children, walk
from pace.ir.reasons import Construct, Why
from pace.ir.source import Block, Declare, Declined, Foreign, If, Invoke, Jump, Loop, OpenMP, Statement, Store
from pace.ir.types import INT, ArrayOf, Pointer, Symbol, Type
from pace.scop.context import FunctionContext
from pace.scop.normalize import openmp
from pace.scop.normalize.callees import Callees
from pace.support.records import replace

MAX_DEPTH = 8
#: This limit counts statements after inlining.
MAX_SOURCE = 600

Names = Mapping[Symbol, Symbol]


class Normalizer:
    """The normalizer rewrites the loops of one candidate, and enforces the limits on their size."""

    def __init__(self, context: FunctionContext) -> None:
        self._context = context
        self._size = self._depth = 0
        self.callees = Callees(context)

    def block(self, block: Block, names: Names) -> Block:
        """Returns the block in normal form, with its symbols renamed by `names`."""
        return tuple(made for statement in block for made in self._statement(statement, names))

    def _statement(self, statement: Statement, names: Names) -> Block:
        self._size += 1
        location = statement.location
        if self._size > MAX_SOURCE:
            raise Declined(Why.LONG_SOURCE(MAX_SOURCE), location)
        match statement:
            case Declare(symbol):
                return (Declare(names.get(symbol, symbol), location),)
            case Store(target, value):
                renamed = _rename(target, names)
                assert isinstance(renamed, Var | Load)
                return (Store(renamed, _rename(value, names), location),)
            case If(condition, then, otherwise):
                return (If(_rename(condition, names), self.block(then, names), self.block(otherwise, names), location),)
            case Loop():
                return (self._loop(statement, names),)
            case Invoke() if loop := self.callees.as_loop(statement):
                return self.block(loop, names)
            case Invoke():
                return self._inline(statement, names)
            case Jump("continue"):
                return (statement,)
            case Jump("return", value) if self.callees.is_inside:
                return (Jump("return", value and _rename(value, names), location),)
            case Jump(keyword):
                raise Declined(Why.EARLY_EXIT(keyword), location)
            case Foreign(cause):
                raise Declined(Why.USES(cause), location)

    def _loop(self, loop: Loop, names: Names) -> Loop:
        directive, location = loop.openmp, loop.location
        if loop.keyword == "do":
            raise Declined(Why.USES(Construct.DO_LOOP()), location)
        copies: dict[Symbol, Symbol] = {}
        parts: dict[Symbol, Symbol] = {}
        if directive:
            copies = {symbol: _copy_of(symbol) for symbol in openmp.private(loop, directive, self._context.target)}
            parts = {symbol: _copy_of(symbol) for symbol in directive.reductions if directive.construct != "simd"}
            threads, wanted = (part and _rename(part, names) for part in (directive.threads, directive.condition))
            directive = OpenMP(directive.construct, threads=threads, condition=wanted, binding=directive.binding)
        inner = {**names, **copies, **parts}
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Declined(Why.DEEP_LOOPS(MAX_DEPTH), location)
        start, test, body, step = (self.block(part, inner) for part in (loop.start, loop.test, loop.body, loop.step))
        self._depth -= 1
        for statement in descend(body):
            if isinstance(statement, Jump) and statement.keyword == "return":
                raise Declined(Why.CALLEE_RETURNS_EARLY(), statement.location)
        body = _without_jumps(body, None)
        for total, part in parts.items():
            body = openmp.with_partial_sum(body, names.get(total, total), part, location)
        in_memory = addressed(body) if copies else set()
        return replace(
            loop,
            start=(*(Declare(copy, location) for copy in copies.values() if copy not in in_memory), *start),
            test=test,
            condition=_rename(loop.condition, inner),
            body=(*(Declare(copy, location) for copy in copies.values() if copy in in_memory), *body),
            step=step,
            openmp=directive,
        )

    def _inline(self, call: Invoke, names: Names) -> Block:
        callee = self.callees.callee(call)
        own = dict.fromkeys((*callee.parameters, *(s.symbol for s in descend(callee.body) if isinstance(s, Declare))))
        copies = {symbol: _copy_of(symbol) for symbol in own}
        made: list[Statement] = []
        for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
            copy = copies[parameter]
            made += [Declare(copy, call.location), Store(Var(copy), _rename(argument, names), call.location)]
        with self.callees.inside(call, callee):
            body = self.block(callee.body, copies)
        return (*made, *_without_jumps(body, call.result and names.get(call.result, call.result)))


def _copy_of(symbol: Symbol) -> Symbol:
    return Symbol(symbol.name, symbol.type)


def _rename(expr: Expr, names: Names) -> Expr:
    def kind(old: Type) -> Type:
        match old:
            case Pointer(inner):
                return Pointer(kind(inner))
            case ArrayOf(element, extent):
                return ArrayOf(kind(element), names.get(extent, extent) if isinstance(extent, Symbol) else extent)
        return old

    def change(node: Expr) -> Expr:
        match node:
            case Var(symbol):
                return Var(names.get(symbol, symbol))
            case AddressOf(symbol):
                return AddressOf(names.get(symbol, symbol), node.type)
            case Offset(pointer, index):
                # Only this type's extents are ever evaluated.
                return Offset(change(pointer), change(index), kind(node.type))
        return map_children(node, change)

    return change(expr) if names and any(isinstance(n, Var | AddressOf) for n in walk(expr)) else expr


def _jumps(block: Block) -> bool:
    return any(isinstance(statement, Jump) for statement in descend(block))


def _always_jumps(block: Block) -> bool:
    return any(
        isinstance(one, Jump) or (isinstance(one, If) and _always_jumps(one.then) and _always_jumps(one.otherwise))
        for one in block
    )


def _without_jumps(block: Block, result: Symbol | None, flags: tuple[Symbol, ...] = ()) -> Block:
    """Replaces jumps to the end of the block by branches. Each jump sets `result` and the `flags`."""
    for at, statement in enumerate(block):
        location, done, rest = statement.location, block[:at], block[at + 1 :]
        if isinstance(statement, Jump):
            stores = [Store(Var(flag), Const(1, INT), location) for flag in flags]
            if statement.value is not None:
                # A value that nobody wants may still set errno.
                stores.append(Store(Var(result or Symbol("unused", statement.value.type)), statement.value, location))
            return (*done, *stores)
        if not isinstance(statement, If) or not _jumps((statement,)):
            continue
        then, otherwise = statement.then, statement.otherwise
        if not rest or _always_jumps(then) or _always_jumps(otherwise):
            then, otherwise = (
                _without_jumps(part if _always_jumps(part) else part + rest, result, flags)
                for part in (then, otherwise)
            )
            return (*done, If(statement.condition, then, otherwise, location))
        flag = Symbol("skip", INT)
        return (
            *done,
            Declare(flag, location),
            Store(Var(flag), Const(0, INT), location),
            *_without_jumps((statement,), result, (*flags, flag)),
            If(Unary("!", Var(flag), INT), _without_jumps(rest, result, flags), (), location),
        )
    return block


def is_nest(block: Block) -> bool:
    """Returns whether the block has a loop inside a loop."""
    return any(isinstance(one, Loop) and has_loop(one.body) for one in descend(block))
