"""This module chooses the hottest part of the call graph, lays it out and draws it as SVG."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from pace.aap.application import Application
from pace.aap.program.graph import Node
from pace.aap.units.cluster import Unit
from pace.report.kit.markup import Content, tag
from pace.report.partition.queries import effect_lines

#: A drawing of more functions could not be read.
_DRAWN = 30
#: These are the size of a box and the pitch of the grid in pixels, and the length of a label in characters.
_WIDTH, _HEIGHT, _ACROSS, _DOWN, _LABEL = 200, 46, 260, 62, 24


def call_graph(application: Application) -> Content:
    places = _layout(application, _shown(application))
    units = {Node(unit.file, name): n for n, unit in enumerate(application.units) for name in unit.functions}
    width, height = (max((place[axis] for place in places.values()), default=0) for axis in (0, 1))
    arrow = tag("path", d="M0 0L8 4L0 8z")
    head = tag("marker", arrow, id="head", markerUnits="userSpaceOnUse", markerWidth=8, markerHeight=8, refX=8, refY=4)
    calls = (_calls(application, node, places) for node in places)
    boxes = (_box(application, node, units[node], *place) for node, place in places.items())
    return tag(
        "svg", head, calls, boxes, role="img", aria_label="Call graph", width=width + _ACROSS, height=height + _DOWN
    )


def unit_name(unit: Unit) -> str:
    return f"{unit.file} {unit.name}".rstrip()


def unit_colour(unit: int) -> str:
    """Returns the colour of the unit with this number. Steps of the golden angle keep neighbouring hues apart."""
    return f"hsl({(210 + unit * 137.5) % 360:.0f} 60% 45%)"


def _shown(application: Application) -> list[Node]:
    """Returns the functions that take most time, each with the shortest chain of calls that leads to it."""
    graph, hotness = application.graph, application.hotness
    starts = [*graph.mains, *(node for node in graph.functions if not graph.direct.in_degree(node))]
    parents: dict[Node, Node | None] = {}
    for start in sorted(starts, key=lambda node: (node not in graph.mains, -hotness.total[node])):
        pending = [start] * (start not in parents)
        parents.setdefault(start, None)
        for node in pending:
            pending += (fresh := [callee for callee in graph.direct[node] if callee not in parents])
            parents.update(dict.fromkeys(fresh, node))
    shown: dict[Node, None] = {}
    for hot in sorted(graph.functions, key=lambda node: (-hotness.own[node], node))[:_DRAWN]:
        chain = [hot]
        while chain[-1] not in shown and (parent := parents.get(chain[-1])):
            chain.append(parent)
        fits = len(shown) + len(chain) <= _DRAWN
        shown.update(dict.fromkeys(reversed(chain) if fits else [hot] * (len(shown) < _DRAWN)))
    return list(shown)


def _layout(application: Application, nodes: list[Node]) -> dict[Node, tuple[int, int]]:
    """Places each function to the right of its callers, recursion aside, and as near to their rows as it can."""
    graph = application.graph
    drawn: nx.DiGraph[Node] = nx.DiGraph()
    drawn.add_nodes_from(nodes)
    drawn.add_edges_from((node, callee) for node in nodes for callee in graph.direct[node] if callee in drawn)
    columns: dict[Node, int] = {}
    for node in reversed(list(nx.dfs_postorder_nodes(drawn))):
        columns[node] = max((columns[one] for one in drawn.predecessors(node) if one in columns), default=-1) + 1
    rows: dict[Node, int] = {}

    def barycentre(node: Node) -> float:
        above = [rows[caller] for caller in graph.direct.predecessors(node) if caller in rows]
        return sum(above) / len(above) if above else 0

    for column in sorted(set(columns.values())):
        ordered = sorted((node for node in nodes if columns[node] == column), key=barycentre)
        rows.update((node, row) for row, node in enumerate(ordered))
    return {node: (2 + columns[node] * _ACROSS, 2 + rows[node] * _DOWN) for node in nodes}


def _calls(application: Application, caller: Node, places: dict[Node, tuple[int, int]]) -> Iterator[Content]:
    inlined = application.imported_by(caller)
    x1, y1 = places[caller][0] + _WIDTH, places[caller][1] + _HEIGHT // 2
    for callee in (one for one in application.graph.direct[caller] if one in places and one != caller):
        x2, y2 = places[callee][0], places[callee][1] + _HEIGHT // 2
        kind = "call" + " inlined" * (callee in inlined) + " back" * (x2 < x1)
        yield tag("path", class_=kind, d=f"M{x1} {y1}C{x1 + 40} {y1} {x2 - 40} {y2} {x2} {y2}")


def _box(application: Application, node: Node, unit: int, x: int, y: int) -> Content:
    graph, hotness = application.graph, application.hotness
    label, cold = graph.label(node), hotness.cold(node)
    tooltip = [f"{label}, in {unit_name(application.units[unit])}", *effect_lines(graph.effects(node)._asdict()), cold]
    fill = f"hsl(12 90% {99 - 36 * min(hotness.own[node], 1) ** 0.5:.0f}%)"
    parts = [
        tag("title", "\n".join(line[:300] for line in tooltip if line)),
        tag("rect", class_="box", width=_WIDTH, height=_HEIGHT, rx=3, fill=fill),
        tag("rect", width=8, height=_HEIGHT, fill=unit_colour(unit)),
        tag("text", label if len(label) <= _LABEL else f"…{label[1 - _LABEL :]}", class_="name", x=16, y=19),
        tag("text", f"{hotness.own[node]:.1%} own, {hotness.total[node]:.0%} total", x=16, y=36),
    ]
    return tag("g", parts, transform=f"translate({x} {y})", class_="cold" * bool(cold))
