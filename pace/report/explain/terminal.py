"""This module prints each nest's source, with its explanation beside it or, if there is no room, below it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from pace.driver.bits import bits_of
from pace.report.kit.text import visible, width
from pace.report.nests.excerpts import CAUSE, Excerpts, Line
from pace.report.nests.index import NestIndex, NestSite
from pace.report.nests.sentences import GUARD, explanation, single_loops, summary

#: A longer nest is cut down to its start, its end and what surrounds its tagged lines.
_MOST_LINES, _HEAD_LINES, _CONTEXT_LINES = 40, 6, 2
_MOST_CHARACTERS = 240
_LEAST_NOTE_WIDTH = 40
_COLOURS = {"title": "1", "optimized": "1;32", "kept": "1;33", "reason": "33", "advice": "36", "tag": "32"}
_COLOURS |= {"dim": "2", "model": "2"}


def as_text(index: NestIndex, columns: int, *, colour: bool = False) -> str:
    """Returns the report for a terminal of this width. `colour` allows ANSI escape sequences."""
    renderer = _Renderer(index, max(columns, _LEAST_NOTE_WIDTH), colour)
    lines = [renderer.paint(visible(f"{index.job.source}: {summary(index.sites)}"), "title")]
    for site in (site for site in index.sites if not site.is_single_loop):
        lines += ["", *renderer.nest(site)]
    guarded = any(site.remark.status == "optimized" for site in index.sites)
    for sentence in (
        single_loops(index.sites) + [GUARD] * guarded + [bits_of(index.job.target).text] * bool(index.sites)
    ):
        lines += ["", *_wrapped(sentence, renderer.columns)]
    return "".join(f"{line.rstrip()}\n" for line in lines)


class _Renderer:
    """A renderer lays out nests for a terminal of a given width."""

    def __init__(self, index: NestIndex, columns: int, colour: bool) -> None:
        self.index, self.columns, self.colour = index, columns, colour
        self.excerpts = Excerpts()

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self.colour and style in _COLOURS and text.strip() else text

    def nest(self, site: NestSite) -> Iterator[str]:
        remark = site.remark
        heading = visible(f"{remark.file}:{remark.line}: {site.title}")
        yield f"{self.paint(heading, 'title')} {self.paint(remark.status, remark.status)}"
        lines = _shortened(self.excerpts.of(site))
        if distant := self.excerpts.distant_cause(site):
            lines += [Line(0, "", f"... and in {visible(distant[0])}:"), distant[1]]
        source = self.source(lines)
        widest = max((used for _, used in source), default=0)
        room = self.columns - widest - 3
        if not source or room < _LEAST_NOTE_WIDTH:
            yield from (text for text, _ in source)
            yield from (f"    {note}" for note in self.notes(site, self.columns - 4))
            return
        # A reason stands beside the construct that it names.
        start = next((at for at, line in enumerate(lines) if line.tag == CAUSE), 0)
        padded = [text + " " * (widest - used) for text, used in source]
        for text, note in zip_longest(padded, [""] * start + list(self.notes(site, room)), fillvalue=""):
            yield f"{text or ' ' * widest}   {note}"

    def source(self, lines: list[Line]) -> list[tuple[str, int]]:
        """Returns each line with its gutter, and the number of columns that the two take."""
        digits = max([4, *(len(str(line.number)) for line in lines)])
        tags = max([len(CAUSE), *(len(line.tag) for line in lines)])
        rows = []
        for number, tag, text in lines:
            text = text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "..."
            style = "kept" if tag == CAUSE else "tag"
            gutter = f"{self.paint(str(number or '').rjust(digits), 'dim')} {self.paint(tag.ljust(tags), style)}"
            code = self.paint(text, "title" if tag == CAUSE else "" if number else "dim")
            rows.append((f"{gutter} {self.paint('|', 'dim')} {code}", digits + tags + 4 + width(text)))
        return rows

    def notes(self, site: NestSite, room: int) -> Iterator[str]:
        for kind, sentence in explanation(self.index, site):
            yield from (self.paint(part, kind) for part in _wrapped(sentence, room, "- " * (kind == "step")))


def _wrapped(text: str, room: int, bullet: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(room, bullet, " " * len(bullet), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(visible(text))


def _shortened(lines: list[Line]) -> list[Line]:
    if len(lines) <= _MOST_LINES:
        return lines
    tagged = [at for at, line in enumerate(lines) if line.tag]
    near = {at + step for at in tagged for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    shown: list[Line] = []
    for at, line in enumerate(lines):
        if at < _HEAD_LINES or at in near or at == len(lines) - 1:
            shown.append(line)
        elif shown[-1].number:
            shown.append(Line(0, "", "..."))
    return shown
