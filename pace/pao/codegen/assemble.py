"""This module puts a nest's fast path together from its versions.

The *call site* stands in the user's function. It reads the inputs, turns small problems away, and calls the guard.
The *guard* is a function that tests the CPU, the assumptions and overlap, and ends in the *dispatcher*, which picks a
version. Each version's loops are a *kernel*, a function that is compiled for its vector unit. If any test fails, the
guard returns 0 and the original nest runs.
"""

from __future__ import annotations

from collections.abc import Sequence

from pace.ir.expr import AddressOf, Binary, Load, Var, certain, origin, walk
from pace.ir.loops import Branch, Code
from pace.ir.nest import Nest
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import BYTE, INT, Float, Int, Pointer, Symbol
from pace.pao.codegen.dispatch import dispatcher, lacks
from pace.pao.codegen.guard import ByteRange, Guard, before_each_fallback, fall_back
from pace.pao.codegen.hooks import Probes, Selector
from pace.pao.codegen.kernel import kernel_of
from pace.pao.codegen.rows import rule_out_row_overlap
from pace.pao.codegen.site import call_site, guard_call
from pace.pao.codegen.version import Version
from pace.pao.codegen.zeros import scan_for_negative_zero
from pace.pao.cost.profitability import ProfitabilityCheck
from pace.pao.model.polyhedral import Model
from pace.pao.options import NestOptions
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.printer import CFunction, free_symbols, print_function
from pace.tao.emit.site import FastPath, print_fast_path, stem_of, trace
from pace.tao.isa import VectorUnit
from pace.tao.scalar.addresses import lower_addresses


def assemble(
    model: Model,
    versions: Sequence[Version],
    check: ProfitabilityCheck,
    options: NestOptions,
    selector: Selector | None = None,
    probes: Probes | None = None,
) -> FastPath:
    """Returns the C of a nest with these versions, among which are all of the selector's."""
    nest, prefix, stem, unit = model.nest, options.prefix, stem_of(model.nest), options.unit
    kernels = {version: kernel_of(f"{stem}_kernel{version.suffix}", model, version, prefix) for version in versions}
    loaded = _loaded_inputs(nest)
    tests = _tests(model, loaded, min((version.unit for version in versions), key=lambda one: one.bytes))
    calls = {version: kernel.call for version, kernel in kernels.items()}
    dispatch = dispatcher(model, calls, check, options.plan.most_threads, selector, probes)
    body = lower_addresses((*tests, *dispatch), unit.machine.line_bytes, unit.machine.costs)
    if probes:
        body = before_each_fallback(body, lambda fallback: probes.note(fallback.reason))
    guard, done = CFunction(f"{stem}_guard", INT, tuple(free_symbols(body)), body), Symbol("done", INT)
    functions = [line for kernel in kernels.values() for line in kernel.lines]
    functions += print_function(guard, ExpressionPrinter(prefix), unit)
    site = call_site(model, check, guard_call(nest, guard, loaded, done), probes)
    site += (trace(nest.name, done),) * options.trace
    typedefs = [line for kernel in kernels.values() for line in kernel.typedefs]
    added = [hook.instrumentation(stem) for hook in (probes, selector) if hook]
    return print_fast_path(nest, site, done, added, prefix, unit, typedefs, functions)


def only_probes(model: Model, options: NestOptions, probes: Probes) -> FastPath:
    """Returns the C of a nest that is kept: a call site that observes it and has no guard to call."""
    site = call_site(model, ProfitabilityCheck(), (), probes)
    added = [probes.instrumentation(stem_of(model.nest))]
    return print_fast_path(model.nest, site, Symbol("done", INT), added, options.prefix, options.unit)


def _loaded_inputs(nest: Nest) -> dict[Symbol, Load]:
    """Returns a pointer for each place in memory that an input comes from. The nest must not store there."""
    found: dict[Load, Symbol] = {}
    # Passing the address of one of these would keep the native compiler from taking it for a constant.
    unaliased = {
        Var(given.symbol)
        for given in nest.inputs
        if isinstance(base := origin(given.value), AddressOf)
        and (way := nest.objects.get(base.symbol))
        and way.is_unaliased
    }
    for given in nest.inputs:
        sure = set(certain(given.value))
        for load in (node for node in walk(given.value) if isinstance(node, Load)):
            if load not in sure and any(isinstance(node, Load | Binary) for node in walk(load.address)):
                raise Declined(Why.CONDITIONAL_INPUT())
            if origin(load.address) not in unaliased:
                found.setdefault(load, Symbol(f"{given.symbol.name}_source", Pointer(BYTE)))
    return {symbol: load for load, symbol in found.items()}


def _tests(model: Model, loaded: dict[Symbol, Load], narrowest: VectorUnit) -> Code:
    """Returns the guard's tests, which all versions share."""
    guard, nest, pointer_bytes = Guard(model), model.nest, narrowest.target.pointer_bits // 8
    if narrowest.extra_features:
        guard.code.append(Branch(lacks(narrowest), fall_back(f"the CPU has no {narrowest.name}")))
    scanned = {symbol for indices in nest.index_ranges for symbol in (indices.lowest, indices.highest)}
    guard.assume([a for a in nest.assumptions if scanned.isdisjoint(a.value.symbols())])
    for indices in nest.index_ranges:
        guard.scan_indices(indices)
    guard.assume([a for a in nest.assumptions if not scanned.isdisjoint(a.value.symbols())])
    ranges = guard.array_ranges()
    for symbol, load in loaded.items():
        first = guard.address(Var(symbol), symbol.name)
        size = load.type.bits // 8 if isinstance(load.type, Int | Float) else pointer_bytes
        ranges.append(ByteRange(first, first + size, False, f"the place of {symbol.name.removesuffix('_source')}"))
    guard.rule_out_overlap(ranges)
    rule_out_row_overlap(guard, ranges, pointer_bytes)
    for array in nest.without_negative_zero:
        scan_for_negative_zero(guard, array)
    return tuple(guard.code)
