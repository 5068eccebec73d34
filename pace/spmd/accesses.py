"""This module gives loads, stores and the checks of their addresses their vector forms.

None touches a byte that the source does not. Accesses with a short stride share whole vectors under a mask of their
elements, and shuffles put those in order. Any other is a gather or a scatter.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from pace.ir.expr import Call, Expr, Select, Var
from pace.ir.types import INDEX, INT, Int
from pace.spmd.cost import element_stride, is_shuffled
from pace.spmd.graph import WORD, Node, Variance
from pace.spmd.instructions import Instructions, bits_as, lanewise, shuffled
from pace.spmd.overlap import Check
from pace.spmd.writer import address_of, binary, cast, number, unsigned
from pace.tao.vectors import vector_type

_SCALES = (8, 4, 2, 1)


def records(accesses: Iterable[Node]) -> Iterator[list[Node]]:
    """Groups the accesses that share their vectors, as the members of an array of structs do."""
    groups: dict[object, list[Node]] = defaultdict(list)
    for node in accesses:
        stride = element_stride(node)
        if stride and stride > 1 and is_shuffled(stride) and node.operands[0].variance is Variance.INVARIANT:
            detail = node.detail
            groups[node.operands[:2], detail.type, detail.offset % detail.bytes, node.mask].append(node)
    for group in groups.values():
        group.sort(key=lambda node: node.detail.offset)
        while group:
            end = group[0].detail.offset + (element_stride(group[0]) or 0) * group[0].detail.bytes
            count = sum(node.detail.offset < end for node in group)
            yield group[:count]
            del group[:count]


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

    def _vectors(self, record: Sequence[Node], mask: Expr) -> Iterator[tuple[Expr, Expr, list[tuple[int, int] | None]]]:
        """Yields the address and the mask of each vector that a record covers, and each element's member and lane."""
        lanes, first, stride = self.isa.lanes, record[0].detail, element_stride(record[0]) or 0
        lowest = min(0, stride * (lanes - 1))
        owners = {
            (member.detail.offset - first.offset) // first.bytes + stride * lane - lowest: (index, lane)
            for index, member in enumerate(record)
            for lane in range(lanes)
        }
        start = self.writer.named(self.first_address(record[0]), "at")
        for vector in range(abs(stride)):
            own = [owners.get(vector * lanes + element) for element in range(lanes)]
            if any(own):
                spread = mask if stride == 1 else self.isa.spread(mask, [one and one[1] for one in own])
                yield binary("+", start, (lowest + vector * lanes) * first.bytes), self.writer.named(spread), own

    def loaded(self, record: Sequence[Node], mask: Expr) -> list[Expr]:
        isa, node = self.isa, record[0]
        stride, kind = element_stride(node), node.detail.type
        if stride is None or not is_shuffled(stride):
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
        """Returns a vector whose lanes are these lanes of other vectors."""
        lanes, (first, *others) = self.isa.lanes, dict.fromkeys(whole for whole, _ in sources.values())
        picks = [sources[lane][1] if lane in sources and sources[lane][0] == first else 0 for lane in range(lanes)]
        for other in others or [first]:
            taken = {lane: lanes + at for lane, (whole, at) in sources.items() if whole == other and others}
            first = shuffled(first, other, [taken.get(lane, picks[lane]) for lane in range(lanes)])
            picks = list(range(lanes))
        return first

    def store(self, record: Sequence[Node], mask: Expr) -> None:
        isa, node = self.isa, record[0]
        stride, kind = element_stride(node), node.detail.type
        values = [self.writer.named(self.vector(member.operands[2])) for member in record]
        if stride is None or not is_shuffled(stride):
            return isa.scatter(self.first_address(node), self._index(node, mask)[0], kind, values[0], mask)
        for address, spread, own in self._vectors(record, mask):
            sources = {at: (values[one[0]], one[1]) for at, one in enumerate(own) if one}
            isa.store(address, kind, values[0] if stride == 1 else self._picked(sources), spread)
        return None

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

    def check(self, node: Node, mask: Expr, lanes: Expr) -> None:
        """Gives the group up unless the addresses are where the check allows. The group has this many `lanes`."""
        isa, named, (access, is_window, growth) = self.isa, self.writer.named, node.detail
        second, bounds = node.operands[1], list(map(self.scalar, node.operands[2:]))
        first = named(cast(self.first_address(node), INDEX), "at")
        for low, high in zip(bounds[::2], bounds[1::2], strict=True):
            # These are the least and the greatest address of an access that is inside a window, or touches a stream.
            low, high = (
                (low, binary("-", high, access.bytes))
                if is_window
                else (binary("+", low, 1 - access.bytes), binary("-", high, 1))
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
        access, _, growth = node.detail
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
