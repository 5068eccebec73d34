"""These tests build the microbenchmarks, but time nothing."""

import platform
import shutil
import subprocess
from importlib.resources import files

import pytest

from pace.characterize.analysis import live_values
from pace.characterize.builder import BenchmarkBuilder, BenchmarkError, instructions_per_addition, run
from pace.characterize.measure import ISA_FLAGS

AVX512 = [*ISA_FLAGS["avx512"][0], "-DVECTOR_BYTES=64"]
CLANG = next(filter(shutil.which, ["clang", "clang-19"]), "clang")


def builder_for(compiler, folder):
    if not shutil.which(compiler) or platform.machine() != "x86_64":
        pytest.skip(f"needs {compiler} on x86-64")
    return BenchmarkBuilder([compiler], folder)


@pytest.mark.parametrize(
    ("compiler", "flags", "registers"),
    [
        ("gcc", ["-DINTEGER", "-fno-omit-frame-pointer", "-mno-red-zone"], {14, 15}),
        ("gcc", ["-g", *AVX512], {32}),
        (CLANG, ["-DFLOATING"], {16}),
        (CLANG, AVX512, {32}),
        ("aarch64-linux-gnu-gcc", [], {32}),
    ],
)
def test_live_values_match_the_register_file(tmp_path, compiler, flags, registers):
    assembly = builder_for(compiler, tmp_path).assembly("live_values", flags)
    assert live_values(instructions_per_addition(assembly)) in registers


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-fopenmp", *AVX512]), (CLANG, []), ("aarch64-linux-gnu-gcc", [])]
)
def test_sources_are_free_of_warnings(tmp_path, compiler, flags):
    builder_for(compiler, tmp_path)
    sources = [str(path) for path in files("pace.characterize.microbenchmarks").iterdir() if path.name.endswith(".c")]
    sources = [path for path in sources if "-fopenmp" in flags or not path.endswith("openmp.c")]
    command = [compiler, "-std=gnu11", "-Wall", "-Wextra", "-fsyntax-only", *flags, *sources]
    assert subprocess.run(command, capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize(
    ("script", "message"),
    [("kill -TERM $$", "was stopped"), ("echo 64 0", "no usable times"), ("echo out of memory >&2; exit 1", "out of")],
)
def test_a_failed_run_says_why(tmp_path, script, message):
    program = tmp_path / "probe"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    with pytest.raises(BenchmarkError, match=message):
        run(program)
