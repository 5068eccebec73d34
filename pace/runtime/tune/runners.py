"""This module defines what the tuner needs of a place to run trials, and runs them on this machine."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Protocol

from pace.runtime.measure.builds import plans_folder
from pace.runtime.tune.trial import Request, Result, Setup, cpu_name, perform


class Runner(Protocol):
    """A runner builds and times trials, on one machine or on several."""

    #: All of its trials run on this one kind of CPU.
    cpu: str
    #: This path leads from the folder of a trial's plan to the one in which its commands run.
    project: str

    def machines(self) -> int:
        """Returns how many trials can run at once."""

    def perform(self, batches: Sequence[Sequence[Request]]) -> list[list[Result]]:
        """Returns the results of each batch. The requests of a batch run on one machine, one after the other."""


class Local:
    """This runner runs one trial at a time, in the current folder."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.cpu, self.project = setup, cpu_name(), os.getcwd()
        self.files = plans_folder(self.project)

    def machines(self) -> int:
        return 1

    def perform(self, batches: Sequence[Sequence[Request]]) -> list[list[Result]]:
        return [perform(self.setup, requests, self.project, self.files) for requests in batches]
