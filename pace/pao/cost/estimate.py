"""This module estimates the cycles that a schedule takes at the nest's estimated sizes.

A kernel is an outermost loop of a register tile, any other innermost loop, or a leaf outside such loops. The TAO says
what one execution of a kernel costs with its data in the first cache, and `pace.pao.cost.memory` says how long the
schedule waits for data. Then

    compute = sum over kernels of executions * (TAO's cycles * remainder overhead + entry)
              + walks down columns + first touches of scratch memory
    memory  = slowest level + level_exposed_share * the other levels
    cycles  = max(compute, memory) + memory_exposed_share * min(compute, memory)
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from math import ceil, inf, prod

from pace.ir.expr import Array, Element, Instruction, reads, symbols, writes
from pace.ir.loops import Block, Code, For, nodes
from pace.ir.poly import Poly, condition_symbols, conjuncts, poly
from pace.ir.types import Symbol
from pace.machine.costs import DEFAULT_COSTS, Costs
from pace.pao.cost.memory import MemoryModel
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, leaves, loops, paths, prune
from pace.pao.storage.layout import ApproximateOracle, Layout, lay_out
from pace.pao.transforms.select import Inapplicable
from pace.support.records import Frozen
from pace.tao.isa import VectorUnit
from pace.tao.memory import stride_along
from pace.tao.query import Answer, query
from pace.tao.vectorize.jam import ends_in_one_vector
from pace.tao.vectors import Unvectorizable, natural_lanes

_UNKNOWN_BOUND = Symbol("bound")


class Estimate(Frozen, frozen=True):
    """An estimate holds a schedule's compute time and memory time, in cycles. An unusable schedule's are infinite."""

    compute: float
    memory: float
    #: This is the TAO's answer on the kernel that takes the most time.
    dominant_kernel: Answer | None = None
    #: This is the memory time of each cache level, and last that of the TLB.
    levels: tuple[float, ...] = ()
    #: These parts of `compute` go to the kernel that takes the most time, and to walks down columns.
    kernel_cycles: float = 0
    column_cycles: float = 0
    #: The estimate was made with these constants, and is judged by them.
    costs: Costs = DEFAULT_COSTS

    @property
    def cycles(self) -> float:
        return max(self.compute, self.memory) + self.costs.memory_exposed_share * min(self.compute, self.memory)


def lanes_of(loop: Loop, unit: VectorUnit) -> int:
    """Returns how many lanes the loop's vectors have, which is 1 if it is not vectorized."""
    if not loop.vector:
        return 1
    return min(natural_lanes(leaf.body, loop.counter, unit) for leaf in leaves(loop.body))


def _width(loop: Loop, unit: VectorUnit) -> int:
    """Returns how many of the loop's iterations one register tile holds."""
    return loop.unroll * lanes_of(loop, unit)


def stable_at(layout: Layout, depth: int) -> frozenset[Array]:
    """Returns the views whose reads see no store that a loop at this depth makes."""
    return frozenset(view for view, invariant_from in layout.views.items() if invariant_from <= depth)


class KernelCache:
    """This cache holds the kernels of one schedule, so that estimates at several sizes lower each of them only once.

    At other sizes a kernel differs only in its symbols. The cache holds code and no costs, so it serves any machine.
    """

    def __init__(self) -> None:
        self._first: dict[object, Code] = {}

    def query(self, names: Iterable[str], code: Code, trips: Mapping[Symbol, float], unit: VectorUnit) -> Answer:
        """Queries the TAO with the first kernel of the same structure. `names` are those of the leaves in the code."""
        structure = (
            (node.counter.name, node.upper, node.unroll, node.lanes, len(node.body)) if isinstance(node, For) else ()
            for node in nodes(code)
        )
        first = self._first.setdefault((*names, *structure), code)
        old, new = ([node.counter for node in nodes(one) if isinstance(node, For)] for one in (first, code))
        return query(first, {counter: trips[own] for counter, own in zip(old, new, strict=True)}, unit)


