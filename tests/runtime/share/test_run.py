"""`pace run` and `pace status` with real jobs. The tests wait for states, and assert no time."""

import fcntl
import os
import signal
import time
from functools import cache
from pathlib import Path

import pytest

from benchmarks.sharing import shared
from benchmarks.tools import pace_command
from pace.runtime.share import launch
from tests import harness
from tests.cli.support import pace
from tests.runtime.share.support import CORES, crowd, entry, is_bound, needs_two_cores, until, until_state

pytestmark = needs_two_cores


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @cache
    def built(family="gcc"):
        path = tmp_path_factory.mktemp("team") / "team"
        harness.execute([harness.compiler(family), "-O2", "-fopenmp", Path(__file__).with_name("team.c"), "-o", path])
        return path

    return built


def ask(job, line="look"):
    job.stdin.write(f"{line}\n")
    return job.stdout.readline().split()


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_a_placed_job_keeps_its_team_its_bits_and_its_view_of_the_machine(start, program, family):
    plain = start(program(family))
    right = ask(plain)
    plain.kill()
    job, (other,) = start(*shared(), program(family)), crowd(start)
    until(lambda: is_bound(job) and until_state(job, "placed"))
    assert ask(job) == right and right[0] == "2" and ask(job, "child") == ask(job, "fork") == ["2"]
    other.kill()
    until(lambda: until_state(job, "free") and not is_bound(job))
    assert ask(job) == right


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_dynamic_lets_a_team_shrink_and_grow_again(start, program, family):
    job, (other,) = start(*shared("--dynamic"), program(family)), crowd(start)
    until(lambda: ask(job)[0] == "1")
    other.kill()
    until(lambda: ask(job)[0] == "2")
    assert job.poll() is None


