"""This module answers the PAO's queries: it costs candidate loops after the same lowering that would be emitted.

An iteration of n operations has a throughput bound, which its busiest execution unit sets, and a latency bound. With W
for the core's out-of-order window,

    latency = max(recurrence * min(1, n * iterations / W), critical path * min(1, n / W))
    cycles  = max(throughput, latency) + latency_exposed_share * min(throughput, latency)
              + iteration_cycles + n * front_end_cycles

The constants are in `pace.machine.costs`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain

from pace.ir import libm
from pace.ir.expr import (
    Assign,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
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
from pace.ir.poly import poly
from pace.ir.types import Float, Symbol, Type, Vector
from pace.machine.costs import Costs
from pace.support.records import Frozen
from pace.tao.isa import VectorUnit, width_of
from pace.tao.lower import optimize
from pace.tao.memory import Reference, element_of, offset, references_among, stored, table_subscripts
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


def _lanes(kind: Type) -> int:
    return kind.lanes if type(kind) is Vector else 1


def _is_floating(kind: Type) -> bool:
    return type(kind.element if type(kind) is Vector else kind) is Float


@lru_cache(maxsize=1024)
def _moved(reference: Reference, counter: Symbol, by: int) -> Expr:
    return substitute(reference, {counter: poly(counter) + by})


@lru_cache(maxsize=4096)
def _stream(reference: Reference) -> Hashable:
    """Returns what is the same for the references that one pointer serves."""
    element = element_of(reference)
    return element.array.base, table_subscripts(element), offset(element).varying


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
        #: The block reads these variables and constants before it has assigned them.
        self.entering: set[Expr] = set()

    def cost(self, instructions: tuple[Instruction, ...]) -> BodyCost:
        self.block(instructions)
        counts, extra, path, recurrence = dict(self.counts), dict(self.extra), self.finish, 0.0
        nodes = [evaluated((instruction,)) for instruction in instructions]
        every_load, stores = references_among(chain.from_iterable(nodes)), stored(instructions)
        loads = list(dict.fromkeys(every_load))
        if self.loop and (carried := self.carry(Counter(every_load), stores)):
            self.block(instructions)
            recurrence = max(self.ready.get(value, 0) - ready for value, ready in carried.items())
        registers, invariants = _register_demand(instructions, nodes, in_loop=self.loop is not None)
        registers += bool(counts.get("multiply"))
        spills = max(0, registers - self.unit.registers)
        # An invariant that does not fit is only loaded again; anything else is stored too.
        counts["load"] = counts.get("load", 0) + spills + self.spilled_pointers(loads + stores)
        counts["store"] = counts.get("store", 0) + max(0, spills - invariants)
        if spills > invariants:
            recurrence += self.costs.store_forwarding_cycles * bool(recurrence)
        overhead = counts.get("shuffle", 0) / max(1, sum(counts.values()))
        misses = self.page_misses(stores, self.costs.store_tlb_pages) * self.costs.store_tlb_miss_cycles
        misses += self.page_misses(loads, self.costs.load_tlb_pages) * self.costs.load_tlb_miss_cycles
        return BodyCost(counts, registers, spills, path, recurrence, overhead, self.throughput(counts, extra) + misses)

    def carry(self, loads: Counter[Reference], stores: list[Reference]) -> dict[Expr, float]:
        """Moves on to the next iteration, and returns the values that reach it with the cycles at which they
        are ready. It returns none if that iteration would only repeat the times of the first.
        """
        assert self.loop
        counter, step = self.loop.counter, self.loop.step
        read = {element_of(load).array for load in loads}
        updates = [store for store in stores if element_of(store).array in read]
        forwarded = {earlier: store for store in updates if (earlier := _moved(store, counter, -step)) in loads}
        if not forwarded and self.entering.isdisjoint(self.ready) and all(loads[store] < 2 for store in updates):
            return {}
        carried: dict[Expr, float] = {value: ready for value, ready in self.ready.items() if isinstance(value, Var)}
        carried.update({store: self.ready[store] for store in forwarded.values()})
        times: dict[Expr, float] = {earlier: self.ready[store] for earlier, store in forwarded.items()}
        self.ready = {**{v: t for v, t in carried.items() if isinstance(v, Var)}, **times}
        self.seen = {}
        return carried

    def spilled_pointers(self, references: list[Reference]) -> int:
        """Returns how many of the loop's pointers do not fit in integer registers beside its counter and its bound."""
        room = self.machine.live_integers - 2
        return max(0, len(set(map(_stream, references))) - room) if self.loop and len(references) > room else 0

    def page_misses(self, references: list[Reference], tlb_pages: int) -> float:
        """Returns the misses of one iteration. A loop that cycles through more pages than the first TLB holds misses
        all.
        """
        if not self.loop or len(references) <= tlb_pages:
            return 0
        pages = {
            (_stream(element), round(offset(element).constant * element.type.bits / 8 / self.machine.page_bytes))
            for element in map(element_of, references)
            if not element.array.owned
        }
        return len(pages) * (len(pages) > tlb_pages)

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
            if not isinstance(instruction, Assign):
                self.value(instruction.condition)
                # A test of a vector's signs leads to the library, which numbers seldom need.
                is_rare = any(isinstance(node, Call) and "movmsk" in node.name for node in walk(instruction.condition))
                self.counts["branch"] += not is_rare and not isinstance(instruction.condition, Var)
                if not is_rare:
                    self.block(instruction.then + instruction.otherwise)
                continue
            ready = self.value(instruction.value)
            if type(instruction.target) is Slice or type(instruction.target) is Element:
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
        if type(expr) is Var or type(expr) is Const:
            if (ready := self.ready.get(expr)) is None:
                self.entering.add(expr)
            return ready or 0
        if type(expr) is Slice or type(expr) is Element:
            self.access("load", expr)
            return self.ready.get(expr, 0)
        if (ready := self.seen.get(expr)) is None:
            operands, (kind, count, latency) = children(expr), self.classify(expr)
            if kind == "add" and self.unit.target.contracts and isinstance(expr, Binary):
                products = [e for e in operands if type(e) is Binary and e.op == "*"]
                if products:
                    other = expr.left if products[-1] is expr.right else expr.right
                    kind, latency = "fused", self.machine.fused.latency_cycles
                    operands = (other, *children(products[-1]))
            self.counts[kind] += count
            if not self.has_wide_vectors and type(expr.type) is Vector:
                self.has_wide_vectors = expr.type.lanes * expr.type.element.bits == 512
            ready = self.seen[expr] = (max(map(self.value, operands)) if operands else 0) + latency
        return ready

    def classify(self, expr: Expr) -> tuple[str, float, float]:
        """Returns the kind of the operation, how many instructions it takes, and its latency."""
        if type(expr) is Binary:
            return self.classify_binary(expr)
        if type(expr) is Primitive:
            return self.classify_primitive(expr)
        costs, kind = self.costs, expr.type
        match expr:
            case Call():
                return self.classify_call(expr)
            case Unary("~") if _lanes(kind) > 1:
                return "simple", costs.mask_logic_operations, costs.mask_logic_latency_cycles
            case Select():
                return "simple", 1, costs.select_latency_cycles if _is_floating(kind) else costs.simple_latency_cycles
            case Index(value):
                return "simple", len(value.terms) > 1, 0
            case Cast(operand):
                latency = costs.convert_latency_cycles * _is_floating(kind)
                return "simple", _is_floating(kind) or _is_floating(operand.type), latency
        return "simple", 1, costs.simple_latency_cycles

    def divider_share(self, kind: Type) -> float:
        """Returns the type's share of the widest vector, for which the description gives the divider's time."""
        return max(16, kind.lanes * kind.element.bits // 8 if isinstance(kind, Vector) else 0) / self.widest

    def classify_binary(self, expr: Binary) -> tuple[str, float, float]:
        machine, costs, kind = self.machine, self.costs, expr.type
        match expr.op:
            case "+" | "-" if _is_floating(kind):
                return "add", 1, machine.add.latency_cycles if _lanes(kind) > 1 else machine.scalar_add_latency_cycles
            case "*" if _is_floating(kind):
                return "multiply", 1, machine.multiply.latency_cycles
            case "/" if _is_floating(kind):
                share = self.divider_share(kind)
                weight = costs.divide_latency_weight + share * costs.divide_width_weight
                return "divide", share, machine.divide.latency_cycles * weight
        match expr:
            case Binary("/" | "%", _, Const() | Primitive("splat", (Const(),))):
                return "simple", costs.constant_divide_operations, costs.constant_divide_latency_cycles
            case Binary("/" | "%"):
                return "divide", _lanes(kind) * costs.integer_divide_operations, machine.divide.latency_cycles
            case Binary("*"):
                count = costs.long_multiply_operations if isinstance(kind, Vector) and kind.element.bits == 64 else 1
                return "multiply", count, costs.integer_multiply_latency_cycles
            case Binary("&" | "|", Binary("^" | "&") | Primitive("bits")) | Binary("^") if _lanes(kind) > 1:
                return "simple", costs.mask_logic_operations, costs.mask_logic_latency_cycles
        return "simple", 1, costs.simple_latency_cycles

    def classify_call(self, call: Call) -> tuple[str, float, float]:
        machine, costs, name = self.machine, self.costs, call.name
        if name.startswith(".ZGV"):
            return "call", costs.vector_call_weight, costs.call_cycles * costs.vector_call_weight
        if "rsqrt" in name:
            # The estimate is followed by a step of Newton's method.
            return "multiply", 5, 4 * machine.multiply.latency_cycles
        if "sqrt" in name:
            share = self.divider_share(call.type)
            weight = costs.sqrt_latency_weight + share * costs.divide_width_weight
            return "divide", costs.sqrt_operations * share, machine.divide.latency_cycles * weight
        if name.startswith("ia32") or libm.family(name) in ("fabs", "copysign"):
            return "simple", 1, costs.simple_latency_cycles
        return "call", 1 if libm.errors(name) or "tan" in name else costs.cheap_call_share, costs.call_cycles

    def classify_primitive(self, expr: Primitive) -> tuple[str, float, float]:
        costs = self.costs
        match expr.op:
            case "splat" | "bits" | "opaque" | "masked_load":
                return "simple", 0, 0
            case "min" | "max":
                return "simple", 1, self.machine.add.latency_cycles
            case "lanes":
                return "shuffle", _lanes(expr.type) - 1, costs.insert_latency_cycles
            case "lane":
                is_narrow = vector_type(expr.operands[0]).element.bits < 64
                count = costs.narrow_extract_operations if is_narrow else costs.extract_operations
                return "shuffle", count, costs.extract_latency_cycles
            case "where":
                is_avx512 = self.unit.name == "avx512"
                self.extra["store"] += (
                    costs.avx512_masked_store_operations if is_avx512 else costs.masked_store_operations
                )
                return "store", 0, 0
            case "first_bytes":
                self.extra["store"] += costs.partial_store_operations
                return "simple", costs.partial_store_operations, 0
            case "shuffle":
                growth = _lanes(expr.type) - _lanes(expr.operands[0].type)
                match expr.operands[0]:
                    case Var() if growth < 0 and expr.lanes[0] == 0:
                        return "simple", 0, 0
                    case Slice() | Primitive("shuffle", (Slice(), _)) if growth > 0:
                        # Joining parts as they are loaded needs no shuffle unit.
                        return "simple", 1, costs.simple_latency_cycles
        return "shuffle", 1, costs.shuffle_latency_cycles


def _register_demand(
    instructions: tuple[Instruction, ...], nodes: list[list[Expr]], *, in_loop: bool
) -> tuple[int, int]:
    """Returns the most floating-point and vector values that are live at once, and how many of them are invariant.

    `nodes` has what each instruction evaluates.
    """
    first: dict[Expr, int] = {}
    last: dict[Expr, int] = {}
    entering: set[Expr] = set()
    changed: set[Expr] = set()
    widened = {node.operands[0] for some in nodes for node in some if type(node) is Primitive and node.op == "splat"}
    for time, instruction in enumerate(instructions):
        for node in nodes[time]:
            if (type(node) is Var or type(node) is Const) and (type(node.type) in (Vector, Float) or node in widened):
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
