"""Programs with unusual habits do the same under `pace run` as without it."""

from pathlib import Path

import pytest

from benchmarks.sharing import shared
from benchmarks.tools import pace_command
from tests import harness
from tests.runtime.share.support import CORES, crowd, needs_two_cores

pytestmark = needs_two_cores
HERE = Path(__file__).parent
ONCE, TWICE = "1004950", "2004950"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits")
    harness.execute([harness.compiler("gcc"), "-O2", HERE / "habits.c", "-o", folder / "habits", "-lm"])
    for family in ("gcc", "clang"):
        for name, flags in ((family, []), (f"eager-{family}", ["-DEAGER"])):
            command = [harness.compiler(family), "-O2", "-fopenmp", "-shared", "-fPIC", *flags, HERE / "plugin.c"]
            harness.execute([*command, "-o", folder / name])
    return folder


@pytest.mark.parametrize(
    ("habit", "plugins", "lines"),
    [
        ("runtimes", "clang gcc", [ONCE, ONCE, TWICE, TWICE]),
        ("runtimes", "eager-gcc eager-clang", [ONCE, ONCE, TWICE, TWICE]),
        ("reload", "gcc", [ONCE, ONCE]),
        ("weak", "gcc", ["ran"]),
        ("stack", "gcc", [ONCE]),
        ("fork", "gcc", [ONCE]),
        ("flags", "gcc", ["0"]),
        ("late", "gcc clang", ["2"]),
        ("pthread_exit", "gcc", [ONCE]),
        ("spawn", "gcc", ["2", "2", "2"]),
        ("child", "gcc", ["1", "1"]),
        ("attribute", "gcc", list(map(str, CORES))),
    ],
)
def test_a_job_does_what_the_plain_program_does(start, built, habit, plugins, lines):
    command = [built / "habits", habit, *(built / name for name in plugins.split())]
    crowd(start)
    for job in (start(*command), start(*shared(), *command)):
        assert (job.communicate(timeout=100)[0].split(), job.returncode) == (lines, 0)


def test_the_thread_sanitizer_has_nothing_to_report(start, tmp_path):
    (tmp_path / "a.c").write_text("""#include <unistd.h>
        int main(void) {
            for (int turn = 0; turn < 20; turn++) {
                #pragma omp parallel
                usleep(1);
                usleep(10000 + write(1, "", 0));
            }
        }""")
    harness.execute([harness.compiler("gcc"), "-fopenmp", "-fsanitize=thread", tmp_path / "a.c", "-o", tmp_path / "a"])
    if start(tmp_path / "a").wait():
        pytest.skip("ThreadSanitizer does not run on this kernel")
    assert start(*shared(), tmp_path / "a").wait(100) == 0


def test_the_profiler_takes_each_lock_in_its_own_runtime(start, built):
    job = start(pace_command("pace"), "profile", "--", built / "habits", "runtimes", built / "clang", built / "gcc")
    assert job.communicate(timeout=100)[0].split() == [ONCE, ONCE, TWICE, TWICE]
