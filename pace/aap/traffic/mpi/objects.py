"""This module models communicators, groups, topologies and buffers. Handles are the objects themselves."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import starmap
from typing import Any, NamedTuple

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import add, anywhere, displaced, multiply
from pace.aap.traffic.memory import Access, Contents
from pace.aap.traffic.mpi.datatypes import BASIC, REGION_DISTANCE, Datatype, contiguous, dense, extent_of, size_of
from pace.aap.traffic.state import Job, Rank
from pace.aap.traffic.values import Address, Guess, Handle, Value, guessed, is_unknown, known, pinned, present
from pace.support.records import Frozen

ANY, PROC_NULL, UNDEFINED, IN_PLACE = -1, -2, -32766, 1
COMM_NULL, REQUEST_NULL = Handle("ompi_mpi_comm_null"), Handle("ompi_request_null")


class Communicator:
    """A communicator lists the world ranks of its members. A Cartesian one has a shape."""

    def __init__(
        self, job: Job, members: Sequence[int], shape: Sequence[int] = (), periods: Sequence[int] = ()
    ) -> None:
        job.communicators += 1
        self.number, self.members, self.shape, self.periods = job.communicators, members, shape, periods
        self.places = {member: at for at, member in enumerate(members)}
        #: These collective operations still lack members.
        self.operations: list[dict[int, Any]] = []
        #: Its members may be at different collectives than in a real run.
        self.is_unsure = False

    def coordinates(self, place: int) -> list[int]:
        return [place // math.prod(self.shape[axis + 1 :]) % size for axis, size in enumerate(self.shape)]

    def place_at(self, coordinates: Sequence[int]) -> int:
        place = 0
        for coordinate, size, is_periodic in zip(coordinates, self.shape, self.periods, strict=True):
            if not is_periodic and not 0 <= coordinate < size:
                return PROC_NULL
            place = place * size + coordinate % size
        return place

    def shifted(self, member: int, axis: int, distance: int) -> list[int]:
        """Returns the places at this distance before and after a member."""
        own = self.coordinates(self.places[member])
        return [self.place_at([*own[:axis], own[axis] + way, *own[axis + 1 :]]) for way in (-distance, distance)]


class Group(Frozen, frozen=True):
    """A group lists world ranks."""

    members: Sequence[int]


class Buffer(NamedTuple):
    """A buffer is what three arguments of most MPI functions describe."""

    address: Value
    length: Value
    type: Value

    @property
    def size(self) -> Value:
        each = size_of(self.type)
        return self.length * each if type(self.length) is type(each) is int else multiply(self.length, each)

    @property
    def is_dense(self) -> bool:
        return type(self.type) is Datatype and self.type.access is not None

    @property
    def holds_values(self) -> bool:
        return type(self.address) is Address and bool(self.address.region.cells)

    def likely_size(self, fill: float = limits.LIKELY_FILL) -> int:
        """Returns the size in bytes. If that is unknown, the message is taken to fill such a part of the buffer."""
        if (size := present(pinned(self.size))) is None:
            room = address.region.size if type(address := present(self.address)) is Address else None
            each = present(size_of(self.type)) or 8
            size = each * (math.ceil(room * fill / each) if room else limits.LIKELY_COUNT)
        return max(int(size), 0)

    def block(self, index: Value) -> Buffer:
        """Returns one of the buffers that follow each other here."""
        distance = multiply(index, multiply(self.length, extent_of(self.type)))
        return self._replace(address=displaced(self.address, distance))

    def _parts(self, rank: Rank) -> tuple[list[Buffer] | None, bool]:
        """Returns dense buffers that cover this one, if they are known, and whether they hold nothing else."""
        if not (layout := contiguous(self.length, self.type).layout):
            return None, False
        blocks = ((_located(rank, self.address, at), 1, dense(size, access)) for at, size, access in layout.blocks)
        return list(starmap(Buffer, blocks)), layout.is_precise

    def _is_blank(self, rank: Rank) -> bool:
        """Returns whether it is plain that nothing is known of the buffer, as is usual for arrays of data."""
        address = self.address
        return type(address) is Address and not (address.region.cells or address.region.zeros or rank.numbered)

    def read(self, rank: Rank) -> Contents:
        if self._is_blank(rank):
            return ()
        if not self.is_dense:
            parts, is_precise = self._parts(rank)
            contents: list[tuple[int, Value, int]] = []
            start = 0
            for part in parts if parts and is_precise else ():
                contents += ((start + at, value, size) for at, value, size in part.read(rank))
                start += part.size
            return tuple(contents)
        if type(address := pinned(self.address)) is not Address:
            return ()
        size, access = self.size, self.type.access
        if address.region.zeros and type(size) is int and size <= limits.MOST_ZEROS * access.size > limits.MOST_ZEROS:
            cells = ((at, rank.memory.load(displaced(address, at), *access)) for at in range(0, size, access.size))
            return tuple((at, value, access.size) for at, value in cells if value is not None)
        return rank.memory.copy(address, size)

    def forget(self, rank: Rank) -> None:
        if self._is_blank(rank):
            return
        memory, address = rank.memory, pinned(self.address)
        if type(address) is Address and is_unknown(address.offset):
            address = anywhere(address)
        if self.is_dense:
            is_placed = type(address) is Address and address.offset is not None and not is_unknown(self.size)
            memory.forget(address, *((self.size,) if is_placed else (None, self.type.access)))
            return
        parts, is_precise = self._replace(address=address)._parts(rank)
        if parts is None:
            memory.forget_reachable(address)
            memory.forget(None)
        for part in parts or ():
            memory.forget(part.address, part.size, None if is_precise else part.type.access)

    def write(self, rank: Rank, contents: Contents, is_exact: bool) -> None:
        """Stores what is known of a message, in a buffer that has been forgotten."""
        if contents and self.is_dense:
            rank.memory.paste(
                self.address, 0, contents if is_exact else tuple((a, guessed(v), s) for a, v, s in contents)
            )
        elif contents:
            (parts, is_precise), start = self._parts(rank), 0
            for part in parts if parts and is_precise else ():
                inside = tuple((a - start, v, s) for a, v, s in contents if 0 <= a - start <= part.size - s)
                part.write(rank, inside, is_exact)
                start += part.size


def number_of(rank: Rank, address: Value) -> Value:
    """Returns what MPI_Get_address gives. Only differences of these numbers mean something."""
    rank.memory.escape(address)
    if type(address := known(address)) is not Address:
        return None
    if address.region not in rank.numbered:
        rank.numbered.append(address.region)
    return add((rank.numbered.index(address.region) + 1) * REGION_DISTANCE, address.offset)


def _located(rank: Rank, address: Value, distance: int) -> Value:
    """Adds a displacement to a buffer's address, which may be MPI_BOTTOM. The sum may lie in another region."""
    if abs(distance) < REGION_DISTANCE // 2:
        return displaced(address, distance)
    if type(start := 0 if address == 0 else number_of(rank, address)) is not int:
        return None
    index = round((start + distance) / REGION_DISTANCE)
    is_numbered = 0 < index <= len(rank.numbered)
    return Address(rank.numbered[index - 1], start + distance - index * REGION_DISTANCE) if is_numbered else None


