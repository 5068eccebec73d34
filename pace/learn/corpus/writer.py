"""This module builds a kernel's C text together with the description of its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from math import log2, prod
from random import Random

from pace.learn.corpus.kernel import UNIT, Array, Fill, Kernel, Problem, between

_CODES = {"double": "f8", "float": "f4", "int": "i4", "short": "i2", "unsigned char": "u1"}
#: These are the tiny, the cache-resident and the large value of a side, by the rank of the largest array.
_SIDES = {1: (12, 8000, 1_500_000), 2: (4, 120, 1200), 3: (4, 26, 120), 4: (3, 12, 36)}
STEPS, WINDOW, SHORT = (2, 40, 32), (3, 5, 7), (3, 16, 48)


class Writer:
    """A writer gathers the sizes and arrays of one kernel. An extent is a sum of sizes and numbers, as in `n + k`."""

    def __init__(self, random: Random, elements: Sequence[str] = ("double", "double", "float")) -> None:
        self.random, self.element, self.is_flat = random, random.choice(elements), random.random() < 0.5
        self.sizes: dict[str, tuple[int, ...]] = {}
        self.arrays: dict[str, tuple[tuple[str, ...], str, Fill, bool]] = {}
        #: These are the extents of the loops around the most frequent statement.
        self.work: Sequence[str] = ()

    def sides(self, names: Sequence[str], rank: int) -> None:
        """Draws values for these sizes. Some are powers of two, whose rows conflict in a cache's sets."""
        is_round = self.random.random() < 0.15
        for name in names:
            values = [side * self.random.uniform(0.7, 1.4) for side in _SIDES[rank]]
            self.sizes[name] = tuple(2 ** round(log2(value)) if is_round else round(value) for value in values)

    def array(self, name: str, *extents: str, written: bool = False, of: str = "", fill: Fill | None = None) -> None:
        element = of or self.element
        self.arrays[name] = extents, element, fill or (UNIT if _CODES[element][0] == "f" else between(0, 16)), written

    def at(self, name: str, *subscripts: str) -> str:
        """Returns the C for an element of an array."""
        if not self.is_flat:
            return name + "".join(f"[{subscript}]" for subscript in subscripts)
        offset = subscripts[0]
        for extent, subscript in zip(self.arrays[name][0][1:], subscripts[1:], strict=True):
            offset = f"({offset}) * ({extent}) + {subscript}"
        return f"{name}[{offset}]"

    def number(self, value: float) -> str:
        return f"{value:.4f}" + "f" * (self.element == "float")

    def shuffled(self, items: Sequence[str]) -> list[str]:
        return self.random.sample(items, len(items))

    def kernel(self, name: str, family: str, body: str) -> Kernel:
        parameters = [f"int {size}" for size in self.sizes]
        for array, (extents, element, _, written) in self.arrays.items():
            shape = f"*{array}" if self.is_flat else array + "".join(f"[{extent}]" for extent in extents)
            parameters.append(f"{'const ' * (not written)}{element} {shape}")

        def problem(*sizes: int) -> Problem:
            values = dict(zip(self.sizes, sizes, strict=True))

            def value(extent: str) -> int:
                return sum(values[term] if term in values else int(term) for term in extent.split(" + "))

            arrays = [
                Array(tuple(map(value, extents)), _CODES[element], fill, written, "flat")
                for extents, element, fill, written in self.arrays.values()
            ]
            return Problem(2 * prod(map(value, self.work)), [*sizes, *arrays])

        tiny, cache, large = zip(*self.sizes.values(), strict=True)
        source = "#include <math.h>\n" * ("sqrt" in body) + f"void kernel({', '.join(parameters)}) {{\n{body}\n}}\n"
        return Kernel(name, source, problem, (tiny, cache, large), family=family)


def loop(counter: str, end: str, start: str = "0") -> str:
    return f"for (int {counter} = {start}; {counter} < {end}; {counter}++) "


def nest(counters: Sequence[str], start: str = "0") -> str:
    """Returns the heads of nested loops, in which a counter `i` runs to the size `ni`."""
    return "".join(loop(counter, f"n{counter}", start) for counter in counters)


def extents(counters: Sequence[str], halo: int = 0) -> list[str]:
    return [f"n{counter}" + f" + {halo}" * bool(halo) for counter in counters]
