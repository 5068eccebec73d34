"""This module answers the PAO's queries: it costs candidate loops after the same lowering that would be emitted.

An iteration of n operations has a throughput bound, which its busiest execution unit sets, and a latency bound. With W
for the core's out-of-order window,

    latency = max(recurrence * min(1, n * iterations / W), critical path * min(1, n / W))
    cycles  = max(throughput, latency) + latency_exposed_share * min(throughput, latency)
              + iteration_cycles + n * front_end_cycles

The constants are in `pace.machine.costs`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from pace.ir import libm
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    IfThen,
    Index,
    Instruction,
    Primitive,
    Select,
    Slice,
    Unary,
    Var,
    children,
    evaluated,
    substitute,
    walk,
)
from pace.ir.loops import Block, Branch, Code, For
from pace.ir.poly import Atom, Poly, poly
from pace.ir.types import Float, Symbol, Type, Vector
from pace.machine.costs import Costs
from pace.support.records import Frozen
from pace.tao.isa import VectorUnit, width_of
from pace.tao.lower import optimize
from pace.tao.memory import Reference, element_of, loaded, offset, stored, table_subscripts
from pace.tao.vectors import vector_type


class BodyCost(Frozen, frozen=True):
    """A body cost describes one execution of a block of straight-line code."""

    #: This counts operations by kind: add, multiply, fused, divide, simple, shuffle, load, store, call and branch.
    operations: Mapping[str, float]
    #: These count the floating-point and vector values that are live at once, and those that do not fit in registers.
    registers: int
    spills: int
    #: These are the cycles of the longest dependence chain in one iteration, and of the loop-carried part of it.
    critical_path: float
    recurrence: float
    #: This share of the operations only moves lanes about.
    vector_overhead: float
    #: An iteration takes this many cycles if no operation waits for another.
    throughput: float


class Answer(Frozen, frozen=True):
    """An answer holds the cost of some code, and the details of the block that takes the most time."""

    #: All of the code takes this many cycles with its data in the first cache.
    cycles: float
    body: BodyCost


class _LoopCost(Frozen, frozen=True):
    """A loop cost mirrors a lowered loop. It holds no trip count, so that it can be cached."""

    counter: Symbol
    step: int
    body: tuple[_LoopCost | BodyCost, ...]


def query(code: Code, trips: Mapping[Symbol, float], unit: VectorUnit) -> Answer:
    """Costs the code, given each loop's usual trip count. Raises `Unvectorizable` if the code cannot be lowered."""
    costs = unit.machine.costs
    bodies: list[tuple[float, BodyCost]] = []

    def cycles_of(parts: tuple[_LoopCost | BodyCost, ...], iterations: float, times: float) -> float:
        total = 0.0
        for part in parts:
            if isinstance(part, BodyCost):
                total += (cycles := iteration_cycles(part, iterations, costs))
                bodies.append((cycles * times, part))
            else:
                count = trips[part.counter] / part.step
                total += costs.loop_entry_cycles + count * cycles_of(part.body, count, times * count)
        return total

    cycles = cycles_of(_lowered_costs(code, unit), 1, 1)
    return Answer(cycles, max(bodies, key=lambda pair: pair[0])[1] if bodies else _BodyModel(unit, None).cost(()))


@lru_cache(maxsize=512)
def _lowered_costs(code: Code, unit: VectorUnit) -> tuple[_LoopCost | BodyCost, ...]:
    def parts_of(block: Code, loop: For | None) -> Iterator[_LoopCost | BodyCost]:
        for node in block:
            if isinstance(node, Block):
                yield block_cost(node.instructions, loop if len(block) == 1 else None, unit)
            elif isinstance(node, For):
                yield _LoopCost(node.counter, node.step, tuple(parts_of(node.body, node)))
            elif isinstance(node, Branch):
                yield from parts_of(node.then, None)

    return tuple(parts_of(optimize(code, unit, remainders=False), None))


def block_cost(instructions: tuple[Instruction, ...], loop: For | None, unit: VectorUnit) -> BodyCost:
    """Costs lowered straight-line code. `loop` is the loop whose whole body it is, if there is one."""
    return _BodyModel(unit, loop).cost(instructions)


def iteration_cycles(body: BodyCost, iterations: float, costs: Costs) -> float:
    """Returns the cycles of one execution of a block, in a loop with this many iterations."""
    size = max(1.0, sum(body.operations.values()))
    # The core overlaps as many iterations as its window holds, also those of the loop's next execution.
    overlapped = body.critical_path * min(1, size / costs.window_operations)
    latency_bound = max(body.recurrence * min(1, size * iterations / costs.window_operations), overlapped)
    bound = max(body.throughput, latency_bound) + costs.latency_exposed_share * min(body.throughput, latency_bound)
    return bound + costs.iteration_cycles + size * costs.front_end_cycles


