"""This module stores the measured trip counts of the corpus, in one file for each program."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from math import isfinite

from pace.learn.train.trips import LoopCount, count_loops, programs
from pace.runtime.measure.timing_lock import shared_lock
from pace.support import codec
from pace.toolchain.processes import StepFailed

TRIP_COUNTS = codec.Format("file of trip counts", "pace-loops", (1,), "pace learn")


def collect_counts(native: Sequence[str], folder: str, seconds: float, warn: Callable[[str], None]) -> None:
    """Counts the loops of each program that has no file yet. No program is started after `seconds`."""
    end = time.monotonic() + seconds
    for name in programs():
        if time.monotonic() < end and not os.path.exists(path := os.path.join(folder, f"{name}.json")):
            try:
                with shared_lock(), tempfile.TemporaryDirectory(prefix="pace-learn-") as scratch:
                    counts = count_loops(name, native, scratch)
            except StepFailed as error:
                warn(f"the loops of {name} cannot be counted: {error}")
                continue
            codec.write(TRIP_COUNTS, path, {"counts": counts})


def load_counts(folder: str, warn: Callable[[str], None]) -> list[LoopCount]:
    """Returns the counts in a folder. A file that cannot be used is skipped with a warning."""
    found: list[LoopCount] = []
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        try:
            found += codec.read(TRIP_COUNTS, os.path.join(folder, name), _counts) if name.endswith(".json") else ()
        except codec.FormatError as error:
            warn(f"{error}; this file is passed over")
    return found


def _counts(data: codec.Document) -> list[LoopCount]:
    counts = [LoopCount(str(family), str(program), *rest) for family, program, *rest in data["counts"]]
    if not isfinite(sum(one.trips + sum(one.features.values()) for one in counts)):
        raise ValueError
    return counts
