"""This module draws the page of `pace-characterize --html`: the tables, the roofline and the measured curves."""

from pathlib import Path
from typing import Any, NamedTuple

from pace.machine.description import Description, lookup
from pace.machine.ranges import Range
from pace.report.kit.chart import Axis, Line, Point, chart, roofline
from pace.report.kit.markup import Content, page, tag
from pace.report.machine.tables import notes, size_text, tables, title

_COORDINATE = Range(1e-9, 1e18)


class Plot(NamedTuple):
    """A plot says how one of a description's curves is drawn."""

    name: str
    caption: str
    x: Axis
    y: Axis = Axis("ns per load")
    #: If this is set, the measured value is where the last step begins, and not where the others end.
    marks_start: bool = False


def _live(kind: str) -> Plot:
    caption = "Instructions are added once the compiler spills."
    return Plot(f"Live {kind} values", caption, Axis("live values"), Axis("instructions per addition"))


PLOTS = {
    "capacity": Plot("Caches", "Each plateau is a level, and the last is memory.", Axis("footprint", size_text)),
    "loaded": Plot("Last cache under load", "Every core walks a ring.", Axis("footprint per thread", size_text)),
    "line": Plot(
        "Line size", "Conflicts end once a shift reaches the next line.", Axis("shift", size_text), marks_start=True
    ),
    "ways": Plot("L1 ways", "Misses begin once a set overflows.", Axis("lines in one set")),
    "tlb": Plot("TLBs", "One line in each page, with the caches' share taken out.", Axis("pages")),
    "page": Plot(
        "Page size", "A pair in two pages misses the TLB twice.", Axis("distance", size_text), marks_start=True
    ),
    **{f"live_{kind}": _live(kind) for kind in ("integer", "floating", "vector")},
}


def as_html(description: Description) -> str:
    figures = [_roofline(description), *(_curve(description, name, plot) for name, plot in PLOTS.items())]
    legend = "Dots are the least values seen, and lines are the fitted steps."
    body = [
        tag("h1", title(description)),
        tag("p", "Figures were measured unless they are marked as queried or default."),
        *(tag("p", note) for note in notes(description)),
        tag("section", (table.html() for table in tables(description))),
        tag("h2", "Curves"),
        tag("p", legend if any(figure is not None for figure in figures) else "No curves were recorded."),
        tag("section", figures),
    ]
    return page(f"PACE: {title(description)}", body, Path(__file__).with_suffix(".css"))


def _curve(description: Description, name: str, plot: Plot) -> Content:
    points = [Point(x, y) for x, y in _rows(lookup(description, "curves", name, "points"), 2)]
    steps = _rows(lookup(description, "curves", name, "steps"), 3)
    if not points:
        return None
    lines = []
    for index, (first, last, time) in enumerate(steps):
        if plot.marks_start:
            lines.append(Line((first, time), (last, time), plot.x.text(first) if index else "", "start"))
        else:
            lines.append(Line((first, time), (last, time), "" if 0 < index == len(steps) - 1 else plot.x.text(last)))
    return _figure(plot.name, plot.caption, chart(plot.name, (plot.x, plot.y), points, lines))


def _roofline(description: Description) -> Content:
    peak = lookup(description, "peak_gflops", "value")
    levels = {f"L{index + 1}": level for index, level in enumerate(description["caches"])}
    levels["memory"] = description.get("memory", {})
    rates = {
        name: level["bandwidth_gbs"]["value"]
        for name, level in levels.items()
        if lookup(level, "bandwidth_gbs", "source") == "measured"
    }
    if not peak or not rates:
        return None
    bandwidths = {f"{name} {rate:g} GB/s": rate for name, rate in rates.items()}
    drawing = roofline(("operations per byte read", "GFLOP/s"), {f"{peak:g} GFLOP/s": peak}, bandwidths)
    return _figure("Roofline", "The most that one thread can do on doubles from each level.", drawing)


def _figure(name: str, caption: str, drawing: Content) -> Content:
    return tag("figure", tag("figcaption", tag("b", f"{name}."), " ", caption), drawing)


def _rows(rows: Any, width: int) -> list[list[float]]:
    """Returns the well-formed rows. A compile does not need the curves, so nothing has checked them yet."""
    if not isinstance(rows, list):
        return []
    return [row for row in rows if isinstance(row, list) and len(row) == width and all(map(_COORDINATE.admits, row))]
