"""This module keeps the accesses that change places from touching the same bytes.

Cells whose addresses differ by a constant form a *stream*. Within one, dependences are found at compile time, and make
its accesses ordered. Two streams are tested against each other before the loop. An address that is no cell is checked
as the loop runs, either against a *window* around its base that holds nothing in conflict with it, or, if it has no
base, against each stream. Ordered accesses keep their order, and need no test among themselves.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from pace.ir.poly import Poly, poly
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import INDEX, Int
from pace.spmd.forms import leaves, start_of, step_of
from pace.spmd.graph import CONDITION, WORD, Node
from pace.spmd.iteration import Iteration
from pace.spmd.memory import PAGE_BYTES, STRIDE_LIMIT, Access, Cell, overlaps
from pace.spmd.phases import ACCESSES, Partition
from pace.support.records import Mutable, field

#: No group has more iterations.
MOST_LANES = 16
_MOST_AVOIDED = 4
#: A window reaches at most this far from its base.
_REACH = 1 << 48


class Check(NamedTuple):
    """This is the detail of a `check`, whose operands are those of its access and then pairs of addresses.

    With `is_window`, the access must lie between the two of the pair. Otherwise it must lie between those of no pair.
    """

    access: Access
    is_window: bool
    #: The index is a counter of the tail, which grows by at most this in an iteration.
    growth: int
    is_store: bool


class Stream(Mutable, eq=False):
    """A stream is the cells whose addresses are `origin` plus a constant."""

    origin: Poly
    is_ordered: bool
    loads: list[Cell] = field(default_factory=list)
    stores: list[Cell] = field(default_factory=list)

    @property
    def extent(self) -> tuple[int, int]:
        """Returns the offsets of the first byte that an iteration touches, and of that after the last."""
        cells = self.loads + self.stores
        return min(c.address.constant for c in cells), max(c.address.constant + c.bytes for c in cells)


class Protection(NamedTuple):
    """These conditions must hold before the loop, and these checks are made in it."""

    tests: tuple[Node, ...]
    checks: tuple[Node, ...]
    #: Each pair has the origins of two streams that are tested, or an access and what its check keeps it from.
    covered: frozenset[frozenset[Poly | Node]]
    #: The streams of each of these pairs may also be the same.
    in_place: frozenset[frozenset[Poly]]


def streams_of(iteration: Iteration, live: Iterable[Node]) -> list[Stream]:
    memory, found = iteration.memory, dict[Poly, Stream]()

    def stream(cell: Cell, *, is_ordered: bool = False) -> Stream:
        return found.setdefault(cell.address.varying, Stream(cell.address.varying, is_ordered))

    for cell in memory.last_load:
        stream(cell).loads.append(cell)
    for cell in (one for one in memory.first_store if not memory.is_local(one.address)):
        stream(cell).stores.append(cell)
    for node in live:
        if node.op in ACCESSES and node.detail.is_ordered and memory.is_cell(node.detail.address):
            own = stream(cell := Cell(node.detail.address, node.detail.bytes), is_ordered=True)
            (own.loads if node.op == "load" else own.stores).append(cell)
    return list(found.values())


def _meet(earlier: Cell, later: Cell, stride: Poly, distances: Iterable[int]) -> bool:
    """Returns whether the later cell meets the earlier, this many iterations on. A variable stride is tested."""
    return any(overlaps(earlier, later, stride.constant * far) for far in distances if stride.is_constant or not far)


def _has_dependence(stream: Stream) -> bool:
    stride = step_of(stream.origin)
    step, lanes = stride.constant, MOST_LANES if stride.is_constant else 1
    stores, loads = ({(one.address.constant, one.bytes) for one in cells} for cells in (stream.stores, stream.loads))
    return any(
        -size < offset + step * far - start < written
        for start, written in stores
        for offset, size in loads | (stores - {(start, written)})
        for far in range((offset, size) == (start, written), lanes)
    )


def to_be_ordered(partition: Partition) -> set[Poly | Node]:
    """Returns the origins and the bases whose accesses must keep their order, although they do not yet."""
    iteration, memory = partition.iteration, partition.iteration.memory
    streams = streams_of(iteration, partition.live)
    found: set[Poly | Node] = {one.origin for one in streams if _has_dependence(one)}
    for store in (node for node in partition.live if node.op == "store"):
        address = store.detail.address
        if not memory.is_cell(address):
            found.update(filter(None, [memory.base_of(address)]))
        elif store in partition.tail:
            found.add(address.varying)
    return found - memory.facts.ordered - {one.origin for one in streams if one.is_ordered}


def protect(partition: Partition) -> Protection:
    """Adds the tests and the checks to the graph. Raises `Declined` if an access cannot be checked."""
    return _Protector(partition).protection()


class _Protector:
    def __init__(self, partition: Partition) -> None:
        self.partition, self.iteration, self.graph = partition, partition.iteration, partition.graph
        self.memory, self.forms = partition.iteration.memory, partition.iteration.memory.forms
        self.streams = streams_of(self.iteration, partition.live)
        self.accesses = [node for node in partition.live if node.op in ACCESSES]
        self.loose = [node for node in self.accesses if not self.memory.is_cell(node.detail.address)]
        self.covered: set[frozenset[Poly | Node]] = set()
        self.in_place: set[frozenset[Poly]] = set()
        self.graph.here = self.graph.root
        self.last = poly(self.iteration.count.symbol) - 1

    def protection(self) -> Protection:
        tests = [*self._stride_tests(), *self._wrap_tests()]
        for address, sure in self.memory.neighbours:
            apart = self.graph.integer("^", *map(self.forms.materialized, (address, sure)))
            tests.append(self.graph.integer("<", apart, self.graph.constant(PAGE_BYTES, WORD)))
        for one, other in combinations(self.streams, 2):
            if (one.stores or other.stores) and not (one.is_ordered and other.is_ordered):
                tests.append(self._are_apart(one, other))
                self.covered.add(frozenset((one.origin, other.origin)))
        if any(test.number == 0 for test in tests):
            raise Declined(Why.UNTESTABLE_CONSTANTS())
        checks = tuple(filter(None, map(self._check, self.loose)))
        needed = tuple(dict.fromkeys(test for test in tests if test.number is None))
        return Protection(needed, checks, frozenset(self.covered), frozenset(self.in_place))

    def _between(self, value: Poly, low: int, high: int) -> Node:
        return self.graph.integer("<=", self.forms.materialized(value - low), self.graph.constant(high - low, WORD))

    def _stride_tests(self) -> Iterator[Node]:
        strides = [step_of(one.origin) for one in self.streams]
        strides += [step_of(one.detail.address) for one in self.loose if not one.detail.scale]
        strides += [step_of(one.value) for one in self.memory.assumptions]
        yield from (self._between(stride, -STRIDE_LIMIT, STRIDE_LIMIT) for stride in strides)
        for stream in self.streams:
            if stream.stores and not stream.is_ordered and not (stride := step_of(stream.origin)).is_constant:
                low, high = stream.extent
                yield self.graph.negated(self._between(stride, low - high + 1, high - low - 1))

    def _wrap_tests(self) -> Iterator[Node]:
        for value, kind in self.memory.assumptions:
            for end in (start_of(value), start_of(value) + step_of(value) * self.last):
                yield self._between(end, kind.lowest, kind.highest)

    def _bounds(self, stream: Stream) -> tuple[Poly, Poly]:
        """Returns the address of the stream's first byte, and of the byte after its last."""
        (low, high), origin, stride = stream.extent, start_of(stream.origin), step_of(stream.origin)
        travel = stride * self.last
        if stride.is_constant:
            backward = travel if stride.constant < 0 else poly(0)
        else:
            is_negative = self.graph.integer("<", self._signed(stride), self.graph.constant(0))
            chosen = self.graph.select(is_negative, self.forms.materialized(travel), self.graph.constant(0, WORD))
            backward = poly(chosen.symbol)
        return origin + low + backward, origin + high + travel - backward

    def _signed(self, value: Poly) -> Node:
        return self.graph.resized(self.forms.materialized(value), INDEX)

    def _are_apart(self, one: Stream, other: Stream) -> Node:
        graph, (low, high), (other_low, other_high) = self.graph, self._bounds(one), self._bounds(other)
        # Modulo 2**64, one comparison covers both orders.
        gap, lengths = high - other_low - 1, high - low + other_high - other_low - 1
        apart = graph.integer(">=", *map(self.forms.materialized, (gap, lengths)))
        written, read = (one, other) if one.stores else (other, one)
        if self._may_be_in_place(written, read):
            self.in_place.add(frozenset((one.origin, other.origin)))
            same = graph.integer("==", *(self.forms.materialized(start_of(s.origin)) for s in (one, other)))
            return graph.logical("or", apart, same)
        return apart

    def _may_be_in_place(self, written: Stream, read: Stream) -> bool:
        """Returns whether the two may be one array, as when a function is called with its input as its output."""
        stride, memory = step_of(written.origin), self.memory
        if read.stores or written.is_ordered or read.is_ordered or not stride.is_constant or not stride.constant:
            return False
        is_read_first = max(map(memory.last_load.__getitem__, read.loads)) < min(
            map(memory.first_store.__getitem__, written.stores)
        )
        meets = (_meet(store, load, stride, range(1, MOST_LANES)) for store in written.stores for load in read.loads)
        return stride == step_of(read.origin) and is_read_first and not any(meets)

    def _counted(self, access: Node) -> tuple[Node, int] | None:
        """Returns the start and the greatest step of the tail's counter that is an access's index, if one is."""
        carried = next((one for one in self.partition.ordered if one.node is access.operands[1]), None)
        if not carried or not isinstance(carried.type, Int) or carried.type.bits < 32:
            return None
        ends = list(leaves(self.forms.of(carried.end)))
        steps = [form.poly - carried.node.symbol for form in ends]
        if any(form.wraps and form.wraps.bits < carried.type.bits for form in ends):
            return None
        if not all(step.is_constant and 0 <= step.constant < PAGE_BYTES for step in steps):
            return None
        return carried.start, max(1, *(step.constant for step in steps))

    def _anchor(self, access: Node) -> Poly | None:
        """Returns an address in or near the object that an access is expected to stay in."""
        if base := self.memory.base_of(access.detail.address):
            return poly(base.symbol)
        counted = self._counted(access)
        is_pointer = counted and counted[0] in self.graph.pointers and access.operands[0].number == 0
        return poly(counted[0].symbol) if counted and is_pointer else None

    def _check(self, access: Node) -> Node | None:
        is_store, detail, graph = access.op == "store", access.detail, self.graph
        streams = [s for s in self.streams if (is_store or s.stores) and not (detail.is_ordered and s.is_ordered)]
        rivals = [one for one in self.loose if "store" in (access.op, one.op) and one is not access]
        rivals = [one for one in rivals if not (detail.is_ordered and one.detail.is_ordered)]
        if not streams and not rivals:
            return None
        anchor, anchors, counted = self._anchor(access), list(map(self._anchor, rivals)), self._counted(access)
        origin, index, *_ = access.operands
        if origin in self.partition.tail or (index in self.partition.tail and not counted):
            raise Declined(Why.ORDERED_ADDRESS(), access.location)
        if anchor is None and (rivals or is_store or len(streams) > _MOST_AVOIDED):
            raise Declined(Why.UNCHECKED_POINTER(), access.location)
        if None in anchors:
            raise Declined(Why.UNCHECKED_POINTER(), rivals[anchors.index(None)].location)
        bases = [poly(base.symbol) for one in streams if (base := self.memory.base_of(one.origin))]
        if anchor is not None and anchor in (*bases, *anchors):
            raise Declined(Why.GATHER_FROM_OUTPUT(), access.location)
        if anchor is None:
            bounds = [self._signed(end) for stream in streams for end in self._bounds(stream)]
        else:
            bounds = self._window(anchor, streams, [one for one in anchors if one is not None])
        others: list[Poly | Node] = [*(one.origin for one in streams), *rivals]
        self.covered.update(frozenset((access, other)) for other in others)
        mask = self.partition.outside_the_tail(access.mask)
        count, index = len(graph.nodes), self.partition.current(index) if counted else index
        details = Check(detail, anchor is not None, counted[1] if counted else 0, is_store)
        check = graph.add(Node("check", CONDITION, (origin, index, *bounds), details, region=mask, mask=mask))
        added, graph.nodes[count:] = graph.nodes[count:], []
        place = graph.nodes.index(access)
        graph.nodes[place:place] = added
        return check

    def _window(self, anchor: Poly, streams: list[Stream], rivals: list[Poly]) -> list[Node]:
        """Returns the ends of the gap around an address. Of two windows, the upper starts at its own anchor."""
        graph, middle = self.graph, self._signed(anchor)
        low, high = self._signed(anchor - _REACH), self._signed(anchor + _REACH)

        def moved(end: Node, op: str, limit: Node, applies: Node) -> Node:
            return graph.select(graph.logical("and", applies, graph.integer(op, limit, end)), limit, end)

        for stream in streams:
            start, end = map(self._signed, self._bounds(stream))
            is_below = graph.integer("<=", end, middle)
            low, high = moved(low, ">", end, is_below), moved(high, "<", start, graph.negated(is_below))
        for other in map(self._signed, dict.fromkeys(rivals)):
            low = moved(low, ">", middle, graph.integer("<=", other, middle))
            high = moved(high, "<", other, graph.integer(">=", other, middle))
        return [low, high]