def test_only_the_teams_that_pace_cc_has_made_shrink_unasked(start, tmp_path):
    (tmp_path / "a.c").write_text("""#include <omp.h>
        #include <stdio.h>
        double a[400][400], b[400][400], c[400][400];
        __attribute__((noinline)) void product(int n) {
            for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
        }
        int main(int count, char **words) { while (words) product(399 + count); }""")
    (tmp_path / "spy.c").write_text("""#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        void GOMP_parallel(void *code, void *data, unsigned threads, unsigned flags) {
            dprintf(1, "%u\\n", threads);
            ((__typeof__(GOMP_parallel) *)dlsym(RTLD_NEXT, "GOMP_parallel"))(code, data, threads, flags);
        }""")
    harness.execute(["cc", "-shared", "-fPIC", tmp_path / "spy.c", "-o", tmp_path / "spy.so"])
    harness.execute(
        [pace_command("pace-cc"), "-O2", "--pace-parallel", "--pace-strict", tmp_path / "a.c", "-o", tmp_path / "a"]
    )
    job = start(*shared(), "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{tmp_path}/spy.so" exec {tmp_path}/a')
    assert [job.stdout.readline() for _ in range(3)] == ["2\n"] * 3
    crowd(start)
    assert "1\n" in (job.stdout.readline() for _ in range(20_000))


def test_a_job_of_high_priority_gets_both_cores_and_the_other_still_runs(start, program):
    urgent, other = start(*shared("--priority", 3), program()), start(*shared(), program())
    until(lambda: until_state(urgent, "placed").cores == CORES and entry(other) and entry(other).state == "paused")
    assert ask(other) == ask(urgent)


@pytest.mark.skipif(os.sched_getscheduler(0) != os.SCHED_OTHER, reason="only the usual policy is changed")
def test_only_a_crowded_team_runs_as_a_batch(start, program):
    job, (other,) = start(*shared(), program()), crowd(start)
    until(lambda: os.sched_getscheduler(job.pid) == os.SCHED_BATCH)
    assert ask(job, "policy") == ["SCHED_OTHER"]
    other.kill()
    until(lambda: until_state(job, "free") and os.sched_getscheduler(job.pid) == os.SCHED_OTHER)


def test_a_paused_job_goes_on_after_a_signal(start, program):
    job = start(*shared("--priority", -10), program())
    right = ask(job)
    start(*shared("--priority", 10), program())
    until_state(job, "paused")
    # Its turn would come in 16 s. While it deals with a signal, it counts as one that cannot be paused.
    until(lambda: job.send_signal(signal.SIGUSR1) or entry(job).state == "sharing")
    assert ask(job) == right


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_a_team_with_a_core_for_each_thread_is_spread_over_them(start, program, family):
    job, _ = start(*shared("--priority", 10), program(family)), start(*shared(), program())
    until(lambda: sorted(ask(job, "masks")) == sorted(str(1 << core) for core in CORES))
    assert ask(job)[2:] == ["2", "2"] and ask(job, "child") == ["2"]


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_a_binding_that_a_script_asks_for_is_left_alone(start, program, family):
    job, _ = start(*shared(), "env", "OMP_PROC_BIND=true", program(family)), crowd(start)
    masks = ask(job, "masks")
    until_state(job, "placed")
    assert len(set(masks)) == 2 and all(ask(job, "masks") == masks for _ in range(50))


def test_threads_outside_of_regions_get_cores_too(start, program):
    job, _ = start(*shared("--priority", 10), program()), start(*shared(), program())
    ask(job)
    job.stdin.write("pthreads\n")
    until(lambda: all(time.sleep(0.02) or entry(job).cores == CORES for _ in range(10)))


def test_the_ranks_of_an_mpi_job_are_never_paused(start, program):
    rank, _ = start(*shared(), "env", "PMIX_RANK=0", program()), start(*shared("--priority", 10), program())
    until_state(rank, "sharing")
    assert ask(rank)[0] == "2" and entry(rank).state != "paused"


def test_a_job_stays_within_its_mask(start, program):
    job = start(*shared(), "env", "OMP_NUM_THREADS=2", program(), cores=CORES[1:])
    start(*shared(), program())
    assert until_state(job, "placed", "sharing").cores == CORES[1:] == sorted(os.sched_getaffinity(job.pid))


def test_a_mask_that_is_set_from_outside_holds(start, program):
    job, (other,) = start(*shared(), program()), crowd(start)
    until(lambda: is_bound(job))
    # A placed job keeps its core, so this mask is one that it has not set itself.
    mask = set(CORES) - os.sched_getaffinity(job.pid)
    os.sched_setaffinity(job.pid, mask)
    other.kill()
    until(lambda: set(until_state(job, "free").cores) == mask)
    assert os.sched_getaffinity(job.pid) == mask


def test_the_others_go_on_after_a_stop_a_held_lock_and_damage(start, program):
    job, victim, table = (
        start(*shared(), program()),
        start(*shared("--priority", 2), program()),
        Path(launch.table_path()),
    )
    right = ask(job)
    until_state(job, "paused")
    victim.send_signal(signal.SIGSTOP)
    until_state(job, "free")
    assert entry(victim).symptoms == ["stall"] and table.stat().st_mode & 0o777 == 0o600
    victim.kill()
    crowd(start)
    for damage in (lambda: os.truncate(table, 0), lambda: table.write_bytes(os.urandom(1 << 18)), table.unlink):
        until(lambda: is_bound(job))
        damage()
        assert ask(job) == right and until(lambda: entry(job))
        crowd(start)
    with open(table, "r+b") as stream:
        fcntl.lockf(stream, fcntl.LOCK_EX)
        until(lambda: not is_bound(job))
        assert ask(job) == right


def test_status_shows_imbalance_and_a_stall(start, program):
    job = start(*shared(), program(), "skew")
    until(lambda: entry(job) and "imbalance" in entry(job).symptoms)
    job.stdin.write("sleep\n")
    until(lambda: "stall" in entry(job).symptoms)
    row = pace("status").stdout.decode().split("\n")[1].split()
    assert (row[0], row[-1]) == (str(job.pid), "skew") and "idle" in row and "stall" in " ".join(row)
    job.kill()
    until(lambda: not entry(job))
    assert pace("status").stdout == b"No job is running under pace run.\n"


def test_the_process_ends_with_its_main_thread(start, program):
    job = start(*shared(), program())
    assert ask(job, "leave") == [] and job.wait(60) == 0


def test_the_command_takes_the_place_of_pace(start, tmp_path):
    script = "read word; echo $word $$; grep SigIgn /proc/$$/status; kill -TERM $$"
    for before in ("", "trap '' PIPE;"):
        plain, job = (
            start("sh", "-c", f'{before} exec "$@"', "sh", *words, "sh", "-c", script) for words in ((), shared())
        )
        assert job.communicate("a\n")[0] == plain.communicate("a\n")[0].replace(str(plain.pid), str(job.pid))
        assert job.returncode == -signal.SIGTERM
    (tmp_path / "plain").write_text("exit 7")
    assert [pace("run", "--", tmp_path / name).returncode for name in ("none", "plain")] == [127, 126]
    (tmp_path / "plain").chmod(0o755)
    assert pace("run", "--objective", "energy=1,latency=2", tmp_path / "plain").returncode == 7


def test_a_table_that_others_could_open_or_a_missing_compiler_leaves_a_plain_program(start, tmp_path):
    done = pace("run", "--", "sh", "-c", "echo $LD_PRELOAD", PACE_CC="none")
    assert done.stdout == b"\n" and b"runs without sharing cores" in done.stderr
    os.chmod(launch.table_path(), 0o666)
    assert b"is not yours alone; the program runs without" in pace("run", "--", "true").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], b"name a program"),
        (["--priority", "11", "true"], b"from -10 to 10"),
        (["--objective", "speed", "true"], b"'speed' is not"),
    ],
)
def test_a_wrong_option_is_named(words, message):
    done = pace("run", *words)
    assert done.returncode and message in done.stderr and b"Traceback" not in done.stderr


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_the_library_is_clean_c(family):
    sources = Path(launch.__file__).parent.glob("*.c")
    assert (
        harness.execute([harness.compiler(family), "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *sources]).stderr
        == ""
    )
