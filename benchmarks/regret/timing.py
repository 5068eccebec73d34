"""This module builds a kernel with each contestant, and times the builds at each of its shapes."""

import ctypes
import json
import os
import shlex
from collections.abc import Mapping
from math import inf
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks import build
from benchmarks.build import Contestant, Entry
from benchmarks.regret.candidates import Candidate, candidates_of
from benchmarks.regret.cases import cases_of
from benchmarks.tools import pace_command
from pace.learn.corpus.kernel import Kernel, Problem
from pace.learn.corpus.workspace import Workspace, difference, load_driver
from pace.learn.train.sizing import work
from pace.plan.model import ORIGINAL

PACE = "pace"
#: Where a short loop lies within a cache line can change its time by a factor of two.
ALIGNMENT = ("-falign-functions=64", "-falign-loops=64")
#: The contestants take turns, each of this length. A case that looks like a loss gets more turns for all of them.
_TURN_SECONDS, _TURNS, _MOST_TURNS = 0.0004, 5, 21
#: Short calls are timed in batches of about this much work.
_BATCH_WORK, _MOST_CALLS = 20_000, 64


class Built(NamedTuple):
    """These are the builds of one kernel under one command."""

    command: str
    entries: dict[str, Entry]
    candidates: list[Candidate]


class Result(NamedTuple):
    """A result holds the measurements of one case."""

    #: The native compiler with its flags.
    command: str
    kernel: str
    family: str
    kind: str
    shape: list[int]
    #: The time of a call in the native build, in PACE's, and with each candidate alone.
    seconds: dict[str, float]
    #: The terms of each candidate's predicted time.
    terms: dict[str, list[Any]]
    #: Whether PACE changed the kernel, and what was wrong with each wrong output.
    is_optimized: bool
    wrong: dict[str, str]


def build_all(kernel: Kernel, command: str, folder: Path, with_candidates: bool, pace_flags: str) -> Built:
    """Raises `BuildError`."""
    native, *flags = [*shlex.split(command), *ALIGNMENT, *["-fopenmp"] * ("#pragma omp" in kernel.source)]

    def paced(name: str, *extra: str) -> Entry | None:
        return build.entry(
            kernel, Contestant(name, (pace_command("pace-cc"), "--pace-strict", *extra, *flags), native), folder
        )

    entries = {ORIGINAL: build.entry(kernel, Contestant(ORIGINAL, (native, *flags)), folder)}
    entries[PACE] = paced(PACE, *shlex.split(pace_flags))
    candidates = []
    if with_candidates and (original := entries[ORIGINAL]):
        shapes = [case.shape for case in cases_of(kernel)]
        candidates = candidates_of(kernel, str(original.library.with_suffix(".c")), [native, *flags], shapes)
        for candidate in candidates[1:]:
            (plan := original.library.with_suffix(f".{candidate.name}.plan")).write_text(candidate.plan)
            entries[candidate.name] = paced(candidate.name, f"--pace-plan={plan}")
    return Built(command, {name: entry for name, entry in entries.items() if entry}, candidates)


def time_all(kernel: Kernel, built: Built, driver: Path) -> list[Result]:
    os.environ["OMP_NUM_THREADS"] = "1"
    drive = load_driver(driver)
    functions = {name: ctypes.CDLL(str(entry.library))[entry.symbol] for name, entry in built.entries.items()}
    is_optimized = any(remark.startswith("optimized") for remark in built.entries[PACE].remarks)
    results = []
    for number, (kind, shape) in enumerate(cases_of(kernel)):
        seconds, wrong = _time(kernel.problem(*shape), drive, functions)
        terms = {one.name: list(found) for one in built.candidates if (found := one.terms[number])}
        case = (built.command, kernel.name, kernel.family, kind, list(shape))
        results.append(Result(*case, seconds, terms, is_optimized, wrong))
    return results


def _time(problem: Problem, drive: Any, functions: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, str]]:
    space = Workspace(problem, max(1, min(_MOST_CALLS, int(_BATCH_WORK / max(1, work(problem))))))
    seconds, wrong, expected = dict[str, float](), dict[str, str](), None
    for name, function in functions.items():
        seconds[name] = space.least_time(drive, function, 0)
        expected = expected or [output.copy() for output in space.outputs]
        for found, wanted in zip(space.outputs, expected, strict=True):
            # Some shapes overflow in the native build too.
            if not difference(wanted, wanted, exact=False) and (fault := difference(found, wanted, exact=False)):
                wrong[name] = fault
    turns: list[dict[str, float]] = []
    while len(turns) < _TURNS or (len(turns) < _MOST_TURNS and seconds[ORIGINAL] < 0.93 * seconds[PACE]):
        # A long call that is far behind gains nothing from a more exact time.
        longest = inf if len(turns) < 2 else max(0.002, 2 * min(seconds.values()))
        names = [name for name in functions if name == PACE or seconds[name] < longest]
        turns.append({name: space.least_time(drive, functions[name], _TURN_SECONDS) for name in names})
        # The machine's speed drifts, so each time is compared with that of PACE's build in the same turn.
        least = min(turn[PACE] for turn in turns)
        seconds = {name: least * median(one[name] / one[PACE] for one in turns if name in one) for name in functions}
    return seconds, wrong


def save(results: list[Result], path: Path) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(result._asdict()) for result in results) + "\n]\n")


def load(path: Path) -> list[Result]:
    return [Result(**fields) for fields in json.loads(path.read_text())]
