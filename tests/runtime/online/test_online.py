"""`--pace-online`: whatever the search tries, the bits stay the same."""

import re
from pathlib import Path

import pytest

from pace.runtime.embed import hidden_function
from tests import harness
from tests.optimizing import (
    PARAMETERS,
    PRODUCT,
    ROW_SUMS,
    SCALE,
    SWEEPS,
    function,
    job_for,
    optimize,
    planned,
    section,
)

HERE = Path(__file__).parent
TIME_TILES = "fuse S1(t, i, j) S2(t, i, j); skew S1 S2: i=2*t; shift S2: i=1; tile S1: t=4, i=6, j=16"
PACKED = """tile S1: i=16, k=8, j=32; interchange S1: i, j, k; tile S1: i=4, j=2; unroll S1: i=4; vectorize S1: j
    pack S1: i inside k/8; pack S1: j inside j/32"""
#: Distance (8, -1): legal in tiles of up to 8 rows, and in no larger ones.
FAR_WAVE = "for (int i = 8; i < n; i++) for (int j = 0; j < m - 1; j++) a[i][j] += a[i - 8][j + 1] * 0.4;"
#: Each nest, its directives, the tiles that must be resizable, and whether long calls are cut into stretches.
SERIAL = [
    (SCALE, "tile S1: i=4, j=16; vectorize S1: j", ["i/4", "j/16"], False),
    (PRODUCT, PACKED, ["i/16", "k/8", "j/32"], False),
    (SWEEPS, f"{TIME_TILES}; distribute S1 | S2: i; vectorize S1: j", ["t/4", "i/6", "j/16"], True),
    (FAR_WAVE, "tile S1: i=8, j=16", ["j/16"], False),
    (ROW_SUMS, "tile S2: j=8", ["j/8"], False),
]
THREADED = [
    (PRODUCT, f"{PACKED}; parallel S1: j/32", ["i/16", "k/8", "j/32"], False),
    (SWEEPS, f"{TIME_TILES}; skew S1 S2: i/6=t/4; interchange S1: i/6, t/4; parallel S1: t/4", ["j/16"], True),
]


def program_of(cases):
    """Under a clock that makes the search wander."""
    calls = "".join(f"try(case{number}, {270 if steps else 29}, call);" for number, (*_, steps) in enumerate(cases))
    return f"""#include "{HERE.parents[1] / "traps/trap.h"}"
        #include "{HERE.parent / "clock.h"}"
        {"".join(f"KERNEL {function(nest, f'case{number}')}" for number, (nest, *_) in enumerate(cases))}
        static long long restless(void) {{
            static unsigned long long state, readings;
            state = state * 6364136223846793005ULL + 1442695040888963407ULL;
            return (30000000 + (state >> 40)) * (1 + 40 * (++readings / 150 % 2));
        }}
        static void try(void kernel({PARAMETERS}), int p, int call) {{
            double *all = doubles(242 * 80), (*row)[80] = (void *)all;
            int n = call % 4 ? 37 : 9, m = call % 4 ? 53 : 70;
            kernel(n, m, call % 4 ? p : 5, row, row + 80, row + 160, row[240], row[241]);
            show("", all, 242 * 80 * sizeof *all);
            free(all);
        }}
        int main(void) {{ tick = restless; for (int call = 0; call < 80; call++) {{ {calls} }} }}
    """


@pytest.mark.parametrize(
    ("family", "cases", "options"),
    [("gcc", SERIAL, ()), ("gcc", THREADED, ("--pace-parallel",)), ("clang", THREADED[:1], ("--pace-parallel",))],
    ids=["serial", "threads", "clang"],
)
def test_every_choice_gives_the_same_bits(tmp_path, monkeypatch, family, cases, options):
    cc, flags = harness.compiler(family), ("-O2", *["-fopenmp"] * bool(options))
    harness.require(cc, flags, tmp_path)
    on = "set optimize = on; set isa = generic;"
    sections = (section(nest, f"{on} {said}", f"case{n}") for n, (nest, said, *_) in enumerate(cases))
    (tmp_path / "test.plan").write_text("pace-plan 1\nset optimize = off\n" + "".join(sections))
    options = ("--pace-eager", "--pace-online", f"--pace-plan={tmp_path / 'test.plan'}", *options)
    for name, value in {
        "OMP_NUM_THREADS": "3",
        "OMP_WAIT_POLICY": "passive",
        "PACE_HOME": str(tmp_path / "store"),
    }.items():
        monkeypatch.setenv(name, value)
    result = harness.compare(program_of(cases), tmp_path, cc, flags, options)
    assert result.pace.output == result.native.output != ""
    log = harness.execute([tmp_path / "paced"], PACE_ONLINE="log", PACE_HOME=str(tmp_path / "empty")).stderr
    for number, (_, said, tiles, _) in enumerate(cases):
        (region,) = result.optimized(f"case{number}")
        assert len(region["transforms"]) == len(re.split("[;\n]", said))
        assert result.pace.fast[region["nest"]] > 20
        lines = "".join(re.findall(rf"pace: {region['nest']} .*\n", log))
        # A search that has settled has tried each tile both larger and smaller.
        assert "settles" in lines and all(f" {tile}=" in lines for tile in tiles)
    if family == "gcc":
        assert harness.run_sanitized(result.emitted, cc, flags).output == result.native.output


