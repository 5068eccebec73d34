"""These tests check that pace-cc gives the native compiler's build, on files that really are optimized."""

import os
import re

import pytest

from tests.driver.support import HEADER, KERNEL, PACE_CC, Project, need
from tests.harness import require

COMPILE = ("-O2", "-c", "kernel.c")


@pytest.mark.parametrize(
    "flags",
    ["-MD", "-MMD -MP -o sub/k.o", "-MD -MF x.d -MT a -MQ $b", "-MMD -MFx.d", "-Wp,-MD,x.d", "-Wp,-MMD,x.d -MP"],
)
def test_dependency_files(each_project, flags):
    (each_project.folder / "sub").mkdir()
    result = each_project.same_optimized_build(*COMPILE, *flags.split())
    assert [b"kernel.h" in data for name, data in result.files.items() if name.endswith(".d")] == [True]


@pytest.mark.parametrize("variable", ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"])
def test_dependency_variables(project, variable):
    assert "x.d" in project.same_optimized_build(*COMPILE, **{variable: "x.d"}).files


def test_standard_input(each_project):
    each_project.same_optimized_build("-O2", "-c", "-xc", "-", stdin=KERNEL.encode())
    each_project.assert_links_and_runs_fast("./-.o")


def test_x_and_several_sources_with_a_link(each_project):
    each_project.write("kernel.txt", KERNEL)
    each_project.write("other.c", "int other;\n")
    each_project.same_optimized_build("-O2", "-MD", "-x", "c", "kernel.txt", "main.c", "-x", "none", "other.c", "-lm")
    each_project.assert_runs_fast("a.out")


def test_several_sources_without_a_link(each_project):
    each_project.same_optimized_build(*COMPILE, "main.c", "-MD")
    each_project.assert_links_and_runs_fast("kernel.o")


def test_assembly_output(each_project):
    each_project.same_optimized_build("-O2", "-S", "kernel.c")
    each_project.assert_links_and_runs_fast("kernel.s")


def test_output_to_the_null_device(each_project):
    assert not each_project.same_optimized_build(*COMPILE, "-o", os.devnull).files
    assert not os.path.isfile(os.devnull)


def test_forced_include(each_project):
    each_project.write("bare.c", KERNEL.replace('#include "kernel.h"', ""))
    each_project.same_optimized_build("-O2", "-c", "bare.c", "-include", "kernel.h")
    each_project.assert_links_and_runs_fast("bare.o")


def test_save_temps_keeps_the_assembly_of_the_object(each_project):
    each_project.same_optimized_build(*COMPILE, "-save-temps")
    each_project.assert_links_and_runs_fast("kernel.s")


@pytest.mark.parametrize(
    "line", ["-O2 -E kernel.c", "-O2 -M kernel.c", "--version", "", "-O2 -c no.c", "-O2 main.c -lno"]
)
def test_commands_that_make_no_object(each_project, line):
    native, paced = each_project.native(*line.split()), each_project.traced(*line.split())
    assert paced[:4] == native[:4]


@pytest.mark.parametrize("locale", [{"LC_ALL": "C.UTF-8"}, {"LC_ALL": None, "LC_CTYPE": None, "LANG": "C"}])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_errors_in_each_locale(project, locale, level):
    project.write("kernel.c", KERNEL + "int broken(void) { return missing; }\n")
    assert project.same_build(level, "-c", "kernel.c", **locale).status == 1


def test_warnings_that_preprocessing_would_add_stay_away(each_project):
    quiet = """
#define SAME(x) ((x) == (x))
int f(int x) { switch (x) { case 0: x++; /* fall through */ case 1: x++; } return SAME(x); }
"""
    each_project.write("kernel.c", KERNEL + quiet)
    each_project.same_optimized_build(*COMPILE, "-Wall", "-Wextra", "-Werror")


def test_late_and_coloured_warnings_appear_once(each_project):
    each_project.write("kernel.c", KERNEL + "#define UNUSED\nint t[2];\nint f(void) { return t[2]; }\n")
    flags = ["-Wall", "-Wunused-macros", "-fdiagnostics-color=always"]
    messages = each_project.same_optimized_build(*COMPILE, *flags).stderr
    assert b"\x1b[" in messages and b"array-bounds" in messages and b"unused-macros" in messages


def test_names_that_were_once_macros(each_project):
    each_project.write("kernel.c", KERNEL + "#undef linux\n#undef NAME\nint linux, NAME;\n")
    each_project.same_optimized_build(*COMPILE, "-DNAME=1")


@pytest.mark.parametrize("flags", ["-g", "-g3", "-g -gsplit-dwarf"])
def test_a_debugger_shows_the_users_lines(each_project, flags):
    need("gdb")
    scratch = each_project.root / "scratch"
    scratch.mkdir()
    result = each_project.same_optimized_build(*COMPILE, *flags.split(), TMPDIR=str(scratch))
    assert not any(b"scratch" in data or b"kernel.i" in data for data in result.files.values())
    assert not list(scratch.iterdir())
    each_project.assert_links_and_runs_fast("kernel.o")
    listing = each_project.output("gdb", "-nx", "-batch", "-ex", "list sum_columns", each_project.root / "program")
    assert "void sum_columns(int n, double a[][WIDTH], double *sums)" in listing


@pytest.mark.parametrize("flags", ["-g", "-flto -frandom-seed=1"])
def test_objects_are_the_same_from_any_folder_and_cache(each_project, flags):
    objects = []
    for name in ("one", "two"):
        (each_project.root / name).mkdir()
        copy = Project(each_project.root / name, each_project.cc)
        mapped = [*flags.split(), f"-ffile-prefix-map={copy.folder}=."]
        if "-flto" in mapped:
            copy.folder = each_project.folder
        result = copy.traced(*COMPILE, *mapped, "-o", f"{name}.o", PACE_HOME=str(copy.root / "home"))
        assert result.optimized
        objects.append(result.files[f"{name}.o"])
    assert objects[0] == objects[1]


def test_link_time_optimization_with_a_static_library(project):
    need("gcc-ar")
    project.same_optimized_build(*COMPILE, "-flto")
    project.output("gcc-ar", "rcs", "libkernel.a", "kernel.o")
    project.assert_links_and_runs_fast("-O2", "-flto", "-Wall", "-Werror", "libkernel.a")


def test_a_shared_library_exports_the_same_symbols(each_project):
    each_project.write("kernel.c", KERNEL + '__attribute__((visibility("hidden"))) int hidden;\n')
    line = ["-O2", "-fPIC", "-shared", "kernel.c", "-Wl,--no-undefined", "-o"]
    each_project.output(each_project.cc, *line, "native.so")
    each_project.same_optimized_build(*line, "paced.so")
    native, paced = (each_project.output("nm", "-Dj", "--defined-only", name) for name in ("native.so", "paced.so"))
    assert paced == native
    each_project.assert_links_and_runs_fast(each_project.folder / "paced.so")


@pytest.mark.parametrize(
    "flags",
    [
        "-std=c89 -pedantic-errors",
        "-std=c99 -pedantic-errors -fwrapv -fno-strict-aliasing -funsigned-char",
        "-std=c2x -pedantic-errors -fPIC -fvisibility=hidden -fstack-protector-strong -fno-plt -pipe",
    ],
)
def test_dialects(each_project, flags):
    each_project.same_optimized_build(*COMPILE, *flags.split())
    each_project.assert_links_and_runs_fast("kernel.o")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-fsanitize=undefined kernel.c", "sanitizer"),
        ("--coverage kernel.c", "instruments"),
        ("-fprofile-generate kernel.c", "instruments"),
        ("kernel.h", "header"),
        ("empty.s", "assembly"),
        ("-x c++ kernel.c", "C++"),
    ],
)
def test_passing_through_gives_a_reason(project, line, cause):
    if "c++" in line:
        need("g++")
    project.write("empty.s", "")
    [region] = project.same_build("-O2", "-c", *line.split()).regions
    assert region["status"] == "kept" and cause in region["reason"]


