"""These tests parse and print plans."""

import random

import pytest

from pace.plan.errors import PlanError
from pace.plan.model import Amount, Directive, Section, Subject
from pace.plan.parse import parse_directives, parse_plan
from pace.plan.syntax import MAX_CHARACTERS

PLAN = """\
pace-plan 1
set isa = avx2
file "src/a b.c" {
  function f {
    nest f.1a2b {
      set threads = off
      fuse S1(i, 0) S2(j, -i + 1) inside t
      distribute S1 S2.core | S3: i
      skew S1: j=2*t - 1
      pack S1: j inside k/256
    }
  }
}
"""


def test_a_plan_prints_as_it_was_written():
    assert str(parse_plan(PLAN, "p")) == PLAN


def test_the_parts_of_a_directive():
    fuse, skew = parse_directives("fuse S1(i, 0) | S2(-j) inside t/4\n  skew S1: j = 3 - t*2 + 1, k", "p")
    places = (Amount(0, (("i", 1),)), Amount(0))
    assert fuse == Directive(
        "fuse", ((Subject("S1", places),), (Subject("S2", (Amount(0, (("j", -1),)),)),)), (), "t/4"
    )
    assert skew.loops == (("j", Amount(4, (("t", -2),))), ("k", None))
    assert (skew.line, skew.column) == (2, 3)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAN.replace("\n", "\r\n"),
        PLAN.replace("\n", "\r"),
        PLAN.rstrip(),
        "\n \t# a comment\n\n  " + PLAN.replace("\n", "  # { café; }\n"),
        PLAN.replace("\n", "\n\u00a0\n\f\n").replace("  ", "\t"),
        PLAN.replace("  ", "\u00a0\u3000"),
        PLAN.replace(" {", "\n{"),
        PLAN.replace("{\n", "{ ").replace("\n", "; "),
        PLAN.replace("=", " = ").replace(":", " : ").replace(", ", ","),
        PLAN.replace("function f", 'function "f"'),
    ],
)
def test_spellings_that_mean_the_same(text):
    assert parse_plan(text, "p") == parse_plan(PLAN, "p")


@pytest.mark.parametrize("word", ["set", "file", "function", "nest", "inside"])
def test_the_languages_words_may_be_names_in_c(word):
    text = f"pace-plan 1\nfunction {word} {{\n  nest {word}.12 {{\n    pack S1: {word} inside {word}\n  }}\n}}\n"
    assert str(parse_plan(text, "p")) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: error: expected 'pace-plan', found the end"),
        ("set isa = avx2", "1:1: error: expected 'pace-plan'"),
        ("# new\n  pace-plan 3\n[[syntax]]", "2:13: error: this is a version 3 plan"),
        ("  pace-plan x", "1:13: error: expected a number, found 'x'"),
        ("pace-plan 1\nset speed = on", "2:5: error: unknown setting 'speed'; there are: optimize"),
        ("pace-plan 1\nset optimize = yes", "2:16: error: optimize must be one of: on, off"),
        ("pace-plan 1\ntile S1: i=4", "2:1: error: 'tile' is not a setting or a section"),
        ("pace-plan 1\nnest a {\n  function b {}\n}", "3:3: error: a function section cannot stand inside a nest"),
        (
            "pace-plan 1\nnest a {\n  tile S1: i=\n}",
            "3:14: error: expected a name, a number or a sign, found the end of",
        ),
        ("pace-plan 1\nnest a {\n  tile S1: i=4 j=4\n}", "3:16: error: expected "),
        ("pace-plan 1\nnest a {\n  tile S1: i=1.5\n}", "3:15: error: unexpected character '.'"),
        ("pace-plan 1\nnest a {\n  tile S1: i=1234567890\n}", "3:14: error: a number may have at most 9 digits"),
        ("pace-plan 1\nnest a {\n  tile S1: i=4\n", "3:15: error: a '}' is missing"),
        ("pace-plan 1\n}", "2:1: error: expected "),
        ('pace-plan 1\nfile "a.c {\n}', "2:6: error: this quote is not closed"),
        ('pace-plan 1\nfile "src\\new.c" {}', "2:6: error: a backslash"),
        ("pace-plan 1\nfile \u201ca.c\u201d {}", "2:6: error: unexpected character '\\u201c'"),
        ("pace-plan 1\n" + "nest a {" * 5000 + "}" * 5000, "2:9: error: a nest section cannot"),
        ("pace-plan 1" + " " * MAX_CHARACTERS, "1:1: error: it may hold at most"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_errors_have_a_line_and_a_column(text, message):
    with pytest.raises(PlanError) as caught:
        parse_plan(text, "my.plan")
    assert str(caught.value).startswith(f"my.plan:{message}")


def test_any_name_or_comment_stays_text():
    draw = random.Random(3)
    for _ in range(200):
        name = "".join(draw.choices('a1._ /\\"#{};\n\r\t\0$é\u2028\udce9\U0001f600\U000e0001un', k=draw.randint(1, 6)))
        nest = Section("nest", name, comments=(name,))
        plan = Section(sections=(Section("file", name, sections=(Section("function", name, sections=(nest,)),)),))
        assert parse_plan(str(plan).encode().decode(), "p") == plan


def test_damaged_plans_give_an_error_or_a_plan_that_prints_and_reads_again():
    draw, errors = random.Random(4), 0
    for _ in range(500):
        at = draw.randrange(len(PLAN))
        text = PLAN[:at] + draw.choice(["", *'{}()|:=,*-"\\#;/\n0x']) + PLAN[at + draw.randrange(4) :]
        try:
            plan = parse_plan(text, "p")
        except PlanError:
            errors += 1
        else:
            assert parse_plan(str(plan), "p") == plan
    assert 100 < errors < 450
