"""This module finds the nests that make a test fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

_Suspect = TypeVar("_Suspect")


def culprits(suspects: Sequence[_Suspect], passes: Callable[[list[_Suspect]], bool]) -> list[_Suspect]:
    """Returns suspects without which the test passes, given that it passes with none of them and fails with all.

    Each half is tried beside all that have passed, so of two that only fail together the later is blamed.
    """
    cleared: list[_Suspect] = []

    def blame(group: Sequence[_Suspect], *, is_known_to_fail: bool) -> list[_Suspect]:
        if not is_known_to_fail and passes([*cleared, *group]):
            cleared.extend(group)
            return []
        if len(group) <= 1:
            return list(group)
        middle = len(group) // 2
        first = blame(group[:middle], is_known_to_fail=False)
        return first + blame(group[middle:], is_known_to_fail=not first)

    return blame(suspects, is_known_to_fail=True)
