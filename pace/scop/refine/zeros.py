"""`fmin` and `fmax` of +0 and -0 return one operand or the other, and compilers swap the operands freely on x86.

They always pass a constant last, in a kernel as in the source. Any other call must never meet two different zeros:
an operand is an input that is not zero, or neither operand can be -0. What cannot be proved is left to the guard,
except under gcc, where a nest that would need a scan of arrays or a nonzero input is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pace.ir import libm
from pace.ir.expr import (
    Array,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Select,
    Unary,
    Var,
    is_literal,
    is_nonzero_literal,
)
from pace.ir.nest import LiveScalar
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import INT, Float, Int
from pace.scop.refine.folding import Literal
from pace.scop.refine.signs import Signs
from pace.scop.symbolic.state import State
from pace.scop.tree import Nodes, Storage, mentioned, storage_of, stored_values

#: A sum can also come to -0 by being flushed to zero or rounded down. These are the bits of MXCSR for those modes.
_USUAL_MODES = Unary("!", Binary("&", Call(".environment", (), INT), Const(0xE040, INT), INT), INT)


class Requirements(NamedTuple):
    """The guard must check these, so that `fmin` and `fmax` never meet two different zeros."""

    #: These are conditions on the inputs.
    tests: tuple[Expr, ...] = ()
    #: These arrays must hold no -0.
    arrays: tuple[Array, ...] = ()


def requirements(state: State, nodes: Nodes, results: Sequence[LiveScalar], written: set[Literal]) -> Requirements:
    """Returns what the guard must check for the nest's `fmin` and `fmax`. Raises `Declined` if no check suffices."""
    target = state.context.target
    calls = [one for one in mentioned(nodes) if isinstance(one, Call) and libm.family(one.name) in ("fmin", "fmax")]
    if not calls or not target.signed_zeros or target.architecture == "aarch64":
        return Requirements()
    zeros = _Zeros(state, nodes, results)
    # gcc orders the operands by the numbers of its temporaries. Our code changes those in the original nest too, so
    # falling back to that nest is no answer to data that holds zeros.
    is_gcc = target.compiler == "gcc"
    for call in calls:
        if any((call.name, one) in written or is_nonzero_literal(one) for one in call.arguments):
            continue
        is_safe = all(map(zeros.is_safe, call.arguments))
        bound = None if is_safe or is_gcc else next((one for one in call.arguments if zeros.is_input(one)), None)
        if is_safe:
            zeros.rely_on(*call.arguments)
            zeros.tests.update(dict.fromkeys([_USUAL_MODES] if target.architecture in ("x86_64", "i386") else []))
        elif bound:
            zeros.tests[Binary("!=", bound, Cast(Const(0, INT), bound.type), INT)] = None
        if not (is_safe or bound) or (is_gcc and zeros.arrays):
            raise Declined(Why.SIGNED_ZEROS(call.name), state.location)
    return Requirements(tuple(zeros.tests), tuple(zeros.arrays))


class _Zeros:
    """This class shows by induction over the nest's stores that values are not -0, if none is at the start."""

    def __init__(self, state: State, nodes: Nodes, results: Sequence[LiveScalar]) -> None:
        self._state, self._stored = state, stored_values(nodes)
        self._signs = Signs(nodes)
        self._incoming = {result.cell: result.variable for result in results if result.copy_in}
        self._relied: set[Storage] = set()
        self.tests: dict[Expr, None] = {}
        self.arrays: list[Array] = []
        self._unsafe: set[Storage] = set()
        while failed := {storage for storage in self._stored.keys() - self._unsafe if not self._keeps_safe(storage)}:
            self._unsafe |= failed

    def _keeps_safe(self, storage: Storage) -> bool:
        return all(self.is_safe(value) for value, _ in self._stored[storage])

    def is_input(self, expr: Expr) -> bool:
        inner = expr.operand if isinstance(expr, Unary | Cast) else expr
        return isinstance(inner, Var) and inner.symbol not in self._stored

    def is_safe(self, expr: Expr) -> bool:
        return self._premises(expr) is not None

    def _premises(self, expr: Expr) -> list[Expr] | None:
        """Returns the variables and elements that must not be -0 for the value not to be, or None if none suffice."""
        match expr:
            case _ if isinstance(expr.type, Int) or self._signs.is_never_negative(expr):
                return []
            case Unary("-", operand) if is_literal(operand):
                return [] if is_nonzero_literal(operand) else None
            case Var() | Element():
                return None if storage_of(expr) in self._unsafe else [expr]
            case Cast(operand) if isinstance(operand.type, Int | Float) and isinstance(expr.type, Float):
                is_narrowed = isinstance(operand.type, Float) and operand.type.bits > expr.type.bits
                return None if is_narrowed and not is_literal(operand) else self._premises(operand)
            case Binary("+", left, right):
                # A sum is -0 only if both terms are.
                return min(
                    (one for one in map(self._premises, (left, right)) if one is not None), key=len, default=None
                )
            case Binary("-", left):
                return self._premises(left)
            case Select(_, one, other) | Call("fmin" | "fminf" | "fmax" | "fmaxf", (one, other)):
                first, second = self._premises(one), self._premises(other)
                return None if first is None or second is None else first + second
            case Call("sqrt" | "sqrtf", (operand,)):
                return self._premises(operand)
        return None

    def rely_on(self, *values: Expr) -> None:
        """Records the tests and array scans that show that these values are not -0."""
        for premise in (premise for value in values for premise in self._premises(value) or ()):
            if (storage := storage_of(premise)) in self._relied:
                continue
            self._relied.add(storage)
            if isinstance(storage, Array) and storage.base and not storage.owned:
                self.arrays.append(storage)
            elif isinstance(storage, Array) and storage in self._incoming:
                self._test(self._state.inputs.variable(self._incoming[storage]))
            elif isinstance(premise, Var) and storage not in self._stored:
                self._test(premise)
            self.rely_on(*(value for value, _ in self._stored.get(storage, ())))

    def _test(self, value: Expr) -> None:
        is_zero = Binary("==", value, Cast(Const(0, INT), value.type), INT)
        self.tests[Unary("!", Binary("&&", is_zero, Call("signbit", (value,), INT), INT), INT)] = None
