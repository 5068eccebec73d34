"""This module lowers calls. Some library functions and built-ins become expressions; the rest become `Invoke`.

A struct is passed as its scalars, one by one. One that is returned is stored through an extra first argument.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.aggregates import fresh_object, is_moved_whole, scalars
from pace.cfront.arithmetic import complex_of, convert, promote, select, unsupported
from pace.cfront.context import Context
from pace.cfront.parser import Node, Unsupported
from pace.cfront.scope import Callee, Signature, Unknown
from pace.cfront.sequencing import in_any_order
from pace.ir import libm
from pace.ir.expr import Call, Const, Expr, Load, Unary, walk
from pace.ir.reasons import Construct, Why
from pace.ir.source import Declined, Invoke
from pace.ir.types import DOUBLE, FLOAT, INT, VOID, ArrayOf, Float, Int, Pointer, Record, Type, Void

#: This is the value of a void expression.
NOTHING = Const(0, VOID)
_ABSOLUTE = {"abs": "int", "labs": "long", "llabs": "long long"}
_COUNTS_BITS = re.compile("(?:popcount|clz|ctz|ffs)(l?l?)")
_PARTS = {"creal": "__real", "cimag": "__imag"}
_OF_COMPLEX = frozenset({*_PARTS, "cabs", "conj"})
#: `abs` uses its operand three times; a larger one than this is held in a temporary.
_REPEATED_NODES = 64
_Lower = Callable[[Node], Expr]


def call(context: Context, node: Node, value: _Lower, operand: _Lower, wanted: bool) -> Expr:
    """Lowers a call. `value` lowers a scalar expression, and `operand` one that may be a struct."""
    environment = context.environment
    name = node.name.name if isinstance(node.name, c_ast.ID) else ""
    nodes = node.args.exprs if node.args else []
    callee = context.scope.lookup(name)
    builtin = name.startswith("__builtin_") and name not in environment.defined
    if builtin and (found := _builtin(context, name, nodes, value)):
        return found
    plain = name.removeprefix("__builtin_")
    library = _library(context, plain) if environment.target.builtins and plain not in environment.defined else None
    if libm.family(plain) == "cabs" and plain.replace("cabs", "hypot") in environment.defined:
        library = None  # It is lowered to a call that would reach the file's own function.
    declared_so = isinstance(callee, Callee) and callee.signature == library and not callee.attributes
    if library and (builtin or declared_so) and len(nodes) == len(library.parameters or ()):
        return _library_call(context, plain, library.result, _arguments(context, library, nodes, value, operand))
    if builtin and environment.details and (counting := _COUNTS_BITS.fullmatch(plain)):
        width = ("int", "long", "long long")[len(counting[1])]
        callee = Callee(Signature(INT, (environment.arithmetic.integer(width, False),)))
    through: tuple[Expr, ...] = ()
    if not isinstance(callee, Callee) and (details := environment.details):
        is_starred = isinstance(node.name, c_ast.UnaryOp) and node.name.op == "*"
        pointer = value(node.name.expr if is_starred else node.name)
        if isinstance(pointer.type, Pointer) and isinstance(target := pointer.type.target, Record):
            name, callee, through = "", Callee(details.signatures[target.tag]), (pointer,)
    if not isinstance(callee, Callee):
        named = name and (callee is None or isinstance(callee, Unknown)) and name[0] != "@"
        raise Unsupported(Construct.UNKNOWN_CALL(name) if named else Construct.INDIRECT_CALL())
    if "returns_twice" in callee.attributes:
        raise Declined(Why.RETURNS_TWICE(name), context.location)
    arguments = _arguments(context, callee.signature, nodes, value, operand)
    kind = environment.layouts.complete(callee.signature.result)
    if isinstance(kind, Record) and kind.size:
        returned = fresh_object(context, kind, name)
        context.block.append(Invoke(None, name, (*through, returned.address, *arguments), context.location))
        return returned
    if not wanted or isinstance(kind, Void):
        context.block.append(Invoke(None, name, through + arguments, context.location))
        return NOTHING
    if not isinstance(kind, Int | Float | Pointer):
        raise unsupported(kind)
    result = context.temporary(kind, name)
    context.block.append(Invoke(result.symbol, name, through + arguments, context.location))
    return result


def _arguments(
    context: Context, signature: Signature, nodes: list[Node], value: _Lower, operand: _Lower
) -> tuple[Expr, ...]:
    # C leaves the order open; this is the one that the native compiler takes.
    target = context.environment.target
    step = -1 if target.compiler == "gcc" and target.architecture in ("x86_64", "i386") else 1
    kinds = [context.environment.layouts.complete(kind) for kind in signature.parameters or ()]
    structs = {at for at, kind in enumerate(kinds) if isinstance(kind, Record)}
    lowerings = [partial(operand if at in structs else value, node) for at, node in enumerate(nodes)]
    values = in_any_order(context, lowerings[::step])[::step]
    fixed = [part for argument, kind in zip(values, kinds, strict=False) for part in _passed(context, argument, kind)]
    rest = [convert(extra, DOUBLE) if extra.type == FLOAT else promote(extra) for extra in values[len(kinds) :]]
    return (*fixed, *rest)


def _passed(context: Context, argument: Expr, kind: Type) -> Sequence[Expr]:
    if isinstance(kind, Record):
        if not isinstance(argument, Load) or argument.type != kind:
            raise unsupported(kind)
        return [argument.address] if is_moved_whole(context, kind) else scalars(context.environment.layouts, argument)
    return [argument if isinstance(argument.type, Pointer) and _fits(argument.type, kind) else convert(argument, kind)]


def _fits(given: Type, wanted: Type) -> bool:
    """Returns whether the types are the same but for the extents that a prototype leaves open."""
    if isinstance(given, Pointer) and isinstance(wanted, Pointer):
        return _fits(given.target, wanted.target)
    if isinstance(given, ArrayOf) and isinstance(wanted, ArrayOf):
        return wanted.extent in (None, given.extent) and _fits(given.element, wanted.element)
    return given == wanted


def _library(context: Context, name: str) -> Signature | None:
    if name in _ABSOLUTE:
        integer = context.environment.arithmetic.integer(_ABSOLUTE[name], True)
        return Signature(integer, (integer,))
    family = libm.family(name)
    real = DOUBLE if family == name else FLOAT
    if family in _OF_COMPLEX:
        return Signature(complex_of(real) if family == "conj" else real, (complex_of(real),))
    if family in libm.REAL_FUNCTIONS:
        return Signature(real, (real,) * libm.REAL_FUNCTIONS[family][0])
    return None


def _library_call(context: Context, name: str, kind: Type, arguments: tuple[Expr, ...]) -> Expr:
    arithmetic, first = context.environment.arithmetic, arguments[0]
    if name in _ABSOLUTE:
        first = _repeatable(context, first)
        return select(arithmetic.binary("<", first, Const(0, INT)), arithmetic.unary("-", first), first)
    if libm.family(name) in _PARTS:
        return arithmetic.unary(_PARTS[libm.family(name)], first)
    if libm.family(name) == "conj":
        return Unary("~", first, kind)
    if libm.family(name) == "cabs":
        first = _repeatable(context, first)
        return Call(name.replace("cabs", "hypot"), tuple(arithmetic.unary(op, first) for op in _PARTS.values()), kind)
    return Call(name, arguments, kind)


def _repeatable(context: Context, value: Expr) -> Expr:
    return context.hold(value) if next(islice(walk(value), _REPEATED_NODES, None), None) else value


def _builtin(context: Context, name: str, nodes: list[Node], value: _Lower) -> Expr | None:
    arithmetic = context.environment.arithmetic
    plain = name.removeprefix("__builtin_")
    if plain in ("expect", "expect_with_probability", "assume_aligned") and nodes:
        first, *_ = [value(node) for node in nodes]
        return convert(first, Pointer(VOID) if plain == "assume_aligned" else arithmetic.integer("long", True))
    if plain == "isnan" and len(nodes) == 1:
        tested = _repeatable(context, value(nodes[0]))
        return arithmetic.binary("!=", tested, tested)
    for suffix, kind in (("", DOUBLE), ("f", FLOAT), ("l", arithmetic.long_double)):
        if plain in (f"inf{suffix}", f"huge_val{suffix}") and not nodes:
            return Const(f"__builtin_inf{suffix}()", kind)
        if plain == f"nan{suffix}" and len(nodes) == 1 and isinstance(nodes[0], c_ast.Constant):
            where: Node = nodes[0].coord
            if context.tokens.words[where.line : where.column] == ['""']:
                return Const(f'{name}("")', kind)
    return None
