"""Builds one C file in several ways, with the native compiler and with pace-cc, and runs the results."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.tools import pace_command

SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
#: A run holds a batch. The harness has a shorter limit for each program.
COMPILE_SECONDS, RUN_SECONDS = 300, 300


class Setting(NamedTuple):
    compiler: str
    #: Also compile the generated C natively under ASan and UBSan, and run it: in one of this many batches, or never.
    sanitize: int = 0
    #: A compiler that stands in for pace-cc, to check that the programs have one meaning.
    against: str = ""
    pace_flags: tuple[str, ...] = ()
    pace_cc: str = pace_command("pace-cc")


class Failure(Exception):
    def __init__(self, kind, detail):
        super().__init__(kind, detail)
        self.kind, self.detail = kind, detail


def without_trace(errors):
    return re.sub(r"(?m)^pace: .* (fast|original)\n", "", errors)[-3000:]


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
        raise Failure(kind, f"{shown}\nended with {done.returncode}\n{without_trace(done.stderr)}")
    return done


def build_harness(setting, folder):
    """Gives the objects that generated programs are linked with: the plain one, and the one for sanitizers."""
    source = Path(__file__).with_name("harness.c")
    for name, extra in (("harness.o", ()), ("exact.o", ("-DEXACT_BLOCKS",))):
        _execute("native-build", [setting.compiler, "-O2", *extra, "-c", source, "-o", name], folder, COMPILE_SECONDS)
    return folder / "harness.o", folder / "exact.o"


class Builds:
    """The builds of program.c in a folder. Each method makes one, and gives the finished run of it."""

    def __init__(self, folder, setting, flags, objects=(), seconds=RUN_SECONDS):
        self.folder, self.setting, self.flags, self.objects, self.seconds = folder, setting, flags, objects, seconds
        self.compiler = [setting.compiler, *flags.native]
        # Without -ftrapping-math, clang's `<` does not raise the exception for a NaN that C prescribes.
        self.plain = [*self.compiler, "-O0", "-ftrapping-math"]
        self.parallel = flags.parallel or "--pace-parallel" in setting.pace_flags
        #: From pace-cc's report.
        self.regions = []

    def link(self, kind, command, name, source, exact=False, **environment):
        harness = self.objects[1:] if exact else self.objects[:1]
        command = [*command, "-w", source, *harness, "-o", name, "-lm"]
        _execute(kind, command, self.folder, COMPILE_SECONDS, **environment)

    def run(self, kind, name, **environment):
        seconds = self.seconds if kind == "native-run" else RUN_SECONDS
        environment |= {"OMP_WAIT_POLICY": "passive", "ASAN_OPTIONS": "detect_leaks=0"}
        return _execute(kind, [f"./{name}"], self.folder, seconds, **environment)

    def unoptimized(self):
        _execute("native-build", [*self.plain, "-w", "-c", "program.c"], self.folder, COMPILE_SECONDS)
        self.link("native-build", self.compiler, "unoptimized", "program.o")
        return self.run("native-run", "unoptimized")

    def unfolded(self):
        """Even at -O0, gcc takes `x - 0.0` for `x`, and then drops the test of `x < 0 ? x : x - 0.0`."""
        self.link("native-build", [*self.plain, "-fsignaling-nans"], "unfolded", "program.c")
        return self.run("native-run", "unfolded")

    def serial(self, optimized=False):
        """One thread of LLVM's OpenMP would not do: it clears the exception flags at the end of a region."""
        command = self.compiler if optimized else self.plain
        self.link("native-build", [word for word in command if word != "-fopenmp"], "serial", "program.c")
        return self.run("native-run", "serial")

    def native(self, source="program.c"):
        self.link("native-build", self.compiler, "native", source)
        return self.run("native-run", "native")

    def paced(self):
        """Follows program.plan if that exists."""
        setting, folder = self.setting, self.folder
        if setting.against:
            self.link("build", [setting.against, *self.flags.native], "paced", "program.c")
            return self.run("crash", "paced")
        own = ["--pace-strict", "--pace-trace", "--pace-report=report.json", "--pace-emit=emitted.c"]
        own += ["--pace-eager"] * self.flags.eager
        own += ["--pace-plan=program.plan"] * (folder / "program.plan").exists()
        own += ["--pace-parallel"] * self.flags.parallel
        command = [setting.pace_cc, *own, *setting.pace_flags, *self.flags.native]
        self.link("internal", command, "paced", "program.c", PACE_CC=setting.compiler, PACE_HOME=str(folder / "home"))
        self.regions = json.loads((folder / "report.json").read_text())["regions"]
        return self.run("crash", "paced")

    def on_one_thread(self, kind, name):
        """Runs an earlier build again."""
        return self.run(kind, name, OMP_THREAD_LIMIT="1")

    def generated(self, kind, name, *extra, exact=False):
        """The generated C, without the native compiler's optimizations."""
        source = "program.c" if self.setting.against else "emitted.c"
        # pace-cc removes the source's own directives, which this flag would wake, only if it adds threads.
        if self._has_threads:
            extra += ("-fopenmp",)
        self.link(kind, [*self.plain, *extra], name, source, exact)
        return self.run(kind, name)

    def kernels_alone(self):
        """The generated C, of which clang optimizes all but the functions under test, with their original loops."""
        text, head = (self.folder / "emitted.c").read_text(), r"__attribute__\(\(noinline\)\) void kernel_[^{;]*\{"
        # Without the pragma, even clang's unoptimized `fmax` raises an exception for a NaN.
        strict = r"__attribute__((optnone)) \g<0>\n#pragma clang fp exceptions(strict)\n"
        (self.folder / "alone.c").write_text(re.sub(head, strict, text))
        self.link("internal", [*self.compiler, *["-fopenmp"] * self._has_threads], "alone", "alone.c")
        return self.run("internal", "alone")

    @property
    def _has_threads(self):
        return any(step.startswith(("parallel", "share")) for region in self.regions for step in region["transforms"])

    @property
    def wants_sanitizers(self):
        is_changed = self.setting.against or any(region["status"] == "optimized" for region in self.regions)
        return self.setting.sanitize and is_changed

    def sanitized(self):
        return self.generated("sanitizer", "sanitized", *SANITIZE, exact=True)

    def exact(self):
        """The harness for sanitizers lays out memory in its own way, so the unoptimized build is linked with it too."""
        self.link("native-build", self.compiler, "exact", "program.o", exact=True)
        return self.run("native-run", "exact")
