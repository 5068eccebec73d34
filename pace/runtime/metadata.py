"""A `--pace-profile` build embeds what it knows of a nest as JSON, which the profiler and the tuner read.

Counts are for one instance of a statement, so that they can be scaled to the trips that a run has.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from math import inf, isfinite, prod
from typing import Any
from zlib import crc32

from pace.ir.expr import Array, Binary, Call, Element, evaluated, reads, writes
from pace.ir.nest import Nest, NestLoop, Statement, statements
from pace.ir.poly import Atom, Poly, floor, holds, maximum
from pace.ir.types import INDEX, Symbol
from pace.machine.model import Machine
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.memory import MemoryModel
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree
from pace.tao.isa import VectorUnit
from pace.toolchain.target import Target

#: Instances are counted at no more than this many points of each loop, and of a whole nest.
_POINTS, _ALL_POINTS = 8, 1000


def parameters_of(nest: Nest) -> dict[str, Symbol]:
    """Returns the nest's parameters by names that are the same in every compile of the nest."""
    named: dict[str, Symbol] = {}
    for symbol in (given.symbol for given in nest.inputs if given.symbol.type == INDEX):
        named[f"{symbol.name}#{len(named)}" if symbol.name in named else symbol.name] = symbol
    return named


def trips_of(nodes: Iterable[NestLoop | Statement], middles: Mapping[Atom, Poly]) -> Iterator[tuple[Symbol, Poly]]:
    """Yields each loop's trip count at the middle iteration of the loops outside it."""
    for loop in (node for node in nodes if isinstance(node, NestLoop)):
        lower, upper = loop.lower.substitute(middles), loop.upper.substitute(middles)
        yield loop.counter, maximum(upper - lower + 1, 0)
        yield from trips_of(loop.body, {**middles, loop.counter: floor(lower + upper, 2)})


def fingerprint(nest: Nest) -> str:
    """Returns a checksum that, unlike a nest's name, changes with its bounds, subscripts and types."""
    words = [f"{counter.name}:{trips}" for counter, trips in trips_of(nest.body, {})]
    for statement in statements(nest.body):
        words += [f"{e.array.name}{e.subscripts}{e.type.name}" for e in reads(statement.body) + writes(statement.body)]
    return f"{crc32(' '.join([nest.name, *words]).encode('utf-8', 'surrogatepass')):08x}"


def plan_digest(text: str) -> str:
    """Returns a checksum by which a tuner sees that a program was built with the plan that it is being timed for."""
    return f"{crc32(text.encode('utf-8', 'surrogatepass')):08x}"


def build_of(source: str, plan: str, target: Target) -> dict[str, Any]:
    """Returns what all nests of a file have in common."""
    rounding = {"contracts": target.contracts, "reassociates": target.reassociates}
    return {"source": source, "plan": plan_digest(plan), "compiler": target.compiler, **rounding}


def metadata_of(model: Model, unit: VectorUnit, tree: Tree) -> dict[str, Any]:
    """Returns the nest's place, loops and arrays, and the estimated costs of the original and of this schedule."""
    nest, trips = model.nest, dict(trips_of(model.nest.body, {}))
    numbers = {counter: number for number, counter in enumerate(trips)}
    counts = dict.fromkeys(model.statements, 0.0)
    points = min(_POINTS, max(1, int(_ALL_POINTS ** (1 / max(1, *(len(s.counters) for s in model.statements))))))
    _count(nest.body, dict(nest.size_estimates), 1, points, counts)
    arrays: dict[Array, list[dict[str, Any]]] = {}
    for element in (e for s in model.statements for e in reads(s.body) + writes(s.body) if e.array.base):
        if (reference := _reference(element, numbers)) not in arrays.setdefault(element.array, []):
            arrays[element.array].append(reference)
    instances = max(1, sum(counts.values()))
    trees = {"original": model.source, "fast": tree}
    costs = {path: _costs(model, unit, schedule, instances) for path, schedule in trees.items()}
    return {
        "name": nest.name,
        "function": nest.function,
        "file": nest.location.file,
        "line": nest.location.line,
        "end": max((s.location.line for s in model.statements if s.location.file == nest.location.file), default=0),
        "span": [nest.span.start, nest.span.end],
        "fingerprint": fingerprint(nest),
        "parameters": list(parameters_of(nest)),
        "loops": [counter.name for counter in trips],
        "statements": [
            {
                "loops": [numbers[counter] for counter in statement.counters],
                # Its instances for each point of the box that its trips span: less than 1 in a pyramid.
                "density": count
                / max(1, prod(trips[counter].evaluate(nest.size_estimates) for counter in statement.counters)),
                "operations": sum(isinstance(node, Binary | Call) for node in evaluated(statement.body)),
            }
            for statement, count in counts.items()
        ],
        "arrays": list(arrays.values()),
        "model": costs if all(isfinite(cost["compute"]) for cost in costs.values()) else None,
        "machine": machine_of(unit),
    }


