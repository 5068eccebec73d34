"""Charts with two logarithmic axes, as inline SVG."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT = 520, 300
LEFT, RIGHT, TOP, BOTTOM = 52, 496, 14, 254

Point = tuple[float, float]


class Line(NamedTuple):
    start: Point
    end: Point
    label: str = ""
    #: Where along the line the label stands: "start" or "end".
    anchor: str = "end"


class Axis(NamedTuple):
    title: str
    text: Callable[[float], str] = "{:g}".format


def chart(name: str, x_axis: Axis, y_axis: Axis, points: Sequence[Point], lines: Sequence[Line]) -> str:
    """All coordinates are positive, and there is at least one point or line."""
    xs, ys = zip(*points, *(end for line in lines for end in (line.start, line.end)), strict=True)
    to_x, x_ticks = _scale(min(xs) / 1.1, max(xs) * 1.1, LEFT, RIGHT)
    to_y, y_ticks = _scale(min(ys) / 1.3, max(ys) * 1.5, BOTTOM, TOP)
    parts = []
    for x in x_ticks:
        parts += [_line("grid", to_x(x), TOP, to_x(x), BOTTOM), _text(to_x(x), BOTTOM + 16, "middle", x_axis.text(x))]
    for y in y_ticks:
        parts += [_line("grid", LEFT, to_y(y), RIGHT, to_y(y)), _text(LEFT - 6, to_y(y) + 4, "end", y_axis.text(y))]
    parts.append(_text((LEFT + RIGHT) / 2, HEIGHT - 8, "middle", x_axis.title))
    parts.append(f'<g transform="rotate(-90)">{_text(-(TOP + BOTTOM) / 2, 12, "middle", y_axis.title)}</g>')
    for line in lines:
        parts.append(_line("fit", to_x(line.start[0]), to_y(line.start[1]), to_x(line.end[0]), to_y(line.end[1])))
    for x, y in points:
        tip = escape(f"{x_axis.text(x)}: {y_axis.text(y)}")
        parts.append(f'<circle cx="{to_x(x):.1f}" cy="{to_y(y):.1f}" r="2.5"><title>{tip}</title></circle>')
    for line in lines:
        x, y = line.end if line.anchor == "end" else line.start
        parts.append(f'<g class="label">{_text(to_x(x), to_y(y) - 8, line.anchor, line.label)}</g>')
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(name)}">{"".join(parts)}</svg>'


def _scale(low: float, high: float, start: float, end: float) -> tuple[Callable[[float], float], list[float]]:
    """The map from a value to its coordinate, and up to eight powers of two to mark."""
    first, last = math.log2(low), math.log2(high)
    powers = range(math.ceil(first), math.floor(last) + 1, math.ceil((last - first) / 8))
    return lambda value: start + (end - start) * (math.log2(value) - first) / (last - first), [2.0**p for p in powers]


def _line(style: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
