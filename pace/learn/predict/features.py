"""This module extracts the features that a learned model sees of a schedule.

Amounts are logarithms to base 2, and most are for one statement instance. Stored models and timings name these
features, so a name keeps its meaning. A feature that is 0 may be left out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isfinite, log2, prod

from pace.ir.expr import Binary, Call, Element, IfThen, Select, evaluated, reads, symbols, writes
from pace.ir.types import Float, Symbol
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimate, Estimator, KernelCache, lanes_of
from pace.pao.cost.memory import Footprint, MemoryModel
from pace.pao.model.legality import coupled
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, leaves, loops, paths
from pace.pao.search.tiles import last_cache_share
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import Directive
from pace.tao.isa import VectorUnit
from pace.tao.memory import stride_along
from pace.tao.query import BodyCost

_Pairs = Iterator[tuple[str, float]]
#: So many innermost loops are described one by one.
_LEVELS = 4
_SHORT_LOOP_PENALTY = 4
_MOVES = ("load", "store", "shuffle")


def _log(amount: float) -> float:
    return log2(max(amount, 2**-10))


class FeatureExtractor:
    """A feature extractor describes the schedules of one nest at its estimated sizes."""

    def __init__(self, model: Model, unit: VectorUnit, kernel_cache: KernelCache | None = None) -> None:
        """Prepares for any schedule or, given a cache, only for the original nest and that cache's one schedule."""
        self.model, self.unit = model, unit
        self.estimator = Estimator(model, unit, short_loop_penalty=_SHORT_LOOP_PENALTY, kernel_cache=kernel_cache)
        self.baseline = baseline_cost(model, unit)
        self.instances = sum(leaf.weight for leaf in leaves(model.source))
        self.of_nest = dict(self._nest())

    def features(self, directives: Sequence[Directive] | None) -> dict[str, float] | None:
        """Returns the features of a schedule, or of the original nest if `directives` is None.

        The result is None if the directives do not apply.
        """
        try:
            tree = apply(self.model.source, directives or ())
        except Inapplicable:
            return None
        estimate = self.baseline if directives is None else self.estimator.estimate(tree)
        if not isfinite(estimate.cycles):
            return None
        verbs = Counter(f"directives.{one.verb}" for one in directives or () if one.verb != "parallel")
        found = {**self.of_nest, "original": directives is None, **verbs, **dict(self._costs(estimate))}
        found |= self._schedule(tree)
        if estimate.dominant_kernel and directives:
            operations, width = (
                estimate.dominant_kernel.body.operations,
                found.get("tile.size", 0) + found.get("tile.lanes", 0),
            )
            amounts = {"all": sum(operations.values())} | {kind: operations.get(kind, 0) for kind in _MOVES}
            found |= {f"each.{kind}": _log(amount) - width for kind, amount in amounts.items()}
        return {name: round(float(value), 3) for name, value in found.items() if value}

    def _nest(self) -> _Pairs:
        model, unit, machine = self.model, self.unit, self.unit.machine
        placed = leaves(model.source)
        hot = max(placed, key=lambda leaf: leaf.weight)
        nodes, counters = list(evaluated(hot.body)), hot.statement.counters
        elements = [element for element in reads(hot.body) + writes(hot.body) if element.array.base]
        data = self.estimator.memory.footprint(placed, {})
        operations = Counter(node.op for node in nodes if isinstance(node, Binary))
        yield "machine.vector_bytes", _log(unit.bytes)
        yield "machine.registers", unit.registers
        yield "machine.first_cache", _log(machine.caches[0].capacity_bytes)
        yield "machine.second_cache", _log(machine.caches[1].capacity_bytes)
        yield "machine.last_cache", _log(machine.caches[-1].capacity_bytes)
        yield "machine.memory_rate", _log(machine.memory_bytes_per_cycle)
        yield "target.contracts", unit.target.contracts
        yield "target.vectorizes", unit.target.vectorizes
        yield "target.clang", unit.target.compiler == "clang"
        yield "nest.instances", _log(self.instances)
        yield "nest.depth", len(counters)
        yield "nest.statements", len(placed)
        yield "nest.hot_share", hot.weight / self.instances
        yield "nest.shortest_loop", _log(min(hot.trips.values(), default=1))
        yield "nest.triangular", any(coupled(hot, c, [o for o in counters if o is not c]) for c in counters)
        yield "nest.sum_loops", sum(all(c not in symbols(store) for store in writes(hot.body)) for c in counters)
        yield "nest.additions", _log(1 + operations["+"] + operations["-"])
        yield "nest.multiplications", _log(1 + operations["*"])
        yield "nest.divisions", _log(1 + operations["/"] + sum(isinstance(node, Call) for node in nodes))
        yield "nest.branches", sum(isinstance(node, Select | IfThen) for node in (*nodes, *hot.body))
        yield "nest.references", _log(1 + len(elements))
        yield "nest.arrays", len({element.array for element in elements})
        yield "nest.element_bytes", _log(min((element.type.bits / 8 for element in elements), default=8))
        yield "nest.real", any(isinstance(element.type, Float) for element in elements)
        yield "nest.reuse", _log(self.instances / max(data.bytes, 1))
        yield "nest.data_in_first", _log(data.bytes / machine.caches[0].capacity_bytes)
        yield "nest.data_in_last", _log(data.bytes / last_cache_share(machine))
        yield "nest.native_cycles", _log(self.baseline.cycles / self.instances)

    def _costs(self, estimate: Estimate) -> _Pairs:
        first, second, *further, pages = estimate.levels
        yield "cost.total", _log(estimate.cycles)
        yield "cost.cycles", _log(estimate.cycles / self.instances)
        yield "cost.compute", _log(estimate.compute / self.instances)
        yield "cost.memory", _log(estimate.memory / self.instances)
        yield "cost.balance", _log(estimate.memory / max(estimate.compute, 1))
        yield "cost.gain", _log(self.baseline.cycles / max(estimate.cycles, 1))
        shares = {"first": first, "second": second, "last": sum(further), "pages": pages}
        for name, cycles in (shares | {"jumps": estimate.column_cycles, "hottest": estimate.kernel_cycles}).items():
            yield f"share.{name}", cycles / max(estimate.cycles, 1)
        yield from _body(estimate.dominant_kernel.body, self.unit) if estimate.dominant_kernel else ()

    def _schedule(self, tree: Tree) -> dict[str, float]:
        hot, path = max(paths(tree), key=lambda placed: placed[0].weight)
        placed, every = list(paths(tree)), [loop for loop, _ in loops(tree)]
        total = sum(leaf.weight for leaf, _ in placed)
        widths = {loop.counter: loop.unroll * lanes_of(loop, self.unit) for loop in path}
        found = {
            "schedule.leaves": _log(len(placed)),
            "schedule.loops": _log(1 + len(every)),
            "schedule.depth": len(path),
            "schedule.hot_share": hot.weight / total,
            "schedule.vector_share": sum(x.weight for x, above in placed if any(o.vector for o in above)) / total,
            "schedule.packs": sum(len(loop.packs) for loop in path),
            "schedule.tiles": len(hot.tiles),
            "schedule.fused": len(path[-1].body) if path else 0,
            "schedule.skewed": sum(len(value.symbols()) > 1 for value in hot.instance),
        }
        if path:
            found |= dict(self._registers(hot, path)) | dict(_caches(self.estimator.memory, hot, path, widths))
        return found

    def _registers(self, hot: Leaf, path: Path) -> _Pairs:
        vector = next((loop for loop in path if loop.vector), None)
        jammed = [loop for loop in path if loop.unroll > 1 and not loop.vector]
        lanes = lanes_of(vector, self.unit) if vector else 1
        copies, vectors = prod(loop.unroll for loop in jammed), vector.unroll if vector else 1
        loads, stores = ([e for e in some(hot.body) if e.array.base] for some in (reads, writes))
        yield "tile.lanes", _log(lanes)
        yield "tile.vectors", _log(vectors)
        yield "tile.copies", _log(copies)
        yield "tile.size", _log(copies * vectors)
        yield "tile.vector_is_innermost", vector is path[-1]
        yield "tile.jam_sums", any(all(loop.counter not in symbols(e) for e in stores) for loop in jammed)
        yield "tile.keeps_sums", all(path[-1].counter not in symbols(e) for e in stores)
        for name, elements in (("loads", loads), ("stores", stores)):
            rows = {(e.array, e.subscripts[:-1]) for e in elements if path[-1].counter in symbols(e)}
            moved = (prod(o.unroll for o in jammed if any(o.counter in s.symbols() for s in row)) for _, row in rows)
            yield f"streams.{name}", _log(1 + sum(moved))
            yield f"streams.column_{name}", sum(_is_strided(e, path[-1:]) for e in elements)
            yield f"streams.strided_{name}", sum(_is_strided(e, [vector] if vector else []) for e in elements)
        if vector:
            moving = [e for e in loads if vector.counter in symbols(e)]
            yield "streams.shifted", _log(1 + len(moving) - len({(e.array, e.subscripts[:-1]) for e in moving}))
            yield "streams.broadcast", len(loads) - len(moving)
            yield "tile.along_vector", _log(hot.trips[vector.counter] / (lanes * vectors))
            yield "tile.vector_row", _log(lanes * vectors * min((e.type.bits for e in moving), default=64) / 8)
            yield "tile.along_jam", _log(prod(hot.trips[loop.counter] for loop in jammed) / copies)


