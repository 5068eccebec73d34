"""These tests try dialects and instruction sets on nests that need packing, masks, narrow types and row pointers."""

import platform
import re

import pytest

from tests.driver.support import Project, need
from tests.harness import compiler, require, trace_counts

PROGRAM = """\
int printf(const char *, ...);
#define N 67
double a[N * N], b[N * N], c[N * N];
float cells[N][N], *rows[N], highest[N];
char text[N * N];
long totals[N];

void multiply(int n, const double *a, const double *b, double *c)
{
    int i, j, k;
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++)
            for (k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void raise_to(int n, float **rows, float *highest)
{
    int i, j;
    for (j = 0; j < n; j++)
        for (i = 0; i < n; i++)
            if (rows[i][j] > highest[j])
                highest[j] = rows[i][j];
}

void add_bytes(unsigned long n, const char *text, long *totals)
{
    unsigned long i, j;
    for (j = 0; j < n; j++)
        for (i = 0; i < n; i++)
            totals[j] += text[i * n + j];
}

int main(void)
{
    int i = 0;
    do {
        a[i] = 1.0 / (i + 1), b[i] = i % 7 - 0.3, text[i] = (char)(i * 37);
        (rows[i / N] = cells[i / N])[i % N] = (float)(i * 31 % 101);
    } while (++i < N * N);
    multiply(N, a, b, c), raise_to(N, rows, highest), add_bytes(N, text, totals);
    do printf("%.17g %g %ld\\n", c[i - 1], highest[i % N], totals[i % N]); while (--i);
    return 0;
}
"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 compiler")


def assert_same_and_fast(project, flags, runner=(), options=()):
    project.write("all.c", PROGRAM)
    line = ["-O2", "-ffp-contract=off", *flags.split(), "all.c"]
    project.output(project.cc, *line, "-o", "native")
    built = project.traced(*line, "-o", "paced", *options)
    assert (built.status, built.stderr) == (0, b"")
    result = project.execute(*runner, "./paced")
    assert result.stdout.decode() == project.output(*runner, "./native")
    fast, original = trace_counts(result.stderr.decode())
    # The loop of main that fills the arrays may run in masked lanes.
    fast, original = ([name.partition(".")[0] for name in names if "main." not in name] for names in (fast, original))
    assert sorted(fast) == ["add_bytes", "multiply", "raise_to"] and not original


@pytest.mark.parametrize(("family", "flags"), [("gcc", "-funsigned-char -g"), ("clang", "-fwrapv")])
def test_strict_c89_builds_and_its_generated_c_passes_every_standard(tmp_path, family, flags):
    project, strict = Project(tmp_path, compiler(family)), "-pedantic-errors -Wall -Wextra -Werror"
    assert_same_and_fast(project, f"-std=c89 {strict} {flags}", options=["--pace-emit=out.c"])
    for other in ("gcc", "clang"):
        for standard in ("c89", "c99", "c11", "c17", "c2x"):
            project.output(compiler(other), f"-std={standard}", *strict.split(), "-fsyntax-only", "out.c")


@on_x86
def test_the_x87_is_left_alone(project):
    [region] = project.same_build("-O2", "-c", "kernel.c", "-m32").regions
    assert "excess precision" in region["reason"]


@on_x86
def test_32_bits(each_project):
    require(each_project.cc, ("-m32",), each_project.root)
    assert_same_and_fast(each_project, "-m32 -msse2 -mfpmath=sse")


@on_x86
def test_a_processor_without_the_wide_instructions_runs_the_program(project):
    need("qemu-x86_64")
    line = ["-O2", "kernel.c", "main.c"]
    project.output(project.cc, *line, "-o", "native")
    assert project.traced(*line, "-o", "paced").optimized
    assert project.output("qemu-x86_64", "-cpu", "qemu64", "./paced") == project.output("./native")


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_aarch64_takes_the_vector_path(tmp_path, family):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    cc, flags = ("aarch64-linux-gnu-gcc", "") if family == "gcc" else (compiler(family), "--target=aarch64-linux-gnu")
    project = Project(tmp_path, cc)
    assert_same_and_fast(project, f"{flags} -static", ["qemu-aarch64"])
    listing = project.output("aarch64-linux-gnu-objdump", "-d", "paced")
    kernels = re.findall(r"<pace_multiply\w*kernel[\w.]*>:\n(.*?)\n\n", listing, re.DOTALL)
    assert re.search(r"fmul\s+v\d+\.2d", "".join(kernels))
