"""Profit: the cycles that a schedule would take at the sample sizes. The TAO costs its innermost loops."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, prod

from pace.ir.expr import Array
from pace.ir.loops import Code, For, Run
from pace.ir.poly import poly
from pace.ir.types import Symbol
from pace.pao.layout import Guesses, Layout, lay_out
from pace.pao.memory_model import MemoryModel
from pace.pao.model import Model
from pace.pao.transforms.select import Inapplicable
from pace.pao.tree import Leaf, Loop, Path, Tree, leaves, loops, prune
from pace.tao.query import Answer, query
from pace.tao.unit import VectorUnit
from pace.tao.vectors import Unvectorizable, natural_lanes

_UNKNOWN_BOUND = Symbol("bound")
#: How much slower than in a full register tile the iterations run that are left over.
_EDGE_SLOWDOWN = 3
#: Entering a loop whose bounds take minima and maxima, and the first touch of a byte of fresh memory.
_TILE_ENTRY_CYCLES = 4
_FRESH_BYTE_CYCLES = 0.5


@dataclass(frozen=True, slots=True)
class Estimate:
    compute: float
    memory: float
    #: The TAO's answer on the loops in which most time goes.
    hottest: Answer | None = None

    @property
    def cycles(self) -> float:
        return max(self.compute, self.memory) + 0.35 * min(self.compute, self.memory)


def lanes_of(loop: Loop, unit: VectorUnit) -> int:
    if not loop.vector:
        return 1
    return min(natural_lanes(leaf.body, loop.counter, unit) for leaf in leaves(loop.body))


def stable_at(layout: Layout, depth: int) -> frozenset[Array]:
    return frozenset(view for view, settled_from in layout.views.items() if settled_from <= depth)


class Estimator:
    def __init__(self, model: Model, unit: VectorUnit) -> None:
        self.unit, self.sample = unit, model.nest.sample
        self.memory = MemoryModel(unit.machine, self.sample)
        self.guesses = Guesses()
        #: How many schedules have been costed: the search's budget counts these.
        self.count = 0

    def estimate(self, tree: Tree) -> Estimate:
        self.count += 1
        try:
            return self.of_layout(lay_out(tree, self.guesses))
        except (Inapplicable, Unvectorizable):
            return Estimate(inf, inf)

    def of_layout(self, layout: Layout) -> Estimate:
        """Raises `Unvectorizable`."""
        widths = {id(loop): loop.unroll * lanes_of(loop, self.unit) for loop, _ in loops(layout.tree)}
        kernels = list(self._kernels(layout.tree, (), layout, widths))
        scratch = sum(
            buffer.elements.evaluate(self.sample) * buffer.array.element.bits / 8 for buffer in layout.buffers
        )
        memory = self.memory.cycles(layout.tree, widths, layout.buffers)
        fresh = _FRESH_BYTE_CYCLES * max(0, scratch - self.unit.machine.caches[-1].capacity_bytes / 4)
        hottest = max(kernels, key=lambda kernel: kernel[0])[1] if kernels else None
        return Estimate(sum(cycles for cycles, _ in kernels) + fresh, memory, hottest)

    def _kernels(
        self, tree: Tree, above: Path, layout: Layout, widths: dict[int, int]
    ) -> Iterator[tuple[float, Answer]]:
        """A kernel is a lane loop, an innermost loop or a lone leaf."""
        for node in tree:
            if isinstance(node, Loop) and not node.has_lanes and not node.is_innermost:
                yield from self._kernels(node.body, (*above, node), layout, widths)
                continue
            trips: dict[Symbol, float] = {}
            seldom: list[Leaf] = []
            code = self._sketch((node,), len(above), layout, trips, seldom)
            answer = query(code, trips, self.unit)
            runs = max(prod(leaf.trips[loop.counter] for loop in above) for leaf in leaves([node]))
            waste = prod(_waste(loop, widths[id(loop)]) for loop, _ in loops([node]) if widths[id(loop)] > 1)
            entry = _TILE_ENTRY_CYCLES * len(leaves([node])[0].tiles) * isinstance(node, Loop)
            yield runs * (answer.cycles * waste + entry), answer
            for leaf in seldom:
                answer = query((Run(leaf.body),), {}, self.unit)
                yield leaf.weight * answer.cycles, answer

    def _sketch(self, tree: Tree, depth: int, layout: Layout, trips: dict[Symbol, float], seldom: list[Leaf]) -> Code:
        """Loops as the TAO would get them, without their real bounds. Leaves that seldom run are set aside."""
        code: list[Run | For] = []
        for node in tree:
            if isinstance(node, Leaf):
                code.append(Run(node.body))
                continue
            below = leaves(node.body)
            most = max(below, key=lambda leaf: leaf.trips[node.counter])
            trips[node.counter] = most.trips[node.counter]
            usual = [leaf for leaf in below if leaf.trips[node.counter] * 4 > trips[node.counter]]
            seldom += [leaf for leaf in below if leaf not in usual]
            body = self._sketch(prune(node.body, [leaf.name for leaf in usual]), depth + 1, layout, trips, seldom)
            known = most.constant_trips(node.counter)
            upper = poly(known - 1 if known else _UNKNOWN_BOUND)
            lanes, stable = lanes_of(node, self.unit), stable_at(layout, depth)
            code.append(For(node.counter, poly(0), upper, body, unroll=node.unroll, lanes=lanes, stable=stable))
        return tuple(code)


def _waste(loop: Loop, width: int) -> float:
    """The factor by which the iterations that fill no register tile slow a loop down."""
    leaf = max(leaves(loop.body), key=lambda leaf: leaf.weight)
    trips, known = leaf.trips[loop.counter], leaf.constant_trips(loop.counter)
    if trips < width:
        return inf
    tile = leaf.smallest_tile(loop.counter, leaf.trips)
    stretch = leaf.extent(loop.counter) if tile and tile[1] % width == 0 else trips
    left = known % width if known else (width - 1) / 2
    return 1 + (_EDGE_SLOWDOWN - 1) * left / stretch
