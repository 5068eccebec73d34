"""This module prints types, polynomials and expressions as C, with no more parentheses than readers need."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pace.ir.expr import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Index,
    Load,
    Offset,
    Primitive,
    Select,
    Unary,
    Var,
)
from pace.ir.poly import AllOf, AnyOf, Atom, Cond, Extreme, Floor, NonNegative, Pick, Poly, Zero
from pace.ir.types import INDEX, INT, Float, Int, Pointer, Symbol, Type, Vector
from pace.tao.emit.x86 import as_builtin, instruction
from pace.tao.vectors import vector_type

_PRIMARY, _UNARY, _PRODUCT, _SUM, _RELATION, _CONDITIONAL = 15, 14, 13, 12, 10, 3
_PRECEDENCE = {
    **dict.fromkeys(("*", "/", "%"), _PRODUCT),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("<<", ">>"), 11),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _RELATION),
    **dict.fromkeys(("&", "^", "|"), 8),
    "&&": 5,
    "||": 4,
}
_SUFFIXES = {"int": "", "unsigned int": "u", "long": "L", "unsigned long": "UL", "long long": "LL"}
_KEYWORDS = """alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern
    false float for goto if inline int long nullptr register restrict return short signed sizeof static struct switch
    true typedef typeof union unsigned void volatile while linux unix i386 errno I"""
_Text = tuple[str, int]


def string_literal(text: str) -> str:
    """Returns a C literal for any text. A question mark is escaped too, since it could start a trigraph."""
    data = text.encode("utf-8", "surrogatepass")
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b"\\?" else f"\\{byte:03o}" for byte in data)
    return '"' + "".join(plain).replace('"', '\\"') + '"'


class ExpressionPrinter:
    """This prints one function's expressions. Every symbol gets a name of its own, unless `spellings` has one."""

    def __init__(self, prefix: str, local_prefix: str = "", spellings: Mapping[Symbol, str] | None = None) -> None:
        #: Starts every name that generated code declares at file scope.
        self.prefix = prefix
        self.local_prefix = local_prefix
        self.names = dict(spellings or {})
        self.taken = dict.fromkeys(_KEYWORDS.split(), 0)
        #: The vector types that need a typedef.
        self.vectors: dict[str, Vector] = {}

    def name(self, symbol: Symbol) -> str:
        if symbol not in self.names:
            stem = re.sub(r"[^A-Za-z0-9]+", "_", symbol.name).strip("_")
            stem = self.local_prefix + (stem if stem[:1].isalpha() and not stem.startswith("pace") else f"v{stem}")
            name = stem
            while name in self.taken:
                self.taken[stem] += 1
                name = f"{stem}_{self.taken[stem]}"
            self.taken[name] = 0
            self.names[symbol] = name
        return self.names[symbol]

    def type(self, kind: Type) -> str:
        if isinstance(kind, Vector):
            name = f"{self.prefix}{kind.element.name.replace('unsigned ', 'u').replace(' ', '')}{kind.lanes}"
            self.vectors[name] = kind
            return name
        if isinstance(kind, Pointer):
            target = self.type(kind.target)
            return target + ("*" if target.endswith("*") else " *")
        return kind.name if isinstance(kind, Int | Float) else "void"

    def declaration(self, symbol: Symbol, qualifier: str = "") -> str:
        kind = self.type(symbol.type)
        return f"{kind}{'' if kind.endswith('*') else ' '}{qualifier}{self.name(symbol)}"

    def text(self, value: Expr | Poly | Cond, at_least: int = 0) -> str:
        """Returns the value's text, in parentheses if it binds less tightly than `at_least`."""
        if isinstance(value, Poly):
            text, precedence = self._poly(value)
        else:
            text, precedence = self._condition(value) if isinstance(value, Cond) else self._expr(value)
        return text if precedence >= at_least else f"({text})"

    def _poly(self, value: Poly) -> _Text:
        text, terms = "", value.ordered_terms()
        for monomial, factor in terms:
            parts = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            sign = (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
            text += sign + " * ".join(parts + [self._atom(atom) for atom in monomial])
        simple = len(terms) == 1 and terms[0][1] > 0 and " * " not in text
        return text or "0", _PRIMARY if simple or not terms else _SUM

    def _atom(self, atom: Atom) -> str:
        match atom:
            case Symbol():
                return self.name(atom)
            case Floor(numerator, divisor):
                return f"{self.prefix}floor({self.text(numerator)}, {divisor})"
            case Extreme(greatest, operands):
                text = self.text(operands[0])
                for operand in operands[1:]:
                    text = f"{self.prefix}{'max' if greatest else 'min'}({text}, {self.text(operand)})"
                return text
            case Pick(condition, then, otherwise):
                return f"({self.text(condition)} ? (long long)({self.text(then)}) : {self.text(otherwise)})"

    def _condition(self, condition: Cond) -> _Text:
        if isinstance(condition, NonNegative | Zero):
            value = condition.value
            left = Poly({monomial: factor for monomial, factor in value.terms.items() if monomial and factor > 0})
            op = "==" if isinstance(condition, Zero) else ">="
            if not left.terms:
                return f"{self.text(-value + value.constant)} {op.replace('>', '<')} {value.constant}", _RELATION
            return f"{self.text(left)} {op} {self.text(left - value)}", _RELATION
        op = "&&" if isinstance(condition, AllOf) else "||"
        empty = "0" if isinstance(condition, AnyOf) else "1"
        return f" {op} ".join(self.text(part, _RELATION) for part in condition.parts) or empty, _PRECEDENCE[op]

    def _cast(self, kind: Type, operand: Expr | Poly) -> _Text:
        return f"({self.type(kind)}){self.text(operand, _UNARY)}", _UNARY

    def _expr(self, expr: Expr) -> _Text:
        match expr:
            case Const(str(literal)):
                return literal, _PRIMARY if re.fullmatch(r"[\w.]+", literal) else 0
            case Const(int(value), kind):
                return self._integer(value, kind)
            case Var(symbol):
                return self.name(symbol), _PRIMARY
            case AddressOf(symbol, kind):
                return f"({self.type(kind)})&{self.name(symbol)}", _UNARY
            case Index(value, Int() as kind) if value.is_constant and kind.lowest <= value.constant <= kind.highest:
                return self._integer(value.constant, kind)
            case Index(value, kind):
                return self._poly(value) if kind == INDEX else self._cast(kind, value)
            case Cast(operand, kind):
                return self._cast(kind, operand)
            case Unary(op, operand):
                return f"{op}{' ' * op.startswith('_')}{self.text(operand, _PRIMARY)}", _UNARY
            case Binary():
                return self._binary(expr)
            case Select(condition, then, otherwise):
                parts = (self.text(part, _RELATION) for part in (condition, then, otherwise))
                return "{} ? {} : {}".format(*parts), _CONDITIONAL
            case Call(name, arguments):
                callee = self.prefix + name[1:] if name.startswith(".") else f"__builtin_{name}"
                return f"{callee}({', '.join(map(self.text, arguments))})", _PRIMARY
            case Offset(pointer, Index(value)) if not value.terms:
                return self._expr(pointer)
            case Offset(pointer, index):
                distance = index.value if isinstance(index, Index) and index.type == INDEX else index
                return f"{self.text(pointer, _SUM)} + {self.text(distance, _PRODUCT)}", _SUM
            case Load(Offset(pointer, Index(value)), kind) if pointer.type == Pointer(kind):
                return f"{self.text(pointer, _PRIMARY)}[{self.text(value)}]", _PRIMARY
            case Load(address, kind):
                # A `void *` may stand for any pointer in memory; a pointer of another type may not.
                read = "void **" if isinstance(kind, Pointer) else self.type(Pointer(kind))
                outer = f"({self.type(kind)})" if isinstance(kind, Pointer) else ""
                return f"{outer}*({read}){self.text(address, _UNARY)}", _UNARY
            case Primitive("masked_load" | "movemask"):
                return self._expr(as_builtin(expr))
            case Primitive("instruction"):
                return self._assembly(expr)
            case Primitive():
                return self._primitive(expr)
        raise AssertionError(f"cannot print {expr}")

    def _integer(self, value: int, kind: Type) -> _Text:
        name = kind.name if isinstance(kind, Int) else ""
        if value == -(1 << 63) or (name == "int" and value == INT.lowest):
            return f"{value + 1}{_SUFFIXES[name]} - 1", _SUM
        if name in _SUFFIXES:
            return f"{value}{_SUFFIXES[name]}", _PRIMARY if value >= 0 else _SUM
        return f"({self.type(kind)}){value}{'ULL' if value > INDEX.highest else ''}", _UNARY

    def _binary(self, expr: Binary) -> _Text:
        precedence = _PRECEDENCE[expr.op]
        left, right = expr.left, expr.right
        # Beside a vector, C broadcasts a scalar by itself.
        if isinstance(right, Primitive) and right.op == "splat":
            right = self._element(right)
        elif isinstance(left, Primitive) and left.op == "splat":
            left = self._element(left)
        # Only sums and products are left to their precedence: readers and compilers ask for the other parentheses.
        floor = precedence if precedence >= _SUM else _UNARY if precedence in (8, 11) else precedence + 1
        chained = isinstance(left, Binary) and left.op == expr.op and expr.op in ("&&", "||")
        floor = _RELATION if expr.op == "||" else floor
        first, second = self.text(left, 0 if chained else floor), self.text(right, max(floor, precedence + 1))
        if isinstance(expr.type, Vector) and precedence == _RELATION:
            return f"({self.type(expr.type)})({first} {expr.op} {second})", _UNARY
        return f"{first} {expr.op} {second}", precedence

    def _element(self, splat: Primitive) -> Expr:
        """Returns the scalar of a broadcast, with the type that C's promotions would take from it."""
        assert isinstance(splat.type, Vector)
        (scalar,) = splat.operands
        keeps_type = splat.type.element.bits >= 32 or isinstance(scalar, Var | Const | Cast)
        return scalar if keeps_type else Cast(scalar, splat.type.element)

    def _assembly(self, expr: Primitive) -> _Text:
        """Prints the value that an instruction leaves in its operand 0."""
        description, *operands = expr.operands
        assert isinstance(description, Const)
        template, output, *constraints = str(description.value).split(";")
        result, pairs = f"{self.prefix}r", zip(constraints, operands, strict=True)
        inputs = ", ".join(f'"{constraint}"({self.text(operand)})' for constraint, operand in pairs)
        statement = f'__asm__("{template}" : "={output}"({result}) : {inputs})'
        return f"__extension__({{ {self.type(expr.type)} {result}; {statement}; {result}; }})", _UNARY

    def _primitive(self, expr: Primitive) -> _Text:
        kind, operands = expr.type, expr.operands
        texts = list(map(self.text, operands))
        parts = ", ".join(texts)
        match expr.op:
            case "splat":
                assert isinstance(kind, Vector)
                # Taking away +0 changes no number, not even -0, and compilers know it.
                return f"{self.text(self._element(expr), _SUM)} - ({self.type(kind)}){{0}}", _SUM
            case "lanes":
                return f"({self.type(kind)}){{{parts}}}", _UNARY
            case "min" | "max":
                # The instruction is exactly `a < b ? a : b`. gcc and clang have different built-ins for it.
                assert isinstance(kind, Vector)
                name = f"v{expr.op}p{'s' if kind.element.bits == 32 else 'd'}"
                return self._assembly(instruction(name, kind, operands, "vvv"))
            case "opaque" | "pinned":
                result, volatile = f"{self.prefix}r", " __volatile__" * (expr.op == "pinned")
                start = f"{self.type(kind)} {result} = {texts[0]}"
                assert isinstance(operands[1], Const)
                barrier = f'__asm__{volatile}("" : {operands[1].value}({result}))'
                return f"__extension__({{ {start}; {barrier}; {result}; }})", _UNARY
            case "widen":
                assert isinstance(kind, Vector)
                return f"({self.type(kind)}){{{', '.join(f'{parts}[{n}]' for n in range(kind.lanes))}}}", _UNARY
            case "address":
                assert isinstance(operands[0], Load)
                return f"{self.prefix}address({self.text(operands[0].address)})", _PRIMARY
            case "lane":
                return f"{self.text(operands[0], _PRIMARY)}[{expr.lanes[0]}]", _PRIMARY
            case "shuffle":
                return f"__builtin_shufflevector({parts}, {', '.join(map(str, expr.lanes))})", _PRIMARY
            case "pick":
                pair, count = f"{self.prefix}pair", vector_type(operands[0]).lanes
                picks = ", ".join(f"{pair}[{number // count}][{number % count}]" for number in expr.lanes)
                both = f"{self.type(operands[0].type)} {pair}[] = {{{parts}}}"
                return f"__extension__({{ {both}; ({self.type(kind)}){{{picks}}}; }})", _UNARY
            case "convert":
                return f"__builtin_convertvector({parts}, {self.type(kind)})", _PRIMARY
            case "bits" if isinstance(kind, Vector):
                return self._cast(kind, operands[0])
            case "bits":
                return f"((union {{ {self.type(operands[0].type)} a; {self.type(kind)} b; }}){{{parts}}}).b", _PRIMARY
        raise AssertionError(f"cannot print {expr}")
