"""This module gathers the training data of the trip-count model, fits the model, and evaluates it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import log10
from pathlib import Path
from random import Random
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pace.aap.program.trips import CALLERS, LIKELY_TRIPS
from pace.learn import corpus
from pace.learn.corpus.suite import SUITE
from pace.learn.predict.forest import Forest
from pace.learn.train.counting import count_kernel, count_program
from pace.learn.train.fit import Hyperparameters, Row, fit
from pace.toolchain.processes import StepFailed

_PROGRAMS = Path(corpus.__file__).with_name("programs")
_HYPERPARAMETERS = Hyperparameters(trees=100, depth=5, leaf=5, rate=0.06, breadth=0.2)


class LoopCount(NamedTuple):
    """A loop count is one loop's features with its measured trip count."""

    family: str
    program: str
    features: dict[str, float]
    #: This is the mean number of iterations for each entry of the loop.
    trips: float


def programs() -> list[str]:
    """Returns the names of the programs to count. Whole programs come first: they give most loops for the time."""
    return [path.name for path in sorted(_PROGRAMS.glob("*.c"))] + [kernel.name for kernel in SUITE]


def count_loops(name: str, native: Sequence[str], folder: str) -> list[LoopCount]:
    """Builds and runs one of `programs` under `folder`, and leaves nothing there. It may raise `StepFailed`."""
    kernel = next((one for one in SUITE if one.name == name), None)
    try:
        with TemporaryDirectory(dir=folder) as scratch:
            if kernel is None:
                family, counted = Path(name).stem, count_program(str(_PROGRAMS / name), native, scratch)
            else:
                source = Path(scratch, f"{name}.c")
                source.write_text(kernel.source)
                problems = [kernel.problem(*sizes) for sizes in kernel.sizes[1:]]
                family, counted = kernel.family, count_kernel(str(source), problems, native, scratch)
    except OSError as error:
        raise StepFailed(f"cannot build {name} in {folder}: {error.strerror}") from None
    return [LoopCount(family, name, features, trips) for features, trips in counted]


def fit_trips(counts: Sequence[LoopCount]) -> Forest:
    """Fits a forest that predicts the logarithm to base 10 of a trip count."""
    if not counts:
        return Forest((), log10(LIKELY_TRIPS), ())
    sizes, rows = Counter(count.family for count in counts), list[Row]()
    for count in counts:
        # A training program is one file. In most others the callers are out of sight, so each loop is seen both ways.
        alone = {name: value for name, value in count.features.items() if not name.startswith(CALLERS)}
        views = [alone] if alone == count.features else [alone, count.features]
        rows += (Row(view, _magnitude(count), sizes[count.family] ** -0.5 / len(views)) for view in views)
    return fit(rows, _HYPERPARAMETERS)


def evaluate_trips(counts: Sequence[LoopCount]) -> dict[str, float]:
    """Returns the mean errors in powers of ten, with each family left out in turn, or nothing for one family."""
    errors: dict[str, list[float]] = {}
    random = Random(0)
    for family in sorted({count.family for count in counts}):
        if not (training := [count for count in counts if count.family != family]):
            break
        model, seen = fit_trips(training), [_magnitude(count) for count in training]
        fixed = median(seen)
        for count in (count for count in counts if count.family == family):
            guesses = {
                "learned": max(model.predict(count.features), 0),
                "analytical": log10(LIKELY_TRIPS),
                "fixed": fixed,
                "random": random.choice(seen),
            }
            for name, guess in guesses.items():
                errors.setdefault(name, []).append(abs(guess - _magnitude(count)))
    return {name: fmean(values) for name, values in errors.items()}


def _magnitude(count: LoopCount) -> float:
    """Returns the logarithm of the trip count. A loop that mostly does not run at all still costs its test."""
    return log10(max(count.trips, 1))
