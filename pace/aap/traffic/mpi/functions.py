"""This module maps MPI's functions to their models. A model takes the rank and the arguments' values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pace.aap.traffic.arithmetic import multiply
from pace.aap.traffic.library import Model
from pace.aap.traffic.mpi import collectives, messages, objects
from pace.aap.traffic.mpi.collectives import Blocks, Part, all_to_all, gather, reduction, scatter
from pace.aap.traffic.mpi.messages import Request, hand_out, start, wait_for
from pace.aap.traffic.mpi.objects import Buffer, Communicator, answer, derive, integers, make_group, put
from pace.aap.traffic.state import Coroutine, Rank
from pace.aap.traffic.values import Guess, Handle, Value
from pace.cluster.trace import Kind

#: Functions whose names start like this send no message that counts, and change only what their arguments point to.
_LOCAL = """Type_ Group_ Info_ Error Errhandler_ Op_ Get_ Comm_get_ Comm_set_ Comm_compare Comm_test_inter Buffer_
    Query_thread Is_thread_main Initialized Finalized Wtick Pcontrol Attr_ Topo_test Reduce_local Address Aint_ Abort
    Wtime Comm_rank Comm_size"""


def is_local(name: str) -> bool:
    return name.removeprefix("MPI_").startswith(tuple(_LOCAL.split()))


def predefined(rank: Rank, name: str) -> Value:
    """Returns the handle that Open MPI's header makes of the address of this variable."""
    job, key = rank.job, rank.number if name == "ompi_mpi_comm_self" else name
    if (found := job.predefined.get(key)) is None:
        members = {"ompi_mpi_comm_world": range(job.size), "ompi_mpi_comm_self": [rank.number]}.get(name)
        found = job.predefined[key] = Communicator(job, members) if members else objects.BASIC.get(name) or Handle(name)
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
    rank.work = rank.past_work
    for provided in given[3:]:
        put(rank, provided, [Guess(3)])
    return 0


def _finalize(rank: Rank) -> int:
    if not rank.memory.mode:
        rank.finalize()
    return 0


def _get_address(rank: Rank, address: Value, out: Value) -> int:
    rank.memory.escape(address)
    return _set(rank, out, None, 8)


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


_OTHERS: dict[str, Model] = {
    **dict.fromkeys(("Init", "Init_thread"), _init),
    "Finalize": _finalize,
    "Wtime": lambda rank: None,
    **dict.fromkeys(("Type_commit", "Type_free", "Group_free", "Free_mem"), lambda rank, _: 0),
    "Comm_free": lambda rank, out: _set(rank, out, objects.COMM_NULL, 8),
    "Request_free": messages.free_request,
    "Get_count": messages.get_count,
    "Get_address": _get_address,
    **dict.fromkeys(("Comm_rank", "Group_rank"), _own_place),
    **dict.fromkeys(
        ("Comm_size", "Group_size"), lambda rank, one, out: answer(rank, lambda one: [[len(one.members)]], (one,), out)
    ),
    "Comm_group": lambda rank, old, out: make_group(rank, lambda old: old.members, (old,), out),
    "Group_incl": _chosen(lambda group, *places: [group.members[at] for at in places]),
    "Group_excl": _chosen(lambda group, *places: [one for at, one in enumerate(group.members) if at not in places]),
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
    "Type_size": lambda rank, datatype, out: _set(rank, out, objects.size_of(datatype)),
    "Type_contiguous": lambda rank, count, old, out: derive(rank, [count], old, out, is_dense=True),
    "Type_dup": lambda rank, old, out: _set(rank, out, old, 8),
    **dict.fromkeys(
        ("Type_vector", "Type_create_hvector"),
        lambda rank, count, length, stride, old, out: derive(rank, [count, length], old, out, stride=stride),
    ),
    "Type_indexed": objects.type_indexed,
    "Type_create_indexed_block": lambda rank, count, length, _, *rest: derive(
        rank, [count, length], *rest, stride=None
    ),
    "Type_create_struct": objects.type_struct,
    "Type_create_subarray": lambda rank, count, _, part, *rest: derive(rank, integers(rank, part, count), *rest[-2:]),
    "Type_create_resized": lambda rank, old, _, extent, out: derive(rank, [], old, out, stride=extent),
    "Pack": lambda rank, *given: objects.pack(rank, Buffer(*given[:3]), given[3], given[5], unpacks=False),
    "Unpack": lambda rank, *given: objects.pack(rank, Buffer(*given[3:6]), given[0], given[2], unpacks=True),
    "Pack_size": lambda rank, count, datatype, _, out: _set(rank, out, multiply(count, objects.size_of(datatype))),
}

FUNCTIONS = {f"MPI_{name}": model for name, model in (_COMMUNICATING | _OTHERS).items()}
#: These functions post or complete transfers.
COMMUNICATING = frozenset(f"MPI_{name}" for name in _COMMUNICATING)
