"""These functions write lists, counts and durations for messages and reports."""

from collections.abc import Iterable


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    unit, name = next(pair for pair in ((1, "s"), (1e-3, "ms"), (0, "us")) if seconds >= 0.9995 * pair[0])
    return f"{seconds / (unit or 1e-6):.{3 if seconds < 999 else 9}g} {name}" if seconds else "-"


def quantity(amount: float, unit: str) -> str:
    """Returns an amount in three digits and a decimal prefix, as in "12.3 MB"."""
    power = sum(amount >= 999.5 * 1000**below for below in range(5))
    return f"{amount / 1000**power:.3g} {' kMGTP'[power].strip()}{unit}"
