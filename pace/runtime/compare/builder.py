"""This module puts any one of several builds of the user's program in place, by building it or from kept copies."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from pace.runtime.measure.builds import REBUILD, environment_with, option, plans_folder
from pace.runtime.measure.commands import run_command
from pace.runtime.measure.plans import UsersPlan
from pace.runtime.measure.programs import KeptPrograms
from pace.runtime.measure.timing_lock import shared_lock
from pace.runtime.profile.probes import Key
from pace.support.english import counted
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.toolchain.native import find_native


class Build(NamedTuple):
    """This is one way to build the program."""

    is_native: bool = False
    #: These nests are switched off, beyond those that the user's plan switches off.
    kept: frozenset[Key] = frozenset()
    has_probes: bool = False
    #: The native compiler gets -ffp-contract=off.
    is_unfused: bool = False

    def __str__(self) -> str:
        words = "without PACE" if self.is_native else "with PACE"
        words += " and its probes" * self.has_probes + ", using -ffp-contract=off" * self.is_unfused
        return words + f", but with {counted(len(self.kept), 'nest')} native" * bool(self.kept)


NATIVE, WITH_PACE, PROBED = Build(is_native=True), Build(), Build(has_probes=True)


class Builder:
    """The builder runs the build command in the current folder. `plan_path` is the file of `plan`, or ""."""

    def __init__(self, command: str, plan: UsersPlan, plan_path: str, scratch: str, say: Callable[[str], None]) -> None:
        self.command, self.plan, self.plan_path, self.say = command, plan, plan_path, say
        self.project, self.record = os.getcwd(), os.path.join(scratch, "compiled.json")
        self.programs, self.may_restore = KeptPrograms(self.project, scratch), True
        #: The programs in place are those of `current`, and all other files are those of `last_built`.
        self.current: Build | None = None
        self.last_built: Build | None = None
        #: These are the sources that each build compiled.
        self.compiled: list[set[str]] = []

    def switch_to(self, build: Build) -> None:
        if build == self.current:
            return
        self.current = None
        if not (self.may_restore and self.programs.restore(build)):
            self.build(build)
        self.current = build

    def finish_with(self, build: Build, plan_path: str) -> None:
        """Leaves the objects, too, as those of this build, which follows the plan in that file if there is one."""
        if build == self.last_built and not build.kept and plan_path == self.plan_path:
            self.switch_to(build)
        else:
            self.plan_path = plan_path
            self.build(build._replace(kept=frozenset()))

    def plan_text(self, build: Build) -> str:
        return self.plan.moved(self.plan.keeping_native(dict.fromkeys(build.kept, "")), self.project)

    def build(self, build: Build) -> None:
        self.say(f"building {build}")
        with suppress(FileNotFoundError):
            os.unlink(self.record)
        environment = environment_with(
            os.environ.get("PACE_FLAGS", ""), option("record", self.record), self._flags(build)
        )
        if build.is_unfused:
            environment["PACE_CC"] = shlex.join([*find_native(os.environ), "-ffp-contract=off"])
        self.current = self.last_built = None
        with shared_lock(), self.programs.keeping(build):
            built = run_command(self.command, self.project, environment, None)
        if built.fault:
            raise UsageError(f"{build}, the build {built.fault}" + f":\n{built.output}" * bool(built.output))
        self._require_compiled()
        self.current = self.last_built = build

    def _flags(self, build: Build) -> str:
        if build.is_native:
            return "--pace-off"
        if not build.kept and not build.has_probes:
            return option("plan", os.path.abspath(self.plan_path)) if self.plan_path else ""
        path = os.path.join(plans_folder(self.project), "compare.plan")
        write_atomically(path, self.plan_text(build).encode("utf-8", "surrogateescape"))
        return option("plan", path) + " --pace-profile" * build.has_probes

    def _require_compiled(self) -> None:
        """The first build may compile more than the others, as `rm solver.o; make` does in a clean folder."""
        if not os.path.exists(self.record):
            raise UsageError(f"the build compiled nothing with pace-cc{' this time' * bool(self.compiled)}. {REBUILD}")
        with open(self.record, encoding="utf-8", errors="surrogateescape") as stream:
            self.compiled.append({os.path.join(one["directory"], one["file"]) for one in json.load(stream)})
        if len(self.compiled) > 2 and (missing := self.skipped(1, -1)):
            raise UsageError(f"the build did not compile {missing[0]} this time. {REBUILD}")

    def skipped(self, earlier: int, later: int) -> list[str]:
        """Returns the sources that the earlier of two builds compiled and the later did not, if they still exist."""
        return sorted(map(os.path.relpath, filter(os.path.exists, self.compiled[earlier] - self.compiled[later])))
