"""This module makes a version of a nest into functions that are compiled for its vector unit."""

from __future__ import annotations

from typing import NamedTuple

from pace.ir import libm
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    IfThen,
    Load,
    Select,
    Var,
    evaluated,
    map_children,
    map_instructions,
    reads,
    writes,
)
from pace.ir.loops import THREAD, Block, CallStatement, Code, For, Node, instructions, map_blocks, map_bodies
from pace.ir.nest import Team
from pace.ir.types import BYTE, INDEX, INT, VOID, Pointer, Symbol
from pace.pao.codegen.version import Version
from pace.pao.model.polyhedral import Model
from pace.support.records import replace
from pace.tao.emit.expressions import ExpressionPrinter, string_literal
from pace.tao.emit.printer import CFunction, free_symbols, print_function, print_typedefs
from pace.tao.lower import lower
from pace.tao.memory import surely_evaluated

_BYTES = Pointer(BYTE)


class Kernel(NamedTuple):
    """A kernel is a version as C text, with the call that runs it."""

    call: CallStatement
    lines: list[str]
    typedefs: list[str]


def kernel_of(name: str, model: Model, version: Version, prefix: str) -> Kernel:
    """Has the TAO lower the version's loops, and print them as a function of this name."""
    unit, printer = version.unit, ExpressionPrinter(prefix)
    function, arguments = _function(name, version, model.nest.team)
    parts = _outline_threads(function) if unit.target.compiler == "clang" and unit.extra_features else [function]
    lines = [line for part in parts for line in print_function(part, printer, unit)]
    call = CallStatement(Call(f".{function.name}", _never_null(model, arguments), VOID))
    return Kernel(call, lines, print_typedefs(printer.vectors))


def _function(name: str, version: Version, team: Team | None) -> tuple[CFunction, tuple[Expr, ...]]:
    """Returns the function, which takes each base pointer with the type that it uses, and the arguments to pass."""
    typed: dict[Expr, Symbol] = {}

    def retype(expr: Expr) -> Expr:
        if isinstance(expr, Cast) and isinstance(expr.operand, Var) and isinstance(expr.type, Pointer):
            return Var(typed.setdefault(expr, Symbol(expr.operand.symbol.name, expr.type)))
        return map_children(expr, retype)

    def rescheduled(code: Code) -> Code:
        inner = (map_bodies(node, rescheduled) for node in code)
        return tuple(
            replace(n, parallel=version.omp_schedule) if isinstance(n, For) and n.parallel else n for n in inner
        )

    lowered = version.finish(lower(version.code, version.unit))
    body = map_blocks(lowered, lambda block: Block(map_instructions(block.instructions, retype)))
    body = rescheduled(body) if version.omp_schedule else body
    if team is None and version.unit.target.math_errno:
        body = _with_errno_shared(body)
    if THREAD in free_symbols(body):
        body = (Block((Assign(Var(THREAD), Const(0, INDEX)),)), *body)
    parameters = free_symbols(body)
    passed = {symbol: cast for cast, symbol in typed.items()}
    kernel = CFunction(name, VOID, tuple(parameters), body, True, version.native, team)
    return kernel, tuple(passed.get(p, Var(p)) for p in parameters)


def _never_null(model: Model, arguments: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """Replaces a null base of an array that the source may never touch by a pointer to an empty string.

    A masked access forms its address even if no lane is on, and C allows no arithmetic on a null pointer.
    """
    sure = (node for statement in model.statements for node in surely_evaluated(statement.body))
    used = (element for statement in model.statements for element in reads(statement.body) + writes(statement.body))
    optional = {e.array.base for e in used if not e.array.owned} - {
        e.array.base for e in sure if isinstance(e, Element)
    }

    def change(expr: Expr) -> Expr:
        if isinstance(expr, Var) and expr.symbol in optional:
            return Select(expr, expr, Cast(Const(string_literal(""), _BYTES), expr.type), expr.type)
        return map_children(expr, change)

    return tuple(map(change, arguments))


def _outline_threads(kernel: CFunction) -> list[CFunction]:
    """Makes a function of each parallel loop's body, which clang would compile without the kernel's `target`."""
    parts: list[CFunction] = []

    def outlined(node: Node) -> Node:
        if not isinstance(node, For) or not node.parallel:
            return map_bodies(node, lambda block: tuple(map(outlined, block)))
        name, parameters = f"{kernel.name}_{len(parts) + 1}", tuple(free_symbols(node.body))
        parts.append(replace(kernel, name=name, parameters=parameters, body=node.body))
        return replace(node, body=(CallStatement(Call(f".{name}", tuple(map(Var, parameters)), VOID)),))

    whole = replace(kernel, body=tuple(map(outlined, kernel.body)))
    return [*parts, whole]


def _with_errno_shared(code: Code) -> Code:
    """Makes each thread copy its own `errno` to the caller's, which the source would have set.

    Calls that can leave different values are never run in parallel, so it does not matter which thread stores last.
    """
    place = Call(".errno", (), Pointer(INT))
    callers, own = Var(Symbol("callers_errno", Pointer(INT))), Load(place, INT)
    clear = IfThen(Var(THREAD), (Assign(own, Const(0, INT)),))
    hand_over = IfThen(Binary("&&", Var(THREAD), own, INT), (Assign(Load(callers, INT), own),))

    def sets_errno(block: Code) -> bool:
        names = {libm.family(node.name) for node in evaluated(instructions(block)) if isinstance(node, Call)}
        return any(map(libm.errors, names & libm.REAL_FUNCTIONS.keys()))

    def change(block: Code) -> Code:
        return tuple(
            replace(node, body=(Block((clear,)), *node.body, Block((hand_over,))))
            if isinstance(node, For) and node.parallel and sets_errno(node.body)
            else map_bodies(node, change)
            for node in block
        )

    changed = change(code)
    return code if changed == code else (Block((Assign(callers, place),)), *changed)
