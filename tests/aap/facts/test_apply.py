"""These tests apply the facts of a plan: imported functions, constants, and pointers that do not alias."""

import pytest

from pace.aap.facts.index import Index
from pace.aap.facts.inlining import import_function
from pace.aap.facts.rewriting import text_hash
from pace.compiler.file import optimize
from pace.toolchain.target import Target
from tests.aap.facts.support import dropped, job_with

COLUMNS = """void f(int n, const double *a, double *s) {
    for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) s[j] += a[i * n + j]; }
"""
CALLER = "double op(double);\n" + COLUMNS.replace("a[i * n + j]", "op(a[i * n + j])")
OP = "static double f(double x) { return x * K; } double op(double x) { return f(x) + 1; }"


def digest(text, **target):
    return import_function(Index(text, Target(**target)), "op").digest


def test_a_digest_covers_the_meaning_and_nothing_else():
    two = digest(OP.replace("K", "2"))
    assert two == digest("int other;\n\n" + OP.replace("K", "2").replace("x", "value"))
    assert two != digest(OP.replace("K", "3"))
    assert two != digest(OP.replace("K", "2"), contracts=True)
    assert digest("static const double K = 2;" + OP) != digest("static const double K = 3;" + OP)
    member = "struct s { %s double x; }; double op(struct s *p) { return p->x; }"
    assert digest(member % "") != digest(member % "long before;")


def test_a_digest_is_that_of_earlier_releases():
    """Objects that an earlier PACE built would otherwise lose their fast paths."""
    assert digest(OP.replace("K", "2")) == "296a0071f83f16e85ff19f3e"


def test_an_imported_function_keeps_its_own_helpers_and_is_tested_for():
    result = optimize(job_with(CALLER, 'inline op from "ops.c"', ops=OP.replace("K", "2.5")))
    [remark] = result.remarks
    assert remark.status == "optimized" and "2.5" in remark.code
    assert f"= pace_linked_{digest(OP.replace('K', '2.5'))}();" in result.text.replace("(long long)", "")
    assert 'inline op from "ops.c"' in result.plan and result.plan.startswith("pace-plan 2")


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ("double K;" + OP, "uses the variable K"),
        ("double op(double x) { static double t; return t += x; }", "uses the variable t"),
        ("double far(double); double op(double x) { return far(x); }", "does not define"),
        ("__attribute__((weak)) double op(double x) { return x; }", "may replace"),
        ("double op(double x) { double g(void) { return x; } return g(); }", "has a nested function"),
        ("static double op(double x) { return x; }", "does not define op for others"),
    ],
)
def test_functions_that_cannot_leave_their_file(other, reason):
    assert reason in dropped(job_with(CALLER, 'inline op from "ops.c"', ops=other))


def test_an_imported_function_must_not_call_a_static_of_the_importing_file():
    other = "double log(double); double op(double x) { return log(x); }"
    assert not dropped(job_with(CALLER, 'inline op from "ops.c"', ops=other))
    assert "hides" in dropped(job_with("static void log(char *m) {}" + CALLER, 'inline op from "ops.c"', ops=other))


def test_a_constant_is_dropped_when_its_file_changes():
    main = "int main(void) { f(512, 0, 0); }"
    source = f'source "main.c" hash "{text_hash(main)}" in "." as "main.c"'
    facts = {"facts": 'assume n = 512 from "main.c"', "file_facts": source}
    result = optimize(job_with(COLUMNS, **facts, main=f'# 1 "moved.c"\n\n{main}'))
    assert not result.warnings and "n == 512" in result.text and "long long n," not in result.remarks[0].code
    assert "main.c has changed" in dropped(job_with(COLUMNS, **facts, main=main.replace("512", "100")))


@pytest.mark.parametrize("change", ["n--;", "int *p = &n;", "{ int n = 3; while (n--) s[n] = 0; }"])
def test_only_a_parameter_that_keeps_its_value_is_assumed(change):
    assert "keeps its value" in dropped(job_with(COLUMNS.replace("{", "{" + change, 1), "assume n = 8"))


def no_alias_job(callers, linkage="static"):
    prelude = "void *malloc(unsigned long); double x[99], y[99], *p;\n"
    return job_with(f"{prelude}{linkage} {COLUMNS}{callers}", "apart a, s")


def test_pointers_that_do_not_alias_are_not_compared():
    job = no_alias_job(
        "static void h(double *q) { f(9, x + 1, q); } void g(void) { double *m = malloc(80); h(m); h(y); }"
    )
    shortened, plain = (optimize(one).remarks[0].code for one in (job, job._replace(plan_name="")))
    assert shortened.count("return 0;") == plain.count("return 0;") - 1


@pytest.mark.parametrize(
    ("callers", "linkage"),
    [
        ("void g(void) { f(9, x, y); }", ""),
        ("void g(void) { f(9, x, y); f(9, x, x + 3); }", "static"),
        ("void g(void) { f(9, x, p); }", "static"),
        ("static void h(double *q) { f(9, x, q); } void g(void) { extern double x[99]; h(x); }", "static"),
        ("void g(double *q) { f(9, x, q); }", "static"),
        ("void g(void) { double *m = malloc(80), *k = m + 1; f(9, m, k); }", "static"),
        ("void g(int c) { double *m = y; if (c) m = x; f(9, x, m); }", "static"),
        ("void g(void) { f(9, x, y); } void *table = f;", "static"),
        ("void g(void) { f(9, x, (double *)((long)y - 800)); }", "static"),
    ],
)
def test_pointers_that_may_overlap_stay_tested(callers, linkage):
    assert "do not prove it" in dropped(no_alias_job(callers, linkage))
