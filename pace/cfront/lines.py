"""This module maps offsets in preprocessed text to the files and lines that its line markers name."""

import os
import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

_MARKER = re.compile(r'\n#[ \t]*(?:line[ \t]+)?(\d+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?([^\n]*)')
_ESCAPE = re.compile(r"\\([0-7]{1,3}|.)")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r"}


class Position(NamedTuple):
    """A position is a place in the source, as a line marker would describe it."""

    #: This is the file's name as the marker spells it, without the quotes.
    spelling: str
    line: int
    column: int
    #: These are the marker's flags that describe the file: " 3" for a system header, " 3 4" or "".
    flags: str

    @property
    def file(self) -> str:
        return os.fsdecode(_ESCAPE.sub(_unescape, self.spelling).encode("latin-1", "replace"))

    @property
    def marker(self) -> str:
        """Returns a line marker that gives this position to the line after it."""
        return f'# {self.line} "{self.spelling}"{self.flags}\n'


def _unescape(match: re.Match[str]) -> str:
    code = match.group(1)
    return chr(int(code, 8) & 0xFF) if code[0] in "01234567" else _CONTROLS.get(code, code)


class LineMap:
    """A line map is an index of the lines and line markers of one text."""

    def __init__(self, text: str) -> None:
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._offsets = [0]
        self._positions = [Position("<stdin>", 1, 1, "")]
        # With a newline put in front, a match ends at the offset of the line after the marker.
        for match in _MARKER.finditer("\n" + text):
            line, spelling, rest = match.groups()
            flags = "".join(f" {flag}" for flag in rest.split() if flag in ("3", "4"))
            name = self._positions[-1].spelling if spelling is None else spelling
            self._offsets.append(match.end())
            self._positions.append(Position(name, int(line), 1, flags))

    def files(self) -> list[Position]:
        """Returns one position for each file that a marker names."""
        return list({(one.spelling, one.flags): one for one in self._positions[1:]}.values())

    def position(self, offset: int) -> Position:
        marker = bisect_right(self._offsets, offset) - 1
        spelling, line, _, flags = self._positions[marker]
        row = bisect_right(self._starts, offset)
        line += row - bisect_right(self._starts, self._offsets[marker])
        return Position(spelling, line, offset - self._starts[row - 1] + 1, flags)


def files_of(text: str, folder: str, *, system: bool = False) -> tuple[str, ...]:
    """Returns the files that went into a preprocessed text, with or without the system's headers."""
    paths = (os.path.join(folder, one.file) for one in LineMap(text).files() if system or "3" not in one.flags)
    return tuple(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isfile(path)))
