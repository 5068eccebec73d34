"""A plan's file, for the commands that update one."""

from __future__ import annotations

import os
import re
import stat

from pace.plan.document import Entry, parse_document
from pace.plan.errors import PlanError
from pace.plan.model import VERSION
from pace.plan.syntax import MAX_CHARACTERS
from pace.support.home import read_at_most, write_atomically

_ENCODINGS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be", b"\xef\xbb\xbf": "utf-8", b"": "utf-8"}
_HEADING = re.compile(r"(^|[\r;])[^\S\n]*pace-plan", re.MULTILINE)


class NotAPlan(PlanError):
    """The file is of another kind."""


def empty_plan() -> Entry:
    return parse_document(f"pace-plan {VERSION}\n", "")


class PlanFile:
    def __init__(self, path: str) -> None:
        """A missing file, a blank one and a device hold the empty plan. Raises `OSError` and `PlanError`."""
        self.path, self.folder = path, os.path.dirname(os.path.realpath(path))
        self._data = read_at_most(path, 2 * MAX_CHARACTERS) if os.path.isfile(path) else b""
        self._byte_order_mark = next(mark for mark in _ENCODINGS if self._data.startswith(mark))
        encoding = _ENCODINGS[self._byte_order_mark]
        self._codec = encoding, "surrogateescape" if encoding == "utf-8" else "replace"
        text = self._data.removeprefix(self._byte_order_mark).decode(*self._codec)
        if text.strip() and not _HEADING.search(text):
            raise NotAPlan(f"{path}:1:1: error: this is not a plan")
        self._newline = next(iter(re.findall(r"\r\n?|\n", text)), "\n")
        self.document = parse_document(text, path) if text.strip() else empty_plan()

    def write(self, document: Entry) -> None:
        """Keeps the file's encoding, line ends and permissions. Raises `OSError`."""
        data = self._byte_order_mark + str(document).replace("\n", self._newline).encode(*self._codec)
        # A file that is right already keeps its date, so that make leaves the objects alone.
        if data == self._data:
            return
        mode = stat.S_IMODE(os.stat(self.path).st_mode) if os.path.isfile(self.path) else None
        write_atomically(self.path, data)
        if mode is not None:
            os.chmod(self.path, mode)