class Estimator:
    """An estimator costs the schedules of one nest for one vector unit."""

    def __init__(
        self,
        model: Model,
        unit: VectorUnit,
        *,
        short_loop_penalty: float = inf,
        kernel_cache: KernelCache | None = None,
    ) -> None:
        """A loop that is shorter than its register tile is taken to be `short_loop_penalty` times slower."""
        self.unit, self.sizes, self.kernel_cache = unit, model.nest.size_estimates, kernel_cache
        self.short_loop_penalty = short_loop_penalty
        self.costs = unit.machine.costs
        self.memory = MemoryModel(unit.machine, self.sizes)
        self.oracle = ApproximateOracle()
        self.weights = {leaf.statement: leaf.weight for leaf in leaves(model.source)}
        #: This counts the schedules that have been costed, for the search's budget.
        self.count = 0

    def estimate(self, tree: Tree) -> Estimate:
        """Estimates a schedule under an approximate storage layout. It does not check legality."""
        unrolled = (loop for loop, _ in loops(tree) if loop.unroll > 1)
        if self.short_loop_penalty == inf and any(_is_too_wide(loop, self.unit) for loop in unrolled):
            return Estimate(inf, inf)
        self.count += 1
        try:
            return self.of_layout(lay_out(tree, self.oracle))
        except (Inapplicable, Unvectorizable):
            return Estimate(inf, inf)

    def of_layout(self, layout: Layout) -> Estimate:
        """Estimates a schedule whose storage is laid out. Raises `Unvectorizable` if the TAO cannot lower it."""
        costs, widths = self.costs, {id(loop): _width(loop, self.unit) for loop, _ in loops(layout.tree)}
        kernels = list(self._kernels(layout.tree, (), layout, widths))
        scratch = sum(buffer.elements.evaluate(self.sizes) * buffer.array.element.bits / 8 for buffer in layout.buffers)
        memory, levels, columns = self._memory(layout, widths)
        free_bytes = self.unit.machine.caches[-1].capacity_bytes * costs.free_scratch_share
        first_touch = costs.fresh_byte_cycles * max(0, scratch - free_bytes)
        most, dominant_kernel = max(kernels, key=lambda kernel: kernel[0]) if kernels else (0, None)
        compute = sum(cycles for cycles, _ in kernels) + first_touch + columns
        return Estimate(compute, memory, dominant_kernel, levels, most, columns, costs)

    def memory_cycles(self, tree: Tree) -> tuple[float, float]:
        """Returns only a schedule's memory time and the cycles of its walks down columns, which needs no lowering."""
        layout = lay_out(tree, self.oracle)
        widths = {
            id(loop): min(_width(loop, self.unit), ceil(max(leaf.trips[loop.counter] for leaf in leaves(loop.body))))
            for loop, _ in loops(layout.tree)
        }
        memory, _, columns = self._memory(layout, widths)
        return memory, columns

    def _memory(self, layout: Layout, widths: dict[int, int]) -> tuple[float, tuple[float, ...], float]:
        costs, levels = self.costs, self.memory.cycles(layout.tree, widths, layout.buffers, self._is_boundary)
        # The levels work at the same time, though not perfectly.
        memory = max(levels) + costs.level_exposed_share * (sum(levels) - max(levels))
        steps = sum(_column_steps(leaf, path, widths, costs, self.sizes) for leaf, path in paths(layout.tree) if path)
        return memory, levels, costs.column_step_cycles * steps

    def _is_boundary(self, leaf: Leaf) -> bool:
        """Returns whether the leaf is a small piece of its statement, whose data the rest brings into the caches."""
        return bool(leaf.instance) and leaf.weight < self.costs.boundary_piece_share * self.weights[leaf.statement]

    def _kernels(
        self, tree: Tree, above: Path, layout: Layout, widths: dict[int, int]
    ) -> Iterator[tuple[float, Answer]]:
        """Yields the cycles of all executions of each kernel, with the TAO's answer on it."""
        for node in tree:
            if isinstance(node, Loop) and not node.is_in_register_tile and not node.is_innermost:
                yield from self._kernels(node.body, (*above, node), layout, widths)
                continue
            trips: dict[Symbol, float] = {}
            rare: list[Leaf] = []
            below, inside = leaves([node]), list(loops([node]))
            overheads = (
                _remainder_overhead(loop, widths[id(loop)], self.unit) for loop, _ in inside if widths[id(loop)] > 1
            )
            overhead = prod(self.short_loop_penalty if factor == inf else factor for factor in overheads)
            code = self._skeleton((node,), len(above), layout, trips, rare)
            names = (leaf.name for leaf in below if leaf not in rare)
            answer = (
                self.kernel_cache.query(names, code, trips, self.unit)
                if self.kernel_cache
                else query(code, trips, self.unit)
            )
            executions = max(prod(leaf.trips[loop.counter] for loop in above) for leaf in below)
            entry = self.costs.tile_entry_cycles * len(below[0].tiles) * isinstance(node, Loop)
            entry += sum(
                _unequal_bounds_cycles(loop, path, widths, self.costs) for loop, path in inside if loop.is_innermost
            )
            yield executions * (answer.cycles * overhead + entry), answer
            for leaf in rare:
                answer = query((Block(leaf.body),), {}, self.unit)
                yield leaf.weight * answer.cycles, answer

    def _skeleton(self, tree: Tree, depth: int, layout: Layout, trips: dict[Symbol, float], rare: list[Leaf]) -> Code:
        """Returns the loops as the TAO would get them, but without their real bounds.

        It adds their trip counts to `trips`. Leaves that seldom run are left out, and are added to `rare`.
        """
        code: list[Block | For] = []
        for node in tree:
            if isinstance(node, Leaf):
                code.append(Block(node.body))
                continue
            below = leaves(node.body)
            most = max(below, key=lambda leaf: leaf.trips[node.counter])
            trips[node.counter] = most.trips[node.counter]
            ratio = self.costs.rare_statement_ratio
            usual = [leaf for leaf in below if leaf.trips[node.counter] * ratio > trips[node.counter]]
            rare += [leaf for leaf in below if leaf not in usual]
            kept = node.body if len(usual) == len(below) else prune(node.body, [leaf.name for leaf in usual])
            body = self._skeleton(kept, depth + 1, layout, trips, rare)
            known = most.constant_trips(node.counter)
            upper = poly(known - 1 if known else _UNKNOWN_BOUND)
            lanes, stable = lanes_of(node, self.unit), stable_at(layout, depth)
            code.append(For(node.counter, poly(0), upper, body, unroll=node.unroll, lanes=lanes, stable=stable))
        return tuple(code)


