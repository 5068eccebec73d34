"""This module holds the state of the job, of each rank, and of each call of a function."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable
from math import inf
from typing import Any, NamedTuple

from pace.aap.traffic import limits
from pace.aap.traffic.memory import NOT_TAKEN, Memory, Mode
from pace.aap.traffic.values import Address, Guess, Handle, Region, Value
from pace.cluster.trace import MOST_TRANSFERS
from pace.ir.source import Location
from pace.support.errors import UsageError
from pace.support.records import Mutable

#: A statement ends with a signal. That is None, or the number of a loop's `break` or `continue`, or a goto's label.
Signal = int | str | None
RETURN, EXIT, FAILURE = -1, -2, -3
#: A frame holds the function's result under this key.
RESULT = -1
_LIBRARY_INTEGERS = {"optind": 1, "opterr": 1}
Variables = dict[int, Value]
#: Code that communicates yields whenever its rank must wait.
Coroutine = Generator[None, None, Any]


def place(location: Location) -> str:
    return f"{os.path.basename(location.file)}:{location.line}"


class LackOfFuel(Exception):
    """An estimate is needed, which running the long nests might avoid."""


class Job:
    """The job is what all ranks share."""

    def __init__(self, size: int, fuel: int, start: Location) -> None:
        self.size = size
        self.ranks = [Rank(self, number, fuel // size, start) for number in range(size)]
        self.ready = deque(self.ranks)
        #: These ranks wait for something that depends on timing. Their function decides it, or returns False.
        self.undecided: dict[Rank, Callable[[], bool]] = {}
        #: These ranks have stopped at the top of a loop, so that iterations can be skipped.
        self.stopped: dict[Rank, Repetition] = {}
        #: These are MPI's predefined communicators and datatypes.
        self.predefined: dict[Hashable, Any] = {}
        self.steps = self.transfers = self.communicators = 0
        #: This counts the trials that are under way.
        self.trials = 0
        self.has_wildcards = False
        #: This maps the place of each estimate to its reason.
        self.reasons: dict[str, str] = {}
        #: Some code could have done anything, so no entry is exact.
        self.is_unmodelled = False
        #: A loop that computes integers was summarized because it was too long.
        self.lacked_fuel = False
        self.has_fuel = fuel > 0

    @property
    def is_tracing(self) -> bool:
        return self.transfers < MOST_TRANSFERS

    @property
    def may_guess(self) -> bool:
        """Returns whether there is still time for nested loops of unknown length, whose trip counts multiply."""
        return self.steps < limits.GUESSING_STEPS + limits.GUESSING_STEPS_PER_RANK * self.size

    @property
    def may_skip(self) -> bool:
        """Returns whether the trace is long enough. Each rank is soon to post some transfers too."""
        return self.transfers + self.steps // 4 + 20 * self.size >= limits.TRANSFERS_BEFORE_SKIPPING


class Repetition(Mutable, eq=False):
    """This is one rank's run of a loop that communicates. The rank stops when `done` iterations reach `stop`."""

    depth: int
    done: int = 0
    stop: float = 0
    #: The loop's bounds allow so many iterations, and the guess of its trip count allows so many.
    end: float = inf
    limit: float = inf
    #: A group is running this loop in step with those of other ranks.
    is_led: bool = False

    @property
    def left(self) -> float:
        return min(self.end, self.limit) - self.done

    def put_off(self) -> None:
        """Sets the next stop to a power of two, on which the ranks are likely to agree."""
        self.stop = 1 << self.done.bit_length()


