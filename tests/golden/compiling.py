"""Compiles kernels for a fixed machine and fixed targets, and compares the results with the golden files."""

import difflib
import os
from pathlib import Path

import pytest

from pace.compiler.file import optimize
from pace.compiler.job import Job
from pace.machine.store import load_machine
from pace.toolchain.target import Target
from tests.golden.preprocessor import preprocess

HERE = Path(__file__).parent
CORPUS = HERE.parents[1] / "pace/learn/corpus/kernels"
REWRITE = "UPDATE_GOLDEN=1 .venv/bin/python -m pytest tests/golden"

_AVX2 = Target(features=frozenset({"sse2", "sse4.1", "avx", "avx2", "fma"}), vectorizes=True, contracts=True)
_AVX512 = _AVX2._replace(features=_AVX2.features | {"avx512"})
_NEON = Target(
    architecture="aarch64", features=frozenset({"neon", "fma"}), char_signed=False, vectorizes=True, contracts=True
)
_FAST_MATH = _AVX512._replace(
    reassociates=True, liberties=("-ffast-math",), traps=False, signed_zeros=False, math_errno=False
)
#: The fields of the `Job` for each configuration. All are gcc 12 at -O3, except "portable", which is plain -O2.
CONFIGURATIONS = {
    "avx512": {"target": _AVX512},
    "avx2": {"target": _AVX2},
    "neon": {"target": _NEON},
    "portable": {"target": Target()},
    "parallel": {"target": _AVX512, "parallel": True},
    "openmp": {"target": _AVX512._replace(openmp=True, openmp_simd=True)},
    "fast_math": {"target": _FAST_MATH},
}


def compile_kernel(configuration, kernel, **fields):
    """Returns the `FileResult` that the analytical model gives for a kernel of the corpus or of kernels/."""
    name = f"{kernel}.c"
    (path,) = [folder / name for folder in (CORPUS, HERE / "kernels") if (folder / name).exists()]
    machine = load_machine((), str(HERE / "machine.json"))
    text = preprocess(path.read_text(), name)
    result = optimize(Job(name, text, machine=machine, thorough=True, **CONFIGURATIONS[configuration], **fields))
    faults = [remark.reason for remark in result.remarks if remark.failed]
    assert not faults, faults
    return result


def assert_golden(path, actual):
    """Fails with a diff unless the file holds this text. Under UPDATE_GOLDEN=1 it writes the file instead."""
    expected = path.read_text() if path.exists() else ""
    if actual == expected:
        return
    if os.environ.get("UPDATE_GOLDEN") == "1":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(actual)
        return
    name = str(path.relative_to(HERE.parents[1]))
    diff = "".join(difflib.unified_diff(expected.splitlines(True), actual.splitlines(True), name, "now", n=10))
    pytest.fail(f"{diff}\nIf the change is intended, rewrite the golden files with\n    {REWRITE}", pytrace=False)
