"""From cases to models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from pace.learn.cases import Case
from pace.learn.fit import Recipe, Row, fit
from pace.learn.sheet import NATIVE, SCHEDULE, SIZES, Option
from pace.predict.forest import Features, Forest
from pace.predict.models import KIND_FEATURES, Models, contrast, varied

_RECIPES = {
    "schedule": Recipe(trees=150, depth=4, leaf=12, rate=0.05),
    "sizes": Recipe(trees=150, depth=5, leaf=20, rate=0.05),
    "flags": Recipe(trees=40, depth=3, leaf=40, rate=0.05),
    "time": Recipe(trees=300, depth=6, leaf=10, rate=0.1),
}
_KINDS = {"schedule": SCHEDULE, "sizes": SIZES, "flags": NATIVE}
#: To be slower than this, as a logarithm, teaches no more about what to choose.
_HOPELESS = 0.8
#: A row at guessed sizes stands for the mean over several real ones.
_GUESS_WEIGHT = 2


def train(cases: Sequence[Case], forests: Sequence[str] = tuple(_RECIPES)) -> Models:
    rows = {name: [row for case in cases for row in _rows(case, name)] for name in forests}
    nests = [features for case in cases for trial in case.trials for features in trial.features[:2] if features]
    values = {name: [features.get(name, 0) for features in nests] for name in KIND_FEATURES if nests}
    return Models(
        {name: fit(found, _RECIPES[name]) for name, found in rows.items() if found},
        tuple(sorted({case.sheet.platform for case in cases if case.sheet.platform})),
        {name: (min(found), max(found)) for name, found in values.items()},
        seen=tuple(case.digest for case in cases),
    )


def features_of(case: Case, place: int, at: int | None) -> Features | None:
    """At one trial's sizes, or for None at those that a first compile guesses."""
    option: Option = case.options[place]
    found = option.guessed if at is None else case.trials[at].features[place]
    return varied(found, native=option.native, threads=option.threads, is_guess=at is None) if found else None


def rivals(case: Case, decision: str, base: int) -> list[int]:
    """The options that a decision weighs against a base."""
    return case.varying(_KINDS[decision], base) + [0] * (decision == "schedule" and base == 1)


def _rows(case: Case, forest: str) -> Iterator[Row]:
    if forest == "time":
        yield from time_rows(case, lambda at, place: True)
        return
    for base in range(1, len(case.options)):
        for place in rivals(case, forest, base):
            changes: dict[int | None, float] = {
                at: case.times[at][place] - case.times[at][base]
                for at in case.large
                if case.times[at].keys() >= {place, base}
            }
            if case.is_complete:
                changes[None] = case.mean(place) - case.mean(base)
            for at, change in changes.items():
                if (own := features_of(case, place, at)) and (other := features_of(case, base, at)):
                    yield Row(contrast(own, other), min(change, _HOPELESS), _GUESS_WEIGHT if at is None else 1)


def fit_time(rows: Sequence[Row]) -> Forest:
    return fit(rows, _RECIPES["time"])


def time_rows(case: Case, is_wanted: Callable[[int, int], bool]) -> Iterator[Row]:
    """`is_wanted` takes the places of a trial and of an option."""
    for at, times in enumerate(case.measured):
        for place, time in times.items():
            if case.options[place].kind != NATIVE and is_wanted(at, place) and (found := features_of(case, place, at)):
                yield Row(found, time - found.get("cost.total", 0))
