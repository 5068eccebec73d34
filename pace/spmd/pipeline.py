"""These are the stages that decide on a loop: analysis and the test of profit. `generate` then writes its code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from pace.ir import libm
from pace.ir.effects import descend
from pace.ir.reasons import Construct, Reason, Why
from pace.ir.source import Declined, Foreign, Loop
from pace.ir.types import Float, Int, Symbol
from pace.scop.context import FunctionContext
from pace.scop.normalize.openmp import Private
from pace.spmd import hazards
from pace.spmd.cost import Gain, predict
from pace.spmd.graph import Node, Variance, needed_by
from pace.spmd.iteration import Analysis, Carried
from pace.spmd.legality import violations
from pace.spmd.loop import VectorLoop
from pace.spmd.overlap import protect, to_be_ordered
from pace.spmd.phases import Partition
from pace.spmd.prices import lanes_of
from pace.spmd.records import element_stride, is_shuffled
from pace.support.english import listed
from pace.tao.isa import VectorUnit, narrower_unit

if TYPE_CHECKING:
    from pace.spmd.threads import Team
    from pace.tao.emit.resumed import Share


class Options(NamedTuple):
    """These are the settings for one loop. Every name in its C starts with `prefix`."""

    unit: VectorUnit
    prefix: str
    #: The loop runs in vectors whatever is predicted, and however short it is.
    is_eager: bool = False
    is_traced: bool = False
    share: Share | None = None
    #: AVX2 may replace AVX-512 where it is faster, as for records with a long stride.
    may_narrow: bool = False
    #: The loop may have threads, up to this many unless it is 0.
    threads: int | None = None


class Decision(NamedTuple):
    """A decision is a loop that can run in vectors, with what it gains on each vector unit that gets code."""

    loop: VectorLoop
    gains: dict[VectorUnit, Gain]
    team: Team | None = None


def analyse(
    loop: Loop, context: FunctionContext, private: Private, share: Share | None, *, is_hasty: bool = False
) -> VectorLoop:
    """Returns a loop's phases. `private` is what OpenMP makes private in it.

    It raises `Declined`, if `is_hasty` with the first reason that turns up rather than with the most telling one.
    """
    for statement in descend((loop,)):
        if isinstance(statement, Foreign) and statement.cause.kind is Construct.LABEL:
            raise Declined(Why.USES(statement.cause), statement.location)
    analysis = Analysis(loop, context, share, is_hasty=is_hasty)
    try:
        while ordered := to_be_ordered(partition := Partition(analysis.iteration())):
            analysis.facts.ordered |= ordered
    except Declined as declined:
        raise Declined(declined.cause, declined.location or analysis.graph.location) from None
    iteration = partition.iteration
    if share and all(one.place is not share.counter for one in iteration.inductions):
        raise Declined(Why.UNCOUNTED_LOOP(), loop.location)
    hazards.require_reachable_objects(iteration, partition.live)
    hazards.require_same_calls(iteration, partition.live)
    protection = protect(partition)
    phases = partition.phases(protection.checks)
    hazards.require_safe_speculation(iteration, phases)
    hazards.require_errno_in_order(iteration, phases)
    hazards.require_fresh_data(iteration, phases)
    result = VectorLoop(iteration, phases, protection)
    for one in (*result.variables, *iteration.inductions) if private is not None else ():
        # Writing an unchanged value back could undo another thread's store.
        if isinstance(one.place, Symbol) and iteration.parts.whole(one.place) not in (private or ()) and _may_stay(one):
            raise Declined(Why.OPENMP_SHARED_STORE(one.place.name), loop.location)
    return result


def _may_stay(carried: Carried) -> bool:
    """Returns whether some path through an iteration may leave a variable unassigned."""
    paths = needed_by([carried.end], lambda node: node.op != "select")
    return carried.end is not carried.node and any(
        node is carried.node or node.op in ("phi", "result") for node in paths
    )


def decide(loop: VectorLoop, options: Options) -> Decision:
    """Tests the profit of the phases, and verifies them if they are to get code. Raises `Declined`."""
    unit, costs = options.unit, options.unit.machine.costs
    if unit.name not in ("avx512", "avx2") or unit.target.architecture != "x86_64" or unit.target.pointer_bits != 64:
        raise Declined(Why.NO_MASKED_VECTORS())
    count = loop.iteration.count.number
    if not loop.phases.vector:
        raise Declined(Why.NO_STATEMENTS())
    if count is not None and count <= hazards.longest_foldable(loop.iteration, loop.phases.nodes):
        raise Declined(Why.TOO_LITTLE_WORK())
    if not loop.phases.stores and not loop.phases.reductions and all(map(_only_fetches, loop.phases.vector)):
        raise Declined(_obstacle(loop, 0))
    widest, narrower = unit, narrower_unit(unit)
    gains = {one: predict(*loop, one) for one in (unit, narrower) if one}

    def is_profitable(gain: Gain) -> bool:
        is_long = count is None or count >= 2 * gain.least_count
        is_clear = gain.usual >= costs.least_vector_gain or gain.best >= costs.least_vector_gain_on_the_best_data
        is_clear &= gain.least >= costs.least_vector_gain_on_any_data or bool(gain.balance)
        return options.is_eager or (is_clear and is_long and gain.cycles >= costs.least_iteration_cycles)

    if narrower and options.may_narrow and not options.is_eager and is_profitable(own := gains[narrower]):
        is_better = not is_profitable(wide := gains[unit]) or own.usual + own.best > wide.usual + wide.best
        unit, gains = (narrower, {narrower: own}) if is_better else (unit, gains)
    gains = gains if unit.extra_features else {unit: gains[unit]}
    if not is_profitable(gains[unit]):
        raise Declined(_obstacle(loop, gains[unit].usual))
    _verify(loop, widest)
    gain, team = gains[unit], None
    if options.threads is not None:
        from pace.spmd.threads import team_for  # This brings code generation with it.

        in_vectors, cycles = gain.least >= 1, gain.cycles / max(1, gain.least) * (not options.is_eager)
        team = (
            team_for(loop, unit, cycles, options.threads, in_vectors=in_vectors)
            if in_vectors or options.is_eager
            else None
        )
    return Decision(loop, {one: gain for one, gain in gains.items() if is_profitable(gain)}, team)


def decide_on_threads(loop: VectorLoop, options: Options) -> Decision | None:
    """Returns a decision for threads that run scalar code, for a loop in which `decide` has found no gain."""
    if options.threads is None:
        return None
    from pace.spmd.threads import team_for  # This brings code generation with it.

    _verify(loop, options.unit)
    cycles, count = predict(*loop, options.unit).cycles, loop.iteration.count.number
    team = team_for(loop, options.unit, cycles, options.threads, in_vectors=False)
    is_worthwhile = team and cycles >= options.unit.machine.costs.least_threaded_iteration_cycles
    return Decision(loop, {}, team) if team and is_worthwhile and (count is None or count >= team.least_count) else None


def _verify(loop: VectorLoop, unit: VectorUnit) -> None:
    if violation := next(violations(*loop, lanes_of(loop.phases, unit)), None):
        raise AssertionError(f"the vector loop failed its check: {violation}")


def _only_fetches(node: Node) -> bool:
    return node.op in ("lanes", "load") or (node.op in ("cast", "wrap") and isinstance(node.type, Int))


def _obstacle(loop: VectorLoop, gain: float) -> Reason:
    """Returns the likeliest reason why vectors do not pay."""
    phases, count = loop.phases, loop.iteration.count.number
    if gain > 2 and count is not None:
        return Why.TOO_LITTLE_WORK()
    if call := next((n for n in phases.nodes if n.op == "call" and libm.family(n.detail) not in hazards.INLINE), None):
        return Why.VECTORS_DO_NOT_PAY(f"{call.detail} must be called for one iteration at a time")
    if part := phases.tail or phases.head:
        names = [one.place.name for one in part.carried if isinstance(one.place, Symbol)]
        what = f"each iteration needs {names[0]} from the one before" if names else "its stores must keep their order"
        return Why.VECTORS_DO_NOT_PAY(what)
    is_scattered = any(step.startswith(("gather", "scatter")) for step in steps(loop))
    return Why.VECTORS_DO_NOT_PAY("its accesses are scattered") if is_scattered else Why.TOO_LITTLE_WORK()


def steps(loop: VectorLoop) -> Iterator[str]:
    """Yields a phrase for each costly thing that the vector loop does."""
    phases = loop.phases
    for op, verb in (("load", "gather"), ("store", "scatter")):
        nodes = (n for n in (*phases.vector, *phases.stores) if n.op == op and n.variance is Variance.VARYING)
        found = (n.location.line for n in nodes if n.location and not is_shuffled(element_stride(n)))
        if lines := sorted(set(found)):
            yield f"{verb} in line{'s' * (len(lines) > 1)} {listed(map(str, lines))}"
    ordered = [one for part in (phases.head, phases.tail) if part for one in part.carried]
    names = [one.place.name if isinstance(one.place, Symbol) else "memory" for one in ordered]
    names += ["memory"] * any(node.op == "store" for node in (phases.tail.nodes if phases.tail else ()))
    if names:
        yield f"update {listed(dict.fromkeys(names))} in order"


def has_ordered_sum(loop: VectorLoop) -> bool:
    """Returns whether the loop carries a floating-point value. gcc calls it vectorized although it gains nothing."""
    return bool(loop.phases.tail and any(isinstance(one.type, Float) for one in loop.phases.tail.carried))
