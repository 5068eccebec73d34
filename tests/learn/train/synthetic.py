"""These timings come from a formula: a larger register tile is a quarter faster, which the analytical model misses."""

from random import Random

from pace.learn.train.measurements import (
    LEVELS,
    NATIVE,
    ORIGINAL,
    SCHEDULE,
    SIZES,
    THREADS,
    Measurements,
    Option,
    Trial,
)
from tests.models import PLATFORM

#: Each option has its kind, its copies, and its time relative to the first schedule's.
OPTIONS = [(ORIGINAL, 0, 4), (SCHEDULE, 1, 1), (SCHEDULE, 1, 1.5), (SIZES, 2, 0.75), (SIZES, 0, 1.2), (NATIVE, 1, 1)]


def timings(number, is_noise=False, families=3):
    random = Random(number)
    own = {f"nest.trait{n}": round(random.random(), 3) for n in range(8)}
    listed = [*OPTIONS, (THREADS, 1, 0.5)]
    factors = [random.uniform(1, 2) if is_noise and kind == SIZES else factor for kind, _, factor in listed]

    def features(index, instances):
        kind, copies, factor = listed[index]
        cycles = factor if kind in (ORIGINAL, SCHEDULE) else 1
        found = {"nest.instances": instances, "tile.copies": copies, "original": float(not index)}
        return own | found | {"cost.cycles": cycles - 1, "cost.total": instances + cycles - 1}

    options = [
        Option(
            kind, int(index > 0), (), features(index, 20), "align" if kind == NATIVE else "auto", 1 + (kind == THREADS)
        )
        for index, (kind, _, _) in enumerate(listed)
    ]
    trials = []
    for at, level in enumerate(LEVELS):
        instances = 4 + 4 * at
        seconds = [(index, 2**instances * 1e-9 * factor) for index, factor in enumerate(factors)]
        described = [features(index, instances) for index in range(len(options))]
        trials.append(Trial(level, {}, seconds[:-1], [seconds[1], seconds[-1]], described, [1] * len(options)))
    return Measurements(
        f"k{number}.gcc", f"family{number % families}", "", PLATFORM, "-O2", 1, tuple(options), tuple(trials)
    )
