"""`pace profile --html`: one page that needs no other file and runs no script."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pace.report.profile.charts import flame_graph, roofline, text
from pace.report.profile.tables import Table, summary, tables, title

_MOST_ROWS = 50
_STYLE = """
html { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; --faint: #8883; --nest: #f2a65a; }
body { max-width: 1200px; margin: 24px auto; padding: 0 16px; }
h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere; } h2 { font-size: 17px; margin: 28px 0 4px; }
p { margin: 4px 0 10px; } p, .remark, svg text { opacity: .8; }
.scroll { overflow-x: auto; } table { border-collapse: collapse; }
th, td { padding: 3px 20px 3px 0; text-align: left; vertical-align: top; border-top: 1px solid var(--faint); }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.remark td { border: 0; padding-top: 0; font-size: 13px; }
.flames { position: relative; }
.flames div { position: absolute; box-sizing: border-box; height: 23px; overflow: hidden;
  border-right: 1px solid Canvas; border-radius: 3px;
  color: #14181f; font-size: 12px; line-height: 23px; text-indent: 4px; white-space: nowrap; }
.flames div:hover { filter: brightness(1.1); }
.function { background: #9cc3ea; } .nest { background: var(--nest); } .other { background: #c4c9d1; }
.roofline { display: flex; flex-wrap: wrap; gap: 8px; } svg { flex: 0 1 760px; min-width: 0; }
.roofline ol { flex: 1 1 300px; font-size: 13px; overflow-wrap: anywhere; }
svg text { fill: CanvasText; font-size: 12px; } .grid { stroke: var(--faint); }
.roof { stroke: #4a8fd4; stroke-width: 1.5; }
.spot circle { fill: var(--nest); stroke: Canvas; } .spot text { fill: #14181f; opacity: 1; }
"""


def as_html(profile: dict[str, Any]) -> str:
    name, roofs = text(title(profile)), (profile["roofs"] or {}).get("source")
    charts = (
        (
            "Flame graph",
            "CPU time. Callers stand below their callees; nests are orange.",
            flame_graph(profile, "seconds"),
        ),
        (
            "Idle threads",
            "The wall time of their waiting, charged to the code that ran meanwhile.",
            flame_graph(profile, "idle_seconds"),
        ),
        (
            "Roofline",
            f"Rates are by wall time. The roofs are for one core, from the machine's {roofs} figures.",
            roofline(profile),
        ),
    )
    found = tables(profile, _MOST_ROWS)
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{name}: pace profile</title><style>{_STYLE}</style><h1>{name}</h1>",
        *(f"<p>{text(sentence)}</p>" for sentence in (summary(profile), *profile["notes"])),
        *(part for table in found[:1] for part in _table(table)),
        *(f"<h2>{heading}</h2><p>{text(caption)}</p>{chart}" for heading, caption, chart in charts if chart),
        *(part for table in found[1:] for part in _table(table)),
        "</html>\n",
    ]
    return "\n".join(parts)


def _table(table: Table) -> Iterator[str]:
    def row(tag: str, cells: list[str]) -> str:
        kinds = [' class="figure"' * (at < table.numbers) for at in range(len(cells))]
        return (
            "<tr>" + "".join(f"<{tag}{k}>{text(cell)}</{tag}>" for k, cell in zip(kinds, cells, strict=True)) + "</tr>"
        )

    yield f'<h2>{table.title}</h2><div class="scroll"><table>{row("th", table.heads)}'
    for cells, remarks in table.rows:
        yield row("td", cells)
        if remarks:
            said = f'<td colspan="{len(cells) - table.numbers}">{"<br>".join(map(text, remarks))}</td>'
            yield f'<tr class="remark"><td colspan="{table.numbers}"></td>{said}</tr>'
    yield "</table></div>"
