"""This module draws the page of `pace profile --html`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pace.report.job.charts import job_charts
from pace.report.kit.markup import page, tag
from pace.report.profile.charts import flame_graph, nest_roofline
from pace.report.profile.tables import summary, tables, title

_MOST_ROWS = 50


def as_html(profile: dict[str, Any]) -> str:
    name, roofs = title(profile), (profile["roofs"] or {}).get("source")
    charts = (
        *(job_charts(profile) if "mpi" in profile else ()),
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
            "Waiting ranks",
            "The wall time of their waiting, charged to the code that they waited for.",
            flame_graph(profile, "rank_wait_seconds"),
        ),
        (
            "Waits for locks",
            "Their wall time, charged to the code that held the lock.",
            flame_graph(profile, "lock_wait_seconds"),
        ),
        (
            "Roofline",
            f"Rates are by wall time. The roofs are for one core, from the machine's {roofs} figures.",
            nest_roofline(profile),
        ),
    )
    found = [table.html() for table in tables(profile, _MOST_ROWS)]
    body = [
        tag("h1", name),
        *(tag("p", sentence) for sentence in (summary(profile), *profile["notes"])),
        *found[:1],
        *([tag("h2", heading), tag("p", caption), chart] for heading, caption, chart in charts if chart is not None),
        *found[1:],
    ]
    return page(f"{name}: pace profile", body, Path(__file__).with_suffix(".css"))
