"""The roofline is the least time that this machine could need for a problem, on one thread.

It is the greater of two times: the operations at the rate of OpenBLAS's product, and moving each array once at the best
rate that the C library reaches on as many bytes.
"""

import math
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import build
from benchmarks.measure import measure
from pace.learn.corpus.kernel import Array, Kernel, Problem, read, write

_HEADER = "#include <string.h>\n"
_COPY = _HEADER + "void kernel(long n, char *to, const char *from) { memcpy(to, from, n); }\n"
_SCAN = _HEADER + "void kernel(long n, char *found, const char *from) { *found = memchr(from, 0, n) != 0; }\n"


@cache
def peak() -> float:
    """Returns the peak operations on doubles in a second."""
    build.openblas()
    n = 768
    a, b, c = (np.full((n, n), 0.5) for _ in range(3))
    best = math.inf
    for _ in range(6):
        start = time.perf_counter()
        np.matmul(a, b, out=c)
        best = min(best, time.perf_counter() - start)
    return 2 * n**3 / best


@cache
def bandwidth(footprint: int, folder: Path) -> float:
    """Returns the bytes read or written in a second, by the better of a copy and a scan."""
    half = footprint // 2
    rates = []
    for name, source, read_bytes, written_bytes in (("copy", _COPY, half, half), ("scan", _SCAN, footprint, 1)):
        data = read(read_bytes, of="u1", fill=lambda _, shape: np.ones(shape, np.uint8))
        problem = Problem(0, [read_bytes, write(written_bytes, of="u1", fill=data.fill), data])
        driver = build.driver(Kernel(name, source, Problem, ((), (), ())), folder)
        entry = build.Entry(build.support(name, source, folder), "kernel")
        rates.append(footprint / measure(problem, driver, {name: entry}, 3).seconds[name])
    return max(rates)


def least_seconds(problem: Problem, folder: Path) -> float:
    arrays = [argument for argument in problem.arguments if isinstance(argument, Array)]
    sizes = [math.prod(array.shape) * np.dtype(array.element).itemsize * array.share for array in arrays]
    # Narrower elements fill more lanes. The array that is written tells the width of the arithmetic, unless
    # reals are read: the result may then be only an index.
    reals = [array for array in arrays if array.element.startswith("f")]
    width = np.dtype((reals or [array for array in arrays if array.written])[0].element).itemsize
    footprint = 1 << min(27, max(14, int(math.log2(sum(sizes)))))
    return max(problem.operations / (peak() * 8 / width), sum(sizes) / bandwidth(footprint, folder))
