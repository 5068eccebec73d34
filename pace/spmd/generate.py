"""This module writes the C for a loop that is to run in vectors or in threads."""

from __future__ import annotations

import re
from typing import Protocol

from pace.ir.effects import declared
from pace.ir.expr import Var
from pace.ir.loops import Branch, CallStatement
from pace.ir.reasons import Why
from pace.ir.source import Declined, Loop
from pace.ir.types import INT, Symbol
from pace.scop.context import FunctionContext
from pace.spmd import hazards
from pace.spmd.kernel import Kernel
from pace.spmd.pipeline import Decision, Options
from pace.spmd.site import call_site
from pace.spmd.threads import functions_of
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.instrumentation import Instrumentation
from pace.tao.emit.printer import print_function, print_typedefs
from pace.tao.emit.resumed import ResumedLoop, print_resumed_loop
from pace.tao.emit.site import FastPath, Scope, trace


class Probes(Protocol):
    """This is what a profile adds to a call site."""

    def note(self, reason: str) -> CallStatement:
        """Returns the call that records why the original runs or, for "", that the vectors do."""

    def instrumentation(self, stem: str) -> Instrumentation: ...


def generate_code(
    name: str, source: Loop, context: FunctionContext, decision: Decision, options: Options, probes: Probes | None
) -> tuple[str, FastPath]:
    """Returns the C before the loop, and that around what follows its first clause. Raises `Declined`."""
    loop, stem, prefix = decision.loop, name.replace(".", "_"), options.prefix
    kernels = {f"{stem}_vectors" + f"_{unit.name}" * bool(at): unit for at, unit in enumerate(decision.gains)}
    team, counted = decision.team, decision.gains.values() or filter(None, [decision.team])
    misses = None if options.is_eager else Symbol("misses", INT)
    least_count = 1 if options.is_eager else max(gain.least_count for gain in counted)
    foldable = list(hazards.foldable_products(loop.iteration, [*loop.invariants, *loop.phases.nodes]))
    site = call_site(loop, kernels, least_count, team and (f"{stem}_threads", team), misses, foldable, options.share)
    own = {symbol: symbol.name for symbol in declared(source.start) if symbol in context.function.spellings}
    visible, wholes = context.spellings_at(source), loop.iteration.parts.wholes.items()
    outer = {
        symbol: visible[symbol]
        for symbol in (*site.named, *(whole for _, (_, whole) in wholes))
        if symbol in visible and set(own.values()).isdisjoint(re.findall(r"[\w$]+", visible[symbol]))
    }
    spellings, objects = outer | {symbol: context.function.spellings[symbol] for symbol in own}, loop.iteration.objects
    spellings |= {part: f"({op} {spellings[whole]})" for part, (op, whole) in wholes if whole in spellings}
    if hidden := next((symbol for symbol in site.named if symbol not in spellings and symbol not in objects), None):
        raise Declined(Why.UNNAMED_INPUT(hidden.name), source.location)
    statics = {symbol: objects[symbol] for symbol in site.named if symbol not in spellings}
    functions, typedefs = list[str](), list[str]()
    balances = {unit: None if options.is_eager else gain.balance for unit, gain in decision.gains.items()}
    built = [(Kernel(loop, unit, balances[unit]).function(kernel), unit) for kernel, unit in kernels.items()]
    for function, unit in built + (
        functions_of(f"{stem}_threads", loop, team, team.unit or options.unit) if team else []
    ):
        printer = ExpressionPrinter(prefix)
        functions += print_function(function, printer, unit)
        typedefs += print_typedefs(printer.vectors)
    scope = Scope(name, context.function.start, {s: spellings[s] for s in site.named if s in spellings}, statics)
    code = (*site.code, *[trace(name, site.done)] * options.is_traced)
    code += (Branch(Var(site.done), (probes.note(""),)),) if probes else ()
    added = [probes.instrumentation(stem)] if probes else []
    resumed = ResumedLoop(code, bool(source.start), loop.iteration.graph.has_exits, misses, options.share, added)
    return print_resumed_loop(scope, resumed, prefix, options.unit, typedefs, functions)
