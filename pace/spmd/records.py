"""This module groups the accesses that are made together, as the members of an array of structs are.

A *record* is some accesses with one mask whose addresses differ by constants. With a short stride, it shares whole
vectors. AVX2 makes any other record lane by lane, since its gathers are slow and it has no scatter. It then moves
neighbouring members as one *slice* of 16 bytes for each lane, and transposes the slices.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pace.spmd.forms import step_of
from pace.spmd.graph import Node, Variance, ancestors
from pace.spmd.memory import MOST_GAP_BYTES
from pace.spmd.phases import ACCESSES

SLICE_BYTES = 16
_MOST_MEMBERS = 32

Record = Sequence[Node]


class Slice(NamedTuple):
    """A slice starts at this offset, and has a member or None for each element."""

    offset: int
    members: tuple[Node | None, ...]


def element_stride(access: Node) -> int | None:
    """Returns how many elements apart the lanes of an access are, or None unless that is a whole constant."""
    stride = step_of(access.detail.address)
    is_even = not access.detail.scale and stride.is_constant and not stride.constant % access.detail.bytes
    return stride.constant // access.detail.bytes if is_even else None


def is_shuffled(stride: int | None) -> bool:
    """Returns whether whole vectors and shuffles cover an access with this stride, in elements."""
    return stride is not None and (stride == -1 or 1 <= stride <= 4)


def is_uniform_branch(predicate: Node) -> bool:
    return predicate.op == "when" and predicate.operands[1].variance is not Variance.VARYING


def is_coherent(predicate: Node | None) -> bool:
    """Returns whether a predicate holds in all lanes of a group or in none."""
    return all(
        one.op == "lanes" or is_uniform_branch(one) or (one.op == "loop" and one.following is one)
        for one in ancestors(predicate)
    )


def records(nodes: Iterable[Node], *, by_lanes: bool) -> dict[Node, Record]:
    """Returns the record of each access that has one, with its members in the order of their addresses."""
    short, others = defaultdict[object, list[Node]](list), defaultdict[object, list[Node]](list)
    for node in (one for one in nodes if one.op in ACCESSES and one.variance is Variance.VARYING):
        stride, detail, key = element_stride(node), node.detail, (node.op, node.operands[:2], node.mask)
        if is_shuffled(stride) and stride not in (1, -1):
            short[key, detail.type, detail.offset % detail.bytes].append(node)
        elif by_lanes and not is_shuffled(stride):
            others[key, detail.scale].append(node)
    found: list[Record] = []
    for is_short, group in (*((True, one) for one in short.values()), *((False, one) for one in others.values())):
        group.sort(key=lambda node: node.detail.offset)
        while group:
            end = group[0].detail.offset + (element_stride(group[0]) or 0) * group[0].detail.bytes
            count = sum(node.detail.offset < end for node in group) if is_short else _MOST_MEMBERS
            found.append(group[:count])
            del group[:count]
    return {member: record for record in found for member in record}


def slices(record: Record) -> Iterator[Slice]:
    """Yields slices with two members or more. One that is loaded may have gaps, but lies between members."""
    left = [member for member in record if member.detail.bytes >= 4]
    while left:
        first, size = left[0], left[0].detail.bytes
        low, high = _surroundings(first, record)
        start = first.detail.offset + size * min(0, (high - SLICE_BYTES - first.detail.offset) // size)
        at = {member.detail.offset: member for member in reversed(left) if member.detail.bytes == size}
        members = tuple(at.get(offset) for offset in range(start, start + SLICE_BYTES, size))
        is_made = start >= low and sum(map(bool, members)) >= (len(members) if first.op == "store" else 2)
        if is_made:
            yield Slice(start, members)
        left = [member for member in left[1:] if not (is_made and member in members)]


def _surroundings(member: Node, record: Record) -> tuple[int, int]:
    """Returns the offsets between which the bytes around a member may be read."""
    low, high = member.detail.offset, member.detail.offset + member.detail.bytes
    for other in record:
        if other.detail.offset >= member.detail.offset and other.detail.offset - high <= MOST_GAP_BYTES:
            high = max(high, other.detail.offset + other.detail.bytes)
    for other in reversed(record):
        if 0 < low - other.detail.offset <= MOST_GAP_BYTES:
            low = other.detail.offset
    return low, high


def is_sliced(record: Record) -> bool:
    """Returns whether slices hold all of a record."""
    return sum(bool(member) for one in slices(record) for member in one.members) == len(record)


def is_complete(record: Record) -> bool:
    """Returns whether a record with a short stride leaves no gap."""
    return len(record) == abs(element_stride(record[0]) or 0)
