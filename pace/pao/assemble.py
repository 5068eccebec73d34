"""Puts a nest's fast path together: the call site, the guard, and the kernel.

site    in the user's function: reads the inputs, turns small problems away, calls the guard
guard   tests the assumptions, overlap and the CPU, gets scratch memory, calls the kernel; 0 if it gave up
kernel  the scheduled loops, compiled for the vector unit
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pace.ir import libm
from pace.ir.expr import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Load,
    Offset,
    Select,
    Unary,
    Var,
    When,
    certain,
    evaluated,
    map_actions,
    map_children,
    reads,
    symbols,
    walk,
    writes,
)
from pace.ir.loops import THREAD, THREADS, Branch, Code, For, Node, Perform, Return, Run, actions, map_blocks, map_runs
from pace.ir.nest import Input, Nest
from pace.ir.poly import TRUE, Cond, all_of, condition_symbols, conjuncts, floor, poly, tightest
from pace.ir.source import Declined
from pace.ir.types import BYTE, INDEX, INT, VOID, Float, Int, Pointer, Symbol
from pace.pao.addition import Addition
from pace.pao.guard import Guard, Region, give_up, within_limit
from pace.pao.model import Model
from pace.pao.rows import keep_rows_apart
from pace.pao.scratch import Buffer
from pace.pao.threshold import Threshold
from pace.tao.addresses import lower_addresses
from pace.tao.expressions import Speller
from pace.tao.lower import lower
from pace.tao.memory import surely_evaluated
from pace.tao.printer import (
    Routine,
    StatementPrinter,
    free_symbols,
    indented,
    print_accessor,
    print_routine,
    print_typedefs,
)
from pace.tao.unit import VectorUnit

if TYPE_CHECKING:
    from pace.pao.online import Tuner
    from pace.pao.probes import Probes

_BYTES = Pointer(BYTE)


@dataclass(frozen=True, slots=True)
class Version:
    """Scheduled loops, and what is to be done to them after the TAO."""

    code: Code
    buffers: Sequence[Buffer]
    finish: Callable[[Code], Code] = tuple


@dataclass(frozen=True, slots=True)
class Manner:
    unit: VectorUnit
    #: Starts every name that generated code declares.
    prefix: str
    trace: bool = False
    #: gcc's options for the kernels, without their `-f`.
    options: tuple[str, ...] = ()
    #: What OpenMP's `schedule` clause is to say, or "" to leave that to each loop.
    sharing: str = ""
    most_threads: int = 0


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
    threshold: Threshold,
    manner: Manner,
    probes: Probes | None = None,
    tuner: Tuner | None = None,
) -> FastPath:
    """Only a tuner chooses among several versions."""
    nest, unit, prefix = model.nest, manner.unit, manner.prefix
    stem, routines, typedefs, calls = _stem(nest), list[str](), list[str](), list[Perform]()
    for number, version in enumerate(versions):
        kernel, arguments = _kernel(f"{stem}_kernel{number or ''}", version, manner, own_threads=nest.team is None)
        calls.append(Perform(Call(f".{kernel.name}", _never_null(model, arguments), VOID)))
        speller = Speller(prefix)
        parts = _outline_threads(kernel) if unit.target.compiler == "clang" and unit.extra_features else [kernel]
        routines += [line for part in parts for line in print_routine(part, speller, unit)]
        typedefs += print_typedefs(speller.vectors)
    loaded = _loaded_inputs(nest)
    tests, line = _tests(model, loaded, unit), unit.machine.line_bytes
    has_threads = any(THREADS in symbols(c.call) for c in calls) or any(
        b.per_thread for v in versions for b in v.buffers
    )
    threads = _thread_count(nest, threshold, manner.most_threads) if has_threads else None
    if tuner:
        launches = (_with_scratch(Guard(model), v.buffers, call) for v, call in zip(versions, calls, strict=True))
        dispatch = tuner.dispatch([lower_addresses(launch, line) for launch in launches], threads)
        body = (*lower_addresses(tuple(tests.code), line), *dispatch)
    else:
        tests.code += [Run((Assign(Var(THREADS), threads),))] if threads else []
        body = lower_addresses(_with_scratch(tests, versions[0].buffers, calls[0]), line)
    body = (*(probes.with_reasons(body) if probes else body), Return(Const(1, INT)))
    guard, done = Routine(f"{stem}_guard", INT, tuple(free_symbols(body)), body), Symbol("done", INT)
    routines += print_routine(guard, Speller(prefix), unit)
    site = _site(model, threshold, _call(nest, guard, loaded, done), probes)
    if manner.trace:
        fast, slow = (Const(f'"pace: {nest.name} {path}\\n"', _BYTES) for path in ("fast", "original"))
        site += (Perform(Call(".trace", (Select(Var(done), fast, slow, _BYTES),), VOID)),)
    additions = [part.addition(stem, prefix) for part in (probes, tuner) if part]
    return _fast_path(nest, manner, typedefs, routines, site, done, additions)


def only_probed(model: Model, manner: Manner, probes: Probes) -> FastPath:
    """For a nest that is kept."""
    site = _site(model, Threshold(), (), probes)
    addition = probes.addition(_stem(model.nest), manner.prefix)
    return _fast_path(model.nest, manner, [], [], site, Symbol("done", INT), [addition])


def _stem(nest: Nest) -> str:
    return nest.name.replace(".", "_")


def _fast_path(
    nest: Nest,
    manner: Manner,
    typedefs: list[str],
    routines: list[str],
    site: Code,
    done: Symbol,
    additions: Sequence[Addition],
) -> FastPath:
    spellings = {**nest.spellings, **{symbol: text for one in additions for symbol, text in one.spellings.items()}}
    ahead, accessors, namer = list[str](), list[tuple[int, str]](), Speller("", f"{manner.prefix}{_stem(nest)}_at_")
    for symbol, static in nest.objects.items():
        prototype, definition = print_accessor(namer.name(symbol), symbol, static)
        spellings[symbol] = f"*(const char *){namer.name(symbol)}()"
        # A name at file scope keeps its meaning from its declaration on.
        if static.at <= nest.function_start and not static.declarations:
            ahead += definition
        else:
            ahead += [prototype, ""]
            accessors.append((static.at, "\n".join([*definition, ""])))
    speller, start = Speller(manner.prefix, manner.prefix + "_", spellings), Run((Assign(Var(done), Const(0, INT)),))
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


def _kernel(name: str, version: Version, manner: Manner, own_threads: bool) -> tuple[Routine, tuple[Expr, ...]]:
    """The kernel takes each base pointer with the type that it uses; the second result is what to pass."""
    unit = manner.unit
    typed: dict[Expr, Symbol] = {}

    def retype(expr: Expr) -> Expr:
        if isinstance(expr, Cast) and isinstance(expr.operand, Var) and isinstance(expr.type, Pointer):
            return Var(typed.setdefault(expr, Symbol(expr.operand.symbol.name, expr.type)))
        return map_children(expr, retype)

    def shared(block: Code) -> Code:
        inner = (map_blocks(node, shared) for node in block)
        return tuple(replace(n, parallel=manner.sharing) if isinstance(n, For) and n.parallel else n for n in inner)

    body = map_runs(version.finish(lower(version.code, unit)), lambda run: Run(map_actions(run.actions, retype)))
    body = shared(body) if manner.sharing else body
    if own_threads and unit.target.math_errno:
        body = _with_errno_shared(body)
    if THREAD in free_symbols(body):
        body = (Run((Assign(Var(THREAD), Const(0, INDEX)),)), *body)
    parameters = free_symbols(body)
    passed = {symbol: cast for cast, symbol in typed.items()}
    kernel = Routine(name, VOID, tuple(parameters), body, True, manner.options)
    return kernel, tuple(passed.get(p, Var(p)) for p in parameters)


def _never_null(model: Model, arguments: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """A masked access forms its address even if no lane is on, and C allows no arithmetic on a null pointer."""
    sure = (node for statement in model.statements for node in surely_evaluated(statement.body))
    used = (element for statement in model.statements for element in reads(statement.body) + writes(statement.body))
    optional = {e.array.base for e in used if not e.array.owned} - {
        e.array.base for e in sure if isinstance(e, Element)
    }

    def change(expr: Expr) -> Expr:
        if isinstance(expr, Var) and expr.symbol in optional:
            return Select(expr, expr, Cast(Const('""', _BYTES), expr.type), expr.type)
        return map_children(expr, change)

    return tuple(map(change, arguments))


def _outline_threads(kernel: Routine) -> list[Routine]:
    """Makes a routine of each parallel loop's body: clang compiles such a body without its function's `target`."""
    parts: list[Routine] = []

    def outlined(node: Node) -> Node:
        if not isinstance(node, For) or not node.parallel:
            return map_blocks(node, lambda block: tuple(map(outlined, block)))
        name, parameters = f"{kernel.name}_{len(parts) + 1}", tuple(free_symbols(node.body))
        parts.append(replace(kernel, name=name, parameters=parameters, body=node.body))
        return replace(node, body=(Perform(Call(f".{name}", tuple(map(Var, parameters)), VOID)),))

    whole = replace(kernel, body=tuple(map(outlined, kernel.body)))
    return [*parts, whole]


def _with_errno_shared(code: Code) -> Code:
    """Each thread has an `errno` of its own, and the source would have set the caller's.

    Calls that can leave different values are never run in parallel, so it does not matter which thread stores last.
    """
    place = Call(".errno", (), Pointer(INT))
    callers, own = Var(Symbol("callers_errno", Pointer(INT))), Load(place, INT)
    clear = When(Var(THREAD), (Assign(own, Const(0, INT)),))
    hand_over = When(Binary("&&", Var(THREAD), own, INT), (Assign(Load(callers, INT), own),))

    def sets_errno(block: Code) -> bool:
        names = {libm.family(node.name) for node in evaluated(actions(block)) if isinstance(node, Call)}
        return any(map(libm.errors, names & libm.REAL_FUNCTIONS.keys()))

    def change(block: Code) -> Code:
        return tuple(
            replace(node, body=(Run((clear,)), *node.body, Run((hand_over,))))
            if isinstance(node, For) and node.parallel and sets_errno(node.body)
            else map_blocks(node, change)
            for node in block
        )

    changed = change(code)
    return code if changed == code else (Run((Assign(callers, place),)), *changed)


def _loaded_inputs(nest: Nest) -> dict[Symbol, Load]:
    """A pointer for each place in memory that an input comes from: the nest must not store there."""
    found: dict[Load, Symbol] = {}
    for given in nest.inputs:
        sure = set(certain(given.value))
        for load in (node for node in walk(given.value) if isinstance(node, Load)):
            if load not in sure and any(isinstance(node, Load | Binary) for node in walk(load.address)):
                raise Declined("a bound or pointer is loaded only under a condition")
            found.setdefault(load, Symbol(f"{given.symbol.name}_source", _BYTES))
    return {symbol: load for load, symbol in found.items()}


def _tests(model: Model, loaded: dict[Symbol, Load], unit: VectorUnit) -> Guard:
    guard, nest, pointer_bytes = Guard(model), model.nest, unit.target.pointer_bits // 8
    for feature in unit.extra_features:
        supported = Call("cpu_supports", (Const(f'"{feature}"', _BYTES),), INT)
        guard.code.append(Branch(Unary("!", supported, INT), give_up(f"the CPU has no {feature}")))
    surveyed = {symbol for survey in nest.surveys for symbol in (survey.lowest, survey.highest)}
    guard.assume([a for a in nest.assumptions if surveyed.isdisjoint(a.value.symbols())])
    for survey in nest.surveys:
        guard.survey(survey)
    guard.assume([a for a in nest.assumptions if not surveyed.isdisjoint(a.value.symbols())])
    regions = guard.direct_regions()
    for symbol, load in loaded.items():
        first = guard.address(Var(symbol), symbol.name)
        size = load.type.bits // 8 if isinstance(load.type, Int | Float) else pointer_bytes
        regions.append(Region(first, first + size, False, f"the place of {symbol.name.removesuffix('_source')}"))
    guard.keep_apart(regions)
    keep_rows_apart(guard, regions, pointer_bytes)
    return guard


def _thread_count(nest: Nest, threshold: Threshold, most: int) -> Expr:
    count: Expr = Call(".threads", (), INDEX)
    if nest.team and nest.team.threads:
        count = Call(".max", (Cast(Var(nest.team.threads), INDEX), Const(1, INDEX)), INDEX)
    count = Call(".min", (count, Const(most, INDEX)), INDEX) if most else count
    whole = count
    for volume, few in threshold.teams:
        fewer = Const(1, INDEX) if few == 1 else Call(".min", (whole, Const(few, INDEX)), INDEX)
        count = Select(volume.test, count, fewer, INDEX)
    if nest.team and nest.team.condition:
        count = Select(Var(nest.team.condition), count, Const(1, INDEX), INDEX)
    return count


def _with_scratch(guard: Guard, buffers: Sequence[Buffer], call: Perform) -> Code:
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
    allocate = Run((Assign(block, Call(".allocate", (Index(used + 64, INDEX),), Pointer(VOID))),))
    release = Perform(Call(".release", (block,), VOID))
    lacking = Branch(Unary("!", block, INT), give_up("there is no memory for its scratch"))
    return (*guard.code, allocate, lacking, Run(tuple(carve)), call, release)


def _site(model: Model, threshold: Threshold, call: Code, probes: Probes | None) -> Code:
    """Each test is made as soon as its inputs are known, and plain variables are read first.

    Probes are to see small sizes too, so with them the tests of profit come last.
    """
    nest = model.nest
    waiting = [*conjuncts(TRUE if probes else threshold.sizes), *conjuncts(model.context)]
    steps: list[Assign | Perform | Cond | Expr] = []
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
        too_small = [probes.because("it is too small for the fast path to pay")] if call else []
        steps += [*probes.sizes(), *too_small, tightest(threshold.sizes)]
    steps += [threshold.work.test] if threshold.work else []
    code = call
    for step in reversed(steps):
        if isinstance(step, Assign):
            code = (Run((step,)), *code)
        elif isinstance(step, Perform):
            code = (step, *code)
        elif step != TRUE:
            # Only tiny problems would notice the test, so the native compiler is to favour them.
            code = (Branch(step, code, unlikely=True),)
    return code


def _is_plain(given: Input, inputs: set[Symbol]) -> bool:
    harmless = all(isinstance(node, Var | Const | Cast) for node in walk(given.value))
    return harmless and given.requires == TRUE and inputs.isdisjoint(symbols(given.value))


def _call(nest: Nest, guard: Routine, loaded: dict[Symbol, Load], done: Symbol) -> Code:
    passed: dict[Symbol, Expr] = {symbol: Cast(load.address, _BYTES) for symbol, load in loaded.items()}
    before, after = [], []
    for result in nest.results:
        assert result.cell.base
        copy, variable = Symbol(result.variable.name, result.cell.element), Var(result.variable)
        before.append(Assign(Var(copy), variable if result.copy_in else Const(0, INT)))
        passed[result.cell.base] = AddressOf(copy, result.cell.base.type)
        after += [Assign(variable, Var(copy))] * result.copy_out
    for final in nest.finals:
        value = Cast(final.value, Pointer(VOID)) if isinstance(final.variable.type, Pointer) else final.value
        after.append(Assign(Var(final.variable), value))
    call = Call(f".{guard.name}", tuple(passed.get(symbol, Var(symbol)) for symbol in guard.parameters), INT)
    finish: list[Node] = [Branch(Var(done), (Run(tuple(after)),))] if after else []
    return (Run((*before, Assign(Var(done), call))), *finish)
