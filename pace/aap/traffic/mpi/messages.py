"""This module models point-to-point calls and the completion of requests. A send never waits.

On a path that is not taken, a call only forgets its results, and notes which traffic has become uncertain.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import binary, displaced, lifted
from pace.aap.traffic.memory import Contents
from pace.aap.traffic.mpi.datatypes import size_of
from pace.aap.traffic.mpi.objects import (
    ANY,
    PROC_NULL,
    REQUEST_NULL,
    UNDEFINED,
    Buffer,
    Communicator,
    put,
)
from pace.aap.traffic.state import Coroutine, Rank
from pace.aap.traffic.values import Guess, Handle, Value, guessed, is_unknown, pinned, present
from pace.cluster.trace import Kind
from pace.ir.types import INT
from pace.support.records import Mutable

#: These are the size of Open MPI's status, and the offset of the message's size in it.
_STATUS_BYTES, _STATUS_SIZE = 24, 16
#: These are columns of a transfer's row.
_PEER, _TAG, _BYTES, _COMPLETED = 2, 3, 5, 7
_equal = binary("==", INT)


class Message(NamedTuple):
    """A message has been sent. It is exact if a real run would match it with the same receive."""

    communicator: Communicator
    source: int
    tag: Value
    size: int
    contents: Contents
    is_exact: bool
    arrival: float


class Request(Mutable, eq=False):
    """A request is a transfer, with its arguments as the program gave them."""

    kind: Kind
    buffer: Buffer | None = None
    peer: Value = None
    tag: Value = None
    communicator: Value = None
    is_persistent: bool = False
    is_active: bool = False
    is_done: bool = False
    is_exact: bool = False
    #: A receive waits for this world rank.
    source: int = ANY
    message: Message | None = None
    row: list[int] | None = None
    #: This stores the results of a collective.
    finish: Callable[[], None] | None = None


def outstanding(rank: Rank) -> object:
    """Describes the rank's requests and unreceived messages, for comparison with those of another iteration."""
    requests = {
        number: (one.kind, one.buffer, one.peer, one.tag, one.communicator, one.finish, one.is_active)
        + ((one.is_done, one.is_exact, one.message and one.message[:-1]) if one.is_active else ())
        for number, one in rank.requests.items()
    }
    posted = [number for one in rank.posted for number, request in rank.requests.items() if request is one]
    return requests, posted, {source: [one[:-1] for one in queue] for source, queue in rank.arrived.items()}


def _world_rank(request: Request) -> tuple[int | None, bool]:
    """Returns the likely peer as a world rank, and whether it is certain."""
    peer, communicator = pinned(request.peer), pinned(request.communicator)
    is_certain = type(peer) is int and (type(communicator) is Communicator or peer == PROC_NULL)
    if not is_certain:
        peer, communicator = present(peer), present(communicator)
    if peer == PROC_NULL:
        return peer, is_certain
    if type(communicator) is not Communicator or peer is None or not ANY <= peer < len(communicator.members):
        return None, False
    return ANY if peer == ANY else communicator.members[peer], is_certain


def _send(rank: Rank, request: Request) -> None:
    assert request.buffer
    (target, is_certain), memory, size = _world_rank(request), rank.memory, request.buffer.size
    if is_certain and target == PROC_NULL:
        return
    if not is_certain or target is None or memory.uncertain or is_unknown(size) or is_unknown(request.tag):
        rank.unsure_destinations.add(target if is_certain and target is not None else ANY)
        if not (memory.uncertain and rank.explain_doubt()):
            what = "destination" if not is_certain else "size" if is_unknown(size) else "tag or occurrence"
            rank.explain(f"the message's {what} depends on unknown data or on timing")
    if memory.mode or target is None or target < 0:
        return
    size, communicator = size if type(size) is int else request.buffer.likely_size(), present(request.communicator)
    rank.totals[target, False] += 1
    rank.totals[target, True] += size
    request.row = rank.trace(request.kind, communicator.number, target, present(request.tag) or 0, 0, size)
    is_exact = not rank.unsure_destinations or rank.unsure_destinations.isdisjoint((target, ANY))
    arrival = rank.clock + limits.LATENCY_SECONDS + size / limits.BYTES_PER_SECOND
    message = Message(communicator, rank.number, request.tag, size, request.buffer.read(rank), is_exact, arrival)
    receiver = rank.job.ranks[target]
    receiver.events += 1
    receiver.wake()
    for waiting in receiver.posted:
        if waiting.source == rank.number and _fits(waiting, message):
            receiver.posted.remove(waiting)
            waiting.message, waiting.is_done = message, True
            return
    receiver.arrived.setdefault(rank.number, []).append(message)


def _fits(request: Request, message: Message) -> bool:
    if present(request.communicator) is not message.communicator:
        return False
    if type(tag := request.tag) is type(message.tag) is int:
        return tag in (ANY, message.tag)
    return any(present(pinned(_equal(tag, wanted))) != 0 for wanted in (ANY, message.tag))


