"""The cluster file, and the routes that follow from it."""

import re

import pytest

from pace.cluster.description import Host, Link, Switch, as_toml, read_cluster
from pace.cluster.topology import Topology
from pace.support.errors import UsageError
from tests.mpi import cluster

SMALLEST = 'version = 1\n[network]\nbytes_per_second = 1e9\nlatency_seconds = 5e-6\n[[host]]\nname = "a"\nslots = 2\n'


def read(tmp_path, data):
    (tmp_path / "c.toml").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_cluster(str(tmp_path / "c.toml"))


@pytest.mark.parametrize(
    "data",
    [
        SMALLEST,
        SMALLEST.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALLEST.encode("utf-16"),
        b"# Z\xfcrich\n" + SMALLEST.encode(),
    ],
)
def test_the_smallest_file_is_read_however_it_was_saved(tmp_path, data):
    assert read(tmp_path, data) == cluster(Host("a", 2), rate=1e9, latency=5e-6)


def test_a_count_stands_for_numbered_hosts(tmp_path):
    assert read(tmp_path, SMALLEST + "count = 2\nspeed = 2\n").hosts == (Host("a1", 2, speed=2), Host("a2", 2, speed=2))


def test_what_is_written_is_read_again(tmp_path):
    name, host = 'x "1"\\\n', Host("a", 4, speed=1.5, sockets=2, idle_watts=30.0, bytes_per_second=1.25e9)
    whole = cluster(host, 1, switches=(Switch(name),), links=(Link(("a", name), latency_seconds=0.0),))
    assert read(tmp_path, as_toml(whole)) == whole


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lacks the line `version = 1`"),
        ("{", "it is not TOML"),
        ("a = " + "[" * 5000, "it is not TOML"),
        (SMALLEST.replace("n = 1", "n = 2"), "it has version 2, and this PACE reads version 1"),
        (SMALLEST.replace("slots = 2", ""), "[[host]] number 1: it lacks `slots`"),
        (SMALLEST.replace("slots = 2", "slots = 0"), "[[host]] number 1, slots: expected `int` >= 1"),
        (SMALLEST.replace("1e9", '"fast"'), "network, bytes_per_second: expected `float`, got `str`"),
        (SMALLEST.replace("1e9", "nan"), "network, bytes_per_second: expected `float` >= 1"),
        (SMALLEST.replace("5e-6", "-1"), "network, latency_seconds: expected"),
        (SMALLEST.split("[[")[0], "it lacks `host`"),
        (SMALLEST + "sped = 2", "there is no key `sped`"),
        (SMALLEST + SMALLEST[SMALLEST.index("[[") :], "the name 'a' is used twice"),
        (SMALLEST.replace('"a"', '"a\\nrank 1=b"'), "is not a host name"),
        (SMALLEST + 'switch = "s"', "names the switch 's', which has no [[switch]]"),
        (SMALLEST + "sockets = 3", "more sockets than slots"),
        (SMALLEST + "idle_watts = 9\nbusy_watts = 0", "more idle_watts than busy_watts"),
        (SMALLEST + '[[link]]\nbetween = ["a", "b"]', "a link names 'b'"),
        (SMALLEST + 'count = 16384\n[[host]]\nname = "b"\nslots = 1', "more than 16,384 hosts"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, text, message):
    with pytest.raises(UsageError, match=f"the cluster file .*c.toml: .*{re.escape(message)}"):
        read(tmp_path, text)


def test_routes_take_the_fewest_links_and_pass_through_no_host():
    hosts = [Host(name, 1, switch=switch) for name, switch in zip("abcde", ("s", "s", "s", "t", ""), strict=True)]
    links = (
        Link(("s", "t"), 1e3, 7.0),
        Link(("a", "b"), 1e4, 30.0),
        Link(("b", "c"), 1e5, 50.0),
        Link(("t", "e"), 1e6, 100.0),
    )
    topology = Topology(cluster(*hosts, latency=2, switches=(Switch("s"), Switch("t")), links=links))
    routes = topology.routes([0, 0, 0, 0, 3, 0], [0, 1, 2, 3, 0, 4])
    assert (routes @ topology.link_latencies).tolist() == [0, 30, 2, 9, 9, 108]
    assert routes[[3]].multiply(routes[[4]]).nnz == 0


def test_hosts_that_no_route_joins_are_an_error():
    with pytest.raises(UsageError, match="no links lead from host h0 to host b"):
        Topology(cluster(1, Host("b", 1, switch="s"), switches=(Switch("s"),)))


def test_slots_are_shared_among_sockets_and_threads():
    hosts = cluster(Host("a", 9, sockets=2), Host("b", 4, sockets=2), 2)
    assert Topology(hosts).slots.tolist() == [5, 4, 2, 2, 2]
    assert Topology(hosts, threads=4).slots.tolist() == [1, 1, 1, 0]
