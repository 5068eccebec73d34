"""Work whose results the nest overwrites is removed, and all other work stays."""

import pytest

from pace.ir.nest import statements
from pace.ir.poly import Zero, conjuncts
from pace.ir.reasons import Why
from pace.pao.model.polyhedral import Model
from tests import harness
from tests.scop.extracting import A, Trial, candidates, nest_of

I, Q = "for (int i = 0; i < n; i++)", "for (int q = 0; q < m; q++)"  # noqa: E741

#: Each body comes with the loops that remain around its statements. A star marks one that is fixed to an iteration.
CASES = {
    "last store": (f"{I} {Q} c[i] = a[i] * b[q];", "i"),
    "triangle": (f"{I} for (int q = i + 1; q < m; q++) c[i] = b[q];", "i"),
    "least of two bounds": (f"{I} for (int q = 0; q < m && q < i; q++) c[i] = b[q];", "i"),
    "counting down": (f"{I} for (int q = m; q > 0; q -= 2) c[i] = b[q];", "i"),
    "temporary": (f"{I} {{ double t = 1; {Q} t = a[i] * b[q]; c[i] += t; }}", "i i i"),
    "both sides of a branch": (f"{I} {Q} if (b[q] > 0) c[i] = a[q]; else c[i] = 1;", "i"),
    "invariant branch": (f"{I} {Q} if (a[i] > 0) c[i] = b[q];", "i"),
    "repeated sum": (f"{Q} {I} {{ c[i] = 0; for (int k = 0; k < p; k++) c[i] += a[i + k] * b[q]; }}", "i ik"),
    "growing rows": (f"{Q} for (int i = 0; i <= q; i++) c[i] = a[i] * b[q];", "i"),
    "idempotent update": (f"{I} {Q} x[i] |= u[i];", "i"),
    "sum of equal terms": (f"{I} {Q} x[i] -= u[i];", "i"),
    "sum of equal terms beside another": (f"{I} {Q} {{ x[i] += u[i] + 1; c[i] += b[q]; }}", "iq* iq"),
    "sum of equal terms, of some iterations": (f"{I} {Q} if (q > 1) x[i] += u[i];", "iq"),
    "sum of equal reals": (f"{I} {Q} c[i] += a[i];", "iq"),
    "invariant subscript from data": (f"{I} {Q} c[u[i] & 7] = b[q];", "i"),
    "beside a sum": (f"{I} {Q} {{ c[i] += b[q]; a[i] = b[q] / 3; }}", "iq iq*"),
    "store before a store": (f"{I} {Q} {{ c[i*m + q] = a[q] / 3; c[i*m + q] = b[i]; }}", "iq"),
    "unread local array": (f"{I} {{ double w[9]; for (int k = 0; k < 9; k++) w[k] = a[k]; {Q} c[q] += b[i]; }}", "iq"),
    "branch on the iteration's data": (f"{I} {Q} if (b[q] > 0) c[i] = a[q];", "iq"),
    "branch on the counter": (f"{I} {Q} if (q < p) c[i] = b[q];", "iq"),
    "branch on the result": (f"{I} {Q} if (c[i] < 0.5) c[i] = b[q];", "iq"),
    "shrinking rows": (f"{Q} for (int i = q; i < n; i++) c[i] = b[q];", "qi"),
    "read by the next iteration": (f"{Q} {I} c[i] = c[i + 1] + b[q];", "qi"),
    "read by another statement": (f"{I} {Q} {{ c[i] = b[q]; a[i] += c[i]; }}", "iq iq"),
    "sum that starts only sometimes": (f"{Q} {I} {{ if (i < p) c[i] = 0; c[i] += b[q]; }}", "qi qi"),
    "read between two stores": (f"{I} {Q} {{ c[i*m + q] = 1; a[i] += c[i*m + q]; c[i*m + q] = 2; }}", "iq iq iq"),
    "update that is not idempotent": (f"{I} {Q} x[i] ^= u[i];", "iq"),
    "update with changing operands": (f"{I} {Q} x[i] |= u[q];", "iq"),
    "subscript from data": (f"{I} {Q} c[u[i + q] & 7] = a[i];", "iq"),
    "errno": (f"{I} {Q} c[i] = exp(-fabs(b[q]));", "iq"),
}


def loops_of(nest):
    def brief(one):
        is_fixed = any(isinstance(part, Zero) for part in conjuncts(one.domain))
        return "".join(counter.name for counter in one.counters) + "*" * is_fixed

    return " ".join(map(brief, statements(nest.body)))


@pytest.mark.parametrize("case", CASES)
def test_the_work_that_remains(case):
    body, expected = CASES[case]
    trial = Trial(body)
    assert loops_of(trial.candidates[0].nest) == expected
    assert trial.run(5, 4, 3) == 1
    for sizes in ((3, 6, 2), (0, 3, 1), (3, 0, 0), (1, 1, 1)):
        trial.run(*sizes)
    trial.run(3, 3, 3, b=A + 8, c=A + 16)


def test_calls_are_removed_if_they_set_no_errno():
    assert loops_of(nest_of(CASES["errno"][0], math_errno=False)) == "i"


def test_an_invariant_call_is_made_although_its_result_is_overwritten(tmp_path):
    source = """#include <errno.h>
    #include <math.h>
    #include <stdio.h>
    __attribute__((noinline)) void kernel(int n, double z, const double *a, double *c, double *d) {
        for (int j = 0; j < n; j++) { d[j] = exp(z); for (int i = 0; i < n; i++) c[j] += a[i * n + j]; d[j] = c[j]; }
    }
    double a[400], c[20], d[20]; volatile int size = 20; volatile double large = 1000;
    int main(void) { errno = 0; kernel(size, large, a, c, d); printf("%d", errno == ERANGE); }"""
    result = harness.compare(source, tmp_path, options=("--pace-eager",))
    assert result.pace.fast and result.pace.output == result.native.output == "1"


def test_the_guard_still_requires_a_removed_loop_to_run():
    model = Model(nest_of(f"{I} {Q} c[i] = g->alpha;"))
    assert "m" in str(model.context)


def test_a_nest_with_no_loop_left_is_kept():
    (candidate,) = candidates(f"{I} {Q} c[0] = a[i] * b[q];")
    assert candidate.declined.cause.kind is Why.NO_STATEMENTS
