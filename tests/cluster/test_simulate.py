"""Simulated times and energies, on programs whose figures follow from the model by hand."""

import numpy as np
import pytest
from pytest import approx

from pace.cluster.description import Host, Link, Switch
from pace.cluster.program import Excerpt, Program
from pace.cluster.trace import Kind
from tests.mpi import cluster, matrix_workload, needs_simgrid, outcome, trace, workload

pytestmark = needs_simgrid
SEND, RECEIVE = Kind.SEND, Kind.RECEIVE
#: With its header, a message of this size takes 0.1 ms on a link.
SMALL, LARGE = 10_000 - 80, 10_000_000 - 80


def test_a_small_message_takes_its_latency_and_its_bytes():
    work = workload([0.5, [(SEND, 1, SMALL)]], [[(RECEIVE, 0, 0)], 0.25])
    assert outcome(work, cluster(1, 1), [0, 1]).seconds == approx(0.75 + 1e-4 + 1e-4)
    assert outcome(work, cluster(2), [0, 0]).seconds == approx(0.75 + SMALL / 1e10, abs=1e-6)
    assert outcome(work, cluster(Host("a", 2, sockets=2, socket_bytes_per_second=SMALL)), [0, 1]).seconds == approx(
        1.75
    )


def test_only_a_large_message_waits_for_its_receiver():
    def seconds(size):
        return outcome(
            workload([[(SEND, 1, size)], 2], [1, [(RECEIVE, 0, 0)]]), cluster(1, 1, latency=0), [0, 1]
        ).seconds

    assert seconds(SMALL) == approx(2) and seconds(LARGE) == approx(3.1)


def test_messages_between_two_ranks_arrive_one_by_one():
    work = workload([[(SEND, 1, SMALL)]] * 10, [[(RECEIVE, 0, 0)], 1e-4] * 10)
    assert outcome(work, cluster(1, 1), [0, 1]).seconds == approx(12e-4)


def test_messages_share_a_link_in_one_direction_only():
    hosts = [Host(name, 1, switch=switch) for name, switch in zip("abcd", "sstt", strict=True)]
    two = cluster(*hosts, latency=0, switches=(Switch("s"), Switch("t")), links=(Link(("s", "t"), 1e7),))
    work = workload([[(SEND, 1, LARGE)]], [[(RECEIVE, 0, 0)]], [[(SEND, 3, LARGE)]], [[(RECEIVE, 2, 0)]])
    assert [outcome(work, two, places).seconds for places in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 1, 2, 3])] == approx(
        [2, 1, 0.1]
    )


def test_work_scales_with_speed_and_shares_cores():
    work, fast = workload([1.0], [1.0], [0.5]), Host("a", 3, speed=4)
    assert outcome(work, cluster(fast), [0, 0, 0]).seconds == approx(0.25)
    assert outcome(work._replace(hosts=("a",) * 3), cluster(fast), [0, 0, 0]).seconds == approx(1)
    containers = cluster(*(Host(name, 1, machine="m") for name in "abc"))
    assert outcome(work, containers, [0, 1, 2]).seconds == approx(2.5)


def test_energy_is_idle_power_for_the_run_and_the_rest_for_the_work():
    hosts = cluster(*(Host(name, 2, idle_watts=100, busy_watts=300) for name in "abc"))
    assert outcome(workload([4.0], [1.0], [2.0]), hosts, [0, 0, 2])[1:] == approx((4, 2 * 100 * 4 + 100 * 7, 500))


def test_sends_that_need_buffering_do_not_hang():
    work = workload(*([[(SEND, 1 - rank, LARGE)], [(RECEIVE, 1 - rank, 0)]] for rank in (0, 1)))
    assert outcome(work, cluster(1, 1, latency=0), [0, 1]).seconds == approx(0.1)


def test_a_part_of_the_run_is_scaled_to_the_whole():
    work = workload([0.01, [(SEND, 1, SMALL)], [(RECEIVE, 1, 0)]], [[(RECEIVE, 0, 0)], 0.01, [(SEND, 0, SMALL)]])
    whole = work._replace(bytes=50 * work.bytes, messages=50 * work.messages, compute=50 * work.compute)
    assert outcome(whole, cluster(1, 1), [0, 1]).seconds == approx(50 * (0.02 + 4e-4))


