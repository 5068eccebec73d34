"""These tests generate, size and time kernels."""

import faulthandler
import gzip
import os
import shutil
import subprocess
from itertools import islice
from random import Random

import pytest

from pace.driver.training import TrainingCompiler
from pace.learn.corpus.generator import generated
from pace.learn.corpus.kernel import Kernel, Problem, read, write
from pace.learn.train import measurements, sizing
from pace.learn.train.collect import Task, collect, kernels
from pace.learn.train.dataset import TimedKernel
from pace.learn.train.experiment import BuildConfig
from pace.machine.model import Machine
from pace.toolchain.processes import StepFailed
from tests import harness
from tests.learn.train import synthetic

COMPILER = TrainingCompiler()
COLUMNS = """void kernel(int n, float *sums, const float *a) {
    for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) sums[j] += a[i * n + j];
}"""


def task(name, source, cc=None):
    kernel = Kernel(
        name, source, lambda n: Problem(n * n, [n, write(n, of="f4"), read(n, n, of="f4")]), ((4,), (99,), (500,))
    )
    return Task(
        name, kernel._replace(family="sums"), BuildConfig((cc or shutil.which(harness.compiler("gcc")),), ("-O2",))
    )


def test_generated_kernels_are_clean_c_with_arguments_to_match():
    some = list(map(generated, range(220)))
    text = "".join(kernel.source.replace("kernel(", f"kernel{number}(") for number, kernel in enumerate(some))
    command = [harness.compiler("gcc"), "-Wall", "-Werror", "-fsyntax-only", "-xc", "-"]
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    assert not done.stderr and len({kernel.source for kernel in some}) > 180
    assert all(sizing.arguments_of(kernel, kernel.problem(*kernel.sizes[0])) for kernel in some)
    assert generated(7).source == some[7].source


def test_sizes_straddle_the_caches():
    machine = Machine()
    first, second, last = (cache.capacity_bytes for cache in machine.caches)
    aims = list(sizing.footprints(machine, Random(0)).values())
    for kernel in (generated(1), generated(3), generated(4)):
        found = [sizing.data_bytes(sizing.problem_within(kernel, aim, 1e99)) for aim in aims[2:]]
        assert found[0] < first < found[1] < second < found[2] < min(last, 4 * second) < found[3]
    assert len({kernel.family for kernel in islice(kernels(), 16)}) >= 11


def test_it_times_a_kernel_notes_those_that_it_cannot_and_resumes(tmp_path):
    faulthandler.disable()  # The child would inherit it.
    crash = COLUMNS.replace("{\n", "{ if (n > 50) __builtin_trap();\n", 1)
    waiting = [task("columns", COLUMNS), task("flat", "void kernel(int n, float *s, const float *a) { *s = *a; }")]
    finished = []
    collect(COMPILER, iter([*waiting, task("crash", crash)]), str(tmp_path), harness.SECONDS, finished.append)
    columns, crashed, flat = measurements.load_all(str(tmp_path), pytest.fail)
    assert (flat.excuse, crashed.excuse.startswith("it died of SIG"), len(finished)) == ("it is not one nest", True, 3)
    kernel = TimedKernel(columns)
    assert kernel.is_complete and {option.kind for option in kernel.options} >= {
        "original",
        "schedule",
        "sizes",
        "native",
    }
    assert 0 in kernel.trials[0].admitted and kernel.trials[-1].admitted[1] == 1
    assert kernel.trials[0].features[1]["nest.instances"] < kernel.trials[-1].features[1]["nest.instances"]
    collect(COMPILER, iter(waiting), str(tmp_path), harness.SECONDS, pytest.fail)


def test_a_spent_budget_or_a_broken_compiler_leaves_no_file(tmp_path):
    collect(COMPILER, iter([task("columns", COLUMNS)]), str(tmp_path), 0.05, pytest.fail)
    with pytest.raises(StepFailed, match="columns"):
        collect(
            COMPILER, iter([task("columns", COLUMNS, cc="/bin/false")]), str(tmp_path), harness.SECONDS, pytest.fail
        )
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'timings": 1', b'timings": 2'), (b'"usual": 1', b'"usual": 70'), (b"[0, 6.4e-08]", b"[0, 0]"), (b"20", b"NaN")],
)
def test_a_damaged_file_is_passed_over_and_kept(tmp_path, old, new):
    measurements.save(str(tmp_path), synthetic.timings(1))
    data = gzip.decompress((tmp_path / "k1.gcc.json.gz").read_bytes())
    (tmp_path / "bad.json.gz").write_bytes(gzip.compress(data.replace(old, new)))
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(data)[:99])
    warnings = []
    assert list(measurements.load_all(str(tmp_path), warnings.append)) == [synthetic.timings(1)]
    assert len(warnings) == 2 and len(os.listdir(tmp_path)) == 3
