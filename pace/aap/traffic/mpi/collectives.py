"""This module models collective calls, and those that make communicators. Known values travel through them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, compress
from typing import NamedTuple

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import TOTAL, converted, displaced, lifted
from pace.aap.traffic.memory import Contents
from pace.aap.traffic.mpi.datatypes import Datatype, size_of
from pace.aap.traffic.mpi.messages import Request
from pace.aap.traffic.mpi.objects import (
    COMM_NULL,
    IN_PLACE,
    PROC_NULL,
    UNDEFINED,
    Buffer,
    Communicator,
    Group,
    integers,
    put,
)
from pace.aap.traffic.state import Job, Rank
from pace.aap.traffic.values import Guess, Handle, Value, guessed, is_unknown, known, pinned, present
from pace.cluster.trace import Kind
from pace.ir.types import Int

_OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    **{name: TOTAL[op] for name, op in (("sum", "+"), ("prod", "*"), ("band", "&"), ("bor", "|"))},
    "max": max,
    "min": min,
    "land": lambda one, other: int(bool(one and other)),
    "lor": lambda one, other: int(bool(one or other)),
}


class Part(NamedTuple):
    """This is one rank's part in a collective."""

    kind: Kind
    communicator: Value
    #: The trace has the size of this buffer.
    measured: Buffer | None = None
    root: Value = -1
    #: The results go here.
    result: Buffer | None = None
    #: This is what the rank gives. `combine` turns what all give into what each gets, and `store` stores that.
    given: Value = None
    combine: Callable[[list[Value]], Sequence[Value]] | None = None
    store: Callable[[Value, bool], None] | None = None
    #: In an exchange, these go to the members.
    pieces: Sequence[Buffer] = ()
    #: If these places are given, the pieces go to them instead.
    neighbours: Sequence[int] | None = None


class _Arrival(NamedTuple):
    name: str
    part: Part
    request: Request
    is_certain: bool


def begin(rank: Rank, name: str, part: Part) -> Request:
    """Enters a collective. The last member to do so works out the results of all."""
    request, communicator = Request(part.kind, is_active=True, is_done=True), present(pinned(part.communicator))
    if part.result:
        part.result.forget(rank)
    buffers = [part.measured] if part.measured else part.pieces
    is_certain = not rank.memory.uncertain and type(communicator) is Communicator is type(pinned(part.communicator))
    is_exact = is_certain and not any(is_unknown(one.size) for one in buffers)
    if not is_exact and not (rank.memory.uncertain and rank.explain_doubt()):
        rank.explain(f"the size or the communicator of {name} depends on unknown data")
    if rank.memory.mode or type(communicator) is not Communicator:
        return request
    members, place, root = communicator.members, communicator.places[rank.number], present(pinned(part.root))
    sizes = [one.likely_size() for one in buffers]
    rank.totals[name, False] += 1
    rank.totals[name, True] += sum(sizes)
    peer = -1 if root == -1 else members[(root or 0) % len(members)]
    request.row = rank.trace(part.kind, communicator.number, peer, place, len(members), sum(sizes))
    receivers = members if part.neighbours is None else [members[at] for at in part.neighbours]
    for member, size in zip(receivers, sizes if part.pieces else (), strict=False):
        if size and rank.job.is_tracing:
            rank.trace(Kind.PART, communicator.number, member, 0, 0, size)
    operation = next((one for one in communicator.operations if place not in one), None)
    if operation is None:
        communicator.operations.append(operation := {})
    operation[place] = _Arrival(name, part, request, is_certain and not is_unknown(part.root))
    request.is_done, request.finish = False, partial(_withdraw, communicator, operation, place)
    if len(operation) == len(members):
        communicator.operations.remove(operation)
        _finish(rank.job, communicator, [operation[at] for at in range(len(members))])
    return request


def _withdraw(communicator: Communicator, operation: dict[int, _Arrival], place: int) -> None:
    """Leaves a collective that some member never enters."""
    communicator.is_unsure = True
    del operation[place]


