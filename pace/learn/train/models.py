"""This module turns timed kernels into training rows, and fits the models of schedules, sizes, flags and time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import hypot
from random import Random

from pace.learn.predict.forest import Features, Forest
from pace.learn.predict.models import KIND_FEATURES, Models, contrast, varied
from pace.learn.train.dataset import TimedKernel
from pace.learn.train.fit import Hyperparameters, Row, RowBlock, block_of, fit, fit_blocks
from pace.learn.train.measurements import NATIVE, SCHEDULE, SIZES, Option

_HYPERPARAMETERS = {
    "schedule": Hyperparameters(trees=160, depth=6, leaf=12, rate=0.06, breadth=0.12),
    "sizes": Hyperparameters(trees=160, depth=6, leaf=12, rate=0.06, breadth=0.12),
    "flags": Hyperparameters(trees=80, depth=3, leaf=4, rate=0.05, breadth=0.5),
    "time": Hyperparameters(trees=250, depth=8, leaf=8, rate=0.12, breadth=0.2, leaves=40),
}
_KINDS = {"schedule": SCHEDULE, "sizes": SIZES, "flags": NATIVE}
#: Differences of logarithms are clipped to this, since a greater one teaches no more about what to choose.
_CLIP = 0.6
#: A row at guessed sizes stands for the mean over several real ones.
_GUESS_WEIGHT = 2


def train(kernels: Sequence[TimedKernel]) -> Models:
    blocks = {
        name: [block for kernel in kernels if len((block := _block(kernel, name)).targets)] for name in _HYPERPARAMETERS
    }
    nests = [features for kernel in kernels for trial in kernel.trials for features in trial.features[:2] if features]
    values = {name: [features.get(name, 0) for features in nests] for name in KIND_FEATURES if nests}
    return Models(
        {name: fit_blocks(found, _HYPERPARAMETERS[name]) for name, found in blocks.items() if found},
        tuple(sorted({kernel.measurements.platform for kernel in kernels if kernel.measurements.platform})),
        {name: (min(found), max(found)) for name, found in values.items()},
        seen=tuple(kernel.digest for kernel in kernels),
    )


def features_of(kernel: TimedKernel, index: int, at: int | None) -> Features | None:
    """Returns an option's features at the sizes of trial `at`, or for None at those that a first compile estimates."""
    option: Option = kernel.options[index]
    found = option.guessed if at is None else kernel.trials[at].features[index]
    return varied(found, native=option.native, threads=option.threads, is_guess=at is None) if found else None


def alternatives(kernel: TimedKernel, decision: str, base: int) -> list[int]:
    """Returns the options that a decision compares with the option `base`."""
    return kernel.varying(_KINDS[decision], base) + [0] * (decision == "schedule" and base == 1)


@cache
def _block(kernel: TimedKernel, forest: str) -> RowBlock:
    return block_of(list(time_rows(kernel) if forest == "time" else _ranking_rows(kernel, forest)))


def _ranking_rows(kernel: TimedKernel, decision: str) -> Iterator[Row]:
    """Yields rows for pairwise ranking, which compare the alternatives with their base and with one another.

    Each pair occurs in both orders, at the estimated sizes and at one real size.
    """
    random, is_flag = Random(kernel.measurements.name), decision == "flags"
    for base in range(1, len(kernel.options)):
        others = alternatives(kernel, decision, base)
        pairs = [[index, base] for index in others]
        pairs += [random.sample(others, 2) for _ in others] if len(others) > 1 and not is_flag else []
        for one, other in pairs:
            timed = [at for at in kernel.large if kernel.times[at].keys() >= {one, other}]
            changes: dict[int | None, float] = {
                at: kernel.times[at][one] - kernel.times[at][other] for at in random.sample(timed, min(1, len(timed)))
            }
            if kernel.is_complete:
                changes[None] = kernel.mean(one) - kernel.mean(other)
            for at, change in changes.items():
                if (first := features_of(kernel, one, at)) and (second := features_of(kernel, other, at)):
                    weight = (_GUESS_WEIGHT if at is None else 1) / hypot(1, change / _CLIP)
                    change = max(-_CLIP, min(change, _CLIP))
                    yield Row(contrast(first, second), change, weight)
                    yield from [] if is_flag else [Row(contrast(second, first), -change, weight)]


def fit_time(rows: Sequence[Row]) -> Forest:
    return fit(rows, _HYPERPARAMETERS["time"])


def time_rows(kernel: TimedKernel, is_wanted: Callable[[int, int], bool] = lambda *_: True) -> Iterator[Row]:
    """Yields rows whose target is the logarithm of the measured seconds over the analytical model's cycles.

    `is_wanted` takes the indices of a trial and of an option.
    """
    for at, times in enumerate(kernel.measured):
        for index, time in times.items():
            if (
                kernel.options[index].kind != NATIVE
                and is_wanted(at, index)
                and (found := features_of(kernel, index, at))
            ):
                yield Row(found, time - found.get("cost.total", 0))
