"""These tests check the interval analysis."""

import pytest

from pace.aap.facts.calls import Calls
from pace.aap.facts.index import Index
from pace.aap.facts.intervals import Intervals
from pace.toolchain.target import Target

ANY = (-(2**31), 2**31 - 1)


def interval(body, more=""):
    """Returns the interval of the argument of `see`."""
    calls = Calls(Index(f"void see(long); int get(void); static void f(int n) {{ {body} }} {more}", Target()))
    flow = calls.flow("f")
    [call] = flow.invokes["see"]
    return Intervals(calls).of(call.arguments[0], flow, call)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (int i = 0; i < 8; i++) see(i);", (0, 7)),
        ("for (int i = 1; i <= 8; i += 2) see(2 * i - 1);", (1, 15)),
        ("for (short i = 7; i >= 0; --i) see(i);", (0, 7)),
        ("for (unsigned long i = 0; i < 8; i++) for (int j = 0; j <= (int)i; j++) see(j);", (0, 7)),
        ("int size = 8; for (int i = 0; i < size; i++) see((i + 1) % size);", (0, 7)),
        ("see(get() & 15);", (0, 15)),
        ("see(get() ? 3 : 1 << 4);", (3, 16)),
        ("see(get() % 8);", ANY),
        ("for (int i = 0; i < 8; i++) { i += get(); see(i); }", ANY),
        ("int i; for (i = 0; i < 8; i++); see(i);", ANY),
        ("for (int i = 0; i < 8; i--) see(i);", ANY),
        ("for (int i = 0; i < 8; i += get()) see(i);", ANY),
        ("int i = 99; if (get()) goto in; for (i = 0; i < 8; i++) { in: see(i); }", ANY),
        ("int i, *p = &i; for (i = 0; i < 8; i++) { *p = 50; see(i); }", ANY),
        ("for (unsigned i = 7; i >= 0; i--) see(i);", (0, 2**32 - 1)),
        ("for (signed char i = 0; i < 127; i += 9) see(i);", (-128, 127)),
        ("for (int i = -3; i < 8u; i++) see(i);", ANY),
        ("for (int i = 0; i < 300; i++) see((unsigned char)i);", (0, 255)),
    ],
)
def test_intervals(body, expected):
    assert interval(body) == expected


@pytest.mark.parametrize(
    ("callers", "expected"),
    [
        ("void g(void) { f(4); f(9); }", (4, 9)),
        ("void g(int m) { f(4); f(m); }", ANY),
        ("void g(void) { f(4); } void (*p)(int) = f;", ANY),
        ("void g(void) { f(4); switch (f(99), 0) {} }", ANY),
    ],
)
def test_a_static_functions_parameter_has_what_all_its_calls_pass(callers, expected):
    assert interval("see(n);", callers) == expected
