"""This module loads and stores a record under AVX2, with an address for each lane. See `pace.spmd.records`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pace.ir.expr import Call, Cast, Expr, Primitive
from pace.ir.types import DOUBLE, FLOAT, INDEX, INT, Vector
from pace.spmd.graph import WORD, Node
from pace.spmd.instructions import Instructions, bits_as, shuffled
from pace.spmd.records import SLICE_BYTES, Record, Slice, slices
from pace.spmd.writer import binary, cast, lane_of, number, place_of
from pace.tao.vectors import vector_type


class ByLanes:
    """Lane k of the record's first member is at `start + scale * index[k]`. Without an index, that is k."""

    def __init__(self, isa: Instructions, record: Record, start: Expr, scale: Expr, index: Expr | None) -> None:
        self.isa, self.writer, self.record = isa, isa.writer, record
        self.start, self.scale, self.index = isa.writer.named(start, "at"), scale, index

    def _address(self, index: Expr) -> Expr:
        return self.writer.named(binary("+", self.start, binary("*", cast(index, WORD), self.scale)), "at")

    def _addresses(self, index: Expr | None) -> list[Expr]:
        lanes = range(self.isa.lanes)
        return [self._address(_lane(index, lane) if index else number(lane, WORD)) for lane in lanes]

    def _at(self, address: Expr, offset: int) -> Expr:
        return binary("+", address, offset - self.record[0].detail.offset)

    def _indices(self) -> Expr:
        return self.index or self.isa.constants(range(self.isa.lanes), INT)

    def loaded(self, mask: Expr) -> list[Expr]:
        """A lane that is off loads what the first lane that is on does."""
        isa, writer = self.isa, self.writer
        if isa.is_full(mask):
            return self._loaded(self._addresses(self.index and writer.named(self.index)))
        results = [writer.variable(isa.constant(0, member.type)) for member in self.record]
        with writer.branch(bits := writer.named(isa.bits(mask))):
            first = lane_of(writer.variable(self._indices()), Cast(Call("ctz", (bits,), INT), INDEX))
            safe = writer.variable(isa.blend(mask, self._indices(), isa.splat(first)))
            for result, value in zip(results, self._loaded(self._addresses(safe)), strict=True):
                writer.assign(result, value)
        return list(results)

    def _loaded(self, addresses: Sequence[Expr]) -> list[Expr]:
        isa, found = self.isa, dict[Node, Expr]()
        for one in slices(self.record):
            parts = [place_of(self._at(address, one.offset), _kind(one)) for address in addresses]
            count = len(one.members)
            joined = [shuffled(low, high, range(2 * count)) for low, high in zip(parts, parts[count:], strict=False)]
            for member, value in zip(one.members, self._transposed(joined or parts), strict=True):
                found |= {member: bits_as(value, isa.vector(member.type))} if member else {}
        for member in (one for one in self.record if one not in found):
            places = (place_of(self._at(address, member.detail.offset), member.detail.type) for address in addresses)
            found[member] = Primitive("lanes", tuple(cast(one, member.type) for one in places), isa.vector(member.type))
        return [found[member] for member in self.record]

    def store_all(self, values: Mapping[Node, Expr]) -> None:
        """Stores every lane, in the order of the addresses as far as possible."""
        addresses, pieces = self._addresses(None), dict[int, list[Expr]]()
        sliced = list(slices(self.record))
        for one in sliced:
            count, whole = len(one.members), self.isa.vector(_kind(one).element)
            rows = self._transposed([bits_as(values[member], whole) for member in one.members if member])
            halves = range(0, self.isa.lanes, count)
            pieces[one.offset] = [shuffled(row, row, range(half, half + count)) for half in halves for row in rows]
        for member in (one for one in self.record if not any(one in other.members for other in sliced)):
            lanes = (_lane(values[member], lane) for lane in range(self.isa.lanes))
            pieces[member.detail.offset] = [cast(lane, member.detail.type) for lane in lanes]
        for offset, own in sorted(pieces.items()):
            for address, piece in zip(addresses, own, strict=True):
                self.writer.assign(place_of(self._at(address, offset), piece.type), piece)

    def store_some(self, values: Mapping[Node, Expr], mask: Expr) -> None:
        with self.writer.branch(bits := self.writer.named(self.isa.bits(mask))):
            copies = {member: self.writer.variable(values[member], "each") for member in self.record}
            with self.writer.for_each_lane(bits) as lane:
                address = self._address(lane)
                for member, copy in copies.items():
                    place = place_of(self._at(address, member.detail.offset), member.detail.type)
                    self.writer.assign(place, cast(lane_of(copy, lane), place.type))

    def _transposed(self, rows: Sequence[Expr]) -> list[Expr]:
        """Transposes the two by two or four by four elements in each half of these vectors."""
        count, lanes, named = len(rows), self.isa.lanes, self.writer.named

        def mixed(left: Expr, right: Expr, picks: Sequence[int]) -> Expr:
            halves = range(0, lanes, count)
            return named(shuffled(left, right, [h + p % count + lanes * (p // count) for h in halves for p in picks]))

        rows = list(map(named, rows))
        if count == 2:
            return [mixed(rows[0], rows[1], picks) for picks in ((0, 2), (1, 3))]
        pairs = [[mixed(rows[at], rows[at + 1], picks) for at in (0, 2)] for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
        return [mixed(low, high, picks) for low, high in pairs for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _kind(one: Slice) -> Vector:
    return Vector(FLOAT if SLICE_BYTES // len(one.members) == 4 else DOUBLE, len(one.members))


def _lane(vector: Expr, lane: int) -> Expr:
    return Primitive("lane", (vector,), vector_type(vector).element, (lane,))
