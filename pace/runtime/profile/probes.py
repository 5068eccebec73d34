"""This module reads what the probes of a `--pace-profile` build wrote. `pace.runtime.metadata` makes the facts."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

FOLDER_VARIABLE = "PACE_PROFILE_FOLDER"
#: If this is set too, each nest reports as the program starts, so that it is known even if the program crashes.
ANNOUNCE_VARIABLE = "PACE_PROFILE_ANNOUNCE"
VERSION = 1

#: A key is a source file and a nest's name.
Key = tuple[str, str]


class Row(NamedTuple):
    """A row sums the calls of a nest that took one path, at sizes within a factor of two."""

    #: This is 0 for the fast path, and otherwise an index into the facts' `outcomes`.
    outcome: int
    calls: int
    seconds: float
    #: These are the means of the nest's parameters and of its trip counts. Both are empty if they were not seen.
    sizes: list[int]
    trips: list[float]
    #: This names the version of the fast path. It is "" for the original nest.
    version: str = "default"


class Probed(NamedTuple):
    """A probed nest has the facts that its compile recorded, and the rows that its probes measured."""

    facts: dict[str, Any]
    rows: list[Row]

    @property
    def key(self) -> Key:
        return self.facts["source"], self.facts["name"]

    @property
    def seconds(self) -> float:
        return sum(row.seconds for row in self.rows)

    @property
    def usual(self) -> Row | None:
        """Returns the row of known sizes that took most time."""
        return max((row for row in self.rows if row.trips), key=lambda row: row.seconds, default=None)

    @property
    def calls(self) -> float:
        """Returns how many of the usual calls would take all of the time, or 0 if they missed the fast path."""
        usual = self.usual
        is_as_built = usual and usual.seconds and (not usual.outcome or self.facts["status"] != "optimized")
        return usual.calls * self.seconds / usual.seconds if usual and is_as_built else 0

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.facts["parameters"], self.usual.sizes, strict=True)) if self.usual else {}


def read_announced(folder: str) -> list[Probed]:
    """Returns the nests that processes loaded under `ANNOUNCE_VARIABLE`. They have no rows."""
    return read_probes(folder, ".loaded")


def read_probes(folder: str, suffix: str = ".probes") -> list[Probed]:
    """Adds up the probes of all processes. Lines of another version, from another PACE's objects, are skipped."""
    facts: dict[str, dict[str, Any]] = {}
    sums: dict[str, dict[tuple[int, ...], list[int]]] = {}
    for entry in _entries(folder, suffix):
        key = json.dumps(entry["facts"])
        facts[key] = entry["facts"]
        rows = sums.setdefault(key, {})
        for outcome, calls, *rest in entry["rows"]:
            like = (outcome, *(max(0, total // calls).bit_length() for total in rest[1:]))
            rows[like] = [a + b for a, b in zip(rows.get(like, [0] * (len(rest) + 1)), [calls, *rest], strict=True)]
    return [
        Probed(facts[key], [_row(facts[key], like[0], *totals) for like, totals in sorted(sums[key].items())])
        for key in sorted(facts)
    ]


def _row(facts: dict[str, Any], outcome: int, calls: int, nanoseconds: int, *totals: int) -> Row:
    means, count = [total / calls for total in totals], len(facts["parameters"])
    version = facts["versions"][-1 - outcome] if outcome < 0 else "" if outcome else "default"
    sizes = [round(mean) for mean in means[:count]]
    return Row(max(outcome, 0), calls, nanoseconds / 1e9, sizes, means[count:], version)


def _entries(folder: str, suffix: str) -> Iterator[Any]:
    for name in sorted(name for name in os.listdir(folder) if name.endswith(suffix)):
        with open(os.path.join(folder, name), encoding="ascii") as lines:
            yield from (entry for entry in map(json.loads, lines) if entry["version"] == VERSION)
