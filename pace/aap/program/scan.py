"""This module summarizes every file of a database, in parallel and through the cache."""

from __future__ import annotations

import json
import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache as remembered
from functools import partial
from hashlib import blake2b
from typing import NamedTuple

from tqdm import tqdm

from pace.aap.program.database import Entry
from pace.aap.program.summarize import summarize
from pace.aap.program.summary import FileSummary, from_json
from pace.aap.program.trips import TripCountModel
from pace.cfront import limits
from pace.cfront.lines import files_of
from pace.support import cache
from pace.support.errors import UsageError
from pace.toolchain import flags, probe
from pace.toolchain.command import refusal
from pace.toolchain.native import compiler_identity
from pace.toolchain.preprocess import preprocess_in
from pace.toolchain.processes import StepFailed, describe_fault
from pace.toolchain.target import Target

_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH")


class Scan(NamedTuple):
    """A scan holds the summaries of a database's files, of which `reused` came from the cache."""

    summaries: dict[Entry, FileSummary]
    #: There is a message for each file that could not be read.
    failures: list[str]
    reused: int


def scan(entries: Sequence[Entry], jobs: int, model: TripCountModel | None = None) -> Scan:
    """Summarizes the files in `jobs` processes. `model` estimates the trip counts that are not known."""
    installation, digest = cache.installation(), remembered(_digest)
    identity = remembered(compiler_identity)
    setting = [installation, cache.key(repr(model)), *(os.environ.get(name, "") for name in _SEARCH_PATHS)]
    keys = {entry: cache.key("summary", *setting, identity(entry.native), repr(entry)) for entry in entries}
    summaries: dict[Entry, FileSummary] = {}
    failures = []
    with tqdm(total=len(entries), unit=" files", desc="Reading", leave=False, disable=None) as bar:
        for entry in entries:
            if stored := cache.load(keys[entry]):
                digests, summary = json.loads(stored)
                if all(digest(path) == value for path, value in digests.items()):
                    summaries[entry] = from_json(summary)
                    bar.update()
        reused = len(summaries)
        missing = [entry for entry in entries if entry not in summaries]
        for entry, result in zip(missing, _read_all(missing, jobs, model), strict=True):
            if isinstance(result, str):
                failures.append(f"{entry.path}: {result}")
            else:
                summaries[entry], paths = result
                cache.store(
                    keys[entry], json.dumps([{path: digest(path) for path in paths}, summaries[entry]]).encode()
                )
            bar.update()
    return Scan({entry: summaries[entry] for entry in entries if entry in summaries}, failures, reused)


def preprocessed(entry: Entry) -> tuple[str, Target]:
    """Returns the entry's preprocessed text and its target, or raises `StepFailed`."""
    if not shutil.which(entry.native[0]):
        raise StepFailed(f"its compiler {entry.native[0]} was not found")
    command = entry.command
    # Debug flags would add the folder, or every macro, to the text.
    settings = [word for one in entry.flags if not one.words[0].startswith("-g") for word in one.words]
    text = preprocess_in(entry.folder, entry.native, settings, entry.spelling)
    macros = _macros(entry.folder, entry.native, tuple(command.words(flags.PLAIN)))
    return text, probe.derive_target(macros, command.switches(), command.level)


@remembered
def _macros(folder: str, native: tuple[str, ...], settings: tuple[str, ...]) -> dict[str, str]:
    return probe.parse_macros(preprocess_in(folder, native, [*settings, "-dM"], os.devnull))


def _read_all(
    entries: Sequence[Entry], jobs: int, model: TripCountModel | None
) -> Iterator[tuple[FileSummary, tuple[str, ...]] | str]:
    read = partial(_read, model=model)
    if jobs == 1 or len(entries) < 2:
        yield from map(read, entries)
        return
    pool = ProcessPoolExecutor(
        min(jobs, len(entries)), initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield from pool.map(read, entries)
    except BrokenProcessPool:
        raise UsageError("a process that was reading files died; if memory ran out, give a smaller --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _read(entry: Entry, model: TripCountModel | None) -> tuple[FileSummary, tuple[str, ...]] | str:
    try:
        text, target = preprocessed(entry)
        is_optimized = not refusal(entry._replace(spelling=entry.path).command)
        with limits.headroom():
            summary = summarize(text, target, is_optimized=is_optimized, model=model)
        return summary, (entry.path, *files_of(text, entry.folder, system=True))
    except Exception as error:
        return describe_fault(error)


def _digest(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return blake2b(stream.read(), digest_size=12).hexdigest()
    except OSError:
        return ""
