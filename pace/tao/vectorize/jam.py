"""Unroll-and-jam turns marked loops into register tiles, with narrower remainder loops for what is left over.

    for i (unroll 2):             for i, step 2:
        for k: S(i, k)      =>        for k: S(i, k); S(i + 1, k)
                                  for the remaining i:
                                      for k: S(i, k)

The blocks in a vector loop are only marked with their lanes here, and `pace.tao.vectorize.widen` rewrites them. Short
loops with constant trip counts are fully unrolled.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from math import inf

from pace.ir.expr import (
    Assign,
    Binary,
    Const,
    Index,
    Instruction,
    Primitive,
    Substitution,
    Unary,
    Var,
    assignments,
    map_instructions,
    reads,
    substitute,
    symbols,
    writes,
)
from pace.ir.loops import (
    Block,
    Branch,
    Code,
    For,
    Lanes,
    Node,
    instructions,
    join_blocks,
    map_blocks,
    map_bodies,
    nodes,
)
from pace.ir.poly import FALSE, Atom, Cond, Poly, at_most, condition_symbols, floor, maximum, minimum, poly
from pace.ir.types import INDEX, INT, Symbol
from pace.machine.costs import Costs
from pace.support.records import Frozen, replace
from pace.tao.isa import VectorUnit
from pace.tao.memory import stride_along, surely_evaluated
from pace.tao.scalar.replacement import runs_at_all
from pace.tao.vectorize.exceptions import hidden_lane_count
from pace.tao.vectorize.reductions import reduction_of


class _Stage(Frozen, frozen=True):
    """A stage is the main loop of a register tile or one of its remainder loops. It covers copies * lanes
    iterations.
    """

    copies: int
    lanes: int
    #: If its last vector may be partial, this variable holds the number of active lanes.
    count: Symbol | None = None


class _Copy(Frozen, frozen=True):
    """A copy of a loop body has its own values for the counters, and its own variables."""

    values: dict[Atom, Poly]
    names: dict[Symbol, Symbol]

    def of(self, code: Code, across: Lanes | None) -> Code:
        values = dict(self.values)
        values.update((old, poly(new)) for old, new in self.names.items() if old.type == INDEX)
        pairs, names = tuple(values.items()), tuple(self.names.items())
        return map_blocks(code, lambda block: Block(_copied(block.instructions, pairs, names), across))


@lru_cache(maxsize=256)
def _copied(
    body: tuple[Instruction, ...], values: tuple[tuple[Atom, Poly], ...], names: tuple[tuple[Symbol, Symbol], ...]
) -> tuple[Instruction, ...]:
    return map_instructions(body, partial(_substitution(values).apply, names=dict(names))) if values or names else body


@lru_cache(maxsize=256)
def _substitution(values: tuple[tuple[Atom, Poly], ...]) -> Substitution:
    """Candidates have most of their copies in common. They share the elements too, with all that is known of them."""
    return Substitution(dict(values))


def jam(code: Code, unit: VectorUnit, *, remainders: bool = True) -> Code:
    """Runs the pass. Without `remainders`, only full register tiles are made, which is enough to cost them."""
    return _Jammer(unit, remainders).block(code, [_Copy({}, {})], None)


def ends_in_one_vector(
    body: Sequence[Instruction], counter: Symbol, lanes: int, unit: VectorUnit, *, outer: bool
) -> bool:
    """Returns whether the iterations that fill no vector run as one masked vector, rather than one after another."""
    return _ends_in_one_vector(tuple(body), counter, lanes, unit, outer)


@lru_cache(maxsize=256)
def _ends_in_one_vector(
    body: tuple[Instruction, ...], counter: Symbol, lanes: int, unit: VectorUnit, outer: bool
) -> bool:
    loads, sure = reads(body), set(surely_evaluated(body))
    for element in loads + writes(body):
        if counter not in symbols(element):
            continue
        if element not in sure and element in loads:
            return False
        if stride_along(element, counter) != poly(1):
            if not outer:
                return False
        elif not unit.masks(element.type.bits, lanes):
            return False
    return outer or lanes >= unit.machine.costs.masked_remainder_lanes or unit.name == "avx512"


class _Jammer:
    """A jammer walks down the code with the list of copies that the unrolled loops outside have made."""

    def __init__(self, unit: VectorUnit, remainders: bool) -> None:
        self.unit, self.costs, self.remainders = unit, unit.machine.costs, remainders

    def block(self, code: Code, copies: list[_Copy], across: Lanes | None) -> Code:
        result: list[Node] = []
        for loop_free, group in groupby(join_blocks(code), lambda node: _is_loop_free([node])):
            if loop_free:
                # Each copy does all that stands between two loops before the next copy starts on it.
                adjacent = tuple(group)
                result += [node for copy in copies for node in copy.of(adjacent, across)]
            else:
                result += [part for node in group for part in self.node(node, copies, across)]
        return tuple(result)

    def node(self, node: Node, copies: list[_Copy], across: Lanes | None) -> list[Node]:
        if isinstance(node, For) and _has_lanes(node):
            return self.register_tile(node, copies, across)
        if isinstance(node, For) and (trips := _full_unroll_trips(node, len(copies), self.costs)):
            values = [node.lower + trip * node.step for trip in range(trips)]
            fixed = ([_Copy({**copy.values, node.counter: value}, copy.names) for copy in copies] for value in values)
            return [part for some in fixed for part in self.block(node.body, some, across)]
        plain = replace(node, unroll=1, lanes=1) if isinstance(node, For) else node
        return [map_bodies(plain, lambda block: self.block(block, copies, across))]

    def stages(self, loop: For, *, reduces: bool) -> list[_Stage]:
        """Returns the main loop and the remainder loops, the widest first."""
        lanes, outer = loop.lanes, not _is_loop_free(loop.body)
        stages = [_Stage(loop.unroll, lanes)]
        if loop.unroll >= self.costs.unrolled_remainder_copies and outer:
            stages.append(_Stage(loop.unroll // 3, lanes))
        body = instructions(loop.body)
        if lanes > 1 and not reduces and ends_in_one_vector(body, loop.counter, lanes, self.unit, outer=outer):
            whole = [_Stage(1, lanes)] * (self.unit.name != "avx512" and loop.unroll > 2)
            return [*stages, *whole, _Stage(1, lanes, Symbol("lanes"))]
        narrower = [_Stage(1, max(4, lanes // 4))] * (lanes >= 8)
        return list(dict.fromkeys([*stages, _Stage(1, lanes), *narrower, _Stage(1, 1)]))

    def register_tile(self, loop: For, copies: list[_Copy], across: Lanes | None) -> list[Node]:
        reduction = reduction_of(loop, _jammed(copies)) if loop.lanes > 1 else None
        span = loop.upper - loop.lower
        left = span.constant // loop.step + 1 if span.is_constant else None
        staged: list[tuple[Code, For, Code]] = []
        peel = self.alignment_peel(loop, copies) if self.remainders and not reduction else None
        left = None if peel else left
        for stage in self.stages(loop, reduces=reduction is not None):
            width = stage.copies * stage.lanes
            if left is not None and left < (1 if stage.count else width):
                continue
            lanes = Lanes(loop.counter, stage.lanes, stage.count) if stage.lanes > 1 else across
            folds = reduction if stage.lanes > 1 else None
            body = folds.body if folds else loop.body
            unrolled = _copies_for(loop, body, stage, copies)
            body = self.block(body, unrolled, lanes)
            last = loop.upper - (width - 1) * loop.step
            if stage.count:
                count = hidden_lane_count(Index(minimum(loop.upper - loop.counter + 1, stage.lanes), INDEX), self.unit)
                last, body = loop.upper, (Block((Assign(Var(stage.count), count),)), *body)
            before = self.block((folds.start,), unrolled, lanes) if folds else ()
            after = self.block((folds.fold,), unrolled, None) if folds else ()
            staged.append(
                (before, replace(loop, upper=last, body=body, step=width * loop.step, unroll=1, lanes=1), after)
            )
            left = left and left % width
            if not self.remainders:
                break
        chained = _chain(staged, loop)
        return [*chained[:1], *(peel or ()), *chained[1:]]

    def alignment_peel(self, loop: For, copies: list[_Copy]) -> Code | None:
        """Returns a first, partial vector after which the loop stores whole cache lines, or None if that is not
        worthwhile.

        Without it, each store would cross two lines.
        """
        body, span, counter = instructions(loop.body), loop.upper - loop.lower, loop.counter
        if (
            loop.parallel
            or not _is_loop_free(loop.body)
            or len(copies) > 2
            or _unrolled_size(loop.body, self.costs) > self.costs.peel_most_instructions
        ):
            return None
        lines = (e for e in writes(body) if e.type.bits * loop.lanes == 8 * self.unit.machine.line_bytes)
        store = next((e for e in lines if not e.array.owned and e in set(surely_evaluated(body))), None)
        long_enough = at_most(self.costs.peel_least_vectors * loop.lanes, span)
        if store is None or long_enough == FALSE or not all(isinstance(node, Block) for node in loop.body):
            return None
        if not ends_in_one_vector(body, counter, loop.lanes, self.unit, outer=False):
            return None
        count, address = Symbol("lanes"), Primitive("address", (substitute(store, copies[0].values),), INDEX)
        elements = Binary(">>", address, Const((store.type.bits // 8).bit_length() - 1, INT), INDEX)
        gap = Binary("&", Unary("-", elements, INDEX), Const(loop.lanes - 1, INDEX), INDEX)
        first = self.block(
            loop.body, _copies_for(loop, loop.body, _Stage(1, loop.lanes), copies), Lanes(counter, loop.lanes, count)
        )
        advance = Block((Assign(Var(counter), Index(poly(counter) + count, INDEX)),))
        return (
            Branch(
                long_enough,
                (
                    Block((Assign(Var(count), hidden_lane_count(gap, self.unit)),)),
                    Branch(at_most(1, count), (*first, advance)),
                ),
            ),
        )


def _copies_for(loop: For, body: Code, stage: _Stage, copies: list[_Copy]) -> list[_Copy]:
    """Returns the copies of the body in one stage: each of the outer `copies`, unrolled along this loop."""
    own = dict.fromkeys(a.target.symbol for a in assignments(instructions(body)) if isinstance(a.target, Var))
    if stage.lanes == 1 and _is_loop_free(body):
        own = {}  # In plain unrolling, the copies run one after the other and may pass values on in variables.
    return [
        _Copy(
            {**copy.values, loop.counter: poly(loop.counter) + number * stage.lanes * loop.step},
            {**copy.names, **{symbol: Symbol(symbol.name, symbol.type) for symbol in own}},
        )
        for copy in copies
        for number in range(stage.copies)
    ]


def _jammed(copies: list[_Copy]) -> set[Symbol]:
    """Returns the counters in which the copies differ."""
    first, last = copies[0].values, copies[-1].values
    return {counter for counter in first if isinstance(counter, Symbol) and first[counter] != last[counter]}


def _is_loop_free(code: Iterable[Node]) -> bool:
    return For not in map(type, nodes(code))


def _is_uniform(loop: For) -> bool:
    """Returns whether every iteration of the loop takes the same path through the loops and branches inside it."""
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


def _unrolled_size(code: Code, costs: Costs) -> float:
    """Returns the number of instructions after full unrolling, which is infinite if a loop or a branch remains."""
    total = 0.0
    for node in code:
        if isinstance(node, Block):
            total += len(node.instructions)
        elif isinstance(node, For) and (trips := _full_unroll_trips(node, 1, costs)):
            total += trips * _unrolled_size(node.body, costs)
        else:
            return inf
    return total


def _full_unroll_trips(loop: For, copies: int, costs: Costs) -> int:
    """Returns the loop's trip count if it is to be fully unrolled within that many copies, and otherwise 0."""
    span = loop.upper - loop.lower
    if not span.is_constant or loop.parallel or loop.unroll * loop.lanes > 1 or not _is_uniform(loop):
        return 0
    trips = span.constant // loop.step + 1
    is_short = 0 < trips <= costs.full_unroll_iterations
    return (
        trips if is_short and trips * copies * _unrolled_size(loop.body, costs) <= costs.full_unroll_instructions else 0
    )


def _chain(staged: list[tuple[Code, For, Code]], loop: For) -> list[Node]:
    """Makes each stage start where the one before it stopped. The code around a stage runs only if the stage does."""
    result: list[Node] = []
    for number, (before, stage, after) in enumerate(staged):
        if len(staged) > 1 and number == bool(loop.parallel):
            # Threads leave no counter behind, so the place where they stopped is computed.
            width = staged[0][1].step
            done = floor(maximum(loop.upper - loop.lower + loop.step, 0), width) * width * number
            result.append(Block((Assign(Var(loop.counter), Index(loop.lower + done, INDEX)),)))
        if len(staged) > 1 and number >= bool(loop.parallel):
            stage = replace(stage, is_remainder=True, parallel="")
        result.append(Branch(runs_at_all(stage), (*before, stage, *after)) if before else stage)
    return result
