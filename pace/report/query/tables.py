"""This module formats the answers to queries for the terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pace.report.kit.table import Table
from pace.report.kit.text import terminal_text
from pace.support.english import listed

_Answer = Mapping[str, Any]


def as_text(answer: _Answer) -> str:
    return terminal_text(_FORMS[answer["query"]](answer))


def table(heads: Sequence[str], rows: Sequence[Sequence[str | int]]) -> Iterator[str]:
    """Returns the lines of an answer's table, whose columns are aligned by their numbers of characters."""
    return Table(heads, rows).lines(measure=len)


def _pairs(values: Mapping[str, object], sign: str) -> str:
    return ", ".join(f"{name}{sign}{value}" for name, value in values.items())


def _size(count: int) -> str:
    unit, name = next((unit, name) for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB"), (0, "B")) if count >= unit)
    return f"{f'{count / (unit or 1):.1f}'.removesuffix('.0')} {name}"


def _nests(answer: _Answer) -> Iterator[str]:
    rows = [
        (
            nest["nest"] or nest["function"],
            f"{nest['file']}:{nest['line']}",
            nest["status"],
            " ".join(f"{one['name']}({', '.join(one['loops'])})" for one in nest["statements"]) or nest["reason"],
        )
        for nest in answer["nests"]
    ]
    yield from (
        table(("nest", "place", "status", "statements, or why it is not modelled"), rows) if rows else ["no loops"]
    )


def _dependences(answer: _Answer) -> Iterator[str]:
    rows = [
        (one["kind"], one["array"], one["source"], one["sink"], f"({_pairs(one['distance'], ': ')})")
        for one in answer["dependences"]
    ]
    yield from table(("kind", "array", "from", "to", "distance"), rows) if rows else ["no dependences"]


def _parallel(answer: _Answer) -> Iterator[str]:
    rows = [
        (
            "  " * loop["depth"] + loop["loop"],
            " ".join(loop["statements"]),
            "yes" if loop["parallel"] else f"no: {loop['reason']}",
        )
        for loop in answer["loops"]
    ]
    yield from table(("loop", "statements", "parallel"), rows)


def _footprint(answer: _Answer) -> Iterator[str]:
    found = answer["footprint"]
    level, caches = found["cache_level"], found["cache_bytes"]
    fit = f"fits in L{level} ({_size(caches[level - 1])})" if level else f"exceeds L{len(caches)} ({_size(caches[-1])})"
    yield f"{listed(found['statements'])} over {_pairs(found['iterations'], '=')}: {_size(found['bytes'])}, which {fit}"
    yield from table(("array", "size"), [(name, _size(size)) for name, size in found["arrays"].items()])


def _legal(answer: _Answer) -> Iterator[str]:
    yield "legal" if answer["legal"] else "not legal"
    yield from (f"refused '{one['directive']}': {one['reason']}" for one in answer["refusals"])


def _costs(answer: _Answer) -> Iterator[str]:
    rows = []
    for row in answer["costs"]:
        cells = [_pairs(row["unroll"], "=")]
        if row["legal"]:
            each = row["cycles_per_instance"]
            cells += [f"{row[key]:g}" for key in ("registers", "spills", "critical_path", "recurrence", "throughput")]
            cells += [f"{row['vector_overhead']:.0%}", "-" if each is None else f"{each:g}"]
            cells.append(", ".join(f"{count:g} {kind}" for kind, count in row["operations"].items()))
        rows.append(cells if row["legal"] else [*cells, f"refused: {row['reason']}"])
    yield f"{answer['statement']} on {answer['isa']} with {answer['registers']} registers; times in cycles"
    heads = ("unroll", "registers", "spills", "path", "recurrence", "throughput", "shuffles", "instance", "operations")
    yield from table(heads, rows)


_FORMS: dict[str, Callable[[_Answer], Iterator[str]]] = {
    form.__name__.removeprefix("_"): form for form in (_nests, _dependences, _parallel, _footprint, _legal, _costs)
}
