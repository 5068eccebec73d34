"""This is Wilson's learning classifier system XCS, for problems of one step, with intervals as its conditions.

A rule's fitness is the accuracy of its prediction, not the size of its reward. A genetic algorithm breeds the rules
that advised an action, and general rules that are accurate absorb their special cases.
"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from pace.runtime.share.weights import Rule
from pace.support.records import Mutable, replace

_POPULATION, _LEVELS = 400, 3
#: These are the least rate of learning, the error below which a rule is accurate, and how accuracy falls above that.
_RATE, _TOLERANCE, _FALL, _POWER = 0.02, 0.03, 0.1, 5
#: Rules are bred once in so many steps, and are trusted after so many updates.
_BREEDING, _EXPERIENCED = 50, 20
_CROSSOVER, _MUTATION = 0.8, 0.1


class _Classifier(Mutable, eq=False):
    """This stands for `copies` equal rules. `niche` estimates how many rules advise its action where it does."""

    rule: Rule
    bred: int
    error: float = 0
    experience: int = 0
    niche: float = 1
    copies: int = 1

    def absorbs(self, other: Rule) -> bool:
        is_alike = (self.rule.lows, self.rule.highs) == (other.lows, other.highs)
        is_sure = self.experience > _EXPERIENCED and self.error < _TOLERANCE
        is_wider = self.rule.matches(other.lows) and self.rule.matches(other.highs)
        return self.rule.action == other.action and (is_alike or (is_sure and is_wider))


class Learner:
    """A learner is told the reward of actions that someone else has chosen."""

    def __init__(self, seed: int = 0) -> None:
        self._random, self._population, self._steps = Random(seed), list[_Classifier](), 0

    def rules(self) -> list[Rule]:
        tried = (one.rule for one in self._population if one.experience)
        return [rule._replace(prediction=round(rule.prediction, 4), fitness=round(rule.fitness, 4)) for rule in tried]

    def learn(self, state: Sequence[int], action: int, reward: float) -> None:
        self._steps += 1
        advisers = [one for one in self._population if one.rule.action == action and one.rule.matches(state)]
        if not advisers:
            advisers = [_Classifier(self._around(state, state, state, action, 0.3), self._steps)]
            self._population += advisers
        copies = sum(one.copies for one in advisers)
        accuracies = []
        for one in advisers:
            one.experience += 1
            rate, miss = max(1 / one.experience, _RATE), reward - one.rule.prediction
            one.rule = one.rule._replace(prediction=one.rule.prediction + rate * miss)
            one.error += rate * (abs(miss) * (one.experience > 1) - one.error)
            one.niche += rate * (copies - one.niche)
            accuracies.append(
                one.copies * (1 if one.error < _TOLERANCE else _FALL * (one.error / _TOLERANCE) ** -_POWER)
            )
        for one, accuracy in zip(advisers, accuracies, strict=True):
            one.rule = one.rule._replace(fitness=0.8 * one.rule.fitness + 0.2 * accuracy / sum(accuracies))
        if self._steps - sum(one.bred * one.copies for one in advisers) / copies > _BREEDING:
            self._breed(advisers, state)

    def _around(
        self, state: Sequence[int], lows: Sequence[int], highs: Sequence[int], action: int, chance: float
    ) -> Rule:
        """Returns a new rule that matches the state, in which each bound is drawn anew with this chance."""
        draw, luck = self._random.randint, self._random.random
        new_lows = tuple(draw(0, level) if luck() < chance else low for level, low in zip(state, lows, strict=True))
        new_highs = tuple(
            draw(level, _LEVELS - 1) if luck() < chance else high for level, high in zip(state, highs, strict=True)
        )
        return Rule(new_lows, new_highs, action, 0, 0.01)

    def _breed(self, advisers: list[_Classifier], state: Sequence[int]) -> None:
        for one in advisers:
            one.bred = self._steps
        first, second = self._random.choices(advisers, [one.rule.fitness + 1e-9 for one in advisers], k=2)
        cut = self._random.randrange(len(state)) if self._random.random() < _CROSSOVER else len(state)
        for parent, other in ((first, second), (second, first)):
            lows, highs = ((*a[:cut], *b[cut:]) for a, b in zip(parent.rule[:2], other.rule[:2], strict=True))
            child = self._around(state, lows, highs, parent.rule.action, _MUTATION)
            if host := next((one for one in advisers if one.absorbs(child)), None):
                host.copies += 1
            else:
                child = child._replace(prediction=parent.rule.prediction, fitness=parent.rule.fitness / 10)
                self._population.append(replace(parent, rule=child, experience=0, copies=1))
        while (copies := sum(one.copies for one in self._population)) > _POPULATION:
            self._delete(sum(one.rule.fitness for one in self._population) / copies)

    def _delete(self, mean_fitness: float) -> None:
        """Rules in crowded niches are the likeliest to go, and more so if they have proved unfit."""

        def vote(one: _Classifier) -> float:
            unfitness = mean_fitness * one.copies / max(one.rule.fitness, 1e-9)
            return one.niche * one.copies * (unfitness if one.experience > _EXPERIENCED and unfitness > 10 else 1)

        (victim,) = self._random.choices(self._population, list(map(vote, self._population)))
        victim.copies -= 1
        if not victim.copies:
            self._population.remove(victim)
