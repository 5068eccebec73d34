"""The way of one nest: model, choose or follow directives, verify, generate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pace.ir.nest import Nest
from pace.ir.source import Declined
from pace.pao.assemble import FastPath, Manner, Version, assemble, only_probed
from pace.pao.check import is_complete, objection
from pace.pao.cost import Estimator
from pace.pao.follow import Refusal, follow
from pace.pao.generate import generate
from pace.pao.layout import Proofs, lay_out
from pace.pao.model import Model
from pace.pao.rows import require_certain_rows
from pace.pao.search.native import native_estimate
from pace.pao.solver import quota
from pace.pao.styles import other_styles, searched
from pace.pao.threshold import Threshold, threshold
from pace.pao.transforms import apply
from pace.pao.tree import Tree, loops
from pace.plan.model import Directive

if TYPE_CHECKING:
    from pace.pao.probes import Probes

#: The least estimated speed-up for which a nest is touched.
_LEAST_GAIN = 1.25
#: Memory may hide this gain in the estimate, but the data is often nearer than the model fears.
_CLEAR_COMPUTE_GAIN = 2.5
#: isl's operations for each phase.
MODEL_QUOTA, _SEARCH_QUOTA, _CODE_QUOTA = 3_000_000, 30_000_000, 20_000_000


@dataclass(frozen=True, slots=True)
class Request:
    manner: Manner
    directives: tuple[Directive, ...] = ()
    threads: bool = False
    eager: bool = False
    #: The plan's `search`. Any but "auto" skips the compile-time test of profit.
    style: str = "auto"
    #: The nest's share of a profile's time, if there is a profile.
    share: float | None = None
    online: bool = False
    #: Asks for probes, which are to report these facts besides their own.
    probed: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Optimized:
    fast_path: FastPath
    directives: tuple[Directive, ...]
    has_threads: bool
    #: The estimated speed-up at the sample sizes.
    gain: float


def optimize_nest(nest: Nest, request: Request, refusals: list[Refusal]) -> Optimized:
    """Raises `Declined`. The plan's directives that cannot be followed are added to `refusals`."""
    manner, unit = request.manner, request.manner.unit
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, unit.target)
        require_certain_rows(model)
    estimator = Estimator(model, unit)
    with quota("the search for a schedule", _SEARCH_QUOTA):
        planned = follow(model, request.directives, unit, request.threads, refusals)
        directives = planned or searched(model, estimator, request.style, request.threads, request.share)
        native = native_estimate(model, unit)
    # The schedule is always built anew from its directives, so that a plan gives the same code as the search.
    tree = apply(model.source, directives)
    estimate, has_threads = estimator.estimate(tree), _has_threads(tree)
    original, cycles = native.cycles, estimate.cycles
    if nest.team and not has_threads:
        raise Declined("PACE cannot prove that its OpenMP loop is parallel, or worth threads")
    gain, is_wanted = original / cycles, planned or request.eager or request.style != "auto"
    pays = gain >= _LEAST_GAIN or (gain > 1.05 and native.compute > _CLEAR_COMPUTE_GAIN * estimate.compute)
    if not is_wanted and not pays and not (has_threads and not nest.team):
        raise Declined("no schedule is expected to beat the native compiler's code for it")
    with quota("code generation", _CODE_QUOTA):
        if (fault := objection(model, tree)) or not is_complete(model, tree):
            raise AssertionError(f"the schedule failed its check: {fault or 'it loses or repeats an instance'}")
    tuner = None
    if request.online:
        from pace.pao.online import Start, Tuner  # An ordinary build pays nothing for the runtime.

        tuner = Tuner(model, unit, Start(directives, bool(planned), request.threads, not manner.sharing, gain))
        manner = replace(manner, sharing=manner.sharing or "runtime")
        has_threads = any(_has_threads(apply(model.source, schedule)) for schedule in tuner.schedules)
    with quota("code generation", _CODE_QUOTA):
        versions = tuner.versions if tuner else [_version(model, tree, manner)]
        tests = Threshold() if request.eager else threshold(model, tree, unit, cycles, original - cycles)
        probes = None if request.probed is None else _probes(model, request, tree, directives, gain)
        fast_path = assemble(model, versions, tests, manner, probes, tuner)
    return Optimized(fast_path, directives, has_threads, gain)


def probe_original(nest: Nest, request: Request, reason: str) -> FastPath:
    """Probes for a nest that is kept for this reason. Raises `Declined`."""
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, request.manner.unit.target)
        return only_probed(model, request.manner, _probes(model, request, model.source, (), 1, reason))


def _has_threads(tree: Tree) -> bool:
    return any(loop.parallel for loop, _ in loops(tree))


def _version(model: Model, tree: Tree, manner: Manner) -> Version:
    layout = lay_out(tree, Proofs(model))
    return Version(generate(layout, model.solver, manner.unit), layout.buffers)


def _probes(
    model: Model, request: Request, tree: Tree, directives: tuple[Directive, ...], gain: float, reason: str = ""
) -> Probes:
    from pace.pao.facts import facts_of
    from pace.pao.knobs import knobs_of
    from pace.pao.probes import Probes

    facts = {
        **(request.probed or {}),
        **facts_of(model, request.manner.unit, tree),
        "status": "kept" if reason else "optimized",
        "reason": reason,
        "directives": list(map(str, directives)),
        "has_threads": _has_threads(tree),
        "gain": min(gain, 1e9) if gain > 0 else 0,
        "knobs": knobs_of(tree, request.manner.unit),
        "styles": other_styles(tree),
    }
    return Probes(model.nest, facts, reason or "one of its loops would not run, or a size is out of range")
