"""This module maps MPI's functions to their models. A model takes the rank and the arguments' values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pace.aap.traffic.arithmetic import multiply
from pace.aap.traffic.library import Model
from pace.aap.traffic.mpi import collectives, datatypes, messages, objects
from pace.aap.traffic.mpi.collectives import Blocks, Part, all_to_all, gather, reduction, scatter, with_neighbours
from pace.aap.traffic.mpi.datatypes import BASIC, contiguous, extent_of, size_of, strided, structure
from pace.aap.traffic.mpi.messages import Request, hand_out, start, wait_for
from pace.aap.traffic.mpi.objects import Buffer, Communicator, answer, integers, make_group, put
from pace.aap.traffic.state import Coroutine, Rank
from pace.aap.traffic.values import Guess, Handle, Value, is_unknown
from pace.cluster.trace import Kind

#: Functions whose names start like this send no message that counts, and change only what their arguments point to.
_LOCAL = """Type_ Group_ Info_ Error Errhandler_ Op_ Get_ Comm_get_ Comm_set_ Comm_compare Comm_test_inter Buffer_
    Query_thread Is_thread_main Initialized Finalized Wtick Pcontrol Attr_ Topo_test Reduce_local Address Aint_ Abort
    Wtime Comm_rank Comm_size File_"""


def is_local(name: str) -> bool:
    return name.removeprefix("MPI_").startswith(tuple(_LOCAL.split()))


def predefined(rank: Rank, name: str) -> Value:
    """Returns the handle that Open MPI's header makes of the address of this variable."""
    job, key = rank.job, rank.number if name == "ompi_mpi_comm_self" else name
    if (found := job.predefined.get(key)) is None:
        members = {"ompi_mpi_comm_world": range(job.size), "ompi_mpi_comm_self": [rank.number]}.get(name)
        found = job.predefined[key] = Communicator(job, members) if members else BASIC.get(name) or Handle(name)
    return found


def _transfers(kind: Kind, *names: str) -> dict[str, Model]:
    """Returns the models of a blocking call, of its immediate form, and of its persistent form."""

    def blocking(rank: Rank, *given: Value) -> Coroutine:
        yield from wait_for(rank, start(rank, Request(kind, Buffer(*given[:3]), *given[3:6])), *given[6:])

    def immediate(rank: Rank, *given: Value) -> None:
        hand_out(rank, start(rank, Request(kind, Buffer(*given[:3]), *given[3:6])), given[6])

    def persistent(rank: Rank, *given: Value) -> None:
        if kind == Kind.RECEIVE and rank.memory.mode:
            rank.give_up("it is unknown whether this persistent receive is made")
        hand_out(rank, Request(kind, Buffer(*given[:3]), given[3], given[4], given[5], is_persistent=True), given[6])

    forms = (("{}", blocking), ("I{}", immediate), ("{}_init", persistent))
    return {form.format(name).capitalize(): model for name in names for form, model in forms}


def _sendrecv(rank: Rank, *given: Value) -> Coroutine:
    *_, communicator, status = given
    sent = start(rank, Request(Kind.SEND, Buffer(*given[:3]), given[3], given[4], communicator))
    received = start(rank, Request(Kind.RECEIVE, Buffer(*given[5:8]), given[8], given[9], communicator))
    yield from wait_for(rank, sent)
    yield from wait_for(rank, received, status)


def _rearranged(model: Model, arrange: Callable[..., tuple[Value, ...]]) -> Model:
    """Returns a model that waits like another, whose arguments it makes of its own."""

    def rearranged(rank: Rank, *given: Value) -> Coroutine:
        yield from model(rank, *arrange(*given))

    return rearranged


def _test_any(rank: Rank, count: Value, array: Value, index: Value, flag: Value, status: Value) -> Coroutine:
    put(rank, flag, [Guess(int((yield from messages.complete_any(rank, count, array, index, status, True)) != 0))])


