"""This module decides what the learned models may choose for a nest, and records what they chose."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pace.compiler.job import Job, Provenance
from pace.ir.nest import Nest
from pace.ir.source import Declined
from pace.learn.predict.domain import Platform, platform_of
from pace.pao.model.isl import quota
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import has_threads
from pace.pao.options import NestOptions
from pace.pao.pipeline import Decision
from pace.pao.search.biases import HOT
from pace.pao.search.choose import SEARCH_QUOTA
from pace.tao.isa import default_name, narrower_unit, vector_unit

if TYPE_CHECKING:
    from pace.learn.predict.models import Models
    from pace.learn.predict.ranker import LearnedRanker, RankedCandidate

#: A tuner is given this many of the models' candidates to try first.
_CANDIDATES = 4


def platform_of_job(job: Job) -> Platform:
    return platform_of(job.target, job.machine, default_name(job.target, job.machine))


class LearnedChoices:
    """This is the part that the learned models play in the compile of one nest."""

    def __init__(self, job: Job, options: NestOptions, models: Models | None) -> None:
        self._job, self._options = job, options
        self._ranker: LearnedRanker | None = None
        self._seconds: tuple[float, ...] = ()
        #: The models, unless they are not to be asked at all, and the decisions that are theirs.
        self._models: Models | None = None
        self._decides = frozenset[str]()
        #: Why they decide nothing although the user could expect them to, or "".
        self._fallback_reason = ""
        if not (models and job.models):
            return
        self._platform = platform = platform_of_job(job)
        self._narrower = narrower_unit(vector_unit(platform.isa, job.target, job.machine))
        if options.unit.name != platform.isa and options.unit != self._narrower:
            self._fallback_reason = "the learned one was not trained on the vectors that the plan asks for"
        elif not models.knows_platform(platform):
            self._fallback_reason = "this machine or compiler is unlike those that the learned one was trained on"
        else:
            self._decides = models.can_decide() if job.models.is_demanded else models.wins_on(platform)
            if not self._decides - {"trips"}:
                self._fallback_reason = "the learned one is not known to win on this machine"
            elif job.models.is_shipped and not job.models.is_demanded and (options.share or 0) < HOT:
                self._decides = frozenset()
                self._fallback_reason = "the learned one repays its compile time only where a profile shows a hot nest"
            # Models that decide nothing can still suggest candidates to a tuner.
            self._models = models if not self._fallback_reason or job.profile or job.online else None

    def start(self, model: Model) -> LearnedRanker | None:
        """Returns the ranker to hand to the PAO, or None if the analytical model makes every choice."""
        if not self._models:
            return None
        from pace.learn.predict.ranker import LearnedRanker  # A build without learned models saves this import.

        options = self._options
        narrower = self._narrower if options.plan.isa == "auto" else None
        with quota("the search for a schedule", SEARCH_QUOTA):
            self._ranker = LearnedRanker(self._models, self._decides, model, options, narrower)
        if self._decides and not self._ranker.knows_nest:
            self._fallback_reason = "this nest is unlike those that the learned one was trained on"
        return self._ranker

    @property
    def changed_the_schedule(self) -> bool:
        return bool(self._ranker and (self._ranker.made.get("schedule") or self._ranker.made.get("sizes")))

    def switch_off(self) -> None:
        """Forgets the models' choices, and leaves all further ones to the analytical model."""
        self._models, self._ranker, self._seconds = None, None, ()

    def predict(self, decision: Decision) -> list[RankedCandidate]:
        """Predicts the decision's time if a report wants it, and returns what a tuner should try after it."""
        job, ranker, variant = self._job, self._ranker, decision.variant
        if ranker:
            with suppress(Declined), quota("the learned model's options", SEARCH_QUOTA):
                candidates = ranker.next_candidates(variant, _CANDIDATES) if job.online or job.profile else []
                if job.thorough and ranker.models.was_tested_on(self._platform) and not has_threads(decision.tree):
                    self._seconds = ranker.seconds(variant)
                return candidates
        return []

    def provenance(self, nest: Nest) -> Provenance:
        made = self._ranker.made if self._ranker else {}
        sizes = sorted((symbol.name, value) for symbol, value in nest.size_estimates.items()) if self._seconds else ()
        return Provenance(tuple(made.items()), self._fallback_reason, self._seconds, tuple(sizes))
