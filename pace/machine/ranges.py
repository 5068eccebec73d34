"""This module defines the ranges against which the numbers in a machine description are validated."""

from typing import NamedTuple


class Range(NamedTuple):
    """A range is the closed interval from `low` to `high`, or only its whole numbers or its powers of two."""

    low: float
    high: float
    whole: bool = False
    power_of_two: bool = False

    def admits(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float) or not self.low <= value <= self.high:
            return False
        return (not self.whole or value == int(value)) and (not self.power_of_two or int(value).bit_count() == 1)

    def __str__(self) -> str:
        kind = "a power of two" if self.power_of_two else "a whole number" if self.whole else "a number"
        return f"{kind} from {self.low} to {self.high}"
