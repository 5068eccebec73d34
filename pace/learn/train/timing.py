"""This module times many builds of one kernel in alternation, and corrects for drift in the machine's own speed."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from math import exp, log
from random import Random
from statistics import median
from typing import Any

from pace.learn.corpus.kernel import Problem
from pace.learn.corpus.workspace import Workspace, difference
from pace.learn.train.measurements import Samples
from pace.learn.train.sizing import data_bytes

#: A sample lasts at least this long, and tiny problems are timed in passes over this many bytes.
_SAMPLE_SECONDS, _PASS_BYTES = 0.0006, 16 << 10
#: After each round, those that are slower than the best by these factors drop out.
_CUTOFFS = (3, 1.7, 1.4, 1.3, 1.25, 1.2, 1.2, 1.2, 1.2)
#: A timing is compared with this many on either side of it.
_NEIGHBOURS = 4


def time_interleaved(
    problem: Problem, drive: Any, functions: Mapping[int, Any], seconds: float, keep: Sequence[int] = ()
) -> Samples:
    """Times the functions in rounds of random order, for about this long and at least twice.

    Slow functions drop out between rounds, unless they are in `keep`.
    """
    space = Workspace(problem, max(1, int(_PASS_BYTES / data_bytes(problem))))
    running, samples, random = list(functions), Samples(), Random(0)
    space.least_time(drive, functions[running[-1]], 0)
    end = time.perf_counter() + seconds
    for number, cut in enumerate(_CUTOFFS):
        random.shuffle(running)
        samples += [(one, max(space.least_time(drive, functions[one], _SAMPLE_SECONDS), 1e-10)) for one in running]
        if number and time.perf_counter() > end:
            break
        least = {one: min(taken for index, taken in samples if index == one) for one in running}
        bound = max(cut * min(least.values()), _SAMPLE_SECONDS)
        running = [one for one in running if least[one] < bound or one in keep]
    return samples


def miscompiled(problem: Problem, drive: Any, functions: Mapping[int, Any]) -> list[int]:
    """Returns the functions whose outputs differ from the first one's. A non-finite output proves nothing."""
    space, outputs = Workspace(problem, 1), {}
    for index, function in functions.items():
        space.least_time(drive, function, 0)
        outputs[index] = [output.copy() for output in space.outputs]
    expected = next(iter(outputs.values()))
    sound = [at for at, output in enumerate(expected) if not difference(output, output, True)]
    return [one for one, found in outputs.items() if any(difference(found[at], expected[at], False) for at in sound)]


def drift_corrected(samples: Samples) -> dict[int, float]:
    """Returns each option's seconds. The machine's slowness at each timing is estimated from those next to it."""
    logs, slowness = [(one, log(taken)) for one, taken in samples], [0.0] * len(samples)
    for _ in range(4):
        corrected: dict[int, list[float]] = {}
        for (one, value), slow in zip(logs, slowness, strict=True):
            corrected.setdefault(one, []).append(value - slow)
        # Noise only adds, so of two timings the lower is the likelier.
        levels = {one: median([min(values), *values]) for one, values in corrected.items()}
        excess = [value - levels[one] if len(corrected[one]) > 1 else None for one, value in logs]
        around = (excess[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1] for at in range(len(logs)))
        slowness = [median([one for one in some if one is not None] or [0]) for some in around]
    return {one: exp(level) for one, level in levels.items()}