def _finish(job: Job, communicator: Communicator, arrivals: list[_Arrival]) -> None:
    first, ranks = arrivals[0], [job.ranks[member] for member in communicator.members]
    agree = all(one.name == first.name for one in arrivals)
    communicator.is_unsure |= not agree or any(one.is_certain != first.is_certain for one in arrivals)
    is_exact, clock = first.is_certain and not communicator.is_unsure, max(rank.clock for rank in ranks)
    results = first.part.combine([one.part.given for one in arrivals]) if agree and first.part.combine else None
    for at, (rank, (_, part, request, _)) in enumerate(zip(ranks, arrivals, strict=True)):
        request.is_done, rank.clock = True, clock
        request.finish = partial(part.store, results[at], is_exact) if results and part.store else None
        rank.wake()


def _place(rank: Rank, communicator: Value) -> tuple[int | None, int | None]:
    """Returns the rank's place in a communicator and its size, if those are known."""
    if type(communicator := known(communicator)) is not Communicator:
        return None, None
    return communicator.places[rank.number], len(communicator.members)


def _may_be_root(rank: Rank, communicator: Value, root: Value) -> bool:
    place, root = _place(rank, communicator)[0], known(root)
    return root is None or place is None or root == place


def _from_root(given: list[Value]) -> list[Value]:
    return [next(filter(None, given), ())] * len(given)


def broadcast(rank: Rank, address: Value, count: Value, datatype: Value, root: Value, communicator: Value) -> Part:
    buffer = Buffer(address, count, datatype)
    if not is_unknown(root) and _place(rank, communicator)[0] == known(root):
        return Part(Kind.BROADCAST, communicator, buffer, root, None, buffer.read(rank), _from_root)
    return Part(Kind.BROADCAST, communicator, buffer, root, buffer, (), _from_root, partial(buffer.write, rank))


def _reduced(operator: Value, datatype: Value, first: Contents, second: Contents) -> Contents:
    function = _OPERATORS.get(str(operator.name).removeprefix("ompi_mpi_op_")) if type(operator) is Handle else None
    if not first or not function or type(datatype) is not Datatype or not datatype.access:
        return ()
    others, kind = {at: value for at, value, _ in second}, Int("", 8 * datatype.size, datatype.is_signed)
    results = []
    for at, value, size in (cell for cell in first if cell[2] == datatype.size == datatype.access.size):
        if datatype.access.is_real:
            # The order of a floating-point sum is the library's choice.
            result = lifted(function, value, others.get(at))
            result = result if function in (max, min) else guessed(result)
        else:
            result = converted(lifted(function, converted(value, kind), converted(others.get(at), kind)), kind)
        results += [(at, result, size)] * (result is not None)
    return tuple(results)


def reduction(kind: Kind, rank: Rank, *arguments: Value, is_exclusive: bool = False) -> Part:
    source, target, count, datatype, operator, *roots, communicator = arguments
    own, result = Buffer(target if source == IN_PLACE else source, count, datatype), Buffer(target, count, datatype)
    fold, root = partial(_reduced, known(operator), known(datatype)), roots[0] if roots else -1

    def combine(given: list[Contents]) -> list[Contents]:
        if kind != Kind.SCAN:
            return [reduce(fold, given)] * len(given)
        return [()] * is_exclusive + list(accumulate(given, fold))

    if roots and not _may_be_root(rank, communicator, root):
        return Part(kind, communicator, own, root, None, own.read(rank), combine)
    return Part(kind, communicator, own, root, result, own.read(rank), combine, partial(result.write, rank))


def reduce_scatter(rank: Rank, _: Value, target: Value, counts: Value, datatype: Value, *rest: Value) -> Part:
    place, size = _place(rank, rest[-1])
    count = counts if type(present(counts)) is int else integers(rank, counts, size)[place or 0]
    return Part(Kind.REDUCE_SCATTER, rest[-1], Buffer(target, count, datatype), -1, Buffer(target, count, datatype))


