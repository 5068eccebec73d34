"""This pass estimates the parameters from how they are used: as sizes, time steps, windows, strides or offsets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import combinations

from pace.ir.effects import in_order
from pace.ir.expr import Array, Element, reads, symbols, writes
from pace.ir.nest import Assumption, NestLoop, statements
from pace.ir.poly import NonNegative, Poly, condition_symbols, conjuncts, operands, poly
from pace.ir.types import Symbol
from pace.scop.symbolic.state import State
from pace.scop.tree import Nodes, depth, elements, loops, mentioned

Estimates = dict[Symbol, int]
Slack = Callable[[Mapping[Symbol, int]], int]

_SIZE_BY_RANK = (1000, 100_000, 1000, 128, 32)
#: A one-dimensional array that is swept again and again is worth optimizing only if it is long.
_LINE = 1_000_000
_TIME_STEPS = 100
_WINDOW = 5
_TRIAL_SIZE = 96
_MAX_STRIDE = 1 << 30


class ParameterKind(Enum):
    """These are the uses of a parameter. One that has several counts as the first of them."""

    SIZE = auto()
    TIME = auto()
    WINDOW = auto()
    RADIUS = auto()
    DIVISOR = auto()
    STRIDE = auto()
    SWITCH = auto()


def classify(state: State, nodes: Nodes) -> dict[Symbol, ParameterKind]:
    """Classifies the parameters by the flat offsets of the nest. A parameter that is left out is an offset."""
    inputs, found = state.inputs, dict[Symbol, ParameterKind]()

    def note(used: Iterable[Symbol], kind: ParameterKind) -> None:
        for symbol in used:
            found[symbol] = min(found.get(symbol, kind), kind, key=lambda one: one.value)

    subscripts = list(dict.fromkeys(p for n in mentioned(nodes) if isinstance(n, Element) for p in n.subscripts))
    stores = [p for one in statements(nodes) for element in writes(one.body) for p in element.subscripts]
    spread = set[Symbol]().union(*(part.symbols() for part in stores))
    for loop in loops(nodes):
        count = loop.upper - loop.lower
        kind = _kind_of_count(state, loop, subscripts, spread)
        for symbol in inputs.roots(count):
            growth = _growth(state, count, symbol)
            if growth > 0:
                note(
                    [symbol],
                    ParameterKind.RADIUS if kind is ParameterKind.WINDOW and growth > 1.5 * _TRIAL_SIZE else kind,
                )
    note((symbol for symbol, limits in state.ranges.limits.items() if limits == (0, 1)), ParameterKind.SWITCH)
    for source in inputs.sources.values():
        note(inputs.roots(source.operands[1]) if condition_symbols(source.requires) else (), ParameterKind.DIVISOR)
    for part in subscripts:
        for monomial in part.terms:
            if not state.ranges.is_invariant(term := Poly({monomial: 1})):
                note(
                    (s for a in monomial if isinstance(a, Symbol) for s in inputs.roots(poly(a))), ParameterKind.STRIDE
                )
                for subscript in term.symbols() & state.data_subscripts:
                    note(inputs.roots(state.ranges.bounds[subscript][1]) - found.keys(), ParameterKind.SIZE)
    for statement in statements(nodes):
        for test in conjuncts(statement.domain):
            on_counters = bool(state.ranges.varying(tested := condition_symbols(test)))
            for symbol in in_order(tested & state.ranges.limits.keys() - found.keys()):
                if not on_counters:
                    note([symbol], ParameterKind.SWITCH)
                elif isinstance(test, NonNegative) and test.value.coefficient(symbol) > 0:
                    note([symbol], ParameterKind.SIZE)
    return found


def _kind_of_count(state: State, loop: NestLoop, subscripts: Sequence[Poly], spread: set[Symbol]) -> ParameterKind:
    inner = list(loops(loop.body))
    bounds_others = any(loop.counter in one.lower.symbols() | one.upper.symbols() for one in inner)
    # Around a sweep, a counter that only picks one number for each step still counts time.
    shared = [part for part in subscripts if depth(loop.body) < 2 or len(state.ranges.varying(part.symbols())) > 1]
    if inner and not bounds_others and (_sweeps_stencil(loop) or not _indexes_data(state, loop.counter, shared)):
        return ParameterKind.TIME
    if loop.counter not in spread and state.ranges.is_invariant(loop.upper - loop.lower):
        others = spread & state.ranges.bounds.keys()
        for part in (inside for whole in subscripts for inside in _with_operands(whole)):
            slope = part.slope(loop.counter)
            if slope and slope.terms and any(part.slope(other) in (slope, -slope) for other in others):
                return ParameterKind.WINDOW
    return ParameterKind.SIZE


def _sweeps_stencil(loop: NestLoop) -> bool:
    """Returns whether every iteration rewrites the same grid, and reads it at neighbouring places.

    Such a loop counts time even if it also picks a row of a source term or of a record.
    """
    counters, body = {inner.counter for inner in loops(loop.body)}, list(statements(loop.body))
    grids = {store.array for one in body for store in writes(one.body) if store.array.base}
    grids -= {element.array for one in body for element in elements(one) if loop.counter in symbols(element)}
    pairs = (pair for one in body for pair in combinations(reads(one.body), 2))
    return any(
        one.array is other.array
        and one.array in grids
        and not counters.isdisjoint(symbols(one))
        and all(counters.isdisjoint((a - b).symbols()) for a, b in zip(one.subscripts, other.subscripts, strict=True))
        for one, other in pairs
    )


def _with_operands(value: Poly) -> Iterator[Poly]:
    yield value
    for atom in value.atoms():
        for part in operands(atom):
            yield from _with_operands(part)


def _indexes_data(state: State, counter: Symbol, subscripts: Sequence[Poly]) -> bool:
    """Returns whether the counter does more than pick among a few buffers, as `t % 2` does."""
    point = state.inputs.complete({}, _TRIAL_SIZE) | dict.fromkeys(state.ranges.bounds, 1)
    moving = (part for part in subscripts if counter in part.symbols())
    return any(part.evaluate(point | {counter: 12}) != part.evaluate(point | {counter: 24}) for part in moving)


def _growth(state: State, count: Poly, symbol: Symbol) -> int:
    counters = in_order(state.ranges.varying(count.symbols()))
    ends = []
    for value in (_TRIAL_SIZE // 2, _TRIAL_SIZE * 3 // 2):
        point = state.inputs.complete({symbol: value}, _TRIAL_SIZE) | dict.fromkeys(counters, _TRIAL_SIZE // 4)
        ends.append(count.evaluate(point))
    return ends[1] - ends[0]


def _initial(found: Mapping[Symbol, ParameterKind], size: int, stride: int) -> Estimates:
    likely = {
        ParameterKind.SIZE: size,
        ParameterKind.TIME: _TIME_STEPS,
        ParameterKind.WINDOW: _WINDOW,
        ParameterKind.RADIUS: _WINDOW // 2,
    }
    likely |= {ParameterKind.DIVISOR: 4, ParameterKind.STRIDE: stride, ParameterKind.SWITCH: 1}
    return {symbol: likely[kind] for symbol, kind in found.items()}


def provisional(found: Mapping[Symbol, ParameterKind]) -> Estimates:
    """Returns estimates for delinearization, at which no row is nearly full."""
    return _initial(found, _SIZE_BY_RANK[0], 8 * _SIZE_BY_RANK[0])


def choose(
    state: State, nodes: Nodes, found: Mapping[Symbol, ParameterKind], assumptions: Iterable[Assumption]
) -> Estimates:
    """Returns an estimate for every parameter, adjusted so that the assumptions hold and the rows fit their strides."""
    arrays: dict[Array, list[Element]] = {}
    for statement in statements(nodes):
        for element in elements(statement):
            if element.array.base:
                arrays.setdefault(element.array, []).append(element)
    rank = max((_rank(state, some) for some in arrays.values()), default=0)
    is_line = rank == 1 and depth(nodes) == 2 and ParameterKind.TIME in found.values()
    estimates = _initial(found, _LINE if is_line else _SIZE_BY_RANK[min(rank, len(_SIZE_BY_RANK) - 1)], 1)
    least = (state.ranges.extreme(assumption.value, False) for assumption in assumptions)
    constraints: list[tuple[Slack, Poly]] = [(value.evaluate, value) for value in least if value is not None]
    constraints += [one for array, some in arrays.items() for one in _rows_fit(state, array, some)]
    # Shrinking a size can leave a stride longer than it has to be, never too short.
    for slack, involved in 2 * constraints:
        _repair(state, estimates, found, slack, in_order(state.inputs.roots(involved)))
    return state.inputs.complete(estimates, 0)


def _rank(state: State, found: list[Element]) -> int:
    """Returns the number of subscripts that are not confined to a few values."""
    columns = zip(*(element.subscripts for element in found), strict=True)
    spans = ([state.ranges.interval(p) for p in column if not state.ranges.is_invariant(p)] for column in columns)
    return sum(any(high - low > 16 for low, high in some) for some in spans)


def _rows_fit(state: State, array: Array, found: list[Element]) -> Iterator[tuple[Slack, Poly]]:
    for inner in range(len(array.strides) - 1, 0, -1):
        outer_stride, stride = array.strides[inner - 1 : inner + 1]
        parts = dict.fromkeys(element.subscripts[inner] for element in found)
        ends = [end for part in parts for most in (False, True) if (end := state.ranges.extreme(part, most))]
        if outer_stride is not None and stride is not None and ends:
            everything = Poly({m: 1 for part in (outer_stride, stride, *ends) for m in part.terms})
            yield _row_slack(outer_stride, stride, ends), everything


def _row_slack(outer_stride: Poly, stride: Poly, ends: list[Poly]) -> Slack:
    def slack(values: Mapping[Symbol, int]) -> int:
        reached = [end.evaluate(values) for end in ends]
        return outer_stride.evaluate(values) - (max(reached) - min(reached) + 1) * stride.evaluate(values)

    return slack


def _repair(
    state: State, estimates: Estimates, found: Mapping[Symbol, ParameterKind], slack: Slack, involved: list[Symbol]
) -> None:
    """Makes the slack zero or more: by raising a stride or an offset, or else by lowering sizes."""

    def at(changes: Estimates) -> int:
        return slack(state.inputs.complete(estimates | changes, 0))

    if (now := at({})) >= 0:
        return
    for symbol in involved:
        if found.get(symbol) not in (ParameterKind.SIZE, ParameterKind.TIME) and at({symbol: _MAX_STRIDE}) >= 0:
            estimates[symbol] = _bisect(
                _MAX_STRIDE, estimates.get(symbol, 0), lambda value, s=symbol: at({s: value}) >= 0
            )
            return
    sizes = [one for one in involved if estimates.get(one, 0) > 1 and at({one: estimates[one] // 2}) > now]

    def capped(limit: int) -> Estimates:
        return {one: min(estimates[one], limit) for one in sizes}

    if sizes and at(capped(1)) >= 0:
        estimates |= capped(_bisect(1, max(estimates[one] for one in sizes), lambda limit: at(capped(limit)) >= 0))


def _bisect(good: int, bad: int, accepts: Callable[..., bool]) -> int:
    """Returns, by bisection, an accepted value that is next to one that is not."""
    while abs(good - bad) > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if accepts(middle) else (good, middle)
    return good
