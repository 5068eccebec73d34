"""This module turns what the tuners have measured on users' own nests into training data."""

from __future__ import annotations

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pace.learn.predict.domain import Platform
from pace.learn.train.measurements import NATIVE, ORIGINAL, SCHEDULE, SIZES, Measurements, Option, Trial
from pace.runtime.tune import database
from pace.runtime.tune.choice import shape_of
from pace.runtime.tune.trial import cpu_name
from pace.support.errors import UsageError

FAMILY = "recorded"


class Record(NamedTuple):
    """A record is one timing of one call. It has no directives if the original nest ran."""

    directives: tuple[str, ...]
    native: str
    features: dict[str, float]
    seconds: float
    isa: str = "auto"


def measurements_of(
    identity: object, platform: Platform, sizes: dict[str, int], records: Sequence[Record]
) -> Measurements:
    """Gathers the records of one nest at one size. The others are compared with the first schedule."""
    options, features = [Option(ORIGINAL, 0, (), {})], list[dict[str, float] | None]([None])
    indices: dict[tuple[tuple[str, ...], str, str], int] = {((), "auto", "auto"): 0}
    shapes: dict[str, int] = {}
    for record in sorted(records, key=lambda record: record.native != "auto"):
        if (key := (record.directives, record.isa, record.native)) not in indices:
            indices[key] = index = len(options)
            if record.native != "auto":
                kind, base = NATIVE, indices.get((record.directives, record.isa, "auto"), index)
            else:
                first = shapes.setdefault(record.isa + shape_of(record.directives), index)
                kind, base = (SCHEDULE, 1) if first == index else (SIZES, first)
            options.append(Option(kind, base, record.directives, {}, record.native, isa=record.isa))
            features.append(None)
        features[indices[key]] = record.features
    samples = [(indices[record.directives, record.isa, record.native], record.seconds) for record in records]
    trial = Trial(FAMILY, sizes, samples, [], features, [1] * len(options))
    name = f"{FAMILY}-{zlib.crc32(ascii(identity).encode()):08x}"
    return Measurements(name, FAMILY, "", platform, "", 0, tuple(options), (trial,))


def offline_measurements(path: str) -> Iterator[Measurements]:
    """Yields the measurements of each nest that `pace tune` has tried with one thread on this kind of CPU.

    It raises `UsageError` if the database cannot be read.
    """
    query = """SELECT identity, source, nest, sizes, move, features, seconds FROM trials JOIN studies
        ON study = studies.id WHERE cpu = ? AND seconds > 0 ORDER BY study, source, nest, trials.id"""
    try:
        with closing(sqlite3.connect(f"{Path(os.path.abspath(path)).as_uri()}?mode=ro", uri=True, timeout=60)) as base:
            database.require_version(base, path)
            rows = base.execute(query, (cpu_name(),)).fetchall()
        for identity, group in groupby(rows, lambda row: row[:3]):
            yield from _nest_measurements(identity, [row[3:] for row in group])
    except (sqlite3.Error, ValueError, TypeError, LookupError) as error:
        raise UsageError(f"cannot use the database {path}: {error}") from None


def _nest_measurements(identity: object, rows: Iterable[tuple[str, str, str, float]]) -> Iterator[Measurements]:
    records, platforms, scale, unit, sizes = list[Record](), list[Platform](), 1.0, 0.0, "{}"
    for sizes, move, text, seconds in rows:  # noqa: B007
        facts = json.loads(text)
        if move == "default":
            # Each run has a scale of its own. Its default build knew no sizes, so its features are not the trial's.
            unit = unit or seconds
            scale = unit / seconds
        elif facts.get("features") and facts.get("calls") and not facts["has_threads"]:
            platforms.append(Platform(*facts["platform"]))
            directives, each = tuple(facts["directives"]), seconds * scale / facts["calls"]
            isa = facts["isa"] if directives and facts["isa"] != platforms[0].isa else "auto"
            records.append(Record(directives, facts["native"], facts["features"], each, isa))
    if any(record.directives for record in records):
        yield measurements_of(identity, platforms[0], json.loads(sizes), records)