def integers(rank: Rank, address: Value, count: Value, size: int = 4) -> list[Value]:
    """Returns the ints or handles of an array. If their number is not known, it returns one unknown value."""
    if (count := known(count)) is None:
        return [None]
    rank.job.steps += count // 8
    return [rank.memory.load(displaced(address, size * at), size) for at in range(count)]


def put(rank: Rank, address: Value, values: Sequence[Value] | None, size: int = 4) -> None:
    """Stores an array of ints or of handles, or forgets it if not even its length is known."""
    if values is None:
        rank.memory.forget(address, None, Access(size, False))
    for at, value in enumerate(values or ()):
        rank.memory.store(displaced(address, size * at) if at else address, value, size)


def answer(rank: Rank, function: Callable[..., Sequence[Sequence[Value]]], given: Sequence[Value], *out: Value) -> int:
    """Stores the ints that a function of some values gives, one array for each address. They may be guesses."""
    plain = [present(pinned(one)) for one in given]
    try:
        results: Sequence[Sequence[Value] | None] = [None] * len(out) if None in plain else function(*plain)
    except (AttributeError, LookupError, ValueError, ZeroDivisionError):
        # The arguments are such that MPI would report an error.
        results = [None] * len(out)
    is_guess = any(type(one) is Guess for one in given)
    for address, values in zip(out, results, strict=True):
        put(rank, address, list(map(guessed, values)) if values and is_guess else values)
    return 0


@cache
def balanced(nodes: int, *fixed: int) -> list[list[int]]:
    """Fills in the zeros of a grid's shape as Open MPI does: each prime, largest first, goes to the shortest side."""
    nodes //= math.prod(filter(None, fixed))
    sides, primes = [1] * fixed.count(0), []
    for prime in range(2, nodes + 1):
        while nodes % prime == 0:
            primes.append(prime)
            nodes //= prime
    for prime in reversed(primes):
        sides[sides.index(min(sides))] *= prime
    sides.sort()
    return [[side or sides.pop() for side in fixed]]


def cart_shift(rank: Rank, communicator: Value, axis: Value, distance: Value, *out: Value) -> int:
    def neighbours(grid: Communicator, axis: int, distance: int) -> list[list[int]]:
        return [[place] for place in grid.shifted(rank.number, axis, distance)]

    return answer(rank, neighbours, (communicator, axis, distance), *out)


def cart_rank(rank: Rank, communicator: Value, coordinates: Value, out: Value) -> int:
    given = integers(rank, coordinates, len(getattr(present(communicator), "shape", ())))
    return answer(rank, lambda grid, *at: [[grid.place_at(at)]], (communicator, *given), out)


def cart_get(rank: Rank, communicator: Value, _: Value, *out: Value) -> int:
    def described(grid: Communicator) -> list[Sequence[int]]:
        return [grid.shape, grid.periods, grid.coordinates(grid.places[rank.number])]

    return answer(rank, described, (communicator,), *out)


def make_group(rank: Rank, members: Callable[..., Sequence[int]], given: Sequence[Value], out: Value) -> int:
    plain = list(map(known, given))
    try:
        put(rank, out, [None if None in plain else Group(members(*plain))], 8)
    except (AttributeError, LookupError, ValueError):
        put(rank, out, [None], 8)
    return 0


def place_in(group: Group | Communicator, member: int) -> int:
    if isinstance(group, Communicator):
        return group.places[member]
    return group.members.index(member) if member in group.members else UNDEFINED


def pack(rank: Rank, data: Buffer, packed: Value, position: Value, *, unpacks: bool) -> int:
    start = rank.memory.load(position, 4)
    part = Buffer(displaced(packed, start), data.size, BASIC["ompi_mpi_packed"])
    source, target = (part, data) if unpacks else (data, part)
    contents = source.read(rank)
    target.forget(rank)
    target.write(rank, contents, True)
    put(rank, position, [add(start, data.size)])
    return 0
