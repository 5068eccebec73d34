"""This module builds the microbenchmarks with the native compiler, and runs them."""

import math
import re
import signal
import subprocess
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

TIME_LIMIT_S = 60


class BenchmarkError(Exception):
    """A microbenchmark did not build or run."""


class BenchmarkBuilder(NamedTuple):
    """A builder compiles microbenchmarks into a scratch folder."""

    compiler: Sequence[str]
    folder: Path

    def build(self, name: str, flags: Sequence[str] = (), variant: str = "") -> Path:
        program = self.folder / f"{name}{variant}"
        _execute([*self._command(name, flags), "-pthread", "-o", str(program)])
        return program

    def assembly(self, name: str, flags: Sequence[str]) -> str:
        path = self.folder / f"{name}.s"
        _execute([*self._command(name, flags), "-fno-lto", "-S", "-o", str(path)])
        return path.read_text(errors="replace")

    def version(self) -> str:
        return _execute([*self.compiler, "--version"]).partition("\n")[0]

    def _command(self, name: str, flags: Sequence[str]) -> list[str]:
        return [
            *self.compiler,
            "-O2",
            "-std=gnu11",
            *flags,
            str(files("pace.characterize.microbenchmarks") / f"{name}.c"),
        ]


def run(program: Path, *arguments: object) -> list[tuple[str, float]]:
    """Runs a microbenchmark, and returns the names and times that it prints."""
    output = _execute([str(program), *map(str, arguments)])
    try:
        times = [(name, float(time)) for name, time in map(str.split, output.splitlines())]
    except ValueError:
        times = []
    if not times or not all(0 < time < math.inf for _, time in times):
        raise BenchmarkError(f"{program.name} gave no usable times; the clock may be too coarse")
    return times


def instructions_per_addition(assembly: str) -> dict[int, float]:
    """Returns the instructions per addition for each number of live values, given the assembly of live_values.c."""
    curve = {}
    for number, body in re.findall(r"pace_begin_(\d+):(.*?)pace_end_\1:", assembly, re.DOTALL):
        # Directives, comments and labels do not start with a letter after a blank.
        if count := len(re.findall(r"^[ \t]+[a-z]", body, re.MULTILINE)):
            curve[int(number)] = count / (2 * int(number))
    return curve


def _execute(command: list[str]) -> str:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT_S
        )
    except OSError as error:
        raise BenchmarkError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise BenchmarkError(f"{name} took more than {TIME_LIMIT_S} s") from None
    if done.returncode < 0:
        raise BenchmarkError(f"{name} was stopped: {signal.strsignal(-done.returncode)}")
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise BenchmarkError(f"{name} failed: {next((line for line in lines if 'error' in line), lines[0])}")
    return done.stdout
