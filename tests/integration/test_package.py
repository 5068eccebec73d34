"""The package, installed from a wheel and from a git URL, away from the checkout.

Its dependencies are the running interpreter's.
"""

import os
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from tests.driver.support import Project, need
from tests.harness import compiler, execute

ROOT = Path(__file__).parents[2]


def wheel(source):
    execute([sys.executable, "-m", "build", "--no-isolation", "--outdir", source.parent / "dist", source])
    [path] = (source.parent / "dist").glob("*.whl")
    return path


def git_url(source):
    need("git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "All"]):
        execute(["git", "-C", source, *words])
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def prefix(request, tmp_path):
    pytest.importorskip("setuptools", minversion="77")
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    for name in ("pace", "microbenchmarks", "benchmarks/kernels", "cmake"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (ROOT / "pyproject.toml", ROOT / "LICENSE", *ROOT.glob("README.md")):
        shutil.copy(path, source)
    execute([sys.executable, "-m", "venv", "--without-pip", prefix])
    [packages] = prefix.glob("lib/*/site-packages")
    # A folder that a .pth file names does not have its own .pth files read, so the checkout stays out of sight.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("platlib"))
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    execute([prefix / "bin/python", "-m", "pip", *install, request.param(source)])
    return prefix


def test_the_installed_package_is_whole(prefix, tmp_path):
    [package] = prefix.glob("lib/*/site-packages/pace")
    for folder, _, names in os.walk(ROOT / "pace", followlinks=True):
        if "__pycache__" not in folder:
            assert set(names) <= set(os.listdir(package / Path(folder).relative_to(ROOT / "pace")))

    project = Project(tmp_path, compiler("gcc"))
    assert str(package) in project.output(prefix / "bin/python", "-c", "import pace; print(pace.__file__)")
    project.write("app.plan", "pace-plan 1\n")
    assert project.traced(
        "-O2", "kernel.c", "main.c", "--pace-plan=app.plan", command=[prefix / "bin/pace-cc"]
    ).optimized
    project.assert_runs_fast("a.out")
    assert "--quick" in project.output(prefix / "bin/pace-characterize", "--help")

    need("cmake")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert project.output(prefix / "bin/pace", "--version") == f"pace {version}\n"
    lists = f"project(p NONE)\nfind_package(PACE {version} EXACT REQUIRED)\nmessage(STATUS ${{PACE_EXECUTABLE}})\n"
    project.write("CMakeLists.txt", lists)
    path = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])
    assert f"{prefix}/bin/pace-cc" in project.output("cmake", "-B", "build", PATH=path)
