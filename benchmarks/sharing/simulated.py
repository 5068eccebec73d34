"""These experiments run the policy of `pace run`, which is the same C code, on a simulated machine with 64 cores.

The jobs, and what becomes of them without the policy, are only models. The policy is told each job's true speeds and
length, as it would know them from an earlier run.
"""

import ctypes
import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from statistics import geometric_mean, mean
from typing import NamedTuple

from pace.runtime.share import weights
from pace.runtime.share.table import COUNTS, MODES, Order, Table
from pace.runtime.share.xcs import Learner
from pace.toolchain.native import find_native
from pace.toolchain.own_code import LIBRARY_FLAGS, built

CORES, TICK = 64, 0.02
#: In seconds: a barrier costs the first, waking a thread on the same core the second, and on any core the third. A team
#: that spins while one of its threads has no core loses the last.
_BARRIER, _HANDOVER, _WAKING, _SLICE = 3e-6, 2e-6, 8e-6, 3e-3
#: A core draws this power when it idles, if it draws 1 when it is busy.
_IDLE_POWER = 0.3


class Job(NamedTuple):
    """A job needs `work` seconds of one core, in regions of `grain` seconds. Memory feeds `saturation` threads."""

    arrival: float
    work: float
    grain: float
    serial: float
    saturation: int
    may_resize: bool

    def speed(self, cores: float, overhead: float | None = None) -> float:
        """Without an overhead for each region, the job is placed on whole cores."""
        if overhead is None:
            rounds = 1 if self.may_resize else -(-CORES // cores)
            cores, overhead = (cores, 0) if self.may_resize else (CORES / rounds, _HANDOVER * rounds * (rounds > 1))
        parallel = self.serial / min(cores, 1) + (1 - self.serial) / min(cores, self.saturation)
        return self.grain / (self.grain * parallel + _BARRIER + overhead)


class Result(NamedTuple):
    """These are the time until the last job ends, the mean time from a job's arrival to its end, and the energy."""

    throughput: float
    latency: float
    energy: float


def random_mix(random: Random) -> list[Job]:
    count, spread, serial = (
        random.choice((2, 3, 5, 8, 14)),
        random.choice((0.2, 1, 2)),
        random.choice((0.002, 0.01, 0.05)),
    )
    return [
        Job(
            arrival=random.uniform(0, 0.1),
            work=40 / count * 4 ** random.uniform(-spread, spread) / (1 + spread),
            grain=10 ** random.uniform(-3.3, -1),
            serial=serial * random.uniform(0, 2),
            saturation=random.choice((16, 32, CORES, CORES)),
            may_resize=random.random() < 0.5,
        )
        for _ in range(count)
    ]


@cache
def policy() -> ctypes.CDLL:
    sources = [Path(weights.__file__).with_name(name) for name in ("policy.c", "table.h")]
    return ctypes.CDLL(built("policy.so", [*find_native(os.environ), *LIBRARY_FLAGS, "-fvisibility=default"], sources))


class Machine:
    """This is a table of jobs that no process backs."""

    def __init__(self, cores: int = CORES) -> None:
        self.table, self.order, self.cores, self.now = Table(), Order(cores), cores, 0
        self.order.processors[:cores] = range(cores)

    def add(self, speeds: Sequence[float], rows: Sequence[Sequence[int]], allowed: int | None = None, **fields: int):
        """`allowed` has a bit for each core. Returns the job's entry."""
        entry = self.table.jobs[self.table.count]
        self.table.count += 1
        usual = {"width": self.cores, "quota": self.cores, "can_pause": 1, "remaining": 1, "group": self.table.count}
        for name, value in (usual | fields).items():
            setattr(entry.request, name, value)
        entry.request.speeds[:], entry.request.allowed[0], entry.usage = speeds, allowed or (1 << self.cores) - 1, 1
        for row, own in zip(rows, entry.request.weights, strict=True):
            own[:] = row
        return entry

    def decide(self, seconds: float = TICK) -> None:
        self.now += round(seconds * 1e9)
        policy().decide(ctypes.byref(self.table), ctypes.byref(self.order), ctypes.c_int64(self.now))


def run(jobs: Sequence[Job], way: str | Sequence[Sequence[int]], states: list[int] | None = None) -> Result:
    """`way` is "Linux", "in turn", "passive", or the weights for the policy. `states` gets the state of each step."""
    machine, left, ends, now, busy, step = Machine(), [job.work for job in jobs], [0.0] * len(jobs), 0.0, 0.0, TICK
    rows = weights.fixed_weights((1, 0, 0)) if isinstance(way, str) else way
    entries = [machine.add([job.speed(min(count, CORES)) for count in COUNTS], rows, has_history=1) for job in jobs]
    while any(left):
        active = [at for at, job in enumerate(jobs) if left[at] and job.arrival <= now]
        if isinstance(way, str):
            speeds, cores = _without_policy([jobs[at] for at in active], way)
        else:
            for at, entry in enumerate(entries):
                entry.request.width, entry.request.remaining = CORES * (at in active), 0.1 + left[at]
            machine.decide(step)
            if states is not None and len(active) > 1:
                states.append(policy().state_of(ctypes.byref(machine.table)))
            # A job that shares a core halves the speed of both.
            shares = [
                (entries[at].count or 1, {"sharing": 0.5, "paused": 0}.get(MODES[entries[at].mode], 1)) for at in active
            ]
            speeds = [jobs[at].speed(count) * share for at, (count, share) in zip(active, shares, strict=True)]
            cores = sum(count * share for count, share in shares)
        events = [left[at] / speed for at, speed in zip(active, speeds, strict=True) if speed]
        step = min([TICK, *events, *(job.arrival - now for job in jobs if job.arrival > now)]) + 1e-9
        now, busy = now + step, busy + step * cores
        for at, speed in zip(active, speeds, strict=True):
            left[at], ends[at] = max(left[at] - step * speed, 0), now
    latency = mean(end - job.arrival for end, job in zip(ends, jobs, strict=True))
    return Result(now, latency, _IDLE_POWER * CORES * now + (1 - _IDLE_POWER) * busy)


def _without_policy(jobs: Sequence[Job], way: str) -> tuple[list[float], float]:
    """Returns each job's speed, and the cores that are busy."""
    if not jobs:
        return [], 0
    if way == "in turn":
        first = min(jobs)
        return [job.speed(CORES) * (job is first) for job in jobs], CORES
    if way == "Linux":
        return [job.speed(CORES / len(jobs), _SLICE * (1 - 1 / len(jobs))) for job in jobs], CORES
    # Threads that sleep leave their cores to others, so each job has as many in its parallel parts as fill the machine.
    low, high = 0.0, float(CORES)
    for _ in range(12):
        cores = (low + high) / 2
        speeds = [job.speed(cores, _WAKING * CORES / cores) for job in jobs]
        used = sum(
            speed * (job.serial + (1 - job.serial) * max(cores / job.saturation, 1) + _WAKING * CORES / job.grain)
            for job, speed in zip(jobs, speeds, strict=True)
        )
        low, high = (cores, high) if used < CORES else (low, cores)
    return speeds, min(used, CORES)


def mixes() -> None:
    """Prints the others' times over the policy's, for eight random mixes."""
    random, rows, ways = Random(1), [], ("Linux", "in turn", "passive")
    print(f"SIMULATED on {CORES} cores\n{'jobs':14}", *(f"{way:>8}" for way in ways))
    for jobs in (random_mix(random) for _ in range(8)):
        ours = run(jobs, weights.fixed_weights((1, 0, 0))).throughput
        rows.append([run(jobs, way).throughput / ours for way in ways])
        print(f"{len(jobs):<14}", *(f"{ratio:8.2f}" for ratio in rows[-1]))
    print("geometric mean", *(f"{geometric_mean(column):8.2f}" for column in zip(*rows, strict=True)))


def train() -> None:
    """Learns the shipped rules. A reward is an action's gain over equal weights, in the state that lasted longest."""
    random, lessons = Random(2), []
    for jobs in (random_mix(random) for _ in range(600)):
        usual = run(jobs, weights.fixed_weights((1, 1, 1)), states := [])
        state = weights.STATES[max(sorted(set(states)), key=states.count, default=0)]
        for action, row in enumerate(weights.ACTIONS):
            lessons.append(
                (state, action, [1 - a / b for a, b in zip(run(jobs, weights.fixed_weights(row)), usual, strict=True)])
            )
    learners = {name: Learner() for name in weights.OBJECTIVES}
    for state, action, rewards in random.choices(lessons, k=30_000):
        for learner, reward in zip(learners.values(), rewards, strict=True):
            learner.learn(state, action, reward)
    stored = {"pace-rules": 1} | {name: learner.rules() for name, learner in learners.items()}
    Path(weights.SHIPPED_RULES).write_text(json.dumps(stored, separators=(",", ":")) + "\n")
    print(*(f"{len(stored[name])} rules for {name}" for name in learners), sep=", ")


def rules() -> None:
    """Prints each objective under learned weights over that under fixed ones, on mixes that training has not seen."""
    random, shipped = Random(3), weights.shipped_rules()
    every = [random_mix(random) for _ in range(200)]
    print(f"SIMULATED on {CORES} cores; less is better")
    for at, name in enumerate(weights.OBJECTIVES):
        objective = [float(other == name) for other in weights.OBJECTIVES]
        learned, fixed = weights.learned_weights(objective, shipped), weights.fixed_weights(objective)
        ratios = [run(jobs, learned)[at] / run(jobs, fixed)[at] for jobs in every]
        print(f"{name:10} geometric mean {geometric_mean(ratios):.3f}, from {min(ratios):.2f} to {max(ratios):.2f}")
