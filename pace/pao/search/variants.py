"""This module lists the variants among which a learned model may choose. Training measures exactly these."""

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

#: These values of the plan's `native` setting change a time by more than noise does.
NATIVES = ("unroll", "schedule", "addresses")
_RUNNERS_UP, _NARROWED, _RESIZINGS = 6, 3, 10
#: Each piece of a schedule makes it slower to cost, so one in more pieces than this gets half as many options.
_FEW_PIECES = 6


class Variant(NamedTuple):
    """A variant is a schedule, given by its directives, with the vector unit that it is compiled for."""

    unit: VectorUnit
    directives: tuple[Directive, ...]


def schedules(search: Search, winner: Candidate, narrower: VectorUnit | None) -> list[Variant]:
    """Returns the winner, unless it has no directives, and then its runners-up, which may be illegal.

    The first few come with `narrower` vectors too, which cross fewer cache lines. Packed operands gain nothing by that.
    """
    count = _RUNNERS_UP if len(winner.leaves) <= _FEW_PIECES else _RUNNERS_UP // 2
    found = list(filter(None, [winner.directives, *runners_up(search, winner, count)]))
    verbs = ({directive.verb for directive in directives} for directives in found)
    unpacked = [one for one, used in zip(found, verbs, strict=True) if "vectorize" in used and "pack" not in used]
    narrowed = [Variant(narrower, one) for one in unpacked[:_NARROWED]] if narrower else []
    return [*(Variant(search.estimator.unit, one) for one in found), *narrowed]


def other_sizes(model: Model, variant: Variant) -> list[Variant]:
    """Returns the schedule with other tile sizes or unroll factors. The results may be illegal."""
    unit, directives = variant
    tree = apply(model.source, directives)
    tunables, count = tunables_of(tree, unit), _RESIZINGS if len(leaves(tree)) <= _FEW_PIECES else _RESIZINGS // 2
    resized = resizings(tunables, unit.registers)[:count]
    return [Variant(unit, retuned(directives, tunables, values)) for values in resized]
