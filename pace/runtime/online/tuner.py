"""This module makes a nest's versions for `--pace-online`, and the calls of `pace_online.h` that choose among them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from math import prod
from operator import ne
from typing import NamedTuple

from pace.ir.expr import Assign, Call, Const, Expr, Index, Var, reads, writes
from pace.ir.loops import THREADS, Block, Branch, CallStatement, Code, For, nodes
from pace.ir.nest import NestLoop
from pace.ir.poly import Poly, at_most, equal, floor, maximum, poly
from pace.ir.source import Declined
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.pao.codegen.guard import before_each_fallback
from pace.pao.codegen.parametric import Window, resizable, version_of
from pace.pao.codegen.version import Version
from pace.pao.cost.estimate import Estimator
from pace.pao.model.distances import distance_vector
from pace.pao.model.isl import quota
from pace.pao.model.legality import is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import has_threads, leaves
from pace.pao.options import NestOptions
from pace.pao.pipeline import Decision
from pace.pao.search.biases import other_biases, search_directives
from pace.pao.search.follow import reason_against
from pace.pao.search.tunables import Tunable, fitted, retuned, size_multiple, tunables_of
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import Directive
from pace.runtime.embed import ONLINE, embedded
from pace.runtime.metadata import fingerprint, trips_of
from pace.support.records import replace
from pace.tao.emit.instrumentation import Clear, Instrumentation, Name, Object, RuntimeCall

#: These are `pace_rt_least_steps`, and what `pace_rt_most_parameters` leaves for tiles.
_LEAST_STEPS, _MOST_TILES = 32, 9
_MOST_TIME_TILE = 128
_GUESSED_VERSIONS = 2
#: Schedules with more pieces than this are costly to compile, and get no other versions.
_MOST_LEAVES = 6
_QUOTA = 20_000_000
_SCHEDULES = ("static", "dynamic", "guided")
_Directives = tuple[Directive, ...]


class _Parameter(NamedTuple):
    """This is a variable that the search sets, followed by the members of its `struct pace_parameter`."""

    symbol: Symbol
    name: str
    kind: str
    least: int
    most: int
    start: int
    step: int = 1
    versions: int = 0
    size: int = 0


class OnlineTuner:
    """This is the selector of one nest under `--pace-online`. `pace.pao.codegen.hooks.Selector` is its interface.

    Its first version has the decision's schedule, which an ordinary build would use. `guesses` are what a learned
    model would try next, the most promising first.
    """

    reason_for_original = "the online search chose it"

    def __init__(self, model: Model, decision: Decision, options: NestOptions, guesses: Sequence[_Directives]) -> None:
        self.model, self.decision, self.options, self.guesses = model, decision, options, guesses
        self.unit, self.directives = decision.variant
        self.chosen = Symbol("version")
        self.tuner, self.trial = Symbol("tuner", Pointer(VOID)), Symbol("trial", Pointer(VOID))
        self.hot = max(leaves(model.source), key=lambda leaf: leaf.weight).statement
        self.versions: Sequence[Version] = []
        self.schedules, self.parameters = list[_Directives](), list[_Parameter]()
        self.time = _time_loop(model)
        self.window = Window(Symbol("first_step"), Symbol("last_step")) if self.time else None
        fixed = self.add(self.directives)
        if self.window and self.versions[0].buffers:
            # Scratch memory may fail, and then the original could not take over.
            self.versions, self.schedules, self.parameters, self.time, self.window = [], [], [], None, None
            fixed = self.add(self.directives)
        for alternative in self.alternatives(fixed):
            with suppress(Declined, Inapplicable):
                self.offer(alternative)

    @property
    def has_threads(self) -> bool:
        return any(has_threads(apply(self.model.source, directives)) for directives in self.schedules)

    def alternatives(self, fixed: Sequence[Tunable]) -> Iterator[Callable[[], _Directives]]:
        """Yields the model's guesses, the `fixed` tiles at half and at twice their size, and a biased search."""
        tree = apply(self.model.source, self.directives)
        if len(leaves(tree)) > _MOST_LEAVES:
            return
        tunables, estimator = tunables_of(tree, self.unit), Estimator(self.model, self.unit)

        def resized(factor: float) -> Callable[[], _Directives]:
            values = fitted(
                tunables, [int(tunable.value * factor) if tunable in fixed else tunable.value for tunable in tunables]
            )
            return lambda: retuned(self.directives, tunables, values)

        def is_new(guess: _Directives) -> bool:
            """Tells whether it differs by more than the sizes of tiles, which the runtime can change itself."""
            found = tunables_of(apply(self.model.source, guess), self.unit)
            settled = ([tunable for tunable in some if tunable.kind == "unroll"] for some in (found, tunables))
            return len(guess) != len(self.directives) or ne(*settled)

        yield from (partial(tuple, guess) for guess in islice(filter(is_new, self.guesses), _GUESSED_VERSIONS))
        yield from map(resized, (0.5, 2) if fixed else ())
        if not self.decision.is_planned and (bias := next(iter(other_biases(tree)), "")):
            yield lambda: search_directives(self.model, estimator, bias, self.options.threads)

    def offer(self, alternative: Callable[[], _Directives]) -> None:
        """Adds a version for the schedule if that is new and legal."""
        with quota("another version", _QUOTA):
            directives = alternative()
            if directives in self.schedules or reason_against(self.model, directives, self.unit, self.options.threads):
                return
            if not is_complete(self.model, apply(self.model.source, directives)):
                raise AssertionError("a version loses or repeats an instance")
        self.add(directives)

    def add(self, directives: _Directives) -> list[Tunable]:
        """Adds a version for a legal schedule, and returns those of its tiles that cannot be resized at run time."""
        tree = apply(self.model.source, directives)
        tunables = tunables_of(tree, self.unit)
        tiles = {f"{tunable.loop}/{tunable.value}": tunable for tunable in tunables if tunable.kind == "tile"}
        version, found = None, dict[str, _Parameter]()
        with suppress(Declined, Inapplicable), quota("tiles of any size", _QUOTA):
            origins = resizable(self.model, tree, list(islice(tiles, _MOST_TILES - len(self.parameters))))
            named = {origin.name: self.size_parameter(tiles[origin.name], tunables) for origin in origins}
            sizes = {origin: named[origin.name].symbol for origin in origins}
            version, found = version_of(self.model, tree, self.unit, sizes, self.window), named
        if version is None:
            with quota("code generation", _QUOTA):
                version = version_of(self.model, tree, self.unit, {}, self.window)
        if not (self.versions and self.window and version.buffers):
            number = len(self.versions)
            # Unless the plan sets OpenMP's schedule, the search does.
            version = replace(version, native=self.decision.native, omp_schedule=self.options.omp_schedule or "runtime")
            name = f"online {number}" if number else version.name
            self.versions = [*self.versions, version.when(equal(self.chosen, number), str(number or ""), name)]
            self.schedules.append(directives)
            self.parameters += found.values()
        return [tunable for name, tunable in tiles.items() if name not in found]

    def size_parameter(self, tunable: Tunable, tunables: Sequence[Tunable]) -> _Parameter:
        name = f"{tunable.loop}/{tunable.value}"
        symbol, versions = Symbol(f"{tunable.loop}_size"), 1 << len(self.versions)
        if self.time and tunable.loop == self.time.counter.name:
            return _Parameter(symbol, name, "grain", 2, _MOST_TIME_TILE, tunable.value, 1, versions)
        step, names = (
            size_multiple(tunable, tunables, [one.value for one in tunables]),
            [c.name for c in self.hot.counters[:3]],
        )
        size = names.index(tunable.loop) + 1 if tunable.loop in names else 0
        least = min(tunable.value, max(2, step))
        return _Parameter(
            symbol, name, "amount", least, tunable.most // step * step or step, tunable.value, step, versions, size
        )

    def around(self, choice: Code, most_threads: Expr | None) -> Code:
        schedule, before = Symbol("schedule"), Symbol("callers_schedule")
        if most_threads:
            first = self.options.useful_threads or 1 << 20
            self.parameters.insert(0, _Parameter(THREADS, "threads", "team", 1, 1 << 20, first))
        if most_threads and not self.options.omp_schedule:
            usual = next((n.parallel for n in nodes(self.versions[0].code) if isinstance(n, For) and n.parallel), "")
            start = _SCHEDULES.index(usual) if usual in _SCHEDULES else 0
            self.parameters.append(_Parameter(schedule, "schedule", "choice", 0, len(_SCHEDULES) - 1, start))
            change = Block((Assign(Var(before), Call(".rt_schedule", (Var(schedule), Const(1, INDEX)), INDEX)),))
            restore = CallStatement(Call(".rt_restore_schedule", (Var(before),), VOID))
            choice = (change, *before_each_fallback(choice, lambda _: restore), restore)
        self.parameters.append(_Parameter(self.chosen, "version", "choice", 0, len(self.versions), 0))
        values = (
            Assign(Var(parameter.symbol), Call(".rt_value", (Var(self.trial), Const(number, INT)), INDEX))
            for number, parameter in enumerate(self.parameters)
        )
        return self.timed((Block(tuple(values)), *choice), most_threads or Const(1, INDEX))

    def timed(self, body: Code, threads: Expr) -> Code:
        """Returns the body as one trial, or as a loop of trials over windows of the time loop.

        The call site ends a trial of the whole nest, since the original may be part of it.
        """
        trips = dict(trips_of(self.model.nest.body, {}))
        sizes = [*(trips[counter] for counter in self.hot.counters), *[poly(1)] * 4]
        extents = [Index(size, INDEX) for size in (*sizes[:3], _bounded_product(sizes[3:]))]
        common = (Var(self.tuner), Var(self.trial), threads)
        if not (self.time and self.window):
            return (CallStatement(Call(".rt_start", (*common, *extents), VOID)), *body)
        (first, last), lower, upper = self.window, self.time.lower, self.time.upper
        window_end = Call(
            ".rt_stretch", (*common, Index(lower, INDEX), Var(first), Index(upper, INDEX), *extents[1:]), INDEX
        )
        stop, go_on = Call(".rt_stop", (Var(self.trial),), VOID), Assign(Var(first), Index(poly(last) + 1, INDEX))
        block, steps = (
            Symbol("block"),
            (Block((Assign(Var(last), window_end),)), *body, CallStatement(stop), Block((go_on,))),
        )
        is_due = at_most(first, poly(block) * _LEAST_STEPS + _LEAST_STEPS - 1), at_most(first, upper)
        inside = (Branch(is_due[0], (Branch(is_due[1], steps),)),)
        blocks = For(block, floor(lower, _LEAST_STEPS), floor(upper, _LEAST_STEPS), inside)
        return Block((Assign(Var(first), Index(lower, INDEX)),)), blocks

    def instrumentation(self, stem: str) -> Instrumentation:
        nest, gain = self.model.nest, self.decision.gain
        rows = tuple((p.name, Name(f"rt_{p.kind}"), *p[3:]) for p in self.parameters)
        table = Object("parameter", f"{stem}_parameters", rows, is_table=True)
        schedules = ("; ".join(map(str, directives)) for directives in self.schedules)
        identity = "\n".join([nest.name, fingerprint(nest), self.unit.name, *schedules])
        # One call of the original should cost at most 2% of the time spent before it.
        wait = 0 if gain < 2 else round(50 * min(gain, 1e6))
        space = (table, len(self.parameters), len(self.versions), wait, not self.decision.is_planned)
        tuner = Object("tuner", f"{stem}_tuner", (identity, space, 0, 0, (0,)), pointer=self.tuner)
        trial = Object("trial", "rt_trial", pointer=self.trial)
        return Instrumentation(
            embedded(ONLINE),
            (table, tuner),
            trial,
            on_entry=Clear(trial, "state"),
            on_exit=RuntimeCall("end", (trial,)),
        )


def _bounded_product(sizes: Sequence[Poly]) -> Poly:
    """Returns the product of the first two sizes that vary. A third could make it overflow."""
    return maximum(prod([size for size in sizes if not size.is_constant][:2], start=poly(1)), 1)


def _time_loop(model: Model) -> NestLoop | None:
    """Returns the nest's one outermost loop if its steps are alike, and no private variable carries a value across.

    Any legal schedule may then run a window of them, and another schedule the next: that keeps the source's order.
    """
    loop, *others = model.nest.body
    if others or not isinstance(loop, NestLoop):
        return None
    inner = [trips for _, trips in trips_of(loop.body, {})]
    elements = [e for s in model.statements for e in reads(s.body) + writes(s.body) if e.array.base]
    rank = max((len(element.subscripts) for element in elements), default=0)
    sweeps = [subscript for e in elements if len(e.subscripts) == rank for subscript in e.subscripts]
    if not inner or any(loop.counter in trips.symbols() for trips in inner):
        return None
    if any(subscript.coefficient(loop.counter) for subscript in sweeps):
        return None
    private = (d for found in model.dependences.values() for d in found if not d.array.base and d.kind == "flow")
    return None if any(distance_vector(d)[loop.counter.name] != 0 for d in private) else loop
