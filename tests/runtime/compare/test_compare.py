"""These tests run `pace compare` on real programs. None depends on a time."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.cli.main import main
from pace.runtime.compare import comparison
from pace.runtime.measure.speedup import estimate
from tests import harness
from tests.runtime.tune.test_tune import wait_for

NESTS = """
void add(int n, double *x, const double *y) {
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[j * n + i] += y[j * n + i];
}
"""
MAIN = r"""#include <stdio.h>
#include <unistd.h>
void add(int, double *, const double *);
static double a[200 * 200], b[200 * 200];
int main(void) {
    b[7] = 3, add(200, a, b), add(2, a, a);
    printf("caf\xe9 %g in %d s\nprocess %d\n", a[7], (int)getpid(), (int)getpid());
    fwrite(a, 8, 9, fopen("the result", "wb"));
    return 5;
}
"""
CC = f"{shlex.quote(pace_command('pace-cc'))} --pace-strict -O2"
BUILD = f"echo >>../builds; {CC} main.c 'my nests.c' -o app"
FILTERS = ("--ignore", "^process", "--mask", r"\d+ s$")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("the home")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, home):
    (project := tmp_path / "my project").mkdir()
    (project / "main.c").write_text(MAIN)
    (project / "my nests.c").write_text(NESTS)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PACE_CC", harness.compiler("gcc"))
    monkeypatch.setenv("PACE_HOME", str(home))
    # The lock on timings is in this folder.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(comparison, "estimate", lambda old, new, level: estimate([2] * len(old), [1] * len(new), level))
    return project


@pytest.fixture
def pace_compare(capfd, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*words, build=BUILD, run="./app", status=0):
        found = main(["compare", "--build", build, "--run", run, "--runs", "2", *words])
        said = "".join(capfd.readouterr())
        assert found == status, said
        return said

    return run


def is_optimized(program="app"):
    data = Path(program).read_bytes()
    assert b"PACE_PROFILE_FOLDER" not in data
    return b"_kernel" in data


def test_it_builds_three_times_and_alternates_the_programs(pace_compare):
    run = "grep -c _kernel app >>../ran; ./app"
    said = pace_compare(*FILTERS, "--file", "the result", "--json", "out.json", run=run)
    assert "The outputs are the same" in said and "Even without PACE, the run ended with status 5" in said
    assert [count != "0" for count in Path("../ran").read_text().split()[3:]] == [True, False, False, True]
    assert Path("../builds").read_text() == "\n" * 3 and is_optimized()
    (nest,) = json.loads(Path("out.json").read_text())["nests"]
    assert (nest["source"], nest["line"]) == ("my nests.c", 3)
    assert sorted((path["path"], path["calls"]) for path in nest["paths"]) == [("fast", 1), ("original", 1)]
    assert "my nests.c:3  original, because it is too small" in said


def test_a_program_outside_the_folder_is_built_again_for_each_turn(pace_compare):
    build, run = f"{BUILD}; cp app ../installed", "grep -c _kernel ../installed >>../ran; ../installed"
    said = pace_compare("--ignore", "^process", build=build, run=run, status=4)
    assert [count != "0" for count in Path("../ran").read_text().split()[3:]] == [True, False, False, True]
    assert "Even two native runs differ in standard output, first at line 1" in said and r"caf\xe9 3 in" in said


# In the next two tests, the run command goes wrong whenever the program holds the fast path.


def test_the_nest_of_a_crash_is_switched_off_in_an_existing_plan(pace_compare):
    Path("main.c").write_text(MAIN.replace("return 5", "_exit(0)"))
    Path("my.plan").write_bytes(b"pace-plan 1\r\n# Caf\xe9\r\n")
    run = "./app; grep -q _kernel app && kill -SEGV $$; true"
    said = pace_compare("--output", "my.plan", run=run, status=3)
    assert "PACE:   it died of signal 11" in said and "at my nests.c:3 changes the output" in said
    assert "without calling exit()" in said and "With that nest native, the outputs are the same" in said
    plan = Path("my.plan").read_bytes()
    assert plan.startswith(b"pace-plan 1\r\n# Caf\xe9\r\n") and b"set optimize = off\r\n" in plan
    assert not is_optimized() and "holds the build with PACE and my.plan" in said


def test_a_stale_file_does_not_pass_for_a_result_and_the_native_build_is_left(pace_compare):
    said = pace_compare(*FILTERS, "--file", "log", run="./app; grep -q _kernel app || echo >log", status=3)
    assert "differ in the file log:\n  native: it was written\n  PACE:   it was not written" in said
    assert not is_optimized() and "holds the build without PACE" in said


ONE_SOURCE = f"{CC} -O0 -c main.c"


@pytest.mark.parametrize(
    ("words", "build", "run", "message"),
    [
        ((), "cc -c main.c", "true", "compiled nothing with pace-cc. The build must"),
        ((), f"test -e main.o || {ONE_SOURCE}", "true", "compiled nothing with pace-cc this time"),
        ((), "echo no such target; exit 2", "true", "without PACE, the build ended with status 2:\nno such target"),
        ((), ONE_SOURCE, "./absent", "without PACE, the run ended with status 127"),
        (("--file", "main.c"), ONE_SOURCE, "true", "did not write that file"),
        (("--file", "."), BUILD, "true", "--file takes regular files"),
        (("--output", "main.c"), BUILD, "true", "would overwrite main.c"),
        (("--json", "main.c"), BUILD, "true", "would overwrite main.c"),
        (("--json", "x", "--output", "x"), BUILD, "true", "a file of their own"),
        (("--mask", "("), BUILD, "true", "--mask '(' is not a regular expression"),
        (("--runs", "1"), BUILD, "true", "--runs 2 or more"),
        ((), BUILD, " ", "each need a command"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_mistakes_get_a_plain_error(pace_compare, words, build, run, message):
    assert message in pace_compare(*words, build=build, run=run, status=1)
    assert Path("main.c").read_text() == MAIN


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--pace-off", "take --pace-off"), ("--pace-plan=a", "can update only that one"), ("--pace-plan=b", "not a file")],
)
def test_pace_flags_must_suit_a_comparison(pace_compare, monkeypatch, flags, message):
    monkeypatch.setenv("PACE_FLAGS", flags)
    assert message in pace_compare("--output", "b", status=1)


def test_a_comparison_of_nothing_says_so(pace_compare):
    said = pace_compare("--ignore", "", build=ONE_SOURCE, run="echo 1")
    assert "--ignore passed over every line" in said and "The run loaded no nest" in said


def test_ctrl_c_ends_the_run_and_leaves_no_copies(folder):
    command = [pace_command("pace"), "compare", "--build", ONE_SOURCE, "--run", "echo >waiting; sleep 900"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(folder / "waiting")
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=harness.SECONDS)[1]
    assert process.returncode == 130 and "build it all again" in said and "Traceback" not in said
    assert not list(folder.parent.glob("pace-compare-*"))
