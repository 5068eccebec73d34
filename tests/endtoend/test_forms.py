"""Each way of spelling a nest is transformed, takes the fast path, and gives the same bits."""

import zlib
from pathlib import Path

import pytest

from tests import harness

FORMS = sorted((Path(__file__).parent / "forms").glob("*.c"))
#: One build for each form keeps the suite quick. A form keeps its build when others are added.
BUILDS = [("gcc", harness.PLAIN), ("clang", harness.NATIVE), ("gcc", harness.NATIVE), ("clang", harness.PLAIN)]


def check(result):
    assert result.native.output
    assert result.pace.output == result.native.output
    assert result.optimized("kernel"), result.reasons()
    nests = {region["nest"] for region in result.optimized("kernel")}
    assert nests & set(result.pace.fast), f"the guard never passed: {result.pace.original}"


@pytest.mark.parametrize("form", FORMS, ids=lambda path: path.stem)
def test_form(form, tmp_path):
    family, flags = BUILDS[zlib.crc32(form.stem.encode()) % len(BUILDS)]
    check(harness.compare(form, tmp_path, harness.compiler(family), flags, ("--pace-eager",)))


@pytest.mark.parametrize("family", ["gcc", "clang"])
@pytest.mark.parametrize("form", [form for form in FORMS if form.stem.startswith("omp_")], ids=lambda path: path.stem)
def test_form_with_openmp(form, family, tmp_path):
    cc = harness.compiler(family)
    harness.require(cc, ("-fopenmp",), tmp_path)
    check(harness.compare(form, tmp_path, cc, ("-O2", "-fopenmp"), ("--pace-eager",), OMP_NUM_THREADS="3"))
