"""This module infers from a region's misses which level of memory limits it, and how many threads it can use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import log2, sqrt
from typing import NamedTuple

from pace.machine.derive import DEFAULT_CLOCK_GHZ, derive_machine
from pace.machine.description import Description, lookup
from pace.machine.model import Machine
from pace.machine.queried import queried_description
from pace.machine.store import read_description, stored_path
from pace.runtime.signatures.regions import INSTRUCTIONS, MISSES
from pace.support.codec import FormatError

_INSTRUCTIONS_PER_CYCLE = 3
#: A level counts as a limit if its transfers take this share of the time that the instructions take.
_LIMITING = 0.2
#: More threads are of no use unless they are faster by this factor.
_WORTHWHILE = 1.05


class Corrections(NamedTuple):
    """These factors, which training fits to timings, scale the figures of the machine description."""

    fork: float = 1
    cache: float = 1
    memory: float = 1


class Scaling(NamedTuple):
    """This is the model of a machine's shared bandwidths, and of what it costs to start threads."""

    machine: Machine
    fork_seconds: float
    #: All cores together move so many bytes in a second from the last cache, and from memory.
    cache_rate: float
    memory_rate: float

    @property
    def capacities(self) -> list[int]:
        return [cache.capacity_bytes for cache in self.machine.caches]

    def corrected(self, by: Corrections) -> Scaling:
        fork, cache, memory = (figure * factor for figure, factor in zip(self[1:], by, strict=True))
        return Scaling(self.machine, fork, cache, memory)

    def level(self, events: Mapping[str, float]) -> str:
        """Returns the farthest level whose transfers take a notable time, or "L1" if none does."""
        caches, least = self.machine.caches, _LIMITING * events[INSTRUCTIONS] / _INSTRUCTIONS_PER_CYCLE
        levels = [
            ("L2", MISSES[0], caches[1].bytes_per_cycle),
            *[(f"L{len(caches)}", MISSES[1], caches[-1].bytes_per_cycle)] * (len(caches) > 2),
            ("memory", MISSES[2], self.machine.memory_bytes_per_cycle),
        ]
        slow = [name for name, event, rate in levels if events.get(event, 0) * self.machine.line_bytes / rate > least]
        return slow[-1] if slow else "L1"

    def seconds(self, events: Mapping[str, float], serial_seconds: float, threads: int) -> float:
        """Predicts the time of one call, from its events and its time in one thread.

        The work is shared evenly, but ends no sooner than its transfers. A team is woken in a tree.
        """
        if threads == 1:
            return serial_seconds
        cached, uncached = (events.get(event, 0) * self.machine.line_bytes for event in MISSES[1:])
        transfers = min(serial_seconds, max(cached / self.cache_rate, uncached / self.memory_rate))
        fork = self.fork_seconds * log2(2 * threads) / log2(2 * max(self.machine.cores, 2))
        return max(serial_seconds / threads, transfers) + fork

    def threads(self, events: Mapping[str, float], serial_seconds: float, counts: Sequence[int] = ()) -> int:
        """Returns the fewest threads, of `counts` or of any number, that are nearly as fast as the best."""
        times = {n: self.seconds(events, serial_seconds, n) for n in counts or range(1, self.machine.cores + 1)}
        best = min(times, key=times.__getitem__)
        # Where the last core still helps, the machine is the limit and not the region.
        return best if best == max(times) else min(n for n in times if times[n] <= _WORTHWHILE * times[best])


def scaling_of(description: Description) -> Scaling:
    machine = derive_machine(description)
    hertz = 1e9 * (lookup(description, "clock_ghz", "value") or DEFAULT_CLOCK_GHZ)

    def shared(level: object, bytes_per_cycle: float, guessed_cores: float) -> float:
        measured = lookup({"level": level}, "level", "all_cores_bandwidth_gbs", "value")
        return float(1e9 * measured if measured else bytes_per_cycle * hertz * guessed_cores)

    # Without a measurement, the last cache is taken to grow with the cores, and the channels of memory more slowly.
    cache = shared(description["caches"][-1], machine.caches[-1].bytes_per_cycle, machine.cores)
    memory = shared(description.get("memory"), machine.memory_bytes_per_cycle, 2 * sqrt(machine.cores))
    return Scaling(machine, machine.fork_cycles / hertz, cache, memory)


def own_scaling(compiler: Sequence[str]) -> Scaling:
    """Returns the model of this machine, as it was measured or else as the system reports it."""
    try:
        return scaling_of(read_description(stored_path(compiler)))
    except FormatError:
        return scaling_of(queried_description())
