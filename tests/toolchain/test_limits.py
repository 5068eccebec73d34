"""Whatever pace-cc inherits from its parent, it builds what the native compiler builds."""

import sys

import pytest

from tests.driver.support import KERNEL, PACE_CC, need, patched
from tests.harness import python_settings

LINE = ("-O2", "-c", "kernel.c")
STRICT = ("--pace-strict", "--pace-eager", "--pace-trace")
ALL = "[one for one in signal.valid_signals() if one not in (signal.SIGKILL, signal.SIGSTOP)]"


@pytest.fixture(autouse=True)
def _cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "home"))


def after(statement):
    script = f"import os, resource, signal, sys\n{statement}\nos.execv(sys.argv[1], sys.argv[1:])"
    return [sys.executable, "-c", script, PACE_CC]


def limited(name, most):
    return f"resource.setrlimit(resource.RLIMIT_{name}, ({most}, {most}))"


HARMLESS = {
    "SIGCHLD ignored": "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
    "all ignored": f"for number in {ALL}: signal.signal(number, signal.SIG_IGN)",
    "all blocked": f"signal.pthread_sigmask(signal.SIG_BLOCK, {ALL})",
    "closed streams": "os.closerange(0, 3)",
    "many open files": limited("NOFILE", 1200) + "\nfor number in range(3, 1100): os.dup2(0, number)",
    "missing TMPDIR": "os.environ['TMPDIR'] = '/no/such/folder'",
    "ulimit -f 20": limited("FSIZE", 20 << 10),
}


@pytest.mark.parametrize("statement", HARMLESS.values(), ids=HARMLESS)
def test_it_still_optimizes(each_project, statement):
    each_project.write("kernel.c", "#include <math.h>\n#include <stdio.h>\n" + KERNEL)
    result = each_project.pace(*LINE, *STRICT, command=after(statement))
    assert (result.status, result.stderr) == (0, b"")
    each_project.assert_links_and_runs_fast("kernel.o")


def test_a_link_from_standard_input_needs_no_tmpdir(project):
    line = ["-O2", "-xc", "-", "main.c", *STRICT]
    assert project.pace(*line, stdin=KERNEL.encode(), TMPDIR=sys.executable).status == 0
    project.assert_runs_fast("a.out")


@pytest.mark.parametrize(("name", "most"), [("FSIZE", 1500), ("NOFILE", 13), ("DATA", 16 << 20)])
def test_a_low_limit_is_no_failure_and_does_not_outlast_the_build(project, name, most):
    result = project.pace(*LINE, *STRICT, command=after(limited(name, most)))
    assert (result.status, result.stderr, list(result.files)) == (0, b"", ["kernel.o"])
    project.output(project.cc, "main.c", "kernel.o", "-o", project.root / "program")
    assert project.pace(*LINE, *STRICT).status == 0
    project.assert_links_and_runs_fast("kernel.o")


def test_the_report_names_the_limit(project):
    remarks = project.pace(*LINE, *STRICT, "--pace-report", command=after(limited("FSIZE", 1500))).stderr
    assert b"kept: the limit on file size is too low for PACE" in remarks


def test_a_limit_on_file_size_cuts_no_bytecode_short(project):
    command = after(limited("FSIZE", 10 << 10))
    settings = python_settings(project.root, PYTHONPYCACHEPREFIX=str(project.root / "pyc"))
    assert project.pace(*LINE, *STRICT, command=command, **settings).status == 0
    assert not list((project.root / "pyc").rglob("pace/**/*.pyc"))


@pytest.mark.parametrize(
    "patch",
    [
        "os.fork = lambda: refuse(11)",
        f"os.fork = lambda: refuse(11); import resource, pace.toolchain.limits as limits; {limited('NPROC', 5000)}\n"
        "limits._all_tasks = lambda: 5000",
        "os.mkdir = lambda *_: refuse(28)",
    ],
    ids=["no process for the optimizer", "no spare process", "full disk"],
)
def test_a_shortage_leaves_the_native_program(project, patch):
    command = patched(f"def refuse(number): raise OSError(number, os.strerror(number))\n{patch}")
    native = project.native("-O2", "kernel.c", "main.c")
    assert project.pace("-O2", "kernel.c", "main.c", *STRICT, command=command) == native


def test_a_remark_that_cannot_be_written_fails_no_build(project):
    need("sh")
    script = f"exec '{PACE_CC}' {' '.join([*LINE, *STRICT])} --pace-report 2> /dev/full"
    assert project.pace(command=["sh", "-c", script]).status == 0
    project.assert_links_and_runs_fast("kernel.o")