def _complete_some(polls: bool, rank: Rank, count: Value, array: Value, out: Value, *results: Value) -> Coroutine:
    indices, statuses = results
    put(rank, indices, None)
    rank.memory.forget(statuses)
    put(rank, out, [Guess((yield from messages.complete_any(rank, count, array, indices, statuses, polls)))])


def _collective(name: str, describe: Callable[..., Part]) -> dict[str, Model]:
    """Returns the models of a collective and of its immediate form."""
    other = f"I{name.lower()}"

    def blocking(rank: Rank, *given: Value) -> Coroutine:
        yield from wait_for(rank, collectives.begin(rank, f"MPI_{name}", describe(rank, *given)))

    def immediate(rank: Rank, *given: Value) -> None:
        hand_out(rank, collectives.begin(rank, f"MPI_{other}", describe(rank, *given[:-1])), given[-1])

    return {name: blocking, other: immediate}


def _varied(address: Value, lengths: Value, places: Value, datatype: Value) -> Blocks:
    return Blocks(address, lengths, datatype, places)


_COLLECTIVES: dict[str, Callable[..., Part]] = {
    "Barrier": lambda rank, communicator: Part(Kind.BARRIER, communicator),
    "Bcast": collectives.broadcast,
    "Reduce": partial(reduction, Kind.REDUCE),
    "Allreduce": partial(reduction, Kind.ALLREDUCE),
    "Scan": partial(reduction, Kind.SCAN),
    "Exscan": partial(reduction, Kind.SCAN, is_exclusive=True),
    **dict.fromkeys(("Reduce_scatter", "Reduce_scatter_block"), collectives.reduce_scatter),
    "Gather": lambda rank, *given: gather(rank, Buffer(*given[:3]), Blocks(*given[3:6]), *given[6:]),
    "Gatherv": lambda rank, *given: gather(rank, Buffer(*given[:3]), _varied(*given[3:7]), *given[7:]),
    "Allgather": lambda rank, *given: gather(rank, Buffer(*given[:3]), Blocks(*given[3:6]), -1, given[6]),
    "Allgatherv": lambda rank, *given: gather(rank, Buffer(*given[:3]), _varied(*given[3:7]), -1, given[7]),
    "Scatter": lambda rank, *given: scatter(rank, Blocks(*given[:3]), Buffer(*given[3:6]), *given[6:]),
    "Scatterv": lambda rank, *given: scatter(rank, _varied(*given[:4]), Buffer(*given[4:7]), *given[7:]),
    "Alltoall": lambda rank, *given: all_to_all(rank, Blocks(*given[:3]), Blocks(*given[3:6]), given[6]),
    "Alltoallv": lambda rank, *given: all_to_all(rank, _varied(*given[:4]), _varied(*given[4:8]), given[8]),
    **dict.fromkeys(
        ("Neighbor_alltoall", "Neighbor_allgather"),
        lambda rank, *given: with_neighbours(rank, Blocks(*given[:3]), Blocks(*given[3:6]), given[6]),
    ),
    "Neighbor_alltoallv": lambda rank, *given: with_neighbours(
        rank, _varied(*given[:4]), _varied(*given[4:8]), given[8]
    ),
    "Comm_create_group": collectives.create_group,
    "Comm_split": collectives.divide,
    # Which ranks share a host is not known before they are placed.
    "Comm_split_type": lambda rank, old, _, key, info, out: collectives.divide(rank, old, Guess(0), key, out),
    "Comm_dup": collectives.duplicate,
    "Comm_create": collectives.create,
    "Cart_create": collectives.cart_create,
    "Cart_sub": collectives.cart_sub,
}
_COMMUNICATING: dict[str, Model] = {
    **_transfers(Kind.SEND, "send", "rsend"),
    **_transfers(Kind.SYNCHRONOUS_SEND, "ssend"),
    **_transfers(Kind.BUFFERED_SEND, "bsend"),
    **_transfers(Kind.RECEIVE, "recv"),
    "Sendrecv": _sendrecv,
    "Sendrecv_replace": _rearranged(_sendrecv, lambda *given: (*given[:5], *given[:3], *given[5:])),
    "Start": lambda rank, request: messages.start_all(rank, 1, request),
    "Startall": messages.start_all,
    "Wait": _rearranged(messages.wait_all, lambda *given: (1, *given)),
    "Waitall": messages.wait_all,
    "Waitany": _rearranged(messages.complete_any, lambda *given: (*given, False)),
    "Waitsome": partial(_complete_some, False),
    "Test": _rearranged(messages.test_all, lambda *given: (1, *given)),
    "Testall": messages.test_all,
    "Testany": _test_any,
    "Testsome": partial(_complete_some, True),
    "Probe": messages.probe,
    "Iprobe": _rearranged(messages.probe, lambda *given: (*given[:3], given[4], given[3])),
    **{form: model for pair in _COLLECTIVES.items() for form, model in _collective(*pair).items()},
}