def code_of(nest, directives):
    (remark,) = planned(nest, f"set isa = generic; {directives}", online=True, parallel=True, eager=True).remarks
    assert remark.status == "optimized", remark.reason
    return remark.code


@pytest.mark.parametrize(("nest", "directives", "tiles", "has_steps"), SERIAL + THREADED)
def test_just_the_tiles_that_are_legal_at_all_sizes_are_resizable(nest, directives, tiles, has_steps):
    code = code_of(nest, directives)
    assert re.findall(r'\{"(\w+/\d+)", pace_rt_\w+, \d+, \d+, \d+, \d+, 1,', code) == tiles
    assert ("pace_rt_stretch" in code) == has_steps


def test_tiles_that_cannot_be_resized_get_versions_of_the_sizes_that_are_legal():
    versions = re.search(r"_tuner = \{(\".*\")", code_of(FAR_WAVE, "tile S1: i=8, j=16"))[1]
    assert re.findall(r"tile S1: i=(\d+)", versions) == ["8", "4"]


@pytest.mark.parametrize(
    "nest",
    [
        "for (int t = 0; t < p; t++) for (int i = t; i < n; i++) for (int j = 0; j < m; j++) a[i][j] += b[j][i];",
        "for (int t = 0; t < p; t++) for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] += b[t][j];",
    ],
)
def test_a_loop_whose_steps_differ_is_not_cut_into_stretches(nest):
    assert "pace_rt_start" in code_of(nest, "vectorize S1: j")


def test_an_ordinary_build_has_none_of_the_runtime():
    assert "pace_rt_" not in planned(SCALE, "tile S1: i=4, j=16").text


def test_a_static_function_that_hides_the_library_keeps_the_runtime_out():
    outcome = optimize(job_for(f"static int remove(int x) {{ return x; }}\n{function(SCALE)}", online=True, eager=True))
    assert "static 'remove' hides" in outcome.warnings[0]
    assert "pace_rt_" not in outcome.text


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("static double *first = 0, *free;", "free"),
        ("static struct { int n; } calloc;", "calloc"),
        ("static char *(*strstr)(void);", "strstr"),
        ("static void f(int abs) { free(0); } void free(void *);", ""),
    ],
)
def test_a_static_also_hides_what_a_built_in_calls(text, name):
    assert hidden_function(text) == name


def test_a_library_with_both_runtimes_links_plainly_exports_nothing_new_and_can_be_closed(project):
    root, cc = project.root, project.cc
    (root / "k.c").write_text(
        "void k(int n, double *a, const double *b) { int i, j;\n"
        "for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i * n + j] += b[j * n + i]; }\n"
    )
    (root / "main.c").write_text(
        """#include <dlfcn.h>
        #include <unistd.h>
        static double a[40000], b[40000];
        int main(int argc, char **argv) {
            void *library = dlopen(argv[1], RTLD_NOW);
            b[1] = 2;
            ((void (*)(int, double *, double *))dlsym(library, "k"))(200, a, b);
            return dlclose(library) || fork() < 0 || a[200] != 2;
        }"""
    )
    options = ["--pace-strict", "--pace-eager", "--pace-online", "--pace-profile", "-std=c89", "-pedantic-errors"]
    harness.execute(
        [harness.pace_command("pace-cc"), cc, *options, "-O2", "-fPIC", "-c", root / "k.c", "-o", root / "k.o"]
    )
    harness.execute([cc, "-shared", "-Wl,-z,defs", root / "k.o", "-o", root / "k.so"])
    assert harness.execute(["nm", "-g", "--defined-only", root / "k.o"]).stdout.split()[2:] == ["k"]
    harness.execute([cc, root / "main.c", "-o", root / "main", "-ldl"])
    harness.execute([root / "main", root / "k.so"], PACE_HOME=str(root), PACE_PROFILE_FOLDER=str(root))
    assert len(list(root.glob("*.probes"))) == len(list(root.glob("online/*.v1"))) == 1
