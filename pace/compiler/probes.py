"""This module gives a nest its probes under `--pace-profile`, with what the profiler and the tuner need to know."""

from __future__ import annotations

from collections.abc import Sequence

from pace.compiler.job import Job
from pace.compiler.learned import platform_of_job
from pace.ir.nest import Nest
from pace.learn.predict.features import FeatureExtractor
from pace.learn.predict.ranker import RankedCandidate
from pace.pao.codegen.assemble import only_probes
from pace.pao.cost.profitability import BreakEvenSizes
from pace.pao.model.isl import quota
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import has_threads
from pace.pao.options import NestOptions
from pace.pao.pipeline import CODE_QUOTA, MODEL_QUOTA, Decision
from pace.pao.search.biases import other_biases
from pace.pao.search.tunables import tunables_of
from pace.pao.search.variants import Variant
from pace.runtime.metadata import build_of, metadata_of
from pace.runtime.profile.instrument import ProfileProbes
from pace.tao.emit.site import FastPath
from pace.tao.isa import VectorUnit, available


def probes_for(model: Model, job: Job, decision: Decision, candidates: Sequence[RankedCandidate]) -> ProfileProbes:
    """Returns the probes of an optimized nest. `candidates` are what a learned model would try next."""
    with quota("code generation", CODE_QUOTA):
        return _probes(model, job, decision, candidates, "")


def probe_original(nest: Nest, job: Job, options: NestOptions, reason: str) -> FastPath:
    """Returns the C that observes a nest that is kept for this reason. Raises `Declined` if it cannot be modelled."""
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, job.target)
        unchanged = Decision(Variant(options.unit, ()), model.source, False, False, 1, 1, "auto", BreakEvenSizes())
        return only_probes(model, options, _probes(model, job, unchanged, (), reason))


def _probes(
    model: Model, job: Job, decision: Decision, candidates: Sequence[RankedCandidate], reason: str
) -> ProfileProbes:
    (unit, directives), tree = decision.variant, decision.tree
    metadata = {
        **build_of(job.source, job.plan_text, job.target),
        "platform": platform_of_job(job),
        **metadata_of(model, unit, tree),
        "status": "kept" if reason else "optimized",
        "reason": reason,
        "directives": list(map(str, directives)),
        "isa": unit.name,
        "isas": _other_wide_sets(unit),
        "native": decision.native,
        "has_threads": has_threads(tree),
        "gain": 1 if reason else min(decision.gain, 1e9) if decision.gain > 0 else 0,
        "knobs": tunables_of(tree, unit),
        "styles": other_biases(tree),
        "guesses": [(one.unit.name, list(map(str, one.directives)), *rest) for one, *rest in candidates],
        "features": FeatureExtractor(model, unit).features(None if reason else directives),
    }
    return ProfileProbes(model.nest, metadata, reason or "one of its loops would not run, or a size is out of range")


def _other_wide_sets(unit: VectorUnit) -> list[str]:
    """Returns the other wide instruction sets that the user's flags allow, and that the described machine runs."""
    wide = ("avx512", "avx2") if unit.machine.vector_isa == "avx512" else ()
    return [name for name in wide if name in available(unit.target) and name != unit.name]
