"""Each build system builds the project in examples/ with pace-cc."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.driver.support import PACE_CC, need
from tests.harness import SECONDS, compiler, execute, require, trace_counts

ROOT = Path(__file__).parents[2]
SIZE = "200"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Copies the example so that only its matrix product can be optimized. The other nests would only add time."""
    folder = shutil.copytree(ROOT / "examples", tmp_path / "an_example", ignore=shutil.ignore_patterns("build"))
    for sources in (folder / "src", folder / "autotools" / "src"):
        first, heading, rest = (sources / "kernels.c").read_text().partition("/* LU")
        (sources / "kernels.c").write_text(first + heading + rest.replace("for (int", "for (volatile int"))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(shutil.which(PACE_CC)), os.environ["PATH"]]))
    monkeypatch.setenv("PACE_CC", compiler("gcc"))
    monkeypatch.setenv("PACE_FLAGS", "--pace-strict --pace-trace")
    monkeypatch.setenv("CFLAGS", "-O2 -ffp-contract=off")
    return folder


def assert_fast_and_right(program):
    execute([compiler("gcc"), "-ffp-contract=off", "src/main.c", "src/kernels.c", "-o", "reference"])
    expected, actual = execute(["./reference", SIZE]), execute([program, SIZE])
    assert [line.split()[:2] for line in actual.stdout.splitlines()] == [
        line.split()[:2] for line in expected.stdout.splitlines()
    ]
    assert any("multiply" in name for name in trace_counts(actual.stderr)[0])


def test_make(example):
    execute(["make", "CC=pace-cc"])
    assert_fast_and_right("build/demo")
    execute(["make", "-q"])


@pytest.mark.parametrize(
    "settings",
    [
        ["-DCMAKE_C_COMPILER=pace-cc", "-DBUILD_SHARED_LIBS=ON"],
        ["-DCMAKE_C_COMPILER_LAUNCHER=pace-cc"],
        ["-DUSE_PACE_PACKAGE=ON", f"-DPACE_DIR={ROOT / 'cmake'}"],
    ],
    ids=["compiler", "launcher", "package"],
)
def test_cmake(example, settings):
    need("cmake")
    execute(["cmake", "-B", "build", *settings])
    remarks = execute(["cmake", "--build", "build"]).stderr
    assert_fast_and_right("build/demo")
    assert ("kernels.c" in remarks, "main.c" in remarks) == ("-DUSE_PACE_PACKAGE=ON" in settings, False)


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_cmake_with_link_time_optimization(example, monkeypatch, family):
    need("cmake")
    require(compiler(family), ("-flto",), example)
    monkeypatch.setenv("PACE_CC", compiler(family))
    execute(["cmake", "-B", "build", "-DCMAKE_C_COMPILER=pace-cc", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"])
    execute(["cmake", "--build", "build"])
    assert_fast_and_right("build/demo")


def test_ninja_rebuilds_a_target_when_its_plan_changes(example):
    need("cmake", "ninja")
    Path("my kernels.plan").write_text("pace-plan 1\n")
    lists = Path("CMakeLists.txt")
    lists.write_text(lists.read_text().replace("kernels REPORT", 'kernels STRICT PARALLEL PLAN "my kernels.plan"'))
    execute(["cmake", "-GNinja", "-B", "build", "-DUSE_PACE_PACKAGE=ON", f"-DPACE_DIR={ROOT / 'cmake'}"])
    execute(["ninja", "-C", "build"])
    assert_fast_and_right("build/demo")
    assert "no work to do" in execute(["ninja", "-C", "build", "-n"]).stdout
    os.utime("my kernels.plan", (0, time.time() + 100))
    assert "kernels.c.o" in execute(["ninja", "-C", "build", "-n"]).stdout


def test_cmakes_database_gives_a_plan_for_the_same_build(example):
    need("cmake")
    execute(["cmake", "-B", "build", "-DCMAKE_C_COMPILER_LAUNCHER=pace-cc", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"])
    execute(["pace", "partition", "build/compile_commands.json", "--output", "app.plan"])
    assert "function multiply {" in Path("app.plan").read_text()
    options = f"{os.environ['PACE_FLAGS']} --pace-plan={example}/app.plan"
    assert not execute(["cmake", "--build", "build"], PACE_FLAGS=options).stderr
    assert_fast_and_right("build/demo")


def test_meson(example):
    need("meson", "ninja")
    execute(["meson", "setup", "build"], CC="pace-cc")
    execute(["ninja", "-C", "build"])
    assert_fast_and_right("build/demo")


def test_autotools_with_libtool(example, monkeypatch):
    need("autoreconf", "automake", "libtoolize")
    monkeypatch.chdir("autotools")
    execute(["autoreconf", "-i"])
    execute(["./configure", "CC=pace-cc", "--disable-static"])
    execute(["make"])
    assert list(Path(".libs").glob("libkernels.so*"))
    assert_fast_and_right("./demo")


def test_the_demo_finds_the_same_bits():
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "demo.py", "--size", SIZE], capture_output=True, text=True, timeout=SECONDS
    )
    assert (done.returncode, done.stdout.count("same bits")) == (0, 4), done.stderr
