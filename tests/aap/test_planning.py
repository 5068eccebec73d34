"""These tests check which of the partitioner's choices go into the plan."""

import json
from pathlib import Path

import pytest

from pace.aap.application import Application, Settings
from pace.aap.planning import application_plan
from pace.plan.parse import parse_plan
from pace.plan.settings import facts_for, settings_for
from pace.support.errors import UsageError
from tests.aap.support import analysed, columns, write_database

PROTOTYPES = "void f(int, const double *, double *), g(int, const double *, double *);\n"


def plan_of(*arguments, **settings):
    return parse_plan(str(application_plan(analysed(*arguments, **settings))), "app.plan")


def facts(plan, file):
    return [str(fact) for _, fact in facts_for(plan, file) if not str(fact).startswith("source")]


def optimized(plan, *functions):
    return [settings_for(plan, "k.c", name, "").optimize for name in functions]


def test_estimates_leave_cold_code_alone_and_spend_the_budget_on_the_hottest(tmp_path):
    main = PROTOTYPES + "int main(int n) { g(n, 0, 0); for (int t = 0; t < %d; t++) f(n, 0, 0); }"
    kernels = columns("f") + columns("g") + columns("unused", linkage="static") + columns("exported")
    files = {"k.c": kernels, "main.c": main % 10}
    assert optimized(plan_of(tmp_path, files), "f", "g", "unused", "exported") == [True, True, False, True]
    assert optimized(plan_of(tmp_path, files, whole_program=True), "f", "g", "exported") == [True, True, False]
    assert optimized(plan_of(tmp_path, files, budget=1), "f", "g") == [True, False]
    assert optimized(plan_of(tmp_path, files | {"main.c": main % 1_000_000}), "f", "g") == [True, False]


def test_a_runaway_estimate_elsewhere_does_not_make_a_nest_cold(tmp_path):
    levels = "".join(f"static void p{n + 1}(int k) {{ while (k--) p{n}(k); }}\n" for n in range(6))
    main = "void puts(); static void p0(int k) { puts(); }\n" + levels + "int main(int n) { p6(n); f(n, 0, 0); }"
    assert optimized(plan_of(tmp_path, {"k.c": columns("f") + main}), "f") == [True]


def profile(folder, seconds, detailed=()):
    functions = [{"name": name, "seconds": own, "total_seconds": own} for name, own in seconds.items()]
    lines = [{"function": name} for name in detailed]
    data = {"pace-profile": 1, "sampled_seconds": 10, "functions": functions, "nests": [], "lines": lines}
    (folder / "profile.json").write_text(json.dumps(data))
    return str(folder / "profile.json")


def test_a_profile_overrules_the_estimates(tmp_path):
    main = "int main(int n) { g(n, 0, 0); h(n, 0, 0); for (int t = 0; t < 1000000; t++) f(n, 0, 0); }"
    files = {"k.c": columns("f") + columns("g") + columns("h", linkage="static") + main}
    seconds = {"f": 0.01, "g.part.0": 7, "main": 2.99}
    plan = plan_of(tmp_path, files, profile=profile(tmp_path, seconds))
    # Without debug information, main's time may be that of h.
    assert optimized(plan, "f", "g", "h") == [False, True, True]
    assert optimized(plan_of(tmp_path, files, profile=profile(tmp_path, seconds, ["main"])), "h") == [False]
    with pytest.raises(UsageError, match="names no function"):
        analysed(tmp_path, files, profile=profile(tmp_path, {"stranger": 1}))


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        ("int main(void) { int n = 256; g(2 * n, 0, 0); f(512, 0, 0); }", ['assume n = 512 from "g.c" "main.c"']),
        ("int main(void) { g(512, 0, 0); f(100, 0, 0); }", []),
        ("int main(int n) { g(512, 0, 0); f(n, 0, 0); }", []),
        ("void *p = f; int main(void) { g(512, 0, 0); }", []),
        ("void library(void) { g(512, 0, 0); }", []),
    ],
)
def test_constants_pass_down_only_if_every_call_agrees(tmp_path, main, expected):
    relay = PROTOTYPES + "void g(int n, const double *a, double *s) { f(n, a, s); }"
    assert facts(plan_of(tmp_path, {"k.c": columns(), "g.c": relay, "main.c": PROTOTYPES + main}), "k.c") == expected


@pytest.mark.parametrize(
    ("definition", "is_inlined"),
    [
        ("double op(double x) { return 2 * x; }", True),
        ("double k; double op(double x) { return k * x; }", False),
        ("__attribute__((weak)) double op(double x) { return 2 * x; }", False),
    ],
)
def test_a_callee_is_inlined_if_it_can_leave_its_file(tmp_path, definition, is_inlined):
    caller = "double op(double); static double twice(double x) { return op(op(x)); }" + columns(value="twice(a[i])")
    plan = plan_of(tmp_path, {"k.c": caller, "op.c": definition})
    expected = (['inline op from "op.c"'], ["export op"]) if is_inlined else ([], [])
    assert (facts(plan, "k.c"), facts(plan, "op.c")) == expected


def test_a_callee_stays_in_its_file_if_the_flags_give_it_other_arithmetic(tmp_path):
    files = {"k.c": "double op(double);" + columns(value="op(a[i])"), "op.c": "double op(double x) { return x != x; }"}
    database = Path(write_database(tmp_path, files, "-O2 -ffast-math"))

    def inlined():
        return facts(application_plan(Application(str(database), str(tmp_path), Settings())), "k.c")

    assert inlined() == ['inline op from "op.c"']
    database.write_text(database.read_text().replace('"-c", "op.c"', '"-fno-finite-math-only", "-c", "op.c"'))
    assert inlined() == []


def test_only_arrays_that_are_walked_by_column_are_padded(tmp_path):
    text = """static double a[512][512], b[512][512]; double c[512][512];
        void f(void) { for (int j = 0; j < 512; j++) for (int i = 0; i < 512; i++) a[i][j] = b[j][i] + c[i][j]; }"""
    application = analysed(tmp_path, {"k.c": text})
    assert facts(application_plan(application), "k.c") == ["pad a: 8"]
    assert "columns of c" in application.notes[0] and "--whole-program" in application.notes[0]
