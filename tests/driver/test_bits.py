"""These tests check what PACE says of floating-point results, and that its remedy works."""

import json
import platform
import shutil

import pytest

from benchmarks.tools import pace_command
from pace.driver.bits import bits_of
from pace.toolchain.command import Command
from pace.toolchain.effective import EffectiveFlags, target_of

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are those of x86-64")


def bits(project, *flags):
    command = Command([shutil.which(project.cc)], ["-O2", *flags])
    return bits_of(target_of(command, EffectiveFlags(command, str(project.folder / "kernel.c")))[0])


@pytest.mark.parametrize(
    ("flags", "case", "remedy"),
    [
        ("", "identical", ""),
        ("-fno-math-errno -fno-trapping-math", "identical", ""),
        ("-ffinite-math-only -fno-finite-math-only", "identical", ""),
        ("-mfma -frounding-math", "identical", ""),
        ("-march=haswell", "fused", "-ffp-contract=off"),
        ("-ffast-math", "fast-math", "-fno-fast-math"),
        ("-freciprocal-math", "fast-math", "-fno-fast-math"),
        ("-ffast-math -fno-associative-math", "fast-math", "-fno-fast-math"),
        ("-Ofast -march=haswell", "fast-math", "-fno-fast-math -ffp-contract=off"),
    ],
)
def test_each_case_and_its_remedy(each_project, flags, case, remedy):
    found = bits(each_project, *flags.split())
    assert (found.case, " ".join(found.flags)) == (case, remedy)
    assert ("reordered" in found.text) == ("fast" in flags and "associative" not in flags)
    assert bits(each_project, *flags.split(), *found.flags).case == "identical"


def test_a_simd_reduction_is_an_exception(project):
    assert "simd reduction" in bits(project, "-fopenmp-simd").text


@pytest.mark.parametrize("flag", ["-O2", "-march=haswell"])
def test_every_command_says_the_same(project, flag):
    expected, pace = bits(project, flag), pace_command("pace")
    line = ["kernel.c", "-O2", flag]
    result = project.pace("-c", *line, "--pace-report", "--pace-report=r.json")
    assert result.stderr.decode().endswith(f"kernel.c:1:1: note: {expected.text}\n")
    stored = json.loads(result.files["r.json"])["bits"]
    assert stored == {"case": expected.case, "text": expected.text, "flags": list(expected.flags)}
    assert expected.text in " ".join(project.pace("explain", *line, command=[pace]).stdout.decode().split())
    page = project.pace("explain", *line, "--html", "page.html", command=[pace]).files["page.html"]
    assert expected.text in page.decode().replace("&#x27;", "'")
    findings = project.pace("doctor", "--", flag, command=[pace]).stdout.decode()
    assert expected.statement in findings and expected.remedy in findings
