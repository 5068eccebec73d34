"""The way of one nest: model, choose or follow directives, verify, generate."""

from __future__ import annotations

from dataclasses import dataclass

from pace.ir.nest import Nest
from pace.ir.source import Declined
from pace.pao.assemble import FastPath, assemble
from pace.pao.check import is_complete, objection
from pace.pao.cost import Estimator
from pace.pao.follow import Refusal, follow
from pace.pao.generate import generate
from pace.pao.layout import Proofs, lay_out
from pace.pao.model import Model
from pace.pao.rows import require_certain_rows
from pace.pao.search.candidate import Candidate, Effort
from pace.pao.search.explore import Search
from pace.pao.search.native import native_cycles
from pace.pao.search.threads import with_threads
from pace.pao.solver import quota
from pace.pao.threshold import Threshold, threshold
from pace.pao.transforms import apply
from pace.pao.tree import loops
from pace.plan.model import Directive
from pace.tao.unit import VectorUnit

#: The least estimated speed-up for which a nest is touched.
_LEAST_GAIN = 1.15
#: isl's operations for each phase.
MODEL_QUOTA, _SEARCH_QUOTA, _CODE_QUOTA = 3_000_000, 30_000_000, 20_000_000


@dataclass(frozen=True, slots=True)
class Request:
    unit: VectorUnit
    #: Starts every name that generated code declares.
    prefix: str
    directives: tuple[Directive, ...] = ()
    threads: bool = False
    eager: bool = False
    trace: bool = False


@dataclass(frozen=True, slots=True)
class Optimized:
    fast_path: FastPath
    directives: tuple[Directive, ...]
    has_threads: bool
    #: The estimated speed-up at the sample sizes.
    gain: float


def optimize_nest(nest: Nest, request: Request, refusals: list[Refusal]) -> Optimized:
    """Raises `Declined`. The plan's directives that cannot be followed are added to `refusals`."""
    with quota("dependence analysis", MODEL_QUOTA):
        model = Model(nest, request.unit.target)
        require_certain_rows(model)
    estimator = Estimator(model, request.unit)
    with quota("the search for a schedule", _SEARCH_QUOTA):
        planned = follow(model, request.directives, request.unit, request.threads, refusals)
        directives = planned or _search(model, estimator, request)
        original = native_cycles(model, request.unit)
    # The schedule is always built anew from its directives, so that a plan gives the same code as the search.
    tree = apply(model.source, directives)
    cycles, has_threads = estimator.estimate(tree).cycles, any(loop.parallel for loop, _ in loops(tree))
    if nest.team and not has_threads:
        raise Declined("PACE cannot prove that its OpenMP loop is parallel, or worth threads")
    gain = original / cycles
    if not planned and not request.eager and gain < _LEAST_GAIN and not (has_threads and not nest.team):
        raise Declined("no schedule is expected to beat the native compiler's code for it")
    with quota("code generation", _CODE_QUOTA):
        if (fault := objection(model, tree)) or not is_complete(model, tree):
            raise AssertionError(f"the schedule failed its check: {fault or 'it loses or repeats an instance'}")
        layout = lay_out(tree, Proofs(model))
        code = generate(layout, model.solver, request.unit)
        tests = Threshold() if request.eager else threshold(model, tree, request.unit, cycles, original - cycles)
        fast_path = assemble(model, code, layout.buffers, tests, request.unit, request.prefix, request.trace)
    return Optimized(fast_path, directives, has_threads, gain)


def _search(model: Model, estimator: Estimator, request: Request) -> tuple[Directive, ...]:
    search = Search(model, estimator)
    best = search.best(Candidate(model.source, 0), Effort.FULL)
    return (with_threads(search, best) if request.threads else best).directives
