"""These helpers find the SCoP candidates of a C snippet, and check their nests against the source."""

import random

from pace.cfront.skim import skim
from pace.cfront.unit import TranslationUnit
from pace.ir.expr import Element
from pace.scop.detect import find_candidates
from pace.scop.tree import mentioned
from pace.toolchain.target import Target
from tests.scop.interpreter import Fault, Interpreter

PRELUDE = """
typedef unsigned long size_t;
double sqrt(double), fabs(double), exp(double), log(double), fmax(double, double);
void see(double); void note(long);
struct matrix { int rows, cols; double *data; double alpha; };
struct body { double x; int hits; float y; };
"""
#: Every snippet is the body of this function. The pointers lead to the middle of their arrays.
HEAD = (
    "void f(int n, int m, int p, double *a, double *b, double *c, int *x, unsigned char *u, double **r,"
    " struct matrix *g, struct body *s)"
)
A, B, C, X, U, R, G, S, ROWS, CELLS = (number << 24 for number in range(1, 11))
HALF = 400


def unit_of(body, helpers="", **target):
    text = f'# 1 "test.c"\n{PRELUDE}{helpers}\n{HEAD} {{\n# 1 "test.c"\n{body}\n}}\n'
    return TranslationUnit(text, skim(text), Target(**target))


def candidates(body, helpers="", eager=True, **target):
    unit = unit_of(body, helpers, **target)
    return find_candidates(unit.function("f"), unit.function, Target(**target), eager=eager)


def nest_of(body, helpers="", **target):
    (candidate,) = candidates(body, helpers, **target)
    assert candidate.nest, candidate.declined
    return candidate.nest


def arrays(nest):
    return {node.array.name: node.array for node in mentioned(nest.body) if isinstance(node, Element)}


def accesses(nest, name):
    """Returns the distinct subscripts of one array, as text."""
    found = (node for node in mentioned(nest.body) if isinstance(node, Element) and node.array.name == name)
    return {", ".join(map(str, node.subscripts)) for node in found}


def _filled():
    draw, memory = random.Random(1), {}
    for at in range(-HALF, HALF):
        for base in (A, B, C, ROWS, CELLS):
            memory[base + 8 * at] = draw.uniform(-1, 1)
        memory[X + 4 * at], memory[U + at] = draw.randrange(6), draw.randrange(256)
        memory |= {S + 16 * at: draw.random(), S + 16 * at + 8: draw.randrange(9), S + 16 * at + 12: draw.random()}
    return memory | {R + 8 * row: ROWS + 8 * 16 * (row * 5 % 16) for row in range(16)}


_MEMORY = _filled()


def _nests(found):
    for candidate in found:
        if candidate.nest:
            yield candidate.nest.span.start, candidate.nest
        yield from _nests(candidate.inner())


class Trial:
    """A trial is a snippet whose outermost nests, and those inside any that do not run, replace its loops."""

    def __init__(self, body, helpers="", **target):
        self.unit, self.wraps = unit_of(body, helpers, **target), target.get("wraps", False)
        self.function = self.unit.function("f")
        self.candidates = find_candidates(self.function, self.unit.function, Target(**target), eager=True)
        self.nests = dict(reversed(list(_nests(self.candidates))))

    def run(self, n, m, p, **moved):
        """Returns how many nests ran, or None if the source's behaviour is undefined. Fails if the results differ."""
        pointers = {"a": A, "b": B, "c": C, "x": X, "u": U, "r": R, "g": G, "s": S} | moved
        memory = _MEMORY | {G: n, G + 4: m, G + 8: CELLS, G + 16: 0.75}
        plain, extracted = (Interpreter(self.unit.function, memory, nests, self.wraps) for nests in ({}, self.nests))
        try:
            plain.call(self.function, (n, m, p, *pointers.values()))
        except Fault:
            return None
        extracted.call(self.function, (n, m, p, *pointers.values()))
        assert repr(extracted.seen) == repr(plain.seen)
        assert extracted.memory == plain.memory or repr(extracted.memory) == repr(plain.memory)
        return extracted.fast
