"""Clusters a file's functions into units of bounded size that need the same kind of optimization."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from networkx.utils import UnionFind

from pace.aap.program.graph import CallGraph, Node

#: What a unit's functions need: PACE's optimizer, the native compiler's alone, or little, being cold.
HOT, PLAIN, COLD = NEEDS = ("hot", "plain", "cold")
#: Optimizing a nest takes about as long as compiling this many tokens.
NEST_TOKENS = 5000


class Unit(NamedTuple):
    file: str
    #: Such as "hot1". It is "" if the unit is the whole file.
    name: str
    need: str
    functions: tuple[str, ...]
    size: int


def cluster(
    graph: CallGraph, file: str, needs: Mapping[Node, str], sizes: Mapping[Node, int], bound: int
) -> list[Unit]:
    """A unit is larger than the bound only if one function is, or some that must stay together are."""
    summary = graph.files[file]
    nodes = [Node(file, function.name) for function in summary.functions]
    if summary.indivisible or sum(sizes[node] for node in nodes) <= bound:
        return [_unit(file, "", nodes, needs, sizes)]
    groups = UnionFind(nodes)
    for tie in summary.ties:
        groups.union(*(node for name in tie if (node := Node(file, name)) in needs))
    size, need = dict.fromkeys(nodes, 0), dict.fromkeys(nodes, COLD)
    for node in nodes:
        size[groups[node]] += sizes[node]
        need[groups[node]] = min(need[groups[node]], needs[node], key=NEEDS.index)
    # Functions that call one another often go together, so that the native compiler can still inline them.
    edges = [edge for edge in graph.calls_from(nodes) if edge[1].file == file]
    for caller, callee, _ in sorted(edges, key=lambda edge: (-edge[2], sizes[edge[1]])):
        one, other = groups[caller], groups[callee]
        if one != other and need[one] == need[other] and size[one] + size[other] <= bound:
            groups.union(one, other)
            size[groups[one]] = size[one] + size[other]
    members: dict[Node, list[Node]] = {}
    for node in nodes:
        members.setdefault(groups[node], []).append(node)
    units = []
    for kind in NEEDS:
        bins = _packed([(size[leader], group) for leader, group in members.items() if need[leader] == kind], bound)
        units += [_unit(file, f"{kind}{number}", group, needs, sizes) for number, group in enumerate(bins, 1)]
    return units if len(units) > 1 else [units[0]._replace(name="")]


def _packed(groups: list[tuple[int, list[Node]]], bound: int) -> list[list[Node]]:
    """The largest first, each into the first unit that has room."""
    bins: list[list[Node]] = []
    rooms: list[int] = []
    for size, group in sorted(groups, key=lambda one: -one[0]):
        place = next((place for place, room in enumerate(rooms) if size <= room), len(rooms))
        if place == len(rooms):
            bins.append([])
            rooms.append(bound)
        bins[place] += group
        rooms[place] -= size
    return bins


def _unit(file: str, name: str, nodes: list[Node], needs: Mapping[Node, str], sizes: Mapping[Node, int]) -> Unit:
    need = min((needs[node] for node in nodes), key=NEEDS.index, default=PLAIN)
    return Unit(file, name, need, tuple(node.name for node in nodes), sum(sizes[node] for node in nodes))
