"""The flame graph and the roofline, as markup that needs no script."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from math import atan2, ceil, degrees, floor, log10
from typing import Any

from pace.report.nests.listing import visible
from pace.report.profile.tables import label, place
from pace.support.english import duration

#: Boxes narrower than this share are left out.
_THINNEST = 0.002
_ROW = 24
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 760, 420, 56, 44, 14


def text(value: str) -> str:
    return escape(visible(value))


@dataclass
class _Box:
    seconds: float = 0
    inner: dict[int, _Box] = field(default_factory=dict)


def flame_graph(profile: dict[str, Any], measure: str) -> str:
    """Callers stand below their callees, as wide as their share of the measure."""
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
            if share >= _THINNEST:
                kind = "other" if frame["name"].startswith("[") else frame["kind"]
                where = f" ({place(frame)})" * bool(frame["line"])
                hint = text(f"{frame['name']}{where}: {duration(inner.seconds)} {clock}, {share:.1%}")
                style = f"left:{left:.3%};width:{share:.3%};bottom:{depth * _ROW}px"
                parts.append(f'<div class="{kind}" style="{style}" title="{hint}">{text(frame["name"])}</div>')
                pending.append((inner, left, depth + 1))
                height = max(height, (depth + 1) * _ROW)
            left += share
    return f'<div class="flames" style="height:{height}px">{"".join(parts)}</div>' if parts else ""


class _Axes:
    """Both are logarithmic, and end at powers of ten."""

    def __init__(self, xs: list[float], ys: list[float]) -> None:
        self.xs, self.ys = (range(floor(log10(min(v) / 1.2)), ceil(log10(max(v) * 1.2)) + 1) for v in (xs, ys))

    def x(self, value: float) -> float:
        return round(_LEFT + (log10(value) - self.xs[0]) / (len(self.xs) - 1) * (_WIDTH - _LEFT - _MARGIN), 1)

    def y(self, value: float) -> float:
        return round(_MARGIN + (self.ys[-1] - log10(value)) / (len(self.ys) - 1) * (_HEIGHT - _BOTTOM - _MARGIN), 1)

    def line(self, kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
        return f'<line class="{kind}" x1="{self.x(x1)}" y1="{self.y(y1)}" x2="{self.x(x2)}" y2="{self.y(y2)}"/>'

    def grid(self) -> Iterator[str]:
        xs, ys = [10.0**power for power in self.xs], [10.0**power for power in self.ys]
        for x in xs:
            yield self.line("grid", x, ys[0], x, ys[-1]) + _words(self.x(x), _HEIGHT - _BOTTOM + 16, f"{x:g}", "middle")
        for y in ys:
            yield self.line("grid", xs[0], y, xs[-1], y) + _words(_LEFT - 6, self.y(y) + 4, f"{y:g}", "end")
        yield _words((_WIDTH + _LEFT) / 2, _HEIGHT - 6, "operations per byte", "middle")
        yield f'<g transform="rotate(-90)">{_words((_BOTTOM - _HEIGHT) / 2, 14, "Gop/s", "middle")}</g>'


def _words(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text(words)}</text>'


def roofline(profile: dict[str, Any]) -> str:
    nests = [nest for nest in profile["nests"] if nest.get("operations") and nest["share"] >= 0.01][:12]
    if not nests:
        return ""
    peaks, rates = (
        {name: value / 1e9 for name, value in profile["roofs"][kind].items()}
        for kind in ("operations_per_second", "bytes_per_second")
    )
    points = [(nest["operations_per_byte"], nest["operations_per_second"] / 1e9) for nest in nests]
    top, slowest = max(peaks.values()), min(rates.values())
    xs = [0.2, 2 * top / slowest, *(x for x, _ in points)]
    axes = _Axes(xs, [top, slowest * 10.0 ** floor(log10(min(xs) / 1.2)), *(y for _, y in points)])
    left, right = 10.0 ** axes.xs[0], 10.0 ** axes.xs[-1]
    parts = list(axes.grid())
    for name, peak in peaks.items():
        parts.append(axes.line("roof", max(left, peak / max(rates.values())), peak, right, peak))
        parts.append(_words(axes.x(right) - 4, axes.y(peak) - 5, f"{name}: {peak:.0f} Gop/s", "end"))
    slope = degrees(atan2(axes.y(10) - axes.y(1), axes.x(10) - axes.x(1)))
    for name, rate in rates.items():
        parts.append(axes.line("roof", left, left * rate, max(left, top / rate), max(top, left * rate)))
        along = f"translate({axes.x(left)} {axes.y(left * rate)}) rotate({slope:.1f})"
        parts.append(f'<g transform="{along}">{_words(8, -4, f"{name}: {rate:.0f} GB/s")}</g>')
    legend = []
    for number, (nest, (x, y)) in enumerate(zip(nests, points, strict=True), 1):
        said = f"{label(nest)}: {y:.3g} Gop/s at {x:.3g} operations per byte from {nest['level']}"
        spot = f'<circle cx="{axes.x(x)}" cy="{axes.y(y)}" r="9"/>'
        spot += _words(axes.x(x), axes.y(y) + 4, str(number), "middle")
        parts.append(f'<g class="spot"><title>{text(said)}</title>{spot}</g>')
        legend.append(f"<li>{text(said)}</li>")
    chart = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Roofline">{"".join(parts)}</svg>'
    return f'<div class="roofline">{chart}<ol>{"".join(legend)}</ol></div>'
