"""Reading steps off a curve of times.

Everything here works on logarithms, so only ratios matter: not the unit, the clock, nor how large a step is.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Curve = Mapping[int, float]
Vector = NDArray[np.float64]

#: The width of the histogram's kernel. Plateaus within about twice this of each other, in log time, are one.
KERNEL_WIDTH = 0.2
#: The definition of "effective": a level ends where the time has gone this part of the way to the next, in log time.
#: For the usual ratios between levels, about one load in ten then misses.
RISE = 0.2
#: A step fitted to a straight slope is 4 times its mean residual. A real one must stand out twice as well.
CLARITY = 8


class Step(NamedTuple):
    first: int
    #: The largest x before the time begins to rise. The points up to the next step's `first` lie on the slope.
    last: int
    time: float


def find_levels(curve: Curve) -> list[Step]:
    """The plateaus of a rising curve over a geometric range of x, however many there are."""
    xs, raw = _columns(curve)
    smooth = _smooth(raw)
    edges = _fit(smooth, _count_plateaus(np.log2(xs), smooth))
    heights = [float(np.median(smooth[start:end])) for start, end in pairwise(edges)]
    limits = [low + RISE * (high - low) for low, high in pairwise(heights)] + [np.inf]
    return [
        Step(int(xs[start]), int(xs[smooth <= limit][-1]), float(np.exp(height)))
        for start, height, limit in zip(edges, heights, limits, strict=False)
    ]


def find_jump(curve: Curve) -> list[Step]:
    """The two sides of a curve's one jump, up or down. Empty if it has no clear jump."""
    xs, ys = _columns(curve)
    if len(xs) < 4:
        return []
    cut = min(range(2, len(xs) - 1), key=lambda cut: _misfit(ys[:cut]) + _misfit(ys[cut:]))
    before, after = np.median(ys[:cut]), np.median(ys[cut:])
    residual = (_misfit(ys[:cut]) + _misfit(ys[cut:])) / len(xs)
    if abs(after - before) <= max(CLARITY * residual, KERNEL_WIDTH / 2):
        return []
    # With random replacement the change is gradual, and it starts before the best cut.
    last = np.flatnonzero((ys[:cut] - before) / (after - before) <= RISE)[-1]
    return [
        Step(int(xs[0]), int(xs[last]), float(np.exp(before))),
        Step(int(xs[cut]), int(xs[-1]), float(np.exp(after))),
    ]


def reach(curve: Curve, time: float, next_time: float) -> int | None:
    """The largest x at which a rising curve is still on the level of `time`, if it ever is."""
    xs, raw = _columns(curve)
    within = xs[_smooth(raw) <= np.log(time) + RISE * np.log(next_time / time)]
    return int(within[-1]) if len(within) else None


def _columns(curve: Curve) -> tuple[Vector, Vector]:
    xs = sorted(curve)
    return np.array(xs, dtype=float), np.log([curve[x] for x in xs])


def _smooth(ys: Vector) -> Vector:
    """A median of three drops lone outliers and keeps edges sharp. What noise remains can only have added time, so
    no point is truly slower than one to its right."""
    padded = np.pad(ys, 1, mode="edge")
    medians = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)
    return np.minimum.accumulate(medians[::-1])[::-1]


def _count_plateaus(octaves: Vector, ys: Vector) -> int:
    """The peaks in a histogram of how long the curve dwells at each height.

    A level is at least twice as large as the one before, so a peak must gather an octave. A shoulder on a slope does
    not. The two ends are cut short by the range of the curve, and are taken to go on.
    """
    spacing = 1 / 16
    samples = np.interp(np.arange(octaves[0] - 0.5, octaves[-1] + 0.5, spacing), octaves, ys)
    heights = np.arange(ys[0] - KERNEL_WIDTH, ys[-1] + KERNEL_WIDTH, KERNEL_WIDTH / 8)
    dwell = spacing * np.exp(-0.5 * ((heights[:, None] - samples) / KERNEL_WIDTH) ** 2).sum(axis=1)
    inner = dwell[1:-1]
    return max(1, int(np.sum((inner > dwell[:-2]) & (inner >= dwell[2:]) & (inner >= 1))))


def _fit(ys: Vector, count: int) -> list[int]:
    """The edges, 0 and len(ys) among them, of the `count` steps with the least absolute error."""
    size = len(ys)
    misfit = {(start, end): _misfit(ys[start:end]) for end in range(1, size + 1) for start in range(end)}
    best = {0: (0.0, [0])}
    for steps in range(1, min(count, size) + 1):
        best = {
            end: min((cost + misfit[start, end], [*edges, end]) for start, (cost, edges) in best.items() if start < end)
            for end in range(steps, size + 1)
        }
    return best[size][1]


def _misfit(ys: Vector) -> float:
    return float(np.abs(ys - np.sort(ys)[len(ys) // 2]).sum())
