"""`pace profile` on real runs of mpirun."""

import os
import tomllib
from pathlib import Path

import numpy as np
import pytest

from benchmarks.mpi import PROGRAMS, build, monitored, monitoring, run
from benchmarks.mpi.hosts import namespace_hosts
from pace.cluster import tools
from pace.cluster.trace import Kind
from pace.cluster.workload import workload_of
from tests import harness
from tests.mpi import MPIRUN, cluster, needs_mpi, needs_namespaces, needs_simgrid, outcome, profile_job

pytestmark = needs_mpi
HERE = Path(__file__).parent


def line_of(mark):
    return next(at for at, line in enumerate((HERE / "late.c").read_text().split("\n"), 1) if mark in line)


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    return build(HERE / "late.c", tmp_path_factory.mktemp("late"))


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    return build(HERE / "unusual.c", tmp_path_factory.mktemp("unusual"))


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    program = build(HERE / "calls.c", tmp_path_factory.mktemp("my calls"))
    folder = program.parent
    return folder, *profile_job(folder, *MPIRUN, "-n", 4, program, "all")


def test_the_traffic_is_what_open_mpi_counts(calls, tmp_path):
    _, profile = profile_job(tmp_path, *MPIRUN, "-n", 4, *monitoring(Path("counts")), calls[0] / "calls")
    assert profile["traffic"] == monitored(tmp_path / "counts", 4)


def test_the_traffic_has_every_kind_of_send(calls):
    folder, done, profile = calls
    assert (done.returncode, done.stdout) == (0, "done\n") and "Forwarding signal" not in done.stderr
    assert profile["traffic"]["bytes"][0] == [1, 240 + 44 + 48 + 400 + 800 + 2, 3000 + 1000, 160_000]
    assert (
        "Point-to-point traffic" in done.stderr and 'aria-label="Traffic matrix"' in (folder / "run.html").read_text()
    )


def test_collectives_are_recorded_apart(calls):
    found = {one["name"].removeprefix("MPI_"): (one["calls"], one["bytes"]) for one in calls[2]["mpi"]["collectives"]}
    assert found == {
        **dict.fromkeys(("Barrier", "Comm_split", "Comm_dup", "Cart_create", "Intercomm_create"), (4, 0)),
        **dict.fromkeys(("Gatherv", "Allgatherv", "Reduce_scatter"), (4, 40)),
        **{"Bcast": (4, 800), "Neighbor_alltoall": (4, 192), "Allreduce": (4, 224), "Scatter": (4, 80)},
        **{"Alltoallv": (4, 160), "Ialltoall": (4, 48), "Scan": (4, 32)},
    }


def test_every_message_and_collective_finds_its_partners(calls):
    work = workload_of(calls[2])
    sends, receives, members, _ = work.trace.matching()
    assert len(sends) == work.messages.sum() and len(members) == sum(one.calls for one in work.collectives)
    assert (work.trace.transfers["completed"][receives] >= 0).all()
    assert (work.trace.transfers["kind"] == Kind.ANY_RECEIVE).sum() == 4 * 5
    if tools.simgrid_flags():
        # Each rank sends 160 kB over its link of 100 MB/s.
        assert outcome(work, cluster(1, 1, 1, 1), [0, 1, 2, 3]).seconds > 1.6e-3


def test_waiting_is_blamed_on_the_code_at_the_end_of_the_chain(late, tmp_path):
    (tmp_path / "job.sh").write_text(f"{' '.join(MPIRUN)} -n 3 {late} work\n")
    done, profile = profile_job(tmp_path, "sh", "job.sh")
    ranks, blame = profile["mpi"]["ranks"], {one["name"]: one["rank_wait_seconds"] for one in profile["functions"]}
    assert ranks[2]["compute_seconds"] > 0.4 > 2 * ranks[1]["compute_seconds"]
    assert ranks[2]["blamed_seconds"] > 0.7 * sum(rank["wait_seconds"] for rank in ranks) > 0.1
    assert sum(blame.values()) == pytest.approx(sum(rank["wait_seconds"] for rank in ranks))
    assert max(blame, key=blame.get) == "extra_work" and "Blame for waiting" in done.stderr


def test_queueing_for_a_core_is_no_sleep(late, tmp_path):
    one_core = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    spinning = [word.replace("1", "0") for word in MPIRUN]
    worker = profile_job(tmp_path, *one_core, *spinning, "-n", 3, late, "work")[1]["mpi"]["ranks"][2]
    assert worker["compute_seconds"] > 0.4 > worker["asleep_seconds"]


def test_a_sleep_is_no_work_and_is_blamed_on_the_call_after_it(late, tmp_path):
    _, profile = profile_job(tmp_path, *MPIRUN, "-n", 3, late, "sleep")
    sleeper = profile["mpi"]["ranks"][2]
    assert sleeper["asleep_seconds"] > 0.59 and sleeper["compute_seconds"] < 0.3
    assert max(profile["lines"], key=lambda line: line["rank_wait_seconds"])["line"] == line_of("the send")


