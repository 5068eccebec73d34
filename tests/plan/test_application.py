"""These tests cover plans of version 2."""

import re

import pytest

from pace.plan.errors import PlanError
from pace.plan.excerpt import excerpt
from pace.plan.parse import parse_plan
from pace.plan.settings import facts_for, settings_for

PLAN = """\
pace-plan 2
file "a/util.c" {
  source "o \\"1\\".c" hash "00" in "." as "o.c" with "-DX={"
  export from
  pad grid: 1, 8 across "a/util.c" "o.c"
  unit cold1 {
    set optimize = off
    function pad {
      inline inline from "o.c"
      assume n = -5 from "o.c"
      apart a, "b$"
    }
  }
}
file "b/util.c" {
  export other
}
"""


def test_facts_print_as_they_are_read():
    assert str(parse_plan(PLAN, "p")) == PLAN


def test_a_unit_sets_what_its_functions_do():
    plan = parse_plan(PLAN, "p")
    assert [settings_for(plan, "a/util.c", name, "n").optimize for name in ("pad", "other")] == [False, True]
    assert [function for function, _ in facts_for(plan, "a/util.c")] == ["", "", "", "pad", "pad", "pad"]


def test_an_excerpt_tells_namesakes_apart_and_keeps_line_numbers(tmp_path, monkeypatch):
    (tmp_path / "b").mkdir()
    monkeypatch.chdir(tmp_path / "b")
    [(_, fact)] = facts_for(parse_plan(excerpt(PLAN, "../app.plan", "util.c"), "p"), "util.c")
    assert (str(fact), fact.line) == ("export other", 16)
    assert excerpt(PLAN, "../app.plan", "else.c").split() == ["pace-plan", "2"]


def test_an_excerpt_leaves_another_layout_to_the_parser():
    text = 'pace-plan 2\nfile "a.c" {\n  function f {\n}\n}\n'
    assert excerpt(text, "app.plan", "b.c") == text


def test_the_new_words_are_free_in_version_1():
    [nest] = parse_plan("pace-plan 1\nnest unit { pad source: inline }", "p").sections
    assert str(nest.directives[0]) == "pad source: inline"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("export f", "p:2:1: error: 'export' belongs directly in a file section"),
        ('file "a.c" { assume n = 1 }', "p:2:14: error: 'assume' belongs directly in a function section"),
        ("function f { unit u {} }", "a unit section cannot stand inside a function"),
        ('file "a.c" { pad a }', "p:2:20: error: expected ':'"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(PlanError, match=re.escape(message)):
        parse_plan(f"pace-plan 2\n{text}", "p")
