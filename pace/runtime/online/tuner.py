"""`--pace-online`: a nest's code versions, and the calls of `pace_online.h` that choose among them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import prod
from operator import ne
from typing import NamedTuple

from pace.ir.expr import Assign, Call, Const, Expr, Index, Var, reads, writes
from pace.ir.loops import THREADS, Block, Branch, CallStatement, Code, For, Node, map_bodies, nodes
from pace.ir.nest import NestLoop
from pace.ir.poly import Poly, at_most, equal, floor, maximum, poly
from pace.ir.source import Declined
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.pao.codegen.guard import GiveUp, give_up
from pace.pao.codegen.instrumentation import Instrumentation
from pace.pao.codegen.kernel import Version
from pace.pao.codegen.parametric import Window, resizable, version_of
from pace.pao.cost.estimate import Estimator
from pace.pao.model.distances import distance_vector
from pace.pao.model.isl import quota
from pace.pao.model.legality import is_complete
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import leaves
from pace.pao.search.biases import other_biases, searched
from pace.pao.search.follow import reason_against
from pace.pao.search.tunables import Tunable, fitted, grain, retuned, tunables_of
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable
from pace.plan.model import Directive
from pace.runtime.embed import ONLINE, c_string, embedded
from pace.runtime.metadata import fingerprint, trips_of
from pace.tao.isa import VectorUnit

#: `pace_rt_least_steps`, and what `pace_rt_most_parameters` leaves for tiles.
_LEAST_STEPS, _MOST_TILES = 32, 9
_MOST_TIME_TILE = 128
_GUESSED_VERSIONS = 2
#: Schedules with more pieces than this are dear to compile, and get no other versions.
_MOST_LEAVES = 6
_QUOTA = 20_000_000
_SCHEDULES = ("static", "dynamic", "guided")
_Directives = tuple[Directive, ...]


class _Parameter(NamedTuple):
    """As `struct pace_parameter`, after the variable that gets its value."""

    symbol: Symbol
    name: str
    kind: str
    least: int
    most: int
    start: int
    step: int = 1
    versions: int = 0
    size: int = 0


@dataclass(frozen=True, slots=True)
class Start:
    """The schedule that an ordinary build would use."""

    directives: _Directives
    is_planned: bool
    threads: bool
    #: Whether the plan leaves OpenMP's schedule open. The kernels then have `schedule(runtime)`.
    may_reschedule: bool
    #: The estimated speed-up over the original.
    gain: float
    #: What a learned model would try next, the most promising first.
    guesses: tuple[_Directives, ...] = ()


class Tuner:
    def __init__(self, model: Model, unit: VectorUnit, start: Start) -> None:
        self.model, self.unit, self.start = model, unit, start
        self.tuner, self.trial = Symbol("tuner", Pointer(VOID)), Symbol("trial", Pointer(VOID))
        self.hot = max(leaves(model.source), key=lambda leaf: leaf.weight).statement
        self.versions, self.schedules, self.parameters = list[Version](), list[_Directives](), list[_Parameter]()
        self.time = _time_loop(model)
        self.window = Window(Symbol("first_step"), Symbol("last_step")) if self.time else None
        fixed = self.add(start.directives)
        if self.window and self.versions[0].buffers:
            # Scratch memory may fail, and then the original could not take over.
            self.versions, self.schedules, self.parameters, self.time, self.window = [], [], [], None, None
            fixed = self.add(start.directives)
        for alternative in self.alternatives(fixed):
            with suppress(Declined, Inapplicable):
                self.offer(alternative)

    def alternatives(self, fixed: Sequence[Tunable]) -> Iterator[Callable[[], _Directives]]:
        """A model's guesses, tiles that cannot be resized at half and at twice their size, and another style."""
        tree = apply(self.model.source, self.start.directives)
        if len(leaves(tree)) > _MOST_LEAVES:
            return
        knobs, estimator = tunables_of(tree, self.unit), Estimator(self.model, self.unit)

        def resized(factor: float) -> Callable[[], _Directives]:
            values = fitted(knobs, [int(knob.value * factor) if knob in fixed else knob.value for knob in knobs])
            return lambda: retuned(self.start.directives, knobs, values)

        def is_new(guess: _Directives) -> bool:
            """Not if the runtime can get there by resizing tiles."""
            found = tunables_of(apply(self.model.source, guess), self.unit)
            settled = ([knob for knob in some if knob.kind == "unroll"] for some in (found, knobs))
            return len(guess) != len(self.start.directives) or ne(*settled)

        yield from (partial(tuple, guess) for guess in islice(filter(is_new, self.start.guesses), _GUESSED_VERSIONS))
        yield from map(resized, (0.5, 2) if fixed else ())
        if not self.start.is_planned and (style := next(iter(other_biases(tree)), "")):
            yield lambda: searched(self.model, estimator, style, self.start.threads)

    def offer(self, alternative: Callable[[], _Directives]) -> None:
        with quota("another version", _QUOTA):
            directives = alternative()
            if directives in self.schedules or reason_against(self.model, directives, self.unit, self.start.threads):
                return
            if not is_complete(self.model, apply(self.model.source, directives)):
                raise AssertionError("a version loses or repeats an instance")
        self.add(directives)

    def add(self, directives: _Directives) -> list[Tunable]:
        """Takes a legal schedule. Returns its tiles that keep their size."""
        tree = apply(self.model.source, directives)
        knobs = tunables_of(tree, self.unit)
        tiles = {f"{knob.loop}/{knob.value}": knob for knob in knobs if knob.kind == "tile"}
        version, found = None, dict[str, _Parameter]()
        with suppress(Declined, Inapplicable), quota("tiles of any size", _QUOTA):
            origins = resizable(self.model, tree, list(islice(tiles, _MOST_TILES - len(self.parameters))))
            named = {origin.name: self.size_parameter(tiles[origin.name], knobs) for origin in origins}
            sizes = {origin: named[origin.name].symbol for origin in origins}
            version, found = version_of(self.model, tree, self.unit, sizes, self.window), named
        if version is None:
            with quota("code generation", _QUOTA):
                version = version_of(self.model, tree, self.unit, {}, self.window)
        if not (self.versions and self.window and version.buffers):
            self.versions.append(version)
            self.schedules.append(directives)
            self.parameters += found.values()
        return [knob for name, knob in tiles.items() if name not in found]

    def size_parameter(self, knob: Tunable, knobs: Sequence[Tunable]) -> _Parameter:
        name = f"{knob.loop}/{knob.value}"
        symbol, versions = Symbol(f"{knob.loop}_size"), 1 << len(self.versions)
        if self.time and knob.loop == self.time.counter.name:
            return _Parameter(symbol, name, "grain", 2, _MOST_TIME_TILE, knob.value, 1, versions)
        step, names = grain(knob, knobs, [one.value for one in knobs]), [c.name for c in self.hot.counters[:3]]
        size = names.index(knob.loop) + 1 if knob.loop in names else 0
        least = min(knob.value, max(2, step))
        return _Parameter(
            symbol, name, "amount", least, knob.most // step * step or step, knob.value, step, versions, size
        )

    def dispatch(self, launches: Sequence[Code], most_threads: Expr | None) -> Code:
        """`launches` run the versions. Without `most_threads`, none of them has threads."""
        version, schedule, before = Symbol("version"), Symbol("schedule"), Symbol("callers_schedule")
        chosen: Code = give_up("the online search chose it")
        for number, launch in reversed(list(enumerate(launches))):
            chosen = (Branch(equal(version, number), launch, chosen),)
        if most_threads:
            self.parameters.insert(0, _Parameter(THREADS, "threads", "team", 1, 1 << 20, 1 << 20))
        if most_threads and self.start.may_reschedule:
            usual = next((n.parallel for n in nodes(self.versions[0].code) if isinstance(n, For) and n.parallel), "")
            start = _SCHEDULES.index(usual) if usual in _SCHEDULES else 0
            self.parameters.append(_Parameter(schedule, "schedule", "choice", 0, len(_SCHEDULES) - 1, start))
            change = Block((Assign(Var(before), Call(".rt_schedule", (Var(schedule), Const(1, INDEX)), INDEX)),))
            chosen = (change, *_restoring(chosen, CallStatement(Call(".rt_restore_schedule", (Var(before),), VOID))))
        self.parameters.append(_Parameter(version, "version", "choice", 0, len(launches), 0))
        values = (
            Assign(Var(parameter.symbol), Call(".rt_value", (Var(self.trial), Const(number, INT)), INDEX))
            for number, parameter in enumerate(self.parameters)
        )
        return self.timed((Block(tuple(values)), *chosen), most_threads or Const(1, INDEX))

    def timed(self, body: Code, threads: Expr) -> Code:
        """The site ends a trial, as the original may be part of it. Stretches of time steps end here."""
        trips = dict(trips_of(self.model.nest.body, {}))
        sizes = [*(trips[counter] for counter in self.hot.counters), *[poly(1)] * 4]
        extents = [Index(size, INDEX) for size in (*sizes[:3], _bounded_product(sizes[3:]))]
        common = (Var(self.tuner), Var(self.trial), threads)
        if not (self.time and self.window):
            return (CallStatement(Call(".rt_start", (*common, *extents), VOID)), *body)
        (first, last), lower, upper = self.window, self.time.lower, self.time.upper
        stretch = Call(
            ".rt_stretch", (*common, Index(lower, INDEX), Var(first), Index(upper, INDEX), *extents[1:]), INDEX
        )
        stop, go_on = Call(".rt_stop", (Var(self.trial),), VOID), Assign(Var(first), Index(poly(last) + 1, INDEX))
        block, steps = (
            Symbol("block"),
            (Block((Assign(Var(last), stretch),)), *body, CallStatement(stop), Block((go_on,))),
        )
        is_due = at_most(first, poly(block) * _LEAST_STEPS + _LEAST_STEPS - 1), at_most(first, upper)
        inside = (Branch(is_due[0], (Branch(is_due[1], steps),)),)
        blocks = For(block, floor(lower, _LEAST_STEPS), floor(upper, _LEAST_STEPS), inside)
        return Block((Assign(Var(first), Index(lower, INDEX)),)), blocks

    def addition(self, stem: str, prefix: str) -> Instrumentation:
        """After `dispatch`."""
        nest, tuner = self.model.nest, f"{prefix}{stem}_tuner"
        table, trial = f"{prefix}{stem}_parameters", f"{prefix}rt_trial"
        rows = (
            f"    {{{c_string(p.name)}, {prefix}rt_{p.kind}, {', '.join(map(str, p[3:]))}}}," for p in self.parameters
        )
        schedules = ("; ".join(map(str, directives)) for directives in self.schedules)
        identity = c_string("\n".join([nest.name, fingerprint(nest), self.unit.name, *schedules]))
        # One call of the original should cost at most 2% of the time spent before it.
        wait = 0 if self.start.gain < 2 else round(50 * min(self.start.gain, 1e6))
        space = f"{{{table}, {len(self.parameters)}, {len(self.versions)}, {wait}, {int(not self.start.is_planned)}}}"
        definitions = (
            f"static const struct {prefix}parameter {table}[] = {{",
            *rows,
            "};",
            f"static struct {prefix}tuner {tuner} = {{{identity}, {space}, 0, 0, {{0}}}};",
        )
        opening, closing = (f"struct {prefix}trial {trial};", f"{trial}.state = 0;"), f"{prefix}end(&{trial});"
        spellings = {self.trial: f"(&{trial})", self.tuner: f"(&{tuner})"}
        return Instrumentation(embedded(ONLINE, prefix), definitions, opening, closing, spellings)


def _bounded_product(sizes: Sequence[Poly]) -> Poly:
    """Of the first two that vary; a third could overflow."""
    return maximum(prod([size for size in sizes if not size.is_constant][:2], start=poly(1)), 1)


def _restoring(code: Code, restore: Node) -> Code:
    """Runs `restore` on every way out."""

    def before_exits(block: Code) -> Code:
        changed: list[Node] = []
        for node in block:
            changed += [restore] * isinstance(node, GiveUp)
            changed.append(map_bodies(node, before_exits))
        return tuple(changed)

    return (*before_exits(code), restore)


def _time_loop(model: Model) -> NestLoop | None:
    """The nest's one outermost loop, if its steps are alike and hand nothing on but through the program's memory.

    Any legal schedule may then run a stretch of them, and another schedule the next: that keeps the source's order.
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
