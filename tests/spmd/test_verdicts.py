"""These tests check which loops run in masked lanes, how, and why the others do not."""

import pytest

from pace.spmd import phases, pipeline
from tests.spmd.support import remark_on, remarks_on

EACH = "for (i = 0; i < n; i++)"
ROOT = f"{EACH} if (a[i] > 0) b[i] = sqrt(a[i]) / c[i];"


@pytest.mark.parametrize(
    ("loop", "steps"),
    [
        (ROOT, []),
        (f"{EACH} b[i] = sqrt(a[c[i] > 0 ? i - 1 : i + 1]) / c[i];", []),
        (f"{EACH} b[i] = sqrt(a[k[i]]) / c[i];", ["gather in line 3"]),
        (f"{EACH} s += sqrt(a[i]) / b[i];", ["update s in order"]),
        (f"{EACH} c[k[i]] += sqrt(a[i]) / b[i];", ["update memory in order"]),
        (f"{EACH} {{ double x = a[i]; while (x * x > 2) x = x / 3 + 0.1; b[i] = x; }}", []),
        (f"{EACH} if (a[i] * a[i] + b[i] * b[i] > 9) break;", []),
        ("do b[i] = a[i] > 0 ? sqrt(a[i]) / c[i] : 0; while (++i < n);", []),
        (f"{EACH} {{ b[i] = sqrt(a[k[i]]) / c[i]; if (k[i] > m) abort(); }}", ["gather in line 3"]),
        (f"{EACH} {{ b[i] = sqrt(m) / c[i]; m += *k; }}", []),
        ("for (g = 0; g < n; g++) b[g] = a[g] > 0 ? sqrt(a[g]) / c[g] : 0;", []),
    ],
)
def test_a_loop_that_gains_is_vectorized_without_being_asked(loop, steps):
    remark = remark_on(loop)
    assert (remark.status, list(remark.transforms)) == ("optimized", ["vectorize in 4 masked lanes", *steps])


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        (f"{EACH} s = s * a[i] + b[i];", "each iteration needs s from the one before"),
        (f"{EACH} b[i] = exp(a[i]);", "exp must be called for one iteration at a time"),
        ("for (i = 0; i < 3; i++) b[i] = sqrt(a[i]);", "too little work"),
        ("while (a[i] > 0) i++;", "number of iterations is not known"),
        ("do i = k[i]; while (i);", "number of iterations is not known"),
        (f"{EACH} if (sqrt(a[k[i]]) > 2) break;", "could fault in an iteration that the source skips"),
        (f"{EACH} {{ s += sqrt(a[i]); if (s > 2) break; }}", "an exit depends on what earlier iterations leave in s"),
        (f"{EACH} a[i] = sqrt(a[k[i]]);", "from an array that it also writes"),
        (f"{EACH} {{ double t[4] = {{a[i], b[i]}}; c[i] = sqrt(t[k[i]]); }}", "its local t has a subscript"),
        (f"{EACH} b[i] = fmin(a[i], c[i]);", "fmin may meet +0 and -0"),
        (f"{EACH} s = exp(s + b[i]) + sqrt(log(a[i])) / c[i];", "different values in errno"),
        (f"{EACH} b[i] = (long double)a[i] / c[i];", "long double"),
        (f"{EACH} {{ double p = 2; b[i] = sqrt(pow(a[i], p)); }}", "may work out a call of pow"),
    ],
)
def test_a_kept_loop_names_its_obstacle(loop, reason):
    remark = remark_on(loop)
    assert remark.status == "kept" and reason in remark.reason


def test_a_branch_in_a_nest_that_the_pao_declines_gets_the_inner_loop_vectorized():
    outer, inner = remarks_on(f"while (rows[m--]) {{ a = rows[m]; {ROOT} }}")
    assert (outer.status, inner.status, inner.is_loop) == ("kept", "optimized", True)


def test_a_store_in_an_inner_loop_follows_a_global_counter():
    inner = "for (int j = 0; j < 20 && a[g] > c[g + j]; j++) b[g] = sqrt(a[g] + j);"
    remarks = remarks_on(f"for (g = 0; g < n; g++) {inner}", eager=True)
    assert [(one.status, one.failed) for one in remarks] == [("kept", False), ("optimized", False)]


def test_a_body_of_several_hundred_statements_is_vectorized():
    steps = "".join(f"x = x > {number} ? x * 0.5 : x + c[i];" for number in range(300))
    assert remark_on(f"{EACH} {{ double x = a[i]; {steps} b[i] = x; }}").status == "optimized"


def test_the_plan_can_switch_a_loop_off():
    plan = f"pace-plan 1\nnest {remark_on(ROOT).nest} {{ set optimize = off }}\n"
    assert remark_on(ROOT, plan=plan).reason == "the plan says so"


def test_the_checker_refuses_a_dependence_that_the_analysis_has_missed(monkeypatch):
    loop = f"{EACH} a[i + 1] = a[i] + sqrt(b[i]) / c[i];"
    assert "update memory in order" in remark_on(loop).transforms
    monkeypatch.setattr(pipeline, "to_be_ordered", lambda _: set())
    assert any(one.failed and "1 iterations later" in one.reason for one in remarks_on(loop))


def test_the_checker_refuses_a_sum_that_is_read_too_early(monkeypatch):
    monkeypatch.setattr(phases.Partition, "dependents", lambda _, sources: set())
    assert any(one.failed for one in remarks_on(f"{EACH} {{ s += a[i]; b[i] = sqrt(s); }}"))