class Blocks(NamedTuple):
    """This is a buffer with a block for each member. With `places`, the blocks have their own lengths."""

    address: Value
    lengths: Value
    type: Value
    places: Value = 0

    def whole(self, size: int | None) -> Buffer:
        count = lifted(TOTAL["*"], self.lengths, size) if self.places == 0 else None
        return Buffer(self.address, count, self.type)

    def one(self, rank: Rank, at: int | None) -> Buffer:
        if self.places == 0:
            return Buffer(self.address, self.lengths, self.type).block(at)
        length, place = (_element(rank, array, at) for array in (self.lengths, self.places))
        return Buffer(self.address, 1, self.type).block(place)._replace(length=length)

    def read(self, rank: Rank, size: int | None) -> list[Contents]:
        is_carried = size and size * size <= limits.MOST_CARRIED * 100 and self.whole(size).holds_values
        return [self.one(rank, at).read(rank) for at in range(size or 0)] if is_carried else []

    def write(self, rank: Rank, contents: Sequence[Contents], is_exact: bool) -> None:
        for at, one in enumerate(contents):
            if one:
                self.one(rank, at).write(rank, one, is_exact)


def _element(rank: Rank, array: Value, at: int | None) -> Value:
    return rank.memory.load(displaced(array, None if at is None else 4 * at), 4)


def gather(rank: Rank, own: Buffer, blocks: Blocks, root: Value, communicator: Value) -> Part:
    """Gathers at the root or, if that is -1, everywhere."""
    place, size = _place(rank, communicator)
    own, kind = (
        blocks.one(rank, place) if own.address == IN_PLACE else own,
        Kind.ALLGATHER if root == -1 else Kind.GATHER,
    )

    def combine(given: list[Contents]) -> list[Sequence[Contents]]:
        copies = sum(map(len, given)) * (len(given) if root == -1 else 1)
        return [given if 0 < copies <= limits.MOST_CARRIED * 100 else ()] * len(given)

    if root != -1 and not _may_be_root(rank, communicator, root):
        return Part(kind, communicator, own, root, None, own.read(rank), combine)
    return Part(kind, communicator, own, root, blocks.whole(size), own.read(rank), combine, partial(blocks.write, rank))


def scatter(rank: Rank, blocks: Blocks, own: Buffer, root: Value, communicator: Value) -> Part:
    place, size = _place(rank, communicator)
    given = blocks.read(rank, size) if _may_be_root(rank, communicator, root) else []

    def combine(given: list[list[Contents]]) -> list[Contents]:
        return next(filter(None, given), [])

    if own.address == IN_PLACE:
        return Part(Kind.SCATTER, communicator, blocks.one(rank, place), root, None, given, combine)
    return Part(Kind.SCATTER, communicator, own, root, own, given, combine, partial(own.write, rank))


