"""Composes the expressions of a random program, and the arrays that they use."""

from tests.fuzz.features import Chooser
from tests.fuzz.helpers import Helpers
from tests.fuzz.tree import (
    ELEMENTS,
    REALS,
    Access,
    Array,
    Constant,
    Declare,
    Dimension,
    Name,
    Operation,
    Subscript,
    find,
)

#: Types to compute in, each with narrower ones that it is used for.
_WIDER = {
    "double": ("float", "int", "unsigned", "short", "unsigned char"),
    "float": ("short", "unsigned short", "signed char", "unsigned char"),
    "long": ("int", "int", "int", "unsigned", "short", "signed char"),
    "unsigned long": ("unsigned", "unsigned", "int", "unsigned short", "unsigned char"),
    "int": ("short", "unsigned short", "signed char", "unsigned char"),
    "unsigned short": ("unsigned char", "signed char"),
}


class ExpressionComposer(Chooser):
    """Methods take the enclosing loops, outermost first and without their bodies, and the scalars in scope."""

    def __init__(self, seed, without):
        super().__init__(seed, without)
        self.element = self.pick(*["double"] * 6, *["float"] * 4, "int", "int", *ELEMENTS[3:5], "unsigned char")
        self.wide = self.pick(*_WIDER, "long", "long")
        if self.features & {"guarded", "signed_zeros", "libm_of_counters"}:
            self.element, self.wide = self.pick(*REALS), "double"
        elif "widening" in self.features:
            self.element = self.pick(*_WIDER[self.wide])
        square = self.features & {"triangular", "in_place"} and self.chance(0.6)
        self.sizes = ("n",) if square else ("n", "m", "p")
        self.arrays, self.written = [], set()
        self.helpers = Helpers(self)
        #: Scalars that hold a helper's state, and those that directives may reduce. Nothing else uses them.
        self.states, self.sums = [], []

    def type(self):
        if self.uses("widening", 0.25):
            return self.pick(self.wide, *_WIDER[self.wide])
        return self.pick(*ELEMENTS) if self.uses("mixed_types") else self.element

    def constant(self):
        return Constant(self.pick(0.3, -0.7, 0.5, 1.1, 2.0) if self.element in REALS else self.pick(1, 2, 3, 7, -5))

    def new_array(self, loops, writing):
        rank = self.pick(len(loops), max(1, len(loops) - 1), min(2, len(loops)), min(2, len(loops)))
        along = self.random.sample(loops, min(rank, 3))
        # Vector loads and stores, and masks with them, need arrays whose rows run along one loop.
        if self.uses("elementwise", 0.9):
            along = [*[loop for loop in along if loop != loops[-1]][:2], loops[-1]]
        # A directive needs each iteration of its loop to write a slice of its own.
        if writing and loops[0].pragma and loops[0] not in along:
            along = [loops[0], *along[-2:]]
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

    def state(self, loops):
        """A place for a helper's state: a scalar, or an element for each iteration of some loops."""
        if self.chance(0.25):
            self.states.append(Declare(self.fresh("q"), "unsigned", Constant(1)))
            return Name(self.states[-1].name)
        along = self.random.sample(loops, self.pick(1, 1, min(2, len(loops))))
        array = Array(self.fresh("a"), "unsigned", tuple(Dimension((loop.size,)) for loop in along), "state")
        return Access(array, tuple(Subscript("offset", (loop.counter,)) for loop in along))

    def with_effect(self, value, loops, scalars):
        effect = self.helpers.effect(lambda: self.state(loops))
        if self.uses("unordered_effects", 0.8):
            first = self.pick(effect, Operation("-", (Constant(0), effect)), Operation("*", (effect, Constant(3))))
            effect = Operation(self.pick("+", "-"), (first, effect))
        elif self.chance(0.2):
            effect = Operation("?", (self.condition("data_if", loops, scalars), effect, Constant(1)))
        return Operation(self.pick(*"+-*"), self.pick((value, effect), (effect, value)))

    def widened(self, left, right):
        """Computes in a wider type, as fixed-point code does. The store narrows the result."""
        value = Operation(self.pick(*"**+-"), (Operation(self.wide, (left,)), right))
        if self.wide in REALS or self.chance(0.25):
            return value
        return Operation(">>", (value, Constant(self.pick(1, 4, 8, 15, 16, *[31] * 2 * ("long" in self.wide)))))

    def guarded(self, loops, scalars):
        """A condition, and a value that can raise an exception where the condition is false."""
        tested = self.access(loops)
        # A load that only the condition's lanes need can rule out vectors.
        other = self.pick(self.leaf(loops, scalars), Name("alpha"), Constant(2.5))
        test, limit, value = self.pick(
            ("<", 100, Operation("*", (tested, tested))),
            ("<", 100, Operation(self.pick(*"+-*"), (tested, self.pick(tested, other)))),
            ("<", 100, Operation(self.pick("+", "-"), (tested, Operation("*", (tested, other))))),
            ("<", 100, Operation(self.pick("float", "int"), (tested,))),
            (self.pick("!=", ">"), 0, Operation("quotient", (other, tested))),
            (">=", 0, Operation("sqrt", (tested,))),
            ("==", None, Operation("?", (Operation("<", (tested, other)), tested, other))),
        )
        return Operation(test, (tested, tested if limit is None else Constant(limit))), value

    def leaf(self, loops, scalars):
        if self.uses("named", 0.3):
            return self.helpers.use(lambda: self.pick(Name(self.pick(*loops).counter), self.access(loops)))
        if scalars and self.chance(0.35):
            return Name(self.pick(*scalars))
        if self.uses("counter_values", 0.3):
            return Name(self.pick(*loops).counter)
        if self.chance(0.12):
            return Name("alpha") if self.element in REALS and self.chance(0.5) else self.constant()
        return self.access(loops)

    def value(self, loops, scalars, depth=None):
        depth = self.pick(0, 1, 1, 1, 1, 2) if depth is None else depth
        short = [loop.counter for loop in loops if loop.size.isdigit()]
        if short and self.uses("libm_of_counters", 0.8):
            argument = Operation("*", (Name(short[-1]), Constant(self.random.randint(5, 95) / 100)))
            # A compiler rounds these correctly. The library does so least often for the first three.
            function = self.pick(*["tanh", "cbrt", "asinh"] * 3, "sin", "cos", "atan", "erf")
            return Operation("*", (self.leaf(loops, scalars), Operation(function, (argument,))))
        if self.uses("functions", 0.35 if self.helpers.helpers else 0.8):
            return self.helpers.invoke(self.helpers.helper(), lambda: self.leaf(loops, scalars))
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
        if self.uses("widening", 0.7):
            return self.widened(left, right)
        if self.uses("signed_zeros", 0.7):
            return Operation(self.pick("min", "max"), self.pick((left, right), (left, Constant(self.pick(0.0, -0.0)))))
        if self.uses("guarded", 0.15):
            return Operation("?", (*self.guarded(loops, scalars), left))
        if self.uses("select", 0.4):
            right = self.pick(right, Constant(0))
            test = Operation(self.pick("<", ">", ">="), (left, right))
            return Operation("?", (test, left, right if self.chance(0.7) else self.constant()))
        if self.uses("division", 0.4):
            return Operation(
                self.pick("/", "/", "%", "%", "quotient"), (left, self.pick(right, Constant(3), Constant(8)))
            )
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
