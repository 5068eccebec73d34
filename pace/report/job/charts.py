"""These charts show the traffic matrix, and how each rank spent its time."""

from __future__ import annotations

from math import ceil
from typing import Any

import numpy as np

from pace.report.kit.markup import Content, tag
from pace.support.english import duration, quantity

#: Beyond this many rows, neighbouring ranks are drawn together.
_MOST_ROWS = 64
#: These are the side of the drawing and its margin for labels, in pixels.
_SIDE, _MARGIN = 576, 40


def job_charts(profile: dict[str, Any]) -> list[tuple[str, str, Content]]:
    """Returns the heading, the caption and the drawing of each chart."""
    count = len(profile["mpi"]["ranks"])
    firsts = range(0, count, ceil(count / _MOST_ROWS))
    names = [f"{at}" if firsts.step == 1 else f"{at} to {min(at + firsts.step, count) - 1}" for at in firsts]
    estimates = " Estimates are orange." * ("exact" in profile["traffic"])
    return [
        (
            "Traffic matrix",
            f"Point-to-point bytes, with a row for each sender and a column for each receiver.{estimates}",
            _matrix(profile["traffic"], firsts, names),
        ),
        (
            "Time of each rank",
            "Compute time is blue, waiting for other ranks is orange, and the rest of MPI and sleep are grey.",
            _times(profile["mpi"]["ranks"], firsts, names),
        ),
    ]


def _matrix(traffic: dict[str, Any], firsts: range, names: list[str]) -> Content:
    def blocks(matrix: Any) -> Any:
        return np.add.reduceat(np.add.reduceat(np.asarray(matrix, float), firsts, axis=0), firsts, axis=1)

    sent, messages, side = blocks(traffic["bytes"]), blocks(traffic["messages"]), _SIDE / len(firsts)
    if not messages.any():
        return None
    guessed = blocks(np.logical_not(traffic["exact"])) if "exact" in traffic else 0 * sent
    cells = []
    for row, column in np.argwhere(messages).tolist():
        text = (
            f"{names[row]} → {names[column]}: {quantity(sent[row, column], 'B')}, {messages[row, column]:,.0f} messages"
        )
        shade = 0.15 + 0.85 * (sent[row, column] / max(sent.max(), 1)) ** 0.5
        box = {"x": _MARGIN + column * side, "y": _MARGIN + row * side, "width": side, "height": side}
        kind = "estimate" if guessed[row, column] else None
        cells.append(tag("rect", tag("title", text), class_=kind, opacity=f"{shade:.2f}", **box))
    frame = tag("rect", class_="frame", x=_MARGIN, y=_MARGIN, width=_SIDE, height=_SIDE)
    across = [tag("text", name, x=at, y=_MARGIN - 6, text_anchor="middle") for name, at in _ticks(firsts, side)]
    return _drawing("matrix", "Traffic matrix", [frame, cells, across], firsts, side)


def _times(ranks: list[dict[str, Any]], firsts: range, names: list[str]) -> Content:
    columns = ("compute_seconds", "wait_seconds", "mpi_seconds", "asleep_seconds")
    compute, wait, in_mpi, asleep = np.array([[rank.get(name, 0) for rank in ranks] for name in columns], float)
    parts = np.add.reduceat([compute, wait, in_mpi - wait + asleep], firsts, axis=1) / np.diff([*firsts, len(ranks)])
    scale, side, bars = _SIDE / max(parts.sum(axis=0).max(), 1e-9), min(18.0, _SIDE / len(firsts)), []
    for row, name in enumerate(names):
        left = float(_MARGIN)
        for kind, seconds in zip(("compute", "wait", "rest"), np.maximum(parts[:, row], 0).tolist(), strict=True):
            box = {"x": left, "y": _MARGIN + row * side, "width": seconds * scale, "height": 0.85 * side}
            bars.append(tag("rect", tag("title", f"rank {name}, {kind}: {duration(seconds)}"), class_=kind, **box))
            left += seconds * scale
    scale_label = tag("text", duration(_SIDE / scale), x=_MARGIN + _SIDE, y=_MARGIN - 6, text_anchor="end")
    return _drawing("timeline", "Time of each rank", [bars, scale_label], firsts, side)


def _ticks(firsts: range, side: float) -> list[tuple[int, float]]:
    return [(firsts[row], _MARGIN + (row + 0.5) * side) for row in range(0, len(firsts), ceil(len(firsts) / 16))]


def _drawing(kind: str, name: str, parts: Content, firsts: range, side: float) -> Content:
    labels = [tag("text", rank, x=_MARGIN - 6, y=at + 3, text_anchor="end") for rank, at in _ticks(firsts, side)]
    box = f"0 0 {_MARGIN + _SIDE + 2} {_MARGIN + len(firsts) * side + 2:.0f}"
    return tag("svg", parts, labels, class_=f"chart {kind}", viewBox=box, role="img", aria_label=name)
