"""`--html`: the call graph with hotness and units, on one page that needs no other file and runs no script."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape

import networkx as nx

from pace.aap.application import Application
from pace.aap.program.graph import Node
from pace.aap.units.cluster import Unit
from pace.report.nests.listing import visible
from pace.report.partition.questions import effect_lines

#: A larger drawing could not be read, and longer tables would not be.
_DRAWN, _LISTED = 30, 200
_WIDTH, _HEIGHT, _ACROSS, _DOWN, _LABEL = 200, 46, 260, 62, 24
_STYLE = """
body { margin: 24px; font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; }
h1 { font-size: 22px; margin: 0; } h2 { font-size: 17px; margin: 24px 0 4px; } p { margin: 4px 0; color: #4b5666; }
table { border-collapse: collapse; } th, td { padding: 3px 24px 3px 0; text-align: left; vertical-align: top;
  border-bottom: 1px solid #d9dee6; overflow-wrap: anywhere; }
.graph { overflow: auto; } svg text { font: 12px ui-monospace, monospace; fill: #1c2330; }
svg .name { font-weight: 700; } svg .call { fill: none; stroke: #8793a5; marker-end: url(#head); }
svg .inlined { stroke: #0b5cad; stroke-width: 2.5; } svg .cold rect { stroke-dasharray: 4 3; }
svg .back { stroke-dasharray: 2 4; opacity: .5; }
.unit { display: inline-block; width: 10px; height: 10px; margin-right: 8px; }
"""


def as_html(application: Application, plan: str) -> str:
    graph, shown = application.graph, _shown(application)
    numbers = {Node(unit.file, name): n for n, unit in enumerate(application.units) for name in unit.functions}
    basis = application.basis
    nests = [(f"{n.share:.1%}", n.nest.name, f"{n.node.file}:{n.nest.line}", n.cold) for n in application.nests]
    units = [(_unit_name(unit), unit.need, len(unit.functions), f"{unit.size:,}") for unit in application.units]
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>pace partition</title><style>{_STYLE}</style></head><body>",
        f"<h1>{len(graph.functions):,} functions in {len(application.files):,} files</h1>",
        *(f"<p>{_text(note)}</p>" for note in (*application.warnings, *application.notes)[:_LISTED]),
        f"<h2>Call graph</h2><p>The hottest functions, by {basis}, and how they are reached. A box is redder the more"
        " time its own statements take, and dashed if it is cold. Its stripe has its unit's colour. A blue call is"
        " inlined from another file. Calls through pointers are not drawn. Point at a box for its effects.</p>",
        f'<div class="graph">{"".join(_drawing(application, shown, numbers))}</div>',
        "<h2>Nests</h2>",
        *_table(("Share", "Nest", "Place", "Cold because"), nests),
        "<h2>Units</h2>",
        *_table(("Unit", "Need", "Functions", "Size"), units, has_swatches=True),
        f"<h2>Plan</h2><details><summary>For --pace-plan</summary><pre>{escape(_visible_lines(plan))}</pre></details>",
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _unit_name(unit: Unit) -> str:
    return f"{unit.file} {unit.name}".rstrip()


def _colour(unit: int) -> str:
    """Steps of the golden angle keep neighbours apart."""
    return f"hsl({(210 + unit * 137.5) % 360:.0f} 60% 45%)"


def _table(heads: Sequence[str], rows: Sequence[Iterable[object]], *, has_swatches: bool = False) -> Iterator[str]:
    yield f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>"
    for number, row in enumerate(rows[:_LISTED]):
        swatch = f'<span class="unit" style="background: {_colour(number)}"></span>' * has_swatches
        yield f"<tr><td>{swatch}{'</td><td>'.join(_text(str(cell)) for cell in row)}</td></tr>"
    yield "</table>" + f"<p>And {len(rows) - _LISTED:,} more.</p>" * (len(rows) > _LISTED)


def _shown(application: Application) -> list[Node]:
    """The functions that take most time, each with the shortest chain of calls that leads to it."""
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
    """Each function stands to the right of its callers, recursion aside, and as near to their rows as it can."""
    graph = application.graph
    drawn: nx.DiGraph[Node] = nx.DiGraph()
    drawn.add_nodes_from(nodes)
    drawn.add_edges_from((node, callee) for node in nodes for callee in graph.direct[node] if callee in drawn)
    columns: dict[Node, int] = {}
    for node in reversed(list(nx.dfs_postorder_nodes(drawn))):
        columns[node] = max((columns[one] for one in drawn.predecessors(node) if one in columns), default=-1) + 1
    rows: dict[Node, int] = {}

    def pull(node: Node) -> float:
        above = [rows[caller] for caller in graph.direct.predecessors(node) if caller in rows]
        return sum(above) / len(above) if above else 0

    for column in sorted(set(columns.values())):
        ordered = sorted((node for node in nodes if columns[node] == column), key=pull)
        rows.update((node, row) for row, node in enumerate(ordered))
    return {node: (2 + columns[node] * _ACROSS, 2 + rows[node] * _DOWN) for node in nodes}


def _drawing(application: Application, nodes: list[Node], units: dict[Node, int]) -> Iterator[str]:
    graph, hotness, places = application.graph, application.hotness, _layout(application, nodes)
    width, height = (max((place[axis] for place in places.values()), default=0) for axis in (0, 1))
    yield f'<svg role="img" aria-label="Call graph" width="{width + _ACROSS}" height="{height + _DOWN}">'
    yield '<marker id="head" markerUnits="userSpaceOnUse" markerWidth="8" markerHeight="8" refX="8" refY="4">'
    yield '<path d="M0 0L8 4L0 8z" fill="#5d6878"/></marker>'
    for caller, (x, y) in places.items():
        borrowed = application.borrowed_by(caller)
        for callee in (one for one in graph.direct[caller] if one in places and one != caller):
            start, (end, to) = x + _WIDTH, places[callee]
            curve = f"M{start} {y + _HEIGHT // 2}C{start + 40} {y + _HEIGHT // 2} {end - 40} {to + _HEIGHT // 2}"
            kind = "call" + " inlined" * (callee in borrowed) + " back" * (end < start)
            yield f'<path class="{kind}" d="{curve} {end} {to + _HEIGHT // 2}"/>'
    for node, (x, y) in places.items():
        label, unit = graph.label(node), application.units[units[node]]
        hint = [f"{label}, in {_unit_name(unit)}", *effect_lines(graph.effects(node)._asdict()), hotness.cold(node)]
        label = label if len(label) <= _LABEL else f"…{label[1 - _LABEL :]}"
        fill = f"hsl(12 90% {99 - 36 * min(hotness.own[node], 1) ** 0.5:.0f}%)"
        yield f'<g transform="translate({x} {y})" class="{"cold" * bool(hotness.cold(node))}">'
        yield f"<title>{'&#10;'.join(_text(line[:300]) for line in hint if line)}</title>"
        yield f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="3" fill="{fill}" stroke="#5d6878"/>'
        yield f'<rect width="8" height="{_HEIGHT}" fill="{_colour(units[node])}"/>'
        yield f'<text class="name" x="16" y="19">{_text(label)}</text>'
        yield f'<text x="16" y="36">{hotness.own[node]:.1%} own, {hotness.total[node]:.0%} total</text></g>'
    yield "</svg>"


def _visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def _text(text: str) -> str:
    return escape(visible(text))
