"""These experiments compare PACE with real runs. Those on test hosts need root."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.mpi import monitored, monitoring, profiled, run, seconds_of
from benchmarks.mpi.hosts import Hosts, namespace_hosts

#: Each has the Mbit/s of each switch's hosts, the slots of a host, and the Mbit/s between the switches.
_CLUSTERS = {
    "2 hosts": ([[400, 400]], 1, 0),
    "4 hosts": ([[200, 200, 200, 50]], 1, 0),
    "2 switches": ([[400, 400], [400, 400]], 2, 100),
}


def traffic(programs: Sequence[Path], _: Path) -> None:
    """Compares the profile with Open MPI's own counts, which do not see persistent sends, and with the prediction."""
    print(f"{'program':12} {'ranks':>5}  {'profile':8} {'prediction':10} {'its bytes':>9}")
    for program in programs:
        for ranks in (6, 16):
            prefix, predicted = program.with_name("monitored"), program.with_name("predicted.json")
            found = json.loads(profiled(program, ranks, *monitoring(prefix)).read_text())["traffic"]
            run("pace", "predict", program.with_name("compile_commands.json"), "--ranks", ranks, "--json", predicted)
            counted, guess = monitored(prefix, ranks), json.loads(predicted.read_text())["traffic"]
            is_right = np.equal(guess["bytes"], found["bytes"]) & np.equal(guess["messages"], found["messages"])
            verdict = (
                "WRONG" if (guess["exact"] & ~is_right).any() else "exact" if np.all(guess["exact"]) else "estimate"
            )
            agreement = "equal" if found == counted else "DIFFERS" if np.any(counted["bytes"]) else "unseen"
            ratio = (np.sum(guess["bytes"]) + 1) / (np.sum(found["bytes"]) + 1)
            print(f"{program.name:12} {ranks:5}  {agreement:8} {verdict:10} {ratio:9.2f}")


def overhead(programs: Sequence[Path], _: Path) -> None:
    """Times each program with and without the profiler in turn, on two ranks with a core each."""
    ratios = []
    for program in programs:
        command = ["mpirun", "-n", 2, program, 150 if program.name == "coupled" else 300]
        pairs = [(seconds_of(*command), seconds_of("pace", "profile", "--", *command)) for _ in range(5)]
        ratios.append(median(with_it / without for without, with_it in pairs))
        print(f"{program.name:12} {median(pair[0] for pair in pairs):7.3f} s {ratios[-1] - 1:+7.1%}", flush=True)
    print(f"median {median(ratios) - 1:+.1%}, worst {max(ratios) - 1:+.1%}")


def accuracy(programs: Sequence[Path], folder: Path) -> None:
    """Profiles each program on this machine alone, simulates it on test hosts, and then runs it there."""
    errors = []
    for name, (switches, slots, trunk) in _CLUSTERS.items():
        with namespace_hosts(folder, switches, slots, trunk) as hosts:
            cluster, ranks = _measured(hosts), slots * sum(map(len, switches))
            for program in programs:
                printed = run("pace", "simulate", profiled(program, ranks), "--cluster", cluster, "--json").stdout
                simulated = json.loads(printed)["seconds"]
                real = median(seconds_of(*hosts.mpirun, "-n", ranks, program) for _ in range(3))
                errors.append(abs(error := simulated / real - 1))
                print(
                    f"{name:11} {program.name:12} real {real:6.3f} s, simulated {simulated:6.3f} s {error:+7.1%}",
                    flush=True,
                )
    print(
        f"median error {median(errors):.1%}, worst {max(errors):.0%}; "
        f"{sum(error < 0.1 for error in errors)} of {len(errors)} within 10%"
    )


def rankfile(programs: Sequence[Path], folder: Path) -> None:
    """Runs each program on test hosts, placed by slot, by node and by PACE in turn."""
    with namespace_hosts(folder, *_CLUSTERS["2 switches"]) as hosts:
        cluster = _measured(hosts)
        for program in programs:
            placed = program.with_name("rankfile")
            printed = run(
                "pace", "place", profiled(program, 8), "--cluster", cluster, "--output", placed, "--json"
            ).stdout
            ways = (["--map-by", "slot"], ["--map-by", "node"], ["--rankfile", placed])
            turns = [[seconds_of(*hosts.mpirun, "-n", 8, *way, program) for way in ways] for _ in range(3)]
            by_slot, by_node, ours = np.median(turns, axis=0)
            predicted = 1 / (1 - json.loads(printed)["gain"])
            speeds = (
                f"{by_slot / ours:5.2f} times by slot (predicted {predicted:.2f}), {by_node / ours:5.2f} times by node"
            )
            print(f"{program.name:12} {ours:6.3f} s, {speeds}", flush=True)


def _measured(hosts: Hosts) -> Path:
    cluster = hosts.hostfile.with_name("cluster.toml")
    cluster.write_text(run(*hosts.prefix, "pace-characterize", "--hostfile", hosts.hostfile).stdout)
    return cluster
