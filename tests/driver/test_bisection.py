"""A nest whose generated C does not compile or link costs only that nest."""

import json

import pytest

from tests.driver.support import HEADER, KERNEL, patched
from tests.harness import run

SPOILED = """
import pace.compiler.nest as module
real = module.compile_nest
def attempt(nest, *rest):
    with open("../attempts", "a") as log:
        print(nest.function, file=log)
    result = real(nest, *rest)
    return result._replace(functions=result.functions + {!r} * nest.function.startswith("victim"))
module.compile_nest = attempt
"""
BAD_SYNTAX = patched(SPOILED.format("int spoiled = ;\n"))
BAD_ASSEMBLY = patched(SPOILED.format('__asm__("spoiled");\n'))
BAD_LINK = patched(SPOILED.format("extern int spoiled; static void *p __attribute__((used)) = &spoiled;\n"))
TWICE_DEFINED = patched(SPOILED.format("static int spoiled = 1;\n"))
OPTIONS = ("-O2", "--pace-eager", "--pace-trace")
REPORT = "--pace-report=../report.json"


@pytest.fixture(autouse=True)
def _cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "home"))


def write_nests(project, file, *functions):
    body = KERNEL.partition("\n")[2]
    project.write(file, HEADER + "".join(body.replace("sum_columns", name) for name in functions))


def fates(project):
    regions = json.loads((project.root / "report.json").read_text())["regions"]
    return {
        one["function"]: "failed" if one["failed"] else one["status"] for one in regions if one["function"] != "main"
    }


@pytest.mark.parametrize("command", [BAD_SYNTAX, BAD_ASSEMBLY], ids=["syntax", "assembly"])
def test_the_other_nests_of_the_file_stay_optimized(each_project, command):
    project = each_project
    write_nests(project, "nests.c", "victim", "sum_columns", "other")
    result = project.pace(*OPTIONS, "-c", "nests.c", REPORT, "--pace-emit=../emitted.c", command=command)
    assert (result.status, result.stderr) == (0, b"")
    assert fates(project) == {"victim": "failed", "sum_columns": "optimized", "other": "optimized"}
    assert (project.root / "attempts").read_text().split() == ["victim", "sum_columns", "other"]
    project.assert_links_and_runs_fast("nests.o")
    assert "spoiled" not in (project.root / "emitted.c").read_text()
    project.assert_links_and_runs_fast("../emitted.c")


def test_the_cache_does_not_hide_the_failure(project):
    write_nests(project, "nests.c", "sum_columns", "victim")
    line = [*OPTIONS, "-c", "nests.c"]
    first = project.pace(*line, command=BAD_SYNTAX)
    project.remove(first)
    assert project.pace(*line, command=BAD_SYNTAX) == first
    project.assert_links_and_runs_fast("nests.o")
    for _ in range(2):
        strict = project.pace(*line, "--pace-strict", command=BAD_SYNTAX)
        assert strict.status == 1 and not (project.folder / "nests.o").exists()
        assert strict.stderr.startswith(b"nests.c:15:5: error: compiling") and strict.stderr.count(b"\n") == 1


def test_a_source_that_loses_its_only_nest_is_the_native_compilers(project):
    write_nests(project, "lost.c", "victim")
    native = project.native("-O2", "-c", "lost.c")
    result = project.pace(*OPTIONS, "-c", "kernel.c", "lost.c", REPORT, command=BAD_SYNTAX)
    assert fates(project) == {"sum_columns": "optimized", "victim": "failed"}
    assert result.files["lost.o"] == native.files["lost.o"]
    project.assert_links_and_runs_fast("kernel.o")


@pytest.mark.parametrize("command", [BAD_SYNTAX, BAD_LINK], ids=["syntax", "link"])
def test_a_command_that_links_loses_only_those_nests(project, command):
    write_nests(project, "lost.c", "victim_alone")
    write_nests(project, "nests.c", "victim", "sum_columns")
    assert project.pace(*OPTIONS, "lost.c", "nests.c", "main.c", REPORT, command=command).status == 0
    assert fates(project) == {"victim_alone": "failed", "victim": "failed", "sum_columns": "optimized"}
    assert run(project.folder / "a.out").fast


def test_a_cached_object_that_does_not_link_is_taken_apart(project):
    write_nests(project, "nests.c", "victim", "sum_columns")
    assert project.pace(*OPTIONS, "-c", "nests.c", command=BAD_LINK).status == 0
    assert project.pace(*OPTIONS, "nests.c", "main.c", command=BAD_LINK).status == 0
    project.assert_runs_fast("a.out")


def test_of_two_nests_that_only_fail_together_the_first_stays(project):
    write_nests(project, "nests.c", "victim_1", "victim_2")
    project.pace(*OPTIONS, "-c", "nests.c", REPORT, command=TWICE_DEFINED)
    assert fates(project) == {"victim_1": "optimized", "victim_2": "failed"}
