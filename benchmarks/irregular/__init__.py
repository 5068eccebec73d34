"""These kernels are single loops, or have branches, addresses and inner loops that depend on data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.learn.corpus.kernel import Array, Kernel, Problem, Shape, between, read, write
from pace.learn.corpus.suite import SIGNED, pixels

#: These are the tiny, cache-resident and large sizes of a single loop, and the sides of a square.
_LENGTHS, _SIDES = ((5,), (4001,), (400_003,)), ((3,), (83,), (701,))
_PER_ROW = 12


def _floats(*shape: int, low: float = 0, high: float = 1) -> Array:
    return read(*shape, of="f4", fill=between(low, high))


def _out(*shape: int, low: float = 0, high: float = 1) -> Array:
    return write(*shape, of="f4", fill=between(low, high))


def _ints(*shape: int) -> Array:
    return write(*shape, of="i4")


def _indices(*shape: int, below: int) -> Array:
    return read(*shape, of="i4", fill=between(0, below))


def _ascending(random: np.random.Generator, shape: Shape) -> NDArray[Any]:
    return np.sort(random.uniform(0, 1, shape))


def _compressed(rows: int) -> list[Array]:
    """Returns the row starts, the columns and the values of a square sparse matrix."""
    starts = read(rows + 1, of="i4", fill=lambda random, shape: _ascending(random, shape) * rows * _PER_ROW)
    return [starts, _indices(rows * _PER_ROW, below=rows), read(rows * _PER_ROW)]


#: Each kernel has its sizes, and a function that gives its arguments. Operations are not counted.
_ARGUMENTS: dict[str, tuple[tuple[Shape, Shape, Shape], Callable[..., list[Any]]]] = {
    "bouncing_particles": (_LENGTHS, lambda n: [n, 0.05, _out(n, 4, low=-0.1)]),
    "gas_states": (_LENGTHS, lambda n: [n, write(n), write(n), read(n, 4)]),
    "unit_vectors": (_LENGTHS, lambda n: [n, _out(n, 3, low=-1)]),
    "hue": (_LENGTHS, lambda n: [n, pixels(n, written=True), pixels(n, 3)]),
    "quadratic_roots": (_LENGTHS, lambda n: [n, write(n), *[read(n, fill=SIGNED)] * 3]),
    "wrap_positions": (_LENGTHS, lambda n: [n, 0.7, write(n, fill=between(-3, 3)), _ints(n)]),
    "quantize": (_LENGTHS, lambda n: [n, 40_000.0, write(n, of="i2"), _floats(n, low=-1)]),
    "stable_step": (_LENGTHS, lambda n: [n, 0.1, write(1), read(n), read(n, fill=SIGNED)]),
    "pivot_search": (_LENGTHS, lambda n: [n, _ints(1), _floats(n, low=-1)]),
    "bounding_box": (_LENGTHS, lambda n: [n, _out(4), _floats(n, 2)]),
    "nearest_sphere": (_LENGTHS, lambda n: [n, _ints(1), _floats(n, 4)]),
    "coulomb_energy": (_LENGTHS, lambda n: [n, _out(1), *[_floats(n)] * 4]),
    "robust_loss": (_LENGTHS, lambda n: [n, write(2), *[_floats(n)] * 3]),
    "charge_grid": (_LENGTHS, lambda n: [n, -2.5, 5 / n, _out(n)]),
    "dithered_gain": (_LENGTHS, lambda n: [n, 7, _out(n), _floats(n, low=-1)]),
    "radial_histogram": (_LENGTHS, lambda n: [n, 200, _ints(200), _floats(n), _floats(n)]),
    "first_violation": (_LENGTHS, lambda n: [n, _ints(1), read(n), read(n)]),
    "find_key": (_LENGTHS, lambda n: [n, -1, _ints(1), _indices(n, below=1 << 30)]),
    "select_inside": (_LENGTHS, lambda n: [n, _ints(1), _ints(n), _floats(n), _floats(n)]),
    "checked_lookup": (_LENGTHS, lambda n: [n, 500, _out(n), _floats(n), _floats(500)]),
    "donor_cells": (_SIDES, lambda n: [n + 3, n, write(n + 3, n), read(n + 3, n), read(n + 3, n, fill=SIGNED)]),
    "insulated_plate": (_SIDES, lambda n: [n, n, _out(n, n), _floats(n, n), _floats(n, n)]),
    "lens_warp": (_SIDES, lambda n: [n, _out(n, n), _floats(n, n)]),
    "listed_forces": (
        ((3,), (500,), (10_000,)),
        lambda n: [n, 50, _out(n, 2), _indices(n, 50, below=n), _floats(n), _floats(n)],
    ),
    "close_pairs": (((4,), (300,), (2000,)), lambda n: [n, write(n, 3), read(n, 3)]),
    "nearest_word": (
        ((3,), (256,), (8192,)),
        lambda n: [n, 32, _ints(1), read(n, 32, of="f4", passing="rows"), _floats(32)],
    ),
    "sparse_times_dense": (((3,), (200,), (5000,)), lambda n: [n, 48, write(n, 48), *_compressed(n), read(n, 48)]),
    "sparse_rows": (((3,), (1000,), (50_000,)), lambda n: [n, write(n), *_compressed(n), read(n)]),
    "escape_time": (((3,), (83,), (401,)), lambda n: [n, 200, _ints(n, n)]),
    "newton_volumes": (_LENGTHS, lambda n: [n, write(n), read(n)]),
    "bin_search": (_LENGTHS, lambda n: [n, 100, _ints(n), _floats(n), read(101, of="f4", fill=_ascending)]),
    "hailstones": (((5,), (4001,), (50_000,)), lambda n: [n, _ints(n)]),
    "butterflies": (((4,), (2048,), (65_536,)), lambda n: [n, write(n, 2), read(n, 2, fill=between(-0.5, 0.5))]),
    "ragged_rows": (_SIDES, lambda n: [n, _SCRATCH._replace(shape=(n, 2)), n + 8, _out(n, n + 8)]),
}
#: The kernel fills this with pointers, which are no result.
_SCRATCH = read(0, of="i8")


def _kernel(name: str, sizes: tuple[Shape, Shape, Shape], arguments: Callable[..., list[Any]]) -> Kernel:
    source = (Path(__file__).with_name("kernels") / f"{name}.c").read_text()
    return Kernel(name, source, lambda *shape: Problem(0, arguments(*shape)), sizes, family="irregular")


IRREGULAR = [_kernel(name, *entry) for name, entry in _ARGUMENTS.items()]
