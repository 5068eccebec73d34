"""Which schedule a nest gets: the plan's, the analytical model's, or what a learned model prefers to that."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from pace.ir.source import Declined
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.profitability import is_profitable
from pace.pao.model.isl import quota
from pace.pao.model.polyhedral import Model
from pace.pao.search.biases import COLD, search_under, threaded
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.variants import Variant

if TYPE_CHECKING:
    from pace.learn.predict.ranker import Ranker

SEARCH_QUOTA = 30_000_000


class Chosen(NamedTuple):
    variant: Variant
    #: Whether a learned model expects it to beat the original, or None if none was asked.
    is_profitable: bool | None = None


class Wishes(NamedTuple):
    style: str
    threads: bool
    #: The nest's share of a profile's time, if there is a profile.
    share: float | None
    #: Whether the original nest is among the options.
    may_keep: bool


def choose(model: Model, estimator: Estimator, wishes: Wishes, advisor: Ranker | None) -> Chosen:
    """Raises `Declined`."""
    with quota("the search for a schedule", SEARCH_QUOTA):
        search, winner = search_under(model, estimator, wishes.style, wishes.share)
        directives = threaded(model, estimator, winner) if wishes.threads else winner.directives
    usual = Chosen(Variant(estimator.unit, directives))
    is_cold = wishes.share is not None and wishes.share < COLD
    if advisor and advisor.decides & {"schedule", "sizes"} and wishes.style in ("auto", "eager") and not is_cold:
        with suppress(Declined), quota("the learned model's options", SEARCH_QUOTA):
            if advised := _advised(search, winner, usual, wishes, advisor):
                return advised
        advisor.made.clear()
    return usual


def _advised(search: Search, winner: Candidate, usual: Chosen, wishes: Wishes, advisor: Ranker) -> Chosen | None:
    """The models rank schedules for one thread, so they may not take away the threads that the usual one has."""
    model, needs_threads = search.model, usual.variant.directives != winner.directives
    verdict = is_profitable(baseline_cost(model, advisor.unit), search.estimate(winner))
    found = advisor.choose(search, winner, pays=verdict, may_keep=wishes.may_keep and not needs_threads)
    if found is None:
        return usual._replace(is_profitable=False)
    if not wishes.threads:
        return Chosen(found, True)
    shared = threaded(model, Estimator(model, found.unit), Candidate(model.source, 0).then(*found.directives))
    return Chosen(Variant(found.unit, shared), True) if shared != found.directives or not needs_threads else None