def _find(rank: Rank, request: Request) -> Message | None:
    """Returns the message that the receive would get now. Among several sources, that is the first to arrive."""
    queues = rank.arrived.values() if request.source == ANY else [rank.arrived.get(request.source, [])]
    firsts = (next((one for one in queue if _fits(request, one)), None) for queue in queues if queue)
    return min(filter(None, firsts), key=lambda message: message.arrival, default=None)


def _take(rank: Rank, request: Request) -> bool:
    if (request.source == ANY or request.source in rank.arrived) and (message := _find(rank, request)):
        queue = rank.arrived[message.source]
        queue.remove(message)
        if not queue:
            del rank.arrived[message.source]
        request.message, request.is_done = message, True
    return request.is_done


def _address(rank: Rank, request: Request) -> bool:
    """Sets the source of a receive or a probe. Returns whether it is to wait for a message."""
    source, is_certain = _world_rank(request)
    request.source, request.message = ANY if source is None else source, None
    if not is_certain or source == ANY or rank.memory.uncertain or is_unknown(request.tag):
        rank.unsure_sources.add(request.source if is_certain else ANY)
    rank.job.has_wildcards |= source == ANY
    request.is_exact = not rank.unsure_sources or rank.unsure_sources.isdisjoint((source, ANY))
    return not rank.memory.mode and source != PROC_NULL and type(present(request.communicator)) is Communicator


def start(rank: Rank, request: Request) -> Request:
    if not rank.memory.mode:
        request.is_active, request.is_done, request.row = True, True, None
    if request.kind < Kind.RECEIVE:
        _send(rank, request)
        return request
    assert request.buffer
    posted = request if not rank.memory.mode else Request(Kind.RECEIVE, None, request.peer, 0, request.communicator)
    waits = _address(rank, posted)
    if not posted.is_exact or posted.source != PROC_NULL:
        request.buffer.forget(rank)
    if waits:
        kind = Kind.ANY_RECEIVE if request.source == ANY else Kind.RECEIVE
        # Until it gets its message, its tag matches no send.
        request.row, request.is_done = rank.trace(kind, present(request.communicator).number, 0, ANY, 0, 0), False
        if request.source == ANY or not _take(rank, request):
            rank.posted.append(request)
    return request


def _take_any(rank: Rank) -> bool:
    taken = next((one for one in rank.posted if one.source == ANY and _take(rank, one)), None)
    if taken:
        rank.posted.remove(taken)
    return taken is not None


def _until(rank: Rank, is_ready: Callable[[], object], *, is_timed: bool = False, polls: bool = False) -> Coroutine:
    """Waits for something, and returns whether it happened. If timing matters, all other ranks go first."""

    def decide() -> bool:
        nonlocal is_timed
        while is_timed and _take_any(rank):
            pass
        is_due = bool(_take_any(rank) or is_ready())
        is_timed &= not is_due
        return is_due

    while is_timed or not is_ready():
        if is_timed or rank.job.has_wildcards:
            rank.job.undecided[rank] = decide
        has_happened = yield from rank.wait(polls)
        rank.job.undecided.pop(rank, None)
        if not has_happened:
            return False
    return True


def _set_status(rank: Rank, status: Value, request: Request | None, is_exact: bool = True) -> None:
    if status == 0:
        return
    values: Sequence[Value] = (None, None, None)
    if request and request.kind == Kind.RECEIVE:
        if message := request.message:
            values = message.communicator.places[message.source], message.tag, message.size
        elif request.source == PROC_NULL:
            values = PROC_NULL, ANY, 0
        if not (is_exact and request.is_exact and (not message or message.is_exact)):
            # A source that the receive names is certain, whichever message it gets.
            source = request.peer if request.source >= 0 and is_exact else guessed(values[0])
            values = source, *map(guessed, values[1:])
    put(rank, status, values[:2])
    put(rank, displaced(status, _STATUS_SIZE), values[2:], 8)


def _complete(rank: Rank, request: Request, status: Value, is_exact: bool = True) -> None:
    request.is_active = False
    if request in rank.posted:
        rank.posted.remove(request)
    if row := request.row:
        row[_COMPLETED] = rank.call
    if request.finish:
        request.finish()
    elif (message := request.message) and request.buffer and row:
        row[_PEER], row[_TAG], row[_BYTES] = message.source, present(message.tag) or 0, message.size
        rank.clock = max(rank.clock, message.arrival)
        request.buffer.write(rank, message.contents, is_exact and request.is_exact and message.is_exact)
    _set_status(rank, status, request, is_exact)


def wait_for(rank: Rank, request: Request, status: Value = 0, is_exact: bool = True) -> Coroutine:
    if rank.memory.mode:
        return _set_status(rank, status, None)
    if not request.is_done:
        yield from _until(rank, lambda: request.is_done)
    return _complete(rank, request, status, is_exact)


def hand_out(rank: Rank, request: Request, out: Value) -> None:
    """Gives the program a request. It gets the lowest free number, so that iterations of a loop look alike."""
    if rank.memory.mode:
        return rank.memory.store(out, None, 8)
    while (handle := Handle(rank.free_request)) in rank.requests:
        rank.free_request += 1
    rank.requests[handle] = request
    return rank.memory.store(out, handle, 8)