def test_a_header_that_gcc_finds_precompiled_is_not_read_anew(project):
    project.output(project.cc, "-O2", "kernel.h")
    project.write("kernel.h", HEADER.replace("300", "301"))
    native, paced = project.native(*COMPILE), project.traced(*COMPILE)
    assert paced.files == native.files and "precompiled" in paced.regions[0]["reason"]


def test_nested_and_quoted_response_files(each_project):
    each_project.write("outer.rsp", "-O2 '@in ner.rsp' -c\r\n")
    each_project.write("in ner.rsp", 'kernel.c -o "my \\"k\\".o"')
    each_project.same_optimized_build("@outer.rsp")
    each_project.assert_links_and_runs_fast('my "k".o')


def test_pace_off_gives_the_native_object(project):
    assert project.native(*COMPILE).files == project.pace(*COMPILE, "--pace-off").files


def test_files_as_people_save_them(each_project):
    name = os.fsdecode(b"caf\xe9 1.c")
    text = KERNEL.encode() + b'/* \xe9 */ const char *a = "\xe9\xff", *b = TEXT, *c = __FILE__;\n'
    each_project.write("elsewhere/real.c", b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    (each_project.folder / name).symlink_to("elsewhere/real.c")
    result = each_project.same_optimized_build("-O2", "-c", name, os.fsdecode(b'-DTEXT="\xfe"'), "-o", "k.o", "-MD")
    assert all(string in result.files["k.o"] for string in (b"\xe9\xff\0", b"\xfe\0", b"caf\xe9 1.c\0"))
    assert result.regions[0]["file"] == name
    each_project.assert_links_and_runs_fast("k.o")


@pytest.mark.parametrize(
    "body",
    [
        "{" * 2000 + "x[i] += 1;" + "}" * 2000,
        "x[i] = " + "(" * 2000 + "1" + ")" * 2000 + ";",
        f"x[i] = 1{'+y' * 4000};",
    ],
    ids=["blocks", "parentheses", "sum"],
)
def test_extreme_code_is_handed_over(project, body):
    loops = "for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)"
    project.write("deep.c", f"void f(int n, int y, int *x) {{ {loops} {body} }}\n")
    assert project.same_build("-O2", "-c", "deep.c").status == 0


def test_launcher_form(each_project):
    result = each_project.traced(*COMPILE, command=[PACE_CC, "--pace-report", PACE_CC, each_project.cc], PACE_CC="no")
    assert re.fullmatch(rb"kernel\.c:\d+:\d+: remark: nest \S+ optimized.*\nkernel\.c:1:1: note: .*\n", result.stderr)
    each_project.assert_links_and_runs_fast("kernel.o")


def test_parallel_links_openmp_and_leaves_the_users_pragmas_disabled(each_project):
    require(each_project.cc, ("-fopenmp",), each_project.root)
    each_project.write("kernel.h", HEADER + "#ifdef _OPENMP\n#error\n#endif\n")
    each_project.write("asks.c", "int omp_get_max_threads(void);\nint asks(void) { return omp_get_max_threads(); }\n")
    result = each_project.traced("-O2", "--pace-parallel", "kernel.c", "main.c", "asks.c")
    assert result.status == 0 and result.optimized, result.stderr
    each_project.assert_runs_fast("a.out")
