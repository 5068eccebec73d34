"""Placements, the search for the Pareto set, and the files for mpirun and srun."""

from itertools import product

import numpy as np
import pytest
from pytest import approx

from benchmarks.mpi.modelled import thesis_cluster
from pace.cluster import place, scotch, simulate
from pace.cluster.choose import Choice, pareto_set, search
from pace.cluster.description import Host, Link, Switch
from pace.cluster.place import Placer
from pace.cluster.rankfile import WRITERS, as_rankfile, read_placement
from pace.cluster.topology import Topology
from pace.support.errors import UsageError
from tests.mpi import cluster, matrix_workload, needs_scotch, needs_simgrid, simulator


@pytest.fixture
def without_simgrid(monkeypatch):
    monkeypatch.setattr(simulate, "simgrid_flags", lambda: None)


def random_case(seed, ranks, slots):
    random = np.random.default_rng(seed)
    hosts = [
        Host(f"h{at}", count, speed=speed, idle_watts=20 * speed**2, busy_watts=50 * speed**2, switch="st"[at % 2])
        for at, (count, speed) in enumerate(
            zip(slots, random.choice([1.0, 1.0, 2.0, 3.0], len(slots)).tolist(), strict=True)
        )
    ]
    sent = random.integers(1, 10**7, (ranks, ranks)) * (random.random((ranks, ranks)) < 2 / ranks)
    wired = cluster(*hosts, switches=(Switch("s"), Switch("t")), links=(Link(("s", "t"), 3e7),))
    return simulator(matrix_workload(sent, random.random(ranks)), wired)


def brute_force(case):
    slots = case.topology.slots
    every = map(np.array, product(range(len(slots)), repeat=case.program.ranks))
    return case.outcomes([one for one in every if (np.bincount(one, minlength=len(slots)) <= slots).all()])


def cliques(count, size, seed=0):
    """Returns a workload of groups that talk only among themselves, and each rank's group."""
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(count), size))
    return matrix_workload(10**6 * np.equal.outer(groups, groups), 0.001), groups


@pytest.mark.parametrize("seed", range(6))
def test_the_annealing_finds_the_best_of_few_placements(without_simgrid, monkeypatch, seed):
    monkeypatch.setattr(place, "all_placements", lambda *_: None)
    case = random_case(seed, 6, [2, 2, 1, 2])
    assert Placer(case).best().seconds <= 1.02 * min(one.seconds for one in brute_force(case))


def test_groups_that_talk_come_to_share_a_host_without_any_optional_tool(without_simgrid, monkeypatch):
    monkeypatch.setattr(scotch, "scotch_mapper", lambda: None)
    work, groups = cliques(16, 4)
    placer = Placer(simulator(work, cluster(*[4] * 20)))
    assert len(set(zip(groups, placer.best(0.2).placement, strict=True))) == 16 and "Scotch" not in placer.usual


@needs_scotch
@pytest.mark.parametrize("slots", [[4, 4, 4, 4], [4, 8, 4], [3, 5, 7, 2]])
def test_scotchs_placement_fits_the_slots(slots):
    work, groups = cliques(4, 4)
    found = Placer(simulator(work, cluster(*slots))).usual["Scotch"]
    assert (np.bincount(found) <= slots).all()
    assert slots[0] == 3 or len(set(zip(groups, found, strict=True))) == 4


@needs_simgrid
def test_the_large_host_behind_a_slow_link_takes_all_ranks_or_none():
    for ranks, is_used in ((8, True), (16, False)):
        case = simulator(cliques(1, ranks)[0], thesis_cluster())
        placer = Placer(case)
        best = placer.best(0.05)
        assert ((best.placement == 6) == is_used).all()
        assert all(best.seconds < usual.seconds for usual in case.outcomes(list(placer.usual.values())))


def test_heavy_ranks_go_to_fast_hosts_and_nothing_moves_in_vain(without_simgrid):
    compute = np.where(np.arange(40) % 4 == 1, 3, 1)
    hosts = cluster(*[5] * 6, Host("fast", 10, speed=3))
    assert Placer(simulator(matrix_workload(np.zeros((40, 40)), compute), hosts)).best(0.1).seconds == approx(1)
    placer = Placer(simulator(matrix_workload(np.zeros((40, 40)), 1), hosts))
    assert (placer.best(0.1).placement == placer.by_slot).all()


