"""Faults inside PACE, mistakes of the user's, and signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.driver.support import KERNEL, PACE_CC, need, patched
from tests.harness import python_settings

COMPILE = ("-O2", "-c", "kernel.c")
OUTCOME = """
from pace.compiler.job import FileResult, Remark
remark = Remark("kernel.c", 6, 5, "sum_columns", "nest", {})
unit.optimize = lambda job: FileResult({}, job.text, (remark,), "")
"""
FAULTS = {
    "exception": ("unit.optimize = lambda job: 1 / 0", b"ZeroDivisionError"),
    "crash": ("unit.optimize = lambda job: os.kill(os.getpid(), 9)", b"signal 9"),
    "bad C": (OUTCOME.format("'optimized'", "job.text + 'syntax error'"), b"compiling the generated C failed"),
    "remark": (OUTCOME.format("'kept', 'isl fell over', failed=True", "None"), b"isl fell over"),
}


@pytest.fixture(autouse=True)
def _cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "home"))


@pytest.mark.parametrize(("patch", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_leaves_the_native_object_unless_strict(project, patch, cause):
    line = [*COMPILE, "--pace-eager"]
    strict = project.pace(*line, "--pace-strict", command=patched(patch))
    assert (strict.status, strict.files) == (1, {})
    assert cause in strict.stderr and b"Traceback" not in strict.stderr
    native = project.native(*COMPILE)
    assert project.pace(*line, command=patched(patch)) == native
    remarks = project.pace(*line, "--pace-report", command=patched(patch)).stderr
    assert b" kept: " in remarks and cause in remarks


def test_generated_code_that_does_not_link_leaves_the_native_program(project):
    patch = OUTCOME.format("'optimized'", "job.text + 'extern int no; static void *p __attribute__((used)) = &no;'")
    line = ["-O2", "kernel.c", "main.c"]
    native = project.native(*line)
    assert project.pace(*line, "--pace-eager", command=patched(patch)).files == native.files


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--pace-quick", b"pace-cc: error: unknown option '--pace-quick'"),
        ("--pace-plan=no.plan", b"cannot read the plan no.plan: No such file"),
        ("--pace-plan=/dev/zero", b"cannot read the plan /dev/zero: it is larger than 256 MB"),
        ("--pace-plan=bad.txt", b"bad.txt:1:1: error:"),
        ("--pace-machine=bad.txt", b"bad.txt is not a machine description"),
        ("--pace-emit=./kernel.c", b"would overwrite"),
        ("--pace-report=kernel.o", b"would overwrite"),
        ("--pace-emit=kernel.h", b"would overwrite"),
        ("--pace-report=kernel.c/r.json", b"cannot write kernel.c/r.json"),
    ],
)
def test_mistakes_are_named_and_leave_no_object(project, option, message):
    project.write("bad.txt", "}}}\n")
    header = (project.folder / "kernel.h").read_text()
    result = project.pace(*COMPILE, option)
    assert (result.status, result.files) == (1, {})
    assert message in result.stderr and result.stderr.count(b"\n") == 1
    assert [(project.folder / name).read_text() for name in ("kernel.c", "kernel.h")] == [KERNEL, header]


@pytest.mark.parametrize("flags", ["-MD -MP", "-MMD -MF kernel.d", "-Wp,-MD,kernel.d"])
def test_an_edited_plan_makes_the_object_stale(each_project, flags):
    each_project.write("my #1.plan", "pace-plan 1\n")
    each_project.write("Makefile", "kernel.o:\n\tfalse\ninclude kernel.d\n")
    assert each_project.pace(*COMPILE, *flags.split(), "--pace-plan=my #1.plan").status == 0
    assert each_project.execute("make", "-q").status == 0
    os.utime(each_project.folder / "my #1.plan", (0, time.time() + 100))
    assert each_project.execute("make", "-q").status == 1


def test_passing_through_imports_nothing_dear(project):
    script = "from pace.driver.main import main; main()"
    command = [sys.executable, "-S", "-X", "importtime", "-c", script]
    result = project.pace("-c", "kernel.c", command=command, PYTHONPATH=str(Path(__file__).parents[2]))
    modules = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert "kernel.o" in result.files and "pace.toolchain.command" in modules
    assert not modules & {"re", "enum", "typing", "collections", "functools", "warnings", "pace.driver.pipeline"}


def test_a_file_with_nothing_to_gain_imports_no_optimizer(project):
    project.write("plain.c", "#include <stdio.h>\nvoid f(char **s) { while (*s) puts(*s++); }\n")
    result = project.pace("-O2", "-c", "plain.c", **python_settings(project.root, PYTHONPROFILEIMPORTTIME="1"))
    modules = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert "pace.cfront.skim" in modules
    assert not modules & {"islpy", "pycparser", "lark", "subprocess", "dataclasses", "json"}


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_child_and_no_object(project, number):
    marker, scratch = project.root / "grandchild", project.root / "scratch"
    scratch.mkdir()
    stall = f"echo half > kernel.o; sleep 300 & echo $! > {marker}.new; mv {marker}.new {marker}; wait"
    project.write("slow", f'#!/bin/sh\ncase "$*" in *cpp-output*) {stall};; esac\nexec {project.cc} "$@"\n')
    (project.folder / "slow").chmod(0o755)
    reset = "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)"
    command = [*patched(reset + OUTCOME.format("'optimized'", "job.text")), *COMPILE, "--pace-eager"]
    environment = os.environ | {"PACE_CC": "./slow", "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=project.folder, env=environment, stderr=subprocess.PIPE) as process:
        eventually(lambda: marker.exists() or process.poll() is not None)
        process.send_signal(number)
        assert (process.communicate()[1], process.returncode) == (b"", -number)
    eventually(lambda: not is_running(int(marker.read_text())))
    assert not (project.folder / "kernel.o").exists() and not list(scratch.iterdir())


def test_an_error_does_not_end_the_shells_own_children(project):
    need("bash")
    project.write("kernel.c", "syntax error")
    result = project.pace(command=["bash", "-c", f"exec '{PACE_CC}' -O2 -c kernel.c 2> >(sleep 0.3; cat)"])
    assert result.status == 1 and b"error" in result.stdout


def test_a_missing_native_compiler_is_named(project):
    result = project.execute(PACE_CC, *COMPILE, PACE_CC="no-such-cc")
    assert result.status == 1 and b"'no-such-cc' (from PACE_CC) was not found" in result.stderr
