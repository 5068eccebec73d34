"""This module preprocesses a file other than the one that is being compiled, in its own folder."""

import os
import subprocess
from collections.abc import Sequence

from pace.toolchain import flags, processes
from pace.toolchain.command import Command

#: These flags describe the code. The others choose programs to run, and a plan, being data, must not do that.
DESCRIPTIVE = ("-O", "-std=", "-f", "-m", "-ansi", "-pthread", "-trigraphs")


def descriptive_flags(command: Command) -> list[str]:
    """Returns the flags of a command that a plan may carry."""
    arguments = command.having(flags.PREPROCESSOR, flags.PLAIN)
    wanted = (one for one in arguments if one.role == flags.PREPROCESSOR or one.words[0].startswith(DESCRIPTIVE))
    return [word for one in wanted if "@" not in (word[:1] for word in one.words) for word in one.words]


def preprocess_in(folder: str, native: Sequence[str], settings: Sequence[str], source: str) -> str:
    """Returns the preprocessed text, in Latin-1 that stands for its bytes, or raises `StepFailed`."""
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
