"""This module draws each contestant's share of the roofline as a self-contained SVG."""

import math
from collections.abc import Sequence
from html import escape

from benchmarks.results import Row, duration

COLOURS = {"gcc": "#777", "clang": "#56b4e9", "polly": "#009e73", "openblas": "#000", "pace": "#d55e00"}
_LEFT, _WIDTH, _TOP, _STEP = 230, 620, 90, 18
#: These are the ends of the logarithmic axis. Shares beyond them are drawn at the end.
_LOW, _HIGH = 0.002, 2.0


def _x(share: float) -> float:
    return round(_LEFT + _WIDTH * math.log(min(max(share, _LOW), _HIGH) / _LOW) / math.log(_HIGH / _LOW), 1)


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def _dot(x: float, y: float, name: str, hint: str) -> str:
    colour, radius = COLOURS.get(name, "#cc79a7"), 5 if name.startswith("pace") else 3.5
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{colour}"><title>{escape(hint)}</title></circle>'


def chart(rows: Sequence[Row], names: Sequence[str], caption: str) -> str:
    bottom, right = _TOP + _STEP * len(rows), _LEFT + _WIDTH
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 70}" height="{bottom + 10}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>',
        _text(10, 20, f"Share of the one-thread roofline. {caption}"),
    ]
    for at, name in enumerate(names):
        parts += [_dot(_LEFT + 100 * at, 42, name, name), _text(_LEFT + 100 * at + 10, 46, name)]
    for share in (0.003, 0.01, 0.03, 0.1, 0.3, 1):
        parts.append(f'<path d="M{_x(share)} {_TOP - 12}V{bottom}" stroke="{"#444" if share == 1 else "#ddd"}"/>')
        parts.append(_text(_x(share), _TOP - 18, f"{100 * share:g}%", "middle"))
    for at, row in enumerate(rows):
        y = _TOP + _STEP * at
        parts.append(f'<path d="M{_LEFT} {y}H{right}" stroke="#eee"/>')
        parts.append(_text(_LEFT - 10, y + 4, f"{row.kernel} ({row.size})", "end"))
        for name, seconds in row.seconds.items():
            share = row.roofline_seconds / seconds
            parts.append(_dot(_x(share), y, name, f"{name}: {duration(seconds)}, {share:.1%}"))
            if name == "pace":
                parts.append(_text(right + 45, y + 4, f"{share:.0%}", "end"))
    return "\n".join([*parts, "</svg>\n"])
