"""Builds one C file with the native compiler and with pace-cc, runs both, and compares what they print."""

import json
import os
import platform
import re
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.tools import pace_command

SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
COMPILE_SECONDS, RUN_SECONDS = 300, 30
#: On x86 a plain build cannot fuse, and must not start to. Other targets fuse unless they are told not to.
_UNFUSED = () if platform.machine() == "x86_64" else ("-ffp-contract=off",)
FLAG_SETS = (
    ("-O2", *_UNFUSED),
    ("-O3", "-march=native", "-ffp-contract=off"),
    ("-O2", "-fopenmp", *_UNFUSED),
    ("-O2", "-march=native", "-ffp-contract=off", "-fwrapv"),
)


class Setting(NamedTuple):
    compiler: str
    #: Also compile the generated C natively under ASan and UBSan, and run it: in one of this many batches, or never.
    sanitize: int = 0
    #: A compiler that stands in for pace-cc, to check that the programs have one meaning.
    against: str = ""
    pace_flags: tuple[str, ...] = ()


class Failure(Exception):
    def __init__(self, kind, detail, seeds=()):
        super().__init__(kind, detail, seeds)
        #: The seeds whose outputs differ, where that is known.
        self.kind, self.detail, self.seeds = kind, detail, seeds


class Passed(NamedTuple):
    regions: list
    output: str
    #: What the optimized program wrote to standard error.
    trace: str


def _execute(kind, command, folder, seconds, **environment):
    command = [str(word) for word in command]
    shown = shlex.join([*(f"{name}={value}" for name, value in environment.items()), *command])
    try:
        done = subprocess.run(
            command, cwd=folder, env=os.environ | environment, capture_output=True, errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise Failure("native-slow" if kind == "native-run" else kind, f"{shown}\ntook over {seconds} s") from None
    with (folder / "commands.txt").open("a") as log:
        print(shown, file=log)
    if done.returncode:
        errors = re.sub(r"(?m)^pace: .* (fast|original)\n", "", done.stderr)
        raise Failure(kind, f"{shown}\nended with {done.returncode}\n{errors[-3000:]}")
    return done


def _run(kind, name, folder, seconds=RUN_SECONDS):
    threads = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    return _execute(kind, [f"./{name}"], folder, seconds, ASAN_OPTIONS="detect_leaks=0", **threads)


def _by_seed(output):
    lines = defaultdict(list)
    for line in output.splitlines():
        lines[line.partition(" ")[0]].append(line)
    return lines


def _compare(kind, expected, found):
    if expected != found:
        wanted, got = _by_seed(expected), _by_seed(found)
        pairs = zip(expected.splitlines(), found.splitlines(), strict=False)
        detail = "\n".join(f"expected {a}\nfound    {b}" for a, b in pairs if a != b)
        raise Failure(kind, detail, [int(seed) for seed in wanted if seed.isdigit() and wanted[seed] != got[seed]])


def build_harness(setting, folder):
    """Gives the objects that generated programs are linked with: the plain one, and the one for sanitizers."""
    source = Path(__file__).with_name("harness.c")
    for name, extra in (("harness.o", ()), ("exact.o", ("-DEXACT_BLOCKS",))):
        _execute("native-build", [setting.compiler, "-O2", *extra, "-c", source, "-o", name], folder, COMPILE_SECONDS)
    return folder / "harness.o", folder / "exact.o"


def trial(folder, setting, flags, objects=(), native_seconds=RUN_SECONDS):
    """Tries program.c in the folder, under program.plan if that exists. Raises `Failure` unless all agree."""

    def build(kind, command, name, source="program.c", linked=objects[:1], **environment):
        _execute(kind, [*command, "-w", source, *linked, "-o", name, "-lm"], folder, COMPILE_SECONDS, **environment)

    # The unoptimized build is the quickest to make, and native optimizers have faults of their own.
    _execute("native-build", [setting.compiler, *flags, "-O0", "-w", "-c", "program.c"], folder, COMPILE_SECONDS)
    build("native-build", [setting.compiler, *flags], "unoptimized", "program.o")
    expected = _run("native-run", "unoptimized", folder, native_seconds).stdout
    regions, generated = [], "program.c"
    if setting.against:
        build("build", [setting.against, *flags], "paced")
    else:
        generated = "emitted.c"
        own = ["--pace-strict", "--pace-eager", "--pace-trace", "--pace-report=report.json", f"--pace-emit={generated}"]
        own += ["--pace-plan=program.plan"] * (folder / "program.plan").exists()
        own += ["--pace-parallel"] * ("-fopenmp" in flags)
        command = [pace_command("pace-cc"), *own, *setting.pace_flags, *flags]
        build("internal", command, "paced", PACE_CC=setting.compiler, PACE_HOME=str(folder / "home"))
        regions = json.loads((folder / "report.json").read_text())["regions"]
    done = _run("crash", "paced", folder)
    if done.stdout != expected and not setting.against:
        build("native-build", [setting.compiler, *flags], "native")
        if _run("native-run", "native", folder).stdout == done.stdout:
            return Passed(regions, done.stdout, done.stderr)
    _compare("mismatch", expected, done.stdout)
    if setting.sanitize and (setting.against or any(region["status"] == "optimized" for region in regions)):
        threads = ["-fopenmp"] * ("--pace-parallel" in setting.pace_flags)
        command = [setting.compiler, *flags, *threads, "-O0", *SANITIZE]
        build("sanitizer", command, "sanitized", generated, objects[1:])
        # The harness for sanitizers lays out memory in its own way, so the reference is linked with it too.
        if objects:
            build("native-build", [setting.compiler, *flags], "exact", "program.o", objects[1:])
            expected = _run("native-run", "exact", folder).stdout
        _compare("sanitizer", expected, _run("sanitizer", "sanitized", folder).stdout)
    return Passed(regions, done.stdout, done.stderr)
