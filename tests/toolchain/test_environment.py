"""These tests run pace-cc among other wrappers."""

import os
import shutil

import pytest

from tests.driver.support import PACE_CC, need

COMPILE = ("-O2", "-c", "kernel.c")


def path_with(project, **programs):
    """Returns a PATH that starts with one folder for each program, in which it goes by the name `cc`."""
    for folder, program in programs.items():
        (project.root / folder).mkdir()
        (project.root / folder / "cc").symlink_to(shutil.which(program))
    return os.pathsep.join([*(str(project.root / folder) for folder in programs), os.environ["PATH"]])


@pytest.fixture(autouse=True)
def _private_ccache(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))


def test_a_wrapper_named_cc_does_not_find_itself(project):
    path = path_with(project, pace=PACE_CC, real=project.cc)
    assert project.traced(*COMPILE, command=["cc"], PATH=path, PACE_CC=None).optimized
    project.assert_links_and_runs_fast("kernel.o")


@pytest.mark.parametrize("order", [("ccache", PACE_CC), (PACE_CC, "ccache")])
def test_two_wrappers_named_cc_do_not_call_each_other_for_ever(project, order):
    need("ccache")
    path = path_with(project, first=order[0], second=order[1], real=project.cc)
    assert project.traced(*COMPILE, command=["cc"], PATH=path, PACE_CC=None).optimized
    project.assert_links_and_runs_fast("kernel.o")


@pytest.mark.parametrize("as_launcher", [False, True])
def test_ccache_behind(project, as_launcher):
    need("ccache")
    settings = {"command": [PACE_CC, "ccache", project.cc]} if as_launcher else {"PACE_CC": f"ccache {project.cc}"}
    assert project.traced(*COMPILE, **settings).optimized
    project.assert_links_and_runs_fast("kernel.o")


def test_ccache_in_front_learns_of_a_changed_plan(project):
    need("ccache")
    project.write("my.plan", "pace-plan 1\n")
    line = [*COMPILE, "--pace-plan=my.plan", "--pace-eager", "--pace-trace"]
    settings = {"command": ["ccache", PACE_CC], "CCACHE_EXTRAFILES": str(project.folder / "my.plan")}
    project.remove(project.pace(*line, **settings))
    assert project.pace(*line, **settings, PACE_CC="no-such-cc").status == 0
    project.assert_links_and_runs_fast("kernel.o")
    project.write("my.plan", "}}}")
    assert b"my.plan:1:1: error" in project.pace(*line, **settings).stderr


@pytest.mark.parametrize("name", ["clang-99", "nosuch-linux-gnu-gcc-12.1", "/no such/bin/gcc"])
@pytest.mark.parametrize("line", [COMPILE, ("--version",)], ids=["compile", "version"])
def test_a_compiler_that_is_not_installed_is_not_taken_for_an_input(project, name, line):
    result = project.pace(name, *line)
    assert (result.status, result.files) == (1, {})
    assert result.stderr.decode() == f"pace-cc: error: the compiler '{name}' was not found\n"


def test_an_input_may_have_the_name_of_a_compiler(project):
    project.write("my-gcc", "int x;\n")
    for line in (("my-gcc", *COMPILE), ("gone.cc", *COMPILE)):
        native = project.native(*line)
        paced = project.pace(*line, "--pace-off")
        assert paced == native
        project.remove(paced)


def test_flags_in_pace_cc_count(project):
    [region] = project.traced(*COMPILE, PACE_CC=f"{project.cc} -fshort-enums").regions
    assert "-fshort-enums" in region["reason"]
