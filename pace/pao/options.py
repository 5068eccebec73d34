"""What a learned model may choose from. Timings for its training are taken of just these."""

from __future__ import annotations

from pace.pao.knobs import knobs_of, resizings, retuned
from pace.pao.model import Model
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.rivals import rivals
from pace.pao.transforms import apply
from pace.pao.tree import leaves
from pace.plan.model import Directive
from pace.tao.unit import VectorUnit

Directives = tuple[Directive, ...]

_RIVALS, _RESIZINGS = 7, 12
#: Each piece of a schedule makes it dearer to cost, so one in more pieces than this gets half as many options.
_FEW_PIECES = 6


def schedules(search: Search, winner: Candidate) -> list[Directives]:
    """The winner's first, unless it has no directives. The others may not be legal."""
    count = _RIVALS if len(winner.leaves) <= _FEW_PIECES else _RIVALS // 2
    return list(filter(None, [winner.directives, *rivals(search, winner, count)]))


def other_sizes(model: Model, unit: VectorUnit, directives: Directives) -> list[Directives]:
    """The schedule with other tiles or register tiles. They may not be legal."""
    tree = apply(model.source, directives)
    knobs, count = knobs_of(tree, unit), _RESIZINGS if len(leaves(tree)) <= _FEW_PIECES else _RESIZINGS // 2
    return [retuned(directives, knobs, values) for values in resizings(knobs, unit.registers)[:count]]