def _body(body: BodyCost, unit: VectorUnit) -> _Pairs:
    size = max(1.0, sum(body.operations.values()))
    yield "body.size", _log(size)
    yield from ((f"body.{kind}", count / size) for kind, count in body.operations.items())
    yield "body.registers", body.registers / unit.registers
    yield "body.spills", body.spills
    yield "body.rate", size / max(body.throughput, 0.1)
    yield "body.path", _log(body.critical_path / max(body.throughput, 0.1))
    yield "body.recurrence", min(body.recurrence / max(body.throughput, 0.1), 16)
    yield "body.overhead", body.vector_overhead


def _is_strided(element: Element, along: Sequence[Loop]) -> bool:
    strides = (stride_along(element, loop.counter) for loop in along)
    return any(stride is None or not stride.is_constant or abs(stride.constant) > 1 for stride in strides)


def _caches(memory: MemoryModel, hot: Leaf, path: Path, widths: dict[Symbol, int]) -> _Pairs:
    """Yields what the innermost loops touch, from the inside out, and what one cache tile does."""
    machine = memory.machine

    def inside(depth: int) -> Footprint:
        return memory.footprint(leaves(path[depth].body), {o.counter: widths[o.counter] for o in path[:depth]})

    for level, loop in enumerate(path[::-1][:_LEVELS], 1):
        touched = inside(len(path) - level)
        yield f"loop{level}.trips", _log(hot.trips[loop.counter] / widths[loop.counter])
        yield f"loop{level}.in_first", _log(touched.occupied_bytes / machine.caches[0].capacity_bytes)
        yield f"loop{level}.pages", _log(touched.pages)
    blocks = [at for at, loop in enumerate(path[:-1]) if loop.counter in hot.tiles and _is_block(hot, loop, widths)]
    block = inside(blocks[-1] + 1 if blocks else 0)
    work = prod(hot.trips[loop.counter] for loop in path[blocks[-1] + 1 if blocks else 0 :])
    yield "block.sides", len(blocks)
    yield "block.in_second", _log(block.bytes / machine.caches[1].capacity_bytes)
    yield "block.pages", _log(block.pages / machine.tlb_pages)
    yield "block.row_bytes", _log(block.bytes / max(block.segments, 1))
    yield "block.reuse", _log(work / max(block.bytes, 1))
    sides = [min(size, hot.extent(point)) for point, size in (hot.tiles[path[at].counter] for at in blocks)]
    yield from zip(("block.last_side", "block.middle_side", "block.first_side"), map(_log, sides[::-1]), strict=False)


def _is_block(hot: Leaf, loop: Loop, widths: dict[Symbol, int]) -> bool:
    """Tells whether a tile loop steps over cache tiles, and not over register tiles."""
    point, size = hot.tiles[loop.counter]
    return size > widths.get(point, 1)
