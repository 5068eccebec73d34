"""The call site, in the user's function, reads a nest's inputs, turns small problems away, and calls the guard."""

from __future__ import annotations

from pace.ir.expr import (
    AddressOf,
    Assign,
    Call,
    Cast,
    Const,
    Expr,
    Load,
    Var,
    symbols,
    walk,
)
from pace.ir.loops import Block, Branch, CallStatement, Code, Node
from pace.ir.nest import Input, Nest
from pace.ir.poly import TRUE, Cond, all_of, condition_symbols, conjuncts, tightest
from pace.ir.types import BYTE, INDEX, INT, VOID, Int, Pointer, Symbol
from pace.pao.codegen.guard import within_limit
from pace.pao.codegen.hooks import Probes
from pace.pao.cost.profitability import ProfitabilityCheck
from pace.pao.model.polyhedral import Model
from pace.tao.emit.printer import CFunction

_BYTES = Pointer(BYTE)


def call_site(model: Model, check: ProfitabilityCheck, call: Code, probes: Probes | None) -> Code:
    """Returns the code that leads to `call`.

    Each test is made as soon as its inputs are known, and plain variables are read first.
    Probes are to see small sizes too, so with them the tests of profit come last.
    """
    nest = model.nest
    waiting = [*conjuncts(TRUE if probes else check.sizes), *conjuncts(model.context)]
    steps: list[Assign | CallStatement | Cond | Expr] = []
    known: set[Symbol] = set()
    limits: list[Cond] = []

    def test(*more: Cond) -> None:
        ready = [part for part in waiting if condition_symbols(part) <= known]
        steps.append(tightest(all_of(*limits, *ready, *more)))
        limits.clear()
        waiting[:] = [part for part in waiting if part not in ready]

    given_symbols = {given.symbol for given in nest.inputs}
    for given in sorted(nest.inputs, key=lambda given: not _is_plain(given, given_symbols)):
        if not _is_plain(given, given_symbols):
            test(given.requires)
        source, kind = given.value.type, given.symbol.type
        steps.append(Assign(Var(given.symbol), given.value if source == kind else Cast(given.value, kind)))
        known.add(given.symbol)
        limits += [within_limit(given.symbol, source)] if kind == INDEX and isinstance(source, Int) else []
    test()
    if probes:
        too_small = [probes.note("it is too small for the fast path to pay")] if call else []
        steps += [*probes.observe_sizes(), *too_small, tightest(check.sizes)]
    steps += [check.rest] if check.rest else []
    if nest.tests and call:
        steps += [probes.note("a call of libm could give another result in the fast path")] if probes else []
        steps += nest.tests
    code = call
    for step in reversed(steps):
        if isinstance(step, Assign):
            code = (Block((step,)), *code)
        elif isinstance(step, CallStatement):
            code = (step, *code)
        elif step != TRUE:
            # Only tiny problems would notice the test, so the native compiler is to favour them.
            code = (Branch(step, code, unlikely=True),)
    return code


def _is_plain(given: Input, inputs: set[Symbol]) -> bool:
    harmless = all(isinstance(node, Var | Const | Cast) for node in walk(given.value))
    return harmless and given.requires == TRUE and inputs.isdisjoint(symbols(given.value))


def guard_call(nest: Nest, guard: CFunction, loaded: dict[Symbol, Load], done: Symbol) -> Code:
    """Returns the call of the guard, with copies of the user's scalars going in, and the live-outs coming back."""
    passed: dict[Symbol, Expr] = {symbol: Cast(load.address, _BYTES) for symbol, load in loaded.items()}
    before, after = [], []
    for result in nest.live_scalars:
        assert result.cell.base
        copy, variable = Symbol(result.variable.name, result.cell.element), Var(result.variable)
        before.append(Assign(Var(copy), variable if result.copy_in else Const(0, INT)))
        passed[result.cell.base] = AddressOf(copy, result.cell.base.type)
        after += [Assign(variable, Var(copy))] * result.copy_out
    for live_out in nest.exit_values:
        value = Cast(live_out.value, Pointer(VOID)) if isinstance(live_out.variable.type, Pointer) else live_out.value
        after.append(Assign(Var(live_out.variable), value))
    call = Call(f".{guard.name}", tuple(passed.get(symbol, Var(symbol)) for symbol in guard.parameters), INT)
    finish: list[Node] = [Branch(Var(done), (Block(tuple(after)),))] if after else []
    return (Block((*before, Assign(Var(done), call))), *finish)
