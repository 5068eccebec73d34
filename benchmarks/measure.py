"""This module times the contestants of one kernel in turn on the same buffers, and checks their outputs."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from benchmarks.build import Entry
from pace.learn.corpus.kernel import Problem
from pace.learn.corpus.workspace import Workspace, difference, load_driver

#: A contestant's turn lasts at least this long, so that short kernels run often and with warm caches.
TURN_SECONDS = 0.01
#: A contestant that has used this much time gets no more turns.
BUDGET_SECONDS = 2.0


class Timing(NamedTuple):
    """A timing is the result of one problem for all contestants."""

    #: This has each contestant's least time for one call.
    seconds: dict[str, float]
    #: This says what was wrong with each wrong output.
    wrong: dict[str, str]


def measure(
    problem: Problem, driver: Path, entries: Mapping[str, Entry], repeats: int, calls: int = 1, exact: bool = False
) -> Timing:
    """Times the entries. The first one's output is the reference, and `exact` asks all but OpenBLAS for its bits."""
    drive = load_driver(driver)
    functions = {name: ctypes.CDLL(str(entry.library))[entry.symbol] for name, entry in entries.items()}
    space, timing = Workspace(problem, calls), Timing({}, {})
    spent = dict.fromkeys(entries, 0.0)
    first = next(iter(entries))
    expected: list[NDArray[Any]] = []
    for repeat in range(repeats):
        for name, function in functions.items():
            if spent[name] > BUDGET_SECONDS:
                continue
            seconds = space.least_time(drive, function, TURN_SECONDS)
            spent[name] += seconds
            timing.seconds[name] = min(seconds, timing.seconds.get(name, seconds))
            if repeat == 0:
                expected = expected or [output.copy() for output in space.outputs]
                strict = exact and "openblas" not in (name, first)
                for at, (found, wanted) in enumerate(zip(space.outputs, expected, strict=True)):
                    if fault := difference(found, wanted, strict):
                        timing.wrong[name] = f"output {at + 1}, checked against {first}, {fault}"
    return timing
