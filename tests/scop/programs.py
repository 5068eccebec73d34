"""This module writes random loop programs over the parameters of `tests.scop.extracting.HEAD`."""

import random

_COUNTER_TYPES = ("int", "int", "int", "long", "size_t", "unsigned", "short", "unsigned char")
HELPERS = """
static int least(int one, int other) { return one < other ? one : other; }
static double bend(double v) { if (v > 0) { if (v > 0.5) return 1; v *= 2; } return v - 1; }
"""
_START = "int i0 = -1, i1 = -2, i2 = -3, k = p, h = 2; unsigned w = m; double t = 0.25, v = a[1], *q = b, *z = c + 3;\n"
_SHOWN = ("note(i0);", "note(i1);", "note(k);", "note(h);", "note(w);", "see(t);", "see(v);", "see(*q);", "see(*z);")


def program(seed):
    writer = _Writer(random.Random(seed))
    loops = "\n".join(writer.loop([], force=True) for _ in range(writer.draw.choice((1, 1, 2))))
    return _START + loops + "\n" + " ".join(shown for shown in _SHOWN if writer.draw.random() < 0.3)


class _Writer:
    """Each method of this class draws the text of one kind of C construct."""

    def __init__(self, draw):
        self.draw = draw

    def one(self, *choices):
        """Draws one of the choices, which are texts or functions that return one."""
        chosen = self.draw.choice(choices)
        return chosen() if callable(chosen) else chosen

    def size(self, counters):
        return self.one("n", "m", "p", "n", "m", "4", "g->cols", "n - 1", "m / 2", "w", "h", *counters)

    def integer(self, counters, depth=0):
        def inner():
            return self.integer(counters, depth + 1)

        def counter():
            return self.one(*counters)

        if depth > 1:
            return self.one(counter, counter, "1", "p")
        return self.one(
            *[counter] * 8,
            lambda: f"({counter()} {self.one('+', '-')} {self.one('1', '2', 'k', 'h', inner)})",
            lambda: f"({counter()} * {self.one('m', 'n', '8', '2', 'w', 'g->cols', '(m + 1)')} + {inner()})",
            lambda: f"({counter()} * m + {inner()})",
            lambda: f"({inner()} {self.one('/ 2', '% 3', '>> 1', '& 3', '& ~1', '% n')})",
            lambda: f"({self.test(counters)} ? {inner()} : {inner()})",
            lambda: f"least({inner()}, {self.size(counters)})",
            lambda: f"({self.one('unsigned', 'unsigned char', 'size_t', 'short', 'int')})({inner()} - 1)",
            lambda: self.one("k", "h", "0", f"x[{counter()}]", f"(u[{counter()}] & 3)"),
        )

    def test(self, counters):
        return f"{self.one(*counters)} {self.one('<', '>', '==', '!=', '>=')} {self.one('1', 'p', 'k', *counters)}"

    def element(self, counters):
        at = self.integer(counters)
        row = f"r[{self.one('1', *counters, counters[0] + ' - 1')}][{at}]"
        return self.one(*(f"{name}[{at}]" for name in "aabbcc"), f"q[{at}]", f"g->data[{at}]", f"s[{at}].x", row, "*z")

    def real(self, counters):
        def leaf():
            return self.one(*[lambda: self.element(counters)] * 4, "t", "v", "g->alpha", lambda: self.integer(counters))

        return self.one(
            leaf,
            lambda: f"{leaf()} * 0.5 + {leaf()}",
            lambda: f"{leaf()} - {leaf()}",
            lambda: f"bend({leaf()})",
            lambda: f"({self.condition(counters)} ? {leaf()} : 0.125)",
        )

    def condition(self, counters):
        def simple():
            return self.one(lambda: self.test(counters), lambda: f"{self.element(counters)} > 0", "p > 2", "t < 0")

        return self.one(simple, simple, lambda: f"{simple()} {self.one('&&', '||')} {simple()}")

    def statement(self, counters, budget):
        def store():
            return f"{self.element(counters)} {self.one('=', '+=')} {self.real(counters)};"

        def branch():
            otherwise = self.one("", "", lambda: f" else {self.block(counters, budget - 1)}")
            return f"if ({self.condition(counters)}) {self.block(counters, budget - 1)}{otherwise}"

        def accumulate():
            counter = f"j{len(counters)}"
            loop = f"for (int {counter} = 0; {counter} < {self.size(counters)}; {counter}++)"
            total = f"{loop} t += {self.element([*counters, counter])};"
            return f"t = {self.real(counters)}; {total} {self.element(counters)} = t * 0.5;"

        return self.one(
            *[store] * 6,
            *[lambda: f"{self.one('t', 'v')} {self.one('=', '=', '+=')} {self.real(counters)};"] * 3,
            lambda: self.one(
                "k++;", "k += 2;", "h--;", "w++;", "z++;", "q += m;", f"x[{self.one('1', *counters)}] = 2;"
            ),
            lambda: f"{self.one('k', 'h', 'w')} = {self.integer(counters)};",
            lambda: self.one(f"q = a + {self.integer(counters)};", "{ double *old = q; q = z; z = old; }"),
            *([branch, branch, accumulate, lambda: self.loop(counters)] if budget > 0 and len(counters) < 3 else []),
        )

    def block(self, counters, budget):
        return "{ " + " ".join(self.statement(counters, budget) for _ in range(self.draw.choice((1, 1, 2)))) + " }"

    def loop(self, counters, force=False):
        name = f"i{len(counters)}"
        kind = self.one("", "", lambda: self.one(*_COUNTER_TYPES) + " ")
        low, high = self.one("0", "0", "0", "1", "p", *counters), self.size(counters)
        head = self.one(
            *[f"{name} = {low}; {name} < {high}; {name}++"] * 4,
            f"{name} = {low}; {name} <= {high}; {name} += 2",
            f"{name} = 0; {name} != {high}; ++{name}",
            f"{name} = {high}; {name} > {low}; {name}--",
            f"{name} = {high}; {name}-- > 0;",
            f"{name} = {low}; {name} < {high} && {name} < {self.size(counters)}; {name}++",
        )
        inside = [*counters, name]
        parts = [self.statement(inside, 1) for _ in range(self.draw.choice((0, 1, 2) if force else (1, 1, 2, 3)))]
        if force:
            parts.insert(self.draw.randint(0, len(parts)), self.loop(inside))
        if self.draw.random() < 0.1:
            parts.insert(self.draw.randint(0, len(parts)), f"if ({self.condition(inside)}) continue;")
        return f"for ({kind}{head}) {{\n" + "\n".join(parts) + "\n}"
