"""The user's source lines, made fit to show."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from pace.report.kit.text import visible as visible
from pace.report.nests.index import Entry

MAX_SOURCE_BYTES = 64 << 20
CAUSE = ">>"


class Line(NamedTuple):
    number: int
    #: The names of the statements on it, or `CAUSE`.
    tag: str
    text: str


class Listing:
    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}

    def lines(self, file: str, first: int, last: int) -> Iterator[tuple[int, str]]:
        """None for a file that is not there, such as one that only a `#line` names."""
        if file not in self._files:
            self._files[file] = _read(file)
        for number, text in enumerate(self._files[file][max(first, 1) - 1 : last], max(first, 1)):
            yield number, visible(text.expandtabs(4)).rstrip()

    def of(self, entry: Entry) -> list[Line]:
        """The nest's lines, without the indentation that they share."""
        remark = entry.remark
        tags: dict[int, list[str]] = {}
        for tag, place in [(CAUSE, entry.cause), *((one.name, one.place) for one in entry.statements)]:
            if place and place.file == remark.file:
                tags.setdefault(place.line, []).append(tag)
        found = list(self.lines(remark.file, remark.line, entry.last_line))
        code = [text for _, text in found if text and not text.startswith("#")]
        margin = " " * min((len(text) - len(text.lstrip()) for text in code), default=0)
        return [Line(number, _tag(tags.get(number, [])), text.removeprefix(margin)) for number, text in found]

    def distant_cause(self, entry: Entry) -> tuple[str, Line] | None:
        """The construct that keeps the nest, if it stands outside it, as in a function that the nest calls."""
        remark, cause = entry.remark, entry.cause
        if cause is None or (cause.file == remark.file and remark.line <= cause.line <= entry.last_line):
            return None
        text = next((text for _, text in self.lines(cause.file, cause.line, cause.line)), "")
        return cause.file, Line(cause.line, CAUSE, text.strip())


def _tag(names: list[str]) -> str:
    return " ".join(names) if len(names) < 3 else f"{names[0]}..{names[-1]}"


def _read(file: str) -> list[str]:
    try:
        if not os.path.isfile(file):
            return []
        with open(file, "rb") as stream:
            data = stream.read(MAX_SOURCE_BYTES)
    except OSError:
        return []
    # Lines end where a C compiler ends them. `str.splitlines` would also break at a form feed.
    return [_decoded(line) for line in data.splitlines()]


def _decoded(line: bytes) -> str:
    try:
        return line.decode("utf-8-sig")
    except UnicodeDecodeError:
        return line.decode("latin-1")
