"""These functions make text from users' files safe to show, measure it and print it."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, TextIO


def visible(text: str) -> str:
    """Replaces each unprintable character, so that the text can neither control a terminal nor reorder a page."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def width(text: str) -> int:
    """Returns the number of columns that the text takes on a terminal."""
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def place(record: Mapping[str, Any]) -> str:
    """Returns "file:line" with the shorter of the relative and the given path, or "" if the line is unknown."""
    file = record["file"]
    near = os.path.relpath(file) if os.path.isabs(file) else file
    return f"{min(near, file, key=len)}:{record['line']}" if record["line"] else ""


def terminal_text(lines: Iterable[str]) -> str:
    """Joins lines for printing, without unprintable characters and trailing blanks."""
    return "".join(f"{visible(line).rstrip()}\n" for line in lines)


def write(stream: TextIO, text: str) -> None:
    """Prints the text, with a question mark for each character that the stream's encoding lacks."""
    stream.buffer.write(text.encode(stream.encoding, "replace"))