def _init(rank: Rank, *given: Value) -> int:
    rank.work, rank.library["MPI_Init"] = rank.past_work, None if rank.memory.uncertain else 1
    for provided in given[3:]:
        put(rank, provided, [Guess(3)])
    return 0


def _finalize(rank: Rank) -> int:
    # A loop may be tried out at other times than those at which it runs.
    if not rank.memory.mode and not rank.nest_depth:
        rank.finalize()
    return 0


def _set(rank: Rank, out: Value, value: Value, size: int = 4) -> int:
    put(rank, out, [value], size)
    return 0


def _own_place(rank: Rank, group: Value, out: Value) -> int:
    return answer(rank, lambda group: [[objects.place_in(group, rank.number)]], (group,), out)


def _chosen(choose: Callable[..., list[int]]) -> Model:
    return lambda rank, group, count, places, out: make_group(
        rank, choose, (group, *integers(rank, places, count)), out
    )


def _translate(rank: Rank, group: Value, count: Value, places: Value, other: Value, out: Value) -> int:
    def translated(group: objects.Group, other: objects.Group, *places: int) -> list[list[int]]:
        return [[objects.place_in(other, group.members[at]) if at >= 0 else at for at in places]]

    return answer(rank, translated, (group, other, *integers(rank, places, count)), out)


def _ranges(includes: bool, rank: Rank, group: Value, count: Value, triples: Value, out: Value) -> int:
    def members(group: objects.Group, *given: int) -> list[int]:
        ranges = zip(given[::3], given[1::3], given[2::3], strict=True)
        places = [at for first, last, step in ranges for at in range(first, last + (1 if step > 0 else -1), step)]
        return (_included if includes else _excluded)(group, *places)

    return make_group(rank, members, (group, *integers(rank, triples, multiply(count, 3))), out)


def _included(group: objects.Group, *places: int) -> list[int]:
    return [group.members[at] for at in places]


def _excluded(group: objects.Group, *places: int) -> list[int]:
    return [one for at, one in enumerate(group.members) if at not in places]


def _of_two_groups(combine: Callable[..., list[int]]) -> Model:
    return lambda rank, first, second, out: make_group(
        rank, lambda one, other: combine(one.members, other.members), (first, second), out
    )


def _get_extent(rank: Rank, datatype: Value, lower: Value, extent: Value) -> int:
    layout = datatypes.layout_of(datatype)
    _set(rank, lower, layout and layout.lower, 8)
    return _set(rank, extent, extent_of(datatype), 8)


def _constructor(make: Callable[..., Value]) -> Model:
    return lambda rank, *given: _set(rank, given[-1], make(rank, *given[:-1]), 8)


def _indexed(in_bytes: bool, is_even: bool, rank: Rank, count: Value, lengths: Value, at: Value, old: Value) -> Value:
    unit = 1 if in_bytes else extent_of(old)
    places = [multiply(one, unit) for one in integers(rank, at, count, 8 if in_bytes else 4)]
    if is_unknown(count):
        return datatypes.Datatype(multiply(multiply(count, lengths if is_even else None), size_of(old)))
    return structure(
        [lengths] * len(places) if is_even else integers(rank, lengths, count), places, [old] * len(places)
    )


