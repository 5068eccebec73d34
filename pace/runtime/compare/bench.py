"""This module runs builds of the user's program, and compares what each run wrote with the first native run's."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pace.runtime.compare.builder import NATIVE, PROBED, WITH_PACE, Build, Builder
from pace.runtime.compare.outputs import Difference, Filter, first_difference
from pace.runtime.measure.builds import require_followed
from pace.runtime.measure.commands import Completion, run_command
from pace.runtime.measure.programs import file_state
from pace.runtime.measure.timing_lock import exclusive_lock
from pace.runtime.profile.probes import ANNOUNCE_VARIABLE, FOLDER_VARIABLE, Probed, read_announced, read_probes
from pace.support.english import counted
from pace.support.errors import UsageError

ENDING, _STREAMS = "the way the run ended", ("standard output", "standard error")
#: A run may take this many times as long as the first native one, and at least so many seconds.
_LIMIT_FACTOR, _LEAST_LIMIT = 30, 10
#: With these statuses the shell says that it could not start the command.
_NOT_STARTED = (126, 127)


class Run(NamedTuple):
    """This is the time of one run, and how its outputs differ from those of the first native run."""

    seconds: float
    differences: Sequence[Difference] = ()


class Survey(NamedTuple):
    """This is what the probes saw in one run."""

    nests: Sequence[Probed]
    seconds: float
    #: These sentences tell the user what limits the comparison.
    notes: Sequence[str] = ()


class _Reference(NamedTuple):
    """This is the first native run, with a copy of each of its outputs."""

    completion: Completion
    copies: dict[str, str]


class Bench:
    """The bench runs the run command in the current folder. `files` are the outputs besides the standard streams."""

    def __init__(self, builder: Builder, command: str, files: Sequence[str], filter_: Filter, scratch: str) -> None:
        self.builder, self.command, self.files, self.filter, self.scratch = builder, command, files, filter_, scratch
        self.streams = {name: os.path.join(scratch, name) for name in _STREAMS}
        #: There is one for the user's flags, and one for builds with -ffp-contract=off.
        self.references: dict[bool, _Reference] = {}

    def prepare(self) -> Survey:
        """Makes the builds, runs the one with probes, and finds out whether kept copies can stand in for a build."""
        self.run(NATIVE)
        seconds, loaded, probed = self._probe(PROBED)
        require_followed(self.builder.plan_text(PROBED), loaded)
        # The copies will do if the probes fall silent when the native ones are put back over that build.
        self.builder.may_restore = bool(loaded) and not self._probe(NATIVE)[1] and self.builder.last_built == PROBED
        self.builder.switch_to(WITH_PACE)
        reported = {one.key for one in probed}
        silent = [one for one in loaded if one.key not in reported]
        return Survey([*probed, *silent], seconds, list(self._notes(loaded, silent)))

    def run(self, build: Build) -> Run:
        completion, outputs = self._execute(build, {})
        if build.is_unfused not in self.references:
            assert build.is_native
            self.references[build.is_unfused] = self._as_reference(completion, outputs)
            return Run(completion.seconds)
        return Run(completion.seconds, list(self._differences(self.references[build.is_unfused], completion, outputs)))

    def forget(self, build: Build) -> None:
        self.builder.programs.forget(build)

    def _probe(self, build: Build) -> tuple[float, list[Probed], list[Probed]]:
        """Returns the time of a run, the nests that it loaded, and those that reported their calls."""
        folder = tempfile.mkdtemp(dir=self.scratch)
        completion, _ = self._execute(build, {FOLDER_VARIABLE: folder, ANNOUNCE_VARIABLE: "1"})
        return completion.seconds, read_announced(folder), read_probes(folder)

    def _execute(self, build: Build, variables: Mapping[str, str]) -> tuple[Completion, dict[str, str]]:
        """Returns how a run ended, and the path of each output that it wrote."""
        self.builder.switch_to(build)
        first = self.references.get(False)
        limit = max(_LEAST_LIMIT, _LIMIT_FACTOR * first.completion.seconds) if first else None
        before = {path: _settled_state(path) for path in self.files}
        printed, errors = self.streams.values()
        with exclusive_lock(), open(printed, "wb") as out, open(errors, "w+b") as err:
            completion = run_command(self.command, os.curdir, {**os.environ, **variables}, limit, (out, err))
        written = (path for path in self.files if os.path.isfile(path) and file_state(path) != before[path])
        return completion, self.streams | {_title(path): path for path in written}

    def _as_reference(self, completion: Completion, outputs: Mapping[str, str]) -> _Reference:
        tail = f":\n{completion.output}" * bool(completion.output)
        if completion.status in _NOT_STARTED:
            raise UsageError(f"without PACE, the run {completion.fault}{tail}")
        for path in (path for path in self.files if _title(path) not in outputs):
            ending = f", and {completion.fault}{tail}" * bool(completion.fault)
            raise UsageError(f"--file names {path}, but the run without PACE did not write that file{ending}")
        folder = tempfile.mkdtemp(dir=self.scratch)
        copies = {name: os.path.join(folder, str(number)) for number, name in enumerate(outputs)}
        return _Reference(completion, {name: shutil.copyfile(outputs[name], copy) for name, copy in copies.items()})

    def _differences(self, first: _Reference, ran: Completion, outputs: Mapping[str, str]) -> Iterator[Difference]:
        if ran.status != first.completion.status:
            expected, found = (f"it {one.fault or 'ended with status 0'}" for one in (first.completion, ran))
            yield Difference(ENDING, "", expected, found)
        for name, copy in first.copies.items():
            if name not in outputs:
                yield Difference(name, "", "it was written", "it was not written")
                continue
            with open(copy, "rb") as old, open(outputs[name], "rb") as new:
                yield from filter(None, [first_difference(name, self.filter.lines(old), self.filter.lines(new))])

    def _has_lines(self, path: str) -> bool:
        with open(path, "rb") as stream:
            return any(self.filter.lines(stream))

    def _notes(self, loaded: Sequence[Probed], silent: Sequence[Probed]) -> Iterator[str]:
        completion, copies = self.references[False]
        if completion.fault:
            last = completion.output.splitlines()[-1:]
            yield f"Even without PACE, the run {completion.fault}" + (f": {last[0]}" if last else ".")
        if not any(map(os.path.getsize, copies.values())):
            yield "The run printed nothing, so only its exit status was compared. Name its results with --file."
        elif not any(map(self._has_lines, copies.values())):
            yield "--ignore passed over every line, so only the exit status was compared. --mask hides parts of lines."
        if skipped := self.builder.skipped(0, 1):
            count = counted(len(skipped), "source")
            yield f"Only the first build compiled {count}, such as {skipped[0]}. That code is native on both sides."
        if not loaded:
            yield (
                "The run loaded no nest that PACE can observe. Check that it runs the program that was built, that the "
                "build has -O2 and no sanitizer, and what `pace explain` says about your loops."
            )
        if silent:
            yield "Some calls were not counted, because a process ended without calling exit()."


def _title(path: str) -> str:
    return f"the file {path}"


def _settled_state(path: str) -> tuple[int, ...]:
    """Returns a file's state once the file system's clock has moved on, so that any further write changes it."""
    if state := file_state(path):
        tick = 0.02 if state[0] % 10**9 else 2
        time.sleep(min(tick, max(0, state[0] / 1e9 + tick - time.time())))
    return state
