"""These tests look up the settings that apply to a nest."""

import pytest

from pace.plan.parse import parse_plan
from pace.plan.settings import NestSettings, names_file, settings_for


def nest_settings(text, file="src/a.c", function="f", nest="f.1"):
    return settings_for(parse_plan(f"pace-plan 1\n{text}", "p"), file, function, nest)


def test_the_defaults():
    assert nest_settings("") == NestSettings(optimize=True, isa="auto", threads=True, directives=())


def test_an_inner_kind_of_section_overrides_an_outer_one_wherever_it_stands():
    text = """
        nest f.1 { set isa = sse2 }
        function f { set isa = avx2; set threads = off }
        file "a.c" { set isa = avx512; set optimize = on }
        set isa = generic; set optimize = off
    """
    assert nest_settings(text) == NestSettings(True, "sse2", False)
    assert nest_settings(text, nest="f.2") == NestSettings(True, "avx2", False)
    assert nest_settings(text, function="g", nest="g.1") == NestSettings(True, "avx512", True)
    assert nest_settings(text, "b.c", "g", "g.1") == NestSettings(False, "generic", True)


def test_a_section_counts_only_inside_the_sections_around_it():
    text = 'file "b.c" { function f { set optimize = off } }'
    assert nest_settings(text).optimize and not nest_settings(text, file="b.c").optimize


def test_a_later_section_replaces_directives_only_if_it_has_some():
    text = "nest f.1 { tile S1: i=4 }; nest f.1 { tile S1: j=8 }; nest f.1 { set isa = sse2 }"
    assert (list(map(str, nest_settings(text).directives)), nest_settings(text).isa) == (["tile S1: j=8"], "sse2")


@pytest.mark.parametrize(
    ("name", "file", "same"),
    [
        ("a.c", "/work/src/a.c", True),
        ("src/a.c", "a.c", True),
        ("./src//a.c", "../../src/a.c", True),
        ("src/x/../a.c", "src/a.c", True),
        ("src/a.c", "lib/a.c", False),
        ("a.c", "data.c", False),
        ("/src/a.c", "/work/src/a.c", False),
        ("", "a.c", False),
        ("..", "a.c", False),
    ],
)
def test_a_file_is_named_by_the_end_of_its_path(name, file, same):
    assert names_file(name, file) == same
