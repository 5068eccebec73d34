"""This module presents what `pace predict` has found, in the terminal and as a page."""

from __future__ import annotations

from typing import Any

import numpy as np

from pace.report.job.charts import job_charts
from pace.report.job.tables import job_tables
from pace.report.kit.markup import Content, page, tag
from pace.report.kit.text import terminal_text
from pace.support.english import counted

_TERMINAL_ROWS, _PAGE_ROWS = 10, 50


def as_text(profile: dict[str, Any]) -> str:
    lines = [_summary(profile)]
    for table in job_tables(profile, _TERMINAL_ROWS):
        lines += ["", *table.lines(indent="  ")] if table.rows else []
    return terminal_text([*lines, *[""] * bool(profile["notes"]), *profile["notes"]])


def as_html(profile: dict[str, Any], name: str) -> str:
    body: list[Content] = [
        tag("h1", name),
        (tag("p", sentence) for sentence in (_summary(profile), *profile["notes"])),
        (
            [tag("h2", head), tag("p", caption), chart]
            for head, caption, chart in job_charts(profile)
            if chart is not None
        ),
        (table.html() for table in job_tables(profile, _PAGE_ROWS) if table.rows),
    ]
    return page(f"{name}: pace predict", body)


def _summary(profile: dict[str, Any]) -> str:
    exact = np.array(profile["traffic"]["exact"])
    guessed = exact.size - np.count_nonzero(exact)
    verdict = f"{guessed:,} of its {exact.size:,} entries are estimates, marked with ~" if guessed else "It is exact"
    return f"This is the predicted traffic of {counted(len(exact), 'rank')}. {verdict}. Times are modelled."
