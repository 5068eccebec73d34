"""This module runs the loops that do not communicate, and summarizes those that are long or whose end is unknown.

A summary makes unknown what the loop assigns, and interprets the body until nothing more has to be forgotten. Its work
is the trip count times the work of an iteration in the middle.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from pace.aap.facts.calls import is_label_or_jump, writes
from pace.aap.traffic import limits
from pace.aap.traffic.arithmetic import add
from pace.aap.traffic.expressions import Evaluate, Expressions
from pace.aap.traffic.memory import NOT_TAKEN, POSSIBLE, Mode
from pace.aap.traffic.state import Frame, Path, Signal
from pace.aap.traffic.values import Guess, Value, guessed, is_unknown, pinned, present, truth
from pace.ir.effects import declared, descend, has_loop, nodes, variables
from pace.ir.expr import Binary, Cast, Expr, Load, Var, and_operands
from pace.ir.source import Loop, Store
from pace.ir.types import Float, Int, Pointer
from pace.support.records import Frozen

Run = Callable[[Frame], Signal]
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


class Counter(NamedTuple):
    """A counter changes by `sign * step` once in every iteration, and the loop ends unless `counter op bound`."""

    key: int
    #: The loop's test sees the counter's true value within this range.
    values: range
    op: str
    bound: Evaluate
    step: Evaluate
    sign: int
    #: The loop's condition has no other part.
    decides: bool

    def ends(self, frame: Frame) -> tuple[Value, Value, Value]:
        return frame.values.get(self.key), self.bound(frame), self.step(frame)

    def trips(self, ends: tuple[Value, Value, Value]) -> int | None:
        """Returns the likely number of iterations that are left."""
        first, bound, step = map(present, ends)
        if not type(first) is type(bound) is type(step) is int or not step:
            return None
        step *= self.sign
        if (self.op[0] != ("<" if step > 0 else ">")) if self.op != "!=" else (bound - first) % step:
            return None
        bound += (self.op == "<=") - (self.op == ">=")
        trips: int = max(-((first - bound) // step), 0)
        return trips if first in self.values and first + trips * step in self.values else None


def _widened(expr: Expr) -> Expr:
    """Returns the expression without a conversion that keeps every value that is not negative."""
    if isinstance(expr, Cast) and isinstance(expr.type, Int) and isinstance(expr.operand.type, Int):
        is_kept = expr.type.highest >= expr.operand.type.highest
        return expr.operand if is_kept else expr
    return expr


def _counter(loop: Loop, translate: Expressions) -> Counter | None:
    repeated, parts = (*loop.test, *loop.body, *loop.step), and_operands(loop.condition)
    continues = any(is_label_or_jump(one) or getattr(one, "keyword", "") == "continue" for one in descend(loop.body))
    counts = writes(repeated)
    for part in (part for part in parts if isinstance(part, Binary) and part.op in _MIRRORED):
        for side, op, bound in ((part.left, part.op, part.right), (part.right, _MIRRORED[part.op], part.left)):
            for update in loop.step if continues else (*loop.body, *loop.step):
                match update:
                    case Store(Var(symbol) as counter, Binary("+" | "-" as sign, old, step, Int() as kind)) if (
                        old == counter == _widened(side) and counts[symbol] == 1
                    ):
                        ends = translate(bound), translate(step)
                        lowest = kind.lowest if getattr(side.type, "signed", False) else 0
                        return Counter(
                            symbol.serial, range(lowest, kind.highest + 1), op, *ends, int(f"{sign}1"), len(parts) == 1
                        )
    return None


class Shape(Frozen, frozen=True):
    """The shape of a loop is what its text says about it."""

    loop: Loop
    #: These are the signals of its `break` and its `continue`.
    end: int
    next: int
    condition: Evaluate
    counter: Counter | None
    #: It assigns these numbers, and it declares those variables.
    numbers: tuple[int, ...]
    locals: tuple[int, ...]
    #: It works on floating-point arrays. If it stores nothing else, it is on data.
    has_reals: bool
    is_on_data: bool
    is_innermost: bool
    #: This gives the trip count to assume, and that says where it comes from.
    likely_trips: Callable[[], int]
    source: str


def shape_of(loop: Loop, end: int, translate: Expressions, likely_trips: Callable[[], int], source: str) -> Shape:
    repeated = (*loop.test, *loop.body, *loop.step)
    inner = declared(repeated)
    assigned = (one for one in writes(repeated) if one and one not in inner and isinstance(one.type, Int | Float))
    stores = (one.target for one in descend(repeated) if isinstance(one, Store) and isinstance(one.target, Load))
    reals = (one.address for one in nodes(repeated) if isinstance(one, Load) and isinstance(one.type, Float))
    has_reals = any(map(variables, reals))
    is_on_data = has_reals and not any(isinstance(one.type, Int | Pointer) for one in stores)
    keys = tuple(one.serial for one in assigned), tuple(one.serial for one in inner)
    parts = translate(loop.condition), _counter(loop, translate)
    return Shape(loop, end, end + 1, *parts, *keys, has_reals, is_on_data, not has_loop(repeated), likely_trips, source)


def _operations_at(step: int) -> float:
    return 1e-6 * 1.01**step * limits.OPERATIONS_PER_SECOND


class LocalLoop(Frozen, frozen=True):
    """This runs a loop from its test on, without real communication."""

    shape: Shape
    test: Run
    body: Run
    step: Run

    def __call__(self, frame: Frame) -> Signal:
        rank, shape = frame.rank, self.shape
        if not rank.nest_depth:
            rank.nest_fuel, rank.reserve = limits.SHORT_NEST, max(rank.fuel // 2, 0)
        rank.nest_depth += 1
        signal = self._run(frame) if self._is_worth_running(frame) else self.summarize(frame)
        rank.nest_depth -= 1
        rank.is_in_long_nest &= rank.nest_depth > 0
        return frame.gather(signal, shape.end)

    def _is_worth_running(self, frame: Frame) -> bool:
        rank, shape = frame.rank, self.shape
        trips = shape.counter and shape.counter.trips(shape.counter.ends(frame))
        if trips is None:
            return not frame.memory.mode
        if shape.is_on_data:
            return trips <= limits.SHORT_DATA_LOOP and shape.is_innermost and rank.nest_depth < 3
        return self._can_afford(frame, trips)

    def _can_afford(self, frame: Frame, trips: int) -> bool:
        """Returns whether the nest may run so many more iterations. Half of the rank's fuel is kept for other nests."""
        rank = frame.rank
        if trips <= max(rank.nest_fuel, 0):
            return True
        if frame.memory.mode or self.shape.has_reals:
            return False
        rank.job.lacked_fuel = True
        return trips <= rank.fuel - rank.reserve

    def _run(self, frame: Frame) -> Signal:
        rank, shape = frame.rank, self.shape
        while True:
            if signal := self.test(frame):
                return signal
            if type(goes_on := truth(shape.condition(frame))) is not bool:
                return self.summarize(frame, is_tested=True)
            if not goes_on:
                return None
            if not self._can_afford(frame, 1):
                return self.summarize(frame, is_tested=True)
            rank.is_in_long_nest |= rank.nest_fuel <= 0
            rank.burn(1)
            rank.nest_fuel -= 1
            rank.step()
            if signal := frame.gather(self.body(frame), shape.next) or self.step(frame):
                return signal
            if shape.end in frame.paths:
                return self.summarize(frame)

    def summarize(self, frame: Frame, *, is_tested: bool = False) -> Signal:
        """Leaves the frame in a state that holds after any number of iterations, and counts their work."""
        rank, memory, shape, counter = frame.rank, frame.memory, self.shape, self.shape.counter
        if not is_tested and (signal := self.test(frame)):
            return signal
        if truth(shape.condition(frame)) is False:
            return None
        ends = counter.ends(frame) if counter else (None, None, None)
        trips = counter.trips(ends) if counter else None
        mode, work, paths = memory.mode, rank.work, dict(frame.paths)
        frame.values.update(dict.fromkeys(shape.numbers))
        if counter and trips is not None:
            frame.values[counter.key] = Guess(present(ends[0]) + trips // 2 * counter.sign * present(ends[2]))
        rank.nest_fuel = min(rank.nest_fuel, 0)
        frame.enter()
        readings = rank.clock_readings
        self._find_invariant(frame, work)
        is_timed = trips is None and mode is not NOT_TAKEN and rank.clock_readings > readings
        waited = self._waited(frame, work, mode) if is_timed else None
        memory.mode = mode
        is_whole = frame.paths == paths
        is_exact = False
        if counter and trips is not None:
            is_exact = is_whole and counter.decides and counter.ends(frame)[1:] == ends[1:]
            is_exact = is_exact and not any(is_unknown(pinned(one)) for one in ends)
            last = add(present(ends[0]), trips * counter.sign * present(ends[2]))
            frame.values[counter.key] = last if is_exact else guessed(last)
        elif mode is not NOT_TAKEN:
            trips = shape.likely_trips()
        if mode is not NOT_TAKEN:
            rank.is_work_estimated |= not is_exact
        rank.work = work + ((rank.work - work) * (trips or 0) if waited is None else waited)
        frame.leave()
        return None

    def _waited(self, frame: Frame, work: float, mode: Mode) -> float | None:
        """Returns the operations after which a loop that watches the clock is likely to end, if it does."""
        rank, memory, shape = frame.rank, frame.memory, self.shape
        values, paths, before = frame.values, frame.paths, rank.work

        def has_ended(operations: float) -> bool:
            frame.values, frame.paths, memory.mode, rank.work = values.copy(), dict(paths), mode, work + operations
            signal = frame.gather(self.body(frame), shape.next) or self.step(frame) or self.test(frame)
            return bool(signal) or memory.mode is NOT_TAKEN or present(truth(shape.condition(frame))) is False

        # The times that are tried grow by a percent each, from a microsecond to six hours.
        times = range(2400)
        found = None
        if has_ended(_operations_at(times[-1])) and not has_ended(0):
            found = _operations_at(bisect_left(times, True, key=lambda step: has_ended(_operations_at(step))))
        frame.values, frame.paths, rank.work = values, paths, before
        return found

    def _find_invariant(self, frame: Frame, work: float) -> None:
        rank, memory, shape = frame.rank, frame.memory, self.shape
        mode, serial, oldest = max(memory.mode, POSSIBLE), memory.serial, memory.oldest_change
        while True:
            rank.step()
            rank.burn(limits.SUMMARY_FUEL)
            for key in shape.locals:
                frame.values.pop(key, None)
            before = frame.values.copy()
            memory.mode, memory.oldest_change, rank.work = mode, serial + 1, work
            if signal := frame.gather(self.body(frame), shape.next) or self.step(frame) or self.test(frame):
                frame.set_aside(signal)
                frame.values = before.copy()
            for key in shape.locals:
                frame.values.pop(key, None)
            frame.values.update((key, before[key]) for key in shape.numbers)
            oldest = min(oldest, memory.oldest_change)
            is_stable = memory.oldest_change > serial
            frame.values = frame.merged(Path(before, mode), Path(frame.values, mode)).values
            if is_stable and frame.values == before:
                memory.oldest_change = min(oldest, memory.oldest_change)
                return
