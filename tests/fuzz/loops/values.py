"""Draws the expressions of a loop. None has undefined behaviour, whatever the data.

Every signed variable and element stays within ±30, and every other integer expression within ±40,000.
"""

from tests.fuzz.loops.program import Reach

REALS = ("double", "float")
_INTEGERS = ("int", "int", "long", "unsigned char", "short", "unsigned short", "unsigned")
_CONSTANTS = ("0.5", "0.25", "2.0", "3.0", "0.1", "-0.7", "1.5", "0.0")
_COMPARISONS = ("<", "<", ">", ">", "<=", ">=", "==", "!=")


class Values:
    """`reals`, `integers` and `counters` are the variables in scope, and `elements` the arrays' types by name."""

    def __init__(self, draw, features):
        self.draw, self.features = draw, features
        self.real_type = draw.choice(REALS)
        kinds = [self.real_type] * draw.randint(2, 4) + ["int"] * draw.randint(1, 2)
        kinds += [draw.choice(REALS), draw.choice(_INTEGERS), draw.choice(_INTEGERS)] * ("mixed_types" in features)
        self.elements = {f"a{at}": kind for at, kind in enumerate(kinds)}
        self.reaches = {name: set() for name in self.elements}
        #: Expressions read these arrays.
        self.inputs = list(self.elements)
        self.reals, self.integers, self.counters, self.helpers = [], [], [], []
        self.strides = {name: draw.choice((2, 3, 4, 4, 5, 20)) for name in self.elements if self.has("records", 0.6)}

    def has(self, feature, chance):
        return feature in self.features and self.draw.random() < chance

    def at(self, array, subscript, reach):
        self.reaches[array].add(reach)
        return f"{array}[{subscript}]"

    def own_element(self, array):
        """An element that no other iteration names in this way."""
        stride = self.strides.get(array, 1)
        offset = self.draw.randrange(stride)
        return self.at(array, f"{stride} * i + {offset}" if stride > 1 else "i", Reach(stride, offset))

    def element(self, array, depth=1):
        draw, stride = self.draw, self.strides.get(array, 1)
        if self.counters and draw.random() < 0.6:
            counter, reach = draw.choice(self.counters)
            if reach.by_inner and draw.random() < 0.4:
                return self.at(array, f"i * m + {counter}", Reach(by_rows=1))
            is_moving = draw.random() < 0.5
            return self.at(array, "i + " * is_moving + counter, reach._replace(each=int(is_moving)))
        if depth and self.has("indirect", 0.3):
            each, index = draw.choice((1, 1, 3)), f"({self.integer(depth)} & 31)"
            is_moving = draw.random() < 0.2
            return self.at(array, "i + " * is_moving + f"{each} * {index}", Reach(int(is_moving), 31 * each))
        if depth and self.has("chosen_subscripts", 0.3):
            if draw.random() < 0.5:
                return self.at(array, draw.choice(("i > 0 ? i - 1 : i", "i + 1 < n ? i + 1 : i")), Reach(1))
            return self.at(array, f"{self.condition(depth - 1)} ? i : i + 2", Reach(1, 2))
        if self.has("offsets", 0.4):
            offset = draw.choice((1, 1, 2, 3, 7, 8, 15, 16, 17))
            return self.at(array, f"{stride} * i + {offset}", Reach(stride, offset))
        if self.has("odd_strides", 0.3):
            subscript, reach = draw.choice((("n - 1 - i", Reach(1)), ("i * s", Reach(by_stride=1))))
            return self.at(array, subscript, reach)
        if self.has("fixed_cells", 0.25):
            return self.at(array, *draw.choice((("0", Reach()), ("1", Reach(0, 1)), ("m", Reach(by_inner=1)))))
        return self.own_element(array)

    def array(self, *, is_real, among=None):
        found = [name for name in among or self.inputs if (self.elements[name] in REALS) == is_real]
        return self.draw.choice(found) if found else None

    def constant(self):
        return self.draw.choice(_CONSTANTS) + "f" * (self.real_type == "float" and not self.has("mixed_types", 0.1))

    def datum(self, depth=0):
        if self.reals and self.draw.random() < 0.45:
            return self.draw.choice(self.reals)
        array = self.array(is_real=True)
        if (
            self.has("chosen_pointers", 0.2)
            and self.elements[other := self.array(is_real=True)] == self.elements[array]
        ):
            self.reaches[array].add(Reach(1))
            self.reaches[other].add(Reach(1))
            return f"({self.draw.choice(('flag', 'i & 1'))} ? {array} : {other})[i]"
        if self.has("chosen_subscripts", 0.15):
            self.reaches[array].add(Reach(1))
            return f"(i + 1 < n ? {array}[i + 1] : {self.constant()})"
        return self.element(array, min(depth, 1))

    def real(self, depth):
        draw, kind = self.draw, self.draw.random()
        if not depth:
            return self.datum(1)
        left = self.real(depth - 1)
        if self.has("library", 0.3):
            return self._call(left)
        if self.helpers and kind < 0.25:
            return f"{draw.choice(self.helpers)}({left}, {self.datum()})"
        if kind < 0.35 and "branches" in self.features:
            return self._choice(depth, left, self.real(depth - 1))
        if kind < 0.45:
            return f"({left} {draw.choice('+*')} {self.integer(depth - 1)})"
        right = self.constant() if draw.random() < 0.25 else self.real(draw.randrange(depth))
        return f"({left} {draw.choice('++--**/')} {right})"

    def _choice(self, depth, left, right):
        """Between equal sides gcc drops the test even at -O0, with the exceptions that the source raises there."""
        return left if left == right else f"({self.condition(depth - 1)} ? {left} : {right})"

    def _call(self, argument):
        draw, end = self.draw, "f" * (self.real_type == "float")
        name = draw.choice(("sqrt", "sqrt", "fabs", "floor", "ceil", "round", "trunc", "rint", "fmin", "fmax", "tanh"))
        if name in ("fmin", "fmax"):
            return f"{name}{end}({argument}, {draw.choice(('0.5', '-0.25'))})"
        if name == "sqrt" and ("openmp" in self.features or draw.random() < 0.7):
            argument = f"fabs{end}({argument})"
        # A compiler that knows the argument of `tanh` may round it otherwise.
        return f"{name}{end}({self.own_element(self.array(is_real=True)) if name == 'tanh' else argument})"

    def integer(self, depth):
        draw, kind = self.draw, self.draw.random()
        if not depth or kind < 0.3:
            array = self.array(is_real=False)
            if draw.random() < 0.5 or not array:
                return draw.choice(["(int)i", "(int)i", "m", "3", *self.integers * 2, *(c for c, _ in self.counters)])
            element, is_wide = self.element(array, 0), self.elements[array] in ("unsigned", "unsigned short")
            return f"(int)({element} >> 3 & 4095)" if is_wide else element
        left, right = self.integer(depth - 1), self.integer(0)
        if kind < 0.45:
            value = self.datum()
            return f"({value} > -9 && {value} < 9 ? (int)({value} * 40) : {left})"
        if kind < 0.55:
            return self._choice(depth, left, right)
        if kind < 0.65:
            return f"({right} ? {left} {draw.choice('/%')} {right} : 1)"
        if kind < 0.8:
            return f"({left} {draw.choice(('/ 3', '% 7', '>> 1', '& 12', '/ 4', '% 2'))})"
        return f"(({left} {draw.choice('+-*^|')} {right}) % 1021)"

    def condition(self, depth):
        draw, kind = self.draw, self.draw.random()
        if depth and kind < 0.3:
            return f"({self.condition(depth - 1)} {draw.choice(('&&', '||', '&& !'))} {self.condition(depth - 1)})"
        if kind < 0.4:
            return draw.choice(("(flag != 0)", "(i % 3 == 0)", "(i < m)"))
        if kind < 0.55:
            return f"({self.integer(depth)} {draw.choice(_COMPARISONS)} {draw.choice((0, 1, 5, 25))})"
        right = draw.choice((self.constant(), self.constant(), self.datum(), "0.95f", "-0.95f"))
        left = self.real(depth)
        # gcc drops a test such as `x - 1 > x`, with the exception that it raises on a NaN.
        return f"({left} {draw.choice(_COMPARISONS)} {'0.5f' if right in left else right})"
