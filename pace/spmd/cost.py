"""This module predicts what running a loop in vectors gains, with its data in the first cache.

How often a branch is taken is not known. So the gain is predicted for branches that are seldom, evenly and nearly
always taken. It must be clear in the even case, and there must be no loss in the others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import NamedTuple

from pace.ir import libm
from pace.ir.types import DOUBLE, FLOAT, Float, Int
from pace.spmd.graph import CONDITION, Node, Variance, ancestors, inner_loops, needed_by
from pace.spmd.hazards import INLINE
from pace.spmd.iteration import Iteration
from pace.spmd.overlap import Protection
from pace.spmd.phases import ACCESSES, Part, Phases
from pace.spmd.records import (
    element_stride,
    is_coherent,
    is_complete,
    is_shuffled,
    is_sliced,
    is_uniform_branch,
    records,
    slices,
)
from pace.tao.isa import VectorUnit, width_of

_FREE = frozenset({"lanes", "const", "input", "carried", "current", "phi", "result", "bits", "loop"})
_SELDOM, _EVENLY = 0.02, 0.5


class Gain(NamedTuple):
    """These are the predicted speed-ups where branches go either way, and where they suit vectors least."""

    usual: float
    least: float
    #: A loop needs this many iterations to repay the call and its tests.
    least_count: int
    #: An iteration of the original takes this many cycles.
    cycles: float


def lanes_of(phases: Phases, unit: VectorUnit) -> int:
    """Returns how many lanes fill a register with the widest value of the vector phase."""
    values = [node for node in (*phases.vector, *phases.stores) if node.variance is Variance.VARYING]
    values += [one for node in values if node.op not in (*ACCESSES, "check", "induction") for one in node.operands]
    return 8 * unit.bytes // max(32, *(node.type.bits for node in values))


class Prices:
    """This class gives the cycles for which one operation occupies the core, as a scalar and as a vector."""

    def __init__(self, unit: VectorUnit, phases: Phases) -> None:
        self.unit, self.lanes, self.machine, self.costs = unit, lanes_of(phases, unit), unit.machine, unit.machine.costs
        self._records = records((*phases.vector, *phases.stores), by_lanes=unit.name == "avx2")
        self._widest = width_of(unit.machine.vector_isa) if unit.machine.source == "measured" else 32

    def divider(self, node: Node, lanes: int) -> float:
        """Returns the cycles that an operation takes on the divider, which works beside the other units."""
        is_root = node.op == "call" and libm.family(node.detail) == "sqrt"
        if not isinstance(node.type, Float) or not (is_root or node.op == "/"):
            return 0
        whole = self.machine.divide.issue_cycles * lanes * node.type.bits / 8 / self._widest
        cycles = max(self.costs.scalar_divider_cycles, whole)
        return cycles * (self.costs.sqrt_operations if is_root else 1) * (0.7 if node.type == FLOAT else 1)

    def scalar(self, node: Node) -> float:
        costs = self.costs
        if node.op in _FREE or node.op in ("when", "either", "not", "capture", "check", "induction"):
            return 0
        if node.op == "call":
            family = libm.family(node.detail)
            if family not in INLINE:
                return costs.call_cycles
            is_rounding = family in ("floor", "ceil", "trunc", "rint") and "sse4.1" in self.unit.target.features
            is_instruction = is_rounding or family in ("fabs", "copysign", "sqrt")
            return 2 * costs.scalar_operation_cycles if is_instruction else costs.call_cycles * costs.cheap_call_share
        if node.op in ("/", "%") and isinstance(node.type, Int):
            return costs.scalar_division_cycles if node.mask else 4 * costs.scalar_operation_cycles
        is_heavy = node.op in ACCESSES or any(isinstance(one.type, Float) for one in (node, *node.operands))
        return costs.scalar_operation_cycles * (1.4 if is_heavy else 1)

    def vector(self, node: Node) -> float:
        costs, lanes, has_masks = self.costs, self.lanes, self.unit.name == "avx512"
        each, by_lanes = costs.vector_operation_cycles, lanes * costs.lane_cycles
        if node.variance is not Variance.VARYING:
            return self.scalar(node)
        if node.op in _FREE:
            return 0
        if node.op in ACCESSES:
            return self._masked_access(node) if has_masks else self._access(node)
        if node.op == "call":
            family = libm.family(node.detail)
            steps = {"round": 8, "fmin": 5, "fmax": 5, "sqrt": 3}.get(family, 2)
            return steps * each if family in INLINE else by_lanes + lanes * self.scalar(node)
        if node.op in ("/", "%") and isinstance(node.type, Int):
            return by_lanes + lanes * self.scalar(node) if node.mask or node.type.bits == 64 else 8 * each
        if node.op == "cast" and not has_masks and needs_avx512(node):
            return by_lanes
        if node.op == "*" and isinstance(node.type, Int):
            return each * (2 if node.type.bits == 32 else costs.long_multiply_operations)
        is_guarded = node.mask and not has_masks and not is_coherent(node.mask)
        return each * (3 if node.op in ("check", "induction") else 1.5 if is_guarded else 1)

    def _masked_access(self, node: Node) -> float:
        costs, stride = self.costs, element_stride(node)
        is_store, is_narrow = node.op == "store", bool(node.detail.bytes < 4)
        if stride and is_shuffled(stride):
            each = costs.vector_operation_cycles * (2 + 2 * is_store + is_narrow)
            return each if stride == 1 else each + costs.vector_operation_cycles * (2 + abs(stride))
        if is_narrow:
            return self.lanes * costs.lane_cycles
        return self.lanes * (costs.scatter_lane_cycles if is_store else costs.gather_lane_cycles)

    def _access(self, node: Node) -> float:
        """Returns the cycles of an access under AVX2. A store whose lanes differ often goes lane by lane."""
        costs, stride, record = self.costs, element_stride(node), self._records.get(node, [node])
        each, is_store, is_full = costs.vector_operation_cycles, node.op == "store", is_coherent(node.mask)
        is_narrow = bool(node.detail.bytes < 4)
        if not is_full and (is_store or (is_narrow and stride == 1)):
            return self.lanes * (costs.lane_cycles if is_narrow else costs.scatter_lane_cycles)
        is_whole = is_shuffled(stride) and (is_complete(record) if is_store else is_full or not is_narrow)
        if stride and is_whole and not (is_full and is_sliced(record)):
            vectors = abs(stride) * (1 + is_store + 2 * is_narrow * is_store + 3 * (not is_full and stride != 1))
            return each * (vectors / len(record) + (stride != 1) * (2 + abs(stride)))
        addresses = self.lanes * each * bool(node.detail.scale or not is_full) + costs.skipped_cycles * (not is_full)
        own = next((one for one in slices(record) if node in one.members), None)
        moves = (
            (self.lanes * (1 + is_store) + 2 * len(own.members)) / sum(map(bool, own.members))
            if own
            else 2 * self.lanes
        )
        return addresses / len(record) + each * moves * (1 if is_store else 0.75)

    def latency(self, node: Node) -> float:
        if node.op in _FREE or node.op in ("when", "either", "not"):
            return 0
        if node.op == "/" or node.op == "call":
            return self.machine.divide.latency_cycles
        if node.op in ACCESSES:
            return self.machine.caches[0].latency_cycles
        if isinstance(node.type, Float):
            return self.machine.scalar_add_latency_cycles if node.op in "+-" else self.machine.multiply.latency_cycles
        return self.costs.simple_latency_cycles

    def is_worth_skipping(self, nodes: Iterable[Node]) -> bool:
        """Returns whether the nodes of a branch cost more than a test of whether any lane takes it."""
        return sum(self.vector(node) + self.divider(node, self.lanes) for node in nodes) >= self.costs.skipped_cycles


def needs_avx512(cast: Node) -> bool:
    """Returns whether a conversion is between a real and an integer other than `int`."""
    kinds = (cast.type, cast.operands[0].type)
    integers = [kind for kind in kinds if isinstance(kind, Int)]
    return (FLOAT in kinds or DOUBLE in kinds) and any(kind.bits == 64 or not kind.signed for kind in integers)


def predict(iteration: Iteration, phases: Phases, protection: Protection, unit: VectorUnit) -> Gain:
    prices, costs = Prices(unit, phases), unit.machine.costs
    cases = [_Case(iteration, phases, prices, share) for share in (_EVENLY, _SELDOM, 1 - _SELDOM)]
    times = [(case.scalar(), case.vector()) for case in cases]
    gains = [scalar * prices.lanes / vector for scalar, vector in times]
    before = needed_by([*protection.tests, *phases.nodes])
    setup = (
        costs.guard_call_cycles + sum(node.variance is Variance.INVARIANT for node in before) / costs.issues_per_cycle
    )
    scalar, vector = times[0]
    saved = scalar - vector / prices.lanes
    # A short loop waits for the latency of its only group, and an exit repeats part of one.
    lost = setup + vector + costs.group_latency_cycles + scalar * prices.lanes * iteration.graph.has_exits / 2
    least_count, step = max(2, ceil(lost / saved)) if saved > 0 else 1 << 30, prices.lanes if unit.name == "avx2" else 1
    return Gain(gains[0], min(gains), ceil(least_count / step) * step, scalar)


class _Case:
    """A case has each comparison hold in this share of the iterations."""

    def __init__(self, iteration: Iteration, phases: Phases, prices: Prices, share: float) -> None:
        self.iteration, self.phases, self.prices, self.costs, self.share = (
            iteration,
            phases,
            prices,
            prices.costs,
            share,
        )
        placed = set(phases.nodes)
        self.nodes = [node for node in iteration.graph.nodes if node in placed]
        self.leaving = {node.operands[0] for node in self.nodes if node.op == "exit"}
        self._odds: dict[Node, float] = {}

    def odds(self, node: Node | None) -> float:
        """Returns the probability that a condition holds. An inner loop's test nearly always does."""
        if node is None or node.op == "lanes":
            return 1
        if node not in self._odds:
            parts = [self.odds(one) for one in node.operands if one.type == CONDITION]
            match node.op:
                case "when" if node.region and node.region.op == "loop" and self._is_loop_test(node):
                    odds = parts[0]
                case "when" | "and":
                    odds = 0 if node in self.leaving else parts[0] * parts[1]
                case "either" | "or":
                    odds = min(1, sum(parts)) if node.op == "either" else sum(parts) - parts[0] * parts[1]
                case "not" | "loop":
                    odds = 1 - parts[0] if node.op == "not" else parts[0]
                case _:
                    odds = self.share if node.number is None else node.number
            self._odds[node] = odds
        return self._odds[node]

    def _is_loop_test(self, predicate: Node) -> bool:
        loop = predicate.region
        return bool(loop and predicate in ancestors(loop.following))

    def _chain(self, nodes: Sequence[Node], pairs: Iterable[tuple[Node, Node]]) -> float:
        """Returns the longest time from a variable to its next value."""
        longest = 0.0
        for start, end in pairs:
            ready = {start: 0.0}
            for node in nodes:
                # A branch is predicted, so its condition holds nothing up. A minimum is one instruction.
                data = node.operands[1:] if node.op == "select" else node.operands
                if times := [ready[one] for one in data if one in ready]:
                    is_choice = node.op == "select" and node.operands[0] not in ready
                    ready[node] = max(times) + (0 if is_choice else self.prices.latency(node) * self.odds(node.mask))
            longest = max(longest, ready.get(end, 0))
        return longest

    def _total(
        self, nodes: Sequence[Node], lanes: int, price: Callable[[Node], float], runs: Callable[[Node], float]
    ) -> float:
        """Returns the cycles of some nodes, each of which `runs` with some probability, and of their inner loops."""
        levels: dict[Node | None, list[Node]] = defaultdict(list)
        for node in nodes:
            levels[next(iter(inner_loops(node)), None)].append(node)

        def cycles(loop: Node | None) -> float:
            own = levels[loop]
            busy = max(sum(price(n) * runs(n) for n in own), sum(self.prices.divider(n, lanes) * runs(n) for n in own))
            busy += sum(cycles(inner) for inner in own if inner.op == "loop")
            if loop is None:
                return busy
            chain = self._chain(own, ((n, n.following) for n in own if n.op == "phi" and n.following))
            is_divergent = loop.following is not loop
            spread = self.costs.divergence_ratio if is_divergent and lanes > 1 else 1
            waiting = chain * (1 if is_divergent or lanes > 1 else self.costs.overlapped_chain_share) * runs(loop)
            ending = self.costs.misprediction_cycles * is_divergent * runs(loop) / 2
            return self.costs.inner_loop_iterations * spread * max(busy, waiting) + ending

        return cycles(None)

    def _mispredictions(self, nodes: Sequence[Node]) -> float:
        """Returns the cycles lost at the branches on data. Real data has runs, which a predictor learns in part."""
        branches = {node.mask for node in nodes if node.mask and node.mask.op == "when"}
        tests = {
            one.operands[1].operands[0] if one.operands[1].op == "not" else one.operands[1]: one for one in branches
        }
        total = 0.0
        for test, branch in tests.items():
            if any(one.op == "load" and one.variance is Variance.VARYING for one in needed_by([test])):
                total += (
                    self.odds(branch.region) * 2 * self.odds(test) * (1 - self.odds(test)) * (not inner_loops(branch))
                )
        return total * self.costs.misprediction_cycles * self.costs.mispredicted_share

    def scalar(self) -> float:
        busy = self._total(self.nodes, 1, self.prices.scalar, lambda node: self.odds(node.region))
        chain = self._chain(self.nodes, ((one.node, one.end) for one in self.iteration.carried))
        waiting = max(chain, self._exposed(self.nodes, busy, self.odds))
        return max(1, busy + 2 * self.costs.scalar_operation_cycles, waiting) + self._mispredictions(self.nodes)

    def vector(self) -> float:
        prices, phases, costs = self.prices, self.phases, self.costs
        nodes, inside = (*phases.vector, *phases.stores), defaultdict(list)
        for node in nodes:
            for region in ancestors(node.region):
                inside[region].append(node)
        skipped = {one for one, own in inside.items() if one.op != "lanes" and prices.is_worth_skipping(own)}

        def in_any_lane(predicate: Node) -> float:
            return 1 - (1 - self.odds(predicate)) ** (1 if is_uniform_branch(predicate) else prices.lanes)

        def runs(node: Node) -> float:
            return next((in_any_lane(one) for one in ancestors(node.region) if one in skipped), 1)

        # The scalar phases run while the divider works.
        divider = sum(prices.divider(node, prices.lanes) * runs(node) for node in nodes if not inner_loops(node))
        issued = sum(prices.vector(node) * runs(node) for node in nodes if not inner_loops(node))
        busy = self._total(nodes, prices.lanes, prices.vector, runs) + costs.group_cycles - max(0, divider - issued)
        doubts = (2 * in_any_lane(one) * (1 - in_any_lane(one)) for one in skipped if one.op != "loop")
        busy += costs.misprediction_cycles * costs.mispredicted_share * sum(doubts)
        busy += sum(self._work(part) for part in phases.finals)
        chains = 0.0
        for part in filter(None, (phases.head, phases.tail)):
            count = prices.lanes * self.odds(part.mask) * (costs.filter_passing_share if part.filter else 1)
            busy += count * (self._work(part) + costs.lane_cycles / 2)
            busy += costs.misprediction_cycles * min(count, 1) * 4 * self.odds(part.mask) * (1 - self.odds(part.mask))
            chain = self._chain(part.nodes, ((one.node, one.end) for one in part.carried))
            chains = max(chains, count * chain / max(self.odds(part.mask), _SELDOM) if not part.filter else 0)
        waiting = max(chains, divider, self._exposed(nodes, issued, lambda _: 1))
        return max(busy, waiting) + costs.latency_exposed_share * min(busy, waiting)

    def _exposed(self, nodes: Sequence[Node], issued: float, odds: Callable[[Node | None], float]) -> float:
        """Returns how much of their latency remains, if the core overlaps as many runs as its schedulers hold."""
        ready: dict[Node, float] = {}
        for node in (one for one in nodes if one.variance is Variance.VARYING and not inner_loops(one)):
            ready[node] = max((ready.get(one, 0) for one in node.inputs), default=0) + self.prices.latency(node) * odds(
                node.region
            )
        return max(ready.values(), default=0) * min(1, issued / self.costs.scheduled_cycles)

    def _work(self, part: Part) -> float:
        own = sum(self.prices.scalar(node) + self.prices.divider(node, 1) for node in part.nodes)
        return own + self.costs.scalar_operation_cycles * sum(one.variance is Variance.VARYING for one in part.inputs)
