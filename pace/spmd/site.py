"""The call site runs the kernel after the first clause of the user's loop, and leaves the rest to that loop.

    for (i = 0; i < n; i++) BODY      =>      for (i = 0; 1;) { i += kernel(n - i); for (; i < n; i++) BODY break; }

A kernel that keeps stopping early or losing only costs time, so the site counts such calls, and gives up after many.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pace.ir.expr import AddressOf, Call, Cast, Const, Expr, Select, Unary, Var
from pace.ir.loops import CallStatement, Code
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.spmd.graph import WORD, Node, needed_by
from pace.spmd.hazards import longest_foldable
from pace.spmd.kernel import advanced, computed
from pace.spmd.loop import VectorLoop
from pace.spmd.threads import Team
from pace.spmd.writer import Writer, binary, cast, number
from pace.tao.emit.resumed import Share
from pace.tao.isa import VectorUnit


class Site(NamedTuple):
    """A site is code that sets `done`, and that names these variables and objects of the user's."""

    code: Code
    done: Symbol
    named: tuple[Symbol, ...]


def call_site(
    loop: VectorLoop,
    kernels: Mapping[str, VectorUnit],
    least_count: int,
    threaded: tuple[str, Team] | None,
    misses: Symbol | None,
    foldable: Sequence[Sequence[Node]],
    share: Share | None,
) -> Site:
    """The first of the `kernels` that the CPU can run is called, unless all of some `foldable` nodes are constants."""
    writer, iteration, done = Writer(), loop.iteration, Var(Symbol("done"))
    inductions = [one for one in iteration.inductions if isinstance(one.place, Symbol)]
    moving = [node for one in inductions for node in (one.start, one.step) if node]
    passed = [node for node in loop.invariants if node.op == "input"]
    used = needed_by([iteration.count, *passed, *moving, *(node for group in foldable for node in group)])
    inputs = [node for node in iteration.graph.nodes if node in used and node.op == "input"]
    values: dict[Node, Expr] = {node: Cast(node.detail, node.type) for node in inputs}
    writer.assign(done, number(0))
    if share:
        (counter,) = (one for one in inductions if one.place is share.counter)
        assert counter.step
        computed(writer, [counter.step], values)
        back = binary("*", cast(binary("-", Var(share.left), 1), WORD), values[counter.step])
        _assign(writer, share.counter, binary("-", Var(share.last), back))
    computed(writer, [iteration.count], values)
    failures = AddressOf(misses, Pointer(INT)) if misses else None
    test = binary(">=", values[iteration.count], least_count)
    if longest := longest_foldable(iteration, loop.phases.nodes):
        is_unknown = binary("==", Call("constant_p", (values[iteration.count],), INT), 0)
        test = binary("&&", test, binary("||", binary(">", values[iteration.count], longest), is_unknown))
    test = binary("&&", test, Call(".is_hopeful", (failures,), INT)) if failures else test
    for group in foldable:
        known = [Call("constant_p", (values[node],), INT) for node in group if node in inputs]
        test = binary("&&", test, binary("<", _sum(known), len(known))) if known else test
    # A long loop does not notice a jump, but one of two iterations does.
    with writer.branch(test, unlikely=True):
        computed(writer, [*moving, *(one.start for one in loop.variables)], values)
        results = [writer.variable(values[one.start], "result") for one in loop.variables]
        arguments = (values[iteration.count], *(values[node] for node in passed), *map(_address, results))
        call: Expr = number(0)
        for name, unit in reversed(list(kernels.items())):
            own = Call(f".{name}", arguments, INDEX)
            call = Select(_runs(unit), own, call, INDEX) if unit.extra_features else own
        if threaded:
            name, team = threaded
            is_long = binary(">=", values[iteration.count], team.least_count)
            with writer.branch(binary("&&", is_long, _runs(team.unit)) if team.unit else is_long):
                writer.assign(done, Call(f".{name}", arguments, INDEX))
        writer.assign(done, Select(done, done, call, INDEX) if threaded else call)
        if failures:
            writer.code.append(CallStatement(Call(".note_progress", (failures, binary("/", done, least_count)), VOID)))
            writer.assign(done, Select(binary("<", done, 0), Unary("~", done, INDEX), done, INDEX))
        with writer.branch(done):
            ends = [*results, *(writer.variable(advanced(one, values, done), "next") for one in inductions)]
            for one, end in zip((*loop.variables, *inductions), ends, strict=True):
                assert isinstance(one.place, Symbol)
                _assign(writer, one.place, end)
            if share:
                writer.assign(Var(share.left), binary("-", Var(share.left), done))
    named = [node.detail.symbol for node in inputs] + [one.place for one in (*loop.variables, *inductions)]
    generated = (share.left,) if share else ()
    return Site(tuple(writer.code), done.symbol, tuple(one for one in dict.fromkeys(named) if one not in generated))


def _runs(unit: VectorUnit) -> Expr:
    return binary(">=", Call(".vector_bytes", (), INT), unit.bytes) if unit.extra_features else number(1, INT)


def _assign(writer: Writer, variable: Symbol, value: Expr) -> None:
    writer.assign(Var(variable), cast(value, Pointer(VOID) if isinstance(variable.type, Pointer) else variable.type))


def _address(variable: Var) -> Expr:
    return AddressOf(variable.symbol, Pointer(variable.type))


def _sum(terms: Sequence[Expr]) -> Expr:
    return binary("+", terms[0], _sum(terms[1:])) if terms else Const(0, INT)
