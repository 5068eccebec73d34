"""This module proposes schedules for small and thin shapes, by repeating a cheaper search at such sizes.

Their data is used too few times to repay cache tiles or packing, so the search chooses only loop orders and register
tiles.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pace.ir.poly import holds
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.extents import Extents
from pace.pao.model.polyhedral import Model
from pace.pao.options import Meter
from pace.pao.search.candidate import Candidate, Effort
from pace.pao.search.explore import BUDGET, Search
from pace.pao.search.variants import Variant
from pace.tao.isa import VectorUnit, narrower_unit

#: These are the extents of every loop in medium and small shapes, and of the one short loop in thin ones. The search is
#: made for the first of each kind, and its result is judged at all of them.
MEDIUM, SMALL, THIN = (70, 37), (12, 6, 21), (3, 1)
#: Each of these searches may cost this many schedules before it makes only quick choices.
_BUDGET = 120


class Proposal(NamedTuple):
    """A proposal is the schedule that the search found best for one kind of shape."""

    name: str
    #: These are the nest's models at shapes of that kind.
    models: list[Model]
    variant: Variant


def typical_shapes(extents: Extents) -> Iterator[tuple[str, list[Model]]]:
    """Yields each kind of shape with its name: medium, small, and thin in one long loop alone."""
    usual = [axis.estimate for axis in extents.axes]
    sides = {"medium": MEDIUM, "small": SMALL}
    kinds = {name: [[min(extent, side) for extent in usual] for side in sides[name]] for name in sides}
    if len(usual) > 2:
        kinds["small"] += [
            [one if at == long else THIN[0] for at, one in enumerate(usual)] for long in range(len(usual))
        ]
    for at, axis in enumerate(extents.axes):
        if len(usual) > 1 and axis.estimate > SMALL[0]:
            kinds[f"thin_{axis.name.replace('.', '_')}"[:64]] = [[*usual[:at], one, *usual[at + 1 :]] for one in THIN]
    for name, shapes in kinds.items():
        sizes = (extents.sizes_at(shape) for shape in shapes if shape != usual)
        if models := [extents.model.at(one) for one in sizes if holds(extents.model.context, one)]:
            yield name, models


def propose(name: str, models: list[Model], unit: VectorUnit, meter: Meter | None = None) -> Proposal:
    """Searches at the first model's sizes, for a nest whose default version has this unit.

    Short loops leave most of an AVX-512 vector empty, so the search is for AVX2 except at the medium shape. A portable
    build keeps to AVX2, whose version serves wider CPUs too. The result has yet to pass the checker.
    """
    model, narrow = models[0], narrower_unit(unit) or unit
    wide = narrow if unit.extra_features else unit
    estimator = Estimator(model, wide if name == "medium" else narrow)
    estimator.count = BUDGET - _BUDGET
    search, unit = Search(model, estimator, meter), estimator.unit
    found = search.best(Candidate(model.source, 0), Effort.POINT)
    if unit != wide and name != "small":
        cycles = Estimator(model, wide).estimate(found.tree).cycles * unit.machine.costs.least_wide_gain
        unit = wide if cycles < search.cycles(found) else unit
    return Proposal(name, models, Variant(unit, found.directives))