_DATATYPES: dict[str, Callable[..., Value]] = {
    "dup": lambda rank, old: old,
    "contiguous": lambda rank, count, old: contiguous(count, old),
    "vector": lambda rank, count, length, step, old: strided(
        count, multiply(step, extent_of(old)), contiguous(length, old)
    ),
    "create_hvector": lambda rank, count, length, step, old: strided(count, step, contiguous(length, old)),
    "indexed": partial(_indexed, False, False),
    "create_hindexed": partial(_indexed, True, False),
    "create_indexed_block": partial(_indexed, False, True),
    "create_hindexed_block": partial(_indexed, True, True),
    "create_struct": lambda rank, count, lengths, places, types: structure(
        integers(rank, lengths, count), integers(rank, places, count, 8), integers(rank, types, count, 8)
    ),
    "create_subarray": lambda rank, count, whole, part, starts, order, old: datatypes.subarray(
        integers(rank, whole, count), integers(rank, part, count), integers(rank, starts, count), order, old
    ),
    "create_resized": lambda rank, *given: datatypes.resized(*given),
}
_OTHERS: dict[str, Model] = {
    **dict.fromkeys(("Init", "Init_thread"), _init),
    "Finalize": _finalize,
    "Wtime": Rank.read_clock,
    **dict.fromkeys(("Type_commit", "Type_free", "Group_free", "Free_mem"), lambda rank, _: 0),
    "Comm_free": lambda rank, out: _set(rank, out, objects.COMM_NULL, 8),
    "Request_free": messages.free_request,
    "Get_count": messages.get_count,
    "Get_address": lambda rank, address, out: _set(rank, out, objects.number_of(rank, address), 8),
    "Initialized": lambda rank, out: _set(rank, out, rank.library.get("MPI_Init", 0)),
    **dict.fromkeys(("Comm_rank", "Group_rank"), _own_place),
    **dict.fromkeys(
        ("Comm_size", "Group_size"), lambda rank, one, out: answer(rank, lambda one: [[len(one.members)]], (one,), out)
    ),
    "Comm_group": lambda rank, old, out: make_group(rank, lambda old: old.members, (old,), out),
    "Group_incl": _chosen(_included),
    "Group_excl": _chosen(_excluded),
    "Group_range_incl": partial(_ranges, True),
    "Group_range_excl": partial(_ranges, False),
    "Group_union": _of_two_groups(lambda first, second: list(dict.fromkeys((*first, *second)))),
    "Group_intersection": _of_two_groups(lambda first, second: [one for one in first if one in second]),
    "Group_difference": _of_two_groups(lambda first, second: [one for one in first if one not in second]),
    "Group_translate_ranks": _translate,
    "Dims_create": lambda rank, nodes, count, shape: answer(
        rank, objects.balanced, (nodes, *integers(rank, shape, count)), shape
    ),
    "Cart_shift": objects.cart_shift,
    "Cart_rank": objects.cart_rank,
    "Cart_get": objects.cart_get,
    "Cart_coords": lambda rank, grid, place, _, out: answer(
        rank, lambda one, at: [one.coordinates(at)], (grid, place), out
    ),
    "Cartdim_get": lambda rank, grid, out: answer(rank, lambda grid: [[len(grid.shape)]], (grid,), out),
    "Type_size": lambda rank, datatype, out: _set(rank, out, size_of(datatype)),
    "Type_get_extent": _get_extent,
    **{f"Type_{name}": _constructor(make) for name, make in _DATATYPES.items()},
    "Pack": lambda rank, *given: objects.pack(rank, Buffer(*given[:3]), given[3], given[5], unpacks=False),
    "Unpack": lambda rank, *given: objects.pack(rank, Buffer(*given[3:6]), given[0], given[2], unpacks=True),
    "Pack_size": lambda rank, count, datatype, _, out: _set(rank, out, multiply(count, size_of(datatype))),
}

FUNCTIONS = {f"MPI_{name}": model for name, model in (_COMMUNICATING | _OTHERS).items()}
#: These functions post or complete transfers.
COMMUNICATING = frozenset(f"MPI_{name}" for name in _COMMUNICATING)
