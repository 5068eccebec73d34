"""This module draws a profile's flame graph and roofline."""

from __future__ import annotations

from typing import Any

from pace.report.kit import chart
from pace.report.kit.markup import Content, tag
from pace.report.kit.text import place
from pace.report.profile.tables import label
from pace.support.english import duration
from pace.support.records import Mutable, field

#: Boxes narrower than this share are left out.
_LEAST_SHARE = 0.002
_ROW = 24


class _Box(Mutable, dict=True):
    """A box is a node of the calling context tree. It has its inclusive time, and its children by frame number."""

    seconds: float = 0
    inner: dict[int, _Box] = field(default_factory=dict)


def flame_graph(profile: dict[str, Any], measure: str) -> Content:
    """Returns a flame graph, or None if it is empty. A box is as wide as its share of the contexts' `measure`."""
    root = _Box()
    for context in profile["contexts"]:
        box = root
        box.seconds += context[measure]
        for frame in context["stack"]:
            box = box.inner.setdefault(frame, _Box())
            box.seconds += context[measure]
    parts, pending, height = [], [(root, 0.0, 0)], 0
    clock = "CPU" if measure == "seconds" else "wall"
    while root.seconds and pending:
        box, left, depth = pending.pop()
        for number, inner in sorted(box.inner.items(), key=lambda item: -item[1].seconds):
            frame, share = profile["frames"][number], inner.seconds / root.seconds
            if share >= _LEAST_SHARE:
                kind = "other" if frame["name"].startswith("[") else frame["kind"]
                where = f" ({place(frame)})" * bool(frame["line"])
                tooltip = f"{frame['name']}{where}: {duration(inner.seconds)} {clock}, {share:.1%}"
                style = f"left:{left:.3%};width:{share:.3%};bottom:{depth * _ROW}px"
                parts.append(tag("div", frame["name"], class_=kind, style=style, title=tooltip))
                pending.append((inner, left, depth + 1))
                height = max(height, (depth + 1) * _ROW)
            left += share
    return tag("div", parts, class_="flames", style=f"height:{height}px") if parts else None


def nest_roofline(profile: dict[str, Any]) -> Content:
    """Returns a roofline with up to 12 nests that each take 1% of the time or more, or None if there are none."""
    nests = [nest for nest in profile["nests"] if nest.get("operations") and nest["share"] >= 0.01][:12]
    if not nests:
        return None
    peaks, bandwidths = (
        {f"{name}: {rate / 1e9:.0f} {unit}": rate / 1e9 for name, rate in profile["roofs"][kind].items()}
        for kind, unit in (("operations_per_second", "Gop/s"), ("bytes_per_second", "GB/s"))
    )
    points = []
    for number, nest in enumerate(nests, 1):
        x, y = nest["operations_per_byte"], nest["operations_per_second"] / 1e9
        tooltip = f"{label(nest)}: {y:.3g} Gop/s at {x:.3g} operations per byte from {nest['level']}"
        points.append(chart.Point(x, y, str(number), tooltip))
    drawing = chart.roofline(("operations per byte", "Gop/s"), peaks, bandwidths, points, (760, 420))
    return tag("div", drawing, tag("ol", (tag("li", point.tooltip) for point in points)), class_="roofline")
