"""The HTML report: one file with no script and no link."""

from html import escape
from typing import Any, NamedTuple

from pace.machine.description import Description, Range, lookup
from pace.report.machine.chart import Axis, Line, chart
from pace.report.machine.tables import Table, notes, size_text, tables, title

STYLE = """
:root { color-scheme: light dark; --ink: #1d232b; --faint: #dde1e6; --point: #1f6fb5; --fit: #c9500c; --paper: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e3e6ea; --faint: #363c45; --point: #6db3f2; --fit: #ffa05c; --paper: #16191d }
}
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 1120px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em }
section { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 1.5em 3em }
section > div { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2em .8em .2em 0; border-bottom: 1px solid var(--faint) }
td { white-space: nowrap }
figure { margin: 0 }
svg text { font-size: 11px; fill: var(--ink) }
svg .label text { fill: var(--fit); font-weight: 600; paint-order: stroke; stroke: var(--paper); stroke-width: 3px }
circle { fill: var(--point) }
.grid { stroke: var(--faint) }
.fit { stroke: var(--fit); stroke-width: 2 }
"""
_COORDINATE = Range(1e-9, 1e18)


class Plot(NamedTuple):
    name: str
    caption: str
    x: Axis
    y: Axis = Axis("ns per load")
    #: Whether the answer is where the last step begins, and not where the others end.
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
    heading = escape(title(description))
    figures = [_roofline(description), *(_curve(description, name, plot) for name, plot in PLOTS.items())]
    charts = "\n".join(filter(None, figures))
    legend = "Dots are the least values seen, and lines are the fitted steps." if charts else "No curves were recorded."
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>PACE: {heading}</title>
<style>{STYLE}</style>
<h1>{heading}</h1>
<p>Figures were measured unless they are marked as queried or default.</p>
{"".join(f"<p>{escape(note)}</p>" for note in notes(description))}
<section>{"".join(map(_table, tables(description)))}</section>
<h2>Curves</h2>
<p>{legend}</p>
<section>{charts}</section>
</html>
"""


def _table(table: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<div><table>{row('th', table.heading)}{''.join(row('td', cells) for cells in table.rows)}</table></div>"


def _curve(description: Description, name: str, plot: Plot) -> str:
    points = [(x, y) for x, y in _rows(lookup(description, "curves", name, "points"), 2)]
    steps = _rows(lookup(description, "curves", name, "steps"), 3)
    if not points:
        return ""
    lines = []
    for index, (first, last, time) in enumerate(steps):
        if plot.marks_start:
            lines.append(Line((first, time), (last, time), plot.x.text(first) if index else "", "start"))
        else:
            lines.append(Line((first, time), (last, time), "" if 0 < index == len(steps) - 1 else plot.x.text(last)))
    return _figure(plot.name, plot.caption, chart(plot.name, plot.x, plot.y, points, lines))


def _roofline(description: Description) -> str:
    peak = lookup(description, "peak_gflops", "value")
    levels = {f"L{index + 1}": level for index, level in enumerate(description["caches"])}
    levels["memory"] = description.get("memory", {})
    rates = {
        name: level["bandwidth_gbs"]["value"]
        for name, level in levels.items()
        if lookup(level, "bandwidth_gbs", "source") == "measured"
    }
    if not peak or not rates:
        return ""
    left, ridge, right = peak / max(rates.values()) / 4, peak / max(rates.values()), 4 * peak / min(rates.values())
    lines = [
        Line((left, rate * left), (peak / rate, peak), f"{name} {rate:g} GB/s", "start") for name, rate in rates.items()
    ]
    lines.append(Line((ridge, peak), (right, peak), f"{peak:g} GFLOP/s"))
    drawing = chart("Roofline", Axis("operations per byte read"), Axis("GFLOP/s"), [], lines)
    return _figure("Roofline", "The most that one thread can do on doubles from each level.", drawing)


def _figure(name: str, caption: str, drawing: str) -> str:
    return f"<figure><figcaption><b>{name}.</b> {caption}</figcaption>{drawing}</figure>"


def _rows(rows: Any, width: int) -> list[list[float]]:
    """A compile does not need the curves, so nothing has checked them yet."""
    if not isinstance(rows, list):
        return []
    return [row for row in rows if isinstance(row, list) and len(row) == width and all(map(_COORDINATE.admits, row))]
