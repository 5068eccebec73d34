"""What the tests of MPI jobs share: the optional tools, small clusters, and workloads that are written out by hand."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks.mpi import ENVIRONMENT
from benchmarks.tools import pace_command
from pace.cluster import tools
from pace.cluster.description import Cluster, Host, Network
from pace.cluster.program import Program
from pace.cluster.simulate import Simulator
from pace.cluster.topology import Topology
from pace.cluster.trace import CALL, TRANSFER, Kind, Trace, table
from pace.cluster.workload import Workload

needs_mpi = pytest.mark.skipif(tools.mpi_flags("compile") is None, reason="Open MPI is not installed")
needs_simgrid = pytest.mark.skipif(tools.simgrid_flags() is None, reason="SimGrid is not installed")
needs_scotch = pytest.mark.skipif(not tools.scotch_mapper(), reason="Scotch is not installed")
needs_namespaces = pytest.mark.skipif(
    not shutil.which("tc") or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0,
    reason="network namespaces need root and iproute2",
)
MPIRUN = (
    "mpirun",
    "--oversubscribe",
    "--bind-to",
    "none",
    "--mca",
    "mpi_yield_when_idle",
    "1",
    "--mca",
    "pml",
    "^ucx,cm",
)


def profile_job(folder, *command, before=(), **environment):
    """Returns the finished `pace profile`, and its profile."""
    words = [*before, pace_command("pace"), "profile", "--json", "run.json", "--html", "run.html", "--", *command]
    settings = os.environ | ENVIRONMENT | environment
    done = subprocess.run(list(map(str, words)), cwd=folder, env=settings, capture_output=True, text=True, timeout=200)
    assert "Traceback" not in done.stderr, done.stderr
    return done, json.loads((folder / "run.json").read_text())


def cluster(*hosts, rate=1e8, latency=1e-4, **others):
    """A host that is given as a number has so many slots."""
    made = (Host(f"h{at}", host) if isinstance(host, int) else host for at, host in enumerate(hosts))
    return Cluster(Network(rate, latency), tuple(made), **others)


def trace(*ranks):
    """Each rank is a list of seconds of work, and of calls. A call is a list of blocking (kind, peer, bytes[, tag])."""
    calls, transfers = [], []
    for rank, steps in enumerate(ranks):
        work = 0
        for step in [*steps, []]:
            if not isinstance(step, list):
                work += step
                continue
            for kind, peer, size, *tag in step:
                label = rank if kind >= Kind.BARRIER else sum(tag)
                transfers.append((kind, 0, peer, label, len(ranks), size, len(calls), len(calls)))
            calls.append((rank, work, 0))
            work = 0
    return Trace(np.array(calls, CALL), np.array(transfers, TRANSFER) if transfers else table(TRANSFER, 0))


def workload(*ranks):
    whole = trace(*ranks)
    sends = whole.transfers["kind"] < Kind.RECEIVE
    ends, shape = (whole.owners[sends], whole.transfers["peer"][sends]), (len(ranks),) * 2
    sent, counts = (csr_array((one, ends), shape) for one in (whole.transfers["bytes"][sends], sends[sends] * 1))
    compute = np.bincount(whole.calls["rank"], whole.calls["compute"])
    return Workload(sent, counts, compute, 0 * compute, trace=whole)


def matrix_workload(sent, compute=0.0):
    sent = np.array(sent)
    return Workload(csr_array(sent), csr_array(np.sign(sent)), np.zeros(len(sent)) + compute, np.zeros(len(sent)))


def simulator(work, hosts, **options):
    return Simulator(Program(work, hosts, **options), Topology(hosts))


def outcome(work, hosts, placement, **options):
    return simulator(work, hosts, **options).outcomes([np.array(placement)])[0]
