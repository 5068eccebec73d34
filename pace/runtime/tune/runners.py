"""Where trials run."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from typing import Protocol

from pace.runtime.tune.trial import Order, Result, Setup, cpu_name, perform
from pace.support.home import data_dir


class Runner(Protocol):
    #: The one kind of CPU that all of its trials run on.
    cpu: str
    #: The path from the folder of a trial's plan to the one in which its commands run.
    project: str

    def machines(self) -> int:
        """How many trials can run at once."""

    def perform(self, batches: Sequence[Sequence[Order]]) -> list[list[Result]]:
        """The orders of a batch run on one machine, one after the other."""


class Local:
    """In the current folder."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.cpu, self.project = setup, cpu_name(), os.getcwd()
        self.files = os.path.join(data_dir(), "tune", f"{zlib.crc32(os.fsencode(self.project)):08x}")

    def machines(self) -> int:
        return 1

    def perform(self, batches: Sequence[Sequence[Order]]) -> list[list[Result]]:
        return [perform(self.setup, orders, self.project, self.files) for orders in batches]
