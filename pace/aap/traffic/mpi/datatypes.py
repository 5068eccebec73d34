"""This module works out the sizes of MPI's datatypes, and where their elements lie in memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from pace.aap.traffic.arithmetic import add, multiply
from pace.aap.traffic.limits import MOST_BLOCKS
from pace.aap.traffic.memory import Access
from pace.aap.traffic.values import Guess, Value, guessed, known, pinned, present
from pace.support.records import Frozen

_ORDER_C, _BYTES = 0, Access(1, False)
#: The numbers that MPI_Get_address gives for two regions are at least this far apart.
REGION_DISTANCE = 1 << 48
_INTEGERS = {
    1: "byte packed char signed_char unsigned_char int8_t uint8_t c_bool",
    2: "short unsigned_short int16_t uint16_t",
    4: "int unsigned int32_t uint32_t wchar",
    8: "long unsigned_long long_long_int unsigned_long_long int64_t uint64_t aint offset count",
}
_OTHERS = {
    6: "short_int",
    8: "2int float_int c_complex c_float_complex cplex",
    12: "double_int long_int",
    16: "long_double c_double_complex dblcplex",
}


class Block(NamedTuple):
    """A block is a run of bytes without gaps, whose elements are of one kind."""

    start: int
    size: int
    access: Access


class Layout(NamedTuple):
    """A layout says where the elements of a datatype lie, in bytes from the buffer's address."""

    #: These are in the order of the message. If there are too many, one block that is not precise covers them all.
    blocks: tuple[Block, ...]
    is_precise: bool
    lower: int
    extent: int
    #: The extent is padded to a multiple of this. It is 0 if the program has set the bounds.
    alignment: int


class Datatype(Frozen, frozen=True):
    """A datatype has a size in bytes, and a layout if that is known."""

    size: Value
    layout: Layout | None = None
    #: It is dense if its elements are of one kind and follow each other without gaps. This is then that kind.
    access: Access | None = None
    is_signed: bool = True


@lru_cache(1024)
def dense(size: int, access: Access, is_signed: bool = True) -> Datatype:
    return Datatype(size, Layout((Block(0, size, access),), True, 0, size, access.size), access, is_signed)


def _compound(name: str, size: int) -> Datatype:
    """Returns a pair of numbers or a long double. Its bytes are copied, unless it has padding."""
    extent = size + -size % 8
    layout = Layout(
        (Block(0, extent, _BYTES),), size == extent, 0, extent, 16 if name == "long_double" else extent // 2
    )
    return Datatype(size, layout, _BYTES if size == extent else None)


BASIC = {
    f"ompi_mpi_{name}": dense(size, Access(size, False), not name.startswith(("u", "byte")))
    for size, names in _INTEGERS.items()
    for name in names.split()
}
BASIC |= {f"ompi_mpi_{name}": dense(size, Access(size, True)) for name, size in (("float", 4), ("double", 8))}
BASIC |= {f"ompi_mpi_{name}": _compound(name, size) for size, names in _OTHERS.items() for name in names.split()}


def size_of(datatype: Value) -> Value:
    if type(datatype) is Datatype:
        return datatype.size
    size = getattr(present(pinned(datatype)), "size", None)
    return guessed(size) if type(datatype) is Guess else size


def layout_of(datatype: Value) -> Layout | None:
    return datatype.layout if type(datatype := known(datatype)) is Datatype else None


def extent_of(datatype: Value) -> int | None:
    return layout.extent if (layout := layout_of(datatype)) else None


def _made(size: Value, layout: Layout | None) -> Datatype:
    size = pinned(size)
    is_dense = layout and layout.is_precise and [one[:2] for one in layout.blocks] == [(0, layout.extent)]
    return Datatype(size, layout, layout.blocks[0].access if layout and is_dense else None)


def _covered(layout: Layout) -> Layout | None:
    """Returns the layout with one block that covers all, unless they lie in several regions."""
    start, stop = min(one.start for one in layout.blocks), max(one.start + one.size for one in layout.blocks)
    access, *others = {one.access for one in layout.blocks}
    whole = layout._replace(blocks=(Block(start, stop - start, _BYTES if others else access),), is_precise=False)
    return whole if stop - start < REGION_DISTANCE // 2 else None


def _joined(parts: Sequence[tuple[int, Layout]]) -> Layout | None:
    """Returns the layout of these parts at their displacements. Open MPI pads the extent after each part."""
    parts = [(at, one) for at, one in parts if one.blocks]
    if not parts:
        return Layout((), True, 0, 0, 1)
    if len({not one.alignment for _, one in parts}) > 1 or any(one.extent < 0 for _, one in parts):
        return None
    blocks: list[Block] = []
    lower = upper = parts[0][0] + parts[0][1].lower
    alignment = 0
    for at, part in parts:
        lower, upper = min(lower, at + part.lower), max(upper, at + part.lower + part.extent)
        alignment = max(alignment, part.alignment)
        upper += (lower - upper) % (alignment or 1)
        for start, size, access in part.blocks:
            if blocks and blocks[-1].start + blocks[-1].size == at + start and blocks[-1].access == access:
                blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + size)
            else:
                blocks.append(Block(at + start, size, access))
    layout = Layout(tuple(blocks), all(one.is_precise for _, one in parts), lower, upper - lower, alignment)
    return layout if layout.is_precise and len(blocks) <= MOST_BLOCKS else _covered(layout)


@lru_cache(1024)
def _repeated(layout: Layout, count: int, stride: int) -> Layout | None:
    if count > 0 and len(layout.blocks) == 1 and layout.blocks[0].size == stride == layout.extent:
        return layout._replace(blocks=(layout.blocks[0]._replace(size=count * stride),), extent=count * stride)
    if count <= MOST_BLOCKS:
        return _joined([(at * stride, layout) for at in range(count)])
    return _joined([(at * stride, layout._replace(is_precise=False)) for at in (0, count - 1)])


def strided(count: Value, stride: Value, old: Value) -> Datatype:
    """Returns so many elements, whose starts are `stride` bytes apart."""
    layout, numbers = layout_of(old), (known(count), known(stride))
    return _made(multiply(count, size_of(old)), None if not layout or None in numbers else _repeated(layout, *numbers))


def contiguous(count: Value, old: Value) -> Datatype:
    return strided(count, extent_of(old), old)


def structure(lengths: Sequence[Value], places: Sequence[Value], types: Sequence[Value]) -> Datatype:
    """Returns the datatype that has so many elements of each type at these displacements in bytes."""
    members = list(map(contiguous, lengths, types))
    parts = [(known(at), one.layout) for at, one in zip(places, members, strict=True) if one.layout]
    is_known = len(parts) == len(members) and all(at is not None for at, _ in parts)
    return _made(reduce(add, (one.size for one in members), 0), _joined(parts) if is_known else None)


def resized(old: Value, lower: Value, extent: Value) -> Datatype:
    layout, lower, extent = layout_of(old), known(lower), known(extent)
    if not layout or None in (lower, extent):
        return _made(size_of(old), None)
    return _made(size_of(old), layout._replace(lower=lower, extent=extent, alignment=0))


def subarray(whole: list[Value], part: list[Value], starts: list[Value], order: Value, old: Value) -> Datatype:
    stride, first = None if (order := known(order)) is None else extent_of(old), 0
    for side, length, start in list(zip(whole, part, starts, strict=True))[:: -1 if order == _ORDER_C else 1]:
        old, first, stride = strided(length, stride, old), add(first, multiply(start, stride)), multiply(side, stride)
    return resized(structure([1], [first], [old]), 0, stride)
