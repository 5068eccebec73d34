"""This module derives a schedule for AVX2 from one for AVX-512, so that a portable binary gains on both.

It is the same schedule with the register tile that suits half as many registers. No search is repeated, and a plan
that gives the one gives the other.
"""

from __future__ import annotations

from contextlib import suppress

from pace.pao.cost.estimate import Estimator
from pace.pao.model.legality import find_violation, is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Tree
from pace.pao.search.tunables import retuned, scaled, tunables_of
from pace.pao.search.variants import Variant
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import Directive
from pace.tao.isa import narrower_unit
from pace.tao.vectors import Unvectorizable

#: The jammed copies and the vectors of a register tile are multiplied by each of these pairs.
_FACTORS = ((1, 1), (1, 0.5), (0.5, 1), (0.67, 0.75), (0.5, 0.5))


def avx2_variant(model: Model, wide: Variant, baseline_cycles: float) -> Variant | None:
    """Returns the cheapest legal variant for AVX2.

    The result is None if every CPU that the flags allow runs the given variant, or if nothing would beat the original.
    """
    unit = narrower_unit(wide.unit)
    if unit is None or not wide.unit.extra_features:
        return None
    tunables = tunables_of(apply(model.source, wide.directives), wide.unit)
    is_vector = {number: tunable.least == 1 for number, tunable in enumerate(tunables) if tunable.kind == "unroll"}
    tunables = [
        tunable._replace(step=max(2, tunable.step // 2)) if is_vector.get(n) else tunable
        for n, tunable in enumerate(tunables)
    ]
    sizes = (
        scaled(tunables, {n: pair[vector] for n, vector in is_vector.items()}, unit.registers) for pair in _FACTORS
    )
    estimator, cycles = Estimator(model, unit), dict[tuple[Directive, ...], float]()
    for directives in dict.fromkeys(
        (*(retuned(wide.directives, tunables, one) for one in sizes if one), wide.directives)
    ):
        with suppress(Inapplicable, Unvectorizable):
            cycles[directives] = estimator.estimate(apply(model.source, directives)).cycles
    for directives in sorted(cycles, key=cycles.__getitem__):
        if cycles[directives] * unit.machine.costs.least_portable_gain > baseline_cycles:
            break
        # The checker has passed the given schedule already, and that holds for vectors of any width.
        if directives == wide.directives or _is_legal(model, apply(model.source, directives)):
            return Variant(unit, directives)
    return None


def _is_legal(model: Model, tree: Tree) -> bool:
    return not find_violation(model, tree) and is_complete(model, tree)
