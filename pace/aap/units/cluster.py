"""This module clusters a file's functions into units of bounded size that need the same kind of optimization."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from networkx.utils import UnionFind

from pace.aap.program.graph import CallGraph, Node

#: A hot unit needs PACE's optimizer, a plain one only the native compiler's, and a cold one hardly any.
HOT, PLAIN, COLD = KINDS = ("hot", "plain", "cold")
#: Optimizing a nest takes about as long as compiling this many tokens.
NEST_TOKENS = 5000


class Unit(NamedTuple):
    """A program unit is a set of functions of one file that are compiled together. Its size is in tokens."""

    file: str
    #: The name is like "hot1", or is "" if the unit is the whole file.
    name: str
    #: This is one of `KINDS`. `pace query --json` prints it under this name.
    need: str
    functions: tuple[str, ...]
    size: int


def cluster(
    graph: CallGraph, file: str, kinds: Mapping[Node, str], sizes: Mapping[Node, int], bound: int
) -> list[Unit]:
    """Returns the file's units. It merges functions along the heaviest call edges, and packs the clusters into bins.

    A unit is larger than the bound only if one function is, or if some functions that must stay together are.
    """
    summary = graph.files[file]
    nodes = [Node(file, function.name) for function in summary.functions]
    if summary.indivisible or sum(sizes[node] for node in nodes) <= bound:
        return [_unit(file, "", nodes, kinds, sizes)]
    groups = UnionFind(nodes)
    for names in summary.inseparable:
        groups.union(*(node for name in names if (node := Node(file, name)) in kinds))
    size, kind_of = dict.fromkeys(nodes, 0), dict.fromkeys(nodes, COLD)
    for node in nodes:
        size[groups[node]] += sizes[node]
        kind_of[groups[node]] = min(kind_of[groups[node]], kinds[node], key=KINDS.index)
    # Functions that call one another often go together, so that the native compiler can still inline them.
    edges = [edge for edge in graph.calls_from(nodes) if edge[1].file == file]
    for caller, callee, _ in sorted(edges, key=lambda edge: (-edge[2], sizes[edge[1]])):
        one, other = groups[caller], groups[callee]
        if one != other and kind_of[one] == kind_of[other] and size[one] + size[other] <= bound:
            groups.union(one, other)
            size[groups[one]] = size[one] + size[other]
    members: dict[Node, list[Node]] = {}
    for node in nodes:
        members.setdefault(groups[node], []).append(node)
    units = []
    for kind in KINDS:
        bins = _packed([(size[leader], group) for leader, group in members.items() if kind_of[leader] == kind], bound)
        units += [_unit(file, f"{kind}{number}", group, kinds, sizes) for number, group in enumerate(bins, 1)]
    return units if len(units) > 1 else [units[0]._replace(name="")]


def _packed(groups: list[tuple[int, list[Node]]], bound: int) -> list[list[Node]]:
    """Packs the groups into bins by the first-fit decreasing heuristic."""
    bins: list[list[Node]] = []
    rooms: list[int] = []
    for size, group in sorted(groups, key=lambda one: -one[0]):
        position = next((position for position, room in enumerate(rooms) if size <= room), len(rooms))
        if position == len(rooms):
            bins.append([])
            rooms.append(bound)
        bins[position] += group
        rooms[position] -= size
    return bins


def _unit(file: str, name: str, nodes: list[Node], kinds: Mapping[Node, str], sizes: Mapping[Node, int]) -> Unit:
    kind = min((kinds[node] for node in nodes), key=KINDS.index, default=PLAIN)
    return Unit(file, name, kind, tuple(node.name for node in nodes), sum(sizes[node] for node in nodes))
