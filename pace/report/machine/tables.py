"""This module turns a machine description into tables, which the terminal and the page share."""

from collections.abc import Callable
from typing import Any

from pace.machine.description import OPERATIONS, TYPES, Description, lookup
from pace.report.kit.table import Table
from pace.report.kit.text import visible


def size_text(size: float) -> str:
    for unit, name in ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size:g} B"


def title(description: Description) -> str:
    names = [description.get(key) for key in ("cpu", "compiler")]
    return _one_line(", ".join(name for name in names if isinstance(name, str) and name)) or "Machine description"


def notes(description: Description) -> list[str]:
    """Returns a sentence for each measurement that failed."""
    found = description.get("notes")
    return [_one_line(f"Not measured: {note}") for note in found] if isinstance(found, list) else []


def tables(description: Description) -> list[Table]:
    """Returns the tables that have any figures. A figure that was not measured is followed by its source."""

    def cell(form: str | Callable[[Any], str], *path: str | int) -> str:
        found = lookup(description, *path)
        if found is None:
            return "-"
        text = form.format(found["value"]) if isinstance(form, str) else form(found["value"])
        return text if found["source"] == "measured" else f"{text} ({found['source']})"

    def speeds(*place: str | int) -> list[str]:
        rates = [cell("{:g} GB/s", *place, key) for key in ("bandwidth_gbs", "all_cores_bandwidth_gbs")]
        return [cell("{:g} ns", *place, "latency_ns"), *rates]

    def timing(*place: str) -> str:
        latency, issue = (cell(_cycles_text, "operations", *place, key) for key in ("latency_cycles", "issue_cycles"))
        return "-" if latency == issue == "-" else f"{latency} / {issue}"

    caches = [
        [f"L{index + 1}", cell(size_text, "caches", index, "capacity_bytes"), *speeds("caches", index)]
        for index in range(len(description["caches"]))
    ]
    tlbs = [
        [f"L{index + 1}"]
        + [cell(form, "tlbs", index, key) for form, key in (("{:.0f}", "pages"), (size_text, "reach_bytes"))]
        + [cell("{:g} ns", "tlbs", index, "miss_ns")]
        for index in range(len(description.get("tlbs", [])))
    ]
    arithmetic = [[name, *(timing(name, operation) for operation in OPERATIONS)] for name in TYPES]
    rest = [
        ["line size", cell(size_text, "line_bytes")],
        ["L1 ways", cell("{:.0f}", "l1_ways")],
        ["last cache per thread, all cores busy", cell(size_text, "loaded_capacity_bytes")],
        ["page size", cell(size_text, "page_bytes")],
        ["clock", cell("{:g} GHz", "clock_ghz")],
        ["fastest vectors", cell(lambda isa: isa or "unknown", "vector_isa")],
        ["peak on doubles, one thread", cell("{:g} GFLOP/s", "peak_gflops")],
        *([f"live {kind} values", cell("{:.0f}", "live_values", kind)] for kind in ("integer", "floating", "vector")),
        ["usable cores", cell("{:.0f}", "cores")],
        ["OpenMP fork", cell("{:g} ns", "fork_ns")],
        ["OpenMP barrier", cell("{:g} ns", "barrier_ns")],
    ]
    every = [
        (["cache", "capacity", "latency", "one thread", "all cores"], [*caches, ["memory", "-", *speeds("memory")]]),
        (["TLB", "pages", "reach", "miss"], tlbs),
        (["latency / issue, cycles", *OPERATIONS], arithmetic),
        (["characteristic", "value"], rest),
    ]
    filled = (Table(heads, [row for row in rows if set(row[1:]) != {"-"}]) for heads, rows in every)
    return [table for table in filled if table.rows]


def as_text(description: Description) -> str:
    blocks = [title(description), *("\n".join(table.lines(rule=True)) for table in tables(description))]
    return "\n\n".join(filter(None, [*blocks, "\n".join(notes(description))])) + "\n"


def _cycles_text(cycles: float) -> str:
    return f"{round(cycles, 1 if cycles >= 1 else 2):g}"


def _one_line(text: str) -> str:
    return visible(" ".join(text.split()))
