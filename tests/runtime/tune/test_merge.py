"""These tests run `pace tune` over a plan that exists."""

import pytest

from pace.plan.document import parse_document
from pace.plan.parse import parse_plan
from pace.plan.settings import settings_for
from pace.runtime.tune.choice import Choice
from pace.runtime.tune.database import Database
from pace.runtime.tune.merge import ExistingPlan
from pace.runtime.tune.trial import WHOLE, Setup
from pace.runtime.tune.tuner import Tuner
from tests.runtime.tune.fake import DEFAULT, KEY, FakeRunner

FAST = Choice((("isa", "avx2"),), ("tile S1: k=128, j=32", "unroll S1: i=4, j=2", "vectorize S1: j", "parallel S1: i"))
MINE = f"""# Mine.
pace-plan 1
set schedule = static  # for the laptop
file "a file.c" {{ function f {{ nest f.1234 {{ {DEFAULT} }} }} }}
file "other.c" {{ set optimize = off }}
"""


def existing(text):
    return ExistingPlan(parse_document(str(text), "p"))


def settings(text, key=KEY):
    return settings_for(parse_plan(str(text), "p"), key[0], key[1].partition(".")[0], key[1])


@pytest.fixture
def search(tmp_path):
    def run(plan, runner, trials):
        tuner = Tuner(Setup("b", "r", "", ""), runner, Database(str(tmp_path / "trials")), lambda line: None, plan)
        tuner.search(trials)
        return tuner.conclude()

    return run


def test_the_users_settings_hold_in_every_trial_and_in_the_result(search):
    plan, runner = existing(MINE), FakeRunner()
    text = str(plan.merged({KEY: search(plan, runner, 30)[KEY].choice}, {}))
    assert {settings(one).schedule for one in (*runner.plans, text)} == {"static"}
    assert "k=128" in str(settings(text).directives[0]) and "# replaced by pace tune: tile S1: k=16, j=64\n" in text
    assert all(line in text for line in MINE.splitlines() if "nest" not in line)


def test_a_nest_that_the_plan_turns_off_is_not_tuned(search):
    assert search(existing("pace-plan 1\nfunction f { set optimize = off }"), FakeRunner(), 5) == {}


def test_a_second_search_replaces_only_the_first():
    first = existing(MINE).merged({KEY: FAST.setting(chunk=4)}, {KEY: "2.00x, from 2 s to 1 s, after 9 trials"})
    assert existing(first).earlier(KEY) == FAST.setting(chunk=4)
    assert str(existing(first).merged({KEY: FAST}, {})) == str(existing(MINE).merged({KEY: FAST}, {}))
    edited = str(first).replace("chunk = 4", "chunk = 8")
    assert settings(existing(edited).merged({KEY: FAST.setting(chunk=2)}, {})).chunk == 8


def test_an_earlier_choice_stays_unless_it_is_beaten(search):
    plan = existing(ExistingPlan().merged({KEY: FAST.setting(schedule="guided")}, {}))
    assert search(plan, FakeRunner(), 3)[KEY].choice is None
    now_slow = FakeRunner(lambda values, _: 2 if values["tile", "k"] == 128 else 1)
    now_slow.cpu = "another CPU"
    assert search(plan, now_slow, 0)[KEY].choice == Choice()
    assert not settings(plan.merged({KEY: Choice()}, {})).directives


def test_settings_for_whole_runs_join_the_users():
    text = existing(MINE).merged({WHOLE: Choice().setting(search="untiled")}, {})
    assert (settings(text).search, settings(text).schedule, len(settings(text).directives)) == ("untiled", "static", 4)


def test_a_choice_goes_to_the_namesake_that_has_its_function():
    sections = (f'file "{folder}/k.c" {{\n  function {name} {{\n  }}\n}}\n' for folder, name in ("af", "bg"))
    text = existing("pace-plan 2\n" + "".join(sections)).merged({("k.c", "g.1"): FAST}, {})
    assert [settings(text, (file, "g.1")).isa for file in ("a/k.c", "b/k.c")] == ["auto", "avx2"]
