"""These tests run `pace tune` on a real program, here and on a Dask scheduler that the test starts."""

import os
import select
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.runtime.measure.commands import run_command
from pace.runtime.tune.cluster import Host, preferred_cpu, usable
from pace.runtime.tune.trial import cpu_name
from tests import harness
from tests.aap.support import write_database

#: The program's clock says that the nest takes STEP nanoseconds: less under any plan that sets something for it.
PROGRAM = f"""#include "{Path(__file__).parents[2] / "runtime/clock.h"}"
#include <stdio.h>
static double a[200 * 200], b[200 * 200];
static long long step(void) {{ return STEP; }}
__attribute__((noinline)) void add(int n, double *x, const double *y) {{
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[j * n + i] += y[j * n + i];
}}
int main(int argc, char **argv) {{
    tick = step, b[7] = 3;
    add(199 + argc, a, b);
    return a[7] != 3;
}}
"""
BUILD = f"""plan=$(ls -t "$PACE_HOME"/tune/*/trial.plan "$TMPDIR"/pace-tune-*/trial.plan 2>/dev/null | head -1)
if grep -q 'set ' "$plan"; then step=1000; else step=9000; fi
{shlex.quote(pace_command("pace-cc"))} --pace-strict -O2 -DSTEP=$step 'my app.c' -o app"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("project", "tmp"):
        (tmp_path / name).mkdir()
    (tmp_path / "project/my app.c").write_text(PROGRAM)
    monkeypatch.setenv("PACE_CC", harness.compiler("gcc"))
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "the home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path


def start(*words, build=BUILD, run="./app"):
    command = [pace_command("pace"), "tune", "--build", build, "--run", run, "--output", "app.plan", "--budget", "900"]
    return subprocess.Popen([*command, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, status=0):
    output, errors = process.communicate(timeout=harness.SECONDS)
    assert process.returncode == status and "Traceback" not in errors, errors
    return output + errors


def wait_for(path):
    end = time.monotonic() + harness.SECONDS
    while not (path.exists() and path.read_text().endswith("\n")):
        assert time.monotonic() < end
        time.sleep(0.02)
    return path.read_text()


def once(mark, command):
    """Returns shell text that runs the command in the first trial after the default's."""
    return f'case "$PACE_FLAGS" in *feedback*) test -e {mark} || {{ echo $PPID >{mark}; {command}; }};; esac'


def test_it_survives_a_crash_a_hang_a_failed_check_and_ctrl_c(folder):
    run = f"{once('crashed', 'kill -SEGV $$')}; {once('hung', 'sleep 900')}; {once('waiting', 'sleep 900')}; ./app"
    words = ("--check", once("checked", "exit 3"), "--trials", "3")
    interrupted = start(*words, run=run)
    wait_for(folder / "project/waiting")
    interrupted.send_signal(signal.SIGINT)
    said = finish(interrupted, 130)
    assert "the run died of signal 11" in said and "the run took more than" in said and not Path("app.plan").exists()
    said = finish(start(*words, run=run))
    assert "resuming after 2 trials" in said and "the check ended with status 3" in said
    assert sqlite3.connect(folder / "the home/trials.sqlite").execute("SELECT count(*) FROM trials").fetchone() == (7,)
    assert Path("app.plan").read_text().startswith("pace-plan 1\n")
    assert b"PACE_PROFILE_FOLDER" not in Path("app").read_bytes()


def test_it_builds_with_the_facts_of_an_applications_plan_and_keeps_them(folder):
    """The nest can be optimized only with a function of another file, and the build runs in another folder."""
    program = PROGRAM.replace("+= y[j * n + i]", "+= same(y[j * n + i])").replace(
        "static long long step", "double same(double);\nstatic long long step"
    )
    files = {"src/my app.c": program, "src/op.c": "double same(double x) { return x; }\n"}
    write_database(folder / "project", files, "-O2 -DSTEP=1")
    harness.execute([pace_command("pace"), "partition", "db.json", "--output", "plans/app.plan"])
    plan = folder / "project/plans/app.plan"
    plan.write_text(before := plan.read_text() + "# Mine.\n")
    build = "cd src; " + BUILD.replace("grep -q 'set '", "grep -q '# tune'").replace("-o app", "op.c -o ../app")
    said = finish(start("--output", str(plan), "--trials", "4", build=build))
    assert "inline same" in before and "9.00x" in said, said
    assert set(before.splitlines()) < set(plan.read_text().splitlines())
    report = harness.execute(
        [pace_command("pace-cc"), "-O2", "-DSTEP=1", "-c", "src/my app.c", f"--pace-plan={plan}", "--pace-report"]
    )
    assert "optimized" in report.stderr and "warning" not in report.stderr
    tuned = plan.read_text()
    harness.execute([pace_command("pace"), "partition", "db.json", "--output", plan])
    assert plan.read_text() == tuned


@pytest.mark.parametrize(
    ("words", "build", "message"),
    [
        ((), "true", "compiled nothing with pace-cc"),
        ((), "echo no such target; exit 2", "the build ended with status 2:\nno such target"),
        (("--output", "my app.c"), BUILD, "would overwrite my app.c"),
        (("--output", "my app.c/x.plan"), BUILD, "is not a folder"),
        (("--budget", "nan"), BUILD, "--budget must be"),
    ],
    ids=["idle", "broken", "source", "folder", "budget"],
)
def test_mistakes_get_a_plain_error(folder, words, build, message):
    assert message in finish(start(*words, build=build, run="true"), 1)


def test_nothing_that_a_command_started_outlives_its_time(tmp_path):
    os.mkfifo(tmp_path / "held")
    reader = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    completion = run_command("exec 3>held; echo >&3; sleep 900 & sleep 900", str(tmp_path), os.environ, 1)
    assert completion.fault == "took more than 1 s" and os.read(reader, 9) == b"\n"
    assert select.select([reader], [], [], harness.SECONDS)[0] and os.read(reader, 9) == b""


def test_each_machine_of_one_kind_gives_one_worker():
    hosts = {"w1": Host("m1", "zen"), "w2": Host("m1", "zen"), "w3": Host("m2", "zen")}
    hosts |= {f"w{n}": Host("m3", "arm") for n in (4, 5, 6, 7)}
    assert (preferred_cpu(hosts), usable(hosts, "zen")) == ("zen", ["w2", "w3"])
    assert preferred_cpu(hosts | {"w8": Host("m4", cpu_name())}) == cpu_name()


def test_a_cluster_finishes_though_a_worker_is_killed_in_a_trial(folder):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        workers = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            mark = folder / "busy"
            run = f"{once(shlex.quote(str(mark)), 'sleep 900')}; ./app"
            tuning = start("--scheduler", cluster.scheduler_address, "--trials", "4", run=run)
            victim = int(wait_for(mark))
            next(worker for worker in workers if worker.pid == victim).kill()
            said = finish(tuning)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert "was lost; its trial goes to another" in said and "9.00x, from 9 us to 1 us" in said, said
    assert 'file "my app.c"' in Path("app.plan").read_text()
    assert sorted(os.listdir()) == ["app.plan", "my app.c"]
    assert sorted(path.suffix for path in (folder / "tmp").glob("pace-tune-*")) == [".gate", ".lock"]
