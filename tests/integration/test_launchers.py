"""The installed commands ignore the settings of another Python, and pass the environment on as they got it."""

import os
import shutil
import subprocess
import sys

import pytest

from benchmarks.tools import pace_command
from pace.toolchain.native import is_wrapper
from tests import harness
from tests.driver.support import PACE_CC
from tests.integration.installing import ROOT, foreign_python

PRINT_ENVIRONMENT = """\
#include <stdio.h>
extern char **environ;
int main(void) { for (char **entry = environ; *entry; entry++) printf("%s%c", *entry, 0); return 0; }
"""
#: A shell drops, changes or adds each of these.
AWKWARD = {"BASH_FUNC_module%%": "() { :\n}", "a.b-c": "\udcff \x01", "IFS": "x", "OPTIND": "7", "PWD": "/elsewhere"}


@pytest.fixture
def printer(project):
    project.write("print.c", PRINT_ENVIRONMENT)
    project.output(project.cc, "print.c", "-o", "print")
    return str(project.folder / "print")


def environment_seen_by_child(command, given):
    done = subprocess.run(command, env=given, capture_output=True, timeout=harness.SECONDS)
    assert done.returncode == 0, done.stderr
    return dict(os.fsdecode(entry).split("=", 1) for entry in done.stdout.split(b"\0")[:-1])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["pace", "plan", "kernel.c", "-O2", "--pace-eager"], "vectorize"),
        (["pace-characterize", "--show", "--json"], '"line_bytes"'),
        (["pace-gcc-ar", "--version"], "GNU ar"),
        (["pace-gcc-ranlib", "--version"], "GNU ranlib"),
        (["pace-llvm-ar", "--version"], "GNU ar"),
        (["pace-llvm-ranlib", "--version"], "GNU ranlib"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_every_command_ignores_another_python(project, words, expected):
    if "llvm" in words[0] and shutil.which(words[0].removeprefix("pace-")):
        expected = "LLVM"
    settings = foreign_python(project.root) | {"PACE_CC": project.cc}
    assert expected in project.output(pace_command(words[0]), *words[1:], **settings)


@pytest.mark.parametrize("shell", ["", "bash"])
def test_the_native_compiler_gets_the_environment_unchanged(project, printer, shell):
    given = {"PACE_CC": printer, "pace_python": "mine", **AWKWARD, **foreign_python(project.root)}
    seen = environment_seen_by_child(
        [*([shutil.which(shell), "--posix"] if shell else []), PACE_CC, "--version"], given
    )
    assert list(seen.items()) == [*given.items(), ("PACE_CALLERS", printer)]


def test_a_profiled_program_gets_the_environment_unchanged(project, printer):
    given = {**os.environ, **AWKWARD, **foreign_python(project.root)}
    seen = environment_seen_by_child([pace_command("pace"), "profile", printer], given)
    added = {name for name, _ in seen.items() - given.items()}
    assert given.keys() <= seen.keys()
    for_mpirun = {"OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"}
    assert added - for_mpirun <= {"LD_PRELOAD", "ASAN_OPTIONS", "PACE_PROFILE_LOG", "PACE_PROFILE_FOLDER"}


def test_a_very_large_environment_is_passed_on(printer):
    given = {"PACE_CC": printer, "PYTHONHOME": "/other", "FIRST": "x" * 100_000, "SECOND": "y" * 100_000}
    assert given.items() <= environment_seen_by_child([PACE_CC, "--version"], given).items()


def test_a_copy_finds_its_installation_on_the_path(project):
    copy = shutil.copy(shutil.which(PACE_CC), project.root / "cc")
    assert is_wrapper(copy)
    path = os.pathsep.join([os.path.dirname(shutil.which(PACE_CC)), os.environ["PATH"]])
    assert "kernel.o" in project.pace("-c", "kernel.c", command=[copy], PATH=path).files
    lost = project.pace("-c", "kernel.c", command=[copy], PATH=str(project.folder))
    assert lost.status == 1 and lost.stderr.startswith(b"pace-cc: error: pace-launch is neither beside")


@pytest.mark.parametrize(
    "heading",
    ["#!{python}", "#!/bin/sh\n'''exec' '{python}' \"$0\" \"$@\"\n' '''", "#!/usr/bin/env python", "#!{plain} -s"],
    ids=["pip", "uv", "env", "option"],
)
def test_the_interpreter_is_the_one_that_the_installer_named(project, heading):
    (project.root / "a - b").symlink_to(sys.prefix)
    first = heading.format(python=project.root / "a - b/bin/python", plain=sys.executable)
    (project.root / "pace-launch").write_text((ROOT / "launchers/pace-launch").read_text().replace("#!python", first))
    command = shutil.copy(ROOT / "launchers/pace", project.root)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    assert project.output(command, "--version", PATH=path, **foreign_python(project.root)).startswith("pace 0.")


def test_a_missing_interpreter_is_named(project):
    result = project.pace("--version", PACE_PYTHON="/no such/python")
    assert result.status == 1 and result.stderr.startswith(b"pace-cc: error: cannot find Python at /no such/python;")


def test_a_test_can_patch_the_commands(project):
    settings = harness.patch_settings(project.root, "import pace.driver.main as m\nm.main = lambda: 42\n")
    assert project.pace("--version", **settings).status == 42
