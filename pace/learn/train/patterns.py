"""This module counts the events of the kernels in `corpus/patterns.c`, and times them in teams of threads."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from pace.learn import corpus
from pace.learn.predict.signatures import SIMULATED
from pace.machine.system import query_cpu
from pace.runtime.signatures import hardware, simulated
from pace.runtime.signatures.regions import INSTRUCTIONS, Region
from pace.runtime.signatures.rerun import Rerun
from pace.support.errors import UsageError
from pace.toolchain.own_code import built

_SOURCE = Path(corpus.__file__).with_name("patterns.c")
#: The sizes are fractions of the caches, so these small ones give the same misses as real ones, and much sooner.
_SIMULATED_CAPACITIES = (32 << 10, 256 << 10, 2 << 20)
#: A kernel does so many iterations when it is simulated, sampled and timed.
_SIMULATED_WORK, _SAMPLED_WORK, _TIMED_WORK = 1 << 16, 1 << 26, 1 << 20
_MOST_ELEMENTS = 1 << 24
_TIMED_FLAGS = "-O2"


class Example(NamedTuple):
    """An example is the events in one iteration of a kernel, with one set of flags and data for one level."""

    kernel: str
    flags: str
    level: str
    events: Mapping[str, float]

    @property
    def pattern(self) -> str:
        return self.kernel.partition("_")[0]


class Timing(NamedTuple):
    """A timing has the events in one call of a kernel, and its seconds for each number of threads."""

    kernel: str
    level: str
    events: Mapping[str, float]
    seconds: Mapping[int, float]


def sizes(capacities: Sequence[int]) -> dict[str, int]:
    """Returns the arrays' length for each level. A kernel touches about 8 to 32 bytes for each element.

    The last cache holds the arrays of all kernels, so that a kernel which runs only once or twice finds them there.
    """
    aims = {"L1": capacities[0], "L2": capacities[1], "L3": capacities[-1] // 2, "memory": 8 * capacities[-1]}
    return {level: min(1 << max(room // 32, 256).bit_length() - 1, _MOST_ELEMENTS) for level, room in aims.items()}


def collect(
    compiler: Sequence[str], source: str, capacities: Sequence[int], say: Callable[[str], None]
) -> list[Example]:
    """Returns the examples of all kernels, in scalar and in vector code, at each level."""
    is_simulated, examples = source == SIMULATED, list[Example]()
    capacities, work = (_SIMULATED_CAPACITIES, _SIMULATED_WORK) if is_simulated else (capacities, _SAMPLED_WORK)
    vector = "-O3" + " -mavx2 -mfma" * ("avx2" in query_cpu().vector_isas)
    for flags, (level, size) in product((_TIMED_FLAGS, vector), sizes(capacities).items()):
        say(f"counting {source} events with {flags} and data for {level}")
        program = _program(compiler, flags)
        kernels = [Region(name) for name, *_ in _lines([program, "256", "1"])]
        rerun = Rerun([program, str(size), str(work)])
        found = simulated.count(rerun, capacities, kernels) if is_simulated else hardware.count(rerun, hardware.EVENTS)
        for kernel in (kernel for kernel in kernels if kernel in found and found[kernel].events[INSTRUCTIONS]):
            events = {name: count / max(size, work) for name, count in found[kernel].events.items()}
            examples.append(Example(kernel.function, flags, level, events))
    return examples


def time_teams(compiler: Sequence[str], examples: Sequence[Example], capacities: Sequence[int]) -> list[Timing]:
    """Times the kernels with 1, 2, 4 and more threads, up to all cores."""
    cores, program = len(os.sched_getaffinity(0)), _program(compiler, f"{_TIMED_FLAGS} -fopenmp")
    teams = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    known = {(one.kernel, one.level): one.events for one in examples if one.flags == _TIMED_FLAGS}
    timings = []
    for level, size in sizes(capacities).items():
        for kernel, *times in _lines([program, *map(str, (size, _TIMED_WORK, *teams))]):
            if events := {name: count * size for name, count in known.get((kernel, level), {}).items()}:
                timings.append(Timing(kernel, level, events, dict(zip(teams, map(float, times), strict=True))))
    return timings


def _program(compiler: Sequence[str], flags: str) -> str:
    # Without debug information, each kernel is one region under the name of its function.
    return built("patterns", [*compiler, "-std=gnu11", "-g0", *flags.split()], [_SOURCE], ["-lm"])


def _lines(command: Sequence[str]) -> list[list[str]]:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UsageError(f"the kernels ended with status {done.returncode}; there may be too little memory")
    return [line.split() for line in done.stdout.splitlines()]
