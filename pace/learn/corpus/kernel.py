"""These records describe a kernel and its arguments."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIZES = ("tiny", "cache", "large")

Shape = tuple[int, ...]
Fill = Callable[[np.random.Generator, Shape], NDArray[Any]]


def between(low: float, high: float) -> Fill:
    """Returns a fill of uniform values. An integer array truncates them."""
    return lambda random, shape: random.uniform(low, high, shape)


def dominant(random: np.random.Generator, shape: Shape) -> NDArray[Any]:
    """Returns a symmetric, diagonally dominant matrix, which can be factored and solved without pivoting."""
    half = random.uniform(0, 0.5, shape)
    whole = half + half.T
    np.fill_diagonal(whole, shape[0])
    return whole


UNIT = between(0, 1)


class Array(NamedTuple):
    """An array describes one array argument of a kernel."""

    shape: Shape
    #: The element is a numpy type code.
    element: str
    fill: Fill
    written: bool
    #: "flat" passes the data, "rows" a pointer to each row, and "struct" a `{int rows, cols; void *data}`.
    passing: str
    #: The kernel touches this share of the array, such as a half for a triangle.
    share: float = 1


def read(*shape: int, of: str = "f8", fill: Fill = UNIT, passing: str = "flat", share: float = 1) -> Array:
    return Array(shape, of, fill, False, passing, share)


def write(*shape: int, of: str = "f8", fill: Fill = UNIT, passing: str = "flat") -> Array:
    return Array(shape, of, fill, True, passing)


class Problem(NamedTuple):
    """A problem is one call of a kernel."""

    #: These are the operations of the mathematical definition. A multiply-add counts as two.
    operations: float
    arguments: list[int | float | Array]


class Kernel(NamedTuple):
    """A kernel is a C function to time, with a way to make its arguments at any size."""

    name: str
    #: The source is a translation unit that defines `void kernel(...)`.
    source: str
    #: This makes the problem for given sizes.
    problem: Callable[..., Problem]
    #: There are sizes for each of `SIZES`.
    sizes: tuple[Shape, Shape, Shape]
    #: This names the function of blas.c that does the same, if there is one.
    blas: str = ""
    #: This names the kernel that this one is another spelling of.
    plain: str = ""
    #: Kernels of a family are alike, so a model is evaluated with all of them left out.
    family: str = ""


def source_of(name: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{name}.c").read_text()
