"""This module fits step functions to curves of times.

Everything here works on logarithms, so only ratios matter: not the unit, the clock, nor how large a step is.
"""

from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Curve = Mapping[int, float]
Vector = NDArray[np.float64]

#: This is the bandwidth of the density estimate. Plateaus within about twice this of each other, in log time, are one.
KERNEL_WIDTH = 0.2
#: An effective capacity ends where the time has gone this part of the way to the next level, in log time.
#: For the usual ratios between levels, about one load in ten then misses.
RISE_FRACTION = 0.2
#: A step fitted to a straight slope is 4 times its mean residual. A real one must stand out twice as well.
MIN_JUMP_TO_RESIDUAL = 8


class Step(NamedTuple):
    """A step is a plateau of a curve: the time is about constant for first <= x <= last."""

    first: int
    #: This is the largest x before the time begins to rise. The points up to the next step's `first` lie on the slope.
    last: int
    time: float


def find_levels(curve: Curve) -> list[Step]:
    """Returns the plateaus of a rising curve over a geometric range of x, however many there are."""
    xs, raw = _columns(curve)
    smooth = _smooth(raw)
    peaks = _plateau_heights(np.log2(xs), smooth)
    while True:
        steps = _fit(xs, smooth, peaks)
        # A level holds at least twice as much as the one before. One that does not is the foot of the next.
        short = [index for index in range(1, len(steps) - 1) if steps[index].last < 2 * steps[index - 1].last]
        if not short:
            return steps
        peaks = [float(np.log(step.time)) for index, step in enumerate(steps) if index != short[0]]


def find_jump(curve: Curve) -> list[Step]:
    """Returns the two sides of a curve's one jump, up or down, or nothing if it has no clear jump."""
    xs, ys = _columns(curve)
    if len(xs) < 4:
        return []
    cut = min(range(2, len(xs) - 1), key=lambda cut: _absolute_deviation(ys[:cut]) + _absolute_deviation(ys[cut:]))
    before, after = np.median(ys[:cut]), np.median(ys[cut:])
    residual = (_absolute_deviation(ys[:cut]) + _absolute_deviation(ys[cut:])) / len(xs)
    if abs(after - before) <= max(MIN_JUMP_TO_RESIDUAL * residual, KERNEL_WIDTH / 2):
        return []
    # With random replacement the change is gradual, and it starts before the best cut.
    last = np.flatnonzero((ys[:cut] - before) / (after - before) <= RISE_FRACTION)[-1]
    return [
        Step(int(xs[0]), int(xs[last]), float(np.exp(before))),
        Step(int(xs[cut]), int(xs[-1]), float(np.exp(after))),
    ]


def plateau_end(curve: Curve, time: float, next_time: float) -> int | None:
    """Returns the largest x at which a rising curve is still on the level of `time`, if it ever is."""
    xs, raw = _columns(curve)
    within = xs[_smooth(raw) <= np.log(time) + RISE_FRACTION * np.log(next_time / time)]
    return int(within[-1]) if len(within) else None


def monotone(curve: Curve) -> dict[int, float]:
    """Returns the isotonic regression with the least absolute error, for data whose noise can go either way."""
    pools: list[list[float]] = []
    for x in sorted(curve):
        pools.append([curve[x]])
        while len(pools) > 1 and median(pools[-2]) > median(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    return dict(zip(sorted(curve), (median(pool) for pool in pools for _ in pool), strict=True))


def _last_on_level(xs: Vector, ys: Vector, low: float, high: float) -> int:
    # The rise is judged an octave ahead, for a level too short to be counted may lie between these two.
    ahead = np.minimum(high, np.interp(2 * xs, xs, ys))
    return int(xs[ys <= low + RISE_FRACTION * np.maximum(0, ahead - low)][-1])


def _columns(curve: Curve) -> tuple[Vector, Vector]:
    xs = sorted(curve)
    return np.array(xs, dtype=float), np.log([curve[x] for x in xs])


def _smooth(ys: Vector) -> Vector:
    """Returns the curve without outliers, and made monotone.

    A median of three drops lone outliers and keeps edges sharp. What noise remains can only have added time, so no
    point is truly slower than one to its right.
    """
    padded = np.pad(ys, 1, mode="edge")
    medians = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)
    return np.minimum.accumulate(medians[::-1])[::-1]


def _plateau_heights(octaves: Vector, ys: Vector) -> list[float]:
    """Returns the peaks of a kernel density estimate of the curve's heights, weighted by octaves.

    A peak must gather an octave, which a shoulder on a slope does not. The two ends are cut short by the range of the
    curve, and are taken to go on.
    """
    spacing = 1 / 16
    samples = np.interp(np.arange(octaves[0] - 0.5, octaves[-1] + 0.5, spacing), octaves, ys)
    heights = np.arange(ys[0] - KERNEL_WIDTH, ys[-1] + KERNEL_WIDTH, KERNEL_WIDTH / 8)
    density = spacing * np.exp(-0.5 * ((heights[:, None] - samples) / KERNEL_WIDTH) ** 2).sum(axis=1)
    inner = density[1:-1]
    peaks = [float(h) for h in heights[1:-1][(inner > density[:-2]) & (inner >= density[2:]) & (inner >= 1)]] or [ys[0]]
    # The last level need not be flat: page walks and memory slow down as the page table outgrows the caches.
    beyond = ys > peaks[-1] + 4 * KERNEL_WIDTH
    if beyond.any() and np.ptp(octaves[beyond]) >= 1:
        peaks.append(float(np.median(ys[beyond])))
    return peaks


def _fit(xs: Vector, ys: Vector, peaks: list[float]) -> list[Step]:
    """Returns a step for each peak. Each point joins the nearest peak, and a step's height is their median."""
    nearest = np.abs(ys[:, None] - np.array(peaks)).argmin(axis=1)
    members = [nearest == level for level in np.unique(nearest)]
    heights = [float(np.median(ys[member])) for member in members]
    ends = [_last_on_level(xs, ys, low, high) for low, high in pairwise(heights)] + [int(xs[-1])]
    return [
        Step(int(xs[member][0]), end, float(np.exp(height)))
        for member, end, height in zip(members, ends, heights, strict=True)
    ]


def _absolute_deviation(ys: Vector) -> float:
    return float(np.abs(ys - np.sort(ys)[len(ys) // 2]).sum())