class _Held(NamedTuple):
    """This is an element of an array of requests."""

    position: int
    address: Value
    handle: Value
    request: Request | None

    def release(self, rank: Rank, is_exact: bool = True) -> None:
        """Frees a request that has completed."""
        if not (self.request and self.request.is_persistent):
            if self.request and not rank.memory.mode:
                rank.requests.pop(handle := present(self.handle), None)
                rank.free_request = min(rank.free_request, handle.name)
            rank.memory.store(self.address, REQUEST_NULL if is_exact else Guess(REQUEST_NULL), 8)


def _held(rank: Rank, count: Value, array: Value) -> list[_Held]:
    found = []
    for at in range(present(pinned(count)) or 0):
        handle = pinned(rank.memory.load(address := displaced(array, 8 * at), 8))
        found.append(_Held(at, address, handle, rank.requests.get(present(handle))))
    if is_unknown(count):
        found = [one._replace(handle=guessed(one.handle)) for one in found]
    return found


def _status_at(statuses: Value, index: int) -> Value:
    return 0 if statuses == 0 else displaced(statuses, index * _STATUS_BYTES)


def start_all(rank: Rank, count: Value, array: Value) -> None:
    held = _held(rank, count, array)
    if is_unknown(count) or any(is_unknown(one.handle) for one in held):
        rank.explain("it is unknown which requests are started")
        rank.unsure_destinations.add(ANY)
        rank.unsure_sources.add(ANY)
        for request in rank.requests.values():
            if request.buffer and request.kind == Kind.RECEIVE:
                request.buffer.forget(rank)
    for one in held:
        if one.request:
            start(rank, one.request)


def wait_all(rank: Rank, count: Value, array: Value, statuses: Value, *, is_exact: bool = True) -> Coroutine:
    held = _held(rank, count, array)
    if is_unknown(count):
        rank.memory.forget(statuses)
        put(rank, array, None, 8)
    for one in held:
        status = _status_at(statuses, one.position)
        if one.request and one.request.is_active:
            yield from wait_for(rank, one.request, status, is_exact and type(one.handle) is Handle)
        else:
            _set_status(rank, status, None)
        one.release(rank, is_exact)


def test_all(rank: Rank, count: Value, array: Value, flag: Value, statuses: Value) -> Coroutine:
    """A test succeeds if it can, so a loop that polls runs once. But the answer is only a guess."""
    active = [one.request for one in _held(rank, count, array) if one.request and one.request.is_active]
    is_done = rank.memory.mode or (yield from _until(rank, lambda: all(one.is_done for one in active), polls=True))
    if is_done:
        yield from wait_all(rank, count, array, statuses, is_exact=False)
    else:
        rank.memory.forget(statuses)
    put(rank, flag, [Guess(int(bool(is_done)))])


def complete_any(rank: Rank, count: Value, array: Value, index: Value, status: Value, polls: bool) -> Coroutine:
    """Completes the request that is ready first. Returns how many that is, or `UNDEFINED` if none is active."""
    held = _held(rank, count, array)
    active = {one: one.request for one in held if one.request and one.request.is_active and not rank.memory.mode}
    for one in held:
        rank.memory.store(one.address, guessed(one.handle), 8)
    if active:
        yield from _until(rank, lambda: any(one.is_done for one in active.values()), is_timed=True, polls=polls)
    times = {one: found.message.arrival if found.message else 0 for one, found in active.items() if found.is_done}
    first = min(times, key=times.__getitem__, default=None) or (None if polls else next(iter(active), None))
    if first:
        _complete(rank, active[first], status, is_exact=False)
        first.release(rank, is_exact=False)
    else:
        _set_status(rank, status, None)
    put(rank, index, [Guess(first.position if first else UNDEFINED)])
    return 1 if first else 0 if active else UNDEFINED


def free_request(rank: Rank, address: Value) -> int:
    (held,) = _held(rank, 1, address)
    if held.request and not rank.memory.uncertain and type(held.handle) is Handle:
        held.request.is_persistent = False
        held.release(rank)
    rank.memory.store(address, REQUEST_NULL, 8)
    return 0


def probe(rank: Rank, source: Value, tag: Value, communicator: Value, status: Value, flag: Value = 0) -> Coroutine:
    request, polls = Request(Kind.RECEIVE, None, source, tag, communicator), flag != 0
    if _address(rank, request):
        yield from _until(rank, lambda: _find(rank, request), is_timed=request.source == ANY, polls=polls)
        request.message = _find(rank, request)
    _set_status(rank, status, None if rank.memory.mode else request, not polls)
    put(rank, flag, [Guess(int(request.message is not None or request.source == PROC_NULL))])


def get_count(rank: Rank, status: Value, datatype: Value, out: Value) -> int:
    size = rank.memory.load(displaced(status, _STATUS_SIZE), 8)
    put(rank, out, [lifted(lambda size, each: UNDEFINED if size % each else size // each, size, size_of(datatype))])
    return 0
