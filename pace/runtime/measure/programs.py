"""This module keeps the programs of several builds, so that their runs can alternate without a build between them.

Only executables and shared libraries are copied, so no edit of a user's is ever undone. A build may also write programs
outside its folder. The caller must therefore check, by the probes, that the right build runs.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from pace.support.files import write_atomically

#: A folder with more files is not searched, and its builds are not kept.
_MOST_FILES = 200_000
#: These are ET_EXEC and ET_DYN, in both byte orders.
_ELF_TYPES = (b"\2\0", b"\3\0", b"\0\2", b"\0\3")


class _Copies(NamedTuple):
    """These are the copies of one build, by the paths of their originals."""

    folder: str
    files: dict[str, str]
    #: So many programs were known at the time. The build's version of any later one is lost.
    known: int


class KeptPrograms:
    """This copies what builds write under `project` to `scratch`, and puts it back."""

    def __init__(self, project: str, scratch: str) -> None:
        self.project, self.scratch = project, scratch
        self.paths, self.builds = set[str](), dict[Hashable, _Copies]()

    @contextmanager
    def keeping(self, build: Hashable) -> Iterator[None]:
        """Keeps the programs as they are after the block, in which the build runs."""
        self.forget(build)
        before = self._states()
        yield
        if before is None or (after := self._states()) is None:
            return
        self.paths |= {path for path, state in after.items() if before.get(path) != state and _is_program(path)}
        with suppress(OSError):
            folder, present = tempfile.mkdtemp(dir=self.scratch), self.paths & after.keys()
            files = {path: shutil.copy(path, os.path.join(folder, str(n))) for n, path in enumerate(present)}
            self.builds[build] = _Copies(folder, files, len(self.paths))

    def restore(self, build: Hashable) -> bool:
        """Puts a build's programs back. Returns False if it must be built again instead."""
        copies = self.builds.get(build)
        if not copies or not copies.files or copies.known < len(self.paths):
            return False
        try:
            for path, copy in copies.files.items():
                with open(copy, "rb") as stream:
                    write_atomically(path, stream.read())
                shutil.copymode(copy, path)
        except OSError:
            return False
        return True

    def forget(self, build: Hashable) -> None:
        if copies := self.builds.pop(build, None):
            shutil.rmtree(copies.folder, ignore_errors=True)

    def _states(self) -> dict[str, tuple[int, ...]] | None:
        states: dict[str, tuple[int, ...]] = {}
        scratch = os.path.realpath(self.scratch)
        for folder, inner, names in os.walk(os.path.realpath(self.project)):
            inner[:] = [name for name in inner if name != ".git" and os.path.join(folder, name) != scratch]
            paths = (os.path.join(folder, name) for name in names)
            states |= {path: state for path in paths if (state := file_state(path)) and not os.path.islink(path)}
            if len(states) > _MOST_FILES:
                return None
        return states


def file_state(path: str) -> tuple[int, ...]:
    """Returns what changes when a file is written, with the time of that change first, or nothing if it is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ctime_ns, status.st_mtime_ns, status.st_ino, status.st_size


def _is_program(path: str) -> bool:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as stream:
            head = stream.read(18)
            return head.startswith(b"\x7fELF") and head[16:] in _ELF_TYPES
    return False
