"""This module calls a kernel on its arguments through `driver.c`, and checks its outputs."""

import ctypes
import re
import struct
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.learn.corpus.kernel import Array, Kernel, Problem

DRIVER = Path(__file__).with_name("driver.c")
#: Rounding explains errors up to this share of the largest element. The key is the element's bytes.
TOLERANCE = {4: 1e-4, 8: 1e-10}


def parameters(kernel: Kernel) -> list[str]:
    """Returns the declarations of the kernel's parameters, or raises `ValueError`."""
    if not (signature := re.search(r"void kernel\((.*?)\) \{", kernel.source, re.DOTALL)):
        raise ValueError(f"{kernel.name} does not define `void kernel(...) {{`")
    return [one.strip() for one in signature[1].split(",")]


def driver_macros(kernel: Kernel) -> tuple[str, ...]:
    """Returns the flags that adapt `driver.c` to the kernel's parameters, or raises `ValueError`."""
    types = ["void *" if "*" in one or "[" in one else one.rpartition(" ")[0] for one in parameters(kernel)]
    members = {"void *": "pointer", "double": "real", "float": "real"}
    arguments = [f"({name})slot[{at}].{members.get(name, 'integer')}" for at, name in enumerate(types)]
    return f"-DTYPES={','.join(types)}", f"-DARGUMENTS={','.join(arguments)}", f"-DCOUNT={len(types)}"


def load_driver(library: Path | str) -> Any:
    drive = ctypes.CDLL(str(library)).drive
    drive.restype = ctypes.c_double
    return drive


class Workspace:
    """A workspace holds the arguments of several calls. Each has its own outputs, so none sees stale results."""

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

    def least_time(self, drive: Any, function: Any, seconds: float) -> float:
        """Returns the least time of a call. Passes start from the initial data, and repeat for `seconds`."""
        best, end = float("inf"), time.perf_counter() + seconds
        table = ctypes.c_void_p(self._table.ctypes.data)
        while True:
            for output, initial in zip(self.outputs, self._initial, strict=True):
                output[:] = initial
            best = min(best, drive(function, self.calls, table))
            if time.perf_counter() >= end:
                return best


def difference(found: NDArray[Any], expected: NDArray[Any], exact: bool) -> str:
    """Returns what is wrong with an output, or "" if nothing is."""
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
