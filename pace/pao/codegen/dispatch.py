"""The dispatcher runs after the guard's tests. It counts threads, picks a version, and launches its kernel.

The versions for special shapes are tried in their order, then the one for narrower vectors, and last the default one:

    threads = ...
    if (n < 4) { kernel_thin_j(); return 1; }
    if (the CPU lacks AVX-512) { scratch; kernel_avx2(); return 1; }
    scratch; kernel(); return 1;

The versions of a selector stand in the default's place, as one chain of branches inside the selector's own code.
"""

from __future__ import annotations

from collections.abc import Mapping

from pace.ir.expr import Assign, Binary, Call, Cast, Const, Expr, Index, Offset, Select, Unary, Var, symbols
from pace.ir.loops import THREADS, Block, Branch, CallStatement, Code, Node, Return
from pace.ir.nest import Nest
from pace.ir.poly import TRUE, Cond, floor, poly
from pace.ir.types import BYTE, INDEX, INT, VOID, Pointer, Symbol
from pace.pao.codegen.guard import Guard, fall_back
from pace.pao.codegen.hooks import Probes, Selector
from pace.pao.codegen.version import Version
from pace.pao.cost.profitability import ProfitabilityCheck
from pace.pao.model.polyhedral import Model
from pace.tao.isa import VectorUnit

_BYTES = Pointer(BYTE)
_DONE = Return(Const(1, INT))


def lacks(unit: VectorUnit) -> Expr:
    """Returns the run-time test that the CPU cannot run code for this vector unit."""
    return Binary("<", Call(".vector_bytes", (), INT), Const(unit.bytes, INT), INT)


def dispatcher(
    model: Model,
    calls: Mapping[Version, CallStatement],
    check: ProfitabilityCheck,
    most_threads: int,
    selector: Selector | None,
    probes: Probes | None,
) -> Code:
    """Returns code that returns 1 once a version has run, and 0 if the original nest must.

    `calls` has the call of each version's kernel. `most_threads` is the plan's limit, or 0.
    """
    code: list[Node] = []
    # The guard has tested the CPU only for this vector unit.
    narrowest = min((version.unit for version in calls), key=lambda unit: unit.bytes)
    threads = None
    if any(THREADS in symbols(call.call) or any(b.per_thread for b in v.buffers) for v, call in calls.items()):
        threads = Var(Symbol("most_threads"))
        code += _count_threads(model.nest, check, most_threads, threads)
    launches = {version: _launch(model, version, call) for version, call in calls.items()}
    if probes:
        launches = {version: (probes.note_version(version.name), *launch) for version, launch in launches.items()}
    if selector:
        chain = fall_back(selector.reason_for_original)
        for version in reversed(selector.versions):
            chain = (Branch(version.condition, launches.pop(version), chain),)
        default = selector.around(chain, threads)
    else:
        default = launches.pop(next(version for version in calls if version.condition == TRUE))
    for version, launch in launches.items():
        code.append(Branch(_with_cpu_test(version, narrowest), (*launch, _DONE)))
    for unit in {version.unit.name: version.unit for version in calls if version not in launches}.values():
        stand_ins = (version for version in launches if version.condition == lacks(unit))
        if _needs_test(unit, narrowest) and all(_needs_test(version.unit, narrowest) for version in stand_ins):
            code.append(Branch(lacks(unit), fall_back(f"the CPU has no {unit.name}")))
    return (*code, *default, _DONE)


def _needs_test(unit: VectorUnit, tested: VectorUnit) -> bool:
    """Returns whether a CPU that runs code for the `tested` unit may still lack this one."""
    return bool(unit.extra_features) and unit.bytes > tested.bytes


def _with_cpu_test(version: Version, tested: VectorUnit) -> Cond | Expr:
    if not _needs_test(version.unit, tested):
        return version.condition
    assert not isinstance(version.condition, Cond)
    return Binary("&&", version.condition, Unary("!", lacks(version.unit), INT), INT)


def _count_threads(nest: Nest, check: ProfitabilityCheck, most: int, allowed: Var) -> Code:
    """Returns code that sets `THREADS`, and `allowed`, which keeps that number when a selector lowers it."""
    count: Expr = Call(".threads" if nest.team else ".offered_threads", (), INDEX)
    if nest.team and nest.team.threads:
        count = Call(".max", (Cast(Var(nest.team.threads), INDEX), Const(1, INDEX)), INDEX)
    count = Call(".min", (count, Const(most, INDEX)), INDEX) if most else count
    whole = count
    for limit, few in check.teams:
        fewer = Const(1, INDEX) if few == 1 else Call(".min", (whole, Const(few, INDEX)), INDEX)
        count = Select(limit.test, count, fewer, INDEX)
    if nest.team and nest.team.condition:
        count = Select(Var(nest.team.condition), count, Const(1, INDEX), INDEX)
    count = count if nest.team else Call(".usable_threads", (count,), INDEX)
    setting = Block((Assign(Var(THREADS), count), Assign(allowed, Var(THREADS))))
    if nest.team:
        return (setting,)
    return setting, Branch(Unary("!", allowed, INT), fall_back("the program has stubs for OpenMP's functions"))


def _launch(model: Model, version: Version, call: CallStatement) -> Code:
    """Returns the call, inside the code that gets one block of scratch memory and divides it among the buffers."""
    if not version.buffers:
        return (call,)
    guard, buffers = Guard(model), version.buffers
    block, start = Var(Symbol("block", Pointer(VOID))), Var(Symbol("scratch", _BYTES))
    sizes = [b.elements * (b.array.element.bits // 8) * (poly(THREADS) if b.per_thread else 1) for b in buffers]
    guard.rule_out_overflow(sizes)
    used, bases = poly(0), [Assign(start, Call(".align", (block,), _BYTES))]
    for buffer, size in zip(buffers, sizes, strict=True):
        base = buffer.array.base
        assert base
        bases.append(Assign(Var(base), Cast(Offset(start, Index(used, INDEX), _BYTES), base.type)))
        used = guard.bind(used + floor(size + 63, 64) * 64, "used")
    allocate = Block((Assign(block, Call(".allocate", (Index(used + 64, INDEX),), Pointer(VOID))),))
    failed = Branch(Unary("!", block, INT), fall_back("there is no memory for its scratch"))
    return (*guard.code, allocate, failed, Block(tuple(bases)), call, CallStatement(Call(".release", (block,), VOID)))
