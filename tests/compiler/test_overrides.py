"""What the pre-filter passes over is the same with and without a report, and gives way to the user's requests."""

import subprocess
import sys

import pytest

from pace.compiler.effort import LIMITS
from pace.compiler.file import optimize
from tests.optimizing import job_for

SEARCH = """struct item { int key, value; };
int f(int n, struct item *items, int key) { for (int i = 0; i < n; i++) if (items[i].key == key) return i; return n; }
"""
ROOTS = "for (int i = 0; i < n; i++) if (a[i] > 0) b[i] = sqrt(a[i]) / a[i];"
HEAD = "double sqrt(double); {} void f(int n, double *a, double *b)"


def result_of(text, plan="", **fields):
    job = job_for(text, plan, **fields)
    return optimize(job._replace(target=job.target._replace(features=job.target.features | {"avx", "avx2", "sse4.1"})))


@pytest.mark.parametrize(
    "text",
    [
        SEARCH,
        f"{HEAD.format('static')} {{ {ROOTS} }}",
        f"{HEAD.format('')} {{ {ROOTS} for (int i = 0; i < 3; i++) b[i] = sqrt(a[i]) / a[i]; }}",
        f"{HEAD.format('')} {{ for (int t = 0; t < n; t++) for (int j = 0; j < a[t]; j++) b[j] /= t; {ROOTS} }}",
    ],
)
def test_a_report_does_not_change_the_code(text):
    assert result_of(text, thorough=True).text == result_of(text, thorough=False).text


def test_an_unused_function_says_so_unless_it_is_asked_for():
    text = f"{HEAD.format('static')} {{ {ROOTS} }}"
    assert [remark.kind for remark in result_of(text).remarks] == ["UNUSED_FUNCTION"]
    assert [remark.status for remark in result_of(text, eager=True).remarks] == ["optimized"]


def test_a_plan_that_names_a_loop_overrides_the_rules_of_gain():
    (kept,), eager = result_of(SEARCH).remarks, result_of(SEARCH, eager=True)
    assert kept.status == "kept" and eager.text
    plan = f'pace-plan 1\nfile "test.c" {{\nfunction f {{\nnest {kept.nest} {{\nset search = eager\n}}\n}}\n}}\n'
    assert result_of(SEARCH, plan).text == eager.text


def test_the_low_effort_leaves_irregular_loops_to_a_plan():
    text = f"{HEAD.format('')} {{ {ROOTS} }}"
    usual, low = result_of(text), result_of(text, effort="low")
    assert usual.text and not low.text and [remark.kind for remark in low.remarks] == ["LOW_EFFORT"]
    assert result_of(text, usual.plan, effort="low").text == usual.text


def test_the_budget_for_irregular_loops_goes_to_the_likeliest_function(monkeypatch):
    monkeypatch.setitem(LIMITS, "default", LIMITS["default"]._replace(vector_loops=1))
    text = "".join(f"{HEAD.format('').replace(' f(', f' {name}(')} {{ {ROOTS} }}\n" for name in ("rare", "often"))
    text += "void solve(int n, double *a) { for (;;) often(n, a, a + n); }\n"
    first = result_of(text)
    assert [(one.function, one.kind) for one in first.remarks[:2]] == [("rare", "LOOP_BUDGET_SPENT"), ("often", "")]
    assert first.text == result_of(text, first.plan).text == result_of(text, thorough=False).text
    assert [one.status for one in result_of(text, effort="high").remarks[:2]] == ["optimized"] * 2


def test_the_plan_of_an_irregular_loop_starts_no_search_for_a_nest_that_was_passed_over():
    checksum = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) h ^= c[j * n + i] + c[i >> 1];"
    head = "double sqrt(double); int f(int n, double *a, double *b, unsigned *c, unsigned h)"
    first = result_of(text := f'{head} {{ {ROOTS} __asm__(""); {checksum} return h; }}')
    assert first.text and result_of(text, first.plan).text == first.text


@pytest.mark.parametrize("vector_loops", [0, 9])
def test_a_nest_past_the_budget_replays_with_or_without_masked_lanes(monkeypatch, vector_loops):
    monkeypatch.setitem(LIMITS, "default", LIMITS["default"]._replace(for_reuse=1, vector_loops=vector_loops))
    columns = "for (int j = 0; j < n; j++) s += b[j * n + i] / a[j * n + i];"
    body = f"for (int i = 0; i < n; i++) {{ float s = 0; {columns} c[i] = s; }}"
    text = "".join(f"void {name}(int n, float *a, float *b, float *c) {{ {body} }}\n" for name in "fg")
    first = result_of(text)
    assert any(one.is_loop and one.status == "optimized" for one in first.remarks) == bool(vector_loops)
    replayed = result_of(text, first.plan)
    assert (replayed.text, replayed.plan, replayed.warnings) == (first.text, first.plan, ())


def test_extraction_and_code_generation_are_imported_on_demand():
    code = "import sys, pace.compiler.file, pace.compiler.loops; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"pace.scop.extract", "pace.spmd.kernel", "pace.tao.emit.printer"}.isdisjoint(loaded)
