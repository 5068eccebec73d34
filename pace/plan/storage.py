"""This module reads and rewrites a plan's file, for the commands that update one."""

from __future__ import annotations

import os
import re
import stat

from pace.plan.document import Entry, parse_document
from pace.plan.errors import PlanError
from pace.plan.model import VERSION
from pace.support import codec
from pace.support.files import read_at_most, write_atomically

_HEADING = re.compile(r"(^|;)[^\S\n]*pace-plan", re.MULTILINE)


class NotAPlan(PlanError):
    """The file is of another kind."""


def empty_plan() -> Entry:
    return parse_document(f"pace-plan {VERSION}\n", "")


class PlanFile:
    """A plan file is read whole and may be written back. A missing file, a blank one and a device hold the empty plan.

    Reading raises an `OSError` or a `PlanError`, and writing an `OSError`.
    """

    def __init__(self, path: str) -> None:
        self.path, self.folder = path, os.path.dirname(os.path.realpath(path))
        self._data = read_at_most(path) if os.path.isfile(path) else b""
        text, self._style = codec.decode_text(self._data)
        if text.strip() and not _HEADING.search(text):
            raise NotAPlan(f"{path}:1:1: error: this is not a plan")
        self.document = parse_document(text, path) if text.strip() else empty_plan()

    def write(self, document: Entry) -> None:
        """Replaces the file's text, and keeps its encoding, line ends and permissions."""
        data = codec.encode_text(str(document), self._style)
        # A file that is right already keeps its date, so that make leaves the objects alone.
        if data == self._data:
            return
        mode = stat.S_IMODE(os.stat(self.path).st_mode) if os.path.isfile(self.path) else None
        write_atomically(self.path, data)
        if mode is not None:
            os.chmod(self.path, mode)
