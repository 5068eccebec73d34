"""A profile as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pace.report.nests.listing import visible, width
from pace.report.profile.tables import Table, summary, tables, title


def as_text(profile: dict[str, Any], most_rows: int) -> str:
    lines = [f"{title(profile)}: {summary(profile)}"]
    for table in tables(profile, most_rows):
        lines += ["", table.title, *aligned(table)]
    lines += ["", *profile["notes"]] if profile["notes"] else []
    return "".join(f"{visible(line).rstrip()}\n" for line in lines)


def aligned(table: Table) -> Iterator[str]:
    rows = [(table.heads, list[str]()), *table.rows]
    widths = [max(width(cells[at]) for cells, _ in rows) for at in range(len(table.heads))]
    for cells, remarks in rows:
        gaps = (" " * (room - width(cell)) for cell, room in zip(cells, widths, strict=True))
        pairs = enumerate(zip(cells, gaps, strict=True))
        yield "".join(f"  {gap}{cell}" if at < table.numbers else f"  {cell}{gap}" for at, (cell, gap) in pairs)
        yield from (" " * (sum(widths[: table.numbers]) + 2 * table.numbers + 4) + remark for remark in remarks)
