"""This module models communicators, groups, topologies and datatypes. Their handles are the objects themselves."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import add, anywhere, displaced, multiply
from pace.aap.traffic.memory import Access, Contents
from pace.aap.traffic.state import Job, Rank
from pace.aap.traffic.values import Address, Guess, Handle, Value, guessed, is_unknown, known, pinned, present
from pace.support.records import Frozen

ANY, PROC_NULL, UNDEFINED, IN_PLACE = -1, -2, -32766, 1
COMM_NULL, REQUEST_NULL = Handle("ompi_mpi_comm_null"), Handle("ompi_request_null")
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


class Group(Frozen, frozen=True):
    """A group lists world ranks."""

    members: Sequence[int]


class Datatype(Frozen, frozen=True):
    """A datatype has a size. It is dense if its elements follow each other without gaps."""

    size: Value
    is_dense: bool = False
    #: All its elements are of this kind, and lie after the buffer's address. Otherwise they may lie anywhere.
    access: Access | None = None
    is_signed: bool = True


BASIC = {
    f"ompi_mpi_{name}": Datatype(size, True, Access(size, False), not name.startswith(("u", "byte")))
    for size, names in _INTEGERS.items()
    for name in names.split()
}
BASIC |= {f"ompi_mpi_{name}": Datatype(size, True, Access(size, True)) for name, size in (("float", 4), ("double", 8))}
BASIC |= {f"ompi_mpi_{name}": Datatype(n, n % 8 == 0, Access(1, False)) for n in _OTHERS for name in _OTHERS[n].split()}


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
        return type(self.type) is Datatype and self.type.is_dense

    @property
    def holds_values(self) -> bool:
        return type(self.address) is Address and bool(self.address.region.cells)

    def likely_size(self) -> int:
        """Returns the size in bytes. If that is unknown, the buffer is taken to be full."""
        if (size := present(pinned(self.size))) is None:
            room = address.region.size if type(address := present(self.address)) is Address else None
            size = room or limits.LIKELY_COUNT * (present(size_of(self.type)) or 8)
        return max(int(size), 0)

    def block(self, index: Value) -> Buffer:
        """Returns one of the buffers that follow each other here."""
        return self._replace(address=displaced(self.address, multiply(index, self.size) if self.is_dense else None))

    def read(self, rank: Rank) -> Contents:
        if not self.is_dense or type(address := pinned(self.address)) is not Address:
            return ()
        size, access = self.size, self.type.access
        if address.region.zeros and type(size) is int and size <= limits.MOST_ZEROS * access.size > limits.MOST_ZEROS:
            cells = ((at, rank.memory.load(displaced(address, at), *access)) for at in range(0, size, access.size))
            return tuple((at, value, access.size) for at, value in cells if value is not None)
        return rank.memory.copy(address, size)

    def forget(self, rank: Rank) -> None:
        memory, address = rank.memory, pinned(self.address)
        if type(address) is Address and is_unknown(address.offset):
            address = anywhere(address)
        if (
            self.is_dense
            and not is_unknown(size := self.size)
            and type(address) is Address
            and address.offset is not None
        ):
            memory.forget(address, size)
        elif type(self.type) is Datatype and self.type.access:
            memory.forget(address, None, self.type.access)
        else:
            memory.forget_reachable(address)
            memory.forget(None)

    def write(self, rank: Rank, contents: Contents, is_exact: bool) -> None:
        """Stores what is known of a message, in a buffer that has been forgotten."""
        if contents and self.is_dense:
            rank.memory.paste(
                self.address, 0, contents if is_exact else tuple((a, guessed(v), s) for a, v, s in contents)
            )


def size_of(datatype: Value) -> Value:
    if type(datatype) is Datatype:
        return datatype.size
    size = getattr(present(pinned(datatype)), "size", None)
    return guessed(size) if type(datatype) is Guess else size


def integers(rank: Rank, address: Value, count: Value) -> list[Value]:
    """Returns the ints of an array. If their number is not known, it returns one unknown value."""
    if (count := known(count)) is None:
        return [None]
    rank.job.steps += count // 8
    return [rank.memory.load(displaced(address, 4 * at), 4) for at in range(count)]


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
        own = grid.coordinates(grid.places[rank.number])
        return [[grid.place_at([*own[:axis], own[axis] + way, *own[axis + 1 :]])] for way in (-distance, distance)]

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
    except (AttributeError, LookupError):
        put(rank, out, [None], 8)
    return 0


def place_in(group: Group | Communicator, member: int) -> int:
    if isinstance(group, Communicator):
        return group.places[member]
    return group.members.index(member) if member in group.members else UNDEFINED


def derive(
    rank: Rank, counts: Sequence[Value], old: Value, out: Value, *, is_dense: bool = False, stride: Value = 0
) -> int:
    """Makes a datatype of so many elements of another. They lie after its start if the stride is not negative."""
    size, old = pinned(reduce(multiply, counts, size_of(old))), known(old)
    is_ordered = type(old) is Datatype and (stride := known(stride)) is not None and stride >= 0
    put(rank, out, [Datatype(size, is_dense and old.is_dense, old.access) if is_ordered else Datatype(size)], 8)
    return 0


def type_indexed(rank: Rank, count: Value, lengths: Value, places: Value, old: Value, out: Value) -> int:
    first = None if None in (given := list(map(known, integers(rank, places, count)))) else min(given, default=0)
    return derive(rank, [reduce(add, integers(rank, lengths, count), 0)], old, out, stride=first)


def type_struct(rank: Rank, count: Value, lengths: Value, _: Value, types: Value, out: Value) -> int:
    lengths = integers(rank, lengths, count)
    sizes = (size_of(rank.memory.load(displaced(types, 8 * at), 8)) for at in range(len(lengths)))
    put(rank, out, [Datatype(pinned(reduce(add, map(multiply, lengths, sizes), 0)))], 8)
    return 0


def pack(rank: Rank, data: Buffer, packed: Value, position: Value, *, unpacks: bool) -> int:
    start = rank.memory.load(position, 4)
    part = Buffer(displaced(packed, start), data.size, BASIC["ompi_mpi_packed"])
    source, target = (part, data) if unpacks else (data, part)
    contents = source.read(rank)
    target.forget(rank)
    target.write(rank, contents, True)
    put(rank, position, [add(start, data.size)])
    return 0
