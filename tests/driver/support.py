"""These helpers run one command line with the native compiler and with pace-cc, and compare all that they do."""

import json
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from benchmarks.tools import pace_command
from tests.harness import SECONDS, run

PACE_CC = pace_command("pace-cc")

#: The kernel is C89, with no system header, and has one nest that is quick to optimize.
KERNEL = """\
#include "kernel.h"

void sum_columns(int n, double a[][WIDTH], double *sums)
{
    int i, j;
    for (j = 0; j < n; j++)
        for (i = 0; i < n; i++)
            sums[j] += a[i][j];
}
"""
HEADER = "#define WIDTH 300\nvoid sum_columns(int n, double a[][WIDTH], double *sums);\n"
MAIN = """\
#include "kernel.h"
int printf(const char *, ...);
static double a[WIDTH][WIDTH], sums[WIDTH];
int main(void)
{
    int i = 0;
    do a[i / WIDTH][i % WIDTH] = 1.0 / (i + 1); while (++i < WIDTH * WIDTH);
    sum_columns(WIDTH - 1, a, sums);
    printf("%.17g %.17g %.17g\\n", sums[0], sums[150], sums[WIDTH - 2]);
    return 0;
}
"""


class Result(NamedTuple):
    """A result is all that one command did."""

    status: int
    stdout: bytes
    stderr: bytes
    #: The command made these files, which are given by relative name.
    files: dict
    regions: list

    @property
    def optimized(self):
        return any(region["status"] == "optimized" for region in self.regions)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def patched(statements):
    """Returns a pace-cc that first runs some Python, which may replace `unit.optimize`."""
    script = f"import os, pace.compiler.file as unit\n{statements}\nfrom pace.driver.main import main\nmain()"
    return [sys.executable, "-c", script]


class Project:
    """A project is a folder that holds kernel.c, kernel.h and main.c."""

    def __init__(self, root, cc):
        self.root, self.folder, self.cc = root, root / "project", cc
        self.folder.mkdir()
        for name, text in (("kernel.c", KERNEL), ("kernel.h", HEADER), ("main.c", MAIN)):
            self.write(name, text)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def execute(self, *command, stdin=b"", **environment):
        before = self._files()
        variables = {name: value for name, value in (os.environ | environment).items() if value is not None}
        done = subprocess.run(
            command, cwd=self.folder, input=stdin, env=variables, capture_output=True, timeout=SECONDS
        )
        made = {name: (self.folder / name).read_bytes() for name in self._files() - before}
        return Result(done.returncode, done.stdout, done.stderr, made, [])

    def output(self, *command, **settings):
        result = self.execute(*command, **settings)
        assert result.status == 0, result.stderr.decode(errors="replace")
        return result.stdout.decode(errors="replace")

    def native(self, *arguments, **settings):
        """Runs the native compiler, and leaves the folder as it was."""
        result = self.execute(self.cc, *arguments, **settings)
        self.remove(result)
        return result

    def pace(self, *arguments, command=(PACE_CC,), **settings):
        """Runs pace-cc with no options but those given."""
        return self.execute(*command, *arguments, **{"PACE_CC": self.cc} | settings)

    def traced(self, *arguments, **settings):
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        options = f"--pace-strict --pace-eager --pace-trace '--pace-report={report}'"
        result = self.pace(*arguments, PACE_FLAGS=options, **settings)
        return result._replace(regions=json.loads(report.read_text())["regions"] if report.exists() else [])

    def same_build(self, *arguments, **settings):
        """Asserts the same status, messages, files, dependencies and exported symbols. Leaves pace-cc's files."""
        native = self.execute(self.cc, *arguments, **settings)
        symbols = self._symbols(native)
        self.remove(native)
        paced = self.traced(*arguments, **settings)
        assert (paced.status, paced.stderr, paced.stdout) == (native.status, native.stderr, native.stdout)
        assert paced.files.keys() == native.files.keys()
        assert self._symbols(paced) == symbols
        for name, data in native.files.items():
            if name.endswith(".d"):
                assert paced.files[name] == data
        return paced

    def same_optimized_build(self, *arguments, **settings):
        paced = self.same_build(*arguments, **settings)
        assert paced.status == 0, paced.stderr
        assert paced.optimized, paced.regions
        return paced

    def assert_runs_fast(self, program):
        self.output(self.cc, "-O2", "kernel.c", "main.c", "-o", self.root / "reference")
        actual = run(self.folder / program)
        assert actual.output == run(self.root / "reference").output
        assert actual.fast and not actual.original

    def assert_links_and_runs_fast(self, *inputs):
        self.output(self.cc, "main.c", *inputs, "-o", self.root / "program")
        self.assert_runs_fast(self.root / "program")

    def remove(self, result):
        for name in result.files:
            (self.folder / name).unlink()

    def _files(self):
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()}

    def _symbols(self, result):
        objects = sorted(name for name, data in result.files.items() if name.endswith(".o") and data[1:4] == b"ELF")
        listings = [self.output("nm", "-g", "--defined-only", f"./{name}") for name in objects]
        # The thunks of 32-bit x86 are the compiler's own, and hidden.
        return [[line.split()[1:] for line in text.splitlines() if "get_pc_thunk" not in line] for text in listings]
