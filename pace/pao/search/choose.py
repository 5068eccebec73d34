"""This module chooses a nest's schedule: the analytical model's winner, or what a ranker prefers to it."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from pace.ir.source import Declined
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.profitability import is_profitable
from pace.pao.model.isl import quota
from pace.pao.model.polyhedral import Model
from pace.pao.options import NestOptions
from pace.pao.search.biases import COLD, parallelized, search_under
from pace.pao.search.candidate import Candidate
from pace.pao.search.explore import Search
from pace.pao.search.ranking import Ranker
from pace.pao.search.skips import require_no_skipped_nest
from pace.pao.search.variants import Variant

#: A search may spend this many of isl's operations.
SEARCH_QUOTA = 30_000_000


class Chosen(NamedTuple):
    """This is the result of the search."""

    variant: Variant
    #: Whether the ranker expects it to beat the original, or None if no ranker was asked.
    is_profitable: bool | None = None


def choose(model: Model, options: NestOptions, ranker: Ranker | None) -> Chosen:
    """Searches for a schedule. Raises `Declined` if the search runs past its quota, or cannot keep a branch."""
    if options.may_keep:
        require_no_skipped_nest(model)
    estimator, bias = Estimator(model, options.unit), options.plan.search
    with quota("the search for a schedule", SEARCH_QUOTA):
        search, winner = search_under(model, estimator, bias, options.share, options.meter, is_quick=options.is_quick)
        directives = parallelized(model, estimator, winner) if options.threads else winner.directives
    analytical = Chosen(Variant(options.unit, directives))
    is_cold = options.share is not None and options.share < COLD
    if ranker and ranker.decides & {"schedule", "sizes"} and bias in ("auto", "eager") and not is_cold:
        with suppress(Declined), quota("the learned model's options", SEARCH_QUOTA):
            if ranked := _ranked(search, winner, analytical, options, ranker):
                return ranked
        ranker.made.clear()
    return analytical


def _ranked(
    search: Search, winner: Candidate, analytical: Chosen, options: NestOptions, ranker: Ranker
) -> Chosen | None:
    """Returns the ranker's choice, or None if that would lose the threads of the analytical one.

    A ranker compares schedules on one thread, so it cannot tell what the threads are worth.
    """
    model, needs_threads = search.model, analytical.variant.directives != winner.directives
    gains = is_profitable(baseline_cost(model, options.unit), search.estimate(winner))
    found = ranker.choose(search, winner, is_profitable=gains, may_keep=options.may_keep and not needs_threads)
    if found is None:
        return analytical._replace(is_profitable=False)
    if not options.threads:
        return Chosen(found, True)
    shared = parallelized(model, Estimator(model, found.unit), Candidate(model.source, 0).then(*found.directives))
    return Chosen(Variant(found.unit, shared), True) if shared != found.directives or not needs_threads else None
