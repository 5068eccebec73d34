"""The stored trip counts: a file for each program."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from math import isfinite

from pace.learn.train.trips import LoopCount, count_loops, programs
from pace.runtime.tune.timing_lock import among_others
from pace.support.home import read_at_most, write_atomically
from pace.toolchain.processes import StepFailed

VERSION = 1
_MAX_BYTES = 16 << 20


def collect_counts(native: Sequence[str], folder: str, seconds: float, warn: Callable[[str], None]) -> None:
    end = time.monotonic() + seconds
    for name in programs():
        if time.monotonic() < end and not os.path.exists(path := os.path.join(folder, f"{name}.json")):
            try:
                with among_others(), tempfile.TemporaryDirectory(prefix="pace-learn-") as scratch:
                    counts = count_loops(name, native, scratch)
            except StepFailed as error:
                warn(f"the loops of {name} cannot be counted: {error}")
                continue
            write_atomically(path, json.dumps({"pace-loops": VERSION, "counts": counts}).encode())


def load_counts(folder: str, warn: Callable[[str], None]) -> list[LoopCount]:
    found: list[LoopCount] = []
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        try:
            found += _load(path := os.path.join(folder, name)) if name.endswith(".json") else ()
        except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            warn(f"{path} is not a version {VERSION} file of trip counts, and is passed over")
    return found


def _load(path: str) -> list[LoopCount]:
    data = json.loads(read_at_most(path, _MAX_BYTES))
    counts = [LoopCount(str(family), str(program), *rest) for family, program, *rest in data["counts"]]
    if data["pace-loops"] != VERSION or not isfinite(sum(one.trips + sum(one.features.values()) for one in counts)):
        raise ValueError
    return counts
