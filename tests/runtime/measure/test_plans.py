"""These tests switch nests off in a user's plan."""

from pace.plan.document import parse_document
from pace.plan.parse import parse_plan
from pace.plan.settings import settings_for
from pace.runtime.measure.plans import UsersPlan

PLAN = """pace-plan 1
# Mine.
file "a.c" {
  nest f.1111 {
    set optimize = on
    set isa = avx2  # tune e816
    vectorize S1: j
  }
  nest g.2222 { set threads = 2 }
}
"""


def test_a_nest_is_switched_off_and_nothing_is_lost():
    plan = UsersPlan(parse_document(PLAN, "old"))
    text = str(plan.keeping_native({("src/a.c", "f.1111"): "It is slow.", ("b c.c", "h.3333"): ""}))
    nests = (("src/a.c", "f.1111"), ("src/a.c", "g.2222"), ("b c.c", "h.3333"))
    found = [settings_for(parse_plan(text, "new"), file, nest[0], nest).optimize for file, nest in nests]
    assert found == [False, True, False] and "# It is slow.\n    set optimize = off" in text
    assert set(PLAN.splitlines()) - set(text.splitlines()) == {"    set optimize = on"}
    assert "# replaced by pace compare: set optimize = on" in text and str(plan.document) == PLAN
