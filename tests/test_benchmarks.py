"""The benchmark harness tells wrong outputs from right ones."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import build, run
from benchmarks.applications import __main__ as applications
from benchmarks.measure import measure
from pace.learn.corpus.kernel import Kernel, Problem, read, write
from pace.learn.corpus.workspace import difference
from tests import harness

ADD = "void kernel(int n, double *y, const double *x) { for (int i = 0; i < n; i++) y[i] += x[i]; }"
PROBLEM = Problem(9, [9, write(9), read(9)])


def kernel(name, source):
    return Kernel(name, source, lambda: PROBLEM, ((), (), ()))


@pytest.fixture
def gcc():
    return build.Contestant("gcc", (harness.compiler("gcc"), "-O1"))


def test_wrong_outputs_are_detected(gcc, tmp_path):
    sources = {
        "reference": ADD,
        "same": ADD,
        "short": ADD.replace("i < n", "i < n - 1"),
        "rounded": ADD.replace("+= x[i]", "+= x[i] + 1e-15"),
    }
    entries = {name: build.entry(kernel(name, source), gcc, tmp_path) for name, source in sources.items()}
    driver = build.driver(kernel("reference", ADD), tmp_path)
    assert set(measure(PROBLEM, driver, entries, 1, calls=3).wrong) == {"short"}
    assert set(measure(PROBLEM, driver, entries, 1, exact=True).wrong) == {"short", "rounded"}


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e-310])
def test_values_that_distort_timings_are_faults(value):
    assert difference(np.array([1, value]), np.array([1, value]), exact=False)


def test_a_build_is_reused_until_its_source_changes(gcc, tmp_path):
    def built_at(source):
        return build.entry(kernel("add", source), gcc, tmp_path).library.stat().st_mtime_ns

    assert built_at(ADD) == built_at(ADD) != built_at(ADD + "\n")


def test_a_run_writes_results_and_a_chart(gcc, tmp_path, capsys):
    names = ["syrk", "kji_tn_2d_float", "spelling_structs", "spelling_row_pointers"]
    options = ["--contestants=gcc,openblas", "--size=tiny", "--repeats=1", "--flags=-O1", f"--build-dir={tmp_path}"]
    assert run.main([*names, *options]) == 0
    assert "geometric mean" in capsys.readouterr().out
    assert [row["kernel"] for row in json.loads((tmp_path / "results.json").read_text())["rows"]] == names
    assert "syrk (tiny)" in "".join(ElementTree.parse(tmp_path / "results.svg").getroot().itertext())


def test_an_unknown_kernel_is_named(capsys):
    with pytest.raises(SystemExit):
        run.main(["no_such*"])
    assert "no kernel matches 'no_such*'" in capsys.readouterr().err


def test_an_application_gives_the_same_output_both_ways(capsys):
    harness.compiler("gcc")
    assert applications.main(["shallow_water", "synthesizer", "--scale=0.01", "--repeats=1"]) == 0
    assert "synthesizer\n" in capsys.readouterr().out
