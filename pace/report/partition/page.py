"""This module draws the page of `pace partition --html`: the call graph, the nests, the units and the plan."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pace.aap.application import Application
from pace.report.kit.markup import Content, page, tag
from pace.report.kit.table import Table
from pace.report.partition.call_graph import call_graph, unit_colour, unit_name

#: Nobody would read a longer table or list of notes.
_LISTED = 200


def as_html(application: Application, plan: str) -> str:
    nests = [(f"{n.share:.1%}", n.nest.name, f"{n.node.file}:{n.nest.line}", n.cold) for n in application.nests]
    units = []
    for number, unit in enumerate(application.units):
        swatch = tag("span", class_="unit", style=f"background: {unit_colour(number)}")
        units.append(((swatch, unit_name(unit)), unit.need, len(unit.functions), f"{unit.size:,}"))
    legend = (
        f"The hottest functions, by {application.ranked_by}, and how they are reached. A box is redder the more"
        " time its own statements take, and dashed if it is cold. Its stripe has its unit's colour. A blue call is"
        " inlined from another file. Calls through pointers are not drawn. Point at a box for its effects."
    )
    body = [
        tag("h1", f"{len(application.graph.functions):,} functions in {len(application.files):,} files"),
        *(tag("p", note) for note in (*application.warnings, *application.notes)[:_LISTED]),
        tag("h2", "Call graph"),
        tag("p", legend),
        tag("div", call_graph(application), class_="scroll"),
        _table("Nests", ("Share", "Nest", "Place", "Cold because"), nests),
        _table("Units", ("Unit", "Need", "Functions", "Size"), units),
        tag("h2", "Plan"),
        tag("details", tag("summary", "For --pace-plan"), tag("pre", plan)),
    ]
    return page("pace partition", body, Path(__file__).with_suffix(".css"))


def _table(title: str, heads: Sequence[str], rows: Sequence[Sequence[Content]]) -> Content:
    more = tag("p", f"And {len(rows) - _LISTED:,} more.") if len(rows) > _LISTED else None
    return Table(heads, rows[:_LISTED], title=title).html(), more
