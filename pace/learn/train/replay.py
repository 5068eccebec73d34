"""What models would have chosen for a kernel whose options have all been timed. It follows the ranker."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, log2
from statistics import fmean

from pace.learn.predict.models import Models, crossover, preferred
from pace.learn.train.cases import Case
from pace.learn.train.measurements import SCHEDULE
from pace.learn.train.models import features_of, rivals


def applies(models: Models, case: Case) -> bool:
    platform = case.sheet.platform
    return bool(platform and models.knows_platform(platform) and models.knows_nest(case.options[0].guessed))


def changes(models: Models, case: Case, decision: str, base: int, at: int | None) -> dict[int, float]:
    """For the base and its rivals. `at` is the trial whose sizes are known, or None."""
    found = {base: 0.0}
    if decision in models.forests and (own := features_of(case, base, at)):
        others = {place: features_of(case, place, at) for place in rivals(case, decision, base)}
        found |= {place: models.change(decision, own, one) for place, one in others.items() if one}
    return found


def decide(models: Models, case: Case, decision: str, base: int, usual: int, at: int | None = None) -> int:
    found = changes(models, case, decision, base, at)
    if usual not in found or not applies(models, case):
        return usual
    return list(found)[preferred(list(found.values()), list(found).index(usual))[0]]


def first_choice(models: Models, case: Case, at: int | None = None) -> int:
    """Sizes and flags can change only for the schedules whose variants were timed, and only one of the two."""
    chosen = decide(models, case, "schedule", 1, case.sheet.usual if at is None else analytical_choice(case, at), at)
    if not chosen:
        return chosen
    changed = [(decide(models, case, name, chosen, chosen, at), name) for name in ("sizes", "flags")]
    return min((changes(models, case, name, chosen, at)[place], place) for place, name in changed)[1]


def slowdown(models: Models, case: Case, place: int, trials: Sequence[int]) -> float:
    """Like `Case.slowdown`, with the learned threshold where there is one."""
    timed = [at for at, times in enumerate(case.times) if times.keys() >= {0, place}]
    if not place or (start := takes_over(models, case, 0, place, timed)) == inf:
        return case.slowdown(place, trials)
    return fmean(case.times[at][place if timed.index(at) > start else 0] - case.best(at) for at in trials)


def estimate(case: Case, place: int, at: int) -> float:
    """The analytical model's, as a logarithm."""
    return (case.trials[at].features[place] or {"cost.total": inf}).get("cost.total", 0)


def analytical_choice(case: Case, at: int) -> int:
    """Given the sizes, among the schedules that were timed."""
    usual = (place for place in case.varying(SCHEDULE, 1) if case.options[place].isa == "auto")
    best = min([1, *usual], key=lambda place: estimate(case, place, at))
    return best if estimate(case, 0, at) - estimate(case, best, at) >= log2(1.25) else 0


def promises(models: Models, case: Case, at: int) -> dict[int, float]:
    """Each option's predicted change from the first schedule."""
    found = changes(models, case, "schedule", 1, at)
    for base, change in list(found.items()):
        for decision in ("sizes", "flags"):
            found |= {place: change + more for place, more in changes(models, case, decision, base, at).items()}
    return found


def takes_over(models: Models, case: Case, slower: int, faster: int, trials: Sequence[int]) -> float:
    """The place among the trials from which one option is predicted to beat another. The analytical model answers
    where the learned one finds none, and that is infinity here."""
    pairs = [[features_of(case, place, at) for place in (slower, faster)] for at in trials]
    if "time" not in models.forests or not applies(models, case):
        return inf
    found = crossover([log2(models.seconds(a) / models.seconds(b)) if a and b else 0 for a, b in pairs])
    return inf if found is None else found
