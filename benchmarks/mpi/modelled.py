"""These experiments place programs on clusters that exist only as descriptions."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.mpi import profiled, run
from pace.cluster.description import Cluster, Host, Link, Network, Switch, as_toml
from pace.cluster.place import Placer
from pace.cluster.program import Program
from pace.cluster.simulate import Simulator
from pace.cluster.topology import Topology
from pace.cluster.workload import workload_of

#: These are the hosts of Tetzlaff's thesis: their number, cores, MB/s within a host, and median time of a function in
#: microseconds, from which their speeds follow (his Tables 7.6 to 7.8).
_HOSTS = (
    (1, 2, 161, 5.08),
    (1, 2, 396, 10.5),
    (2, 2, 547, 3.57),
    (2, 2, 502, 3.12),
    (1, 8, 262, 3.05),
    (9, 2, 928, 2.33),
)
_SHUFFLES = 5


def thesis_cluster() -> Cluster:
    """Sixteen hosts on two switches reach each other at about 23 MB/s, but the one with eight cores at 0.33 MB/s."""
    hosts: list[Host] = []
    for count, cores, local, microseconds in _HOSTS:
        for number in range(len(hosts) + 1, len(hosts) + count + 1):
            figures = {"speed": 2.33 / microseconds, "local_bytes_per_second": local * 1e6}
            link = {"switch": "west" if number <= 8 else "east", "bytes_per_second": 0.33e6 if cores == 8 else None}
            hosts.append(Host(f"n{number}", cores, **figures, **link))
    switches = Switch("west"), Switch("east")
    return Cluster(Network(24e6, 1e-4), tuple(hosts), switches, (Link(("west", "east"), 22e6 * 8, 2e-5),))


def placement(programs: Sequence[Path], _: Path) -> None:
    """As in the thesis, the default is the mean time of placing by slot after five shuffles of the hostfile."""
    cluster = thesis_cluster()
    topology, random = Topology(cluster), np.random.default_rng(0)
    orders = [random.permutation(len(cluster.hosts)) for _ in range(_SHUFFLES)]
    for ranks in (8, 16):
        gains, ratios = [], []
        for program in programs:
            workload = workload_of(json.loads(profiled(program, ranks).read_text()))
            simulator = Simulator(Program(workload, cluster), topology)
            placer = Placer(simulator)
            best, defaults = placer.best(), simulator.outcomes([Placer(simulator, order).by_slot for order in orders])
            gains.append(1 - best.seconds / mean(one.seconds for one in defaults))
            ratios.append([one.seconds / best.seconds for one in simulator.outcomes(list(placer.usual.values()))])
            others = ", ".join(f"{name} {ratio:6.2f}" for name, ratio in zip(placer.usual, ratios[-1], strict=True))
            print(f"{ranks:2} {program.name:12} gain {gains[-1]:4.0%}; time over ours: {others}", flush=True)
        print(f"{ranks} ranks: mean gain {mean(gains):.0%}; least time over ours {np.min(ratios, axis=0).round(2)}")


def scale(_: Sequence[Path], folder: Path) -> None:
    """Places 4,096 ranks that exchange halos in a cube, in order and shuffled, and that all talk to each other."""
    switches = tuple(Switch(f"leaf{at}") for at in range(16))
    hosts = tuple(Host(f"{switch.name}-", 16, count=16, sockets=2, switch=switch.name) for switch in switches)
    links = tuple(Link((switch.name, "spine"), 4e9) for switch in switches)
    cluster, profile = folder / "large.toml", folder / "large.json"
    cluster.write_text(as_toml(Cluster(Network(1e9, 5e-6), hosts, (*switches, Switch("spine")), links)))
    cube, random = np.arange(4096).reshape(16, 16, 16), np.random.default_rng(0)
    halo, shuffle = np.zeros((4096, 4096), int), random.permutation(4096)
    for axis in range(3):
        halo[cube, np.roll(cube, 1, axis)] = halo[cube, np.roll(cube, -1, axis)] = 100
    uneven = halo * random.integers(1, 20, halo.shape)
    patterns = {"halo": halo, "shuffled": halo[shuffle][:, shuffle], "uneven": uneven, "dense": 1 + uneven}
    for name, messages in patterns.items():
        traffic = {"bytes": (messages * (9 if name == "dense" else 80_000)).tolist(), "messages": messages.tolist()}
        profile.write_text(json.dumps({"pace-profile": 1, "traffic": traffic}))
        start = time.perf_counter()
        found = json.loads(run("pace", "place", profile, "--cluster", cluster, "--json").stdout)
        others = ", ".join(f"{other} {seconds / found['seconds']:.2f}" for other, seconds in found["usual"].items())
        print(
            f"{name:9} placed in {time.perf_counter() - start:4.1f} s; {found['time']} time over ours: {others}",
            flush=True,
        )
