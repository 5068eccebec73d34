"""This module decides which calls may be inlined, and notes the static objects that the callees name."""

from collections.abc import Iterator
from contextlib import contextmanager

from pace.ir.effects import declared, descend, has_loop, nodes
from pace.ir.expr import AddressOf, Var
from pace.ir.reasons import Kind, Reason, Why
from pace.ir.source import Block, Declined, Foreign, Function, Invoke
from pace.ir.types import Opaque, Pointer, Symbol, Type
from pace.scop.context import FunctionContext
from pace.scop.normalize import memory_calls
from pace.scop.normalize.sequencing import require_fixed_order

_MAX_CALLEE = 150
_MAX_CALL_DEPTH = 8


class Callees:
    """This class follows the calls that are being inlined into one loop."""

    def __init__(self, context: FunctionContext) -> None:
        self._context = context
        self._calling = [context.function.name]
        #: These are the objects of static storage that the function and the inlined ones name.
        self.objects = dict(context.function.objects)
        self.calls_loops = False

    @property
    def is_inside(self) -> bool:
        return len(self._calling) > 1

    @contextmanager
    def inside(self, call: Invoke, callee: Function) -> Iterator[None]:
        """The callee's body is to be inlined within this."""
        self._calling.append(callee.name)
        yield
        self._calling.pop()
        require_fixed_order(call, self._context.lookup)
        # This comes after the body, so that a call of `printf` is blamed rather than its string.
        own = declared(callee.body).union(callee.parameters)
        for node in nodes(callee.body):
            if isinstance(node, AddressOf | Var) and node.symbol not in own:
                self._share(node.symbol, callee, call)

    def as_loop(self, call: Invoke) -> Block:
        """Returns the loop that a call of `memset` or `memcpy` stands for, or else nothing."""
        return memory_calls.as_loop(call, self._context)

    def callee(self, call: Invoke) -> Function:
        """Returns the function to inline, or raises `Declined`."""

        def declined(kind: Kind, *causes: Reason) -> Declined:
            return Declined(kind(call.callee, *causes), call.location)

        if call.callee in self._calling or len(self._calling) > _MAX_CALL_DEPTH:
            raise declined(Why.CALLEE_RECURSIVE)
        try:
            callee = self._context.lookup(call.callee)
        except Declined as error:
            raise declined(Why.CALLEE_DECLINED, error.cause) from None
        if callee is None:
            # Each C library has its own name for what a failed `assert` calls.
            raise declined(Why.CALLS_ASSERT if call.callee.startswith("__assert") else Why.CALLEE_UNDEFINED)
        self.calls_loops |= has_loop(callee.body)
        if not callee.final:
            raise declined(Why.CALLEE_INTERPOSABLE)
        inside = list(descend(callee.body))
        if len(inside) > _MAX_CALLEE:
            raise declined(Why.CALLEE_TOO_LARGE)
        if foreign := next((one for one in inside if isinstance(one, Foreign)), None):
            raise declined(Why.CALLEE_USES, foreign.cause)
        given, wanted = [a.type for a in call.arguments], [p.type for p in callee.parameters]
        if call.result:
            given, wanted = [*given, call.result.type], [*wanted, callee.result]
        if len(given) != len(wanted) or not all(map(_agree, given, wanted)):
            raise declined(Why.CALLEE_ARGUMENTS)
        return callee

    def _share(self, symbol: Symbol, callee: Function, call: Invoke) -> None:
        """Records a callee's static object. Generated code reaches it from file scope, where no local can hide it."""
        if symbol in self._context.function.privatized:
            raise Declined(Why.CALLEE_MISSES_PRIVATE_COPY(callee.name, symbol.name), call.location)
        if symbol not in callee.objects:
            raise Declined(Why.CALLEE_STATIC(callee.name, symbol.name), call.location)
        self.objects.setdefault(symbol, callee.objects[symbol])


def _agree(given: Type, wanted: Type) -> bool:
    if isinstance(given, Pointer):
        return isinstance(wanted, Pointer)
    return given == wanted and not isinstance(given, Opaque)
