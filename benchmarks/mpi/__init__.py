"""This package measures the MPI profiler, the static prediction, the simulator and the placement."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.tools import pace_command

PROGRAMS = {path.stem: path for path in sorted(Path(__file__).with_name("programs").glob("*.c"))}
#: Open MPI refuses to run as root unless it is told twice, and test hosts need root.
ENVIRONMENT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def run(*command: object, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed. The word "pace" stands for PACE's command."""
    words = [pace_command(word) if word in ("pace", "pace-characterize") else str(word) for word in command]
    settings = os.environ | ENVIRONMENT | environment
    done = subprocess.run(words, env=settings, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr[-3000:]}")
    return done


def build(source: Path, folder: Path) -> Path:
    """Builds the program in a folder of its own, and leaves a compile_commands.json beside it."""
    (folder := folder.resolve() / source.stem).mkdir(parents=True, exist_ok=True)
    words = ["mpicc", "-O2", "-g", str(source), "-o", str(folder / source.stem)]
    run(*words)
    entry = {"directory": str(folder), "file": str(source), "arguments": words}
    (folder / "compile_commands.json").write_text(json.dumps([entry]))
    return folder / source.stem


def seconds_of(*command: object, **environment: str) -> float:
    """Returns the time that the program reports for itself."""
    return float(re.findall(r"seconds (\d+\.\d+)", run(*command, **environment).stderr)[0])


def profiled(program: Path, ranks: int, *options: object) -> Path:
    """Profiles the program on this machine, with these options for mpirun. Returns the profile's path."""
    profile = program.with_name(f"{ranks}.json")
    run("pace", "profile", "--json", profile, "--", "mpirun", "--oversubscribe", "-n", ranks, *options, program)
    return profile


def monitoring(prefix: Path) -> list[str]:
    """Returns the options with which Open MPI counts the program's own messages.

    Its monitoring misses persistent sends, and takes the messages of the linear all-to-all algorithms for the
    program's own. So the options also choose other algorithms.
    """
    algorithms = {"use_dynamic_rules": 1, "alltoall_algorithm": 2, "alltoallv_algorithm": 2}
    settings = {"enable": 2, "enable_output": 3, "filename": prefix}
    parts = (("pml_monitoring", settings), ("coll_tuned", algorithms))
    return [word for part, one in parts for name in one for word in ("--mca", f"{part}_{name}", str(one[name]))]


def monitored(prefix: Path, ranks: int) -> dict[str, list[list[int]]]:
    """Returns what Open MPI has counted, in the form of a profile's traffic."""
    counts = np.zeros((2, ranks, ranks), int)
    for rank in range(ranks):
        text = Path(f"{prefix}.{rank}.prof").read_text()
        for receiver, sent, messages in re.findall(r"^E\t\d+\t(\d+)\t(\d+) bytes\t(\d+) msgs", text, re.MULTILINE):
            counts[:, rank, int(receiver)] = int(sent), int(messages)
    return {"bytes": counts[0].tolist(), "messages": counts[1].tolist()}
