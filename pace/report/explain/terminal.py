"""`pace explain` as text: each nest's source, with its verdict beside it or, where there is no room, below it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from pace.driver.bits import bits_of
from pace.report.kit.text import visible, width
from pace.report.nests.index import Entry, NestIndex
from pace.report.nests.listing import CAUSE, Line, Listing
from pace.report.nests.wording import GUARD, explanation, single_loops, summary

#: A longer nest is cut down to its start, its end and what surrounds its tagged lines.
_MOST_LINES, _HEAD_LINES, _CONTEXT_LINES = 40, 6, 2
_MOST_CHARACTERS = 240
_LEAST_NOTE_WIDTH = 40
_COLOURS = {"title": "1", "optimized": "1;32", "kept": "1;33", "reason": "33", "advice": "36", "tag": "32"}
_COLOURS |= {"dim": "2", "model": "2"}


def as_text(survey: NestIndex, columns: int, *, colour: bool = False) -> str:
    screen = _Screen(survey, max(columns, _LEAST_NOTE_WIDTH), colour)
    lines = [screen.paint(visible(f"{survey.job.source}: {summary(survey.entries)}"), "title")]
    for entry in (entry for entry in survey.entries if not entry.is_single_loop):
        lines += ["", *screen.nest(entry)]
    guarded = any(entry.remark.status == "optimized" for entry in survey.entries)
    for remark in (
        single_loops(survey.entries) + [GUARD] * guarded + [bits_of(survey.job.target).text] * bool(survey.entries)
    ):
        lines += ["", *_wrapped(remark, screen.columns)]
    return "".join(f"{line.rstrip()}\n" for line in lines)


class _Screen:
    def __init__(self, survey: NestIndex, columns: int, colour: bool) -> None:
        self.survey, self.columns, self.colour = survey, columns, colour
        self.listing = Listing()

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self.colour and style in _COLOURS and text.strip() else text

    def nest(self, entry: Entry) -> Iterator[str]:
        remark = entry.remark
        heading = visible(f"{remark.file}:{remark.line}: {entry.title}")
        yield f"{self.paint(heading, 'title')} {self.paint(remark.status, remark.status)}"
        lines = _shortened(self.listing.of(entry))
        if distant := self.listing.distant_cause(entry):
            lines += [Line(0, "", f"... and in {visible(distant[0])}:"), distant[1]]
        source = self.source(lines)
        widest = max((used for _, used in source), default=0)
        room = self.columns - widest - 3
        if not source or room < _LEAST_NOTE_WIDTH:
            yield from (text for text, _ in source)
            yield from (f"    {note}" for note in self.notes(entry, self.columns - 4))
            return
        # A reason stands beside the construct that it names.
        start = next((at for at, line in enumerate(lines) if line.tag == CAUSE), 0)
        padded = [text + " " * (widest - used) for text, used in source]
        for text, note in zip_longest(padded, [""] * start + list(self.notes(entry, room)), fillvalue=""):
            yield f"{text or ' ' * widest}   {note}"

    def source(self, lines: list[Line]) -> list[tuple[str, int]]:
        """Each line with its gutter, and the columns that it takes."""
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

    def notes(self, entry: Entry, room: int) -> Iterator[str]:
        for kind, sentence in explanation(self.survey, entry):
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
