"""Whether newly trained models may take the place of the old ones."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean, median

from pace.learn.predict.models import Models
from pace.learn.train import replay
from pace.learn.train.cases import Case
from pace.learn.train.models import time_rows, train

#: The fewest held-out kernels that a verdict may rest on.
LEAST_HELD_OUT = 8
#: As logarithms to base 2: by how much first choices must be faster or, if they are as fast, times nearer the truth.
_FASTER, _NEARER = 0.007, 0.03


def verdict(old: Models | None, cases: Sequence[Case]) -> tuple[bool, str]:
    """A challenger is trained without half of the kernels that are new to the old models, and both meet those.

    Where there are no old models, or they do not apply, the analytical one stands in.
    """
    old = old or Models({})
    fresh = sorted((c for c in cases if c.is_complete and c.digest not in old.seen), key=lambda case: case.digest)
    if len(held := fresh[::2]) < LEAST_HELD_OUT:
        return False, f"a comparison needs {2 * LEAST_HELD_OUT - 1} new kernels, and there are {len(fresh)}"
    # The same kernel may have been timed under other flags.
    names = {case.sheet.name.partition(".")[0] for case in held}
    new = train([case for case in cases if case.sheet.name.partition(".")[0] not in names])
    (before, error_before), (after, error_after) = (_scores(models, held) for models in (old, new))
    wins = after < before - _FASTER or (after <= before and error_after < error_before - _NEARER)
    figures = f"{2**after:.3f} of the best time, against {2**before:.3f} before"
    return wins, f"on {len(held)} held-out kernels its first choices take {figures}"


def _scores(models: Models, cases: Sequence[Case]) -> tuple[float, float]:
    slowdown = fmean(replay.slowdown(models, case, replay.first_choice(models, case), case.large) for case in cases)
    rows = [row for case in cases if replay.applies(models, case) for row in time_rows(case)]
    forest = models.forests.get("time")
    return slowdown, median(abs(row.target - forest.predict(row.features)) for row in rows) if forest and rows else 0
