"""This module replays the ranker's decisions on a kernel whose options have all been timed."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, log2
from statistics import fmean

from pace.learn.predict.models import Models, crossover, preferred
from pace.learn.train.dataset import TimedKernel
from pace.learn.train.measurements import SCHEDULE
from pace.learn.train.models import alternatives, features_of


def applies(models: Models, kernel: TimedKernel) -> bool:
    """Tells whether the models were trained on a platform and on nests like the kernel's."""
    platform = kernel.measurements.platform
    return bool(platform and models.knows_platform(platform) and models.knows_nest(kernel.options[0].guessed))


def changes(models: Models, kernel: TimedKernel, decision: str, base: int, at: int | None) -> dict[int, float]:
    """Returns the predicted change from the base to each alternative. `at` is the trial of known sizes, or None."""
    found = {base: 0.0}
    if decision in models.forests and (own := features_of(kernel, base, at)):
        others = {index: features_of(kernel, index, at) for index in alternatives(kernel, decision, base)}
        found |= {index: models.change(decision, own, one) for index, one in others.items() if one}
    return found


def decide(models: Models, kernel: TimedKernel, decision: str, base: int, usual: int, at: int | None = None) -> int:
    """Returns the option that one decision takes, where the analytical model takes `usual`."""
    found = changes(models, kernel, decision, base, at)
    if usual not in found or not applies(models, kernel):
        return usual
    return list(found)[preferred(list(found.values()), list(found).index(usual))[0]]


def first_choice(models: Models, kernel: TimedKernel, at: int | None = None) -> int:
    """Returns the option that a first compile would take.

    Sizes and flags can change only for the schedules whose variants were timed, and only one of the two.
    """
    chosen = decide(
        models, kernel, "schedule", 1, kernel.measurements.usual if at is None else analytical_choice(kernel, at), at
    )
    if not chosen:
        return chosen
    changed = [(decide(models, kernel, name, chosen, chosen, at), name) for name in ("sizes", "flags")]
    return min((changes(models, kernel, name, chosen, at)[index], index) for index, name in changed)[1]


def slowdown(models: Models, kernel: TimedKernel, index: int, trials: Sequence[int]) -> float:
    """Returns what `TimedKernel.slowdown` does, but with the learned threshold where there is one."""
    timed = [at for at, times in enumerate(kernel.times) if times.keys() >= {0, index}]
    if not index or (start := crossover_index(models, kernel, 0, index, timed)) == inf:
        return kernel.slowdown(index, trials)
    return fmean(kernel.times[at][index if timed.index(at) > start else 0] - kernel.best(at) for at in trials)


def estimate(kernel: TimedKernel, index: int, at: int) -> float:
    """Returns the logarithm of the analytical model's cycles."""
    return (kernel.trials[at].features[index] or {"cost.total": inf}).get("cost.total", 0)


def analytical_choice(kernel: TimedKernel, at: int) -> int:
    """Returns the timed schedule that the analytical model would take if it knew the sizes."""
    usual = (index for index in kernel.varying(SCHEDULE, 1) if kernel.options[index].isa == "auto")
    best = min([1, *usual], key=lambda index: estimate(kernel, index, at))
    return best if estimate(kernel, 0, at) - estimate(kernel, best, at) >= log2(1.25) else 0


def predicted_changes(models: Models, kernel: TimedKernel, at: int) -> dict[int, float]:
    """Returns each option's predicted change from the first schedule."""
    found = changes(models, kernel, "schedule", 1, at)
    for base, change in list(found.items()):
        for decision in ("sizes", "flags"):
            found |= {index: change + more for index, more in changes(models, kernel, decision, base, at).items()}
    return found


def crossover_index(models: Models, kernel: TimedKernel, slower: int, faster: int, trials: Sequence[int]) -> float:
    """Returns the position among the trials from which the option `faster` is predicted to beat `slower`.

    It is infinite where the learned model finds no crossover, so that the analytical one answers.
    """
    pairs = [[features_of(kernel, index, at) for index in (slower, faster)] for at in trials]
    if "time" not in models.forests or not applies(models, kernel):
        return inf
    found = crossover([log2(models.seconds(a) / models.seconds(b)) if a and b else 0 for a, b in pairs])
    return inf if found is None else found