@pytest.mark.parametrize("seed", [0, 1, 2, pytest.param(3, marks=needs_simgrid)])
def test_the_pareto_set_is_that_of_brute_force(request, seed):
    if seed < 3:
        request.getfixturevalue("without_simgrid")
    case = random_case(seed, *((5, [2, 2, 2, 1, 2]) if seed < 3 else (3, [2, 1, 2])))
    found = search([({}, case)])
    figures = {(round(one.seconds, 9), round(one.joules, 6)) for one in brute_force(case)}
    best = sorted(a for a in figures if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in figures))
    assert found.is_exhaustive and np.allclose([one.outcome[1:3] for one in pareto_set(found.choices)], best)


def test_a_large_search_has_the_fast_hosts_and_the_frugal_ones(without_simgrid):
    kinds = [(speed, number) for speed in (1, 2, 3, 4) for number in range(6)]
    hosts = [Host(f"h{s}-{n}", 8, speed=s, idle_watts=0, busy_watts=80 * s**2) for s, n in kinds]
    found = search([({}, simulator(matrix_workload(np.zeros((40, 40)), 12), cluster(*hosts)))])
    best = pareto_set(found.choices)
    assert not found.is_exhaustive and all(isinstance(choice, Choice) for choice in best)
    assert np.allclose([choice.outcome[1:3] for choice in best], [(12 / s, 4800 * s) for s in (4, 3, 2, 1)])


def test_a_large_search_has_the_placement_of_least_power(without_simgrid):
    large = Host("large", 64, idle_watts=10, busy_watts=650)
    hosts = cluster(large, *(Host(f"h{at}", 16, idle_watts=40 + at, busy_watts=100) for at in range(9)))
    found = search([({}, simulator(matrix_workload(np.zeros((35, 35)), 1), hosts))])
    assert min(choice.outcome.peak_watts for choice in found.choices) == approx(2 * 100 + 10 + 3 * 10)


def test_the_lightest_edges_are_dropped_in_both_directions():
    edges = simulator(matrix_workload([[9, 920, 0], [0, 0, 20], [5, 0, 0]]), cluster(3)).estimator.edges
    assert np.transpose(edges.heaviest(3)).tolist() == [[0, 1, 1000, 1000, 1], [1, 0, 0, 1000, 1]]


def test_a_rankfile_binds_each_rank_to_cores_of_its_own():
    hosts = cluster(
        Host("a", 4, sockets=2), Host("b", 3, cores=2), *(Host(name, 1, cores=2, machine="m") for name in "cd")
    )
    lines = as_rankfile(Topology(hosts), np.array([1, 0, 1, 2, 2, 2, 3, 4])).splitlines()
    assert [line.split("=", 1)[1] for line in lines] == [
        *("a slot=1:0", "a slot=0:0", "a slot=1:1", *["b slot=0-1"] * 3, "c slot=0", "d slot=1")
    ]
    assert as_rankfile(Topology(cluster(4), threads=2), np.array([0, 0])) == "rank 0=h0 slot=0-1\nrank 1=h0 slot=2-3\n"


@pytest.mark.parametrize(("form", "expected"), [("rankfile", [1, 2, 0, 1]), ("slurm", [0, 2, 0, 1])])
def test_a_placement_is_read_again(tmp_path, form, expected):
    topology = Topology(cluster(Host("a", 4, sockets=2), 1))
    text = "# mine\n" + WRITERS[form](topology, np.array([1, 2, 0, 1]))
    (tmp_path / "f").write_bytes(text.replace("\n", " \r\n").encode("utf-8-sig"))
    assert read_placement(str(tmp_path / "f"), topology, 4).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rank 0=h0 slot=0", "places 1 rank, but the job has 2"),
        ("rank 0=h0 slot=0\nrank 2=+n1 slot=0", "does not place rank 1"),
        ("rank 0=h0 slot=0\nrank 0=h1 slot=0", "f:2: rank 0 is placed twice"),
        ("h0\nh0", "more ranks on h0 than fit into its 1 slot"),
        ("h0\nh7", "the host h7, which the cluster file lacks"),
        ("h0 slots=2", "f:1: this is neither"),
    ],
)
def test_a_wrong_rankfile_is_an_error(tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_placement(str(tmp_path / "f"), Topology(cluster(1, 1)), 2)
