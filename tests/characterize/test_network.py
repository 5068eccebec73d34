"""A cluster's description follows from noisy measurements of its pairs of hosts."""

import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

from benchmarks.mpi import ENVIRONMENT
from benchmarks.mpi.modelled import thesis_cluster
from pace.characterize import network
from pace.characterize.network_model import cluster_of
from pace.cluster.description import Host, Link, Switch, as_toml, read_cluster
from pace.cluster.topology import Topology
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from tests.mpi import cluster, needs_mpi


def between_all(hosts):
    """Returns the bandwidth and the latency of each pair of different hosts."""
    topology = Topology(hosts)
    routes = topology.routes(*np.triu_indices(len(hosts.hosts), 1))
    return 1 / (routes * (1 / topology.link_rates)).max(axis=1).toarray().ravel(), routes @ topology.link_latencies


RACKS = cluster(
    *(Host(f"h{at}", 2, speed=1 + at % 2, switch="st"[at // 3]) for at in range(6)),
    Host("far", 1, switch="s", latency_seconds=0.01),
    switches=(Switch("s"), Switch("t")),
    links=(Link(("s", "t"), 2e7, 1e-3),),
)


@pytest.mark.parametrize("truth", [cluster(2, 2), thesis_cluster(), RACKS])
def test_links_switches_and_speeds_are_recovered(tmp_path, truth):
    noise, (rates, latencies) = np.random.default_rng(0), between_all(truth)
    readings = {("eager", 0, 1): 4000}
    for a, b, rate, latency in zip(*np.triu_indices(len(truth.hosts), 1), rates, latencies, strict=True):
        figures = {"rate": rate, "latency": latency, "overhead": 1e-6}
        readings |= {(name, a, b): value * noise.uniform(0.97, 1.03) for name, value in figures.items()}
    for at, host in enumerate(truth.hosts):
        figures = {"machine": at, "cores": host.slots, "sockets": 1, "work": 1 / host.speed, "rate": 1e9}
        readings |= {(name, at, at): value for name, value in (figures | {"latency": 1e-6, "overhead": 0}).items()}
    found = cluster_of({host.name: None for host in truth.hosts}, readings, {("machine", 0, 0): -1, ("work", 0, 0): 1})
    (tmp_path / "c.toml").write_text(as_toml(found))
    found = read_cluster(str(tmp_path / "c.toml"))
    assert np.allclose(between_all(found), (rates, latencies), rtol=0.2)
    assert np.allclose([(h.slots, h.speed) for h in found.hosts], [(h.slots, h.speed) for h in truth.hosts], rtol=0.11)
    assert len(found.switches) == 2 * (truth is RACKS)


@needs_mpi
def test_power_comes_from_a_meter_where_there_is_one(tmp_path, monkeypatch):
    """A file stands in for the meter. Its power keeps rising, so the busy half second draws more than the idle one."""
    (meter := tmp_path / "intel-rapl:0").mkdir()
    since, is_over = time.monotonic(), threading.Event()

    def count():
        while not is_over.wait(0.01):
            write_atomically(str(meter / "energy_uj"), repr(4 ** (time.monotonic() - since)).encode())

    with ExitStack() as cleaning:
        threading.Thread(target=count).start()
        cleaning.callback(is_over.set)
        monkeypatch.setattr(network, "METERS", str(tmp_path))
        for name, value in ENVIRONMENT.items():
            monkeypatch.setenv(name, value)
        (tmp_path / "hosts").write_text("localhost  # twice\r\nlocalhost\r\n")
        (host,) = network.measure_cluster(str(tmp_path / "hosts")).hosts
    assert (host.slots, host.speed, host.power_source) == (2, 1, "meter") and 0 < host.idle_watts < host.busy_watts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# none", "names no host"),
        ("a slots=0", "hosts:1: the slots must be"),
        ("a\n-b", "hosts:2: this is not a line"),
    ],
)
def test_a_wrong_hostfile_is_an_error(tmp_path, text, message):
    (tmp_path / "hosts").write_text(text)
    with pytest.raises(UsageError, match=message):
        network.measure_cluster(str(tmp_path / "hosts"))
