"""These tests run `pace profile` with C11's threads, under sanitizers and with musl."""

import json
import subprocess
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from tests import harness
from tests.driver.support import need

SOURCE = Path(__file__).with_name("threads.c")
CALLERS = {"in_child": "main", "in_posix_thread": "start_posix", "in_c11_thread": "start_c11"}


def built(folder, cc, *flags):
    harness.require(cc, flags, folder)
    harness.execute([cc, "-O2", "-g", *flags, SOURCE, "-pthread", "-o", folder / "program"])
    if subprocess.run([folder / "program"], capture_output=True).returncode:
        pytest.skip(f"programs from {cc} {' '.join(flags)} do not run here")
    return folder / "program"


def profiled(program, **environment):
    """Profiles a program through a shell, which may have another C library."""
    output = program.with_suffix(".profile")
    harness.execute([pace_command("pace"), "profile", "--json", output, "sh", "-c", '"$0"', program], **environment)
    return json.loads(output.read_text())


def busy_contexts(profile):
    found = (context["stack"] for context in profile["contexts"] if context["seconds"] > 0.1)
    return sorted([profile["frames"][number]["name"] for number in stack] for stack in found)


@pytest.mark.parametrize(("family", "flags"), [("gcc", ()), ("gcc", harness.SANITIZE), ("clang", harness.SANITIZE)])
def test_every_kind_of_thread_is_sampled_with_its_callers(tmp_path, family, flags):
    profile = profiled(built(tmp_path, harness.compiler(family), *flags), ASAN_OPTIONS="detect_leaks=0")
    assert busy_contexts(profile) == sorted([caller, name] for name, caller in CALLERS.items())


@pytest.mark.parametrize(("family", "kind"), [("gcc", "thread"), ("clang", "thread"), ("clang", "memory")])
def test_other_sanitizers_let_the_program_run_and_be_sampled(tmp_path, family, kind):
    profile = profiled(built(tmp_path, harness.compiler(family), f"-fsanitize={kind}", "-DWITHOUT_C11"))
    assert sorted(names[-1] for names in busy_contexts(profile)) == ["in_child", "in_posix_thread"]


@pytest.mark.parametrize("native", ["gcc", "musl-gcc"])
def test_a_program_for_musl_is_sampled_and_told_what_it_lacks(tmp_path, native):
    need("musl-gcc", native)
    profile = profiled(built(tmp_path, "musl-gcc"), PACE_CC=native)
    assert busy_contexts(profile) == sorted([name] for name in CALLERS)
    assert any("not supported under musl" in note for note in profile["notes"])


def test_a_sampler_from_musls_compiler_serves_glibc_too(tmp_path):
    need("musl-gcc")
    profile = profiled(built(tmp_path, harness.compiler("gcc")), PACE_CC="musl-gcc")
    assert ["start_c11", "in_c11_thread"] in busy_contexts(profile)


def test_probes_report_under_musl(project):
    need("musl-gcc")
    project.traced("-O2", "--pace-profile", "kernel.c", "main.c", PACE_CC="musl-gcc")
    [nest] = [nest for nest in profiled(project.folder / "a.out")["nests"] if nest["function"] == "sum_columns"]
    assert [(path["path"], path["calls"]) for path in nest["paths"]] == [("fast", 1)]
