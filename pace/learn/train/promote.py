"""This module decides whether newly trained models may replace the old ones."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean, median

from pace.learn.predict.models import Models
from pace.learn.train import replay
from pace.learn.train.dataset import TimedKernel
from pace.learn.train.models import time_rows, train

#: A decision rests on at least this many held-out kernels.
LEAST_HELD_OUT = 8
#: First choices must be faster by the first of these logarithms to base 2. If they are as fast, the predicted times
#: must be more accurate by the second.
_FASTER, _NEARER = 0.007, 0.03


def should_promote(old: Models | None, kernels: Sequence[TimedKernel]) -> tuple[bool, str]:
    """Tells whether new models beat the old ones, and gives the reason for the user.

    Half of the kernels that are new to the old models are held out of training, and both are tested on those. Where
    there are no old models, or they do not apply, the analytical model stands in.
    """
    old = old or Models({})
    fresh = sorted((c for c in kernels if c.is_complete and c.digest not in old.seen), key=lambda kernel: kernel.digest)
    if len(held_out := fresh[::2]) < LEAST_HELD_OUT:
        return False, f"a comparison needs {2 * LEAST_HELD_OUT - 1} new kernels, and there are {len(fresh)}"
    # The same kernel may have been timed under other flags.
    names = {kernel.measurements.name.partition(".")[0] for kernel in held_out}
    new = train([kernel for kernel in kernels if kernel.measurements.name.partition(".")[0] not in names])
    (before, error_before), (after, error_after) = (_scores(models, held_out) for models in (old, new))
    wins = after < before - _FASTER or (after <= before and error_after < error_before - _NEARER)
    figures = f"{2**after:.3f} of the best time, against {2**before:.3f} before"
    return wins, f"on {len(held_out)} held-out kernels its first choices take {figures}"


def _scores(models: Models, kernels: Sequence[TimedKernel]) -> tuple[float, float]:
    """Returns the mean slowdown of the first choices, and the median error of the predicted times."""
    slowdown = fmean(
        replay.slowdown(models, kernel, replay.first_choice(models, kernel), kernel.large) for kernel in kernels
    )
    rows = [row for kernel in kernels if replay.applies(models, kernel) for row in time_rows(kernel)]
    forest = models.forests.get("time")
    return slowdown, median(abs(row.target - forest.predict(row.features)) for row in rows) if forest and rows else 0
