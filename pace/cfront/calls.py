"""Calls: the library functions and built-ins that have a meaning in the IR, and `Invoke` for the rest."""

from collections.abc import Callable
from itertools import islice

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.arithmetic import complex_of, convert, promote, select, unsupported
from pace.cfront.context import Context
from pace.cfront.phrases import Node, Unsupported
from pace.cfront.scope import Callee, Signature, Unknown
from pace.ir import libm
from pace.ir.expr import Call, Const, Expr, walk
from pace.ir.source import Declined, Invoke
from pace.ir.types import DOUBLE, FLOAT, INT, VOID, ArrayOf, Float, Int, Pointer, Type, Void

#: The value of a void expression.
NOTHING = Const(0, VOID)
_ABSOLUTE = {"abs": "int", "labs": "long", "llabs": "long long"}
_PARTS = {"creal": "__real", "cimag": "__imag"}
#: `abs` uses its operand three times; a larger one than this is held in a temporary.
_REPEATED_NODES = 64


def call(context: Context, node: Node, value: Callable[[Node], Expr], wanted: bool) -> Expr:
    environment = context.environment
    name = node.name.name if isinstance(node.name, c_ast.ID) else ""
    nodes = node.args.exprs if node.args else []
    callee = context.scope.lookup(name)
    builtin = name.startswith("__builtin_") and name not in environment.defined
    if builtin and (found := _builtin(context, name, nodes, value)):
        return found
    plain = name.removeprefix("__builtin_")
    library = _library(context, plain) if environment.target.builtins and plain not in environment.defined else None
    declared_so = isinstance(callee, Callee) and callee.signature == library and not callee.attributes
    if library and (builtin or declared_so) and len(nodes) == len(library.parameters or ()):
        return _library_call(context, plain, library.result, _arguments(context, library, nodes, value))
    if not isinstance(callee, Callee):
        named = name and (callee is None or isinstance(callee, Unknown)) and name[0] != "@"
        raise Unsupported(f"a call of {name}" if named else "a call through a pointer")
    if "returns_twice" in callee.attributes:
        raise Declined(f"the function calls {name}, which returns twice", context.location)
    arguments = _arguments(context, callee.signature, nodes, value)
    kind = environment.layouts.complete(callee.signature.result)
    if not wanted or isinstance(kind, Void):
        context.block.append(Invoke(None, name, arguments, context.location))
        return NOTHING
    if not isinstance(kind, Int | Float | Pointer):
        raise unsupported(kind)
    result = context.temporary(kind, name)
    context.block.append(Invoke(result.symbol, name, arguments, context.location))
    return result


def _arguments(
    context: Context, signature: Signature, nodes: list[Node], value: Callable[[Node], Expr]
) -> tuple[Expr, ...]:
    # C leaves the order open; this is the one that the native compiler takes.
    target = context.environment.target
    step = -1 if target.compiler == "gcc" and target.architecture in ("x86_64", "i386") else 1
    values = [value(node) for node in nodes[::step]][::step]
    kinds = [context.environment.layouts.complete(kind) for kind in signature.parameters or ()]
    fixed = [_passed(argument, kind) for argument, kind in zip(values, kinds, strict=False)]
    rest = [convert(extra, DOUBLE) if extra.type == FLOAT else promote(extra) for extra in values[len(kinds) :]]
    return (*fixed, *rest)


def _passed(argument: Expr, kind: Type) -> Expr:
    return argument if isinstance(argument.type, Pointer) and _fits(argument.type, kind) else convert(argument, kind)


def _fits(given: Type, wanted: Type) -> bool:
    """Whether the types are the same but for the extents that a prototype leaves open."""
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
    if family in _PARTS:
        return Signature(real, (complex_of(real),))
    if family in libm.REAL_FUNCTIONS:
        return Signature(real, (real,) * libm.REAL_FUNCTIONS[family][0])
    return None


def _library_call(context: Context, name: str, kind: Type, arguments: tuple[Expr, ...]) -> Expr:
    arithmetic, first = context.environment.arithmetic, arguments[0]
    if name in _ABSOLUTE:
        if next(islice(walk(first), _REPEATED_NODES, None), None):
            first = context.hold(first)
        return select(arithmetic.binary("<", first, Const(0, INT)), arithmetic.unary("-", first), first)
    if libm.family(name) in _PARTS:
        return arithmetic.unary(_PARTS[libm.family(name)], first)
    return Call(name, arguments, kind)


def _builtin(context: Context, name: str, nodes: list[Node], value: Callable[[Node], Expr]) -> Expr | None:
    arithmetic = context.environment.arithmetic
    plain = name.removeprefix("__builtin_")
    if plain in ("expect", "expect_with_probability", "assume_aligned") and nodes:
        first, *_ = [value(node) for node in nodes]
        return convert(first, Pointer(VOID) if plain == "assume_aligned" else arithmetic.integer("long", True))
    for suffix, kind in (("", DOUBLE), ("f", FLOAT), ("l", arithmetic.long_double)):
        if plain in (f"inf{suffix}", f"huge_val{suffix}") and not nodes:
            return Const(f"__builtin_inf{suffix}()", kind)
        if plain == f"nan{suffix}" and len(nodes) == 1 and isinstance(nodes[0], c_ast.Constant):
            where: Node = nodes[0].coord
            if context.tokens.words[where.line : where.column] == ['""']:
                return Const(f'{name}("")', kind)
    return None
