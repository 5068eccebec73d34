"""These helpers install PACE offline and outside the checkout, with the running interpreter's dependencies."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.harness import execute

ROOT = Path(__file__).parents[2]
DEPENDENCIES = sysconfig.get_path("platlib")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")


def copy_source(source):
    """Copies what a build needs into the folder `source`. benchmarks/ is left out, so nothing can depend on it."""
    pytest.importorskip("setuptools", minversion="77")
    for name in ("pace", "launchers", "cmake"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (ROOT / "pyproject.toml", ROOT / "LICENSE", *ROOT.glob("README.md")):
        shutil.copy(path, source)
    return source


def wheel(source):
    """Builds a source distribution and a wheel from that, and returns the wheel's path."""
    execute([sys.executable, "-m", "build", "--no-isolation", "--outdir", source.parent / "dist", source])
    [path] = (source.parent / "dist").glob("*.whl")
    return path


def install(prefix, *arguments):
    """Creates a virtual environment at `prefix`, runs `pip install` in it with these arguments, and returns it."""
    execute([sys.executable, "-m", "venv", "--without-pip", prefix])
    [packages] = prefix.glob("lib/*/site-packages")
    # A folder that a .pth file names does not have its own .pth files read, so the checkout stays out of sight.
    (packages / "dependencies.pth").write_text(DEPENDENCIES)
    execute([prefix / "bin/python", "-m", "pip", "install", *OFFLINE, *arguments])
    return prefix


def foreign_python(folder):
    """Returns environment variables of another Python. Each makes an ordinary Python program fail or print more."""
    folder = folder / "foreign"
    user_site = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": str(folder)}))
    user_site.mkdir(parents=True)
    for name in ("pace", "os", "json", "encodings", "islpy", "pycparser", "numpy", "sitecustomize", "usercustomize"):
        for place in (folder, user_site):
            (place / f"{name}.py").write_text(f"raise SystemExit('the foreign {name} was imported')\n")
    places = ("HOME", "PATH", "USERBASE", "EXECUTABLE", "PYCACHEPREFIX")
    switches = ("VERBOSE", "INSPECT", "DEVMODE", "NOUSERSITE", "PROFILEIMPORTTIME")
    nonsense = ("IOENCODING", "HASHSEED", "MALLOC", "UTF8", "PLATLIBDIR", "WARNINGS")
    settings = dict.fromkeys(places, str(folder)) | dict.fromkeys(switches, "1") | dict.fromkeys(nonsense, "other")
    return {f"PYTHON{name}": value for name, value in settings.items()} | {"__PYVENV_LAUNCHER__": "/other/python"}
