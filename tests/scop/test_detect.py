"""A nest that cannot be modelled gets a reason that names the construct."""

import pytest

from tests.scop.extracting import candidates

IJ = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"
HELPERS = """
int printf(const char *, ...); int at;
static double noisy(double v) { printf("%g", v); return v; }
static double again(double v) { return v > 1 ? again(v / 2) : v; }
"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("for (int i = 0; i < n; i++) a[i] = 0;", "it is a single loop"),
        (f"{IJ} if (a[j] > 0) break; else a[j] = 1;", "`break` leaves the loop early"),
        (f"{IJ} see(a[j]);", "it calls see, whose body is not in this file"),
        (f"{IJ} a[j] += noisy(b[i]);", "it calls printf, whose body is not in this file"),
        (f"{IJ} a[j] += again(b[i]);", "it calls again, which is recursive"),
        (f"{IJ} *(volatile double *)a = j;", "it uses a volatile object"),
        (f"{IJ} r[j] = a;", "it stores a pointer"),
        (f"{IJ} {{ a[j] = 1; ((int *)a)[i] = 2; }}", "a is written and used with several element types"),
        (f"{IJ} a[(long)b[j]] = 1;", "an address depends on a floating-point value"),
        ("for (int i = 0; i < n; i++) for (int j = 0; j < x[i]; j++) a[j] += 1;", "end depends on data in x"),
        ("for (int i = 0; i < n; i++) for (int j = 1; j < m; j *= 2) a[j] += 1;", "does not advance in equal steps"),
        ("for (at = 0; at < n; at++) for (int j = 0; j < m; j++) a[j] += at;", "the counter at is a global"),
        (f"{IJ} if (a[j] > 0) g->data[j] = 1;", "g->data, which is loaded only under a condition"),
        ("".join(f"for (int i{d} = 0; i{d} < n; i{d}++) " for d in range(9)) + "a[i8] += 1;", "more than 8 deep"),
        (f"{IJ} {{ {'a[j] += b[i]; ' * 25} }}", "more than 24 statements"),
    ],
)
def test_reason(body, reason):
    (candidate,) = candidates(body, HELPERS)
    assert reason in candidate.declined.reason


@pytest.mark.parametrize(
    ("call", "advice"), [('if (a[j] < 0) __assert_fail("", "", 1, "");', "-DNDEBUG"), ("see(a[j]);", "`static`")]
)
def test_advice_fits_the_function_that_is_out_of_sight(call, advice):
    declared = "void __assert_fail(const char *, const char *, unsigned, const char *);"
    (candidate,) = candidates(f"{IJ} {{ {call} a[j] += b[i]; }}", declared)
    assert advice in candidate.declined.advice


def test_small_nests_are_left_alone():
    (candidate,) = candidates("for (int i = 0; i < 4; i++) for (int j = 0; j < 4; j++) a[i] += b[j];", eager=False)
    assert "too small" in candidate.declined.reason
