"""Builds a C program natively and with pace-cc, runs both, and says what happened."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks.tools import find_compiler, pace_command

PLAIN = ("-O2",)
NATIVE = ("-O3", "-march=native", "-ffp-contract=off")
SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
SECONDS = 300

_TRACE = re.compile(r"^pace: (.+) (fast|original)$", re.MULTILINE)


class Run(NamedTuple):
    output: str
    #: How often each nest took the fast path, and how often the original one.
    fast: Counter
    original: Counter


class Comparison(NamedTuple):
    native: Run
    pace: Run
    #: The `regions` of the report.
    regions: list
    #: The file that `--pace-emit` wrote.
    emitted: Path

    def optimized(self, function):
        return [r for r in self.regions if r["function"] == function and r["status"] == "optimized"]

    @property
    def fast_nests(self):
        """The calls of the PAO's fast paths. Under --pace-eager, any loop that fills an array runs in masked lanes."""
        loops = {r["nest"] for r in self.regions if any("masked lanes" in one for one in r["transforms"])}
        return Counter({name: count for name, count in self.pace.fast.items() if name not in loops})

    def reasons(self):
        return [f"{r['function']}:{r['line']}: {r['status']} {r['reason']}" for r in self.regions]


def compiler(family):
    """The installed "gcc" or "clang". Skips the test if there is none."""
    return find_compiler(family) or pytest.skip(f"{family} is not installed")


def execute(command, **environment):
    """Runs a command that must succeed."""
    command = [str(word) for word in command]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, errors="replace", timeout=SECONDS
    )
    assert done.returncode == 0, f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr[-4000:]}"
    return done


def python_settings(folder, **variables):
    """Environment variables under which PACE's commands heed these PYTHON* variables, which they otherwise ignore."""
    python = folder / "python-not-isolated"
    python.write_text(f'#!/bin/sh\n[ "$1" = -I ] && shift && exec {shlex.quote(sys.executable)} -P "$@"\n')
    python.chmod(0o755)
    return {"PACE_PYTHON": str(python), **variables}


def patch_settings(folder, statements):
    """Environment variables under which PACE's commands first run some Python, which may put a fault into them."""
    (folder := folder / "patch").mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(statements)
    return python_settings(folder, PYTHONPATH=str(folder), PYTHONDONTWRITEBYTECODE="1")


def patch_commands(folder, statements, monkeypatch):
    """The same, for every command that this test starts from now on."""
    for name, value in patch_settings(folder, statements).items():
        monkeypatch.setenv(name, value)


def trace_counts(errors):
    """The fast and the original runs of each nest, from what `--pace-trace` wrote."""
    lines = _TRACE.findall(errors)
    return tuple(Counter(name for name, path in lines if path == wanted) for wanted in ("fast", "original"))


def run(program, **environment):
    done = execute([program], ASAN_OPTIONS="detect_leaks=0", **environment)
    return Run(done.stdout, *trace_counts(done.stderr))


def build_native(source, program, cc, flags=PLAIN):
    execute([cc, *flags, source, "-o", program, "-lm"])
    return program


def build_pace(source, program, cc, flags=PLAIN, options=()):
    """Builds under `--pace-strict` with state beside the program. Gives the report's regions and the emitted file."""
    report, emitted = program.with_suffix(".json"), program.with_suffix(".emitted.c")
    own = ["--pace-strict", "--pace-trace", f"--pace-report={report}", f"--pace-emit={emitted}", *options]
    command = [pace_command("pace-cc"), *own, *flags, source, "-o", program, "-lm"]
    execute(command, PACE_CC=cc, PACE_HOME=str(program.parent / "home"), PACE_FLAGS="")
    return json.loads(report.read_text())["regions"], emitted


def compare(source, folder, cc=None, flags=PLAIN, options=(), **environment):
    """Builds and runs both ways. `source` is a path or the program's text; `environment` is for the two runs."""
    cc = cc or compiler("gcc")
    if isinstance(source, str):
        (folder / "program.c").write_text(source)
        source = folder / "program.c"
    native = run(build_native(source, folder / "native", cc, flags), **environment)
    regions, emitted = build_pace(source, folder / "paced", cc, flags, options)
    return Comparison(native, run(folder / "paced", **environment), regions, emitted)


def run_sanitized(emitted, cc, flags=PLAIN):
    """Runs generated C under ASan and UBSan. It is compiled natively, since sanitizer flags turn pace-cc off."""
    require(cc, SANITIZE, emitted.parent)
    return run(build_native(emitted, emitted.with_suffix(".sanitized"), cc, (*flags, "-O1", "-w", *SANITIZE)))


_SUPPORTED = {}


def require(cc, flags, folder):
    """Skips the test unless the compiler has the libraries that these flags need."""
    if (cc, flags) not in _SUPPORTED:
        command = [cc, *flags, "-xc", "-", "-o", folder / "probe"]
        done = subprocess.run(command, input=b"int main(void) { return 0; }", capture_output=True)
        _SUPPORTED[cc, flags] = done.returncode == 0
    if not _SUPPORTED[cc, flags]:
        pytest.skip(f"{cc} cannot link with {' '.join(flags)}")
