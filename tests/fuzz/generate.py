"""Composes a random program from a seed.

Each program switches on only a few features and uses those often. That keeps most programs within the optimizer's
reach, and still brings every pair of features together.
"""

import random
from dataclasses import replace

from tests.fuzz.calls import choose_calls
from tests.fuzz.tree import (
    ELEMENTS,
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
    Operation,
    Program,
    Skip,
    Store,
    Subscript,
    Swap,
    find,
)

#: The share of programs that may use each feature.
FEATURES = {
    **dict.fromkeys(("imperfect", "in_place", "offsets", "accumulator"), 0.45),
    **dict.fromkeys(("triangular", "mixed_types", "counter_types", "loop_forms", "outliving_counters"), 0.22),
    **dict.fromkeys(("temporaries", "live_scalars", "affine_if", "data_if", "select", "second_nest"), 0.14),
    **dict.fromkeys(("pivot", "truth_values", "extremes"), 0.14),
    **dict.fromkeys(("vla", "fixed", "static", "global", "struct", "rows", "strided", "fields", "interleaved"), 0.09),
    **dict.fromkeys(("index", "row", "helper", "walks", "steps", "bounds", "libm", "division", "time_loop"), 0.09),
    **dict.fromkeys(("skip", "invariant_if", "reversed", "window", "remote_sizes", "counter_values", "openmp"), 0.09),
    **dict.fromkeys(("periodic", "clamped", "halved", "remainder", "indirect", "ragged"), 0.04),
    **dict.fromkeys(("cursor", "optional", "local", "high_rank"), 0.04),
}
_COUNTERS = "ijkluv"
_COUNTER_TYPES = ("long", "unsigned long", "unsigned", "short", "unsigned char")


