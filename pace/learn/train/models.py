"""From cases to models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import hypot
from random import Random

from pace.learn.predict.forest import Features, Forest
from pace.learn.predict.models import KIND_FEATURES, Models, contrast, varied
from pace.learn.train.cases import Case
from pace.learn.train.fit import Block, Recipe, Row, block_of, fit, fit_blocks
from pace.learn.train.measurements import NATIVE, SCHEDULE, SIZES, Option

_RECIPES = {
    "schedule": Recipe(trees=160, depth=6, leaf=12, rate=0.06, breadth=0.12),
    "sizes": Recipe(trees=160, depth=6, leaf=12, rate=0.06, breadth=0.12),
    "flags": Recipe(trees=80, depth=3, leaf=4, rate=0.05, breadth=0.5),
    "time": Recipe(trees=250, depth=8, leaf=8, rate=0.12, breadth=0.2, leaves=40),
}
_KINDS = {"schedule": SCHEDULE, "sizes": SIZES, "flags": NATIVE}
#: To differ by more than this, as a logarithm, teaches no more about what to choose.
_PLAIN = 0.6
#: A row at guessed sizes stands for the mean over several real ones.
_GUESS_WEIGHT = 2


def train(cases: Sequence[Case]) -> Models:
    blocks = {name: [block for case in cases if len((block := _block(case, name)).targets)] for name in _RECIPES}
    nests = [features for case in cases for trial in case.trials for features in trial.features[:2] if features]
    values = {name: [features.get(name, 0) for features in nests] for name in KIND_FEATURES if nests}
    return Models(
        {name: fit_blocks(found, _RECIPES[name]) for name, found in blocks.items() if found},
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


@cache
def _block(case: Case, forest: str) -> Block:
    return block_of(list(time_rows(case) if forest == "time" else _ranking_rows(case, forest)))


def _ranking_rows(case: Case, decision: str) -> Iterator[Row]:
    """Rivals against their base and against one another, both ways round: at guessed sizes, and at a real one."""
    random, is_flag = Random(case.sheet.name), decision == "flags"
    for base in range(1, len(case.options)):
        others = rivals(case, decision, base)
        pairs = [[place, base] for place in others]
        pairs += [random.sample(others, 2) for _ in others] if len(others) > 1 and not is_flag else []
        for one, other in pairs:
            timed = [at for at in case.large if case.times[at].keys() >= {one, other}]
            changes: dict[int | None, float] = {
                at: case.times[at][one] - case.times[at][other] for at in random.sample(timed, min(1, len(timed)))
            }
            if case.is_complete:
                changes[None] = case.mean(one) - case.mean(other)
            for at, change in changes.items():
                if (first := features_of(case, one, at)) and (second := features_of(case, other, at)):
                    weight = (_GUESS_WEIGHT if at is None else 1) / hypot(1, change / _PLAIN)
                    change = max(-_PLAIN, min(change, _PLAIN))
                    yield Row(contrast(first, second), change, weight)
                    yield from [] if is_flag else [Row(contrast(second, first), -change, weight)]


def fit_time(rows: Sequence[Row]) -> Forest:
    return fit(rows, _RECIPES["time"])


def time_rows(case: Case, is_wanted: Callable[[int, int], bool] = lambda *_: True) -> Iterator[Row]:
    """`is_wanted` takes the places of a trial and of an option."""
    for at, times in enumerate(case.measured):
        for place, time in times.items():
            if case.options[place].kind != NATIVE and is_wanted(at, place) and (found := features_of(case, place, at)):
                yield Row(found, time - found.get("cost.total", 0))
