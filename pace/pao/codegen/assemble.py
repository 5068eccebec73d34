"""Puts a nest's fast path together: the call site, the guard, and the kernel.

site    in the user's function: reads the inputs, turns small problems away, calls the guard
guard   tests the assumptions, overlap and the CPU, gets scratch memory, calls the kernel; 0 if it gave up
kernel  the scheduled loops, compiled for the vector unit
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pace.ir.expr import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Index,
    Load,
    Offset,
    Select,
    Unary,
    Var,
    certain,
    origin,
    symbols,
    walk,
)
from pace.ir.loops import THREADS, Block, Branch, CallStatement, Code, Return
from pace.ir.nest import Nest
from pace.ir.poly import floor, poly
from pace.ir.source import Declined
from pace.ir.types import BYTE, INDEX, INT, VOID, Float, Int, Pointer, Symbol
from pace.pao.codegen.guard import Guard, Region, give_up
from pace.pao.codegen.instrumentation import Instrumentation
from pace.pao.codegen.kernel import CodegenOptions, Version, kernel_of
from pace.pao.codegen.rows import keep_rows_apart
from pace.pao.codegen.site import call_site, guard_call
from pace.pao.codegen.zeros import scan_for_negative_zero
from pace.pao.cost.profitability import ProfitabilityCheck
from pace.pao.model.polyhedral import Model
from pace.pao.storage.scratch import Buffer
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.printer import CFunction, StatementPrinter, free_symbols, indented, print_accessor, print_function
from pace.tao.isa import VectorUnit
from pace.tao.scalar.addresses import lower_addresses

if TYPE_CHECKING:
    from pace.runtime.online.tuner import Tuner
    from pace.runtime.profile.instrument import Probes

_BYTES = Pointer(BYTE)


@dataclass(frozen=True, slots=True)
class FastPath:
    """C text. The original nest goes between `before` and `after`; the rest stands at file scope."""

    typedefs: tuple[str, ...]
    routines: str
    before: str
    after: str
    #: Further definitions at file scope, each with its offset in the text.
    accessors: tuple[tuple[int, str], ...]


def assemble(
    model: Model,
    versions: Sequence[Version],
    threshold: ProfitabilityCheck,
    manner: CodegenOptions,
    probes: Probes | None = None,
    tuner: Tuner | None = None,
    fallback: tuple[Version, CodegenOptions] | None = None,
) -> FastPath:
    """Only a tuner chooses among several versions. The fallback runs where the CPU lacks their vector unit."""
    nest, unit, prefix, stem = model.nest, manner.unit, manner.prefix, _stem(model.nest)
    named = [(f"{stem}_kernel{number or ''}", version, manner) for number, version in enumerate(versions)]
    named += [(f"{stem}_kernel_{fallback[1].unit.name}", *fallback)] if fallback else []
    kernels = [kernel_of(name, model, version, its_manner) for name, version, its_manner in named]
    routines = [line for kernel in kernels for line in kernel.lines]
    typedefs = [line for kernel in kernels for line in kernel.typedefs]
    loaded, line = _loaded_inputs(nest), unit.machine.line_bytes
    tests = _tests(model, loaded, named[-1][2].unit)
    threads = None
    if any(THREADS in symbols(k.call.call) for k in kernels) or any(
        b.per_thread for _, v, _ in named for b in v.buffers
    ):
        threads = _count_threads(tests, threshold, manner.most_threads)
    launches = [_with_scratch(Guard(model), v.buffers, k.call) for (_, v, _), k in zip(named, kernels, strict=True)]
    if fallback:
        tests.code.append(Branch(_lacks(unit), (*launches.pop(), Return(Const(1, INT)))))
    if tuner:
        dispatch = tuner.dispatch([lower_addresses(launch, line) for launch in launches], threads)
        body = (*lower_addresses(tuple(tests.code), line), *dispatch)
    else:
        body = lower_addresses((*tests.code, *launches[0]), line)
    body = (*(probes.with_reasons(body) if probes else body), Return(Const(1, INT)))
    guard, done = CFunction(f"{stem}_guard", INT, tuple(free_symbols(body)), body), Symbol("done", INT)
    routines += print_function(guard, ExpressionPrinter(prefix), unit)
    site = call_site(model, threshold, guard_call(nest, guard, loaded, done), probes)
    if manner.trace:
        fast, slow = (Const(f'"pace: {nest.name} {path}\\n"', _BYTES) for path in ("fast", "original"))
        site += (CallStatement(Call(".trace", (Select(Var(done), fast, slow, _BYTES),), VOID)),)
    additions = [part.addition(stem, prefix) for part in (probes, tuner) if part]
    return _fast_path(nest, manner, typedefs, routines, site, done, additions)


def only_probed(model: Model, manner: CodegenOptions, probes: Probes) -> FastPath:
    """For a nest that is kept."""
    site = call_site(model, ProfitabilityCheck(), (), probes)
    addition = probes.addition(_stem(model.nest), manner.prefix)
    return _fast_path(model.nest, manner, [], [], site, Symbol("done", INT), [addition])


def _stem(nest: Nest) -> str:
    return nest.name.replace(".", "_")


def _fast_path(
    nest: Nest,
    manner: CodegenOptions,
    typedefs: list[str],
    routines: list[str],
    site: Code,
    done: Symbol,
    additions: Sequence[Instrumentation],
) -> FastPath:
    spellings = {**nest.spellings, **{symbol: text for one in additions for symbol, text in one.spellings.items()}}
    ahead, accessors, namer = (
        list[str](),
        list[tuple[int, str]](),
        ExpressionPrinter("", f"{manner.prefix}{_stem(nest)}_at_"),
    )
    for symbol, static in nest.objects.items():
        prototype, definition = print_accessor(namer.name(symbol), symbol, static)
        spellings[symbol] = f"*(const char *){namer.name(symbol)}()"
        # A name at file scope keeps its meaning from its declaration on.
        if static.at <= nest.function_start and not static.declarations:
            ahead += definition
        else:
            ahead += [prototype, ""]
            accessors.append((static.at, "\n".join([*definition, ""])))
    speller, start = (
        ExpressionPrinter(manner.prefix, manner.prefix + "_", spellings),
        Block((Assign(Var(done), Const(0, INT)),)),
    )
    lines = [line for one in additions for line in one.opening]
    lines += StatementPrinter(speller, manner.unit).block((start, *site), set(spellings))
    closing = ["}", *(one.closing.format(done=speller.name(done)) for one in reversed(additions))]
    return FastPath(
        tuple(dict.fromkeys([*typedefs, *(text for one in additions for text in one.shared)])),
        "\n".join([*(line for one in additions for line in one.definitions), *routines, *ahead, ""]),
        "\n".join(["{", *indented([*lines, f"if (!{speller.name(done)}) {{"]), ""]),
        "\n".join([*indented(closing), "}", ""]),
        tuple(accessors),
    )


def _loaded_inputs(nest: Nest) -> dict[Symbol, Load]:
    """A pointer for each place in memory that an input comes from: the nest must not store there."""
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
                raise Declined("a bound or pointer is loaded only under a condition")
            if origin(load.address) not in unaliased:
                found.setdefault(load, Symbol(f"{given.symbol.name}_source", _BYTES))
    return {symbol: load for load, symbol in found.items()}


def _lacks(unit: VectorUnit) -> Expr:
    return Binary("<", Call(".vector_bytes", (), INT), Const(unit.bytes, INT), INT)


def _tests(model: Model, loaded: dict[Symbol, Load], unit: VectorUnit) -> Guard:
    guard, nest, pointer_bytes = Guard(model), model.nest, unit.target.pointer_bits // 8
    if unit.extra_features:
        guard.code.append(Branch(_lacks(unit), give_up(f"the CPU has no {unit.name}")))
    surveyed = {symbol for survey in nest.index_ranges for symbol in (survey.lowest, survey.highest)}
    guard.assume([a for a in nest.assumptions if surveyed.isdisjoint(a.value.symbols())])
    for survey in nest.index_ranges:
        guard.survey(survey)
    guard.assume([a for a in nest.assumptions if not surveyed.isdisjoint(a.value.symbols())])
    regions = guard.direct_regions()
    for symbol, load in loaded.items():
        first = guard.address(Var(symbol), symbol.name)
        size = load.type.bits // 8 if isinstance(load.type, Int | Float) else pointer_bytes
        regions.append(Region(first, first + size, False, f"the place of {symbol.name.removesuffix('_source')}"))
    guard.keep_apart(regions)
    keep_rows_apart(guard, regions, pointer_bytes)
    for array in nest.without_negative_zero:
        scan_for_negative_zero(guard, array)
    return guard


def _count_threads(guard: Guard, threshold: ProfitabilityCheck, most: int) -> Var:
    """Sets `THREADS`, and returns a variable that keeps that number when a tuner lowers it."""
    nest, allowed = guard.model.nest, Var(Symbol("most_threads"))
    count: Expr = Call(".threads" if nest.team else ".offered_threads", (), INDEX)
    if nest.team and nest.team.threads:
        count = Call(".max", (Cast(Var(nest.team.threads), INDEX), Const(1, INDEX)), INDEX)
    count = Call(".min", (count, Const(most, INDEX)), INDEX) if most else count
    whole = count
    for volume, few in threshold.teams:
        fewer = Const(1, INDEX) if few == 1 else Call(".min", (whole, Const(few, INDEX)), INDEX)
        count = Select(volume.test, count, fewer, INDEX)
    if nest.team and nest.team.condition:
        count = Select(Var(nest.team.condition), count, Const(1, INDEX), INDEX)
    count = count if nest.team else Call(".usable_threads", (count,), INDEX)
    guard.code.append(Block((Assign(Var(THREADS), count), Assign(allowed, Var(THREADS)))))
    if not nest.team:
        guard.code.append(Branch(Unary("!", allowed, INT), give_up("the program has stubs for OpenMP's functions")))
    return allowed


def _with_scratch(guard: Guard, buffers: Sequence[Buffer], call: CallStatement) -> Code:
    if not buffers:
        return (*guard.code, call)
    block, start = Var(Symbol("block", Pointer(VOID))), Var(Symbol("scratch", _BYTES))
    sizes = [b.elements * (b.array.element.bits // 8) * (poly(THREADS) if b.per_thread else 1) for b in buffers]
    guard.keep_small(sizes)
    used, carve = poly(0), [Assign(start, Call(".align", (block,), _BYTES))]
    for buffer, size in zip(buffers, sizes, strict=True):
        assert buffer.array.base
        carve.append(
            Assign(Var(buffer.array.base), Cast(Offset(start, Index(used, INDEX), _BYTES), buffer.array.base.type))
        )
        used = guard.bind(used + floor(size + 63, 64) * 64, "used")
    allocate = Block((Assign(block, Call(".allocate", (Index(used + 64, INDEX),), Pointer(VOID))),))
    release = CallStatement(Call(".release", (block,), VOID))
    lacking = Branch(Unary("!", block, INT), give_up("there is no memory for its scratch"))
    return (*guard.code, allocate, lacking, Block(tuple(carve)), call, release)
