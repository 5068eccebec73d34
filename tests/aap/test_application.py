"""These tests run the user's own build with an application's plan, before and after edits."""

import os

from tests.aap.support import PACE, columns
from tests.driver.support import PACE_CC, Project
from tests.harness import compiler, trace_counts

FILES = {
    "lib/op.h": "#define FACTOR 3\n",
    "lib/op.c": '#include "op.h"\ndouble op(double x) { return x * FACTOR; }\n',
    "kernel.c": "double op(double);\n" + columns(value="op(a[i * n + j])"),
    "main.c": """int printf(const char *, ...); void f(int, const double *, double *);
        static double a[300 * 300], s[300];
        int main(void) { for (int i = 0; i < 300 * 300; i++) a[i] = 1.0 / (i + 1);
            f(300, a, s); printf("%a %a\\n", s[0], s[199]); }""",
}
MAKEFILE = "app: main.o kernel.o lib/op.o\n\t$(CC) $(CFLAGS) -o $@ $^\n-include *.d lib/*.d\n"


class Build:
    """A build is a project with a Makefile, and a plan from `pace partition`."""

    def __init__(self, root, family, files, flags, *options):
        self.project, self.flags = Project(root, compiler(family)), flags
        self.sources = [name for name in files if name.endswith(".c")]
        for name, text in (files | {"Makefile": MAKEFILE}).items():
            self.project.write(name, text)
        self.project.remove(
            self.project.pace(*flags.split(), "-c", *self.sources, "--pace-off", f"--pace-record={root}/db.json")
        )
        self.project.output(PACE, "partition", root / "db.json", "-o", "app.plan", "--jobs=1", *options)

    def make(self):
        settings = {
            "PACE_CC": self.project.cc,
            "PACE_FLAGS": "--pace-plan=app.plan --pace-strict --pace-trace --pace-eager",
        }
        return self.project.execute("make", "-s", f"CC={PACE_CC}", f"CFLAGS={self.flags}", **settings)

    def edit(self, name, old, new):
        """Makes the file the only one that is newer than the objects."""
        for path in self.project.folder.rglob("*"):
            os.utime(path, (1e9, 1e9))
        self.project.write(name, (self.project.folder / name).read_text().replace(old, new))

    def path_taken(self, program="./app", *more):
        """Asserts that the program prints what the native compiler's does."""
        self.project.output(
            self.project.cc, *self.flags.split(), *self.sources, *more, "-o", self.project.root / "native"
        )
        result = self.project.execute(program)
        assert (result.status, result.stdout.decode()) == (0, self.project.output(self.project.root / "native"))
        fast = trace_counts(result.stderr.decode())[0]
        return "fast" if any(not nest.startswith("main.") for nest in fast) else "original"


def test_link_time_optimization_keeps_the_fast_path(tmp_path):
    build = Build(tmp_path, "gcc", FILES, "-O2 -flto -Wall -Werror")
    assert build.make()[:3] == (0, b"", b"") and build.path_taken() == "fast"


def test_edits_reach_the_nest_through_the_dependency_file(tmp_path):
    build = Build(tmp_path, "clang", FILES, "-O2 -MMD -g -ffp-contract=off")
    assert build.make()[:3] == (0, b"", b"") and build.path_taken() == "fast"
    build.edit("lib/op.h", "3", "5")
    assert build.make()[:3] == (0, b"", b"") and build.path_taken() == "fast"
    build.edit("main.c", "f(300", "f(200")
    assert b"dropped 'assume n = 300" in build.make().stderr and build.path_taken() == "fast"


def test_a_stale_object_takes_the_original_loops(tmp_path):
    build = Build(tmp_path, "gcc", FILES, "-O2")
    assert build.make().status == 0 and build.path_taken() == "fast"

    build.project.write("mock.c", "double __wrap_op(double x) { return -x; }\n")
    mock = ["mock.c", "-Wl,--wrap=op"]
    build.project.output(build.project.cc, "main.o", "kernel.o", "lib/op.o", *mock, "-o", "mocked")
    assert build.path_taken("./mocked", *mock) == "original"

    build.edit("main.c", "f(300", "f(200")
    assert build.make().status == 0 and build.path_taken() == "original"
    build.edit("main.c", "f(200", "f(300")
    (build.project.folder / "main.o").unlink()
    build.edit("lib/op.c", "x *", "x +")
    assert build.make().status == 0 and build.path_taken() == "original"


def test_a_plan_cannot_name_programs_to_run(tmp_path):
    build = Build(tmp_path, "gcc", FILES, "-O2")
    build.edit("app.plan", 'as "lib/op.c" with', 'as "lib/op.c" with "-Btools"')
    assert b"a plan may not give those flags for lib/op.c" in build.make().stderr
    assert build.path_taken() == "original"


TIME_LOOP = {
    "lib/op.c": """void sweep(int n, const double *a, double *b) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 0; j < n; j++) b[i * n + j] = a[i * n + j - n] - a[i * n + j + n] / 3; }""",
    "kernel.c": """void sweep(int, const double *, double *);
        void f(int n, int steps, double *a, double *b) {
            for (int t = 0; t < steps; t++) sweep(n, a, b), sweep(n, b, a); }""",
    "main.c": """int printf(const char *, ...); void f(int, int, double *, double *); static double a[2][90000];
        int main(void) { a[0][45150] = 1; f(300, 9, a[0], a[1]); printf("%a\\n", a[0][45750]); }""",
}


def test_a_time_loop_takes_in_the_sweep_of_another_file(tmp_path):
    build = Build(tmp_path, "gcc", TIME_LOOP, "-O2")
    assert 'inline sweep from "lib/op.c"' in (build.project.folder / "app.plan").read_text()
    assert build.make().status == 0 and build.path_taken() == "fast"
    assert [nest.partition(".")[0] for nest in trace_counts(build.project.execute("./app").stderr.decode())[0]] == ["f"]


SHARED = {
    "lib/op.c": "double grid[512][512];\n",
    "kernel.c": """const char *walk(double g[][512]) {
        for (int j = 0; j < 512; j++) for (int i = 1; i < 512; i++) { g[i][j] = g[i - 1][j] + j; if (i > j) break; }
        return __func__; }""",
    "main.c": """int printf(const char *, ...); extern double grid[512][512]; const char *walk(double [][512]);
        int main(void) { const char *name = walk(grid); printf("%s %g\\n", name, grid[7][9]); }""",
}


def test_an_array_is_padded_in_every_file_or_in_none(tmp_path):
    build = Build(tmp_path, "gcc", SHARED, "-O2 -MMD", "--whole-program")
    assert build.make()[:3] == (0, b"", b"") and build.path_taken()
    assert "grid__pace_padded_520" in build.project.output("nm", "app")
    build.project.output(build.project.cc, "-c", "main.c", "-o", "native.o")
    assert build.project.execute(build.project.cc, "native.o", "kernel.o", "lib/op.o").status

    build.edit("main.c", "grid[7][9]", "((double *)grid)[7 * 512 + 9]")
    assert build.make().stderr.count(b"layout could be observed") == 3 and build.path_taken()
    assert "padded" not in build.project.output("nm", "app")
