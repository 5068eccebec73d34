"""This module gives loads, stores and the checks of their addresses their vector forms.

None stores a byte that the source does not, or loads from a page that it does not. A record with a short stride shares
whole vectors, and shuffles put their elements in order. Any other is gathered, scattered, or made lane by lane.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pace.ir.expr import Call, Expr, Select, Var
from pace.ir.types import INDEX, INT, Int
from pace.spmd.graph import WORD, Node
from pace.spmd.instructions import Avx2, Instructions, bits_as, lanewise, shuffled
from pace.spmd.lanes import ByLanes
from pace.spmd.overlap import Check
from pace.spmd.records import Record, element_stride, is_complete, is_shuffled, is_sliced
from pace.spmd.writer import address_of, binary, cast, number, unsigned
from pace.tao.vectors import opaque, vector_type

_SCALES = (8, 4, 2, 1)


class Accesses:
    """`scalar` and `vector` give the values of other nodes, and `iteration` is the number of the group's first."""

    def __init__(
        self, isa: Instructions, scalar: Callable[[Node], Expr], vector: Callable[[Node], Expr], iteration: Var
    ) -> None:
        self.isa, self.writer, self.scalar, self.vector, self.iteration = isa, isa.writer, scalar, vector, iteration

    def first_address(self, node: Node) -> Expr:
        """Returns the address in the first lane, or that at which an index would be 0."""
        access = node.detail.access if isinstance(node.detail, Check) else node.detail
        if access.scale:
            return binary("+", self.scalar(node.operands[0]), access.offset)
        return address_of(access, self.scalar(node.operands[0]), self.scalar(node.operands[1]), self.iteration)

    def _by_lanes(self, record: Record) -> ByLanes:
        node = record[0]
        scale, second = node.detail.scale, node.operands[1]
        step, index = (number(scale, WORD), self.vector(second)) if scale else (self.scalar(second), None)
        return ByLanes(self.isa, record, self.first_address(node), step, index)

    def _vectors(self, record: Record, mask: Expr) -> Iterator[tuple[Expr, Expr, list[tuple[int, int] | None]]]:
        """Yields the address and the mask of each vector that a record covers, and each element's member and lane.

        If all lanes are on, the gaps are loaded too, and the last vector ends with the last element.
        """
        lanes, first, stride = self.isa.lanes, record[0].detail, element_stride(record[0]) or 0
        lowest, is_full = min(0, stride * (lanes - 1)), self.isa.is_full(mask)
        owners = {
            (member.detail.offset - first.offset) // first.bytes + stride * lane - lowest: (index, lane)
            for index, member in enumerate(record)
            for lane in range(lanes)
        }
        start, end = self.writer.named(self.first_address(record[0]), "at"), max(owners) + 1
        for begin in range(0, end, lanes):
            begin = min(begin, end - lanes) if is_full else begin
            own = [owners.pop(begin + element, None) for element in range(lanes)]
            if any(own):
                spread = mask if stride == 1 or is_full else self.isa.spread(mask, [one and one[1] for one in own])
                at = binary("+", start, (lowest + begin) * first.bytes)
                yield at, spread if is_full else self.writer.named(spread), own

    def loaded(self, record: Record, mask: Expr) -> list[Expr]:
        isa, node = self.isa, record[0]
        stride, kind = element_stride(node), node.detail.type
        if isinstance(isa, Avx2) and stride != 1:
            is_narrow, is_full = kind.bits < 32, isa.is_full(mask)
            is_better = is_sliced(record) if is_full else is_narrow
            if is_better or (not is_shuffled(stride) and (is_full or len(record) > 1)):
                return self._by_lanes(record).loaded(mask)
        if not is_shuffled(stride):
            index, scale = self._index(node, mask)
            if kind.bits < 32:
                return [isa.loaded_by_lanes(self.first_address(node), index, scale, kind, node.type, mask)]
            return [bits_as(isa.gather(self.first_address(node), index, scale, kind, mask), isa.vector(node.type))]
        parts = [
            (self.writer.named(isa.load(at, kind, node.type, on)), own) for at, on, own in self._vectors(record, mask)
        ]
        if stride == 1:
            return [parts[0][0]]
        sources = [
            {one[1]: (whole, at) for whole, own in parts for at, one in enumerate(own) if one and one[0] == index}
            for index in range(len(record))
        ]
        return list(map(self._picked, sources))

    def _picked(self, sources: dict[int, tuple[Expr, int]]) -> Expr:
        """Returns a vector whose lanes are these lanes of other vectors.

        AVX2 has no shuffle of two vectors. If the lanes come from different places, blends and one shuffle serve.
        """
        lanes, (first, *others) = self.isa.lanes, dict.fromkeys(whole for whole, _ in sources.values())
        places = {at: whole for whole, at in sources.values()}
        if isinstance(self.isa, Avx2) and others and len(places) == len(sources):
            for other in others:
                blend = shuffled(first, other, [at + lanes * (places.get(at) == other) for at in range(lanes)])
                first = self.writer.named(opaque(blend, self.isa.unit))
            return shuffled(first, first, [sources[lane][1] if lane in sources else 0 for lane in range(lanes)])
        picks = [sources[lane][1] if lane in sources and sources[lane][0] == first else 0 for lane in range(lanes)]
        for other in others or [first]:
            taken = {lane: lanes + at for lane, (whole, at) in sources.items() if whole == other and others}
            first = shuffled(first, other, [taken.get(lane, picks[lane]) for lane in range(lanes)])
            picks = list(range(lanes))
        return first

    def store(self, record: Record, mask: Expr) -> None:
        isa, writer, node = self.isa, self.writer, record[0]
        stride, kind = element_stride(node), node.detail.type
        values = {member: writer.named(self.vector(member.operands[2])) for member in record}
        if not isinstance(isa, Avx2) or stride in (1, -1):
            if is_shuffled(stride):
                return self._store_vectors(record, list(values.values()), mask)
            return isa.scatter(self.first_address(node), self._index(node, mask)[0], kind, values[node], mask)
        # AVX2's masked stores are slow on AMD's processors, and would be needed for each vector.
        each = self._by_lanes(record)
        with writer.apart() as whole:
            if is_shuffled(stride) and is_complete(record) and not is_sliced(record):
                self._store_vectors(record, list(values.values()), isa.full)
            else:
                each.store_all(values)
        with writer.apart() as some:
            each.store_some(values, mask)
        return isa.if_full(mask, whole, some)

    def _store_vectors(self, record: Record, values: list[Expr], mask: Expr) -> None:
        lanes, stride = self.isa.lanes, element_stride(record[0])
        # With each member's lanes in the places where they are stored, only blends remain.
        placed = isinstance(self.isa, Avx2) and stride == 3
        for index, value in enumerate(values if placed else ()):
            order = sorted(range(lanes), key=lambda lane: (3 * lane + index) % lanes)
            values[index] = self.writer.named(opaque(shuffled(value, value, order), self.isa.unit))
        for address, spread, own in self._vectors(record, mask):
            sources = {at: (values[one[0]], at if placed else one[1]) for at, one in enumerate(own) if one}
            self.isa.store(address, record[0].detail.type, values[0] if stride == 1 else self._picked(sources), spread)

    def _index(self, node: Node, mask: Expr) -> tuple[Expr, int]:
        """Returns signed indices, and a scale that the instruction has."""
        isa, second = self.isa, node.operands[1]
        if not node.detail.scale:
            return lanewise("*", isa.constants(range(isa.lanes), INT), isa.splat(cast(self.scalar(second), INT))), 1
        assert isinstance(second.type, Int)
        index, scale = self.vector(second), next(one for one in _SCALES if not node.detail.scale % one)
        factor, modular = node.detail.scale // scale, isa.vector(unsigned(second.type))
        if second.type.bits == 32 and (factor > 1 or not second.type.signed):
            most = INT.highest // factor
            self.writer.stop_if(isa.bits(self._outside(index, number(-most), number(most), mask)))
        scaled = lanewise("*", bits_as(index, modular), isa.constant(factor, modular.element))
        return isa.as_integers(scaled if factor > 1 else index), scale

    def _outside(self, index: Expr, low: Expr, high: Expr, mask: Expr) -> Expr:
        """Returns the lanes whose index is below one `long long`, or above another."""
        isa, kind = self.isa, vector_type(index).element
        assert isinstance(kind, Int)
        if kind.bits == 64:
            ends = [isa.splat(low), isa.splat(high)]
            index = isa.as_integers(index)
        else:
            # An interval that lies beyond the type holds no index.
            is_empty = binary("|", binary(">", low, kind.highest), binary("<", high, kind.lowest))
            least = Call(".max", (low, number(kind.lowest)), INDEX)
            greatest = Call(".min", (high, number(kind.highest)), INDEX)
            pairs = ((least, kind.highest), (greatest, kind.lowest))
            ends = [isa.splat(cast(Select(is_empty, number(none), end, INDEX), kind)) for end, none in pairs]
        return isa.logical("|", isa.compared("<", index, ends[0], mask), isa.compared(">", index, ends[1], mask))

    def check(self, node: Node, size: int, mask: Expr, lanes: Expr) -> None:
        """Gives up a group of so many `lanes` unless this many bytes at each address are where the check allows."""
        isa, named, (access, is_window, growth, _) = self.isa, self.writer.named, node.detail
        second, bounds = node.operands[1], list(map(self.scalar, node.operands[2:]))
        first = named(cast(self.first_address(node), INDEX), "at")
        for low, high in zip(bounds[::2], bounds[1::2], strict=True):
            # These are the least and the greatest address of an access that is inside a window, or touches a stream.
            low, high = (
                (low, binary("-", high, size)) if is_window else (binary("+", low, 1 - size), binary("-", high, 1))
            )
            if access.scale and not growth:
                least = named(_floor(binary("+", _difference(low, first), access.scale - 1), access.scale))
                outside = self._outside(
                    self.vector(second), least, named(_floor(_difference(high, first), access.scale)), mask
                )
                self.writer.stop_if(isa.bits(outside if is_window else isa.logical("&", mask, isa.inverted(outside))))
                continue
            ends = self._ends(node, first, lanes)
            least, greatest = (Call(name, ends, INDEX) for name in (".min", ".max"))
            if is_window:
                fails = binary("|", binary("<", least, low), binary(">", greatest, high))
            else:
                fails = binary("&", binary(">=", greatest, low), binary("<=", least, high))
            if growth and isinstance(second.type, Int) and second.type.bits < 64:
                fails = binary("|", fails, binary(">", self.scalar(second), second.type.highest - growth * isa.lanes))
            self.writer.stop_if(binary("&&", fails, isa.bits(mask)))

    def _ends(self, node: Node, first: Expr, lanes: Expr) -> tuple[Expr, Expr]:
        """Returns the addresses of a group's first and last access, where the others lie between those."""
        access, growth = node.detail.access, node.detail.growth
        second, start = cast(self.scalar(node.operands[1]), WORD), cast(first, WORD)
        if growth:
            start = binary("+", start, binary("*", second, access.scale))
            travel = binary("*", cast(lanes, WORD), growth * access.scale)
        else:
            travel = binary("*", cast(binary("-", lanes, 1), WORD), second)
        return self.writer.named(cast(start, INDEX)), self.writer.named(cast(binary("+", start, travel), INDEX))


def _difference(left: Expr, right: Expr) -> Expr:
    return cast(binary("-", cast(left, WORD), cast(right, WORD)), INDEX)


def _floor(value: Expr, divisor: int) -> Expr:
    if divisor & divisor - 1:
        return Call(".floor", (value, number(divisor)), INDEX)
    return binary(">>", value, divisor.bit_length() - 1)
