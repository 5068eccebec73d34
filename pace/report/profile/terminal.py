"""This module formats a profile for the terminal."""

from __future__ import annotations

from typing import Any

from pace.report.kit.text import terminal_text
from pace.report.profile.tables import summary, tables, title


def as_text(profile: dict[str, Any], most_rows: int) -> str:
    lines = [f"{title(profile)}: {summary(profile)}"]
    for table in tables(profile, most_rows):
        lines += ["", *table.lines(indent="  ")]
    lines += ["", *profile["notes"]] if profile["notes"] else []
    return terminal_text(lines)
