"""This module implements C's conversions and operators for one target, and folds integer constants."""

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction

from pace.cfront.parser import Unsupported
from pace.ir.expr import COMPARISONS, Binary, Cast, Const, Expr, Offset, Select, Unary
from pace.ir.reasons import Construct
from pace.ir.types import BYTE, DOUBLE, FLOAT, INDEX, INT, ArrayOf, Float, Int, Opaque, Pointer, Record, Type, Void
from pace.toolchain.target import Target

BOOL = Int("_Bool", 8, False)
UNSIGNED = Int("unsigned int", 32, False)
_RANKS = ("_Bool", "char", "short", "int", "long", "long long")
_REALS = ("float", "double", "long double")
_EXACT: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}


def constant(expr: Expr) -> int | None:
    """Returns the value of an integer constant, or None for any other expression."""
    return (
        expr.value if isinstance(expr, Const) and isinstance(expr.value, int) and isinstance(expr.type, Int) else None
    )


def wrapped(value: int, kind: Int) -> Const:
    """Returns the constant that results from converting the value to the type."""
    return Const(int(value != 0) if kind == BOOL else (value - kind.lowest) % (1 << kind.bits) + kind.lowest, kind)


def is_complex(kind: Type) -> bool:
    return isinstance(kind, Float) and kind.name.endswith("_Complex")


def complex_of(kind: Float) -> Float:
    return Float(f"{kind.name} _Complex", 2 * kind.bits)