class Rank:
    """A rank is one process of the job."""

    def __init__(self, job: Job, number: int, fuel: int, start: Location) -> None:
        self.job, self.number, self.memory = job, number, Memory()
        self.coroutine: Coroutine | None = None
        self.statics: dict[Hashable, Address] = {}
        self.frames: list[Frame] = []
        self.location = start
        #: This counts the loops around the present statement that communicate, and those that do not.
        self.loop_depth = self.nest_depth = 0
        #: So many more iterations may be run in the present nest, and in all long nests.
        self.nest_fuel, self.fuel = 0, fuel
        #: The present nest must leave this much fuel for later ones.
        self.reserve = 0
        self.is_in_long_nest = False
        #: This counts all operations, and those that were skipped or that precede the last MPI call.
        self.work = self.past_work = self.clock = self.total_work = 0.0
        self.is_finalized = False
        self.is_work_estimated = False
        #: This has the calls and the bytes for each destination and for each collective function.
        self.totals: defaultdict[tuple[int | str, bool], int] = defaultdict(int)
        #: The traffic to these ranks is an estimate, and so is the matching of messages from those. -1 stands for all.
        self.unsure_destinations: set[int] = set()
        self.unsure_sources: set[int] = set()
        #: This is the latest reason to doubt that the present path runs.
        self.doubt: tuple[Location, str] | None = None
        #: The rank waits. If it would wait for ever, it is released, and it then finds `is_released` set.
        self.is_waiting = self.is_polling = self.is_released = False
        #: This counts how often it has run or got a message.
        self.events = 0
        #: These are its requests, its receives that have no message yet, and such messages by source.
        self.requests: dict[Handle, Any] = {}
        self.posted: list[Any] = []
        self.arrived: dict[int, list[Any]] = {}
        #: No request with a lower number than this is free.
        self.free_request = 0
        #: The program has asked MPI for the addresses of these regions.
        self.numbered: list[Region] = []
        #: This is the state of the C library.
        self.library: dict[str, Value] = {}
        self.draws = self.recursions = self.clock_readings = 0
        #: These are the operations before each traced call, and the rows of the transfers.
        self.calls: list[float] = []
        self.transfers: list[list[int]] = []
        #: This is the row of the present call, or -1 if it is not traced.
        self.call = -1

    def step(self) -> None:
        self.job.steps += 1
        if self.job.steps > limits.MOST_STEPS:
            raise UsageError(
                f"{place(self.location)}: the prediction needs more than {limits.MOST_STEPS:,} steps, because the "
                "iterations of a loop are not alike; give fewer ranks or a shorter run, or profile the program"
            )

    def burn(self, fuel: int) -> None:
        """Charges for something that a long nest does."""
        self.fuel -= fuel * self.is_in_long_nest

    def explain(self, reason: str, location: Location | None = None) -> None:
        if self.job.lacked_fuel and not self.job.has_fuel:
            raise LackOfFuel
        self.job.reasons.setdefault(place(location or self.location), reason)

    def explain_doubt(self) -> bool:
        """Notes why the present path is uncertain, and returns whether that is known."""
        if self.doubt:
            self.explain(self.doubt[1], self.doubt[0])
        return self.doubt is not None

    def variable(self, name: str) -> Address:
        """Returns the address of one of the C library's variables."""
        if name not in self.statics:
            address = self.statics[name] = self.memory.allocate(None)
            if name in _LIBRARY_INTEGERS:
                self.memory.store(address, _LIBRARY_INTEGERS[name], 4)
            address.region.serial = 1
        return self.statics[name]

    def read_clock(self) -> Guess:
        """Returns a guess of the time in seconds, which counts only the rank's own work."""
        self.clock_readings += 1
        return Guess(self.work / limits.OPERATIONS_PER_SECOND)

    def finalize(self) -> None:
        """Ends the rank's trace and its count of operations."""
        if not self.is_finalized:
            self.is_finalized, self.total_work = True, self.work
            self.calls.append(self.work - self.past_work)

    def give_up(self, reason: str, location: Location | None = None) -> None:
        """Notes code that could do anything, and goes on as if it had done nothing."""
        self.job.is_unmodelled = True
        self.explain(reason, location)

    def begin_call(self) -> None:
        """Starts an MPI call in the trace."""
        self.step()
        work, self.past_work = self.work - self.past_work, self.work
        self.clock += work / limits.OPERATIONS_PER_SECOND
        self.call = len(self.calls) if self.job.is_tracing and not self.is_finalized else -1
        if self.call >= 0:
            self.calls.append(work)

    def trace(self, kind: int, communicator: int, peer: int, tag: int, members: int, size: int) -> list[int]:
        """Returns the row of a transfer that the present call posts."""
        row = [kind, communicator, peer, tag, members, size, self.call, -1]
        self.job.transfers += 1
        if self.call >= 0:
            self.transfers.append(row)
        return row

    def wait(self, polls: bool) -> Coroutine:
        """Waits until something happens to this rank. Returns False if nothing ever will."""
        self.is_waiting, self.is_polling = True, polls
        yield
        is_released, self.is_released = self.is_released, False
        return not is_released

    def wake(self) -> None:
        if self.is_waiting:
            self.is_waiting = False
            self.job.ready.append(self)


class Path(NamedTuple):
    """A path is a way through a function that has jumped ahead, and that waits for the others to get there."""

    values: Variables
    mode: Mode


class Frame:
    """A frame holds the variables of one call, by their symbols' serial numbers, and merges its paths."""

    __slots__ = ("depth", "memory", "owner", "paths", "rank", "uncertain", "values")

    def __init__(self, rank: Rank, values: Variables, owner: object = None) -> None:
        self.owner = owner
        self.rank, self.memory, self.values = rank, rank.memory, values
        self.uncertain = rank.memory.uncertain
        self.paths: dict[Signal, Path] = {}
        #: This counts the uncertain branches and loops around the present statement.
        self.depth = 0

    def copy(self, mode: Mode) -> Path:
        return Path(self.values.copy(), mode)

    def enter(self) -> None:
        """Starts code that may or may not run."""
        self.depth += 1
        self.memory.uncertain = self.memory.serial

    def leave(self) -> None:
        self.depth -= 1
        self._settle()

    def _settle(self) -> None:
        if not self.depth and not self.paths:
            self.memory.uncertain = self.uncertain

    def set_aside(self, signal: Signal, path: Path | None = None) -> None:
        """Keeps a path, or else the present one, until its signal is handled. One that ends in a failure is dropped."""
        path = path or Path(self.values, self.memory.mode)
        if signal != FAILURE:
            self.paths[signal] = self.merged(self.paths[signal], path) if signal in self.paths else path
            self.memory.uncertain = self.memory.serial

    def merged(self, first: Path, second: Path) -> Path:
        likely, other = (first, second) if first.mode <= second.mode else (second, first)
        is_even, join = likely.mode is other.mode or other.mode is not NOT_TAKEN, self.memory.join
        # A variable that one path lacks has no value there, so it cannot be read.
        values = other.values | likely.values
        for key, value in other.values.items():
            if values[key] is not value:
                values[key] = join(values[key], value, is_even=is_even)
        return Path(values, likely.mode)

    def gather(self, signal: Signal, wanted: Signal) -> Signal:
        """Continues the paths that have reached the target of the wanted signal. Returns the signal that is left."""
        if wanted not in self.paths:
            return None if signal == wanted else signal
        self.set_aside(wanted if signal is None else signal)
        self.values, self.memory.mode = self.paths.pop(wanted)
        self._settle()
        return None

    def resume(self, signal: Signal) -> Signal:
        """Returns the signal or, if the present path has failed, goes on with another."""
        if signal == FAILURE and self.paths:
            signal, (self.values, self.memory.mode) = self.paths.popitem()
            self._settle()
        return signal
