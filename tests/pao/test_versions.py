"""A nest gets versions for small and thin shapes, and the dispatcher picks one from the sizes."""

import re
import shutil

import pytest

from benchmarks.tools import pace_command
from pace.compiler.file import optimize
from pace.machine.model import Machine
from pace.pao.versions import Comparison
from pace.plan.parse import parse_plan
from pace.runtime.profile.probes import FOLDER_VARIABLE, read_probes
from pace.toolchain.target import Target
from tests import harness
from tests.kernels import require_isa
from tests.optimizing import PRODUCT, SCALE, WAVE, candidates, function, job_for, planned

KERNEL = """void product(int m, int n, int p, const double *a, const double *b, double *c) {
    for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int k = 0; k < p; k++)
        c[i * n + j] += a[i * p + k] * b[k * n + j];
}
"""
MAIN = r"""#include <stdio.h>
#include <stdlib.h>
void product(int, int, int, const double *, const double *, double *);
int main(int count, char **words) {
    int m = atoi(words[1]), n = atoi(words[2]), p = atoi(words[3]), size = m * p + p * n + m * n;
    double *all = malloc(size * sizeof *all);
    unsigned long long hash = 0;
    for (int at = 0; at < size; at++) all[at] = 1.0 / (at % 97 + 3);
    product(m, n, p, all, all + m * p, all + m * p + p * n);
    for (size_t at = 0; at < size * sizeof *all; at++) hash = hash * 31 + ((unsigned char *)all)[at];
    return printf("%llx\n", hash) < count;
}
"""


class Product:
    """This is the product, built natively and with probes under one plan."""

    def __init__(self, folder, section, flags=("-O2",)):
        self.folder, cc = folder, harness.compiler("gcc")
        for name, text in (("kernel.c", KERNEL), ("main.c", MAIN)):
            (folder / name).write_text(text)
        (folder / "plan").write_text(f"pace-plan 1\nnest {candidates(KERNEL)[0].name} {{\n{section}\n}}\n")
        sources = (*flags, folder / "kernel.c", folder / "main.c")
        harness.execute([cc, *sources, "-o", folder / "native"])
        own = ("--pace-strict", "--pace-profile", "--pace-model=analytic", f"--pace-plan={folder / 'plan'}")
        assert not harness.execute([pace_command("pace-cc"), cc, *own, *sources, "-o", folder / "paced"]).stderr

    def version_at(self, *shape, emulator=()):
        """Returns the name of the version that runs, or "" for the original nest. Its bits must be the native ones."""
        shutil.rmtree(probes := self.folder / "probes", ignore_errors=True)
        probes.mkdir()
        paced = harness.execute([*emulator, self.folder / "paced", *shape], **{FOLDER_VARIABLE: str(probes)})
        assert paced.stdout == harness.execute([self.folder / "native", *shape]).stdout
        (row,) = [row for nest in read_probes(str(probes)) if nest.facts["function"] == "product" for row in nest.rows]
        return row.version


def test_the_original_is_tested_first_and_then_each_version_in_its_order(tmp_path):
    product = Product(
        tmp_path,
        """set isa = generic; vectorize S1: j
        version narrow { when j < 4 and i >= 8; when j * k < 10; unroll S1: i=4 }
        version original { when i * j * k < 50; when i < 2 }
        version shallow { when k < 3; interchange S1: k, j }""",
    )
    expected = {
        (7, 7, 1): "",
        (1, 50, 50): "",
        (5, 10, 1): "shallow",
        (8, 3, 9): "narrow",
        (7, 3, 9): "default",
        (8, 4, 9): "default",
        (7, 9, 1): "narrow",
        (9, 9, 2): "shallow",
    }
    assert {shape: product.version_at(*shape) for shape in expected} == expected


def test_without_a_plan_tiny_thin_and_large_products_take_different_paths(tmp_path):
    require_isa("avx2")
    product = Product(tmp_path, "set isa = avx2")
    assert (product.version_at(2, 2, 1), product.version_at(600, 600, 600)) == ("", "default")
    assert product.version_at(1000, 1, 1000) not in ("", "default")
    assert product.version_at(12, 12, 12)


def test_no_version_runs_on_a_cpu_that_lacks_its_instructions(tmp_path):
    require_isa("sse2")
    qemu = shutil.which("qemu-x86_64") or pytest.skip("qemu-user is not installed")
    product = Product(
        tmp_path,
        """set isa = avx2; vectorize S1: j
        version wide { when k < 3; set isa = avx512; vectorize S1: j }
        version plain { when j < 4; set isa = sse2; unroll S1: i=2 }""",
    )
    for cpu, expected in (("Haswell", ["default", "plain", "default"]), ("Nehalem", ["", "plain", ""])):
        shapes = ((9, 19, 2), (9, 3, 9), (9, 19, 9))
        assert [product.version_at(*shape, emulator=(qemu, "-cpu", cpu)) for shape in shapes] == expected


