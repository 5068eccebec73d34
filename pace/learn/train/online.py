"""This module makes measurements of the online tuner's samples. It finds their nests in the cached compiles."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from math import prod
from typing import Any

from pace.ir.types import Symbol
from pace.learn.predict.domain import Platform, platform_of
from pace.learn.predict.features import FeatureExtractor
from pace.learn.train.compiler import Compiler
from pace.learn.train.measurements import Measurements
from pace.learn.train.recorded import Record, measurements_of
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import leaves
from pace.pao.search.tunables import fitted, retuned, tunables_of
from pace.pao.transforms import apply
from pace.plan.model import Directive
from pace.plan.parse import parse_directives
from pace.runtime.metadata import fingerprint, trips_of
from pace.support.files import read_at_most
from pace.support.home import data_dir
from pace.support.isolate import Exhausted, Fault, isolated
from pace.tao.isa import VectorUnit, default_name, vector_unit

_HEADING, _MAX_BYTES = "pace-samples 1", 1 << 20
#: `pace_rt_cpu` hashes these lines of /proc/cpuinfo.
_CPU_FIELDS = (b"model", b"cpu family", b"cache size", b"CPU implementer", b"CPU part")


def online_measurements(compiler: Compiler) -> Iterator[Measurements]:
    """Yields the measurements of each sampled nest and size.

    As in the online store itself, a file that is damaged or whose compile is no longer cached counts as empty.
    """
    folder = os.path.join(data_dir(), "samples")
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        with suppress(OSError, Fault, Exhausted):
            text = read_at_most(os.path.join(folder, name), _MAX_BYTES).decode("utf-8", "replace")
            for platform, trips, sizes, rows in _read_in_child(compiler, text):
                records = [Record(tuple(directives), *rest) for directives, *rest in rows]
                yield measurements_of((name, trips), Platform(*platform), sizes, records)


def _read_in_child(compiler: Compiler, text: str) -> Any:
    """Reads a file of samples in a child process, since isl may crash or not end."""
    return isolated(lambda: list(_size_classes(compiler, text)))


def _this_cpu() -> int:
    value, text = 1, b""
    with suppress(OSError), open("/proc/cpuinfo", "rb") as stream:
        text = stream.read(1023)
    for byte in b"".join(line for field in _CPU_FIELDS for line in re.findall(rb"\n%s[^\n]*" % field, text)):
        value = (value ^ byte) * 0x100000001B3 % (1 << 64)
    return value


def _size_classes(compiler: Compiler, text: str) -> Iterator[tuple[Any, ...]]:
    """Yields plain data for each size that has samples. It may raise anything if the text is damaged."""
    table, _, identity = text.partition("\n\n")
    heading, names, *lines = table.split("\n")
    name, expected, isa, *versions = identity.split("\n")
    if heading != f"{_HEADING} {_this_cpu():016x}" or not (file := compiler.compiled_online(name)):
        return
    nest = next(one for one in file.all_nests() if one.name == name and fingerprint(one) == expected)
    model, unit = Model(nest, file.target), vector_unit(isa, file.target, file.machine)
    samples = sorted((tuple(map(int, words[:4])), words[4:]) for words in map(str.split, lines))
    for trips, group in groupby(samples, lambda sample: sample[0]):
        if (sizes := _parameters(model, trips)) is None:
            continue
        extractor, records = FeatureExtractor(model.at(sizes), unit), []
        for _, (cost, *values) in group:
            directives = _directives(model, unit, versions, names.split(), list(map(int, values)))
            if features := extractor.features(directives or None):
                seconds = float(cost) * 1e-15 * prod(trips)
                records.append(Record(tuple(map(str, directives)), "auto", features, seconds))
        if any(record.directives for record in records):
            named = {symbol.name: value for symbol, value in sizes.items()}
            yield platform_of(file.target, file.machine, default_name(file.target, file.machine)), trips, named, records


def _directives(
    model: Model, unit: VectorUnit, versions: Sequence[str], names: Sequence[str], values: Sequence[int]
) -> tuple[Directive, ...]:
    """Returns the directives that a sample's values stand for. The last value is the version.

    A name is `loop/size:mask`, where the mask has a bit for each version that has the tile.
    """
    if (version := values[-1]) == len(versions):
        return ()
    directives = parse_directives(versions[version], "a version")
    pairs = zip((name.rpartition(":") for name in names), values, strict=True)
    tiles = {name: value for (name, _, mask), value in pairs if int(mask) >> version & 1}
    tunables = tunables_of(apply(model.source, directives), unit)
    wanted = [
        tiles.get(f"{tunable.loop}/{tunable.value}", tunable.value) if tunable.kind == "tile" else tunable.value
        for tunable in tunables
    ]
    return retuned(directives, tunables, fitted(tunables, wanted))


def _parameters(model: Model, trips: Sequence[int]) -> Mapping[Symbol, int] | None:
    """Solves for the parameters that give the hottest statement's loops these trip counts, or returns None.

    The last trip count stands for all further loops.
    """
    hot, sizes = max(leaves(model.source), key=lambda leaf: leaf.weight).statement, dict(model.nest.size_estimates)
    counts = [dict(trips_of(model.nest.body, {}))[counter] for counter in hot.counters]
    further = [count for count in counts[3:] if not count.is_constant]
    if len(further) > 1:
        return None
    solved: set[Symbol] = set()
    for count, wanted in zip(counts[:3] + further, trips, strict=False):
        for symbol in sorted(count.symbols() - solved, key=lambda symbol: -sizes[symbol])[:1]:
            rising = range(1, 1 << 31)
            sizes[symbol] = 1 + bisect_left(rising, wanted, key=lambda v: count.evaluate({**sizes, symbol: v}))
            solved.add(symbol)
        if abs(count.evaluate(sizes) - wanted) > 0.1 * wanted:
            return None
    return sizes
