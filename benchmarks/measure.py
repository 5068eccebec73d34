"""Times the contestants of one kernel in turn on the same buffers, and checks their outputs."""

import ctypes
import struct
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.build import Entry
from benchmarks.kernel import Array, Problem

#: A contestant's turn lasts at least this long, so that short kernels run often and with warm caches.
TURN_SECONDS = 0.01
#: A contestant that has used this much time gets no more turns.
BUDGET_SECONDS = 2.0
#: The greatest error that rounding explains, as a share of the largest element, by the element's bytes.
TOLERANCE = {4: 1e-4, 8: 1e-10}


class Timing(NamedTuple):
    #: The least time for one call, by contestant.
    seconds: dict[str, float]
    #: What was wrong with the output of those who had a wrong one.
    wrong: dict[str, str]


class Workspace:
    """The arguments for a number of calls. Each call has its own copy of what it writes, so none sees stale results."""

    def __init__(self, problem: Problem, calls: int) -> None:
        self.calls = calls
        self.outputs: list[NDArray[Any]] = []
        self._initial: list[NDArray[Any]] = []
        self._referenced: list[NDArray[Any]] = []
        random = np.random.default_rng(1)
        columns = [self._slots(argument, random) for argument in problem.arguments]
        self._table = np.frombuffer(b"".join(slot for row in zip(*columns, strict=True) for slot in row), np.int64)

    def _slots(self, argument: int | float | Array, random: np.random.Generator) -> list[bytes]:
        if not isinstance(argument, Array):
            return [struct.pack("d" if isinstance(argument, float) else "q", argument)] * self.calls
        data = argument.fill(random, argument.shape).astype(argument.element, copy=False)
        if not argument.written:
            return [self._pointer(data, argument.passing)] * self.calls
        self._initial.append(data)
        self.outputs.append(np.stack([data] * self.calls))
        return [self._pointer(copy, argument.passing) for copy in self.outputs[-1]]

    def _pointer(self, data: NDArray[Any], passing: str) -> bytes:
        self._referenced.append(data)
        if passing == "rows":
            return self._pointer(np.array([row.ctypes.data for row in data], np.uintp), "flat")
        if passing == "struct":
            return self._pointer(np.frombuffer(bytearray(struct.pack("iiP", *data.shape, data.ctypes.data))), "flat")
        return struct.pack("P", data.ctypes.data)

    def turn(self, drive: Any, function: Any) -> float:
        """The least time for a call, over at least one pass from the initial data."""
        best, end = float("inf"), time.perf_counter() + TURN_SECONDS
        table = ctypes.c_void_p(self._table.ctypes.data)
        while True:
            for output, initial in zip(self.outputs, self._initial, strict=True):
                output[:] = initial
            best = min(best, drive(function, self.calls, table))
            if time.perf_counter() >= end:
                return best


def difference(found: NDArray[Any], expected: NDArray[Any], exact: bool) -> str:
    """What is wrong with an output, or nothing."""
    if found.dtype.kind == "f":
        size = np.abs(found)
        if not np.isfinite(size.max()) or np.any((size < np.finfo(found.dtype).tiny) & (size > 0)):
            return "holds infinite, undefined or denormal values"
    if np.array_equal(found.view(np.uint8), expected.view(np.uint8)):
        return ""
    if exact or found.dtype.kind != "f":
        return "has other bits"
    error, scale = np.abs(found - expected).max(), np.abs(expected).max()
    return "" if error <= TOLERANCE[found.itemsize] * scale else f"is off by {error:.3g} in {scale:.3g}"


def measure(
    problem: Problem, driver: Path, entries: Mapping[str, Entry], repeats: int, calls: int = 1, exact: bool = False
) -> Timing:
    """The first entry's output is the reference. `exact` asks for its very bits, of all but OpenBLAS."""
    drive = ctypes.CDLL(str(driver)).drive
    drive.restype = ctypes.c_double
    functions = {name: ctypes.CDLL(str(entry.library))[entry.symbol] for name, entry in entries.items()}
    space, timing = Workspace(problem, calls), Timing({}, {})
    spent = dict.fromkeys(entries, 0.0)
    first = next(iter(entries))
    expected: list[NDArray[Any]] = []
    for repeat in range(repeats):
        for name, function in functions.items():
            if spent[name] > BUDGET_SECONDS:
                continue
            seconds = space.turn(drive, function)
            spent[name] += seconds
            timing.seconds[name] = min(seconds, timing.seconds.get(name, seconds))
            if repeat == 0:
                expected = expected or [output.copy() for output in space.outputs]
                strict = exact and "openblas" not in (name, first)
                for at, (found, wanted) in enumerate(zip(space.outputs, expected, strict=True)):
                    if fault := difference(found, wanted, strict):
                        timing.wrong[name] = f"output {at + 1}, checked against {first}, {fault}"
    return timing
