"""The policy on tables that no process backs, and the weights that guide it."""

from collections import Counter
from random import Random

import pytest

from benchmarks.sharing.simulated import Machine
from pace.runtime.share import weights
from pace.runtime.share.launch import ordered
from pace.runtime.share.table import COUNTS, MODES, cores_of
from pace.runtime.share.xcs import Learner

THROUGHPUT, LATENCY, ENERGY = (weights.fixed_weights(row) for row in ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
#: Such a job needs both of two cores.
WASTEFUL = [0.3, *[2] * (len(COUNTS) - 1)]


def amdahl(serial):
    return [1 / (serial + (1 - serial) / count) for count in COUNTS]


def grants(machine):
    machine.decide()
    return [(MODES[job.mode], job.count) for job in machine.table.jobs[: machine.table.count]]


def test_a_job_alone_is_free_unless_a_quota_or_energy_holds_it_back():
    for rows, quota, expected in (
        (THROUGHPUT, 64, ("free", 64)),
        (THROUGHPUT, 3, ("placed", 3)),
        (ENERGY, 64, ("placed", 4)),
    ):
        (machine := Machine()).add(amdahl(0.05), rows, quota=quota)
        assert grants(machine) == [expected]


def test_cores_go_where_they_buy_most_and_a_serial_phase_lends_its_own():
    machine = Machine(16)
    scales, _ = machine.add(amdahl(0.001), THROUGHPUT), machine.add(amdahl(0.3), THROUGHPUT)
    assert grants(machine) == [("placed", 13), ("placed", 3)]
    scales.request.width = 1
    assert grants(machine) == [("placed", 1), ("placed", 13)]


def test_the_objective_of_latency_favours_the_job_that_is_nearly_done():
    for rows, first in ((THROUGHPUT, 8), (LATENCY, 16)):
        machine = Machine(16)
        machine.add(amdahl(0.05), rows, remaining=1), machine.add(amdahl(0.05), rows, remaining=30)
        assert grants(machine)[0] == ("placed", first)


@pytest.mark.parametrize("priority", [1, 3, 10])
def test_priority_wins_most_turns_and_ageing_gives_the_rest_some(priority):
    machine = Machine(2)
    for own in (priority, 0):
        machine.add(amdahl(0), THROUGHPUT, priority=own)
    turns = [grants(machine)[1] for _ in range(500)]
    assert turns[0] == ("paused", 0) and 0 < sum(count > 0 for _, count in turns) < 100


@pytest.mark.parametrize(("priority", "share"), [(0, 1 / 2), (1, 1 / 5), (2, 1 / 17)])
def test_turns_are_proportional_to_the_weights(priority, share):
    machine = Machine(2)
    for own in (priority, 0):
        machine.add(WASTEFUL, THROUGHPUT, priority=own)
    turns = [grants(machine)[1] for _ in range(3000)]
    assert turns.count(("placed", 2)) / len(turns) == pytest.approx(share, rel=0.15)


@pytest.mark.parametrize(("priority", "meanwhile"), [(0, "paused"), (3, "sharing")])
def test_a_turn_begins_when_the_last_job_has_stopped_unless_it_is_urgent(priority, meanwhile):
    machine = Machine(2)
    last = machine.add(WASTEFUL, THROUGHPUT, is_running=1)
    machine.decide()
    machine.add(WASTEFUL, THROUGHPUT, priority=priority)
    assert [grants(machine) for _ in range(50)][-1] == [("paused", 0), (meanwhile, 2)]
    last.request.is_running = 0
    assert grants(machine) == [("paused", 0), ("placed", 2)]


def test_a_job_whose_mask_is_too_small_for_it_does_not_outwait_an_urgent_one():
    machine = Machine(2)
    machine.add(WASTEFUL, THROUGHPUT, allowed=1)
    assert [grants(machine) for _ in range(500)][-1] == [("free", 1)]
    machine.add(WASTEFUL, THROUGHPUT, priority=2)
    assert grants(machine) == [("paused", 0), ("placed", 2)]


@pytest.mark.parametrize("priority", [0, 1])
def test_a_job_that_mostly_sleeps_does_not_wait_for_a_turn_each_time(priority):
    machine, served = Machine(2), 0
    machine.add(WASTEFUL, THROUGHPUT, priority=priority, has_history=1, remaining=1000)
    sleeper = machine.add(WASTEFUL, THROUGHPUT, has_history=1)
    for _ in range(500):
        sleeper.request.width = 2
        if grants(machine)[1] == ("placed", 2):
            served, sleeper.request.width = served + 1, 0
            machine.decide(1e-4)
    assert served > 400


def test_masks_that_overlap_in_part_starve_no_job():
    machine = Machine(8)
    for mask in (0x0F, 0xF0, 0x3C):
        machine.add(amdahl(0), THROUGHPUT, mask, width=4)
    assert sum(grants(machine)[2][0] != "paused" for _ in range(100)) > 50


def test_a_job_that_cannot_be_paused_keeps_a_core():
    machine = Machine(2)
    machine.add(amdahl(0), THROUGHPUT, can_pause=0), machine.add(WASTEFUL, THROUGHPUT)
    counts = Counter(grants(machine)[0] for _ in range(1000))
    assert set(counts) == {("placed", 1), ("placed", 2)} and counts["placed", 2] > 800


def test_more_jobs_than_cores_share_them_and_take_turns_at_having_one():
    machine = Machine(2)
    for _ in range(3):
        machine.add(amdahl(0.1), THROUGHPUT)
    alone = Counter([mode for mode, _ in grants(machine)].index("placed") for _ in range(300))
    assert len(alone) == 3 and min(alone.values()) > 90


@pytest.mark.parametrize("seed", range(30))
def test_grants_keep_to_masks_and_quotas_and_do_not_overlap(seed):
    random, machine = Random(seed), Machine()
    for _ in range(random.randint(2, 40)):
        mask, group = random.choice([0, 0xF, 0xFF, 0xFF0, 0xFFFF0000, 1 << 63]), random.randint(1, 3)
        fields = {
            "width": random.choice([0, 1, 4, 64]),
            "priority": random.randint(-1, 1),
            "quota": (5, 20, 64)[group - 1],
        }
        machine.add(
            amdahl(random.random() / 5), random.choice([THROUGHPUT, LATENCY, ENERGY]), mask, group=group, **fields
        )
    for _ in range(20):
        machine.decide()
        jobs = machine.table.jobs[: machine.table.count]
        owned = [core for job in jobs if job.count for core in cores_of(job.granted)]
        assert len(owned) == len(set(owned)) == sum(job.count for job in jobs)
        assert all(set(cores_of(job.granted)) <= set(cores_of(job.request.allowed)) for job in jobs)
        assert all(job.count <= job.request.width and cores_of(job.granted) for job in jobs)
        assert sum(job.count for job in jobs if job.request.group == 1) <= 5


def test_a_job_keeps_its_cores_and_gets_near_ones():
    machine = Machine(8)
    machine.order.processors[:8] = [0, 2, 4, 6, 1, 3, 5, 7]
    first, second = machine.add(amdahl(0), THROUGHPUT, width=4), machine.add(amdahl(0), THROUGHPUT, width=2)
    machine.decide()
    assert (cores_of(first.granted), cores_of(second.granted)) == ([0, 2, 4, 6], [1, 3])
    first.request.width, second.request.width = 1, 3
    machine.decide()
    assert (cores_of(first.granted), cores_of(second.granted)) == ([0], [1, 3, 5])


def test_the_second_threads_of_cores_come_last():
    listing = "Package:0.Core:0.PU:0 Package:0.Core:0.PU:4 Package:0.Core:1.PU:2 "
    listing += "Package:1.Core:0.PU:1 Package:1.Core:0.PU:5\n"
    assert ordered(listing) == [0, 2, 1, 4, 5] and ordered("") == []


def test_xcs_learns_the_best_action_in_each_state_and_generalizes():
    random, learner = Random(0), Learner()
    for _ in range(8000):
        state, action = random.choice(weights.STATES), random.randrange(len(weights.ACTIONS))
        learner.learn(state, action, float(action == 2 * state[0]))
    rules = learner.rules()
    chosen = weights.learned_weights((1, 0, 0), dict.fromkeys(weights.OBJECTIVES, rules))
    assert chosen == [weights.ACTIONS[2 * state[0]] for state in weights.STATES]
    assert max(sum(map(rule.matches, weights.STATES)) for rule in rules if rule.fitness > 0.5) >= 9


def test_the_shipped_rules_cover_every_state():
    for rules in weights.shipped_rules().values():
        assert sum(any(rule.matches(state) for rule in rules) for state in weights.STATES) == len(weights.STATES)
