"""These tests check that what the tuners have measured becomes training data."""

import shlex
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.driver.training import TrainingCompiler
from pace.learn.train.dataset import TimedKernel
from pace.learn.train.models import train
from pace.learn.train.online import online_measurements
from pace.learn.train.recorded import offline_measurements
from pace.support.errors import UsageError
from tests import harness

#: By its clock, each call takes 2 ms.
PROGRAM = f"""#include "{Path(__file__).parents[2] / "runtime/clock.h"}"
static double a[300 * 300], b[300 * 300];
static long long step(void) {{ return 2000000; }}
__attribute__((noinline)) void turn(int n, int m, double *x, const double *y) {{
    for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) x[j * n + i] += y[i * m + j];
}}
int main(int argc, char **argv) {{
    int calls = 0;
    tick = step;
    do turn(299 + argc, 280, a, b); while (++calls < 40);
}}
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "app.c").write_text(PROGRAM)
    for name, value in (("PACE_CC", harness.compiler("gcc")), ("PACE_HOME", tmp_path / "a home"), ("TMPDIR", tmp_path)):
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "a home"


def assert_is_training_data(measurements):
    (trial,) = measurements.trials
    assert trial.sizes == {"n": 300, "m": 280} and len(measurements.options) > 2
    assert [seconds for _, seconds in trial.samples] == pytest.approx([0.002] * len(trial.samples))
    assert all(2 ** trial.features[index]["nest.instances"] == pytest.approx(84000, 0.01) for index, _ in trial.samples)
    assert not TimedKernel(measurements).is_complete and "time" in train([TimedKernel(measurements)]).forests


def test_trials_of_the_offline_tuner(home):
    build = f"{shlex.quote(pace_command('pace-cc'))} --pace-strict --pace-eager -O2 app.c -o app"
    words = ["--build", build, "--run", "./app", "--output", "app.plan", "--budget", "900", "--trials", "4"]
    harness.execute([pace_command("pace"), "tune", *words])
    (measurements,) = offline_measurements(str(home / "trials.sqlite"))
    assert_is_training_data(measurements)
    with pytest.raises(UsageError, match="cannot use the database"):
        list(offline_measurements("app.c"))


def test_samples_of_the_online_tuner(home):
    harness.execute(
        [pace_command("pace-cc"), "--pace-strict", "--pace-eager", "--pace-online", "-O2", "app.c", "-o", "app"]
    )
    harness.execute(["./app"])
    (measurements,) = online_measurements(TrainingCompiler())
    assert_is_training_data(measurements)
    (samples,) = (home / "samples").iterdir()
    samples.write_text(samples.read_text().replace(" 280 ", " x "))
    assert not list(online_measurements(TrainingCompiler()))
