"""These tests count the iterations of loops, and learn from the counts."""

import shutil
import subprocess
from math import log10
from pathlib import Path

import pytest

from pace.learn import corpus
from pace.learn.corpus.kernel import Problem, between, write
from pace.learn.corpus.suite import SUITE
from pace.learn.train.counting import count_kernel, count_program
from pace.learn.train.trips import LoopCount, count_loops, evaluate_trips, fit_trips, programs
from pace.toolchain.processes import StepFailed
from tests.harness import compiler

SHAPES = """
int main(int argc, char **argv) {
    int n = 4 + argc, sum = 0, k = n;
    for (int i = 0; i < 9; i++)
        for (int j = 0; j < n; j++) sum++;
    while(k--)sum++;
    for (;;) if (++k == 2) break;
    if (n < 0) for (k = 0; k < n; k++) sum++; else sum = 0;
#pragma GCC unroll 2
    for (k = 0; sum++, k < 2 * n; k++) continue;
    for (k = n; k < 0; k++) {}
    return sum != 11;
}
"""


def native(family="gcc"):
    return [shutil.which(compiler(family))]


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_each_loop_that_is_reached_and_not_bounded_is_counted(tmp_path, family):
    (tmp_path / "a b.c").write_text(SHAPES)
    counted = count_program(str(tmp_path / "a b.c"), native(family), str(tmp_path))
    assert [trips for _, trips in counted] == [5, 5, 3, 10, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sparse_product", lambda n, k: [n, k]),
        ("forward_substitution", lambda n: [n, (n - 1) / 2]),
        ("standardize", lambda rows, columns: [columns, rows, rows, rows]),
    ],
)
def test_kernels_are_counted_at_two_sizes(tmp_path, name, expected):
    kernel = next(one for one in SUITE if one.name == name)
    counts = count_loops(name, native(), str(tmp_path))
    assert [count.trips for count in counts] == expected(*kernel.sizes[1]) + expected(*kernel.sizes[2])
    assert {count.family for count in counts} == {kernel.family} and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "trips"),
    [
        ("int m = 0; for (int i = 0; i < n; i++) m += 2; while (m--) {}", 12),
        ("for (int i = 0; i < n; i++) a[i] += i; for (int i = 0; i < a[n - 1]; i++) {}", 8),
    ],
)
def test_a_body_that_decides_a_count_is_run(tmp_path, code, trips):
    (tmp_path / "k.c").write_text(f"void kernel(int n, int *a) {{ {code} }}")
    problem = Problem(0, [6, write(6, of="i4", fill=between(3, 3))])
    assert [one for _, one in count_kernel(str(tmp_path / "k.c"), [problem], native(), str(tmp_path))] == [6, trips]


def test_whole_programs_have_short_and_long_loops(tmp_path):
    trips = [count.trips for count in count_loops("words.c", native(), str(tmp_path))]
    assert min(trips) < 2 and max(trips) > 5000 and "words.c" in programs()


def test_the_programs_draw_no_warning():
    sources = list(Path(corpus.__file__).with_name("programs").glob("*.c"))
    subprocess.run([*native(), "-fsyntax-only", "-Wall", "-Wextra", "-Werror", *sources], check=True)


@pytest.mark.parametrize(("text", "message"), [("int main(void) { return 3; }", "running"), ("int x;", "building")])
def test_failures_name_the_step(tmp_path, text, message):
    (tmp_path / "p.c").write_text(text)
    with pytest.raises(StepFailed, match=f"{message} p.c failed"):
        count_program(str(tmp_path / "p.c"), native(), str(tmp_path))


def test_a_missing_compiler_or_folder_is_a_failed_step(tmp_path):
    for command, folder in (([str(tmp_path / "cc")], tmp_path), (native(), tmp_path / "gone")):
        with pytest.raises(StepFailed):
            count_loops("words.c", command, str(folder))


def loops(family, features, trips):
    return [LoopCount(family, family, features, trips)] * 20


def test_what_families_share_is_learned():
    counts = [one for name in "abc" for one in loops(name, {"exits": 1}, 0.2) + 2 * loops(name, {}, 1000)]
    model, errors = fit_trips(counts), evaluate_trips(counts)
    assert [model.predict(one) for one in ({"exits": 1}, {})] == pytest.approx([0, 3], abs=0.05)
    assert errors["learned"] < 0.05 < errors["random"]
    assert (errors["analytical"], errors["fixed"]) == pytest.approx((4 / 3, 1))


def test_a_family_is_evaluated_without_its_own_loops():
    errors = evaluate_trips(loops("a", {"exits": 1}, 1) + loops("b", {}, 1000))
    assert errors == pytest.approx({"learned": 3, "analytical": 1.5, "fixed": 3, "random": 3})


def test_too_little_data():
    assert fit_trips([]).predict({}) == log10(100)
    assert evaluate_trips([]) == evaluate_trips(loops("a", {}, 5)) == {}
