"""This module presents what a run measured, as a table and as JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple


class Row(NamedTuple):
    """A row holds the results of one kernel at one size."""

    kernel: str
    size: str
    #: The keys are the contestants' names.
    seconds: dict[str, float]
    roofline_seconds: float
    #: A contestant's fault is a wrong output, a failed build or a crash.
    faults: dict[str, str]
    #: The remarks say what the first pace-cc contestant did with each nest.
    remarks: Sequence[str]
    #: This names the kernel that this one is another spelling of.
    plain: str


class Column(NamedTuple):
    """A column is a ratio of two times, in which more is better."""

    title: str
    #: This computes the value for one row, given all rows.
    value: Callable[[Row, Sequence[Row]], float | None]


def _ratio(slow: float | None, fast: float | None) -> float | None:
    return slow / fast if slow and fast else None


def _versus(name: str, other: str) -> Column:
    return Column(f"{name}/{other}", lambda row, _: _ratio(row.seconds.get(other), row.seconds.get(name)))


def _versus_plain(name: str) -> Column:
    def value(row: Row, rows: Sequence[Row]) -> float | None:
        plain = next((r.seconds.get(name) for r in rows if (r.kernel, r.size) == (row.plain, row.size)), None)
        return _ratio(plain, row.seconds.get(name))

    return Column(f"{name}/plain", value)


def columns(names: Sequence[str], spellings: bool) -> list[Column]:
    """Returns the columns: everyone's speed over the first contestant's, then pace-cc's over everyone else's."""
    subject = "pace" if "pace" in names else names[-1]
    pairs = [(name, names[0]) for name in names[1:]]
    if "pace" in names:
        pairs += [("pace2", "pace") if name == "pace2" else ("pace", name) for name in names if name != "pace"]
    roof = Column(f"{subject}/roof", lambda row, _: _ratio(row.roofline_seconds, row.seconds.get(subject)))
    return [*(_versus(*pair) for pair in dict.fromkeys(pairs)), *([_versus_plain(subject)] * spellings), roof]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    scale, unit = next(pair for pair in ((1, "s"), (1e3, "ms"), (1e6, "us"), (1e9, "ns")) if _fits(seconds, pair[0]))
    return f"{seconds * scale:.3g} {unit}"


def _fits(seconds: float, scale: float) -> bool:
    return seconds * scale >= 0.9995 or scale == 1e9


def _line(label: str, time: str, values: Sequence[float | str | None], shown: Sequence[Column]) -> str:
    cells = ("-" if v is None else v if isinstance(v, str) else f"{v:.2f}" for v in values)
    return f"{label:32}{time:>10}" + "".join(f.rjust(len(c.title) + 2) for f, c in zip(cells, shown, strict=True))


def heading(names: Sequence[str], shown: Sequence[Column]) -> str:
    return _line("kernel", names[0], [column.title for column in shown], shown)


def line(row: Row, rows: Sequence[Row], names: Sequence[str], shown: Sequence[Column]) -> str:
    values = [column.value(row, rows) for column in shown]
    text = _line(f"{row.kernel} {row.size}", duration(row.seconds.get(names[0])), values, shown)
    if "pace" in row.seconds and not any(remark.startswith("optimized") for remark in row.remarks):
        text += "  kept"
    return text + "".join(f"\n  FAULT {name}: {fault}" for name, fault in row.faults.items())


def summary(rows: Sequence[Row], shown: Sequence[Column]) -> Iterator[str]:
    for size in dict.fromkeys(row.size for row in rows):
        chosen = [row for row in rows if row.size == size]
        values = [[v for row in chosen if (v := column.value(row, rows))] for column in shown]
        yield _line(
            f"geometric mean, {size} ({len(chosen)})", "", [geometric_mean(v) if v else None for v in values], shown
        )
        yield _line(f"worst, {size}", "", [min(v, default=None) for v in values], shown)


def save(path: Path, setting: dict[str, Any], rows: Sequence[Row]) -> None:
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps({"version": 1, "setting": setting, "rows": [row._asdict() for row in rows]}, indent=1))
    draft.replace(path)


def load(path: Path, setting: dict[str, Any]) -> list[Row]:
    """Returns the rows of an earlier run, which must have had the same setting."""
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_text())
        same = stored["version"] == 1 and stored["setting"] == setting
        rows = [Row(**row) for row in stored["rows"]]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} does not hold benchmark results") from error
    if not same:
        raise ValueError(f"{path} was measured with other contestants or flags, or on another machine")
    return rows
