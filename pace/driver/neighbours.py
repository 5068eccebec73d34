"""Preprocessing the other files that a plan's facts came from."""

import os
import subprocess
from collections.abc import Sequence

from pace.cfront.lines import LineMap
from pace.compiler.job import Neighbour
from pace.driver import flags, processes
from pace.driver.command import Command
from pace.driver.options import PlanRejected
from pace.plan.errors import PlanError
from pace.plan.facts import Source
from pace.plan.parse import parse_plan
from pace.plan.settings import facts_for

#: Flags that describe the code. The others choose programs to run, and a plan, being data, must not do that.
_DESCRIPTIVE = ("-O", "-std=", "-f", "-m", "-ansi", "-pthread", "-trigraphs")


def descriptive_flags(command: Command) -> list[str]:
    """Those that a plan may carry."""
    arguments = command.having(flags.PREPROCESSOR, flags.PLAIN)
    wanted = (one for one in arguments if one.role == flags.PREPROCESSOR or one.words[0].startswith(_DESCRIPTIVE))
    return [word for one in wanted if "@" not in (word[:1] for word in one.words) for word in one.words]


def preprocess_in(folder: str, native: Sequence[str], settings: Sequence[str], source: str) -> str:
    """Raises `StepFailed`."""
    program = os.path.abspath(native[0]) if os.sep in native[0] else native[0]
    name = os.path.join(os.curdir, source) if source.startswith(("-", "@")) else source
    command = [program, *native[1:], *settings, "-w", "-E", "-x", "c", name]
    try:
        done = subprocess.run(
            command, cwd=folder, env=processes.step_environment(), stdin=subprocess.DEVNULL, capture_output=True
        )
    except (OSError, ValueError) as error:
        raise processes.StepFailed(f"preprocessing failed: {error}") from None
    if done.returncode:
        raise processes.StepFailed(f"preprocessing failed: {processes.cause_of(done.returncode, done.stderr)}")
    return done.stdout.decode("latin-1")


def files_of(text: str, folder: str, *, system: bool = False) -> tuple[str, ...]:
    """The files that went into a preprocessed text, with or without the system's headers."""
    paths = (os.path.join(folder, one.file) for one in LineMap(text).files() if system or "3" not in one.flags)
    return tuple(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isfile(path)))


def read_neighbours(command: Command, plan: str, plan_text: str, source: str) -> tuple[Neighbour, ...]:
    try:
        facts = facts_for(parse_plan(plan_text, plan), source)
    except PlanError as error:
        raise PlanRejected(str(error)) from None
    plain = [one.words for one in command.having(flags.PLAIN)]
    toolchain = [word for words in plain if not words[0].startswith((*_DESCRIPTIVE, "-g")) for word in words]
    neighbours = []
    for fact in dict.fromkeys(fact for _, fact in facts if isinstance(fact, Source)):
        folder = os.path.join(os.path.dirname(os.path.realpath(plan)), fact.folder)
        path = os.path.join(folder, fact.spelling)
        if not os.path.isfile(path):
            neighbours.append(Neighbour(fact.name, problem=f"{fact.name} is gone"))
        elif os.path.realpath(path) == os.path.realpath(source):
            neighbours.append(Neighbour(fact.name, is_own=True))
        elif descriptive_flags(Command([], list(fact.flags))) != list(fact.flags):
            neighbours.append(Neighbour(fact.name, problem=f"a plan may not give those flags for {fact.name}"))
        else:
            try:
                text = preprocess_in(folder, command.native, [*toolchain, *fact.flags], fact.spelling)
            except processes.StepFailed as error:
                neighbours.append(
                    Neighbour(fact.name, problem=f"{fact.name}: {error}", paths=(os.path.realpath(path),))
                )
            else:
                neighbours.append(Neighbour(fact.name, text, paths=files_of(text, folder)))
    return tuple(neighbours)
