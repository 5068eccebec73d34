"""The timings of one nest: its options, each at several sizes. docs/learn.md describes the files."""

from __future__ import annotations

import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator
from math import inf, isfinite
from typing import Any, NamedTuple

from pace.learn.predict.domain import Platform
from pace.support.home import write_atomically

VERSION = 1
_SUFFIX, _MAX_BYTES = ".json.gz", 64 << 20
#: Where a problem's data fits. A first compile is judged on the last three.
LEVELS = ("tiny", "small", "first", "second", "last", "memory")
ORIGINAL, SCHEDULE, SIZES, NATIVE, THREADS = "original", "schedule", "sizes", "native", "threads"

Samples = list[tuple[int, float]]


class Option(NamedTuple):
    kind: str
    #: The place among the options of the one that this one varies.
    base: int
    directives: tuple[str, ...]
    #: At the sizes that a first compile guesses; empty if that is not known.
    guessed: dict[str, float]
    native: str = "auto"
    threads: int = 1
    #: Only if it is not the platform's.
    isa: str = "auto"


class Trial(NamedTuple):
    """All options at one size. The lists are as long as the options."""

    level: str
    sizes: dict[str, int]
    #: Each timing in the order taken, with its option's place.
    samples: Samples
    #: The same for the options with threads, and the one that they vary.
    team_samples: Samples
    features: list[dict[str, float] | None]
    #: How many threads the analytical model's run-time tests give each option, or 0 if they turn it away.
    admitted: list[int]


class Measurements(NamedTuple):
    name: str
    family: str
    #: Why it has no timings to learn from, or "".
    excuse: str = ""
    platform: Platform | None = None
    flags: str = ""
    #: The place of the analytical model's choice.
    usual: int = 0
    options: tuple[Option, ...] = ()
    trials: tuple[Trial, ...] = ()


def path_of(folder: str, name: str) -> str:
    return os.path.join(folder, name + _SUFFIX)


def save(folder: str, sheet: Measurements) -> None:
    data = json.dumps({"pace-timings": VERSION, **sheet._asdict()}, allow_nan=False)
    write_atomically(path_of(folder, sheet.name), gzip.compress(data.encode(), mtime=0))


def load_all(folder: str, warn: Callable[[str], None]) -> Iterator[Measurements]:
    """A file that cannot be used is passed over, and left as it is."""
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if name.endswith(_SUFFIX):
            try:
                yield load(path := os.path.join(folder, name))
            except (OSError, EOFError, zlib.error, ValueError, TypeError, LookupError, RecursionError):
                warn(f"{path} is not a version {VERSION} file of timings, and is passed over")


def load(path: str) -> Measurements:
    with gzip.open(path) as stream:
        data = json.loads(stream.read(_MAX_BYTES))
    if data["pace-timings"] != VERSION:
        raise ValueError
    options = tuple(
        Option(str(kind), int(base), tuple(said), _numbers(guessed), str(native), int(threads), str(isa))
        for kind, base, said, guessed, native, threads, isa in data["options"]
    )
    trials = tuple(
        Trial(level, sizes, _samples(alone), _samples(teams), [f and _numbers(f) for f in features], admitted)
        for level, sizes, alone, teams, features, admitted in data["trials"]
    )
    timed = (place for one in trials for place, _ in one.samples + one.team_samples)
    places = [data["usual"], *(one.base for one in options), *timed]
    if options and not all(0 <= place < len(options) for place in places):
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
    return [(int(place), seconds) for place, seconds in pairs]
