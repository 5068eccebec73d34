"""These tests run `pace learn`."""

import fcntl
import os
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.learn.predict.source import own_path
from pace.learn.train import measurements
from pace.machine.store import cpu_key
from pace.runtime.measure.timing_lock import locked
from tests.learn.train import synthetic


@pytest.fixture
def learn(project, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(project.root / "my home"))

    def run(*words, status=0):
        result = project.pace("learn", *words, command=[pace_command("pace")], OMP_NUM_THREADS="1")
        said = (result.stdout + result.stderr).decode()
        assert result.status == status and "Traceback" not in said, said
        return said

    return run


def test_it_keeps_a_model_that_wins_and_no_other(learn, project):
    for number in range(24):
        measurements.save(str(project.root / "my home/learn" / cpu_key()), synthetic.timings(number, families=2))
    table = learn("--evaluate")
    assert "| 1. Tile and register-tile sizes" in table and not os.path.exists(own_path())
    assert "The new model is in" in learn("--budget", "0")
    model = Path(own_path()).read_bytes()
    assert "No new model is kept" in learn("--budget", "0") and Path(own_path()).read_bytes() == model
    assert all(line in table for line in learn("--show").splitlines()[2:])


def test_a_short_budget_is_kept_to(learn, project):
    assert "No new model is kept: a comparison needs" in learn("--budget", "1")
    assert os.listdir(project.root / "my home/learn/loops")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--budget", "-1"], "--budget must be"),
        (["--output", "kernel.c"], "would overwrite kernel.c, which is not a model"),
        (["--flags='"], "cannot read --flags"),
        (["--flags=-O0"], "nothing is optimized under '-O0'"),
        (["--database", "none.sqlite"], "cannot use the database none.sqlite"),
        (["--evaluate"], "too few timings"),
        (["--show", "--output", "kernel.c"], "not a model"),
    ],
)
def test_mistakes(learn, words, message):
    assert message in learn(*words, status=1)


def test_a_second_run_does_not_disturb_the_first(learn, project):
    (folder := project.root / "my home/learn").mkdir(parents=True)
    with locked(str(folder / f"{os.uname().nodename}.lock"), fcntl.LOCK_EX):
        assert "another pace learn is at work" in learn(status=1)
