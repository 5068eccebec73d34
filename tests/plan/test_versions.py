"""These tests read, print and look up the `version` sections of a plan."""

import pytest

from pace.plan.document import new_setting, parse_document
from pace.plan.errors import PlanError
from pace.plan.model import Bound
from pace.plan.parse import MAX_VERSIONS, parse_plan
from pace.plan.settings import settings_for

PLAN = """\
pace-plan 1
nest f.1 {
  vectorize S1: j
  version original {
    when i * S2.j < 50
    when i < 2 and j >= 4
  }
  version thin {
    when j < 4
    set isa = avx2
    vectorize S1: i
  }
}
"""


def versions(text):
    return settings_for(parse_plan(text, "p"), "a.c", "f", "f.1").versions


@pytest.mark.parametrize("text", [PLAN, PLAN.replace("pace-plan 1", "pace-plan 2")])
def test_versions_print_as_they_were_written(text):
    assert versions(text) == versions(PLAN)
    assert str(parse_document(text, "p")) == text and str(parse_plan(PLAN, "p")) == PLAN


def test_a_condition_is_a_conjunction_of_bounds_on_products():
    volume, sides = versions(PLAN)[0].conditions
    assert volume.bounds == (Bound(("i", "S2.j"), True, 50),)
    assert sides.bounds == (Bound(("i",), True, 2), Bound(("j",), False, 4))


def test_the_other_comparisons_mean_what_they_say():
    assert versions(PLAN.replace("i < 2 and j >= 4", "i<=1 and j>3")) == versions(PLAN)


def test_the_setting_of_a_version_is_not_its_nests():
    assert settings_for(parse_plan(PLAN, "p"), "a.c", "f", "f.1").isa == "auto"


def test_versions_go_with_the_directives_beside_them():
    assert versions(f"{PLAN}nest f.1 {{ set isa = sse2 }}") == versions(PLAN)
    assert not versions(f"{PLAN}nest f.1 {{ vectorize S1: i }}")


def test_a_command_adds_its_lines_to_the_nest_and_not_to_a_version():
    document = parse_document(PLAN, "p")
    document.having("nest")[0].add([new_setting("threads", "off")])
    assert versions(str(document)) == versions(PLAN)
    assert not settings_for(parse_plan(str(document), "p"), "a.c", "f", "f.1").threads


@pytest.mark.parametrize("heading", ["pace-plan 1", "pace-plan 2"])
@pytest.mark.parametrize("name", ["version", "when", "and", "original"])
def test_a_function_or_a_counter_may_have_the_name_of_a_keyword(heading, name):
    text = f"""{heading}
        function {name} {{ nest {name}.1 {{
            tile S1: {name}=4; pack S1: j inside {name}/4; fuse S1({name}) inside {name}; skew S1: j=2*{name}
            version v {{ when {name} * {name} < 4 and {name} >= 2; vectorize S1: {name} }}
        }} }}"""
    found = settings_for(parse_plan(text, "p"), "a.c", name, f"{name}.1")
    assert len(found.directives) == 4
    assert str(found.versions[0].conditions[0]) == f"when {name} * {name} < 4 and {name} >= 2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nest f.1 { when i < 4 }", "'when' belongs in a version section"),
        ("function f { version v { when i < 4 } }", "a version section belongs in a nest"),
        ("nest f.1 { version v { version w { } } }", "cannot stand inside a version"),
        ("nest f.1 { version original { vectorize S1: i } }", "takes only 'when' lines"),
        ("nest f.1 { version v { set threads = off } }", "may set only isa"),
        ("nest f.1 { version v { }; version v { } }", "already has a version 'v'"),
        ("nest f.1 { version default { } }", "already has a version 'default'"),
        ('nest f.1 { version "a */ b" { } }', "letters, digits and underscores"),
        ("nest f.1 { version v { when i = 4 } }", "a comparison"),
        ("nest f.1 { version v { when i < 1234567890 } }", "digits"),
        (f"nest f.1 {{ {'; '.join(f'version v{n} {{ }}' for n in range(MAX_VERSIONS + 1))} }}", "at most 8"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(PlanError, match=rf"^p:2:\d+: .*{message}"):
        parse_plan(f"pace-plan 1\n{text}", "p")
