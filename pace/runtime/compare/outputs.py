"""This module finds the first difference between two outputs, which may be large, binary or in any encoding."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

#: An excerpt has at most so many characters, and starts at most so many before the difference.
_EXCERPT, _CONTEXT = 90, 50
_BINARY_EXCERPT = 8
END = "(the output has ended)"


class Difference(NamedTuple):
    """This is the first place at which an output differs from that of the first native run."""

    #: This is "standard output", a file's name, or the like.
    output: str
    #: This is "line 3" or "byte 4096" of the native output, or "".
    place: str
    expected: str
    found: str


class Line(NamedTuple):
    """A line has its number, from 1, and the offset of its first byte."""

    number: int
    offset: int
    data: bytes


class Filter(NamedTuple):
    """A filter drops the lines in which an `ignored` pattern occurs, and puts `*` for what a `masked` one matches."""

    ignored: Sequence[re.Pattern[str]] = ()
    masked: Sequence[re.Pattern[str]] = ()

    def lines(self, stream: Iterable[bytes]) -> Iterator[Line]:
        offset = 0
        for number, data in enumerate(stream, 1):
            # A pattern that occurs in binary data by chance must not hide it.
            if (kept := self._filtered(data) if any(self) and b"\0" not in data else data) is not None:
                yield Line(number, offset, kept)
            offset += len(data)

    def _filtered(self, data: bytes) -> bytes | None:
        text = os.fsdecode(content := data.rstrip(b"\r\n"))
        if any(pattern.search(text) for pattern in self.ignored):
            return None
        for pattern in self.masked:
            text = pattern.sub("*", text)
        return os.fsencode(text) + data[len(content) :]


def first_difference(output: str, expected: Iterable[Line], found: Iterable[Line]) -> Difference | None:
    for old, new in zip_longest(expected, found):
        if not (old and new and old.data == new.data):
            return _describe(output, old or new, old.data if old else b"", new.data if new else b"")
    return None


def _describe(output: str, line: Line, old: bytes, new: bytes) -> Difference:
    at = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    if b"\0" in old or b"\0" in new:
        expected, found = (data[at : at + _BINARY_EXCERPT].hex(" ") or END for data in (old, new))
        return Difference(output, f"byte {line.offset + at + 1}", expected, found)
    start = max(0, len(old[:at].decode("utf-8", "backslashreplace")) - _CONTEXT)
    # The ends of the lines are shown only if nothing else differs.
    ends = b"" if old.rstrip(b"\r\n") == new.rstrip(b"\r\n") else b"\r\n"
    expected, found = (_excerpt(data.rstrip(ends), start) if data else END for data in (old, new))
    return Difference(output, f"line {line.number}", expected, found)


def _excerpt(data: bytes, start: int) -> str:
    text = data.decode("utf-8", "backslashreplace")
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[start:][:_EXCERPT])
    return "..." * (start > 0) + shown + "..." * (len(text) > start + _EXCERPT)
