"""`CC=pace-cc pip install .` works although pip's build isolation hides the environment that holds PACE."""

import json
import os
import shutil
import sys
import sysconfig
import zipfile
from importlib import metadata

import pytest

from tests.driver.support import PACE_CC
from tests.harness import compiler, execute, trace_counts
from tests.integration.installing import ROOT

USE = """
import array, matrices
n = 150
a, b, c = (array.array("d", (1 / (i + start) for i in range(n * n))) for start in (1, 2, 3))
matrices.multiply(n, a, b, c)
print(c.tobytes().hex())
"""


@pytest.fixture
def wheels(tmp_path):
    """Returns a folder with the installed setuptools as a wheel, from which pip can fill its build environment."""
    pytest.importorskip("setuptools", minversion="77")
    (folder := tmp_path / "wheels").mkdir()
    setuptools = metadata.distribution("setuptools")
    with zipfile.ZipFile(folder / f"setuptools-{setuptools.version}-py3-none-any.whl", "w") as archive:
        for file in (file for file in setuptools.files if file.suffix != ".pyc"):
            archive.write(file.locate(), str(file))
    return folder


def test_an_extension_is_optimized_under_build_isolation(wheels, tmp_path):
    if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
        pytest.skip("Python's headers are not installed")

    def install_and_run(name, **settings):
        source, target = shutil.copytree(ROOT / "examples/python", tmp_path / name), tmp_path / f"{name}-installed"
        pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-index", "--find-links", wheels]
        flags = f"{sysconfig.get_config_var('CFLAGS')} -ffp-contract=off"
        execute([*pip, "--target", target, source], CFLAGS=flags, **settings)
        return execute([sys.executable, "-c", USE], PYTHONPATH=str(target))

    report, gcc = tmp_path / "report.json", compiler("gcc")
    paced = install_and_run(
        "paced", CC=PACE_CC, PACE_CC=gcc, PACE_FLAGS=f"--pace-strict --pace-trace '--pace-report={report}'"
    )
    regions = json.loads(report.read_text())["regions"]
    assert [region["function"] for region in regions if region["status"] == "optimized"] == ["product"], regions
    fast, original = trace_counts(paced.stderr)
    assert sum(fast.values()) == 1 and not original
    assert paced.stdout == install_and_run("native", CC=gcc).stdout
