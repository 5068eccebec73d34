"""This module executes a loop symbolically. Its induction variables are the integers and pointers with a fixed step.

A dry run executes the body once on placeholders and guesses the steps. The real run then starts from `entry + step *
iteration`, and must end at `entry + step * (iteration + 1)`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pace.ir.effects import assigned, descend, variables
from pace.ir.expr import AddressOf, Load, Var
from pace.ir.nest import NestLoop
from pace.ir.poly import TRUE, Floor, Poly, all_of, at_most, equal, floor, maximum, minimum, pick, poly
from pace.ir.reasons import Term, Why
from pace.ir.source import Declare, Declined, Loop, Store
from pace.ir.types import Int, Pointer, Symbol
from pace.scop.symbolic import arithmetic, trips, values
from pace.scop.symbolic.execute import Executor
from pace.scop.symbolic.state import (
    Address,
    Assumptions,
    Environment,
    IterationDomain,
    Known,
    NonAffine,
    State,
    Test,
    Value,
    join,
)
from pace.support.records import Frozen, replace

#: A rounded count up to this is that of a loop over a remainder, which often does not run at all.
_REMAINDER = 16
_MAX_PERIOD = 3


class _Induction(Frozen, frozen=True):
    """This says how the integers and pointers that a loop assigns change from one iteration to the next."""

    outer: Environment
    changing: list[Symbol]
    entry: dict[Symbol, Known]
    steps: dict[Symbol, Poly]
    #: This maps each rotating pointer to the one whose value it takes. After `period` iterations all are back.
    swapped: dict[Symbol, Symbol]
    period: int = 1

    def origin(self, symbol: Symbol, phase: int) -> Known:
        for _ in range(phase):
            symbol = self.swapped[symbol]
        return self.entry[symbol]

    def at(self, state: State, iteration: Poly, phase: int = 0) -> Environment:
        """Returns the environment at the start of an iteration, after `phase` rotations of the pointers."""
        env = dict(self.outer)
        for symbol in self.changing:
            if symbol in self.steps:
                start = self.entry[symbol]
                env[symbol] = replace(
                    start, poly=start.poly + arithmetic.multiply(state, self.steps[symbol], iteration)
                )
            elif symbol in self.swapped:
                env[symbol] = self.origin(symbol, phase)
            else:
                env[symbol] = NonAffine(Term.NON_INDUCTION_VARIABLE(symbol.name))
        return env


def execute_loop(executor: Executor, loop: Loop) -> None:
    """Emits a loop, and leaves the environment as it is after the loop."""
    state = executor.state
    executor.block(loop.start)
    state.location = loop.location
    if not all(
        isinstance(one, Declare) or (isinstance(one, Store) and isinstance(one.target, Var)) for one in loop.test
    ):
        raise Declined(Why.CONDITION_WITH_EFFECTS(), loop.location)
    _note_team(executor, loop)
    induction = _find_induction(executor, loop)
    try:
        limits = _count(executor, loop, induction)
    except NonAffine as error:
        if not state.dry_run:
            raise _no_end(loop, error) from None
        state.env = induction.outer | dict.fromkeys(induction.changing, error)
        return
    trip = minimum(*limits)
    last: Environment = {}
    if not state.dry_run and not (trip.is_constant and trip.constant <= 0):
        last = (_iterate_unrolled if induction.swapped else _iterate)(executor, loop, induction, limits)
    state.location = loop.location
    _leave(executor, loop, induction, trip, last)


def _no_end(loop: Loop, error: NonAffine) -> Declined:
    for one in loop.step:
        if isinstance(one, Store) and isinstance(one.target, Load) and isinstance(one.target.address, AddressOf):
            return Declined(Why.COUNTER_IN_MEMORY(one.target.address.symbol.name), loop.location)
    return Declined(Why.NON_AFFINE_BOUND(error.cause), loop.location)


def _note_team(executor: Executor, loop: Loop) -> None:
    state, directive = executor.state, loop.openmp
    if directive and directive.construct != "simd" and not state.dry_run:
        try:
            threads = directive.threads and values.exactly(state, directive.threads)
            wanted = directive.condition and values.test(state, directive.condition)
        except NonAffine as error:
            raise Declined(Why.NON_AFFINE_CLAUSE(error.cause), loop.location) from None
        state.commit(join(threads.assumptions if threads else (), wanted.assumptions if wanted else ()))
        condition = pick(wanted.holds, 1, 0) if wanted else None
        executor.teams.append((threads.poly if threads else None, condition, directive.binding))


@contextmanager
def _dry_running(state: State) -> Iterator[None]:
    outer, state.dry_run = state.dry_run, True
    try:
        yield
    finally:
        state.dry_run = outer


def _find_induction(executor: Executor, loop: Loop) -> _Induction:
    """Guesses the induction variables and their steps from a dry run of one iteration."""
    state, outer = executor.state, executor.state.env
    repeated = loop.test + loop.body + loop.step
    changing = [symbol for symbol in assigned(repeated) if isinstance(symbol.type, Int | Pointer)]
    entry: dict[Symbol, Known] = {}
    for symbol in changing:
        try:
            if symbol in executor.live.head[id(loop)]:
                entry[symbol] = values.variable(state, symbol)
        except NonAffine:
            continue
    marks = {symbol: poly(Symbol(symbol.name)) for symbol in entry}
    state.env = _Induction(outer, changing, entry, {}, {}).at(state, poly(0))
    state.env |= {symbol: replace(start, poly=marks[symbol]) for symbol, start in entry.items()}
    with _dry_running(state):
        executor.block(repeated)
    ends, state.env, state.location = state.env, outer, loop.location
    steps: dict[Symbol, Poly] = {}
    swapped: dict[Symbol, Symbol] = {}
    for symbol, start in entry.items():
        if isinstance(end := ends[symbol], NonAffine):
            continue
        if _same_array(start, end) and state.ranges.is_invariant(step := end.poly - marks[symbol]):
            steps[symbol] = step
            if isinstance(start, Value) and isinstance(end, Value):
                entry[symbol] = replace(start, exact=start.exact and end.exact)
        elif isinstance(end, Address):
            swapped.update((symbol, other) for other, mark in marks.items() if end.poly == mark and other is not symbol)
    cycles = {one: length for one in swapped if (length := _cycle(swapped, one))}
    period = max(cycles.values(), default=1)
    return _Induction(
        outer, changing, entry, steps, {one: swapped[one] for one in cycles if cycles[one] == period}, period
    )


def _cycle(swapped: dict[Symbol, Symbol], first: Symbol) -> int | None:
    symbol = first
    for length in range(1, _MAX_PERIOD + 1):
        if symbol not in swapped:
            break
        if (symbol := swapped[symbol]) is first:
            return length
    return None


def _same_array(one: Known, other: Known) -> bool:
    if isinstance(one, Address) and isinstance(other, Address):
        return (one.base, one.rows) == (other.base, other.rows)
    return isinstance(one, Value) and isinstance(other, Value)


def _count(executor: Executor, loop: Loop, induction: _Induction) -> list[Poly]:
    """Returns the limits whose minimum is the trip count."""
    state, iteration = executor.state, Symbol("iteration")
    outer = state.iterations
    state.env = replace(induction, swapped={}).at(state, poly(iteration))
    # Until the count is known, only the loads of the first test are certain to be evaluated.
    iterations = IterationDomain(
        (*outer.counters, iteration), all_of(outer.domain, at_most(0, iteration)), outer.certain
    )
    with executor.collecting(iterations):
        for statement in loop.test:
            if isinstance(statement, Store) and isinstance(statement.target, Var):
                try:
                    state.env[statement.target.symbol] = values.evaluate(state, statement.value)
                except NonAffine as error:
                    state.env[statement.target.symbol] = error
        limits, assumptions = trips.limits(state, loop.condition, iteration)
    trip = minimum(*limits)
    state.ranges.bound(iteration, poly(0), trip)
    state.commit(trips.restate_assumptions(state, assumptions, iteration, trip))
    if state.dry_run and any(iteration in limit.symbols() for limit in limits):
        raise NonAffine(Term.NO_COUNTER())
    return limits


def _counter(state: State, loop: Loop, induction: _Induction) -> tuple[Symbol, Poly]:
    """Returns the counter and its first value. It is the user's variable, its negation or the iteration's number."""
    tested = variables(loop.condition, *(one.value for one in descend(loop.test) if isinstance(one, Store)))
    named = sorted((one for one, step in induction.steps.items() if step.terms), key=lambda one: one not in tested)
    start = poly(0)
    if (
        named
        and isinstance(first := induction.entry[named[0]], Value)
        and induction.steps[named[0]] in (poly(1), poly(-1))
    ):
        low, high = state.ranges.interval(first.poly)
        if (
            first.poly.is_affine
            and state.data_subscripts.isdisjoint(first.poly.symbols())
            and max(-low, high) < 1 << 40
        ):
            state.commit(first.assumptions)
            start = first.poly * induction.steps[named[0]]
    return _fresh(state, named[0].name if named else ""), start


def _fresh(state: State, name: str) -> Symbol:
    name = name if name.isascii() and name.isidentifier() else "i"
    taken = {counter.name for counter in state.iterations.counters}
    return Symbol(next(one for one in (name, *(f"{name}{n}" for n in range(2, 3 + len(taken)))) if one not in taken))


@contextmanager
def _looping(executor: Executor, loop: Loop, counter: Symbol, lower: Poly, upper: Poly) -> Iterator[None]:
    state, outer = executor.state, executor.state.iterations
    state.ranges.bound(counter, lower, upper)
    domain, count = outer.domain, upper - lower + 1
    rounded = any(isinstance(atom, Floor) for atom in count.atoms())
    if rounded and state.ranges.is_invariant(count) and state.estimate(count, 0) <= _REMAINDER:
        domain = all_of(domain, at_most(1, count))
    inside = all_of(domain, at_most(lower, counter), at_most(counter, upper))
    with executor.collecting(IterationDomain((*outer.counters, counter), inside, outer.certain)) as body:
        yield
    executor.nodes.append(NestLoop(counter, lower, upper, domain, tuple(body), loop.span))


def _once(executor: Executor, loop: Loop, induction: _Induction, iteration: Poly, phase: int = 0) -> Environment:
    """Executes one iteration, and checks that it leaves what the next one starts from."""
    state = executor.state
    state.env, state.location = induction.at(state, iteration, phase), loop.location
    executor.rematerialize(induction.steps)
    executor.block(loop.test)
    if not phase:
        executor.emit_kill(one for one in assigned(loop.body + loop.step) if one not in executor.live.body[id(loop)])
    executor.block(loop.body + loop.step)
    expected = induction.at(state, iteration + 1, phase + 1)
    for symbol in (*induction.steps, *induction.swapped):
        end, wanted = state.env[symbol], expected[symbol]
        assert not isinstance(wanted, NonAffine)
        if isinstance(end, NonAffine) or not _agrees(end, wanted, symbol):
            raise Declined(Why.UNEQUAL_STEPS(symbol.name), loop.location)
        state.commit(assumption for assumption in end.assumptions if assumption not in wanted.assumptions)
    return state.env


def _agrees(end: Known, wanted: Known, symbol: Symbol) -> bool:
    if isinstance(end, Value) and isinstance(wanted, Value) and isinstance(symbol.type, Int):
        if wanted.exact:
            return end.exact and end.poly == wanted.poly
        return values.in_units(end.poly - wanted.poly, 1 << symbol.type.bits) is not None
    return _same_array(end, wanted) and end.poly == wanted.poly


def _iterate(executor: Executor, loop: Loop, induction: _Induction, limits: list[Poly]) -> Environment:
    """Emits the loop. Returns what its last iteration leaves."""
    state = executor.state
    counter, lower = _counter(state, loop, induction)
    upper = minimum(*(lower + limit - 1 for limit in limits))
    with _looping(executor, loop, counter, lower, upper):
        end = _once(executor, loop, induction, poly(counter) - lower)
    last: Environment = {}
    for symbol in induction.changing:
        value = end[symbol]
        if isinstance(value, NonAffine) or not state.data_subscripts.isdisjoint(value.poly.symbols()):
            continue
        last[symbol] = replace(value, poly=value.poly.substitute({counter: upper}))
        if isinstance(value, Address) and value.rows:
            del last[symbol]
    return last


def _iterate_unrolled(executor: Executor, loop: Loop, induction: _Induction, limits: list[Poly]) -> Environment:
    """Emits a loop that swaps pointers unrolled, so that each copy of its body knows which array is which."""
    state, trip, period = executor.state, minimum(*limits), induction.period
    counter = _counter(state, loop, induction)[0]
    ends: list[Environment] = []
    with _looping(executor, loop, counter, poly(0), floor(trip - 1, period)):
        for phase in range(period):
            iteration = poly(counter) * period + phase
            with state.at(state.restricted(at_most(iteration + 1, trip) if phase else TRUE)):
                ends.append(_once(executor, loop, induction, iteration, phase))
    last: Environment = {}
    for symbol in induction.changing:
        found = [value for end in ends if isinstance(value := end[symbol], Value)]
        if len(found) == period and len({one.poly for one in found}) == 1 and state.ranges.is_invariant(found[0].poly):
            last[symbol] = Value(
                found[0].poly, all(one.exact for one in found), join(*(one.assumptions for one in found))
            )
    return last


def _leave(executor: Executor, loop: Loop, induction: _Induction, trip: Poly, last: Environment) -> None:
    """Sets the exit values of the loop's variables, and executes the test that fails."""
    state = executor.state

    def at_least(count: int) -> Assumptions | None:
        if state.ranges.proves(at_most(count, trip), state.iterations.domain):
            return ()
        # A count that does not change is nearly always positive, and plain forms let an outer loop find its steps.
        return state.assume(trip - count) if state.ranges.is_invariant(trip) and not trip.is_constant else None

    runs = at_least(0)
    count = maximum(trip, 0) if runs is None else trip
    env = replace(induction, steps={}, swapped={}).at(state, count)
    for symbol in induction.changing:
        try:
            if symbol in induction.steps:
                start = induction.entry[symbol]
                moved = start.poly + arithmetic.multiply(state, induction.steps[symbol], count)
                env[symbol] = replace(start, poly=moved, assumptions=join(start.assumptions, runs or ()))
            elif symbol in induction.swapped:
                env[symbol] = _after_swaps(state, induction, symbol, count, runs or ())
            elif symbol in executor.live.head[id(loop)] and not isinstance(end := last.get(symbol), NonAffine | None):
                if (entered := at_least(1)) is not None:
                    env[symbol] = replace(end, assumptions=join(end.assumptions, entered))
                elif symbol in induction.entry:
                    env[symbol] = values.merge(state, Test(at_most(1, trip)), end, induction.entry[symbol])
        except NonAffine as error:
            env[symbol] = error
    state.env = env
    executor.rematerialize(induction.changing)
    executor.block(loop.test)


def _after_swaps(state: State, induction: _Induction, symbol: Symbol, count: Poly, assumptions: Assumptions) -> Known:
    found = induction.entry[symbol]
    for phase in range(1, induction.period):
        other = induction.origin(symbol, phase)
        assert isinstance(found, Address) and isinstance(other, Address)
        base = values.either(
            state, equal(count - floor(count, induction.period) * induction.period, phase), other, found
        )
        found = Address(
            base, (), poly(0), join(found.assumptions, other.assumptions, assumptions), found.sizes | other.sizes
        )
    return found
