"""Each way of writing a nest is transformed, takes the fast path, and gives the same bits."""

import re
import zlib
from pathlib import Path

import pytest

from tests import harness

FORMS = sorted((Path(__file__).parent / "forms").glob("*.c"))
#: One build for each form keeps the suite quick. A form keeps its build when others are added.
BUILDS = [("gcc", harness.PLAIN), ("clang", harness.NATIVE), ("gcc", harness.NATIVE), ("clang", harness.PLAIN)]


def assert_fast_and_same(result):
    assert result.native.output
    assert result.pace.output == result.native.output
    assert result.optimized("kernel"), result.reasons()
    nests = {region["nest"] for region in result.optimized("kernel")}
    assert nests & set(result.pace.fast), f"the guard never passed: {result.pace.original}"


@pytest.mark.parametrize("form", FORMS, ids=lambda path: path.stem)
def test_form(form, tmp_path):
    family, flags = BUILDS[zlib.crc32(form.stem.encode()) % len(BUILDS)]
    if (form.stem, family) == ("complex_builtin", "gcc"):
        flags = harness.PLAIN  # With FMA at hand, gcc 12 fuses complex products in spite of -ffp-contract=off.
    assert_fast_and_same(harness.compare(form, tmp_path, harness.compiler(family), flags, ("--pace-eager",)))


@pytest.mark.parametrize(
    ("name", "family"),
    [("omp_parallel_for", "gcc"), ("omp_reduction", "gcc"), ("omp_simd", "clang")],
)
def test_form_with_openmp(name, family, tmp_path):
    form, cc = FORMS[0].with_stem(name), harness.compiler(family)
    harness.require(cc, ("-fopenmp",), tmp_path)
    assert_fast_and_same(
        harness.compare(form, tmp_path, cc, ("-O2", "-fopenmp"), ("--pace-eager",), OMP_NUM_THREADS="3")
    )


def test_threads_under_clang_get_the_wide_vectors(tmp_path):
    cc, flags = harness.compiler("clang"), ("-O2", "-fopenmp")
    harness.require(cc, flags, tmp_path)
    result = harness.compare(
        FORMS[0].with_stem("omp_parallel_for"), tmp_path, cc, flags, ("--pace-eager",), OMP_NUM_THREADS="3"
    )
    assert_fast_and_same(result)
    if '__target__("avx' in result.emitted.read_text():
        assembly = harness.execute([cc, *flags, "-w", "-S", result.emitted, "-o", "-"]).stdout
        assert re.search(r"vmulpd.*%[yz]mm", assembly)
