"""This module runs work in child processes, and starts later work early for as long as make has slots to spare."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from pace.support.isolate import Child
from pace.toolchain import jobserver, processes


class Work(NamedTuple):
    """This is a function whose result does not depend on when it runs. `versions` multiplies its time limit."""

    name: Hashable
    function: Callable[[], Any]
    versions: int


class Workers:
    """These are the children that have been started ahead of their turn. Each holds a slot of make's jobserver."""

    def __init__(self) -> None:
        self._early: dict[Hashable, tuple[Child, jobserver.Slot]] = {}

    def run(self, work: Work, later: Iterable[Work]) -> Any:
        """Returns the work's result, or raises `Fault` or `Exhausted`. `later` is read only while there are slots."""
        if work.name in self._early:
            child, slot = self._early.pop(work.name)
            slot.release()  # This process only waits, so the child has its slot.
        else:
            child = Child(work.function, work.versions)
        try:
            self._start_early(later)
        except BaseException:
            child.stop()
            raise
        return child.result()

    def _start_early(self, later: Iterable[Work]) -> None:
        waiting = (work for work in later if work.name not in self._early)
        while slot := jobserver.borrow_token(os.environ.get("MAKEFLAGS", "")):
            try:
                processes.raise_on_signals()  # Dying at once would lose make's tokens.
                if (work := next(waiting, None)) is None:
                    slot.release()
                    return
                self._early[work.name] = Child(work.function, work.versions), slot
            except OSError:  # A process that cannot start early may still start in its turn.
                slot.release()
                return
            except BaseException:
                slot.release()
                raise

    def cancel(self, name: Hashable) -> None:
        if name in self._early:
            child, slot = self._early.pop(name)
            child.stop()
            slot.release()

    def close(self) -> None:
        for name in list(self._early):
            self.cancel(name)