def all_to_all(rank: Rank, sent: Blocks, received: Blocks, communicator: Value) -> Part:
    size, sent = _place(rank, communicator)[1], received if sent.address == IN_PLACE else sent

    def combine(given: list[list[Contents]]) -> list[list[Contents]]:
        return [[row[at] if row else () for row in given] for at in range(len(given))] if any(given) else []

    results = received.whole(size), sent.read(rank, size), combine, partial(received.write, rank)
    if sent.places == 0:
        return Part(Kind.ALLTOALL, communicator, sent.one(rank, 0), -1, *results)
    # A piece of unknown length is taken to be an even share of the buffer.
    share = Guess(sent.whole(size).likely_size(1) // (size or 1) // (present(size_of(sent.type)) or 1))
    lengths = integers(rank, sent.lengths, size)
    pieces = [Buffer(sent.address, share if length is None else length, sent.type) for length in lengths]
    return Part(Kind.EXCHANGE, communicator, None, -1, *results, pieces)


def with_neighbours(rank: Rank, sent: Blocks, received: Blocks, communicator: Value) -> Part:
    """Exchanges blocks with the neighbours on a grid. No values travel."""
    if type(grid := known(communicator)) is not Communicator:
        return Part(Kind.EXCHANGE, communicator, result=received.whole(None))
    places = [one for axis in range(len(grid.shape)) for one in grid.shifted(rank.number, axis, 1)]
    slots = [at for at, place in enumerate(places) if place != PROC_NULL]
    pieces, neighbours = [sent.one(rank, at) for at in slots], [places[at] for at in slots]
    return Part(Kind.EXCHANGE, grid, result=received.whole(len(places)), pieces=pieces, neighbours=neighbours)


def divide(rank: Rank, old: Value, color: Value, key: Value, out: Value, *grid: Sequence[Value]) -> Part:
    """Makes a communicator of the members of each color, ordered by their keys. `grid` is its shape and periods."""
    shape = [list(map(known, values)) for values in grid]
    put(rank, out, [None], 8)

    def combine(given: list[Value]) -> list[Value]:
        members: dict[Value, list[int]] = {}
        if any(value is None for one in given for value in one[:2]) or any(None in values for values in shape):
            return []
        for color, _, member in sorted(given, key=lambda one: present(one[1])):
            members.setdefault(present(color), []).append(member)
        made = {
            color: COMM_NULL if color == UNDEFINED else Communicator(rank.job, members[color], *shape)
            for color in members
        }
        is_guess = any(is_unknown(value) for one in given for value in one)
        return [guessed(made[present(one[0])]) if is_guess else made[one[0]] for one in given]

    def store(made: Value, is_exact: bool) -> None:
        put(rank, out, [made if is_exact else guessed(made)], 8)

    return Part(Kind.BARRIER, old, None, -1, None, (pinned(color), pinned(key), rank.number), combine, store)


def duplicate(rank: Rank, old: Value, out: Value) -> Part:
    grid = (known(old).shape, known(old).periods) if type(known(old)) is Communicator else ()
    return divide(rank, old, 0, 0, out, *grid)


def create(rank: Rank, old: Value, group: Value, out: Value) -> Part:
    if type(group := known(group)) is not Group:
        return divide(rank, old, None, None, out)
    if rank.number not in group.members:
        return divide(rank, old, UNDEFINED, 0, out)
    return divide(rank, old, group.members[0], group.members.index(rank.number), out)


def create_group(rank: Rank, _: Value, group: Value, tag: Value, out: Value) -> Part:
    """Makes a communicator among the members of a group alone. They meet in one that stands for the group."""
    if type(group := known(group)) is not Group:
        return divide(rank, None, None, None, out)
    is_member = rank.number in group.members
    members, shared = tuple(group.members if is_member else [rank.number]), rank.job.predefined
    if members not in shared:
        shared[members] = Communicator(rank.job, members)
    return divide(rank, shared[members], 0 if is_member else UNDEFINED, 0, out)


def cart_create(rank: Rank, old: Value, count: Value, shape: Value, periods: Value, _: Value, out: Value) -> Part:
    """Makes a grid. Open MPI keeps the order of the ranks even where it may change it."""
    shape, periods = integers(rank, shape, count), integers(rank, periods, count)
    color = lifted(lambda place, *sides: 0 if place < math.prod(sides) else UNDEFINED, _place(rank, old)[0], *shape)
    return divide(rank, old, color, 0, out, shape, periods)


def cart_sub(rank: Rank, old: Value, remains: Value, out: Value) -> Part:
    grid = known(old)
    if type(grid) is not Communicator or None in (kept := list(map(known, integers(rank, remains, len(grid.shape))))):
        return divide(rank, old, None, None, out)
    corner = [0 if keeps else at for at, keeps in zip(grid.coordinates(grid.places[rank.number]), kept, strict=True)]
    return divide(
        rank, old, grid.place_at(corner), 0, out, *(list(compress(one, kept)) for one in (grid.shape, grid.periods))
    )