@pytest.mark.parametrize(
    ("way", "status", "note"),
    [
        ("die", 137, f"stopped first, after MPI_Barrier at late.c:{line_of('the barrier')}."),
        ("abort", 7, "called MPI_Abort"),
    ],
)
def test_a_rank_that_dies_is_named_and_nothing_is_lost(late, tmp_path, way, status, note):
    done, profile = profile_job(tmp_path, *MPIRUN, "-n", 3, late, way)
    assert done.returncode == status and "did not reach MPI_Finalize. Rank 2 on " in done.stderr and note in done.stderr
    assert profile["traffic"]["bytes"] == (4 * np.eye(3)).tolist() and not workload_of(profile).is_finished


def test_a_long_run_keeps_whole_totals_and_a_part_of_its_trace(late, tmp_path):
    work = workload_of(profile_job(tmp_path, *MPIRUN, "-n", 3, late, "chatter")[1])
    assert work.messages.diagonal().tolist() == [60000] * 3
    assert 0 < len(work.trace.transfers) < 2 * work.messages.sum()
    assert len(work.trace.matching().sends) == (work.trace.transfers["kind"] == Kind.SEND).sum()


@pytest.mark.parametrize(("way", "count"), [("threads", 600), ("truncation", 2)])
def test_messages_find_their_partners_despite(unusual, tmp_path, way, count):
    work = workload_of(profile_job(tmp_path, *MPIRUN, "-n", 2, unusual, way)[1])
    sends, receives, _, _ = work.trace.matching()
    assert len(sends) == work.messages.sum() == count and (work.trace.transfers["completed"][receives] >= 0).all()


def test_waiting_for_a_window_is_no_work_even_with_a_space_in_tmpdir(unusual, tmp_path):
    (tmp_path / "my temp").mkdir()
    (tmp_path / "job.sh").write_text(f"{' '.join(MPIRUN)} -n 2 {unusual} window\n")
    early = profile_job(tmp_path, "sh", "job.sh", TMPDIR=str(tmp_path / "my temp"))[1]["mpi"]["ranks"][0]
    assert early["wait_seconds"] > 0.2 > early["compute_seconds"] + early["asleep_seconds"]


def test_a_launcher_without_an_mpi_program_gets_a_note(tmp_path):
    done, profile = profile_job(tmp_path, *MPIRUN, "-n", 2, "true")
    assert done.returncode == 0 and "No MPI call was recorded" in done.stderr and "traffic" not in profile


def test_a_broken_mpi_does_not_stop_the_profile_of_another_program(tmp_path):
    (tmp_path / "mpi.h").write_text("#error broken\n")
    (tmp_path / "mpicc").write_text(f"#!/bin/sh\necho -I{tmp_path}\n")
    (tmp_path / "mpicc").chmod(0o755)
    done, profile = profile_job(tmp_path, "true", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert done.returncode == profile["status"] == 0 and "MPI calls are not recorded" in done.stderr


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_the_wrappers_and_the_benchmark_are_clean_c(family):
    package = Path(tools.__file__).parents[1]
    sources = [
        *package.glob("runtime/profile/mpi/*.c"),
        package / "characterize/network.c",
        package / "cluster/anneal.c",
    ]
    flags = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", *tools.mpi_flags("compile")]
    assert harness.execute([harness.compiler(family), *flags, *sources]).stderr == ""


@needs_namespaces
@needs_simgrid
def test_a_cluster_is_measured_profiled_placed_and_run(tmp_path):
    program, placed = build(PROGRAMS["butterfly"], tmp_path), tmp_path / "rankfile"
    # Each rank computes for dozens of the sampler's ticks.
    sizes = (2, 1 << 20)
    with namespace_hosts(tmp_path, [[400, 400]], slots=2) as hosts:
        run(*hosts.prefix, "pace-characterize", "--hostfile", hosts.hostfile, "--output", tmp_path / "cluster.toml")
        job = ["mpirun", "--hostfile", hosts.hostfile, "-n", 4]
        first, profile = profile_job(tmp_path, *job, program, *sizes, before=hosts.prefix)
        assert [rank["host"] for rank in profile["mpi"]["ranks"]] == ["h1", "h1", "h2", "h2"]
        assert "evolve" in [function["name"] for function in profile["functions"]]
        run("pace", "place", tmp_path / "run.json", "--cluster", tmp_path / "cluster.toml", "--output", placed)
        second, profile = profile_job(tmp_path, *job, "--rankfile", placed, program, *sizes, before=hosts.prefix)
    a, b, c, d = (rank["host"] for rank in profile["mpi"]["ranks"])
    assert a == c != b == d and first.stdout == second.stdout != ""
    measured = tomllib.loads((tmp_path / "cluster.toml").read_text())
    assert [(host["name"], host["slots"], host["machine"]) for host in measured["host"]] == [
        ("h1", 2, "h1"),
        ("h2", 2, "h1"),
    ]
    # A shaped link lets no more through, however busy the machine is.
    assert 0 < measured["network"]["bytes_per_second"] < 400e6 / 8 * 1.05
