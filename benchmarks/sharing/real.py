"""These experiments run the jobs of `jobs.c` on this machine. Every time includes the start of `pace run`."""

import os
import signal
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from statistics import geometric_mean, median

import numpy as np

from benchmarks.sharing import shared, start
from pace.runtime.share.table import read_jobs

#: Alone, each kind of job takes about a second on two cores with so many steps.
STEPS = {
    "fine": 60000,
    "medium": 8000,
    "coarse": 600,
    "uneven": 400,
    "stream": 600,
    "barriers": 60000,
    "phased": 4800,
    "partial": 4500,
}
MIXES = (
    ("fine", "fine", "fine"),
    ("partial", "partial", "partial"),
    ("coarse", "coarse", "coarse"),
    ("fine", "coarse"),
    ("phased", "phased", "medium"),
    ("stream", "uneven", "fine"),
    ("barriers", "medium", "uneven"),
    ("fine", "medium", "stream", "phased"),
)
#: Plain jobs can spin against each other for minutes. They are ended after this multiple of their time in turn.
_PATIENCE = 1.3


def _together(commands: Sequence[Sequence[object]], limit: float = 600, **environment: str) -> tuple[float, list[str]]:
    """Returns the time until the last has ended, and their outputs."""
    since = time.perf_counter()
    jobs = [start("timeout", f"{limit:.2f}", *command, **environment) for command in commands]
    outputs = [job.communicate()[0] for job in jobs]
    return time.perf_counter() - since, outputs


@cache
def _work(command: tuple[object, ...]) -> float:
    """Returns the job's time on one core, with the team that it has on all of them."""
    cores = os.sched_getaffinity(0)
    confined = ("taskset", "--cpu-list", min(cores), *command)
    return _together([confined], OMP_NUM_THREADS=str(len(cores)), OMP_WAIT_POLICY="passive")[0]


def mixes(program: Path, turns: int) -> None:
    """Runs each mix at twice that length. The figures are the median times of the others over that of `pace run`.

    The ideal keeps every core busy, and runs each job on one core or on all, whichever costs less.
    """
    rows, cores = [], len(os.sched_getaffinity(0))
    print(f"{'mix':32} {'pace run':>9} {'Linux':>6} {'in turn':>7} {'passive':>7} {'ideal':>7}")
    for mix in MIXES:
        commands, times = [(program, kind, 2 * STEPS[kind]) for kind in mix], []
        for turn in range(turns):
            each = [_together([command]) for command in commands]
            in_turn = sum(seconds for seconds, _ in each)
            ideal = sum(min(seconds, _work(one) / cores) for one, (seconds, _) in zip(commands, each, strict=True))
            ours, outputs = _together([(*shared(), *command) for command in commands])
            passive = _together(commands, OMP_WAIT_POLICY="passive")[0]
            linux = times[0][1] if turn else _together(commands, _PATIENCE * in_turn)[0]
            times.append((ours, linux, in_turn, passive, ideal))
            assert outputs == [output for _, (output,) in each], "the results differ"
        rows.append(np.median([np.divide(one[1:], one[0]) for one in times], axis=0))
        print(
            f"{' '.join(mix):32} {median(one[0] for one in times):7.2f} s",
            *(f"{one:6.2f} " for one in rows[-1]),
            flush=True,
        )
    print(f"{'geometric mean':42}", *(f"{geometric_mean(column):6.2f} " for column in zip(*rows, strict=True)))
    print(f"the least of the first three is {np.min(np.array(rows)[:, :3]):.2f}")


def alone(program: Path, turns: int) -> None:
    """Times each kind of job alone, at three times its length, with and without `pace run` in turn."""
    ratios = []
    for kind, steps in STEPS.items():
        command = (program, kind, 3 * steps)
        pairs = [(_together([command])[0], _together([(*shared(), *command)])[0]) for _ in range(turns)]
        plain, ours = np.min(pairs, axis=0)
        ratios.append(ours / plain)
        print(f"{kind:9} {plain:5.2f} s {ratios[-1] - 1:+6.1%}", flush=True)
    begin = min(_together([(*shared(), "true")])[0] for _ in range(10))
    print(f"geometric mean {geometric_mean(ratios) - 1:+.1%}, of which the start takes {begin * 1e3:.0f} ms")


