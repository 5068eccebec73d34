"""This module follows a plan's directives as far as they are legal."""

from __future__ import annotations

from collections.abc import Sequence

from pace.pao.cost.estimate import Estimator
from pace.pao.model.legality import find_violation
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import loops, paths
from pace.pao.storage.layout import ExactOracle, lay_out
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import Directive, Section, When
from pace.support.records import Frozen
from pace.tao.isa import VectorUnit
from pace.tao.vectors import Unvectorizable

MAX_DIRECTIVES = 200
_MAX_LEAVES, _MAX_DEPTH = 100, 20


class Refusal(Frozen, frozen=True):
    """A refusal names a directive, a condition or a version of a plan that is dropped, and says why."""

    directive: Directive | When | Section
    reason: str

    def __str__(self) -> str:
        """Returns the warning, from its line number on."""
        part = self.directive
        column, text = (1, f"version {part.name}") if isinstance(part, Section) else (part.column, str(part))
        return f"{part.line}:{column}: warning: refused '{text}': {self.reason}"


def follow(
    model: Model, directives: Sequence[Directive], unit: VectorUnit, threads: bool, refusals: list[Refusal]
) -> tuple[Directive, ...]:
    """Returns the directives that can be followed, and adds the others to `refusals`.

    A schedule may be illegal on its way, as between a fusion and its shift. If it ends so, the directive after which it
    was never legal again is dropped, and the rest are tried once more.
    """
    accepted = list(directives[:MAX_DIRECTIVES])
    refusals += [
        Refusal(d, f"a nest takes at most {MAX_DIRECTIVES} directives") for d in directives[MAX_DIRECTIVES:][:1]
    ]
    while accepted:
        culprit, reason = _first_inapplicable(model, accepted)
        if not reason:
            culprit, reason = len(accepted) - 1, reason_against(model, accepted, unit, threads)
            if not reason:
                break
            while culprit and (earlier := reason_against(model, accepted[:culprit], unit, threads)):
                culprit, reason = culprit - 1, earlier
        refusals.append(Refusal(accepted.pop(culprit), reason))
    return tuple(accepted)


def _first_inapplicable(model: Model, directives: Sequence[Directive]) -> tuple[int, str]:
    tree = model.source
    for number, directive in enumerate(directives):
        try:
            tree = apply(tree, [directive])
        except Inapplicable as error:
            return number, str(error)
        placed = list(paths(tree))
        if len(placed) > _MAX_LEAVES or max(len(path) for _, path in placed) > _MAX_DEPTH:
            return number, f"a schedule may have at most {_MAX_LEAVES} statements and {_MAX_DEPTH} levels of loops"
    return 0, ""


def reason_against(model: Model, directives: Sequence[Directive], unit: VectorUnit, threads: bool) -> str:
    """Returns why the schedule that these directives make cannot be used, or "" if it can."""
    try:
        tree = apply(model.source, directives)
        if not threads and any(loop.parallel for loop, _ in loops(tree)):
            return "threads need --pace-parallel, or an OpenMP loop under -fopenmp"
        if found := find_violation(model, tree):
            return found
        Estimator(model, unit).of_layout(lay_out(tree, ExactOracle(model)))
    except Inapplicable as error:
        return str(error)
    except Unvectorizable as error:
        return f"it cannot be vectorized, because {error}"
    return ""
