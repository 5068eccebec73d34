"""These tables show the ranks and the traffic of a profile or a prediction."""

from __future__ import annotations

from typing import Any

import numpy as np

from pace.report.kit.markup import Content
from pace.report.kit.table import Table
from pace.report.kit.text import place
from pace.support.english import duration, quantity

_Record = dict[str, Any]
#: The traffic of more ranks is shown as a list of its largest entries.
_MATRIX_RANKS = 16
_RANK_TIMES = {
    "compute": "compute_seconds",
    "asleep": "asleep_seconds",
    "in MPI": "mpi_seconds",
    "waiting": "wait_seconds",
    "others waited": "blamed_seconds",
}


def job_tables(profile: _Record, most_rows: int) -> list[Table]:
    job = profile["mpi"]
    collectives = [[f"{one['calls']:,}", quantity(one["bytes"], "B"), one["name"]] for one in job["collectives"]]
    calls = [
        [
            *(duration(call[name]) for name in ("seconds", "wait_seconds")),
            *(f"{call['calls']:,}", quantity(call["bytes"], "B"), call["name"], place(call) or call["function"]),
        ]
        for call in job.get("calls", [])[:most_rows]
    ]
    return [
        _ranks(job["ranks"], most_rows and max(most_rows, _MATRIX_RANKS)),
        _traffic(profile["traffic"], most_rows),
        Table(["calls", "bytes", "function"], collectives[:most_rows], title="Collectives", numeric=2),
        Table(["in MPI", "waiting", "calls", "bytes", "function", "place"], calls, title="MPI calls", numeric=4),
    ]


def _ranks(ranks: list[_Record], most_rows: int) -> Table:
    """Shows all ranks, or else those that matter most."""
    times = {head: name for head, name in _RANK_TIMES.items() if any(rank.get(name) for rank in ranks)}
    weights = [(rank.get("blamed_seconds", 0), rank["compute_seconds"]) for rank in ranks]
    shown = sorted(sorted(range(len(ranks)), key=weights.__getitem__, reverse=True)[:most_rows])

    def remark(rank: _Record) -> str:
        return str(rank["host"] or ("" if "exact" not in rank else "counted" if rank["exact"] else "estimated"))

    rows: list[list[Content]] = [
        [at, *(duration(ranks[at][name]) for name in times.values()), remark(ranks[at])] for at in shown
    ]
    title = "Ranks" if len(shown) == len(ranks) else f"Ranks ({len(shown)} of {len(ranks)})"
    return Table(["rank", *times, "work" if "exact" in ranks[0] else "host"], rows, title=title, numeric=len(times) + 1)


def _traffic(traffic: _Record, most_rows: int) -> Table:
    sent, messages, exact = traffic["bytes"], np.array(traffic["messages"]), traffic.get("exact")

    def cell(sender: int, receiver: int) -> str:
        text = quantity(sent[sender][receiver], "B") if messages[sender, receiver] else "-"
        return text if exact is None or exact[sender][receiver] else f"~{text}"

    pairs, count = np.argwhere(messages).tolist() if most_rows else [], len(sent)
    if count <= _MATRIX_RANKS:
        rows: list[list[Content]] = [
            [sender, *(cell(sender, at) for at in range(count))] for sender in range(count if pairs else 0)
        ]
        return Table(["from\\to", *map(str, range(count))], rows, title="Point-to-point traffic", numeric=count + 1)
    pairs.sort(key=lambda pair: -sent[pair[0]][pair[1]])
    rows = [[*pair, cell(*pair), f"{messages[*pair]:,}"] for pair in pairs[:most_rows]]
    return Table(["from", "to", "bytes", "messages"], rows, title="Heaviest point-to-point traffic", numeric=4)
