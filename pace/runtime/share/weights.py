"""This module turns a user's objective into the policy's weights for each state of the machine.

*Fixed* weights are the objective itself. *Learned* ones come from rules that say which weights serve each objective
best in each state. `xcs.py` learns those.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from pace.support.files import read_at_most

OBJECTIVES = ("throughput", "latency", "energy")
#: A state has the level of the load, of the jobs' efficiency and of the spread of their lengths; see `state_of` in C.
STATES = tuple(product(range(3), repeat=3))
#: A rule chooses among these weights.
ACTIONS = tuple((a, b, 100 - a - b) for a in (0, 50, 100) for b in (0, 50, 100) if a + b <= 100)
SHIPPED_RULES = os.path.join(os.path.dirname(__file__), "rules.json")


class Rule(NamedTuple):
    """In a state whose levels lie between `lows` and `highs`, the action is predicted to earn this reward."""

    lows: Sequence[int]
    highs: Sequence[int]
    action: int
    prediction: float
    fitness: float

    def matches(self, state: Sequence[int]) -> bool:
        return all(low <= level <= high for low, level, high in zip(self.lows, state, self.highs, strict=True))


def fixed_weights(objective: Sequence[float]) -> list[Sequence[int]]:
    return [[round(100 * share / sum(objective)) for share in objective]] * len(STATES)


def learned_weights(objective: Sequence[float], rules: Mapping[str, Sequence[Rule]]) -> list[Sequence[int]]:
    """`rules` has those of each objective. An action's reward is its rules' mean prediction, by their fitness."""

    def reward(state: Sequence[int], action: int) -> float:
        total = 0.0
        for name, share in zip(OBJECTIVES, objective, strict=True):
            fitting = [rule for rule in rules[name] if share and rule.action == action and rule.matches(state)]
            total += share * sum(r.prediction * r.fitness for r in fitting) / (sum(r.fitness for r in fitting) or 1)
        return total

    return [ACTIONS[max((reward(state, action), action) for action in range(len(ACTIONS)))[1]] for state in STATES]


def shipped_rules() -> dict[str, list[Rule]]:
    import json  # Fixed weights do without it.

    stored = json.loads(read_at_most(SHIPPED_RULES))
    return {name: [Rule(*rule) for rule in stored[name]] for name in OBJECTIVES}
