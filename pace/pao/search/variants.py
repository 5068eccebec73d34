"""What a learned model may choose from. Timings for its training are taken of just these."""

from __future__ import annotations

from typing import NamedTuple

from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import leaves
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.runners_up import runners_up
from pace.pao.search.tunables import resizings, retuned, tunables_of
from pace.pao.transforms import apply
from pace.plan.model import Directive
from pace.tao.isa import VectorUnit

#: The plan's `native` values that change a time by more than noise does.
NATIVES = ("unroll", "schedule", "addresses")
_RIVALS, _NARROWED, _RESIZINGS = 6, 3, 10
#: Each piece of a schedule makes it dearer to cost, so one in more pieces than this gets half as many options.
_FEW_PIECES = 6


class Variant(NamedTuple):
    unit: VectorUnit
    directives: tuple[Directive, ...]


def schedules(search: Search, winner: Candidate, narrower: VectorUnit | None) -> list[Variant]:
    """The winner's first, unless it has no directives. The others may not be legal.

    Narrower vectors straddle fewer cache lines, which is nothing to packed operands.
    """
    count = _RIVALS if len(winner.leaves) <= _FEW_PIECES else _RIVALS // 2
    found = list(filter(None, [winner.directives, *runners_up(search, winner, count)]))
    verbs = ({directive.verb for directive in directives} for directives in found)
    unpacked = [one for one, used in zip(found, verbs, strict=True) if "vectorize" in used and "pack" not in used]
    narrowed = [Variant(narrower, one) for one in unpacked[:_NARROWED]] if narrower else []
    return [*(Variant(search.estimator.unit, one) for one in found), *narrowed]


def other_sizes(model: Model, variant: Variant) -> list[Variant]:
    """The schedule with other tiles or register tiles. They may not be legal."""
    unit, directives = variant
    tree = apply(model.source, directives)
    knobs, count = tunables_of(tree, unit), _RESIZINGS if len(leaves(tree)) <= _FEW_PIECES else _RESIZINGS // 2
    return [Variant(unit, retuned(directives, knobs, values)) for values in resizings(knobs, unit.registers)[:count]]
