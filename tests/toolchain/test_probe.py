"""These tests derive targets from flags."""

import platform
import subprocess

import pytest

from pace.toolchain import probe, steps
from pace.toolchain.command import Command
from tests.harness import compiler

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are those of x86-64")


def target(family, flags):
    command = Command([compiler(family)], ["-O2", *flags.split()])
    listing = subprocess.run(steps.list_macros(command), input="", capture_output=True, text=True, check=True).stdout
    return probe.derive_target(probe.parse_macros(listing), command.switches(), command.level)


@pytest.mark.parametrize("family", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"features": {"sse2"}, "contracts": False, "reassociates": False, "may_widen": True, "refusal": ""}),
        ("-march=haswell", {"features": {"sse2", "sse4.1", "avx", "avx2", "fma"}, "contracts": True}),
        ("-march=haswell -ffp-contract=off", {"contracts": False}),
        ("-mno-avx2", {"may_widen": False}),
        ("-std=c89", {"standard": 1989, "gnu": False}),
        ("-std=gnu99", {"standard": 1999, "gnu": True}),
        ("-std=c2x", {"standard": 2023}),
        ("-funsigned-char -fwrapv -fno-builtin-sqrt", {"char_signed": False, "wraps": True, "builtins": False}),
        ("-fwrapv -fno-wrapv", {"wraps": False}),
        ("-Ofast", {"reassociates": True, "math_errno": False, "vectorizes": True}),
        ("-ffast-math -fno-associative-math", {"reassociates": False}),
        ("-fassociative-math -fno-signed-zeros -fno-trapping-math", {"reassociates": True}),
        ("-fPIC", {"interposes": True}),
        ("-fPIC -fvisibility=hidden", {"interposes": False}),
        ("-fopenmp-simd", {"openmp": False, "openmp_simd": True}),
        ("-fopenmp", {"openmp": True, "openmp_simd": True}),
        ("-m32 -msse2 -mfpmath=sse", {"architecture": "i386", "long_bits": 32, "wide_alignment": 4, "refusal": ""}),
    ],
)
def test_flags_reach_the_target(family, flags, expected):
    found = target(family, flags)._asdict()
    assert found["compiler"] == family
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("flags", ["-std=c11", "-ffp-contract=off"])
def test_gcc_in_iso_mode_does_not_fuse(flags):
    assert not target("gcc", f"-mfma {flags}").contracts


@pytest.mark.parametrize(
    ("flags", "cause"), [("-m32", "excess precision"), ("-ftrapv", "-ftrapv"), ("-frounding-math", "rounding")]
)
def test_refusals(flags, cause):
    assert cause in target("gcc", flags).refusal


def test_nothing_comes_from_the_host():
    found = target("clang", "--target=aarch64-linux-gnu")
    assert (found.architecture, found.features, found.char_signed) == ("aarch64", {"neon", "fma"}, False)


@pytest.mark.parametrize(
    ("flags", "traps", "vector_bytes"),
    [
        ("-mno-sse4a -mno-avx512vnni", True, 64),
        ("-fno-trapping-math -mno-avx512f", False, 32),
        ("-ffast-math -ftrapping-math -mprefer-vector-width=128", True, 16),
    ],
)
def test_exceptions_and_the_width_of_vectors(flags, traps, vector_bytes):
    found = target("gcc", flags)
    assert (found.traps, found.vector_bytes, found.may_widen) == (traps, vector_bytes, True)


def test_gcc_can_fuse_with_avx512_alone():
    assert target("gcc", "-mavx512f").contracts
