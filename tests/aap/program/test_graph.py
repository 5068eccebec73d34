"""These tests check the call graph through the answers of `pace query`."""

import pytest

from pace.report.partition import page, queries
from pace.support.errors import UsageError
from tests.aap.support import analysed

FILES = {
    "one/util.c": """static int count; int total;
        static void step(void) { count++; }
        __attribute__((weak)) void hook(void) {}
        void first(int *p) { step(); *p = total; }
        void hooked(void) { hook(); }""",
    "two/util.c": """void hook(void) {} void outside(void);
        static double step(const double *p) { return __builtin_fabs(*p); }
        double second(double *p) { return step(p); }
        static void called_back(void) { outside(); }
        struct { void (*run)(void); } table = {called_back};
        void dispatch(void) { switch (1) { default: table.run(); } }""",
}


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("graph"), FILES)


def ask(application, text):
    [query] = queries.parse_queries(text)
    return queries.answer(application, query)


def names(positions):
    return [f"{position['file']}:{position['function']}" for position in positions]


def test_static_functions_of_one_name_are_told_apart(application):
    assert names(ask(application, "callers one/util.c:step")["callers"]) == ["one/util.c:first"]
    assert names(ask(application, "callers two/util.c:step")["callers"]) == ["two/util.c:second"]
    with pytest.raises(UsageError, match=r"could be any of: one/util\.c:step, two/util\.c:step"):
        ask(application, "callers step")


def test_a_weak_function_may_be_any_of_its_name(application):
    assert names(ask(application, "callees hooked")["callees"]) == [
        "one/util.c:hook",
        "two/util.c:hook",
        ":(other code)",
    ]
    assert "may replace hook" in ask(application, "effects hooked")["unknown"]


def test_pointers_and_unknown_callees(application):
    answer = ask(application, "callers called_back")
    assert (names(answer["callers"]), answer["through_pointers"]) == ([":(a function pointer)"], ["dispatch"])
    assert "calls outside" in ask(application, "effects called_back")["unknown"]
    assert "through a pointer" in ask(application, "effects dispatch")["unknown"]


def test_effects_include_those_of_callees(application):
    first, second = (queries.as_text(ask(application, f"effects {name}")) for name in ("first", "second"))
    assert first == "reads: count, total\nwrites: count, memory through pointers\n"
    assert second == "reads: memory through pointers\nwrites: nothing\n"


def test_a_shared_librarys_functions_may_be_interposed(tmp_path):
    files = {"a.c": "int g(void) { return 1; } int f(void) { return g(); }"}
    assert "may replace" in ask(analysed(tmp_path, files, "-O2 -fPIC"), "effects f")["unknown"]
    assert not ask(analysed(tmp_path, files, "-O2 -fPIC -fvisibility=hidden"), "effects f")["unknown"]


def test_the_page_draws_calls_and_keeps_names_as_text(tmp_path):
    html = page.as_html(analysed(tmp_path, {"<b>.c": "void g(void) {} void f(void) { g(); }"}), "<i>")
    assert (html.count('<text class="name"'), html.count('<path class="call')) == (2, 1)
    assert "<b>" not in html and "<i>" not in html and "&lt;b&gt;.c" in html
