"""The package is self-contained, and works however pip installs it."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from pace.launch import COMMANDS
from tests.driver.support import Project, need
from tests.harness import compiler, execute
from tests.integration.installing import DEPENDENCIES, OFFLINE, ROOT, copy_source, foreign_python, install, wheel


def git_url(source):
    """Commits the source to a new repository, and returns the URL under which pip installs it."""
    need("git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "All"]):
        execute(["git", "-C", source, *words])
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def prefix(request, tmp_path):
    return install(tmp_path / "my prefix", request.param(copy_source(tmp_path / "source")))


def assert_optimizes(project, pace_cc, **settings):
    project.write("app.plan", "pace-plan 1\n")
    result = project.traced("-O2", "kernel.c", "main.c", "--pace-plan=app.plan", command=[pace_cc], **settings)
    assert result.optimized and not result.stderr, result.stderr
    project.assert_runs_fast("a.out")


def files_of(package):
    """Returns the relative paths of a package's modules and data files."""
    files = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in files}


def test_the_package_holds_no_symbolic_link():
    """A wheel cannot hold a link, and a link out of the package would lead nowhere once it is installed."""
    assert [path for path in (ROOT / "pace").rglob("*") if path.is_symlink()] == []


def test_the_package_imports_nothing_else_from_the_checkout():
    """In the checkout such an import works, and one inside a function would fail only when a user reaches it."""
    statement = re.compile(r'(?m)(^ *(from|import) |import_module\(f?")(benchmarks|microbenchmarks|examples|tests)\b')
    modules = [*(ROOT / "pace").rglob("*.py"), ROOT / "launchers/pace-launch"]
    assert [path for path in modules if statement.search(path.read_text())] == []


def test_the_installed_package_is_complete(prefix, tmp_path):
    [package] = prefix.glob("lib/*/site-packages/pace")
    assert Path("characterize/microbenchmarks/bench.h") in files_of(package)
    assert files_of(package) == files_of(ROOT / "pace")

    project = Project(tmp_path, compiler("gcc"))
    assert str(package) in project.output(prefix / "bin/python", "-c", "import pace; print(pace.__file__)")
    assert set(COMMANDS) <= set(os.listdir(prefix / "bin"))
    assert_optimizes(project, prefix / "bin/pace-cc", **foreign_python(tmp_path))
    assert "--quick" in project.output(prefix / "bin/pace-characterize", "--help")

    need("cmake")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert project.output(prefix / "bin/pace", "--version") == f"pace {version}\n"
    lists = f"project(p NONE)\nfind_package(PACE {version} EXACT REQUIRED)\nmessage(STATUS ${{PACE_EXECUTABLE}})\n"
    project.write("CMakeLists.txt", lists)
    path = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])
    assert f"{prefix}/bin/pace-cc" in project.output("cmake", "-B", "build", PATH=path)


def test_an_editable_install_works_through_links(project, tmp_path):
    prefix = install(tmp_path / "it's mine", "--editable", copy_source(tmp_path / "source"))
    (tmp_path / "pace-cc@1").symlink_to(Path(prefix.name, "bin/pace-cc"))
    (tmp_path / "cc").symlink_to(tmp_path / "pace-cc@1")
    (tmp_path / "pace@1").symlink_to(prefix / "bin/pace")
    foreign = foreign_python(tmp_path)
    assert_optimizes(project, tmp_path / "cc", **foreign)
    assert project.output(tmp_path / "pace@1", "tune", "--include-dir", **foreign).startswith(str(tmp_path / "source"))


def test_a_user_install_does_not_depend_on_the_environment(project, tmp_path):
    base, python = tmp_path / "user base", shutil.which(sys._base_executable)
    pip = [python, "-m", "pip", "install", "--user", *OFFLINE, wheel(copy_source(tmp_path / "source"))]
    execute(pip, PYTHONUSERBASE=str(base), PYTHONPATH=DEPENDENCIES, PIP_BREAK_SYSTEM_PACKAGES="1")
    # At first its dependencies are only on PYTHONPATH, where pip takes them for installed.
    assert_optimizes(project, base / "bin/pace-cc", PYTHONPATH=DEPENDENCIES, PACE_HOME=str(tmp_path / "first"))
    [packages] = base.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(DEPENDENCIES)
    assert_optimizes(project, base / "bin/pace-cc", **foreign_python(tmp_path), PACE_HOME=str(tmp_path / "second"))
