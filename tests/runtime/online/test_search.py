"""The online search and its store, through `pace_tune.h`, under a clock that the tests control."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks.tools import pace_command
from pace.runtime.embed import INCLUDE_FOLDER, ONLINE, PROBES
from tests import harness

HERE = Path(__file__).parent


class Values(NamedTuple):
    threads: int
    rows: int
    columns: int
    way: int
    late_changes: int

    def is_near(self, size):
        return size / 14 <= self.rows <= size / 7 and 180 <= self.columns <= 360 and self.way == 2


def build(source, program, *flags):
    harness.execute([harness.compiler("gcc"), "-O1", "-I", INCLUDE_FOLDER, *flags, HERE / source, "-o", program, "-lm"])
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    harness.require(harness.compiler("gcc"), harness.SANITIZE, folder)
    return build("simulated.c", folder / "simulated", "-Wall", "-Wextra", "-Werror", *harness.SANITIZE)


@pytest.fixture
def simulate(program, tmp_path):
    def run(*scenes, **environment):
        settings = {"PACE_HOME": str(tmp_path / "a home"), "ASAN_OPTIONS": "detect_leaks=0"} | environment
        done = harness.execute([program, *" ".join(scenes).split()], **settings)
        run.log = done.stderr
        return [Values(*map(int, line.split())) for line in done.stdout.splitlines()]

    return run


def stores(tmp_path):
    return list((tmp_path / "a home/online").glob("*.v1"))


def test_it_finds_the_best_from_the_worst_corner_within_50_calls_and_stays(simulate):
    found, later = simulate("quiet 1000 50", "quiet 1000 60")
    assert found.is_near(1000) and found.threads == 8
    assert later == found._replace(late_changes=0)
    assert simulate.log == ""


@pytest.mark.parametrize("scene", ["preempted", "faulting"])
def test_disturbed_samples_are_discarded(simulate, scene):
    assert simulate(f"{scene} 1000 80")[0].is_near(1000)


def test_it_gives_up_cores_that_are_taken_and_takes_them_back(simulate):
    scenes = simulate("quiet 1000 60", "crowded 1000 60", "quiet 1000 260", PACE_ONLINE="log")
    assert [values.threads for values in scenes] == [8, 2, 8]
    assert all(values.is_near(1000) for values in scenes)
    assert simulate.log.count("simulated drifts") == 1


def test_efficiency_takes_the_fewest_threads_within_five_per_cent(simulate):
    assert simulate("saturated 1000 60")[0].threads == 8
    assert simulate("saturated 1000 60", PACE_ONLINE="efficiency")[0].threads == 2


def test_the_next_run_starts_tuned_and_each_size_has_its_own_values(simulate):
    small, large = simulate("quiet 300 60", "quiet 20000 60")
    assert small.is_near(300) and large.is_near(20000)
    assert simulate("quiet 300 1", "quiet 20000 1", PACE_ONLINE="log") == [
        v._replace(late_changes=0) for v in (small, large)
    ]
    assert simulate.log.count("starts tuned") == 2
    (between,) = simulate("quiet 2500 1")
    assert small.rows < between.rows < large.rows and between.way == 2


def test_short_runs_add_up_unless_the_search_is_frozen(simulate):
    assert simulate("quiet 1000 60", PACE_ONLINE="frozen") == [Values(8, 1, 4096, 0, 0)]
    assert [simulate("quiet 1000 7") for _ in range(8)][-1][0].is_near(1000)


@pytest.mark.parametrize("damage", ["cut", "flipped", "text", "folder"])
def test_a_damaged_store_is_taken_as_empty(simulate, tmp_path, damage):
    simulate("quiet 1000 60")
    (store,) = stores(tmp_path)
    data = store.read_bytes()
    store.unlink()
    if damage == "folder":
        store.mkdir()
    else:
        store.write_bytes({"cut": data[:-9], "flipped": data[:41] + b"\x7f" + data[42:], "text": b"hello\n"}[damage])
    first, last = simulate("quiet 1000 1", "quiet 1000 60")
    assert first.rows == 1 and last.is_near(1000)
    assert os.listdir(store.parent) == [store.name]


def test_a_store_that_cannot_be_written_costs_only_the_memory(simulate, program, tmp_path):
    (tmp_path / "file").touch()
    for home in (tmp_path / "file", tmp_path / ("long/" * 300)):
        assert simulate("quiet 1000 60", PACE_HOME=str(home))[0].is_near(1000)
    limited = ["sh", "-c", 'ulimit -f 1; exec "$0" quiet 1000 60', program]
    assert harness.execute(limited, PACE_HOME=str(tmp_path / "a home"), ASAN_OPTIONS="detect_leaks=0").stdout
    assert not stores(tmp_path)


def test_a_kill_during_a_write_leaves_the_old_store(simulate, program, tmp_path):
    (before,) = simulate("quiet 1000 60")
    settings = os.environ | {"PACE_HOME": str(tmp_path / "a home")}
    assert subprocess.run([program, "killed", "50000", "60"], env=settings).returncode == -9
    assert simulate("quiet 1000 1") == [before._replace(late_changes=0)]


def test_processes_that_write_at_once_leave_a_whole_store(simulate, program, tmp_path):
    settings = os.environ | {"PACE_HOME": str(tmp_path / "a home"), "ASAN_OPTIONS": "detect_leaks=0"}
    command = [program, *["quiet", "1000", "60", "crowded", "1000", "60", "quiet", "1000", "260"]]
    running = [subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [one.wait() for one in running] == [0] * 6
    assert simulate("quiet 1000 1", PACE_ONLINE="frozen")[0].is_near(1000)


def test_threads_and_forks_share_a_tuner(tmp_path):
    harness.execute([build("crowd.c", tmp_path / "crowd", "-pthread"), "20"], PACE_HOME=str(tmp_path))
    assert list((tmp_path / "online").glob("*.v1"))


def test_tuning_neither_cancels_a_thread_nor_changes_errno_nor_raises_a_trap(tmp_path):
    program = build("bystander.c", tmp_path / "bystander", "-pthread")
    assert harness.execute([program], PACE_HOME=str(tmp_path)).stdout == "400\n"
    assert list(tmp_path.glob("online/*.v1"))


def test_no_data_race(tmp_path):
    harness.require(harness.compiler("gcc"), ("-fsanitize=thread",), tmp_path)
    program = build("crowd.c", tmp_path / "crowd", "-pthread", "-fsanitize=thread")
    done = subprocess.run([program], env=os.environ | {"PACE_HOME": str(tmp_path)}, capture_output=True, text=True)
    if "unexpected memory mapping" in done.stderr or done.returncode == -11:
        pytest.skip("this kernel's address layout defeats ThreadSanitizer")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_the_runtime_is_clean_c89_and_c11(family, tmp_path):
    runtime, strict = Path(INCLUDE_FOLDER).parent, ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only"]
    (tmp_path / "all.c").write_text("".join(f'#include "{runtime / name}"\n' for name in (*PROBES, *ONLINE)))
    harness.execute([harness.compiler(family), "-std=c89", *strict, tmp_path / "all.c"])
    harness.execute([harness.compiler(family), "-std=gnu11", *strict, *(runtime / "profile").glob("*.c")])


def test_the_manuals_example_compiles_with_the_folder_that_pace_names(tmp_path):
    folder = harness.execute([pace_command("pace"), "tune", "--include-dir"]).stdout.rstrip("\n")
    (tmp_path / "sum.c").write_text((HERE.parents[2] / "docs/online.md").read_text().split("```")[1].removeprefix("c"))
    flags = ["--pace-strict", "--pace-online", "-O2", "-Wall", "-Wextra", "-Werror", "-I", folder, "-c"]
    harness.execute(
        [pace_command("pace-cc"), harness.compiler("gcc"), *flags, tmp_path / "sum.c", "-o", tmp_path / "o"]
    )
    assert harness.execute(["nm", "-g", "--defined-only", tmp_path / "o"]).stdout.split()[2:] == ["sum"]
