"""A program with one loop that is not affine, kept as lines of C, and the calls that test it."""

import random
from dataclasses import dataclass, replace
from typing import NamedTuple

from tests.fuzz.tree import DATA, EDGES, ELEMENTS, MODES, Call

#: A marked element ends a search whose bound lies this far beyond its array.
OVERSHOOT = 3000
MARK = 77


class Reach(NamedTuple):
    """No subscript exceeds `each * (n - 1) + by_rows * (n * m - 1) + by_stride * (n - 1) * s + by_inner * m + more`."""

    each: int = 0
    more: int = 0
    by_rows: int = 0
    by_stride: int = 0
    by_inner: int = 0

    def length(self, n, m, s):
        last = max(0, n - 1)
        by_loop = (self.each + self.by_stride * s) * last + self.by_rows * max(0, n * m - 1)
        return by_loop + self.by_inner * m + self.more + 1


class Array(NamedTuple):
    name: str
    element: str
    reaches: frozenset[Reach]


@dataclass(frozen=True)
class LoopProgram:
    seed: int
    features: frozenset[str]
    arrays: tuple[Array, ...]
    #: What stands at file scope, before the loop's statements, and after them.
    outside: tuple[str, ...]
    opening: tuple[str, ...]
    body: tuple[str, ...]
    closing: tuple[str, ...]
    calls: tuple[Call, ...] = ()
    #: No directive reduces a real sum.
    sums = ()

    @property
    def is_threaded(self):
        return "openmp" in self.features

    def lines(self):
        seed, names = self.seed, ["n", "m", "s", "flag", *(array.name for array in self.arrays)]
        typed = ["int n", "int m", "int s", "int flag", *(f"{array.element} *{array.name}" for array in self.arrays)]
        head = f"({', '.join(typed)})"
        if "old_style" in self.features:
            head = f"({', '.join(names)})\n" + "".join(f"{one}; " for one in reversed(typed))
        arguments = ["call->size[0]", "call->size[1]", "call->size[2]", "call->flag"]
        arguments += [f"call->data[{at}]" for at in range(len(self.arrays))]
        numbers = ", ".join(str(number) for call in self.calls for number in self._numbers(call))
        return [
            *self.outside,
            f"__attribute__((noinline)) void kernel_{seed}{head} {{",
            *self.opening,
            *(f"        {statement}" for statement in self.body),
            *self.closing,
            "}",
            f"static void call_{seed}(const struct call *call) {{ kernel_{seed}({', '.join(arguments)}); }}",
            f"static const int numbers_{seed}[] = {{{numbers}}};",
        ]

    def _numbers(self, call):
        """What `run_call` of harness.c reads."""
        lengths = [max((one.length(*call.sizes[:3]) for one in array.reaches), default=1) for array in self.arrays]
        places = [(at, 0) for at in range(len(self.arrays))]
        kinds = [array.element if array.name != "marked" else "" for array in self.arrays]
        pairs = [(a, b) for a, one in enumerate(kinds) for b, other in enumerate(kinds) if a != b and one == other]
        if call.overlap and pairs:
            draw = random.Random(call.overlap)
            host, guest = draw.choice(pairs)
            end = lengths[host]
            offset = draw.choice((0, 0, 1, 2, 5, 15, 16, end - 1, end, draw.randint(0, end)))
            places[guest] = (host, offset)
            lengths[host], lengths[guest] = max(end, offset + lengths[guest]), 0
        numbers = [*call.sizes, call.flag, 0, call.threads]
        numbers += [DATA.index(call.data), MODES.index(call.mode), EDGES.index(call.edge), len(self.arrays)]
        for array, length in zip(self.arrays, lengths, strict=True):
            numbers += [ELEMENTS.index(array.element), length]
        return numbers + [number for place in places for number in (*place, 0)]

    def simpler(self):
        """Yields the programs with fewer calls, or with one statement less."""
        half = len(self.calls) // 2
        yield from (replace(self, calls=part) for part in (self.calls[:half], self.calls[half:]) if half)
        for at in (at for at, statement in enumerate(self.body) if not statement.endswith("/* needed */")):
            yield replace(self, body=self.body[:at] + self.body[at + 1 :])


def choose_calls(draw, is_threaded):
    """An OpenMP directive promises that iterations are independent, and its threads do not take the caller's modes."""

    def call(low, high, **setting):
        sizes = (draw.randint(low, high), draw.choice((0, 1, 2, 3, 7, 12)), draw.choice((0, 1, 1, 2, 5)), 0)
        return Call(sizes, draw.randrange(2), threads=draw.choice((1, 2, 3)), **setting)

    calls = [call(0, 0), call(1, 1), call(2, 7), call(16, 16), call(17, 70), call(64, 64), call(200, 600)]
    calls += [call(low, high, edge=edge) for edge in EDGES[1:] for low, high in ((2, 15), (17, 39), (100, 300))]
    calls += [call(low, high, data=data) for data in DATA[1:] for low, high in ((3, 9), (9, 90))]
    if not is_threaded:
        calls += [call(5, 90, overlap=draw.randint(1, 9999)) for _ in range(8)]
        calls += [call(9, 40, data="tiny", mode="flush to zero"), call(9, 40, mode="toward zero")]
    return tuple(calls)
