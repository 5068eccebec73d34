"""This package measures `pace run`, with real jobs on this machine and with simulated ones on 64 cores."""

import json
import os
import subprocess
from pathlib import Path

from benchmarks.tools import pace_command


def build(folder: Path, compiler: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    program = folder.resolve() / f"jobs-{Path(compiler).name}"
    subprocess.run([compiler, "-O2", "-fopenmp", Path(__file__).with_name("jobs.c"), "-o", program, "-lm"], check=True)
    return program


def shared(*options: object) -> list[object]:
    """Returns the words that make a command a job."""
    return [pace_command("pace"), "run", *options, "--"]


def start(*command: object, **environment: str) -> subprocess.Popen[str]:
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, command)), env=os.environ | environment, text=True, **streams)


def status() -> dict[int, dict]:
    """Returns the jobs that `pace status` lists, by their processes."""
    printed = subprocess.run([pace_command("pace"), "status", "--json"], capture_output=True, check=True).stdout
    return {job["process"]: job for job in json.loads(printed)["jobs"]}
