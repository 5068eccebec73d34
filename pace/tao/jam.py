"""Unroll-and-jam: lane loops become register tiles, with narrower tiles for what is left over.

for i (unroll 2):             for i, step 2:
    for k: S(i, k)      =>        for k: S(i, k); S(i + 1, k)
                              for the remaining i:
                                  for k: S(i, k)
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from pace.ir.expr import Assign, Index, Var, assignments, map_actions, substitute
from pace.ir.loops import Branch, Code, For, Node, Run, actions, join_runs, map_blocks, map_runs, nodes
from pace.ir.poly import Atom, Cond, Poly, condition_symbols, floor, maximum, poly
from pace.ir.types import INDEX, Symbol

#: A loop with a constant trip count up to this is written out, while the copies stay within `_UNROLLED_ACTIONS`.
_UNROLLED_TRIPS = 7
_UNROLLED_ACTIONS = 100


@dataclass(frozen=True, slots=True)
class _Copy:
    """One copy of a body: its counters' values and its own variables."""

    values: dict[Atom, Poly]
    names: dict[Symbol, Symbol]

    def of(self, code: Code, across: tuple[Symbol, int] | None) -> Code:
        values = dict(self.values)
        values.update((old, poly(new)) for old, new in self.names.items())
        return map_runs(
            code, lambda run: Run(map_actions(run.actions, lambda e: substitute(e, values, self.names)), across)
        )


def jam(code: Code, *, edges: bool = True) -> Code:
    """Without `edges`, only full register tiles are made: enough to cost them."""
    return _jam(code, [_Copy({}, {})], None, edges)


def _jam(code: Code, copies: list[_Copy], across: tuple[Symbol, int] | None, edges: bool) -> Code:
    result: list[Node] = []
    for loop_free, group in groupby(join_runs(code), lambda node: _is_loop_free([node])):
        if loop_free:
            # Each copy does all that stands between two loops before the next copy starts on it.
            stretch = tuple(group)
            result += [node for copy in copies for node in copy.of(stretch, across)]
        else:
            result += [part for node in group for part in _jam_node(node, copies, across, edges)]
    return tuple(result)


def _jam_node(node: Node, copies: list[_Copy], across: tuple[Symbol, int] | None, edges: bool) -> list[Node]:
    if isinstance(node, For) and _has_lanes(node):
        return _ladder(node, copies, across, edges)
    if isinstance(node, For) and (trips := _few_trips(node, len(copies))):
        values = [node.lower + trip * node.step for trip in range(trips)]
        fixed = ([_Copy({**copy.values, node.counter: value}, copy.names) for copy in copies] for value in values)
        return [part for some in fixed for part in _jam(node.body, some, across, edges)]
    plain = replace(node, unroll=1, lanes=1) if isinstance(node, For) else node
    return [map_blocks(plain, lambda block: _jam(block, copies, across, edges))]


def _is_loop_free(code: Iterable[Node]) -> bool:
    return not any(isinstance(node, For) for node in nodes(code))


def _is_uniform(loop: For) -> bool:
    """Whether every iteration of the loop takes the same path through the loops and branches inside it."""
    for node in nodes(loop.body):
        if isinstance(node, For) and loop.counter in node.lower.symbols() | node.upper.symbols():
            return False
        if isinstance(node, Branch) and (
            not isinstance(node.condition, Cond) or loop.counter in condition_symbols(node.condition)
        ):
            return False
    return True


def _has_lanes(loop: For) -> bool:
    return loop.unroll * loop.lanes > 1 and (loop.step == 1 or loop.lanes == 1) and _is_uniform(loop)


def _weight(code: Code) -> int:
    """How many actions the code has once its short loops are written out; very many if it keeps a loop."""
    total = 0
    for node in code:
        if isinstance(node, Run):
            total += len(node.actions)
        elif isinstance(node, For) and (trips := _few_trips(node, 1)):
            total += trips * _weight(node.body)
        else:
            return _UNROLLED_ACTIONS + 1
    return total


def _few_trips(loop: For, copies: int) -> int:
    span = loop.upper - loop.lower
    if not span.is_constant or loop.parallel or loop.unroll * loop.lanes > 1 or not _is_uniform(loop):
        return 0
    trips = span.constant // loop.step + 1
    return trips if 0 < trips <= _UNROLLED_TRIPS and trips * copies * _weight(loop.body) <= _UNROLLED_ACTIONS else 0


def _rungs(loop: For) -> list[tuple[int, int]]:
    """Copies and lanes of each loop of the ladder, widest first."""
    rungs = [(loop.unroll, loop.lanes), (1, loop.lanes)]
    if loop.lanes >= 8:
        rungs.append((1, max(4, loop.lanes // 4)))
    return list(dict.fromkeys([*rungs, (1, 1)]))


def _ladder(loop: For, copies: list[_Copy], across: tuple[Symbol, int] | None, edges: bool) -> list[Node]:
    own = [a.target.symbol for a in assignments(actions(loop.body)) if isinstance(a.target, Var)]
    if loop.lanes == 1 and _is_loop_free(loop.body):
        own = []  # Plain unrolling: the copies run one after the other, and may hand variables on.
    span = loop.upper - loop.lower
    left = span.constant // loop.step + 1 if span.is_constant else None
    ladder: list[For] = []
    for count, lanes in _rungs(loop):
        width = count * lanes
        if left is not None and left < width:
            continue
        spread = [
            _Copy(
                {**copy.values, loop.counter: poly(loop.counter) + number * lanes * loop.step},
                {**copy.names, **{symbol: Symbol(symbol.name, symbol.type) for symbol in dict.fromkeys(own)}},
            )
            for copy in copies
            for number in range(count)
        ]
        body = _jam(loop.body, spread, (loop.counter, lanes) if lanes > 1 else across, edges)
        last = loop.upper - (width - 1) * loop.step
        ladder.append(replace(loop, upper=last, body=body, step=width * loop.step, unroll=1, lanes=1))
        left = left and left % width
        if not edges:
            break
    return _chain(ladder, loop)


def _chain(rungs: list[For], loop: For) -> list[Node]:
    """Makes each rung start where the one before it stopped."""
    if len(rungs) < 2:
        return list(rungs)
    shared, start = [], loop.lower
    if loop.parallel:
        # Threads leave no counter behind, so the place where they stopped is computed.
        shared = [rungs.pop(0)]
        start += floor(maximum(loop.upper - loop.lower + loop.step, 0), shared[0].step) * shared[0].step
    begin = Run((Assign(Var(loop.counter), Index(start, INDEX)),))
    return [*shared, begin, *(replace(rung, resumes=True, parallel="") for rung in rungs)]
