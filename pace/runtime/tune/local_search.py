"""This is a local search for one nest. It starts from the compiler's own schedules, and learns which moves gain.

A budget buys tens of trials, and the start is good. So it tries the likeliest changes first, where a general optimizer
would still be sampling at random. Its next choice follows from its trials alone, which lets it resume.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import chain, islice
from math import inf
from random import Random

from pace.runtime.measure.speedup import GAIN
from pace.runtime.profile.feedback import Observation
from pace.runtime.tune.choice import Choice, Trial, shape_of
from pace.runtime.tune.moves import Move, by_signature, neighbours, perturbation, schedules, signature_threads

#: Another schedule must be this close to the best to be worked on too.
_CLOSE = 1.25
_PERTURBATIONS = 30


class LocalSearch:
    """The search proposes moves and is told their trials. `fixed` holds the settings that no trial may change."""

    def __init__(self, default: Trial, fixed: Mapping[str, str], profiled: Observation | None = None) -> None:
        self.default, self.trials, self.fixed, self.profiled = default, [default], fixed, profiled
        self.seen = {default.asked, default.followed}
        self.failures, self.latest_gain = Counter[str](), ""

    @property
    def ranked(self) -> list[Trial]:
        """Returns the fastest trial of each choice, with the fastest choice first."""
        fastest: dict[Choice, Trial] = {}
        for trial in sorted((trial for trial in self.trials if trial.seconds is not None), key=_seconds):
            fastest.setdefault(trial.followed, trial)
        return list(fastest.values())

    def tell(self, trial: Trial) -> None:
        if _seconds(trial) < GAIN * _seconds(self.ranked[0]):
            self.latest_gain = trial.move
        else:
            self.failures[trial.move] += 1
            self.latest_gain = "" if trial.move == self.latest_gain else self.latest_gain
        self.trials.append(trial)
        self.seen |= {trial.asked, trial.followed}

    def propose(self) -> Move | None:
        """Returns the untried move of the lowest rank, or None when nothing is left to try."""
        best, *others = self.ranked
        runners_up = [one for one in others if _shape(one) != _shape(best) and _seconds(one) < _CLOSE * _seconds(best)]
        moves = [*schedules(self.default.facts), *signature_threads(best, self.profiled)]
        moves += (by_signature(move, self.profiled) for move in neighbours(best))
        for runner_up in runners_up[:1]:
            moves += [
                Move(f"{name}, in the runner-up", rank + 1.5, choice) for name, rank, choice in neighbours(runner_up)
            ]
        random = Random(len(self.seen))
        perturbations = chain.from_iterable(
            perturbation(random.choice([best, best, *runners_up[:1]]), random) for _ in range(_PERTURBATIONS)
        )
        # Perturbations alternate with the last of the small steps, however many of them have failed.
        moves += [move._replace(rank=4 + len(self.seen) % 3) for move in islice(filter(self.is_new, perturbations), 1)]
        chosen = min(filter(self.is_new, moves), key=self.rank, default=None)
        if chosen:
            self.seen.add(chosen.choice)
        return chosen

    def is_new(self, move: Move) -> bool:
        is_allowed = all(self.fixed.get(name, value) == value for name, value in move.choice.settings)
        return is_allowed and move.choice not in self.seen

    def rank(self, move: Move) -> float:
        """Ranks first the move that gained last, and ranks a move later for each time that it has failed."""
        if move.name == "leap":
            return move.rank
        return -1 if move.name == self.latest_gain else move.rank + 2.5 * self.failures[move.name]

    def finalists(self, count: int) -> list[Choice]:
        """Returns the fastest choices that beat the default, at most `count` of them."""
        better = (trial for trial in self.ranked if _seconds(trial) < GAIN * _seconds(self.default))
        return [trial.followed for trial in better if trial.followed != self.default.followed][:count]


def _seconds(trial: Trial) -> float:
    return inf if trial.seconds is None else trial.seconds


def _shape(trial: Trial) -> str:
    return str(trial.facts.get("isa")) + shape_of(trial.followed.directives)
