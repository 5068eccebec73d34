"""How a kernel and its arguments are described."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIZES = ("tiny", "cache", "large")

Shape = tuple[int, ...]
Fill = Callable[[np.random.Generator, Shape], NDArray[Any]]


def between(low: float, high: float) -> Fill:
    """Uniform values. An integer array truncates them."""
    return lambda random, shape: random.uniform(low, high, shape)


def dominant(random: np.random.Generator, shape: Shape) -> NDArray[Any]:
    """Symmetric with a heavy diagonal, so that it can be factored and solved without pivoting."""
    half = random.uniform(0, 0.5, shape)
    whole = half + half.T
    np.fill_diagonal(whole, shape[0])
    return whole


UNIT = between(0, 1)


class Array(NamedTuple):
    shape: Shape
    #: A numpy type code.
    element: str
    fill: Fill
    written: bool
    #: "flat" passes the data, "rows" a pointer to each row, and "struct" a `{int rows, cols; void *data}`.
    passing: str
    #: How much of it the kernel touches: a half, for a triangle.
    share: float = 1


def read(*shape: int, of: str = "f8", fill: Fill = UNIT, passing: str = "flat", share: float = 1) -> Array:
    return Array(shape, of, fill, False, passing, share)


def write(*shape: int, of: str = "f8", fill: Fill = UNIT, passing: str = "flat") -> Array:
    return Array(shape, of, fill, True, passing)


class Problem(NamedTuple):
    """One call of a kernel."""

    #: The arithmetic of the mathematical definition, counting a multiply-add as two.
    operations: float
    arguments: list[int | float | Array]


class Kernel(NamedTuple):
    name: str
    #: A translation unit that defines `void kernel(...)`.
    source: str
    #: From sizes to a problem.
    problem: Callable[..., Problem]
    #: The sizes for each of `SIZES`.
    sizes: tuple[Shape, Shape, Shape]
    #: The function of blas.c that does the same, if there is one.
    blas: str = ""
    #: The kernel that this one is another spelling of.
    plain: str = ""
    #: Kernels of a family are alike, so a model is judged with all of them left out.
    family: str = ""


def source_of(name: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{name}.c").read_text()
