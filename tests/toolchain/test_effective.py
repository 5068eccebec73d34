"""Flags that reach the compiler past the command line count as if they stood on it."""

import platform
import shutil

import pytest

from pace.toolchain.command import Command
from pace.toolchain.effective import EffectiveFlags, target_of
from tests.driver.support import KERNEL, patched
from tests.harness import compiler

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are those of x86-64")

COMPILE = ("-O2", "-c", "kernel.c")
WAYS = ["gcc script", "clang script", "gcc -c", "gcc .c", "cc1_options", "self_spec", "config", "override"]
SCRIPTS = {"script": "*", "-c": '*" -c "*', ".c": '*".c "*'}


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("PACE_HOME", str(project.root / "home"))


@pytest.fixture
def hide(project, monkeypatch):
    """Makes `project.cc` add flags. Returns what the command line needs for that, which never changes."""

    def hidden(way, flags):
        family, _, condition = way.partition(" ")
        if condition:
            monkeypatch.setenv("ADDED", flags)
            script = project.folder / "mpicc"
            if not script.exists():
                choice = f'case " $* " in {SCRIPTS[condition]}) ;; *) ADDED=;; esac'
                script.write_text(f'#!/bin/sh\n{choice}\nexec {compiler(family)} "$@" $ADDED\n')
                script.chmod(0o755)
            project.cc = str(script)
            return []
        if way in ("cc1_options", "self_spec"):
            project.write("added.specs", f"*{way}:\n+ {flags}\n\n")
            return ["-specs=added.specs"]
        project.cc = compiler("clang")
        if way == "config":
            project.write("added.cfg", flags)
            return ["--config", "./added.cfg"]
        monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "#" + " ".join(f"+{flag}" for flag in flags.split()))
        return []

    return hidden


def seen(project, *words):
    command = Command([shutil.which(project.cc)], [*COMPILE, *words])
    effective = EffectiveFlags(command, "kernel.c")
    return effective, target_of(command, effective)[0]


@pytest.mark.parametrize("way", WAYS)
def test_hidden_flags_give_the_target_of_visible_ones(project, hide, way):
    flags = "-march=haswell -ffp-contract=off -fwrapv -mno-avx512f -fno-trapping-math -mprefer-vector-width=128"
    effective, target = seen(project, *hide(way, flags))
    assert set(flags.split()) <= set(effective.flags.switches())
    assert "fma" in target.features and target.wraps and not target.contracts
    assert target == seen(project, *hide(way, ""), *flags.split())[1]
    assert "-frounding-math" in seen(project, *hide(way, "-frounding-math"))[1].refusal


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("flag", ["-fsanitize=undefined", "-fshort-enums", "-fgnu-runtime"])
def test_hidden_flags_reach_the_table(project, hide, way, flag):
    assert flag in seen(project, *hide(way, flag))[0].refusal


@pytest.mark.parametrize("way", WAYS)
def test_the_cache_gives_no_object_of_other_hidden_flags(project, hide, way):
    project.write("kernel.c", KERNEL + "#ifdef __AVX2__\nint wide;\n#endif\nint half(int x) { return x * 1.5; }\n")
    line = [*COMPILE, "--pace-eager", "--pace-strict"]

    def build(flags, **settings):
        result = project.pace(*line, *hide(way, flags), **settings)
        assert (result.status, result.stderr) == (0, b"")
        listing = project.output("objdump", "-t", "--disassemble=half", "kernel.o")
        project.remove(result)
        assert b"pace_" in result.files["kernel.o"]
        assert (" wide\n" in listing, "vmulsd" in listing) == (bool(flags),) * 2
        return result

    wide = build("-mavx2")
    build("")
    assert build("-mavx2", command=patched("unit.optimize = None")) == wide


def test_a_hidden_level_counts(project, hide):
    assert "this is -O1" in seen(project, *hide("gcc script", "-O1"))[0].refusal


def test_march_native_on_another_processor_is_another_compile(project):
    script = f'{project.cc} "$@" 2> log; status=$?; sed "s/ -mmmx / -mmmx $MORE /" log >&2; exit $status'
    project.write("elsewhere", f"#!/bin/sh\n{script}\n")
    (project.folder / "elsewhere").chmod(0o755)
    line = [*COMPILE, "-march=native", "--pace-eager", "--pace-strict"]
    broken = {"command": patched("unit.optimize = None"), "PACE_CC": "./elsewhere"}
    assert project.pace(*line, PACE_CC="./elsewhere").status == project.pace(*line, **broken).status == 0
    stored = set((project.root / "home").rglob("*"))
    assert project.pace(*line, PACE_CC="./elsewhere", MORE="-mno-movbe").status == 0
    objects = [path for path in set((project.root / "home").rglob("*")) - stored if path.is_file()]
    assert any(b"\x7fELF" in path.read_bytes() for path in objects)


def test_what_gcc_makes_of_march_native_forbids_nothing(project):
    effective, _ = seen(project, "-march=native", "-mno-bmi")
    assert [flag for flag in effective.flags.switches() if flag.startswith("-mno-")] == ["-mno-bmi"]
    assert not effective.refusal


def test_an_upgrade_behind_a_wrapper_changes_the_identity(project):
    identities = set()
    for text in ("", "# A later version.\n"):
        project.write("tools/as", f'#!/bin/sh\n{text}exec as "$@"\n')
        (project.folder / "tools/as").chmod(0o755)
        identities.add(seen(project, f"-B{project.folder}/tools")[0].identity)
    assert len(identities) == 2


def test_a_compiler_that_hides_its_commands_is_left_alone(project):
    project.write("quiet", f'#!/bin/sh\nexec {project.cc} "$@" 2> /dev/null\n')
    (project.folder / "quiet").chmod(0o755)
    result = project.traced(*COMPILE, PACE_CC="./quiet")
    assert "kernel.o" in result.files and "-###" in result.regions[0]["reason"]


def test_fedoras_clang_build_is_optimized_and_reproducible(project, hide):
    line = [*COMPILE, *hide("config", "-fPIE"), "-g", "-grecord-gcc-switches", "-Xclang", "-fno-pch-timestamp"]
    first = project.same_optimized_build(*line)
    project.assert_links_and_runs_fast("kernel.o")
    project.remove(first)
    assert project.traced(*line, PACE_HOME=str(project.root / "other")).files == first.files


@pytest.mark.parametrize("flag", ["-fgnu-runtime", "-fshort-enums", "-frounding-math"])
@pytest.mark.parametrize("is_hidden", [False, True])
def test_strict_warns_of_a_flag_that_switches_pace_off(project, hide, flag, is_hidden):
    line = [*COMPILE, "-w", "--pace-eager", *(hide("gcc script", flag) if is_hidden else [flag])]
    for _ in range(2):
        result = project.pace(*line, "--pace-strict")
        assert result.status == 0 and result.stderr.count(b"\n") == 1
        assert result.stderr.startswith(f"kernel.c: warning: PACE optimizes nothing here: {flag}".encode())
    assert project.pace(*line).stderr == b""
