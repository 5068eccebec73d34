"""This module stores the timings of one nest: its candidates, each at several problem sizes.

docs/learn.md describes the files, in which a candidate is called an option.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from math import inf, isfinite
from typing import Any, NamedTuple

from pace.learn.predict.domain import Platform
from pace.support import codec

TIMINGS = codec.Format(
    "file of timings", "pace-timings", (1,), "pace learn", partial(json.dumps, allow_nan=False), is_compressed=True
)
_SUFFIX = ".json.gz"
#: A problem's level says where its data fits. A compile without a profile is evaluated on the last three.
LEVELS = ("tiny", "small", "first", "second", "last", "memory")
#: The kind of an option says which decision it varies.
ORIGINAL, SCHEDULE, SIZES, NATIVE, THREADS = "original", "schedule", "sizes", "native", "threads"

#: Each sample is an option's index and a time in seconds.
Samples = list[tuple[int, float]]


class Option(NamedTuple):
    """An option is one candidate for a nest: its directives and its settings."""

    kind: str
    #: This is the index of the option that this one varies.
    base: int
    directives: tuple[str, ...]
    #: These are its features at the sizes that a compile estimates without a profile, if they are known.
    guessed: dict[str, float]
    native: str = "auto"
    threads: int = 1
    #: An instruction set is named only if it is not the platform's.
    isa: str = "auto"


class Trial(NamedTuple):
    """A trial times all options at one problem size. `features` and `admitted` have an entry for each option."""

    level: str
    sizes: dict[str, int]
    #: The samples are in the order in which they were taken.
    samples: Samples
    #: These are the samples of the options with threads, and of the option that they vary.
    team_samples: Samples
    features: list[dict[str, float] | None]
    #: The analytical model's run-time checks give each option this many threads, or 0 if they reject it.
    admitted: list[int]


class Measurements(NamedTuple):
    """The measurements of a kernel are its options and their trials. The names of the fields are the file's keys."""

    name: str
    family: str
    #: This says why the kernel has no timings to learn from, and is "" if it has some.
    excuse: str = ""
    platform: Platform | None = None
    flags: str = ""
    #: This is the index of the option that the analytical model chooses.
    usual: int = 0
    options: tuple[Option, ...] = ()
    trials: tuple[Trial, ...] = ()


def path_of(folder: str, name: str) -> str:
    return os.path.join(folder, name + _SUFFIX)


def save(folder: str, measurements: Measurements) -> None:
    codec.write(TIMINGS, path_of(folder, measurements.name), measurements._asdict())


def load_all(folder: str, warn: Callable[[str], None]) -> Iterator[Measurements]:
    """Yields the measurements in a folder. A file that cannot be used is skipped with a warning, and left as it is."""
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if name.endswith(_SUFFIX):
            try:
                yield load(os.path.join(folder, name))
            except codec.FormatError as error:
                warn(f"{error}; this file is passed over")


def load(path: str) -> Measurements:
    return codec.read(TIMINGS, path, _measurements)


def _measurements(data: codec.Document) -> Measurements:
    options = tuple(
        Option(str(kind), int(base), tuple(directives), _numbers(guessed), str(native), int(threads), str(isa))
        for kind, base, directives, guessed, native, threads, isa in data["options"]
    )
    trials = tuple(
        Trial(level, sizes, _samples(alone), _samples(teams), [f and _numbers(f) for f in features], admitted)
        for level, sizes, alone, teams, features, admitted in data["trials"]
    )
    timed = (index for one in trials for index, _ in one.samples + one.team_samples)
    indices = [data["usual"], *(one.base for one in options), *timed]
    if options and not all(0 <= index < len(options) for index in indices):
        raise ValueError
    if any({len(trial.features), len(trial.admitted)} != {len(options)} for trial in trials):
        raise ValueError
    platform = Platform(*data["platform"]) if data["platform"] else None
    return Measurements(
        data["name"], data["family"], data["excuse"], platform, data["flags"], data["usual"], options, trials
    )


def _numbers(features: Any) -> dict[str, float]:
    if not isfinite(sum((numbers := dict(features)).values())):
        raise ValueError
    return numbers


def _samples(pairs: Any) -> Samples:
    if not all(0 < seconds < inf for _, seconds in pairs):
        raise ValueError
    return [(int(index), seconds) for index, seconds in pairs]
