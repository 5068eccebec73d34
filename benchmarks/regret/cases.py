"""This module lists the benchmark's kernels, and the shapes at which each is timed.

The kernels are those of the suite, and those in kernels/, on which the native compiler is a strong rival.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pace.learn.corpus.kernel import Kernel, Problem, Shape, between, read, write
from pace.learn.corpus.suite import SIGNED, SUITE, pixels
from pace.learn.train.sizing import data_bytes, work

SHAPES_PER_KERNEL = 20
#: A thin shape's long sides grow until its work or its data reaches one of these.
_THIN_WORK, _THIN_BYTES = (30_000, 1_000_000), 8 << 20
#: The greatest shape stays within this work and this data.
_GREATEST_WORK, _GREATEST_BYTES = 4e7, 48 << 20
#: A shape is small if it has at most this much work.
_SMALL_WORK = 50_000


class Case(NamedTuple):
    """A case is a shape of a kernel. Its kind is "thin", "small" or "large"."""

    kind: str
    shape: Shape


def _mostly_zeros(random: np.random.Generator, shape: Shape) -> NDArray[Any]:
    return random.uniform(0, 1, shape) * (random.uniform(0, 1, shape) < 0.05)


def _integers(*shape: int) -> Any:
    return read(*shape, of="i4", fill=between(0, 1 << 20))


_PROBLEMS: dict[str, Callable[..., Problem]] = {
    "row_maximum": lambda m, n: Problem(m * n, [m, n, write(m, of="i4"), _integers(m, n)]),
    "byte_sums": lambda h, w: Problem(h * w, [h, w, write(h, of="i4"), pixels(h, w), pixels(h, w)]),
    "grey_blur": lambda h, w: Problem(9 * h * w, [h, w, pixels(h, w, written=True), pixels(h + 2, w + 2)]),
    "tanh_layer": lambda b, o: Problem(80 * b * o, [b, o, write(b, o), read(b, 12), read(12, o, fill=SIGNED)]),
    "skipping_product": lambda m, n, p: Problem(
        m * n * p, [m, n, p, write(m, n), read(m, p, fill=_mostly_zeros), read(p, n)]
    ),
    "upwind_flux": lambda h, w: Problem(
        20 * h * w, [h, w, write(h, w), read(h + 3, w), read(h, w, fill=SIGNED), read(h)]
    ),
    "complex_transpose": lambda m, n: Problem(0, [m, n, write(n, m, 2, of="f4"), read(m, n, 2, of="f4")]),
    "last_column": lambda m, n: Problem(m * n, [m, n, write(m, of="i4"), _integers(m), _integers(n)]),
    "magnitudes": lambda h, w: Problem(8 * h * w, [h, w, write(h, w, of="f4"), *[read(h, w, of="f4")] * 2]),
    "euclidean_distances": lambda m, n, d: Problem(
        m * n * (3 * d + 5), [m, n, d, write(m, n), read(m, d), read(n, d)]
    ),
    "stencil_and_dot": lambda h, w: Problem(
        7 * h * w, [h, w, write(h + 2, w + 2), write(1), read(h + 2, w + 2)]
    ),
    "heat_strip": lambda t, h, w: Problem(8 * t * h * w, [t, h, w, write(h + 2, w + 2), write(h + 2, w + 2)]),
}  # fmt: skip


def _rival(name: str, problem: Callable[..., Problem]) -> Kernel:
    shape = (10, 100, 110) if name == "heat_strip" else (100, 110, 90)[: problem.__code__.co_argcount]
    source = (Path(__file__).with_name("kernels") / f"{name}.c").read_text()
    return Kernel(name, source, problem, (shape, shape, shape), family=name)


KERNELS = [*SUITE, *(_rival(name, problem) for name, problem in _PROBLEMS.items())]


def cases_of(kernel: Kernel) -> list[Case]:
    """Returns thin shapes, and then as many as are missing of shapes that grow evenly from tiny to large."""
    thin = list(dict.fromkeys(_thin_shapes(kernel)))
    usual, count = kernel.sizes[1], SHAPES_PER_KERNEL - len(thin)
    greatest = _grown(kernel, usual, range(len(usual)), _GREATEST_WORK, _GREATEST_BYTES)
    least = kernel.sizes[0] if kernel.sizes[0] != usual else (3,) * len(usual)
    even = dict.fromkeys(
        tuple(round(low * (high / low) ** (step / (count - 1))) for low, high in zip(least, greatest, strict=True))
        for step in range(count)
    )
    kinds = {shape: "small" if work(kernel.problem(*shape)) <= _SMALL_WORK else "large" for shape in even}
    return [*(Case("thin", shape) for shape in thin), *(Case(kind, shape) for shape, kind in kinds.items())]


def _thin_shapes(kernel: Kernel) -> Iterator[Shape]:
    """Yields shapes in which one or two sizes are between 1 and 4, and the others are long."""
    usual = kernel.sizes[1]
    places = range(len(usual))
    if len(usual) == 2:
        choices = [((place,), size, size % 2) for place in places for size in (1, 2, 3, 4)]
        choices += [((place,), 3, 0) for place in places]
    else:
        choices = [((place,), size, size % 2) for place in places for size in (1, 2, 3)]
        choices += [(pair, 4, 1) for pair in combinations(places, 2)]
    for thin, size, amount in choices if len(usual) > 1 else ():
        start = tuple(size if place in thin else usual[place] for place in places)
        yield _grown(kernel, start, [place for place in places if place not in thin], _THIN_WORK[amount], _THIN_BYTES)


def _grown(kernel: Kernel, start: Shape, free: Any, most_work: float, most_bytes: float) -> Shape:
    """Scales the sizes at the `free` places by one factor, to the largest problem within the limits."""

    def scaled(power: float) -> Shape:
        return tuple(max(5, round(size * 2**power)) if at in free else size for at, size in enumerate(start))

    low, high = -10.0, 12.0
    for _ in range(16):
        problem = kernel.problem(*scaled(middle := (low + high) / 2))
        fits = work(problem) <= most_work and data_bytes(problem) <= most_bytes
        low, high = (middle, high) if fits else (low, middle)
    return scaled(low)