def real_of(kind: Float) -> Float:
    return Float(kind.name.removesuffix(" _Complex"), kind.bits // 2) if is_complex(kind) else kind


def unsupported(kind: Type) -> Unsupported:
    """Returns the exception that says why a value of this type cannot be used here."""
    while isinstance(kind, Pointer | ArrayOf):
        kind = kind.target if isinstance(kind, Pointer) else kind.element
    if isinstance(kind, Opaque):
        return Unsupported(kind.cause)
    return Unsupported(Construct.WHOLE_STRUCT() if isinstance(kind, Record) else Construct.UNEXPECTED_OPERAND())


def _require_size(kind: Type) -> None:
    while isinstance(kind, ArrayOf) and kind.extent is not None:
        kind = kind.element
    if isinstance(kind, Opaque):
        raise Unsupported(kind.cause)
    if isinstance(kind, ArrayOf) or (isinstance(kind, Record) and kind.size is None):
        raise Unsupported(Construct.UNKNOWN_ELEMENT_SIZE())


def scalar(expr: Expr) -> Expr:
    """Returns the expression if it is a number or a pointer, and otherwise raises `Unsupported`."""
    if not isinstance(expr.type, Int | Float | Pointer):
        raise unsupported(expr.type)
    return expr


def convert(expr: Expr, kind: Type) -> Expr:
    if not isinstance(kind, Int | Float | Pointer):
        raise unsupported(kind)
    if scalar(expr).type == kind:
        return expr
    if (value := constant(expr)) is not None and isinstance(kind, Int):
        return wrapped(value, kind)
    if kind == DOUBLE and isinstance(expr, Const) and (narrow := _as_double(str(expr.value))):
        return Const(narrow, DOUBLE)
    return Cast(expr, kind)


def _as_double(literal: str) -> str | None:
    """Returns a decimal `long double` literal as a `double` one, unless double rounding could change it."""
    if not literal.endswith(("l", "L")) or len(literal) > 100 or len(literal.lower().partition("e")[2]) > 5:
        return None
    try:
        exact = Fraction(literal[:-1])
        low, high = float(exact - exact / 2**62), float(exact + exact / 2**62)
    except (ValueError, OverflowError):
        return None
    return repr(low) if low == high else None


def promote(expr: Expr) -> Expr:
    """Applies C's integer promotions."""
    return convert(expr, INT) if isinstance(expr.type, Int) and expr.type.bits < INT.bits else scalar(expr)


def _rank(kind: Int) -> int:
    return _RANKS.index(kind.name.removeprefix("unsigned ").removeprefix("signed "))


def common_type(left: Type, right: Type) -> Int | Float:
    """Returns the type of the usual arithmetic conversions, for promoted operands."""
    if isinstance(left, Int) and isinstance(right, Int):
        low, high = sorted((left, right), key=lambda kind: (_rank(kind), not kind.signed))
        if high.signed and not low.signed and high.bits == low.bits:
            return Int(f"unsigned {high.name}", high.bits, False)
        return high
    if not isinstance(left, Int | Float) or not isinstance(right, Int | Float):
        raise Unsupported(Construct.UNEXPECTED_OPERAND())
    reals = [real_of(kind) for kind in (left, right) if isinstance(kind, Float)]
    real = max(reals, key=lambda kind: _REALS.index(kind.name))
    return complex_of(real) if is_complex(left) or is_complex(right) else real


def truth(expr: Expr) -> Expr:
    """Returns an int that is 1 where the expression is not zero, and 0 elsewhere."""
    if (value := constant(expr)) is not None:
        return Const(int(value != 0), INT)
    if isinstance(expr, Binary | Unary) and (expr.op in COMPARISONS or expr.op in ("&&", "||", "!")):
        return expr
    expr = promote(expr)
    return Binary("!=", expr, convert(Const(0, INT), expr.type), INT)


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if (value := constant(condition)) is not None:
        return then if value else otherwise
    return Select(condition, then, otherwise, then.type)


class Arithmetic:
    """This class holds the arithmetic types of one target, and builds operators with their conversions explicit."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.char = Int("char", 8, target.char_signed)
        self.long_double = Float("long double", target.long_double_bits)
        word = next(name for name in _RANKS[3:] if self.integer(name, True).bits >= target.pointer_bits)
        self.size = self.integer(word, False)
        self.difference = self.integer(word, True)

    def integer(self, name: str, signed: bool) -> Int:
        bits = {"char": 8, "short": 16, "int": 32, "long": self.target.long_bits, "long long": 64}[name]
        prefix = "unsigned " if not signed else "signed " if name == "char" else ""
        return Int(prefix + name, bits, signed)

    def named(self, words: Sequence[str]) -> Type:
        """Returns the type that a list of basic specifiers names."""
        if "__int128" in words or "__auto_type" in words:
            return Opaque(Construct.INT128() if "__int128" in words else Construct.INFERRED_TYPE())
        if "void" in words or "_Bool" in words:
            return Void() if "void" in words else BOOL
        if "float" in words or "double" in words or list(words) == ["_Complex"]:
            real = FLOAT if "float" in words else self.long_double if "long" in words else DOUBLE
            return complex_of(real) if "_Complex" in words else real
        if "_Complex" in words:
            return Opaque(Construct.COMPLEX_INTEGER())
        if list(words) == ["char"]:
            return self.char
        name = "char" if "char" in words else "short" if "short" in words else _RANKS[3 + min(words.count("long"), 2)]
        return self.integer(name, "unsigned" not in words)

    def unary(self, op: str, operand: Expr) -> Expr:
        value = constant(scalar(operand))
        if op == "!":
            return Unary(op, operand, INT) if value is None else Const(int(not value), INT)
        if op in ("__real", "__imag"):
            if not isinstance(operand.type, Float) or not is_complex(operand.type):
                raise Unsupported(Construct.PART_OF_REAL(op))
            return Unary(f"{op}__", operand, real_of(operand.type))
        operand = promote(operand)
        kind = operand.type
        if op == "+":
            return operand
        if op == "~" and not isinstance(kind, Int):
            raise Unsupported(Construct.CONJUGATE())
        if value is not None and isinstance(kind, Int) and (folded := self._fit(-value - (op == "~"), kind, op == "~")):
            return folded
        return Unary(op, operand, kind)

    def binary(self, op: str, left: Expr, right: Expr) -> Expr:
        """Applies any binary operator but `&&`, `||` and the assignments."""
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            return self._with_pointer(op, left, right)
        left, right = promote(left), promote(right)
        kind = left.type
        if op not in ("<<", ">>"):
            common = kind = common_type(left.type, right.type)
            left, right = (
                convert(side, real_of(common) if isinstance(common, Float) and not is_complex(side.type) else common)
                for side in (left, right)
            )
        if op in COMPARISONS:
            kind = INT
        first, second = constant(left), constant(right)
        folds = first is not None and second is not None and isinstance(kind, Int)
        return (self._fold(op, first, second, kind) if folds else None) or Binary(op, left, right, kind)

    def _fold(self, op: str, left: int | None, right: int | None, kind: Type) -> Const | None:
        assert left is not None and right is not None and isinstance(kind, Int)
        if op in ("<<", ">>"):
            return wrapped(left << right if op == "<<" else left >> right, kind) if 0 <= right < kind.bits else None
        if op in ("/", "%"):
            if right == 0 or (right == -1 and left == kind.lowest):
                return None
            quotient = abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
            return Const(quotient if op == "/" else left - quotient * right, kind)
        return self._fit(int(_EXACT[op](left, right)), kind, False)

    def _fit(self, value: int, kind: Int, wraps: bool) -> Const | None:
        """Wraps the value to the type. Returns None for a signed overflow, which is left to the native compiler."""
        defined = wraps or self.target.wraps or not kind.signed or kind.lowest <= value <= kind.highest
        return wrapped(value, kind) if defined else None

    def _with_pointer(self, op: str, left: Expr, right: Expr) -> Expr:
        if op in COMPARISONS:
            kind = left.type if isinstance(left.type, Pointer) else right.type
            return Binary(op, convert(left, kind), convert(right, kind), INT)
        if op == "+" and isinstance(right.type, Pointer):
            left, right = right, left
        if op not in ("+", "-") or not isinstance(left.type, Pointer):
            raise unsupported(left.type)
        _require_size(left.type.target)
        base = convert(left, Pointer(BYTE)) if isinstance(left.type.target, Void) else left
        if op == "-" and isinstance(right.type, Pointer):
            return Binary(op, base, convert(right, base.type), self.difference)
        if not isinstance(right.type, Int):
            raise unsupported(right.type)
        # Widening first keeps the negation of an unsigned or most negative index exact.
        index = right if op == "+" else self.unary("-", convert(right, INDEX))
        return convert(Offset(base, index, base.type), left.type)