class _Composer:
    """Methods take the enclosing loops, outermost first and without their bodies, and the scalars in scope."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.features = frozenset(name for name, share in FEATURES.items() if self.chance(share))
        self.element = self.pick(*["double"] * 6, *["float"] * 4, "int", "int", *ELEMENTS[3:5], "unsigned char")
        square = self.features & {"triangular", "in_place"} and self.chance(0.6)
        self.sizes = ("n",) if square else ("n", "m", "p")
        self.arrays, self.written = [], set()
        self.names = 0

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def uses(self, feature, share=0.5):
        return feature in self.features and self.chance(share)

    def one_of(self, features, otherwise, share=0.5):
        enabled = [feature for feature in features if feature in self.features]
        return self.pick(*enabled) if enabled and self.chance(share) else otherwise

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def type(self):
        return self.pick(*ELEMENTS) if self.uses("mixed_types") else self.element

    def constant(self):
        return Constant(self.pick(0.3, -0.7, 0.5, 1.1, 2.0) if self.element in REALS else self.pick(1, 2, 3, 7, -5))

    def header(self, loops):
        size = self.sizes[len(loops) % len(self.sizes)] if self.chance(0.8) else self.pick(*self.sizes)
        if len(loops) >= 2 and self.chance(0.5 if "window" in self.features or len(loops) > 2 else 0.05):
            size = self.pick("2", "3", "5")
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
            pragma=self.pick("parallel for", "parallel for schedule(static)", "simd")
            if self.uses("openmp", 0.8)
            else "",
        )

    def new_array(self, loops, writing):
        rank = self.pick(len(loops), max(1, len(loops) - 1), min(2, len(loops)), min(2, len(loops)))
        along = self.random.sample(loops, min(rank, 3))
        dimensions = [Dimension((loop.size,), padding=self.pick(1, 2) * self.uses("offsets", 0.2)) for loop in along]
        if len(loops) > 1 and self.uses("window", 0.3 if writing else 0.7):
            other = self.pick(*(loop for loop in loops if loop != along[-1]))
            dimensions[-1] = Dimension((along[-1].size, other.size))
        elif self.uses("interleaved"):
            dimensions[-1] = Dimension((along[-1].size,), scale=self.pick(2, 3, 4))
        while len(dimensions) < 5 and self.uses("high_rank", 0.7):
            dimensions.insert(self.random.randrange(len(dimensions)), Dimension((self.pick("2", "3"),)))
        styles = ["global", "struct", "strided", "fields", *["optional"] * (not writing)]
        styles += [*["vla"] * (len(dimensions) > 1), *["rows"] * (len(dimensions) in (2, 3))]
        styles += ["fixed", "static"] * (len(dimensions) <= 2)
        style, element = self.one_of(styles, "flat", 0.75), self.type()
        constant = style == "optional" or (not writing and element in ("int", "long") and self.chance(0.7))
        if style == "fields":
            dimensions.append(Dimension(("2",)))
        self.arrays.append(Array(self.fresh("a"), element, tuple(dimensions), style, constant))
        return self.arrays[-1]

    def subscript(self, dimension, loops, taken):
        """A subscript within the dimension, preferring counters that are not taken. None if there is none."""
        chosen = []
        for size in dimension.sizes:
            fitting = [loop for loop in loops if loop.size == size]
            if not fitting:
                constant = len(dimension.sizes) == 1 and size.isdigit()
                return Subscript("offset", (), self.random.randrange(int(size))) if constant else None
            chosen.append(self.pick(*([loop for loop in fitting if loop not in taken] or fitting)))
            taken.append(chosen[-1])
        counters = tuple(loop.counter for loop in chosen)
        if dimension.scale > 1:
            return Subscript("offset", counters, self.random.randrange(dimension.scale))
        kind = self.one_of(("reversed", "halved", "remainder", "periodic", "clamped", "indirect"), "offset", 0.3)
        kind = "pivot" if self.uses("pivot", 0.25) else kind
        if kind != "offset" and len(chosen) == 1:
            return Subscript(kind, counters, self.pick(-1, 1))
        offset = self.random.randint(-chosen[0].low, chosen[0].high + dimension.padding)
        return Subscript("offset", counters, offset if self.chance(0.7) else 0)

    def index(self, array, loops):
        taken = []
        subscripts = [self.subscript(dimension, loops, taken) for dimension in array.dimensions]
        if array.style == "fields":
            subscripts[-1] = Subscript("offset", (), self.pick(0, 1))
        spelling = self.one_of(("index", "row", "helper"), "direct")
        return None if None in subscripts else Access(array, tuple(subscripts), spelling)

    def access(self, loops, writing=False):
        known = [array for array in self.arrays if not (writing and array.constant)]
        if "in_place" not in self.features and self.chance(0.7):
            known = [array for array in known if (array in self.written) == writing]
        access = None
        if known and self.chance(0.65 if "in_place" in self.features or len(self.arrays) > 3 else 0.25):
            access = self.index(self.pick(*known), loops)
        access = access or self.index(self.new_array(loops, writing), loops)
        if writing:
            self.written.add(access.array)
        return access

    def leaf(self, loops, scalars):
        if scalars and self.chance(0.35):
            return Name(self.pick(*scalars))
        if self.uses("counter_values", 0.3):
            return Name(self.pick(*loops).counter)
        if self.chance(0.12):
            return Name("alpha") if self.element in REALS and self.chance(0.5) else self.constant()
        return self.access(loops)

    def value(self, loops, scalars, depth=None):
        depth = self.pick(0, 1, 1, 1, 1, 2) if depth is None else depth
        if depth == 0:
            return self.leaf(loops, scalars)
        left = self.value(loops, scalars, depth - 1)
        if self.uses("libm", 0.4):
            return Operation(self.pick("fabs", "sqrt", "root", "floor", "tanh", "fmax", "fmin"), (left,))
        if self.uses("mixed_types", 0.15):
            return Operation(self.pick(*ELEMENTS), (left,))
        if self.uses("helper", 0.3):
            return Operation(self.pick("clip", "square"), (left,))
        right = self.value(loops, scalars, self.random.randrange(depth))
        if self.uses("select", 0.4):
            right = self.pick(right, Constant(0))
            test = Operation(self.pick("<", ">", ">="), (left, right))
            return Operation("?", (test, left, right if self.chance(0.7) else self.constant()))
        if self.uses("division", 0.4):
            return Operation(self.pick("/", "%"), (left, self.pick(right, Constant(3), Constant(8))))
        if self.uses("truth_values", 0.3):
            return Operation(self.pick("<", ">=", "!="), (left, right))
        bitwise = () if self.element in REALS else ("&", "^", "|", ">>", "<<", "==")
        return Operation(self.pick(*"+++--*****", *bitwise), (left, right))

    def condition(self, kind, loops, scalars):
        if kind == "invariant_if":
            return self.pick(Name("flag"), Operation("==", (Name("flag"), Constant(0))))
        if kind == "data_if":
            return Operation(self.pick("<", ">", "==", "!="), (self.leaf(loops, scalars), Constant(0)))
        first, second = (Name(self.pick(*loops).counter) for _ in range(2))
        if self.chance(0.3):
            parity = Operation("%", (Operation("+", (first, Name(loops[0].counter))), Constant(self.pick(2, 3))))
            return Operation("==", (parity, Constant(self.pick(0, 1))))
        limit = Constant(self.pick(0, 1, 5)) if first == second else second
        return Operation(self.pick("<", "<=", ">", "==", "!="), (first, limit))

    def damped(self, value, factor):
        """Keeps feedback from ending in infinities, which would hide wrong results."""
        feeds = any(access.array in self.written for access in find(value, Access))
        feeds = feeds or any(name.name[0] == "r" for name in find(value, Name))
        return Operation("*", (Constant(factor), value)) if feeds and self.element in REALS else value

    def store(self, loops, scalars, value=None):
        if self.uses("cursor") and len(loops) <= 3:
            array = Array(self.fresh("a"), self.type(), tuple(Dimension((loop.size,)) for loop in loops), "cursor")
            return Store(Access(array, ()), "=", value or self.value(loops, scalars))
        target = Name(self.pick(*scalars)) if scalars and not value and self.chance(0.3) else self.access(loops, True)
        value = value or self.value(loops, scalars)
        if self.uses("data_if", 0.3):
            return If(Operation(self.pick("<", ">"), (value, target)), (Store(target, "=", value),))
        if self.uses("extremes", 0.7):
            return Store(target, "=", Operation("?", (Operation(self.pick("<", ">="), (value, target)), value, target)))
        covers = isinstance(target, Access) and len(target.subscripts) >= len(loops)
        operator = self.pick("+=", "+=", "-=", *["="] * (4 if covers else 1))
        if operator == "=" and self.chance(0.3):
            value = Operation(self.pick("+", "-"), (Operation("*", (Constant(0.9), target)), value))
            value = value if self.element in REALS else value.operands[1]
        return Store(target, operator, self.damped(value, 0.3 if operator == "=" else 0.003))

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
        if self.uses("data_if"):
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
        elif depth == 2 and self.uses("accumulator", 0.7):
            body = self.accumulation(loops, scalars)
        else:
            body = (self.nest(depth - 1, loops, scalars),)
            if self.uses("imperfect", 0.6):
                more = (self.nest(1, loops, scalars),) if self.chance(0.4) else self.simple(loops, scalars)
                body = self.pick(more + body, body + more)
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


def generate(seed):
    composer = _Composer(seed)
    count = composer.pick(1, 1, 2) if "live_scalars" in composer.features else 0
    scalars = tuple(Declare(f"r{at}", composer.type(), composer.constant()) for at in range(count))
    names = tuple(scalar.name for scalar in scalars)
    if "time_loop" in composer.features:
        body = (composer.time_loop(names),)
    else:
        body = (composer.nest(composer.pick(*[2] * 26, *[3] * 13, 4), (), names),)
    if "second_nest" in composer.features:
        body += (composer.nest(2, (), names),)
    return Program(
        seed,
        "float" if composer.element == "float" else "double",
        composer.pick("long", "unsigned long", "unsigned") if composer.uses("counter_types") else "int",
        composer.pick("globals", "struct") if "remote_sizes" in composer.features else "parameters",
        scalars,
        body,
        choose_calls(body, composer.random),
        composer.features,
    )
