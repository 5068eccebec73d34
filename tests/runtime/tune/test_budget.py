"""These tests run the tuner and its trials against a clock that only made-up commands move."""

from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from pace.runtime.measure.commands import Completion
from pace.runtime.tune import trial, tuner
from pace.runtime.tune.database import Database
from pace.runtime.tune.runners import Local
from pace.runtime.tune.trial import Setup
from tests.runtime.tune.fake import KEY, FakeRunner

SETUP = Setup("build", "run", "check", "")


class Machine:
    """This stands in for commands and probes. `seconds` gets a command and whether the plan is a trial's."""

    def __init__(self, seconds):
        self.seconds, self.now, self.commands = seconds, 0.0, []

    def run_command(self, command, folder, environment, limit):
        self.commands.append(command)
        plan = Path(Local(SETUP).files, "trial.plan").read_text()
        if command == "build":
            Path("app").write_bytes(b"\x7fELF" + bytes(12) + b"\2\0" + plan.encode() + b"\0" * len(self.commands))
        needed = self.seconds(command, "nest" in plan)
        self.now += (spent := min(needed, limit or needed))
        return Completion(spent, "", "", 0) if spent == needed else Completion(spent, "took too long", "", None)

    def read_probes(self, folder):
        plan = Path("app").read_bytes()[18:].rstrip(b"\0").decode()
        (nest,) = FakeRunner(lambda *_: 0.5 if "nest" in plan else 1).result(trial.Request(plan)).probed
        if "nest" in plan:
            nest.facts["directives"] = ["vectorize S1: j"]
        return [nest]


@pytest.fixture
def tune(tmp_path, monkeypatch):
    def run(seconds, budget):
        machine, said = Machine(seconds), []
        (tmp_path / "project").mkdir()
        monkeypatch.chdir(tmp_path / "project")
        monkeypatch.setenv("PACE_HOME", str(tmp_path))
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        for module in (trial, tuner):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: machine.now))
        monkeypatch.setattr(trial, "run_command", machine.run_command)
        monkeypatch.setattr(trial, "read_probes", machine.read_probes)
        search = tuner.Tuner(SETUP, Local(SETUP), Database(str(tmp_path / "trials")), said.append, budget=budget)
        search.search(None)
        machine.commands.clear()
        return search.conclude()[KEY], machine, "\n".join(said)

    return run


@pytest.mark.parametrize(("build", "run", "check"), [(1, 0.1, 0), (6, 0.1, 0), (0.5, 3, 0), (1, 0.2, 2)])
def test_slow_builds_runs_and_checks_keep_to_the_budget_and_still_gain(tune, build, run, check):
    result, machine, _ = tune(lambda command, _: {"build": build, "run": run, "check": check}[command], 60)
    assert machine.now + build <= 60 + 1e-6 and result.choice is not None
    assert machine.commands.count("build") <= 4


def test_a_trial_that_would_take_too_long_is_cut_short_and_not_counted(tune):
    result, machine, _ = tune(lambda command, is_trial: 55 if is_trial and command == "build" else 1, 60)
    assert machine.now <= 59 and (result.choice, result.trials) == (None, 0)


def test_a_budget_that_is_too_short_times_the_default_once_and_says_so(tune):
    result, machine, said = tune(lambda command, _: 10, 5)
    assert (machine.now, result.trials) == (30, 0) and "no time for a trial; try --budget" in said


def test_noise_is_not_taken_for_a_gain(tmp_path):
    def gains(seed):
        random, database = Random(seed), Database(str(tmp_path / str(seed)))
        search = tuner.Tuner(SETUP, FakeRunner(lambda *_: 1 + random.expovariate(3)), database, lambda line: None)
        search.search(3)
        return search.conclude()[KEY].choice is not None

    assert not any(map(gains, range(12)))
