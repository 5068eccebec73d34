"""This module has Scotch map the ranks onto some slots, by dual recursive bipartitioning."""

from __future__ import annotations

import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from pace.cluster.tools import scotch_mapper
from pace.cluster.topology import Placement, Topology
from pace.cluster.trace import Indices, occurrences

#: The sum of the edges' weights must fit Scotch's 32-bit integers, also when it is multiplied by a distance.
_TOTAL_WEIGHT = 1 << 22


def scotch_placement(graph: csr_array, topology: Topology, slots: Indices) -> Placement | None:
    """Returns None if Scotch is missing or fails. `graph` is symmetric, and `slots` has a socket for each rank."""
    if not (mapper := scotch_mapper()) or not graph.nnz:
        return None
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    sockets, sizes = slots[starts], np.diff(starts, append=len(slots))
    with tempfile.TemporaryDirectory(prefix="pace-scotch-") as folder:
        source, target = Path(folder, "ranks.grf"), Path(folder, "slots.tgt")
        source.write_text(_graph(graph))
        target.write_text(_target(topology, sockets, sizes))
        # The options ask for a repeatable result, and for equal parts before a small cut.
        done = subprocess.run([mapper, "-Cd", "-cb", "-b0", source, target], capture_output=True, check=False)
    if done.returncode:
        return None
    parts = np.zeros(len(slots), np.int64)
    ranks, found = np.array(done.stdout.split()[1:], np.int64).reshape(-1, 2).T
    parts[ranks] = found
    # Scotch only strives for balance, so the ranks that overfill a socket get the slots that are left.
    is_over = occurrences(parts) >= sizes[parts]
    parts[is_over] = np.repeat(np.arange(len(sizes)), sizes - np.bincount(parts[~is_over], minlength=len(sizes)))
    return np.asarray(sockets[parts])


def _graph(graph: csr_array) -> str:
    weights = np.ceil(graph.data * (_TOTAL_WEIGHT / graph.data.sum())).astype(np.int64)
    words, starts = list(map(str, np.column_stack([weights, graph.indices]).ravel().tolist())), graph.indptr.tolist()
    lines = (" ".join([str(end - start), *words[2 * start : 2 * end]]) for start, end in pairwise(starts))
    return "\n".join(["0", f"{graph.shape[0]} {graph.nnz}", "0 010", *lines, ""])


def _target(topology: Topology, sockets: Indices, sizes: Indices) -> str:
    """Returns a tree of switches, hosts and sockets if its branches are alike, or else a weighted complete graph."""
    hosts, levels, above = topology.host_of_socket[sockets], [], 1
    for level, distance in ((topology.node_of_host[hosts], 20), (hosts, 10), (sockets, 1)):
        runs = np.diff(np.flatnonzero(np.diff(level, prepend=-1, append=-1)))
        if np.ptp(runs) or np.ptp(sizes):
            return f"cmpltw {len(sizes)} {' '.join(map(str, sizes))}\n"
        levels += [f"{len(runs) // above} {distance}"] * (len(runs) > above)
        above = len(runs)
    return f"tleaf {len(levels)} {' '.join(levels)}\n" if levels else "cmplt 1\n"