def test_a_matrix_alone_is_replayed_in_rounds_and_outranks_a_trace_that_differs():
    alone = matrix_workload([[0, 0], [LARGE, 0]], compute=1)
    assert outcome(alone, cluster(1, 1, latency=0), [0, 1]).seconds == approx(1.1)
    edited = alone._replace(trace=trace([[(SEND, 1, 8)]], [[(RECEIVE, 0, 0)]]))
    assert "only the matrix is used" in Program(edited, cluster(2)).notes[0]
    assert outcome(matrix_workload([[0]]), cluster(1), [0]).seconds == 0


@pytest.mark.parametrize("size", [1, 2, 5, 8, 40])
@pytest.mark.parametrize("block", [8, 80_000])
def test_each_collective_brings_every_rank_the_data_that_it_needs(size, block):
    root = size // 2
    for kind in range(Kind.BARRIER, Kind.EXCHANGE):
        excerpt = Excerpt(trace(*[[[(kind, -1 if kind == Kind.SCAN else root, block)]]] * size), size)
        knows = np.eye(size, dtype=bool)
        for step in np.unique(excerpt.messages["step"]):
            now = excerpt.messages["step"] == step
            np.logical_or.at(knows, excerpt.receivers[now], knows[excerpt.senders[now]])
        rooted = {
            Kind.BROADCAST: knows[:, root],
            Kind.SCATTER: knows[:, root],
            Kind.REDUCE: knows[root],
            Kind.GATHER: knows[root],
        }
        needed = (rooted | {Kind.SCAN: knows == np.tri(size)}).get(kind, knows)
        if kind in (Kind.ALLGATHER, Kind.REDUCE_SCATTER, Kind.ALLTOALL):
            assert excerpt.messages["bytes"].sum() == approx(size * (size - 1) * block)
            assert needed.all() or size > 33
        else:
            assert needed.all(), Kind(kind)


def test_a_barrier_makes_all_wait_for_the_last():
    work = workload(*([late, [(Kind.BARRIER, -1, 0)], 3 - late] for late in (0, 1, 3)))
    assert outcome(work, cluster(3), [0, 0, 0]).seconds == approx(6, abs=1e-5)


def test_a_master_deals_more_tasks_to_a_faster_worker():
    answers = [
        call for turn in range(40) for call in ([(Kind.ANY_RECEIVE, 1 + turn % 2, 0)], [(SEND, 1 + turn % 2, 8)])
    ]
    worker = [[(RECEIVE, 0, 0)], *[1.0, [(SEND, 0, 8)], [(RECEIVE, 0, 0)]] * 20]
    work, hosts = (
        workload([[(SEND, 1, 8)], [(SEND, 2, 8)], *answers], worker, worker),
        cluster(2, Host("b", 1, speed=3)),
    )
    assert outcome(work, hosts, [0, 0, 1]).seconds == approx(10, rel=0.04)
    assert outcome(work, hosts, [0, 0, 1], keeps_order=True).seconds == approx(20, rel=0.01)


def test_a_scaled_excerpt_is_no_faster_than_the_busiest_link():
    work = matrix_workload([[0, 1000, 0], [0, 0, 8e12], [0, 0, 0]])
    work.messages[1, 2] = 1e9
    assert outcome(work, cluster(1, 1, 1, rate=1e9, latency=5e-6), [0, 1, 2]).seconds >= 8000


@pytest.mark.parametrize(("profiled", "listed"), [("n1.example.org", "n1"), ("n1", "me@N1.example.org")])
def test_the_profiled_host_is_known_by_its_short_name(profiled, listed):
    work = matrix_workload([[0]], 3)._replace(hosts=(profiled,))
    assert outcome(work, cluster(Host(listed, 1, speed=2)), [0]).seconds == approx(3)


def test_a_host_that_idles_for_nothing_still_draws_power_when_busy():
    assert outcome(matrix_workload([[0]], 3), cluster(Host("a", 1, idle_watts=0)), [0]).joules == approx(30)