@lru_cache(maxsize=256)
def _streams(body: tuple[Instruction, ...], counter: Symbol) -> list[tuple[Element, Poly | None]]:
    """Returns one of each group of references that move with the counter through a user's array, with its stride."""
    groups = {(e.array, tuple(s.varying for s in e.subscripts)): e for e in reads(body) + writes(body)}
    return [(e, stride_along(e, counter)) for e in groups.values() if counter in symbols(e) and not e.array.owned]


def _column_steps(leaf: Leaf, path: Path, widths: dict[int, int], costs: Costs, sizes: Mapping[Symbol, int]) -> float:
    """Returns how often the innermost loop moves on to another row of one of the user's arrays, stores weighted."""
    inner = path[-1]
    if leaf.trips[inner.counter] <= costs.free_column_rows:
        return 0
    total = 0.0
    for element, stride in _streams(leaf.body, inner.counter):
        stride_bits = abs(stride.constant) * element.type.bits if stride is not None and stride.is_constant else inf
        # A stride that is not a constant counts as long, unless the sizes make the rows very short.
        if stride is not None and stride_bits == inf and stride.symbols() <= sizes.keys():
            estimated = abs(stride.evaluate(sizes)) * element.type.bits
            stride_bits = estimated if estimated <= 8 * costs.short_row_bytes else inf
        if stride_bits > 8 * costs.column_stride_bytes:
            rows = frozenset().union(*(subscript.symbols() for subscript in element.subscripts[:-1]))
            weight = leaf.weight * (costs.column_store_weight if element in writes(leaf.body) else 1)
            total += weight / prod(widths[id(loop)] for loop in path[:-1] if loop.counter not in rows)
    return total


def _unequal_bounds_cycles(loop: Loop, above: Path, widths: dict[int, int], costs: Costs) -> float:
    """Returns the overhead of a loop whose statements have different bounds.

    They share only the middle of the loop, and the rest runs in loops of its own.
    """
    below = leaves(loop.body)
    if len(below) == 1 or widths[id(loop)] == 1:
        return 0
    bounds = {
        frozenset(part for part in conjuncts(leaf.domain) if loop.counter in condition_symbols(part)) for leaf in below
    }
    executions = prod(below[0].trips[outer.counter] for outer in above)
    return (len(bounds) - 1) * costs.unequal_bounds_cycles * executions


def _is_too_wide(loop: Loop, unit: VectorUnit) -> bool:
    return max(leaf.trips[loop.counter] for leaf in leaves(loop.body)) < _width(loop, unit)


def _remainder_overhead(loop: Loop, width: int, unit: VectorUnit) -> float:
    """Returns the factor by which the iterations that fill no register tile slow a loop down.

    If r of n iterations are left over and cost as much as c iterations in full tiles, it is 1 + (c - r) / n. For an
    unknown trip count, r is the mean (width - 1) / 2. The factor is infinite if the loop is too short for its tile.
    """
    costs, below = unit.machine.costs, leaves(loop.body)
    leaf, lanes = max(below, key=lambda leaf: leaf.weight), width // loop.unroll
    trips, known = leaf.trips[loop.counter], leaf.constant_trips(loop.counter)
    body = [instruction for member in below for instruction in member.body]
    masked = lanes > 1 and ends_in_one_vector(body, loop.counter, lanes, unit, outer=not loop.is_innermost)
    if trips < width and not (masked and loop.unroll == 1):
        return inf
    tile = leaf.smallest_tile(loop.counter, leaf.trips)
    iterations_per_remainder = leaf.extent(loop.counter) if tile and tile[1] % width == 0 else trips
    left = known % width if known else min(trips, (width - 1) / 2)
    # The remainder's cost is counted in iterations of a full tile.
    if masked:
        rest = ceil(left / lanes) * lanes * costs.masked_remainder_ratio
        rest *= costs.unrolled_remainder_ratio if loop.unroll > 1 else 1
    else:
        unused_lanes = min(left, lanes / 2, costs.scalar_remainder_iterations) * (lanes - 1)
        rest = left * costs.scalar_remainder_ratio + unused_lanes * costs.unused_lane_weight
    return 1 + (rest - left) / iterations_per_remainder
