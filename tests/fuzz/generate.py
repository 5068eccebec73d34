"""Composes a random program from a seed, out of the features that the seed switches on."""

from dataclasses import replace

from tests.fuzz.calls import choose_calls
from tests.fuzz.definitions import spelling
from tests.fuzz.expressions import ExpressionComposer
from tests.fuzz.printer import file_scope, functions
from tests.fuzz.scopes import choose_renames, renamed
from tests.fuzz.tree import (
    REALS,
    Access,
    Array,
    Constant,
    Declare,
    Dimension,
    If,
    Local,
    Loop,
    Name,
    Named,
    Operation,
    Pragma,
    Program,
    Skip,
    Store,
    Subscript,
    Swap,
    find,
    named_of,
)

_COUNTERS = "ijkluv"
_COUNTER_TYPES = ("long", "unsigned long", "unsigned", "short", "unsigned char")
_SCHEDULES = (*[""] * 6, "static", "static", "static, 1", "static, 3", "dynamic", "dynamic, 2", "guided")


class _Composer(ExpressionComposer):
    """Adds loops and statements."""

    def pragma(self):
        construct = self.pick(*["parallel for"] * 4, "parallel for simd", "simd")
        binding = self.pick("close", "spread", "master") if self.chance(0.25) else ""
        return Pragma(construct, self.pick(*_SCHEDULES), self.pick(0, 0, 0, 1, 2, 2, 3), binding)

    def header(self, loops):
        size = self.sizes[len(loops) % len(self.sizes)] if self.chance(0.8) else self.pick(*self.sizes)
        if len(loops) >= 2 and self.chance(0.5 if "window" in self.features or len(loops) > 2 else 0.05):
            size = self.pick("2", "3", "5")
        elif not any(outer.size.isdigit() for outer in loops) and self.uses("short_loops", 0.9 if loops else 0.1):
            size = self.pick("4", "7", "8", "12", "16")
        loop = Loop(_COUNTERS[len(loops)], size, outlives=self.uses("outliving_counters", 0.8))
        outer = self.pick(*loops) if loops else None
        if outer and outer.size != "steps" and self.uses("triangular", 0.7):
            shape = self.pick("below", "through", "from", "above")
            loop = replace(loop, size=outer.size, shape=shape, outer=outer.counter)
        elif outer and self.uses("bounds"):
            loop = replace(loop, shape=self.pick("band", "band", "half"), outer=outer.counter)
        elif outer and self.uses("ragged"):
            loop = replace(loop, shape="ragged", outer=outer.counter)
        elif self.uses("offsets", 0.8) and not size.isdigit():
            loop = replace(loop, low=self.pick(0, 1, 1, 2), high=self.pick(0, 1, 1, 2))
        return replace(
            loop,
            step=self.pick(2, 2, 3, 4) if self.uses("steps") else 1,
            type=self.pick(*_COUNTER_TYPES) if self.uses("counter_types", 0.7) else "int",
            form=self.pick("<=", "!=", "down", "down", "while") if self.uses("loop_forms", 0.7) else "<",
            walks=self.uses("walks", 0.9),
            pragma=self.pragma() if self.uses("openmp", 0.8) else None,
        )

    def store(self, loops, scalars, value=None):
        if self.uses("cursor") and len(loops) <= 3:
            array = Array(self.fresh("a"), self.type(), tuple(Dimension((loop.size,)) for loop in loops), "cursor")
            return Store(Access(array, ()), "=", value or self.value(loops, scalars))
        kept = self.pick(loops[:-1], loops[1:]) if len(loops) > 1 and self.uses("overwritten") else loops
        target = Name(self.pick(*scalars)) if scalars and not value and self.chance(0.3) else self.access(kept, True)
        if not value and self.uses("guarded", 0.7):
            condition, value = self.guarded(loops, scalars)
            return If(condition, (Store(target, self.pick("=", "+="), self.damped(value, 0.3)),))
        value = value or self.value(loops, scalars)
        if self.uses("state", 0.6):
            return Store(target, self.pick("=", "+="), self.with_effect(self.damped(value, 0.003), loops, scalars))
        if self.uses("signed_zeros", 0.3):
            return Store(target, "=", Operation(self.pick("min", "max"), self.pick((target, value), (value, target))))
        if self.uses("data_if", 0.3):
            return If(Operation(self.pick("<", ">"), (value, target)), (Store(target, "=", value),))
        if self.uses("extremes", 0.7):
            return Store(target, "=", Operation("?", (Operation(self.pick("<", ">="), (value, target)), value, target)))
        covers = isinstance(target, Access) and len(target.subscripts) >= len(loops)
        operator = self.pick("+=", "+=", "-=", *["="] * (4 if covers else 1))
        if not covers and self.uses("overwritten", 0.8):
            return (
                Store(target, "=", value)
                if self.chance(0.7)
                else Store(target, "+=", self.leaf(loops[:-1] or loops, ()))
            )
        if operator == "=" and self.chance(0.3):
            value = Operation(self.pick("+", "-"), (Operation("*", (Constant(0.9), target)), value))
            value = value if self.element in REALS else value.operands[1]
        return Store(target, operator, self.damped(value, 0.3 if operator == "=" else 0.003))

    def addition(self, loops, scalars):
        """Adds to a scalar that a directive can reduce."""
        if not self.sums or self.chance(0.3):
            type_ = self.pick(*REALS * 3, "unsigned", "unsigned long", "long")
            self.sums.append(Declare(self.fresh("sum"), type_, Constant(0)))
        total, term = self.pick(*self.sums), self.value(loops, scalars)
        # The threads' partial sums are added in the signed type, so they must be small.
        term = Operation("int", (term,)) if total.type == "long" else term
        return Store(Name(total.name), self.pick("+=", "+=", "-="), term)

    def simple(self, loops, scalars):
        """A statement without loops, perhaps behind a temporary or a condition."""
        before, value = [], None
        if self.uses("skip"):
            before.append(Skip(self.condition(self.pick("data_if", "data_if", "affine_if"), loops, scalars)))
        if self.uses("temporaries", 0.7):
            before.append(Declare(self.fresh("t"), self.type(), self.value(loops, scalars)))
            scalars = (*scalars, before[-1].name)
            value = Operation(self.pick("*", "+"), (Name(before[-1].name), self.leaf(loops, scalars)))
        statement = self.store(loops, scalars, value)
        if kind := self.one_of(("affine_if", "data_if", "invariant_if"), None, 0.6):
            otherwise = (self.store(loops, scalars),) if self.chance(0.3) else ()
            statement = If(self.condition(kind, loops, scalars), (statement,), otherwise)
        return (*before, statement)

    def accumulation(self, loops, scalars):
        """A scalar sums over an inner loop and is then stored."""
        start = self.access(loops) if self.chance(0.25) else Constant(0)
        if scalars and self.chance(0.6):
            name = self.pick(*scalars)
            first = Store(Name(name), "=", start)
        else:
            name = self.fresh("s")
            first = Declare(name, self.type(), start)
        inner = self.header(loops)
        term, total = self.value((*loops, inner), (), 1), Name(name)
        step = Store(total, self.pick("+=", "+=", "-="), self.damped(term, 0.003))
        if self.uses("guarded", 0.7):
            condition, value = self.guarded((*loops, inner), ())
            step = If(condition, (Store(total, "+=", self.damped(value, 0.003)),))
        elif self.uses("data_if"):
            step = If(Operation(self.pick("<", ">"), (term, total)), (Store(total, "=", term),))
        result = total if self.chance(0.6) else Operation(self.pick("*", "+"), (total, self.leaf(loops, scalars)))
        return first, replace(inner, body=(step,)), self.store(loops, scalars, result)

    def work_array(self, loops, scalars):
        array = Array(self.fresh("w"), self.type(), (Dimension(("3",)),), "local")
        middle = self.header(loops)
        inner = Loop(_COUNTERS[len(loops) + 1], "3")
        step = Store(self.index(array, (inner,)), "+=", self.value((*loops, middle, inner), (), 1))
        result = Operation("-", (self.index(array, ()), self.index(array, ())))
        return Local(array), replace(middle, body=(replace(inner, body=(step,)),)), self.store(loops, scalars, result)

    def nest(self, depth, loops, scalars):
        loop = self.header(loops)
        loops = (*loops, loop)
        if depth == 1:
            body = self.simple(loops, scalars) + (self.simple(loops, scalars) if self.chance(0.2) else ())
        elif depth == 2 and self.uses("local", 0.8):
            body = self.work_array(loops, scalars)
        elif depth == 2 and self.uses("accumulator", 0.3 if "elementwise" in self.features else 0.7):
            body = self.accumulation(loops, scalars)
        else:
            body = (self.nest(depth - 1, loops, scalars),)
            if self.uses("imperfect", 0.6):
                more = (self.nest(1, loops, scalars),) if self.chance(0.4) else self.simple(loops, scalars)
                body = self.pick(more + body, body + more)
        if depth > 1 and self.uses("skipped_loops", 0.7 if depth == 2 else 0.2):
            condition = self.condition("data_if", loops, scalars)
            body = self.pick((Skip(condition), *body), (If(condition, body),))
        if self.uses("reduction", 0.9 if depth == 1 else 0.1 if self.sums else 1):
            body = (*(() if depth == 1 and self.chance(0.3) else body), self.addition(loops, scalars))
        return replace(loop, body=body)

    def time_loop(self, scalars):
        """Sweeps of a stencil from one buffer to another, which are then swapped or swept back."""
        time = Loop("t", "steps")
        space = [Loop(_COUNTERS[at], self.pick(*self.sizes), 1, 1) for at in range(self.pick(1, 2, 2))]
        now = Array(self.fresh("a"), self.element, tuple(Dimension((loop.size,)) for loop in space))
        later = replace(now, name=self.fresh("a"))
        self.arrays += [now, later]
        self.written |= {now, later}

        def sweep(target, source):
            def at(array, reach):
                offsets = (Subscript("offset", (loop.counter,), self.random.randint(-reach, reach)) for loop in space)
                return Access(array, tuple(offsets))

            total = Operation("+", (at(source, 1), Operation("-", (at(source, 1), self.leaf(space, scalars)))))
            statement = Store(at(target, 0), "=", self.damped(total, 0.4))
            for loop in reversed(space):
                statement = replace(loop, body=(statement,))
            return statement

        return replace(time, body=(sweep(later, now), Swap(now, later) if self.chance(0.6) else sweep(now, later)))


