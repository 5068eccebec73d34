"""Sign analysis finds the floating-point values that are never negative, not even -0."""

from pace.ir import libm
from pace.ir.expr import Array, Binary, Call, Cast, Const, Element, Expr, Select, Var, map_children, map_reads
from pace.ir.types import Float, Int
from pace.scop.tree import Nodes, map_statements, storage_of, stored_values
from pace.support.records import replace
from pace.toolchain.target import Target

_NEVER_NEGATIVE = ("fabs", "exp", "exp2", "hypot", "cosh", "acos", "erfc")


class Signs:
    """The proof is by induction over the stores to variables and private arrays, which hold nothing on entry."""

    def __init__(self, nodes: Nodes) -> None:
        stored = stored_values(nodes)
        self._proved = {storage for storage in stored if not (isinstance(storage, Array) and storage.base)}
        while failed := {p for p in self._proved if not all(self.is_never_negative(v) for v, _ in stored[p])}:
            self._proved -= failed

    def is_never_negative(self, expr: Expr) -> bool:
        match expr:
            case Const(value):
                return not str(value).startswith("-")
            case _ if not isinstance(expr.type, Float):
                return isinstance(expr.type, Int) and not expr.type.signed
            case Var() | Element():
                return storage_of(expr) in self._proved
            case Cast(operand) | Call("sqrt" | "sqrtf", (operand,)):
                return self.is_never_negative(operand)
            case Binary("*", left, right) if left == right:
                return "_Complex" not in expr.type.name
            case Binary("*" | "/" | "+", one, other) | Select(_, one, other):
                return (
                    "_Complex" not in expr.type.name and self.is_never_negative(one) and self.is_never_negative(other)
                )
            case Call(name):
                return libm.family(name) in _NEVER_NEGATIVE
        return False


def mark_roots(nodes: Nodes, target: Target) -> Nodes:
    """Rewrites sqrt(x) to sqrt(fabs(x)) where they are equal. It then needs no libm, as the source may not."""
    if not target.math_errno or (target.compiler == "gcc" and target.compiler_major < 13):
        return nodes  # No root calls the library, or every root of the source may.
    signs = Signs(nodes)

    def change(expr: Expr) -> Expr:
        is_root = isinstance(expr, Call) and libm.family(expr.name) == "sqrt"
        if isinstance(expr, Call) and is_root and signs.is_never_negative(expr.arguments[0]):
            magnitude = Call(expr.name.replace("sqrt", "fabs"), (change(expr.arguments[0]),), expr.type)
            return Call(expr.name, (magnitude,), expr.type)
        return map_children(expr, change)

    return map_statements(nodes, lambda statement: [replace(statement, body=map_reads(statement.body, change))])
