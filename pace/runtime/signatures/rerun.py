"""This module runs a command again, without the terminal: it reads no input twice, and prints no output twice."""

from __future__ import annotations

import os
import stat
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pace.support.errors import UsageError


class Rerun(NamedTuple):
    """This describes how to repeat a run."""

    command: Sequence[str]
    #: A run that ends with another status has done other work.
    status: int = 0
    #: If standard input is a file, the first run began to read it here.
    input_offset: int | None = None

    @property
    def hint(self) -> str:
        """Returns the end of a message about a run that did other work than the first."""
        return "; if it reads standard input, redirect that from a file" * (self.input_offset is None)

    def run(self, settings: Mapping[str, str], launcher: Sequence[str] = ()) -> int:
        """Runs the command with these additions to the environment, and returns its status."""
        if self.input_offset is not None:
            end = os.lseek(0, 0, os.SEEK_CUR)
            os.lseek(0, self.input_offset, os.SEEK_SET)
        words, nothing = [*launcher, *self.command], subprocess.DEVNULL
        given = nothing if self.input_offset is None else None
        try:
            return subprocess.call(words, stdin=given, stdout=nothing, stderr=nothing, env={**os.environ, **settings})
        except OSError as error:
            raise UsageError(f"cannot run {words[0]}: {error.strerror}") from None
        finally:
            if self.input_offset is not None:
                os.lseek(0, end, os.SEEK_SET)

    def check(self, status: int, how: str) -> None:
        """Raises `UsageError` unless a run ended as the first one did."""
        if status != self.status:
            ending = f"status {status}" if status >= 0 else f"signal {-status}"
            raise UsageError(f"{how}, the command ended with {ending} and not with status {self.status}{self.hint}")


def input_offset() -> int | None:
    """Returns the position of standard input if that is a file, which can be read again."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(os.fstat(0).st_mode) else None
    except OSError:
        return None