def generate(seed, without=()):
    """`without` names features to leave out."""
    composer = _Composer(seed, without)
    count = composer.pick(1, 1, 2) if "live_scalars" in composer.features else 0
    scalars = tuple(Declare(f"r{at}", composer.type(), composer.constant()) for at in range(count))
    names = tuple(scalar.name for scalar in scalars)
    if "time_loop" in composer.features:
        body = (composer.time_loop(names),)
    else:
        body = (composer.nest(composer.pick(*[2] * 26, *[3] * 13, 4), (), names),)
    if "second_nest" in composer.features:
        body += (composer.nest(2, (), names),)
    program = Program(
        seed,
        "float" if composer.element == "float" else "double",
        composer.pick("long", "unsigned long", "unsigned") if composer.uses("counter_types") else "int",
        composer.pick("globals", "struct") if "remote_sizes" in composer.features else "parameters",
        (*scalars, *composer.states),
        body,
        choose_calls(body, composer.sums, composer.random),
        composer.features,
        tuple(composer.sums),
    )
    return _with_hidden_names(program, composer) if "hiding" in composer.features else program


def _with_hidden_names(program, composer):
    """What the helpers use gets unused namesakes, and then any names may hide each other."""
    direct = set(find(program.body, Named))
    pairs = [(named, composer.helpers.namesake(named)) for named in named_of(program) if named not in direct]
    pairs = [sorted(pair, key=lambda named: named.has_file_scope) for pair in pairs if composer.chance(0.7)]
    renames = tuple((inner.name, spelling(outer, program)) for inner, outer in pairs)
    unused = [named for pair in pairs for named in pair if named not in named_of(program)]
    unused += [composer.helpers.named(composer.pick("scalar", "table", "typedef"))] * composer.chance(0.5)
    program = replace(program, unused=tuple(unused))
    more = choose_renames(renamed(functions(program), renames), file_scope(program), composer.random)
    return replace(program, renames=renames + more)
