"""This module performs one trial on this machine: it builds with a plan, runs a few times, and checks the result."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pace.machine.system import query_cpu, usable_cores
from pace.runtime.profile.probes import FOLDER_VARIABLE, Probed, read_probes
from pace.runtime.tune.commands import run_command
from pace.runtime.tune.timing_lock import exclusive_lock
from pace.support.files import write_atomically

#: A key is a source file and a nest's name.
Key = tuple[str, str]
#: This key stands for the whole run, where no nest can be timed.
WHOLE: Key = ("", "")
#: The fault of a trial starts with this if `--check` failed.
CHECK = "the check"
_MOST_RUNS = 7


class Setup(NamedTuple):
    """A set-up holds the user's commands to build, run and check the program."""

    build: str
    run: str
    check: str
    #: These are the user's own PACE_FLAGS.
    flags: str


class Request(NamedTuple):
    """A request gives the plan of a trial, and says how often and for how long the program may run."""

    plan: str
    #: This is the text of a profile for `--pace-feedback`, or "".
    feedback: str = ""
    #: The program runs at least this often, and again while its runs have taken less than `seconds`.
    runs: int = 1
    seconds: float = 0
    build_limit: float | None = None
    run_limit: float | None = None
    #: The program does not run again once each of these nests has taken longer than its cutoff.
    cutoffs: tuple[tuple[Key, float], ...] = ()


class Result(NamedTuple):
    """A result is what one trial measured."""

    #: `fault` says what went wrong, or is "", and `output` is what the failed command printed last.
    fault: str = ""
    output: str = ""
    #: This is the least time of any run, in each nest and in `WHOLE`.
    seconds: dict[Key, float] = {}  # noqa: RUF012
    probed: list[Probed] = []  # noqa: RUF012
    build_seconds: float = 0
    #: The build compiled something with pace-cc.
    has_compiled: bool = False

    def facts(self, key: Key) -> dict[str, Any] | None:
        return next((one.facts for one in self.probed if one.key == key), None)


def cpu_name() -> str:
    """Returns the kind of CPU. Timings are compared only among machines for which it is the same."""
    cpu = query_cpu()
    return f"{cpu.name} ({cpu.signature}), {usable_cores()} cores"


def option(name: str, path: str) -> str:
    """Returns an option that names a file, escaped for PACE_FLAGS."""
    return f"--pace-{name}=" + re.sub(r"""([\s\\'"])""", r"\\\1", path)


def perform(setup: Setup, requests: Sequence[Request], folder: str, files: str) -> list[Result]:
    """Performs trials in `folder`. Their plans go to `files` and must stay there, since dependency files name them."""
    with exclusive_lock():
        return [_perform(setup, request, folder, files) for request in requests]


def _perform(setup: Setup, request: Request, folder: str, files: str) -> Result:
    plan, feedback, report = (os.path.join(files, name) for name in ("trial.plan", "sizes.json", "report.json"))
    write_atomically(plan, request.plan.encode("utf-8", "surrogateescape"))
    flags = [setup.flags, "--pace-profile", option("plan", plan), option("report", report)]
    if request.feedback:
        write_atomically(feedback, request.feedback.encode())
        flags.append(option("feedback", feedback))
    with suppress(FileNotFoundError):
        os.unlink(report)
    environment = os.environ | {"PACE_FLAGS": " ".join(flags)}
    built = run_command(setup.build, folder, environment, request.build_limit)
    if built.fault:
        return Result(f"the build {built.fault}", built.output)
    least, probed, spent = dict[Key, float](), list[Probed](), 0.0
    for number in range(_MOST_RUNS):
        if number >= request.runs and spent >= request.seconds:
            break
        with tempfile.TemporaryDirectory(prefix="pace-probes-") as probes:
            ran = run_command(setup.run, folder, environment | {FOLDER_VARIABLE: probes}, request.run_limit)
            probed = read_probes(probes)
        if ran.fault:
            return Result(f"the run {ran.fault}", ran.output)
        spent += ran.seconds
        seconds = {WHOLE: ran.seconds}
        for one in (one for one in probed if one.rows):
            seconds[one.key] = seconds.get(one.key, 0) + max(one.seconds, 1e-9)
        least = {key: min(time, least.get(key, time)) for key, time in seconds.items()}
        if request.cutoffs and all(least.get(key, bound) >= bound for key, bound in request.cutoffs):
            break
    if setup.check and (checked := run_command(setup.check, folder, environment, request.build_limit)).fault:
        return Result(f"{CHECK} {checked.fault}", checked.output)
    return Result("", "", least, probed, built.seconds, os.path.exists(report))
