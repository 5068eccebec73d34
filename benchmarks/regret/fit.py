"""Fits the weights of the predicted times to the benchmark's results, and checks them on kernels left out of the fit.

The dispatcher depends on ratios of times, so the fit minimizes the error in the logarithm of each candidate's speed
over the original nest's. The errors of the times themselves count less, and a weak pull towards the present values
settles what the data leaves open.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from math import log
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from benchmarks.regret.summary import LEAST_SPEED, LONG_SECONDS
from benchmarks.regret.timing import Result, load
from pace.machine.costs import DEFAULT_COSTS, Costs, cost_ranges
from pace.pao.cost.run_time import Terms, predicted_cycles
from pace.plan.model import ORIGINAL

FITTED = Costs._fields[Costs._fields.index("nest_cycles") : Costs._fields.index("overlap_exposed_share") + 1]
_FOLDS, _TIME_WEIGHT, _PULL = 4, 0.4, 1.5
#: Errors beyond about this logarithm count less than quadratically.
_OUTLIER = 0.2


class Case(NamedTuple):
    """A case has the terms and the measured seconds of each candidate. The original nest is the first."""

    family: str
    terms: list[Terms]
    seconds: list[float]


def cases_of(results: Sequence[Result]) -> list[Case]:
    usable = (one for one in results if ORIGINAL in one.terms and len(one.terms) > 1)
    return [
        Case(one.family, [Terms(*terms) for terms in one.terms.values()], [one.seconds[name] for name in one.terms])
        for one in usable
    ]


def _errors(cases: Sequence[Case], costs: Costs) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the errors in the logarithms of the speed-ups, and those of the times at the best clock rate."""
    ratios, times = list[float](), list[float]()
    for case in cases:
        pairs = zip(case.terms, case.seconds, strict=True)
        own = [log(predicted_cycles(terms, costs) / seconds) for terms, seconds in pairs]
        ratios += [error - own[0] for error in own[1:]]
        times += own
    return np.array(ratios), np.array(times) - np.median(times)


def fit(cases: Sequence[Case], start: Costs = DEFAULT_COSTS) -> Costs:
    first, ranges = np.log([max(0.01, getattr(start, name)) for name in FITTED]), cost_ranges()

    def costs_at(logarithms: NDArray[Any]) -> Costs:
        return start._replace(**dict(zip(FITTED, np.exp(logarithms).tolist(), strict=True)))

    def residuals(logarithms: NDArray[Any]) -> NDArray[Any]:
        ratios, times = _errors(cases, costs_at(logarithms))
        return np.concatenate([ratios, _TIME_WEIGHT * times, _PULL * (logarithms - first)])

    upper = np.log([ranges[name].high for name in FITTED]) + 1e-9
    found = least_squares(residuals, first, bounds=(log(0.009), upper), loss="soft_l1", f_scale=_OUTLIER, ftol=1e-3)
    return costs_at(np.log([float(f"{value:.2g}") for value in np.exp(found.x)]).round(12))


def _speed_of_choice(case: Case, costs: Costs) -> float:
    """Returns the measured speed, over the original's, of the candidate that the predictions choose."""
    times = [
        predicted_cycles(terms, costs) * (costs.version_margin_ratio if terms.calls else 1) for terms in case.terms
    ]
    return case.seconds[0] / case.seconds[times.index(min(times))]


def _scores(parts: Sequence[tuple[Sequence[Case], Costs]]) -> str:
    errors = np.abs(np.concatenate([_errors(cases, costs)[0] for cases, costs in parts]))
    long = [(case, costs) for cases, costs in parts for case in cases if case.seconds[0] > LONG_SECONDS]
    speeds = [_speed_of_choice(case, costs) for case, costs in long]
    regrets = [case.seconds[0] / min(case.seconds) / speed for (case, _), speed in zip(long, speeds, strict=True)]
    middle, tail = np.expm1(np.quantile(errors, [0.5, 0.9]))
    losses = sum(speed < LEAST_SPEED for speed in speeds)
    return f"{middle:14.0%}{tail:17.0%}{geometric_mean(regrets):8.3f}{losses:8} of {len(long)}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regret.fit", description=__doc__)
    parser.add_argument("results", nargs="*", type=Path, default=[Path("build/regret/results.json")])
    try:
        cases = cases_of([result for path in parser.parse_args().results for result in load(path)])
    except (OSError, ValueError, TypeError) as error:
        parser.exit(1, f"{parser.prog}: cannot read the results of benchmarks.regret: {error}\n")
    if len(families := sorted({case.family for case in cases})) < _FOLDS:
        parser.exit(1, f"{parser.prog}: the results must have candidates for {_FOLDS} families of kernels\n")
    folds = [set(families[start::_FOLDS]) for start in range(_FOLDS)]
    held_out = [
        ([case for case in cases if case.family in fold], fit([case for case in cases if case.family not in fold]))
        for fold in folds
    ]
    fitted = fit(cases)
    print(f"{'':28}  median error  90th percentile  regret  losses")
    print(f"{'the present weights':28}{_scores([(cases, DEFAULT_COSTS)])}")
    print(f"{'fitted, on the same kernels':28}{_scores([(cases, fitted)])}")
    print(f"{'fitted, on kernels left out':28}{_scores(held_out)}")
    print(f'"costs": {json.dumps({name: float(f"{getattr(fitted, name):.2g}") for name in FITTED})}')
    return 0


if __name__ == "__main__":
    sys.exit(main())
