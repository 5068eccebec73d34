"""This module predicts the time and the energy of a placed program."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pace.cluster.description import Host
from pace.cluster.estimate import Estimator
from pace.cluster.program import REPLAY_COST, Excerpt, Program
from pace.cluster.replay import replay_program, replayed_seconds
from pace.cluster.tools import simgrid_flags
from pace.cluster.topology import Placement, Topology
from pace.cluster.trace import Floats, Indices

#: A host without figures is taken to draw so many watts for each core, when it idles and when it is busy.
_IDLE_WATTS, _BUSY_WATTS = 4.0, 10.0


class Outcome(NamedTuple):
    """An outcome is the prediction for one placement. Hosts without a rank draw no power."""

    placement: Placement
    seconds: float
    joules: float
    #: The hosts draw this much while all ranks compute.
    peak_watts: float


class Simulator:
    """A simulator replays one program on one cluster. If it cannot, it gives the estimate."""

    def __init__(self, program: Program, topology: Topology) -> None:
        topology.check_room(program.ranks)
        self.program, self.topology = program, topology
        self.replays = simgrid_flags() is not None and program.replay_cost <= 2 * REPLAY_COST
        self._outcomes: dict[bytes, Outcome] = {}

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.program.totals, self.topology)

    @cached_property
    def _excerpt_estimator(self) -> Estimator:
        return Estimator(self.program.excerpt.totals(), self.topology)

    def outcomes(self, placements: Sequence[Placement]) -> list[Outcome]:
        """Predicts each placement, with as many replays at a time as there are cores."""
        fresh = {one.tobytes(): one for one in placements if one.tobytes() not in self._outcomes}
        runs = [self._run(placement) for placement in fresh.values()]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            times = pool.map(lambda run: run[0](), runs)
            for (key, placement), (_, compute), seconds in zip(fresh.items(), runs, times, strict=True):
                idle, extra = self._watts(placement)
                busy = compute / self.topology.speeds[self.topology.host_of_socket[placement]]
                self._outcomes[key] = Outcome(
                    placement, seconds, idle * seconds + extra @ busy, self.peak_watts(placement)
                )
        return [self._outcomes[placement.tobytes()] for placement in placements]

    def _run(self, placement: Placement) -> tuple[Callable[[], float], Floats]:
        """Returns a function for the run time, which any thread may call, and each rank's work.

        An excerpt's time is scaled by the ratio of the estimates for the whole run and for the excerpt. The result is
        never less than the busiest link needs for its bytes, or the busiest rank for its work.
        """
        program, whole = self.program, self.estimator.loads(placement)
        part = self._excerpt_estimator.loads(placement).seconds if self.replays else 0
        if not part:
            return lambda: whole.seconds, program.totals.compute
        excerpt, scale, compute = program.excerpt, whole.seconds / part, program.totals.compute
        work = compute / self.topology.speeds[self.topology.host_of_socket[placement]] + program.totals.asleep
        least = max(whole.links, float(work.max()))
        if program.farm:
            excerpt = Excerpt(program.farm.dealt(*self._workers(placement)), program.ranks)
            dealt = excerpt.totals().compute
            scale = compute.sum() / dealt.sum() if dealt.any() else 1
            compute, least = dealt * scale, 0
        replayer = replay_program()
        return lambda: max(replayed_seconds(replayer, excerpt, self.topology, placement) * scale, least), compute

    def _workers(self, placement: Placement) -> tuple[Floats, Floats, Floats]:
        """Returns the speed of each worker, and the latency and the bandwidth from the master to it."""
        assert self.program.farm
        topology, hosts = self.topology, self.topology.host_of_socket[placement]
        master, workers = hosts[self.program.farm.master], hosts[self.program.farm.workers]
        routes = topology.routes(master, workers)
        slowness = (routes * (1 / topology.link_rates)).max(axis=1).toarray().ravel()
        rates = 1 / np.maximum(slowness, 1 / topology.local_rates[master])
        return topology.speeds[workers], routes @ topology.link_latencies, rates

    def peak_watts(self, placement: Placement) -> float:
        return float(self.host_watts(*np.unique(self.topology.host_of_socket[placement], return_counts=True)).sum())

    def host_watts(self, hosts: Indices | int, ranks: Indices) -> Floats:
        """Returns the power of each host while so many ranks compute on it."""
        idle, busy, cores = self._power[hosts].T
        return np.asarray(idle + (busy - idle) * np.minimum(1, ranks * self.topology.threads / cores))

    def _watts(self, placement: Placement) -> tuple[float, Floats]:
        """Returns the idle power of the hosts in use, and the power that each rank adds while it computes."""
        hosts = self.topology.host_of_socket[placement]
        idle, busy, cores = self._power.T
        return float(idle[np.unique(hosts)].sum()), ((busy - idle) / cores)[hosts] * self.topology.threads

    @cached_property
    def _power(self) -> Floats:
        return np.array([(*watts_of(host), host.cores or host.slots) for host in self.topology.hosts], float)


def watts_of(host: Host) -> tuple[float, float]:
    """Returns the idle and the busy power. A missing one keeps the default ratio to the other, but busy is never 0."""
    idle, busy = host.idle_watts, host.busy_watts
    if busy is None:
        busy = (host.cores or host.slots) * _BUSY_WATTS if not idle else idle * _BUSY_WATTS / _IDLE_WATTS
    return busy * _IDLE_WATTS / _BUSY_WATTS if idle is None else idle, busy


def energy_basis(hosts: Sequence[Host]) -> str:
    """Says where the figures for power come from. Energy is never measured here, only modelled from those."""
    if any(None in (host.idle_watts, host.busy_watts) for host in hosts):
        return "assumed"
    return "metered" if all(host.power_source == "meter" for host in hosts) else "given"
