"""This module predicts the time of a finished version, or of the original nest, at any sizes.

The search's estimates assume long loops. These predictions count what the generated code really runs, remainder loops
and bounds included, and add the guard. With the counts of `pace.tao.execution`,

    compute = blocks + loop entries + terms of bounds + pointers set up + masked stores + walks down columns
    cycles  = guard + max(compute, memory) + overlap_exposed_share * min(compute, memory)

Each count has its weight in `pace.machine.costs`, which `python -m benchmarks.regret.fit` fits to measurements.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from math import prod
from typing import NamedTuple

from pace.ir.effects import in_order
from pace.ir.expr import Array, reads, writes
from pace.ir.loops import Code
from pace.ir.types import Symbol
from pace.machine.costs import Costs
from pace.pao.cost.estimate import Estimator
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree, leaves
from pace.tao.execution import Execution
from pace.tao.isa import VectorUnit
from pace.tao.lower import with_remainders

#: Each reference has the number of its leaf in the source, and the counters in each of its subscripts.
_Subscripts = frozenset[tuple[int, tuple[tuple[Symbol, ...], ...]]]


class Terms(NamedTuple):
    """These are the counts from which a time is predicted. The first six are those of `Counts`."""

    cycles: float
    entries: float
    terms: float
    streams: float
    masked_stores: float
    stalls: float
    #: These are the cycles of the search's model for waiting on memory, and for walks down columns.
    memory: float
    columns: float
    #: The guard is called, and tests so many arrays, rows of tables and elements. All are 0 for the original nest.
    calls: float = 0
    arrays: float = 0
    rows: float = 0
    elements: float = 0
    allocations: float = 0
    #: This tells whether the native compiler vectorized the original, whose loops then test their arrays on entry.
    is_native_vector: bool = False


def predicted_cycles(terms: Terms, costs: Costs) -> float:
    guard = costs.guard_call_cycles * terms.calls + costs.guard_array_cycles * terms.arrays
    guard += costs.guard_row_cycles * terms.rows + costs.guard_element_cycles * terms.elements
    guard += costs.allocation_cycles * terms.allocations
    blocks = terms.cycles - (1 - costs.stall_exposed_share) * terms.stalls
    if terms.calls:
        compute = costs.version_block_weight * blocks + costs.version_entry_cycles * terms.entries
        compute += costs.bound_term_cycles * terms.terms + costs.pointer_setup_cycles * terms.streams
        compute += costs.masked_store_cycles * terms.masked_stores
    elif terms.is_native_vector:
        compute = costs.native_vector_block_weight * blocks + costs.native_vector_entry_cycles * terms.entries
        compute += costs.native_test_cycles * terms.terms + costs.native_overlap_cycles * terms.streams
    else:
        compute = costs.native_block_weight * blocks + costs.native_entry_cycles * terms.entries
    compute += costs.column_weight * terms.columns
    memory = costs.memory_weight * terms.memory
    return costs.nest_cycles + guard + max(compute, memory) + costs.overlap_exposed_share * min(compute, memory)


def waiting_cycles(terms: Terms, costs: Costs) -> float:
    """Returns the part of the predicted time that goes to waiting for data."""
    return predicted_cycles(terms, costs) - predicted_cycles(terms._replace(memory=0, columns=0), costs)


class Predictor:
    """A predictor gives the terms of one schedule's code at any sizes."""

    def __init__(
        self,
        model: Model,
        schedule: Callable[[Model], Tree],
        code: Code,
        unit: VectorUnit,
        *,
        has_scratch: bool = False,
        native_lanes: Mapping[Symbol, int] | None = None,
    ) -> None:
        """`schedule` gives the code's tree at a model's sizes.

        The original nest has `native_lanes`, which are those of its `NativeSchedule`.
        """
        self.model, self.schedule, self.unit = model, schedule, unit
        self.has_scratch, self.native_lanes = has_scratch, native_lanes
        self._execution = Execution(with_remainders(code, unit), unit, native_lanes)
        self._per_instance: dict[Model, tuple[float, float]] = {}
        elements = [element for one in model.statements for element in reads(one.body) + writes(one.body)]
        self._arrays = {element.array for element in elements if element.array.base}
        tables = list(dict.fromkeys(one.array for one in elements if one.array.base and None in one.array.strides))
        scanned = [*model.nest.without_negative_zero, *(indices.array for indices in model.nest.index_ranges)]
        self._tables = [_subscripts(model, array, slice(0, -1)) for array in tables]
        self._scanned = [_subscripts(model, array, slice(None)) for array in scanned]
        #: A comparison asks for the terms of one shape several times in a row.
        self._latest: tuple[Model, Model | None, Terms] | None = None

    def terms(self, here: Model, similar: Model | None) -> Terms:
        """Returns the terms at the sizes of `here`.

        Memory time is costly to estimate, so it is scaled from a model with `similar` sizes. None means that the data
        fits in the first cache.
        """
        if self._latest is None or self._latest[:2] != (here, similar):
            self._latest = here, similar, self._counted(here, similar)
        return self._latest[2]

    def _counted(self, here: Model, similar: Model | None) -> Terms:
        counts = self._execution.counts(here.nest.size_estimates)
        (memory, columns), scale = (self._memory(similar), instances(here)) if similar else ((0, 0), 0)
        memory, columns = memory * scale, columns * scale
        if self.native_lanes is not None:
            if self.unit.target.reassociates:
                saved = counts.stalls * (1 - self.unit.machine.costs.reassociated_stall_share)
                counts = counts._replace(cycles=counts.cycles - saved, stalls=counts.stalls - saved)
            return Terms(*counts, memory, columns, is_native_vector=bool(self.native_lanes))
        rows, elements = (sum(_touched(here, one) for one in arrays) for arrays in (self._tables, self._scanned))
        allocations = self.has_scratch + bool(self._tables)
        return Terms(*counts, memory, columns, 1, len(self._arrays), rows, elements, allocations)

    def _memory(self, model: Model) -> tuple[float, float]:
        if model not in self._per_instance:
            memory, columns = Estimator(model, self.unit).memory_cycles(self.schedule(model))
            self._per_instance[model] = memory / instances(model), columns / instances(model)
        return self._per_instance[model]


@lru_cache(maxsize=2)
def instances(model: Model) -> float:
    return sum(leaf.weight for leaf in leaves(model.source))


def _subscripts(model: Model, array: Array, dimensions: slice) -> _Subscripts:
    """Returns the counters in these subscripts of each reference to the array."""
    return frozenset(
        (number, tuple(tuple(in_order(one.symbols() & leaf.trips.keys())) for one in element.subscripts[dimensions]))
        for number, leaf in enumerate(leaves(model.source))
        for element in reads(leaf.body) + writes(leaf.body)
        if element.array is array
    )


@lru_cache(maxsize=16)
def _touched(model: Model, references: _Subscripts) -> float:
    """Returns about how many values the subscripts take."""
    placed, most = leaves(model.source), 0.0
    for number, subscripts in references:
        trips = placed[number].trips
        most = max(most, prod([sum(map(trips.__getitem__, counters)) or 1 for counters in subscripts]))
    return most
