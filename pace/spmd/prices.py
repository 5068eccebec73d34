"""This module gives the cycles that each operation of a loop takes, as a scalar and as a vector."""

from __future__ import annotations

from collections.abc import Iterable

from pace.ir import libm
from pace.ir.types import DOUBLE, FLOAT, Float, Int
from pace.spmd.graph import Node, Variance
from pace.spmd.hazards import INLINE
from pace.spmd.phases import ACCESSES, Part, Phases
from pace.spmd.records import Slice, element_stride, is_coherent, is_complete, is_shuffled, is_sliced, records, slices
from pace.tao.isa import VectorUnit, width_of

_FREE = frozenset({"lanes", "const", "input", "carried", "current", "phi", "result", "bits", "loop"})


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
        self._vector: dict[Node, float] = {}
        #: This has the slices of each record, under its first member.
        self._slices: dict[Node, list[Slice]] = {}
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
        if node.op in _FREE or node.op in ("when", "either", "not", "capture", "check", "induction", "give_up"):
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

    def for_each_lane(self, node: Node) -> float:
        """Returns the cycles that a vector operation takes for each lane that is on, beyond its `vector` cycles."""
        costs = self.costs
        if node.variance is not Variance.VARYING:
            return 0
        if node.op == "store" and self.unit.name == "avx2" and not is_coherent(node.mask):
            return costs.stored_lane_cycles * (element_stride(node) != 1 or node.detail.bytes < 4)
        is_call = node.op == "call" and libm.family(node.detail) not in INLINE
        is_division = node.op in ("/", "%") and isinstance(node.type, Int) and (node.mask or node.type.bits == 64)
        return costs.lane_cycles + self.scalar(node) if is_call or is_division else 0

    def of_a_lane(self, part: Part) -> float:
        """Returns the cycles of a scalar phase for one lane. AVX2's full groups need no loop over their lanes."""
        own = sum(self.scalar(node) + self.divider(node, 1) for node in part.nodes)
        is_unrolled = self.unit.name == "avx2" and part.mask.op == "lanes" and not part.filter
        moves = sum(one.variance is Variance.VARYING for one in part.inputs) + len(part.carried)
        return own + self.costs.scalar_operation_cycles * moves + self.costs.lane_cycles / 2 * (not is_unrolled)

    def vector(self, node: Node) -> float:
        if node not in self._vector:
            self._vector[node] = self._in_vectors(node)
        return self._vector[node]

    def _in_vectors(self, node: Node) -> float:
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
            return steps * each
        if node.op in ("/", "%") and isinstance(node.type, Int):
            return 8 * each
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
        if not is_full and is_store:
            return each if self.for_each_lane(node) else self.lanes * costs.stored_lane_cycles
        if not is_full and is_narrow and stride == 1:
            return self.lanes * costs.lane_cycles
        is_whole = is_shuffled(stride) and (is_complete(record) if is_store else is_full or not is_narrow)
        if stride and is_whole and not (is_full and is_sliced(record)):
            vectors = abs(stride) * (1 + is_store + 2 * is_narrow * is_store + 3 * (not is_full and stride != 1))
            return each * (vectors / len(record) + (stride != 1) * (2 + abs(stride)))
        addresses = self.lanes * each * bool(node.detail.scale or not is_full) + costs.skipped_cycles * (not is_full)
        if record[0] not in self._slices:
            self._slices[record[0]] = list(slices(record))
        own = next((one for one in self._slices[record[0]] if node in one.members), None)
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