def _operand_lanes(expr: Primitive) -> int:
    return vector_type(expr.operands[0]).lanes


def _is_floating(kind: Type) -> bool:
    return isinstance(kind.element if isinstance(kind, Vector) else kind, Float)


class _BodyModel:
    """A body model counts a block's operations, and tracks the cycle at which each value is ready."""

    def __init__(self, unit: VectorUnit, loop: For | None) -> None:
        self.unit, self.machine, self.costs, self.loop = unit, unit.machine, unit.machine.costs, loop
        self.counts: dict[str, float] = defaultdict(float)
        self.ready: dict[Expr, float] = {}
        self.seen: dict[Expr, float] = {}
        self.finish = 0.0
        #: Loads and stores take this many slots of their units beyond one each.
        self.extra: dict[str, float] = defaultdict(float)
        self.widest = width_of(unit.machine.vector_isa) if unit.machine.source == "measured" else 32
        #: Vectors of 64 bytes have fewer units.
        self.has_wide_vectors = False

    def cost(self, instructions: tuple[Instruction, ...]) -> BodyCost:
        self.block(instructions)
        counts, extra, path, recurrence = dict(self.counts), dict(self.extra), self.finish, 0.0
        if self.loop and (carried := self.carry(instructions)):
            self.block(instructions)
            recurrence = max(self.ready.get(value, 0) - ready for value, ready in carried.items())
        registers, invariants = _register_demand(instructions, in_loop=self.loop is not None)
        registers += bool(counts.get("multiply"))
        spills = max(0, registers - self.unit.registers)
        # An invariant that does not fit is only loaded again; anything else is stored too.
        counts["load"] = counts.get("load", 0) + spills + self.spilled_pointers(instructions)
        counts["store"] = counts.get("store", 0) + max(0, spills - invariants)
        if spills > invariants:
            recurrence += self.costs.store_forwarding_cycles * bool(recurrence)
        overhead = counts.get("shuffle", 0) / max(1, sum(counts.values()))
        misses = self.page_misses(stored(instructions), self.costs.store_tlb_pages) * self.costs.store_tlb_miss_cycles
        misses += self.page_misses(loaded(instructions), self.costs.load_tlb_pages) * self.costs.load_tlb_miss_cycles
        return BodyCost(counts, registers, spills, path, recurrence, overhead, self.throughput(counts, extra) + misses)

    def carry(self, instructions: tuple[Instruction, ...]) -> dict[Expr, float]:
        """Moves on to the next iteration, and returns the values that reach it with the cycles at which they
        are ready.
        """
        assert self.loop
        back: dict[Atom, Poly] = {self.loop.counter: poly(self.loop.counter) - self.loop.step}
        carried: dict[Expr, float] = {value: ready for value, ready in self.ready.items() if isinstance(value, Var)}
        loads = set(loaded(instructions))
        forwarded = {earlier: store for store in stored(instructions) if (earlier := substitute(store, back)) in loads}
        carried.update({store: self.ready[store] for store in forwarded.values()})
        times: dict[Expr, float] = {earlier: self.ready[store] for earlier, store in forwarded.items()}
        self.ready = {**{v: t for v, t in carried.items() if isinstance(v, Var)}, **times}
        self.seen = {}
        return carried

    def spilled_pointers(self, instructions: tuple[Instruction, ...]) -> int:
        """Returns how many of the loop's pointers do not fit in integer registers beside its counter and its bound."""
        elements = [element_of(reference) for reference in loaded(instructions) + stored(instructions)]
        streams = {(e.array.base, table_subscripts(e), offset(e).varying) for e in elements}
        return max(0, len(streams) + 2 - self.machine.live_integers) if self.loop else 0

    def page_misses(self, references: list[Reference], tlb_pages: int) -> float:
        """Returns the misses of one iteration. A loop that cycles through more pages than the first TLB holds misses
        all.
        """
        elements = (element_of(reference) for reference in references)
        pages = {
            (
                e.array.base,
                table_subscripts(e),
                at.varying,
                round(at.constant * e.type.bits / 8 / self.machine.page_bytes),
            )
            for e in elements
            if not e.array.owned and (at := offset(e))
        }
        return len(pages) * (len(pages) > tlb_pages) if self.loop else 0

    def throughput(self, counts: Mapping[str, float], extra: Mapping[str, float]) -> float:
        """Returns the cycles that the busiest unit needs, plus those of calls and branches, which nothing overlaps."""
        machine, costs, count = self.machine, self.costs, defaultdict(float, counts)
        for kind, slots in extra.items():
            count[kind] += slots
        multiplier = count["multiply"] * machine.multiply.issue_cycles + count["fused"] * machine.fused.issue_cycles
        arithmetic = count["add"] + count["multiply"] + count["fused"] + count["simple"] + count["shuffle"]
        accesses_per_cycle = costs.loads_per_cycle + costs.mixed_accesses_per_cycle * bool(count["store"])
        return count["call"] * costs.call_cycles + count["branch"] * costs.branch_cycles + max(
            multiplier,
            count["add"] * machine.add.issue_cycles,
            count["divide"] * machine.divide.issue_cycles,
            count["shuffle"] / (costs.wide_shuffles_per_cycle if self.has_wide_vectors else costs.shuffles_per_cycle),
            arithmetic / (costs.wide_arithmetic_per_cycle if self.has_wide_vectors else costs.arithmetic_per_cycle),
            (count["load"] + count["store"]) / accesses_per_cycle,
            count["store"] / costs.stores_per_cycle,
            (sum(counts.values()) + costs.loop_control_operations * bool(self.loop)) / costs.issues_per_cycle,
        )  # fmt: skip

    def block(self, instructions: Iterable[Instruction]) -> None:
        for instruction in instructions:
            if isinstance(instruction, IfThen):
                self.value(instruction.condition)
                # A test of a vector's signs leads to the library, which numbers seldom need.
                is_rare = any(isinstance(node, Call) and "movmsk" in node.name for node in walk(instruction.condition))
                self.counts["branch"] += not is_rare and not isinstance(instruction.condition, Var)
                if not is_rare:
                    self.block(instruction.then + instruction.otherwise)
                continue
            ready = self.value(instruction.value)
            if isinstance(instruction.target, Reference):
                self.access("store", instruction.target)
                ready += self.costs.store_forwarding_cycles
            elif instruction.target in self.ready:
                self.seen = {}
            self.ready[instruction.target] = ready
            self.finish = max(self.finish, ready)

    def access(self, kind: str, reference: Reference) -> None:
        """Counts a load or a store. A vector in one of the user's arrays is unaligned, and may cross a cache line."""
        self.counts[kind] += 1
        if isinstance(reference, Slice) and not reference.first.array.owned:
            share = reference.type.lanes * reference.type.element.bits / 8 / self.machine.line_bytes
            self.extra[kind] += share + self.costs.split_line_operations * (share >= 1)

    def value(self, expr: Expr) -> float:
        """Counts the expression's operations, and returns the cycle at which it is ready."""
        if isinstance(expr, Var | Const):
            return self.ready.get(expr, 0)
        if isinstance(expr, Reference):
            self.access("load", expr)
            return self.ready.get(expr, 0)
        if expr not in self.seen:
            operands, (kind, count, latency) = children(expr), self.classify(expr)
            if kind == "add" and self.unit.target.contracts and isinstance(expr, Binary):
                products = [e for e in operands if isinstance(e, Binary) and e.op == "*"]
                if products:
                    other = expr.left if products[-1] is expr.right else expr.right
                    kind, latency, operands = (
                        "fused",
                        self.machine.fused.latency_cycles,
                        (other, *children(products[-1])),
                    )
            self.counts[kind] += count
            self.has_wide_vectors |= isinstance(expr.type, Vector) and expr.type.lanes * expr.type.element.bits == 512
            self.seen[expr] = max(map(self.value, operands), default=0) + latency
        return self.seen[expr]

    def classify(self, expr: Expr) -> tuple[str, float, float]:
        """Returns the kind of the operation, how many instructions it takes, and its latency."""
        machine, costs, kind = self.machine, self.costs, expr.type
        lanes = kind.lanes if isinstance(kind, Vector) else 1
        # The divider takes its time for each part of a vector, and the description gives that for the widest.
        share = max(16, lanes * kind.element.bits // 8 if isinstance(kind, Vector) else 0) / self.widest
        match expr:
            case Binary("+" | "-") if _is_floating(kind):
                return "add", 1, machine.add.latency_cycles if lanes > 1 else machine.scalar_add_latency_cycles
            case Binary("*") if _is_floating(kind):
                return "multiply", 1, machine.multiply.latency_cycles
            case Binary("/") if _is_floating(kind):
                weight = costs.divide_latency_weight + share * costs.divide_width_weight
                return "divide", share, machine.divide.latency_cycles * weight
            case Binary("/" | "%", _, Const() | Primitive("splat", (Const(),))):
                return "simple", costs.constant_divide_operations, costs.constant_divide_latency_cycles
            case Binary("/" | "%"):
                return "divide", lanes * costs.integer_divide_operations, machine.divide.latency_cycles
            case Binary("*"):
                count = costs.long_multiply_operations if isinstance(kind, Vector) and kind.element.bits == 64 else 1
                return "multiply", count, costs.integer_multiply_latency_cycles
            case Binary("&" | "|", Binary("^" | "&") | Primitive("bits")) | Binary("^") | Unary("~") if lanes > 1:
                return "simple", costs.mask_logic_operations, costs.mask_logic_latency_cycles
            case Call(name) if name.startswith(".ZGV"):
                return "call", costs.vector_call_weight, costs.call_cycles * costs.vector_call_weight
            case Call(name) if "rsqrt" in name:
                # The estimate is followed by a step of Newton's method.
                return "multiply", 5, 4 * machine.multiply.latency_cycles
            case Call(name) if "sqrt" in name:
                weight = costs.sqrt_latency_weight + share * costs.divide_width_weight
                return "divide", costs.sqrt_operations * share, machine.divide.latency_cycles * weight
            case Call(name) if name.startswith("ia32") or libm.family(name) in ("fabs", "copysign"):
                return "simple", 1, costs.simple_latency_cycles
            case Call(name):
                return "call", 1 if libm.errors(name) or "tan" in name else costs.cheap_call_share, costs.call_cycles
            case Primitive("splat" | "bits" | "opaque" | "masked_load"):
                return "simple", 0, 0
            case Primitive("min" | "max"):
                return "simple", 1, machine.add.latency_cycles
            case Primitive("lanes"):
                return "shuffle", lanes - 1, costs.insert_latency_cycles
            case Primitive("shuffle", (Var() as whole, _), _, (0, *_)) if lanes < vector_type(whole).lanes:
                return "simple", 0, 0
            case Primitive("lane", (whole,)):
                is_narrow = vector_type(whole).element.bits < 64
                count = costs.narrow_extract_operations if is_narrow else costs.extract_operations
                return "shuffle", count, costs.extract_latency_cycles
            case Primitive("where"):
                is_avx512 = self.unit.name == "avx512"
                self.extra["store"] += (
                    costs.avx512_masked_store_operations if is_avx512 else costs.masked_store_operations
                )
                return "store", 0, 0
            case Primitive("first_bytes"):
                self.extra["store"] += costs.partial_store_operations
                return "simple", costs.partial_store_operations, 0
            case Primitive("shuffle", (Slice() | Primitive("shuffle", (Slice(), _)), _)) if lanes > _operand_lanes(
                expr
            ):
                # Joining parts as they are loaded needs no shuffle unit.
                return "simple", 1, costs.simple_latency_cycles
            case Primitive():
                return "shuffle", 1, costs.shuffle_latency_cycles
            case Select():
                return "simple", 1, costs.select_latency_cycles if _is_floating(kind) else costs.simple_latency_cycles
            case Index(value):
                return "simple", len(value.terms) > 1, 0
            case Cast(operand):
                latency = costs.convert_latency_cycles * _is_floating(kind)
                return "simple", _is_floating(kind) or _is_floating(operand.type), latency
        return "simple", 1, costs.simple_latency_cycles


def _register_demand(instructions: tuple[Instruction, ...], *, in_loop: bool) -> tuple[int, int]:
    """Returns the most floating-point and vector values that are live at once, and how many of them are invariant."""
    first: dict[Expr, int] = {}
    last: dict[Expr, int] = {}
    entering: set[Expr] = set()
    changed: set[Expr] = set()
    widened = {
        node.operands[0] for node in evaluated(instructions) if isinstance(node, Primitive) and node.op == "splat"
    }
    for time, instruction in enumerate(instructions):
        for node in evaluated([instruction]):
            if isinstance(node, Var | Const) and (isinstance(node.type, Float | Vector) or node in widened):
                last[node] = time
                if node not in first:
                    entering.add(node)
        if isinstance(instruction, Assign) and isinstance(instruction.target, Var):
            first.setdefault(instruction.target, time)
            changed.add(instruction.target)
    events = [0] * (len(instructions) + 1)
    for value in last.keys() - entering:
        events[first[value]] += 1
        events[last[value]] -= 1
    live = peak = 0
    for event in events:
        live += event
        peak = max(peak, live)
    return (peak + len(entering), len(entering - changed)) if in_loop else (peak, 0)