def _count(
    nodes: Iterable[NestLoop | Statement],
    at: dict[Symbol, int],
    weight: float,
    points: int,
    counts: dict[Statement, float],
) -> None:
    for node in nodes:
        if isinstance(node, Statement):
            counts[node] += weight * holds(node.domain, at)
            continue
        lower, trips = node.lower.evaluate(at), (node.upper - node.lower).evaluate(at) + 1
        for part in range(parts := min(points, trips)):
            value = lower + (2 * part + 1) * trips // (2 * parts)
            _count(node.body, {**at, node.counter: value}, weight * trips / parts, points, counts)


def _reference(element: Element, numbers: Mapping[Symbol, int]) -> dict[str, Any]:
    moving = [sorted(numbers[s] for s in subscript.symbols() if s in numbers) for subscript in element.subscripts]
    return {"bytes": element.type.bits // 8, "subscripts": moving}


def _costs(model: Model, unit: VectorUnit, tree: Tree, instances: float) -> dict[str, Any]:
    """Returns a schedule's costs apart, by asking the memory model about machines on which one thing takes time."""
    estimator, machine = Estimator(model, unit), unit.machine
    whole = estimator.estimate(tree)

    def waiting(on: Machine) -> float:
        estimator.memory = MemoryModel(on, model.nest.size_estimates)
        return estimator.estimate(tree).memory / instances

    def moving(slow: int, with_latency: bool) -> Machine:
        rates = [1 if level == slow else inf for level in range(len(machine.caches) + 1)]
        caches = tuple(
            cache._replace(bytes_per_cycle=rate, latency_cycles=cache.latency_cycles * with_latency)
            for cache, rate in zip(machine.caches, rates, strict=False)
        )
        changed = machine._replace(caches=caches, memory_bytes_per_cycle=rates[-1])
        return changed if with_latency else changed._replace(memory_latency_cycles=0, tlb_pages=1 << 50)

    return {
        "compute": whole.compute / instances,
        "is_chained": bool(
            whole.dominant_kernel and whole.dominant_kernel.body.recurrence > whole.dominant_kernel.body.throughput
        ),
        "waiting": waiting(moving(-1, True)),
        "traffic": [waiting(moving(level + 1, False)) for level in range(len(machine.caches))],
    }


def machine_of(unit: VectorUnit) -> dict[str, Any]:
    machine = unit.machine
    fused = 2 / machine.fused.issue_cycles if unit.target.contracts else 0
    peak = max(fused, 1 / machine.add.issue_cycles, 1 / machine.multiply.issue_cycles) * unit.bytes
    return {
        "source": machine.source,
        "line_bytes": machine.line_bytes,
        "capacities": [cache.capacity_bytes for cache in machine.caches],
        "bytes_per_cycle": [*(cache.bytes_per_cycle for cache in machine.caches[1:]), machine.memory_bytes_per_cycle],
        "peaks": {"double": peak / 8, "float": peak / 4},
        "cores": machine.cores,
        "registers": unit.registers,
    }
