"""These tests run the offline search against a fake runner."""

import json
import sqlite3
from itertools import count

import pytest

from pace.runtime.tune.choice import plan_of
from pace.runtime.tune.database import Database
from pace.runtime.tune.trial import WHOLE, Result, Setup
from pace.runtime.tune.tuner import Tuner
from pace.support.errors import UsageError
from tests.runtime.tune.fake import KEY, FakeRunner, convex_cost

SETUP = Setup("build", "run", "", "")


@pytest.fixture
def start(tmp_path):
    return lambda runner: Tuner(SETUP, runner, Database(str(tmp_path / "trials.sqlite")), lambda line: None)


def tuned(tuner, trials):
    tuner.search(trials)
    return tuner.conclude()[KEY]


@pytest.mark.parametrize("machines", [1, 3])
def test_it_finds_the_best_tiles_register_tile_and_schedule(start, machines):
    runner = FakeRunner(machines=machines)
    tuned_nest = tuned(start(runner), 45)
    assert tuned_nest.seconds < 1.04 and tuned_nest.trials == 45
    plan = plan_of({KEY: tuned_nest.choice})
    assert all(part in plan for part in ('file "a file.c"', "j=32", "unroll S1: j=2", "set schedule = guided"))
    assert len(set(runner.plans)) == 46


def test_it_starts_with_the_models_guesses(start):
    class Guessing(FakeRunner):
        def result(self, request):
            found = super().result(request)
            found.probed[0].facts["guesses"] = [("avx2", best.split("; "), "auto", -0.3)]
            return found

    best = "tile S1: k=128, j=32; unroll S1: i=4, j=2; vectorize S1: j; parallel S1: i"
    assert tuned(start(Guessing()), 2).seconds == pytest.approx(1.1)


def test_a_lucky_trial_does_not_displace_the_default(start):
    calls = count()
    tuned_nest = tuned(start(FakeRunner(lambda *_: 0.5 if next(calls) == 3 else 1)), 8)
    assert (tuned_nest.choice, tuned_nest.trials) == (None, 8)


def test_a_machine_that_slows_down_hides_no_gain(start):
    calls = count()
    tuned_nest = tuned(start(FakeRunner(lambda *asked: convex_cost(*asked) * (1.3 if next(calls) > 2 else 1))), 45)
    assert "k=128" in plan_of({KEY: tuned_nest.choice}) and tuned_nest.default_seconds / tuned_nest.seconds > 1.4


def test_trials_that_fail_are_noted_and_passed_over(start, tmp_path):
    runner = FakeRunner(
        lambda values, settings: "the run died" if values["tile", "k"] > 32 else convex_cost(values, settings)
    )
    assert "k=32" in plan_of({KEY: tuned(start(runner), 30).choice})
    query = "SELECT cpu, sizes, features, fault FROM trials JOIN studies ON study = studies.id ORDER BY trials.id"
    rows = sqlite3.connect(tmp_path / "trials.sqlite").execute(query).fetchall()
    assert len(rows) == 31 and {row[3] for row in rows} == {"", "the run died"}
    assert rows[0][:2] == (runner.cpu, '{"n": 9}') and json.loads(rows[0][2])["machine"]["cores"] == 4


def test_it_resumes_with_its_trials_and_what_is_left_of_the_budget(start):
    first, second = FakeRunner(), FakeRunner()
    start(first).search(20)
    tuner = start(second)
    assert tuner.spent_before > 0
    tuned_nest = tuned(tuner, 25)
    assert (tuned_nest.seconds, tuned_nest.trials) == (1, 45)
    assert len(set(first.plans + second.plans)) == 46
    assert start(FakeRunner()).spent_before == 0


def test_trials_of_another_cpu_are_not_mixed_in(start):
    start(FakeRunner()).search(5)
    other = FakeRunner()
    other.cpu = "another CPU"
    assert tuned(start(other), 0).trials == 0


def test_a_build_that_does_not_follow_the_plan_is_an_error(start):
    class Stale(FakeRunner):
        def result(self, request):
            return super().result(request._replace(plan=plan_of({})))

    with pytest.raises(UsageError, match=r"not compiled with the trial's plan.*make -B"):
        tuned(start(Stale()), 1)


def test_whole_runs_are_timed_where_no_nest_reports(start):
    class Silent(FakeRunner):
        def result(self, request):
            return Result(seconds={WHOLE: 1 if "search = untiled" in request.plan else 2}, has_compiled=True)

    tuner = start(Silent())
    tuner.search(None)
    assert plan_of({WHOLE: tuner.conclude()[WHOLE].choice}) == "pace-plan 1\nset search = untiled\n"


@pytest.mark.parametrize("kind", ["text", "foreign"])
def test_a_file_that_is_not_our_database_is_left_alone(tmp_path, kind):
    path = tmp_path / "other"
    if kind == "text":
        path.write_text("precious " * 100)
    else:
        sqlite3.connect(path).execute("CREATE TABLE mine (x)")
    before = path.read_bytes()
    with pytest.raises(UsageError, match="--database"):
        Database(str(path))
    assert path.read_bytes() == before


def test_a_failed_check_is_explained_once(tmp_path):
    said, runner = (
        [],
        FakeRunner(lambda values, settings: 1 if values["tile", "k"] == 16 else "the check ended with status 1"),
    )
    Tuner(SETUP, runner, Database(str(tmp_path / "trials.sqlite")), said.append).search(20)
    assert sum("the check ended" in line for line in said) > 1 == sum("-ffp-contract=off" in line for line in said)
