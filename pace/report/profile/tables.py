"""This module turns a profile into tables and sentences, which the terminal and the page share."""

from __future__ import annotations

import shlex
import signal
from collections.abc import Iterator
from typing import Any

from pace.report.job.tables import job_tables
from pace.report.kit.table import Row, Table
from pace.report.kit.text import place
from pace.support.english import counted, duration

_Record = dict[str, Any]
#: Less than this share of the time gets no row.
_LEAST_SHARE = 0.002


def title(profile: _Record) -> str:
    return shlex.join(profile["command"])


def summary(profile: _Record) -> str:
    status = profile["status"]
    ending = f"; it ended with status {status}" if status > 0 else ""
    ending += f"; it was ended by signal {-status} ({signal.strsignal(-status)})" if status < 0 else ""
    times = f"{duration(profile['wall_seconds'])} wall, {duration(profile['cpu_seconds'])} CPU"
    times += f", {duration(profile['mpi']['seconds'])} from MPI_Init to MPI_Finalize" if "mpi" in profile else ""
    return f"{times}, {counted(profile['samples'], 'sample')}{ending}"


def label(nest: _Record) -> str:
    return str(nest["name"] or f"loop in {nest['function']}")


def tables(profile: _Record, most_rows: int) -> list[Table]:
    """Returns those of the tables of nests, signatures, ranks, blame, functions, lines and contexts that have rows."""
    total = profile["sampled_seconds"] or 1
    has_idle = any(context["idle_seconds"] for context in profile["contexts"])
    counters = [name for name in profile["counters"] if name != "cycles"]
    heads = ["CPU share", "CPU time", *["idle (wall)"] * has_idle]
    heads += ["IPC" if name == "instructions" else name.replace("_", " ") for name in counters]

    def figures(record: _Record) -> list[str]:
        counts = record["counters"]
        cells = [f"{record['seconds'] / total:.1%}", duration(record["seconds"])]
        cells += [duration(record["idle_seconds"])] * has_idle
        per_cycle = f"{counts.get('instructions', 0) / counts['cycles']:.2f}" if counts.get("cycles") else "-"
        return cells + [per_cycle if name == "instructions" else f"{counts.get(name, 0):,}" for name in counters]

    def top(kind: str) -> list[_Record]:
        records = (e for e in profile[kind] if e.get("share", e["seconds"] / total) >= _LEAST_SHARE)
        return list(records)[:most_rows]

    def path(context: _Record) -> str:
        names = [profile["frames"][number]["name"] for number in context["stack"]]
        return " > ".join(names if len(names) <= 8 else [*names[:2], "...", *names[-5:]])

    def nest_row(nest: _Record) -> Row:
        wall = [duration(nest.get("wall_seconds", 0))] * has_wall
        return Row([*figures(nest), *wall, label(nest), place(nest), nest["limit"] or ""], list(_notes(nest)))

    has_wall = any(nest["probed"] for nest in top("nests"))
    nests, nest_heads = list(map(nest_row, top("nests"))), [*heads, *["wall time"] * has_wall]
    functions = [[*figures(f), f"{f['total_seconds'] / total:.1%}", f["name"], f["module"]] for f in top("functions")]
    lines = [[*figures(line), place(line), line["function"]] for line in top("lines")]
    contexts = [[*figures(context), path(context)] for context in top("contexts")]
    found = [
        Table([*nest_heads, "nest", "place", "limited by"], nests, title="Loop nests", numeric=len(nest_heads)),
        _signatures(profile.get("signatures", [])[:most_rows]),
        *(job_tables(profile, most_rows) if "mpi" in profile else ()),
        _blame(profile, most_rows),
        Table([*heads, "CPU with callees", "function", "in"], functions, title="Functions", numeric=len(heads) + 1),
        Table([*heads, "place", "function"], lines, title="Lines", numeric=len(heads)),
        Table([*heads, "context"], contexts, title="Calling contexts", numeric=len(heads)),
    ]
    return [table for table in found if table.rows]


def _signatures(signatures: list[_Record]) -> Table:
    rows = [
        [
            f"{one['share']:.1%}",
            f"{one['threads']} of {one['cores']}",
            *((label(one), place(one)) if one["line"] or one["name"] else (one["function"], "")),
            one["pattern"],
            one["level"],
        ]
        for one in signatures
    ]
    heading = f"Signatures, from {signatures[0]['source']} events" if signatures else ""
    return Table(["share", "threads", "region", "place", "pattern", "level"], rows, title=heading, numeric=2)


def _blame(profile: _Record, most_rows: int) -> Table:
    """Returns the functions that ranks or threads waited for, each with its most blamed line."""
    kinds = {"ranks waited": "rank_wait_seconds", "lock was awaited": "lock_wait_seconds"}
    kinds = {head: name for head, name in kinds.items() if any(one.get(name) for one in profile["functions"])}

    def blame(record: _Record) -> float:
        return float(sum(record[name] for name in kinds.values()))

    lines = {line["function"]: place(line) for line in sorted(profile["lines"], key=blame) if blame(line)}
    least = _LEAST_SHARE * profile["sampled_seconds"]
    functions = sorted((one for one in profile["functions"] if blame(one) > least), key=blame, reverse=True)
    rows = [
        [*(duration(one[name]) for name in kinds.values()), one["name"], lines.get(one["name"], "")]
        for one in functions[:most_rows]
    ]
    return Table([*kinds, "function", "mostly at"], rows, title="Blame for waiting", numeric=len(kinds))


def _notes(nest: _Record) -> Iterator[str]:
    if not nest["probed"]:
        return
    if nest["trips"]:
        sizes = ", ".join(f"{name}={value}" for name, value in nest["sizes"].items())
        trips = ", ".join(f"{name}={count:.0f}" for name, count in nest["trips"])
        rate = f"; {nest['operations_per_second'] / 1e9:.3g} Gop/s of wall time" if nest.get("operations") else ""
        yield f"{f'sizes {sizes}; ' * bool(sizes)}trips {trips}{rate}"
    for path in nest["paths"]:
        version = f", version {path['version']}" * (path["version"] not in ("", "default"))
        calls = f"{path['path']} path{version}: {counted(path['calls'], 'call')}, {duration(path['seconds'])} wall"
        yield calls + (f", because {path['reason']}" if path["reason"] else "")
