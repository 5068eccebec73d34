"""These are the values with which the interpreter computes.

A value is an int, a float, an `Address`, a handle, or None if it is unknown. A `Guess` is unknown too, but it has a
likely value. `Linear` and `Varying` values are known. They occur only during a `Trial`, and tell it for how many later
iterations the code would behave as it does now.
"""

from __future__ import annotations

from math import inf
from typing import Any

from pace.support.records import Frozen, Mutable, field

Value = Any
EVERYWHERE = range(1 << 62)


class Region(Mutable, eq=False):
    """A region is a variable in memory, or an allocated block. Older regions have smaller serial numbers."""

    serial: int
    size: int | None
    #: The bytes in these ranges are zero, unless a cell covers them. Any other byte outside the cells is unknown.
    zeros: tuple[range, ...] = ()
    #: These map the offset of each cell to its value and to its size.
    cells: dict[int, Value] = field(default_factory=dict)
    sizes: dict[int, int] = field(default_factory=dict)
    #: While all cells have one size and are aligned to it, this is that size. It is -1 afterwards.
    grain: int = 0
    #: An unknown pointer may point here.
    has_escaped: bool = False
    holds_addresses: bool = False

    def __repr__(self) -> str:
        return f"Region({self.serial})"


class Address(Frozen, frozen=True):
    """An address lies in a region. If its offset is not known, it is at least `within` that range."""

    region: Region
    offset: Value = 0
    within: range = EVERYWHERE


class Handle(Frozen, frozen=True):
    """A handle is a pointer that is only compared and passed on, such as one of MPI's constants or a request."""

    name: str | int


class Guess(Frozen, frozen=True):
    """A guess decides which way the interpreter goes, but nothing that depends on it is exact."""

    value: Value


class Trial(Mutable, eq=False):
    """A trial is a run of some iterations, which is to stand for its next `horizon` repetitions too."""

    depth: int
    ranks: int
    horizon: float = inf
    is_over: bool = False
    #: A trial of so many times these iterations would find the same remainders in each repetition.
    period: int = 1
    #: These values must not become negative, and they also change with the trials around this one.
    conditions: set[Linear] = field(default_factory=set)


class Linear(Frozen, frozen=True):
    """This integer is `value + step * t` in repetition t of the trial. `value` may be linear in an outer trial."""

    value: Value
    step: int
    trial: Trial


class Varying(Frozen, frozen=True, eq=False):
    """This has the value now, and may have any other in the repetitions of these trials."""

    value: Value
    trials: frozenset[Trial]


TRACKED = (Linear, Varying)
_WRAPPERS = (Linear, Varying, Guess)


def is_unknown(value: Value) -> bool:
    return value is None or type(value) is Guess


def present(value: Value) -> Value:
    """Returns the present or likely value. The caller must not let anything exact depend on it."""
    while type(value) in _WRAPPERS:
        value = value.value
    return value


def trials_of(value: Value) -> frozenset[Trial]:
    if type(value) is Linear:
        return trials_of(value.value) | {value.trial}
    if type(value) is Address:
        return trials_of(value.offset)
    return value.trials if type(value) is Varying else frozenset()


def pinned(value: Value) -> Value:
    """Returns the value for a use that depends on it fully, so that no trial in which it changes can be repeated."""
    if type(value) not in TRACKED:
        return value
    for trial in trials_of(value):
        trial.horizon = 0
    return present(value)


def known(value: Value) -> Value:
    """Returns the pinned value, or None if it is only a guess."""
    return None if type(value) is Guess else pinned(value)


def guessed(value: Value) -> Value:
    return None if value is None else Guess(present(value))


def current(value: Value) -> Value:
    """Returns the value without its dependence on trials that have ended."""
    while type(value) is Linear and value.trial.is_over:
        value = value.value
    return value.value if type(value) is Varying and all(one.is_over for one in value.trials) else value


def plus(left: Value, right: Value, factor: int = 1) -> Value:
    """Returns `left + factor * right`, for integers that may be linear."""
    left, right = current(left), current(right)
    trials = [one.trial for one in (left, right) if type(one) is Linear]
    if not trials:
        return left + factor * right
    trial = trials[0] if trials[0].depth >= trials[-1].depth else trials[-1]
    step = 0
    if type(left) is Linear and left.trial is trial:
        left, step = left.value, left.step
    if type(right) is Linear and right.trial is trial:
        right, step = right.value, step + factor * right.step
    value = plus(left, right, factor)
    return Linear(value, step, trial) if step else value


def keep_nonnegative(value: Value) -> None:
    """Limits the trials to the repetitions in which this integer, which is not negative now, stays so."""
    while type(value) is Linear:
        trial = value.trial
        if value.step < 0:
            trial.horizon = min(trial.horizon, present(value) // -value.step)
            if type(value.value) is Linear:
                trial.conditions.add(value)
        value = value.value


def is_nonnegative(value: Value) -> bool:
    """Tests an integer that may be linear, and limits the trials to the repetitions with the same answer."""
    holds: bool = present(value) >= 0
    keep_nonnegative(value if holds else plus(-1, value, -1))
    return holds


def is_zero(value: Value) -> bool:
    """Tests for zero as `is_nonnegative` tests the sign."""
    return is_nonnegative(value) and is_nonnegative(plus(0, value, -1))


def truth(value: Value) -> Value:
    """Returns a condition as a bool, as a `Guess` of one, or as None."""
    if type(value) is int:
        return value != 0
    if value is None:
        return None
    if type(value) is Guess:
        return Guess(value.value != 0)
    return not is_zero(value) if type(value) is Linear else pinned(value) != 0