def test_a_cpu_that_lacks_the_portable_version_too_runs_the_original(tmp_path):
    require_isa("sse2")
    qemu = shutil.which("qemu-x86_64") or pytest.skip("qemu-user is not installed")
    plain = "version plain { when j < 4; set isa = sse2; unroll S1: i=2 }"
    product = Product(tmp_path, f"set isa = avx512; interchange S1: i, k, j; vectorize S1: j\n{plain}")
    for cpu, expected in (("Haswell", "avx2"), ("Nehalem", "")):
        assert product.version_at(90, 90, 90, emulator=(qemu, "-cpu", cpu)) == expected


def test_the_printed_versions_replay():
    searched = optimize(job_for(KERNEL, "pace-plan 1\nset isa = avx2\n"))
    replayed = optimize(job_for(KERNEL, searched.plan))
    assert "version original" in searched.plan and "version thin_j" in searched.plan
    assert (replayed.text, replayed.warnings) == (searched.text, ())
    assert parse_plan(replayed.plan, "replayed") == parse_plan(searched.plan, "searched")


def test_directives_alone_keep_the_original_for_tiny_shapes_and_get_no_other_version():
    plan = planned(PRODUCT, "vectorize S1: j").plan
    assert "when i * j * k < " in plan and plan.count("version ") == 1


@pytest.mark.parametrize(
    ("nest", "version", "warning"),
    [
        (SCALE, "when q < 4; when j < 4; unroll S1: i=2", "refused 'when q < 4': the nest has no loop q"),
        (SCALE, "unroll S1: i=2", "refused 'version v': it has no condition"),
        (SCALE, "when j < 4", "refused 'version v': it has no directive that can be followed"),
        (WAVE, "when j < 4; interchange S1: j, i", "it would break the flow dependence"),
    ],
)
def test_what_cannot_be_followed_is_dropped_with_a_warning(nest, version, warning):
    result = planned(nest, f"unroll S1: j=2\nversion v {{ {version} }}")
    assert result.remarks[0].status == "optimized"
    assert result.warnings[0].startswith("test.plan:4:") and warning in result.warnings[0]


def test_a_nest_of_constant_size_that_cannot_repay_the_guard_is_kept():
    nest = "for (int i = 0; i < 2; i++) for (int j = 0; j < 4; j++) a[i][j] += b[j][i] * c[i][j];"
    assert optimize(job_for(function(nest))).remarks[0].status == "kept"


def default_runs_at(text, **extents):
    """A plan's conditions are Python expressions too."""
    outcome = optimize(job_for(text, "pace-plan 1\nset isa = avx512\n", target=Target(vectorizes=True)))
    assert outcome.remarks[0].status == "optimized"
    return not any(eval(condition, extents) for condition in re.findall(r"when (.*)", outcome.plan))


def test_time_tiles_run_for_any_number_of_steps_once_the_data_leaves_the_caches():
    text = """void f(int steps, int n, double *a, double *b) { for (int t = 0; t < steps; t++) {
        for (int x = 1; x < n - 1; x++) b[x] = (a[x - 1] + a[x] + a[x + 1]) * 0.25;
        for (int x = 1; x < n - 1; x++) a[x] = (b[x - 1] + b[x] + b[x + 1]) * 0.25; } }"""
    assert all(default_runs_at(text, t=steps, x=2_000_000) for steps in (20, 300, 100_000))


def test_a_transpose_in_place_waits_for_sizes_at_which_it_saves_memory_time():
    text = """void f(int n, float *a) { for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) {
        float old = a[i * n + j]; a[i * n + j] = a[j * n + i]; a[j * n + i] = old; } }"""
    assert [default_runs_at(text, i=side, j=side) for side in (100, 5000)] == [False, True]


def test_a_version_that_gains_only_at_huge_sizes_does_not_run_at_small_ones(monkeypatch):
    def times(self, point, others, scale, *, is_decided):
        return (1.0, 0.5 if point.growth >= 1 else 3.0, *[9.0] * len(others))

    monkeypatch.setattr(Comparison, "_biased", times)
    assert [default_runs_at(KERNEL, i=side, j=side, k=side) for side in (20, 2000)] == [False, True]


def test_a_stencil_that_nearly_fills_the_second_cache_gets_no_time_tiles():
    def runs(share):
        side = int((Machine().caches[1].capacity_bytes * share / 16) ** 0.5)
        sweep = "for (int y = 1; y < N - 1; y++) for (int x = 1; x < N - 1; x++) {}[y][x] = 0.2 * ({});"
        around = "{0}[y][x] + {0}[y][x - 1] + {0}[y][x + 1] + {0}[y - 1][x] + {0}[y + 1][x]"
        body = sweep.format("b", around.format("a")) + sweep.format("a", around.format("b"))
        text = f"void f(double a[N][N], double b[N][N]) {{ for (int t = 0; t < 100; t++) {{ {body} }} }}"
        job = job_for(
            text.replace("N", str(side)), target=Target(vectorizes=True, features=frozenset({"sse2", "avx", "avx2"}))
        )
        return optimize(job).remarks[0].status

    assert [runs(0.9), runs(100)] == ["kept", "optimized"]