def urgent(program: Path, turns: int) -> None:
    """A server gets a request every 50 ms, beside two jobs that never rest."""
    ways = {
        "Linux": ((), (), {}),
        "passive": ((), (), {"OMP_WAIT_POLICY": "passive"}),
        "pace run": (shared(), shared(), {}),
        "--priority 3": (shared("--priority", 3), shared(), {}),
    }
    latencies: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(turns):
        for name, (own, others, environment) in ways.items():
            background = [start(*others, program, kind, 10**8, **environment) for kind in ("medium", "coarse")]
            server = start("timeout", 8, *own, program, "server", 60, **environment)
            latencies[name] += map(float, server.communicate()[1].split())
            for job in background:
                job.kill()
                job.communicate()
    for name, seconds in latencies.items():
        print(
            f"{name:12} median {np.median(seconds) * 1e3:7.1f} ms,",
            f"95th percentile {np.percentile(seconds, 95) * 1e3:7.1f} ms",
        )


def kills(program: Path, _: int) -> None:
    """Kills 200 jobs at random moments, a tenth of them after a stop. Others must finish with the right result."""
    random, kinds = Random(0), list(STEPS)
    right = {kind: _together([(program, kind, STEPS[kind] // 4)])[1][0] for kind in kinds}
    survivors, finished, wrong = [], 0, 0
    for number in range(201):
        for kind, job in [one for one in survivors if one[1].poll() is not None or number == 200]:
            finished, wrong = finished + 1, wrong + (job.communicate(timeout=60)[0] != right[kind])
            survivors.remove((kind, job))
        while len(survivors) < 2 and number < 200:
            survivors.append((kind := random.choice(kinds), start(*shared(), program, kind, STEPS[kind] // 4)))
        if number < 200:
            victim = start(*shared("--priority", random.randint(0, 2)), program, random.choice(kinds), 10**8)
            while victim.pid not in (job.process for job in read_jobs() or ()):
                time.sleep(0.005)
            time.sleep(random.uniform(0, 0.1))
            if number % 10 == 0:
                victim.send_signal(signal.SIGSTOP)
                time.sleep(0.5)
            victim.kill()
            victim.communicate()
    print(f"200 jobs were killed. {finished} others finished, {wrong} of them with a wrong result, and none hung.")


def anomalies(program: Path, turns: int) -> None:
    """Looks at a job's symptoms ten times a second. Any that shows while nothing is wrong is a false alarm."""
    found, missed, looks, alarms, runs, alarmed_runs = 0, [], 0, 0, 0, 0
    for anomaly in ("stall", "imbalance", "interference", "slowdown") * turns:
        job, seen = start(*shared(), program, "coarse", 3000, anomaly), set[str]()
        time.sleep(0.8)
        rival = start("sh", "-c", "while :; do :; done") if anomaly == "interference" else None
        while anomaly not in seen and (symptoms := _look(job.pid, 5)) is not None:
            seen |= symptoms
        found, missed = found + (anomaly in seen), missed + [anomaly] * (anomaly not in seen)
        for process in filter(None, (job, rival)):
            process.kill()
            process.communicate()
    for mix in [*((kind,) for kind in STEPS if kind != "uneven"), ("fine", "coarse"), ("medium", "phased", "stream")]:
        jobs = [start(*shared(), program, kind, 3 * STEPS[kind] // len(mix)) for kind in mix]
        time.sleep(0.3)
        seen_each = list(iter(lambda pid=jobs[0].pid: _look(pid, 60), None))
        looks, alarms = looks + len(seen_each), alarms + sum(map(bool, seen_each))
        runs, alarmed_runs = runs + 1, alarmed_runs + any(seen_each)
        if any(seen_each):
            print("false alarm:", *mix, *set().union(*seen_each))
        for job in jobs:
            job.communicate()
    print(f"{found} of {found + len(missed)} anomalies were found.", *(f"Missed: {name}." for name in missed))
    print(f"Without an anomaly, {alarms} of {looks} looks and {alarmed_runs} of {runs} runs showed a symptom.")


def _look(process: int, most_seconds: float) -> set[str] | None:
    """Returns None once the job has ended, or has run for so long."""
    time.sleep(0.1)
    jobs = (job for job in read_jobs() or () if job.process == process and job.seconds < most_seconds)
    return next((set(job.symptoms) for job in jobs), None)
