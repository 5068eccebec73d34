"""This module lists the shapes at which a nest's versions are compared.

Each axis has classes of extents, and one extent stands for each class. Beyond 4 that is never a power of two, which
would flatter vectors by leaving no remainder.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from pace.ir.poly import holds
from pace.machine.model import Machine
from pace.pao.cost.extents import Extents
from pace.pao.cost.memory import MemoryModel
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import leaves

#: For each number of axes, this maps the least extent of each class to the one that stands for the class.
_CLASSES = {
    1: {1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 7, 8: 9, 12: 14, 16: 19, 24: 27, 32: 43, 64: 91, 128: 173, 256: 363}
    | {512: 715, 1024: 2003, 4096: 10_003, 65_536: 200_003},
    2: {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 8: 10, 16: 21, 32: 53, 128: 203, 512: 1003, 4096: 30_003},
    3: {1: 1, 2: 2, 4: 5, 8: 13, 32: 67, 256: 1003},
    4: {1: 2, 4: 6, 16: 35, 128: 203},
    5: {1: 2, 8: 13, 48: 99},
}
#: One sample is this many times as long as estimated in every loop, and stands for all problems that are far larger.
_HUGE_GROWTH = 8
#: No other has more than this many times the instances that the nest has at its size estimates.
_GREATEST_GROWTH = 16
#: The estimated shape counts as this many samples, and so does the far larger one.
_ESTIMATED_WEIGHT = 10


class Point(NamedTuple):
    """A point is the nest at one shape."""

    here: Model
    #: Memory time is scaled from this model, which many points share. It is None if the data fits in the first cache.
    similar: Model | None
    #: Every loop is at least this many times as long as estimated. The search was made for 1.
    growth: float
    #: The point counts this many times. Real problems often have equal sides.
    weight: int = 1


def class_limits(extents: Extents) -> list[int]:
    return sorted(_classes(extents))


def _classes(extents: Extents) -> dict[int, int]:
    return _CLASSES[max(1, len(extents.axes))]


def sample_points(extents: Extents, machine: Machine) -> Iterator[Point]:
    """Yields the estimated shape, one for each combination of classes, and one that is far larger."""
    model, usual = extents.model, tuple(axis.estimate for axis in extents.axes)
    coarse: dict[tuple[int, ...], Model | None] = {}
    for shape in _shapes(extents, usual):
        sizes = extents.sizes_at(shape)
        # One extent may limit another, as in a triangle.
        is_reached = all(axis.extent.evaluate(sizes) >= side for axis, side in zip(extents.axes, shape, strict=True))
        if shape != usual and not (is_reached and holds(model.context, sizes)):
            continue
        here, rounded = model.at(sizes), tuple(_rounded(extent, len(shape)) for extent in shape)
        if rounded not in coarse:
            similar = here if rounded == shape else model.at(extents.sizes_at(rounded))
            coarse[rounded] = beyond_first_cache(similar, machine)
        growth = min((extent / estimate for extent, estimate in zip(shape, usual, strict=True)), default=1)
        weight = (
            _ESTIMATED_WEIGHT if shape == usual or growth >= _HUGE_GROWTH else len(shape) if len(set(shape)) == 1 else 1
        )
        yield Point(here, coarse[rounded], growth, weight)


def beyond_first_cache(model: Model, machine: Machine) -> Model | None:
    """Returns the model, or None if its data fits in the first cache."""
    memory = MemoryModel(machine, model.nest.size_estimates)
    return None if memory.fits(memory.footprint(leaves(model.source), {}), 0) else model


def _shapes(extents: Extents, usual: Sequence[int]) -> list[tuple[int, ...]]:
    values, estimates = sorted(_classes(extents).values()), extents.model.nest.size_estimates
    loops = extents.extents(extents.volume)
    greatest = _GREATEST_GROWTH * prod(extent.evaluate(estimates) for extent in loops)

    def is_plausible(shape: tuple[int, ...]) -> bool:
        if max(shape, default=0) <= 300:
            return True
        sizes = extents.sizes_at(shape)
        return prod(extent.evaluate(sizes) for extent in loops) <= greatest

    # The shapes with equal sides lie closer together, and show at which volume the versions change places.
    equal = ((value,) * len(usual) for value in _CLASSES[1].values())
    # An axis that is estimated to be longer than all classes has one more, in which its data may leave the caches.
    classes = product(*([*values, *[estimate] * (estimate > values[-1])] for estimate in usual))
    huge = tuple(_HUGE_GROWTH * estimate + 3 for estimate in usual)
    return list(dict.fromkeys([tuple(usual), *filter(is_plausible, (*classes, *equal)), huge]))


def _rounded(extent: int, axes: int) -> int:
    """Returns the extent at which memory time is estimated for this one. The more axes, the fewer such extents."""
    if extent < (5 if axes == 2 else 8) and axes > 1:
        return 3
    if axes <= 2:
        return 13 if extent < 32 and axes == 2 else extent
    return 35 if extent < 128 else extent
