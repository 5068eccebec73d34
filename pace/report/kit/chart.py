"""Charts have two logarithmic axes and are drawn as inline SVG. The roofline is one of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from pace.report.kit.markup import Content, tag

#: These are the margins around the plotting area, in pixels.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 24, 14, 46


class Axis(NamedTuple):
    """An axis has a title, and a function that formats its values."""

    title: str
    text: Callable[[float], str] = "{:g}".format


class Point(NamedTuple):
    """A point is drawn as a dot or, if it has a label of a character or two, as a disc around that."""

    x: float
    y: float
    label: str = ""
    #: The default tooltip gives the coordinates.
    tooltip: str = ""


class Line(NamedTuple):
    """A line is a straight segment. Its label runs along it, at the `anchor`, which is "start" or "end"."""

    start: tuple[float, float]
    end: tuple[float, float]
    label: str = ""
    anchor: str = "end"


def chart(
    name: str,
    axes: tuple[Axis, Axis],
    points: Sequence[Point],
    lines: Sequence[Line],
    size: tuple[int, int] = (520, 300),
) -> Element:
    """Returns a chart whose axes fit the data. There must be a point or a line, and every coordinate is positive."""
    (x_axis, y_axis), (width, height) = axes, size
    right, bottom = width - _RIGHT, height - _BOTTOM
    xs, ys = zip(*(point[:2] for point in points), *(end for line in lines for end in line[:2]), strict=True)
    to_x, x_ticks = _scale(min(xs) / 1.1, max(xs) * 1.1, _LEFT, right)
    to_y, y_ticks = _scale(min(ys) / 1.3, max(ys) * 1.5, bottom, _TOP)
    parts: list[Content] = []
    for x in x_ticks:
        parts += [_line("grid", to_x(x), _TOP, to_x(x), bottom), _text(x_axis.text(x), to_x(x), bottom + 16)]
    for y in y_ticks:
        parts += [_line("grid", _LEFT, to_y(y), right, to_y(y)), _text(y_axis.text(y), _LEFT - 6, to_y(y) + 4, "end")]
    parts.append(_text(x_axis.title, (_LEFT + right) / 2, height - 8))
    parts.append(tag("g", _text(y_axis.title, -(_TOP + bottom) / 2, 12), transform="rotate(-90)"))
    dots, labels = [], []
    for line in lines:
        x1, y1, x2, y2 = (pixel for x, y in line[:2] for pixel in (to_x(x), to_y(y)))
        parts.append(_line("fit", x1, y1, x2, y2))
        x, y = (x2, y2) if line.anchor == "end" else (x1, y1)
        along = f"translate({x:.1f} {y:.1f}) rotate({math.degrees(math.atan2(y2 - y1, abs(x2 - x1))):.1f})"
        labels.append(tag("g", _text(line.label, 0, -6, line.anchor), class_="label", transform=along))
    for x, y, label, tooltip in points:
        title = tag("title", tooltip or f"{x_axis.text(x)}: {y_axis.text(y)}")
        if label:
            disc = tag("circle", cx=to_x(x), cy=to_y(y), r=9)
            labels.append(tag("g", title, disc, _text(label, to_x(x), to_y(y) + 4), class_="disc"))
        else:
            dots.append(tag("circle", title, cx=to_x(x), cy=to_y(y), r=2.5))
    return tag("svg", parts, dots, labels, class_="chart", viewBox=f"0 0 {width} {height}", role="img", aria_label=name)


def roofline(
    titles: tuple[str, str],
    peaks: Mapping[str, float],
    bandwidths: Mapping[str, float],
    points: Sequence[Point] = (),
    size: tuple[int, int] = (520, 300),
) -> Element:
    """Returns a chart of the roofs y = min(peak, bandwidth * x), where x is the arithmetic intensity.

    `titles` are those of the axes, and each key of `peaks` and `bandwidths` is the label of its roof.
    """
    top, fastest, slowest = max(peaks.values()), max(bandwidths.values()), min(bandwidths.values())
    xs = [top / fastest / 4, 4 * top / slowest, *(point.x * factor for point in points for factor in (0.5, 2))]
    left, right = min(xs), max(xs)
    lines = [Line((left, rate * left), (top / rate, top), label, "start") for label, rate in bandwidths.items()]
    lines += [Line((max(left, peak / fastest), peak), (right, peak), label) for label, peak in peaks.items()]
    return chart("Roofline", (Axis(titles[0], _fraction), Axis(titles[1], _fraction)), points, lines, size)


def _scale(low: float, high: float, start: float, end: float) -> tuple[Callable[[float], float], list[float]]:
    """Returns the function from a value to its pixel coordinate, and up to eight ticks.

    The ticks are powers of two or, if the range has too few of those, multiples of a round number.
    """
    first, last = math.log2(low), math.log2(high)
    powers = range(math.ceil(first), math.floor(last) + 1, math.ceil((last - first) / 8))
    unit = 10 ** math.floor(math.log10((high - low) / 8))
    step = next(unit * factor for factor in (2, 5, 10) if (high - low) / (unit * factor) <= 8)
    multiples = [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    ticks = [2.0**power for power in powers] if len(powers) > 2 else multiples
    return lambda value: start + (end - start) * (math.log2(value) - first) / (last - first), ticks


def _fraction(value: float) -> str:
    return f"1/{1 / value:g}" if value < 1 else f"{value:g}"


def _line(kind: str, x1: float, y1: float, x2: float, y2: float) -> Element:
    return tag("line", class_=kind, x1=x1, y1=y1, x2=x2, y2=y2)


def _text(text: str, x: float, y: float, anchor: str = "middle") -> Element:
    return tag("text", text, x=x, y=y, text_anchor=anchor)
