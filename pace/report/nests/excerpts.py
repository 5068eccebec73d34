"""This module reads the source lines of a nest, and tags those that hold a statement or the cause for keeping it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from pace.report.kit.text import visible
from pace.report.nests.index import NestSite

MAX_SOURCE_BYTES = 64 << 20
CAUSE = ">>"


class Line(NamedTuple):
    """This is a numbered line of source, made safe to show."""

    number: int
    #: The tag names the statements on the line, or is `CAUSE`.
    tag: str
    text: str


class Excerpts:
    """This class cuts excerpts from source files, and reads each file once."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}

    def lines(self, file: str, first: int, last: int) -> Iterator[tuple[int, str]]:
        """Yields numbered lines. There are none if the file does not exist, as when only a `#line` names it."""
        if file not in self._files:
            self._files[file] = _read(file)
        for number, text in enumerate(self._files[file][max(first, 1) - 1 : last], max(first, 1)):
            yield number, visible(text.expandtabs(4)).rstrip()

    def of(self, site: NestSite) -> list[Line]:
        """Returns the nest's lines, without the indentation that they share."""
        remark = site.remark
        tags: dict[int, list[str]] = {}
        for tag, place in [(CAUSE, site.cause), *((one.name, one.place) for one in site.statements)]:
            if place and place.file == remark.file:
                tags.setdefault(place.line, []).append(tag)
        found = list(self.lines(remark.file, remark.line, site.last_line))
        code = [text for _, text in found if text and not text.startswith("#")]
        margin = " " * min((len(text) - len(text.lstrip()) for text in code), default=0)
        return [Line(number, _tag(tags.get(number, [])), text.removeprefix(margin)) for number, text in found]

    def distant_cause(self, site: NestSite) -> tuple[str, Line] | None:
        """Returns the file and line of the cause for keeping the nest, if that lies outside it, as in a callee."""
        remark, cause = site.remark, site.cause
        if cause is None or (cause.file == remark.file and remark.line <= cause.line <= site.last_line):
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
