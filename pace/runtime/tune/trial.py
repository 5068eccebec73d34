"""This module performs one trial on this machine: it builds with a plan, runs a few times, and checks the result."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from math import inf
from typing import Any, NamedTuple

from pace.machine.system import query_cpu, usable_cores
from pace.runtime.measure.builds import environment_with, option, stale_source
from pace.runtime.measure.commands import Completion, run_command
from pace.runtime.measure.programs import KeptPrograms
from pace.runtime.measure.timing_lock import exclusive_lock
from pace.runtime.profile.probes import FOLDER_VARIABLE, Key, Probed, read_probes
from pace.support.files import write_atomically

#: This key stands for the whole run, where no nest can be timed.
WHOLE: Key = ("", "")
#: The fault of a trial starts with this if `--check` failed.
CHECK = "the check"
#: This is the fault of a trial that the end of the budget cut short. It says nothing about the plan.
OUT_OF_TIME = "the budget ran out"
MOST_RUNS = 7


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
    #: The trial ends this long after the start of its batch. Only a command without a limit may go on beyond that.
    time_left: float = inf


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
    check_seconds: float = 0

    def facts(self, key: Key) -> dict[str, Any] | None:
        return next((one.facts for one in self.probed if one.key == key), None)


def cpu_name() -> str:
    """Returns the kind of CPU. Timings are compared only among machines for which it is the same."""
    cpu = query_cpu()
    return f"{cpu.name} ({cpu.signature}), {usable_cores()} cores"


def perform(setup: Setup, requests: Sequence[Request], folder: str, files: str) -> list[Result]:
    """Performs trials in `folder`. Their plans go to `files` and must stay there, since dependency files name them."""
    start = time.monotonic()
    with exclusive_lock(), tempfile.TemporaryDirectory(prefix="pace-programs-") as scratch:
        batch = _Batch(setup, folder, files, KeptPrograms(folder, scratch), start)
        return [batch.perform(request, is_repeated=requests.count(request) > 1) for request in requests]


class _OutOfTime(Exception):
    """The budget has ended a trial."""


class _Batch:
    """This performs trials one after the other. A repeated trial takes the programs of its first build, if it can."""

    def __init__(self, setup: Setup, folder: str, files: str, programs: KeptPrograms, start: float) -> None:
        self.setup, self.folder, self.programs, self.start = setup, folder, programs, start
        self.plan, self.feedback = os.path.join(files, "trial.plan"), os.path.join(files, "sizes.json")
        self.report, self.may_restore = os.path.join(files, "report.json"), True

    def perform(self, request: Request, *, is_repeated: bool) -> Result:
        write_atomically(self.plan, request.plan.encode("utf-8", "surrogateescape"))
        flags = [self.setup.flags, "--pace-profile", option("plan", self.plan), option("report", self.report)]
        if request.feedback:
            write_atomically(self.feedback, request.feedback.encode())
            flags.append(option("feedback", self.feedback))
        environment = environment_with(*flags)
        try:
            if self.may_restore and self.programs.restore(request):
                result = self.measure(request, environment)
                if result.probed and not stale_source(request.plan, result.probed):
                    return result
                self.may_restore = False
            with suppress(FileNotFoundError):
                os.unlink(self.report)
            with self.programs.keeping(request) if is_repeated and self.may_restore else nullcontext():
                built = self.command(self.setup.build, environment, request.build_limit, request)
            if built.fault:
                self.programs.forget(request)
                return Result(f"the build {built.fault}", built.output)
            result = self.measure(request, environment)
        except _OutOfTime:
            return Result(OUT_OF_TIME)
        return result._replace(build_seconds=built.seconds, has_compiled=os.path.exists(self.report))

    def left(self, request: Request) -> float:
        return self.start + request.time_left - time.monotonic()

    def command(self, text: str, environment: dict[str, str], limit: float | None, request: Request) -> Completion:
        if limit is None or limit <= (left := self.left(request)):
            return run_command(text, self.folder, environment, limit)
        if left <= 0 or (done := run_command(text, self.folder, environment, left)).status is None:
            raise _OutOfTime
        return done

    def measure(self, request: Request, environment: dict[str, str]) -> Result:
        least, probed, spent = dict[Key, float](), list[Probed](), 0.0
        for number in range(MOST_RUNS):
            if (number >= request.runs and spent >= request.seconds) or (
                number and spent / number > self.left(request)
            ):
                break
            with tempfile.TemporaryDirectory(prefix="pace-probes-") as probes:
                ran = self.command(self.setup.run, environment | {FOLDER_VARIABLE: probes}, request.run_limit, request)
                # A loop in masked lanes has no directives to tune.
                probed = [one for one in read_probes(probes) if not one.facts.get("is_loop")]
            if ran.fault:
                return Result(f"the run {ran.fault}", ran.output)
            spent += ran.seconds
            seconds = {WHOLE: ran.seconds}
            for one in (one for one in probed if one.rows):
                seconds[one.key] = seconds.get(one.key, 0) + max(one.seconds, 1e-9)
            least = {key: min(taken, least.get(key, taken)) for key, taken in seconds.items()}
            if request.cutoffs and all(least.get(key, bound) >= bound for key, bound in request.cutoffs):
                break
        if not self.setup.check:
            return Result("", "", least, probed)
        if (checked := self.command(self.setup.check, environment, request.build_limit, request)).fault:
            return Result(f"{CHECK} {checked.fault}", checked.output)
        return Result("", "", least, probed, check_seconds=checked.seconds)
