"""Measures what pace-cc adds to a build: the time and memory of compiling, beside the native compiler's.

Each figure is the least of several interleaved runs. CPU time counts all processes, and is what `make -j` pays. Memory
is that of the largest process, and size is that of the objects.
"""

import argparse
import compileall
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pace
from benchmarks.tools import pace_command

GROUPS = ("pass-through", "plain", "hot", "kernels", "lines", "futile", "nests", "extremes")
HEADERS = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"

#: This function has ten lines, and a loop that cannot gain.
PLAIN = """
{linkage}int count_{index}(const char *text, FILE *log) {{
    int found = 0;
    for (const char *next = text; *next; next++) {{
        if (*next == {index} % 127)
            found += fprintf(log, "%zu", strlen(next));
    }}
    return found + {index};
}}

"""

HOT = """
void multiply_{index}(int n, const double *a, const double *b, double *c) {{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {{
            double sum = {index};
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }}
}}
"""

#: This nest gains, and is cheap to optimize.
COLUMNS = """
void sum_columns_{index}(int n, const double *a, double *sums) {{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            sums[j] += {index} * a[i * n + j];
}}
"""


#: None of these nests can gain. One is a recurrence, one is too small, one calls the library and one only fills.
FUTILE = """
void smooth_{index}(int n, double *a, double *b) {{
    for (int i = 0; i < n; i++)
        for (int j = 1; j < n; j++)
            a[j] = a[j - 1] * {index}.5 + a[n - 1];
}}
void rotate_{index}(double a[3][3], const double *x, double *y) {{
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            y[i] += a[i][j] * x[j] + {index};
}}
void print_{index}(int n, const double *a) {{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            printf("%g ", a[i * n + j] + {index});
}}
void clear_{index}(int n, double *a) {{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[i * (n + {index}) + j] = 0;
}}
"""
KERNELS = Path(pace.__path__[0], "learn", "corpus", "kernels")


class Cost(NamedTuple):
    """The cost of some commands is their wall time, their CPU time, their peak memory and the size of their outputs."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    #: This is the size of all the objects.
    kilobytes: float = 0


class Case(NamedTuple):
    """A case is a set of files whose compilation is measured."""

    name: str
    sources: Sequence[Path]
    #: This tells whether PACE's cache is kept from run to run.
    cached: bool = False
    #: A large case runs once.
    large: bool = False
    #: This is added to the first source after the run that fills the cache.
    edit: str = ""


def measure(commands: Sequence[Sequence[str]], environment: dict[str, str]) -> Cost:
    cpu = megabytes = kilobytes = 0.0
    start = time.perf_counter()
    for command in commands:
        _, status, usage = os.wait4(os.posix_spawnp(command[0], list(command), environment), 0)
        if status:
            raise SystemExit(f"failed: {shlex.join(command)}")
        cpu += usage.ru_utime + usage.ru_stime
        megabytes = max(megabytes, usage.ru_maxrss / 1024)
        kilobytes += os.path.getsize(command[-1]) / 1024 if command[-2] == "-o" else 0
    return Cost(time.perf_counter() - start, cpu, megabytes, kilobytes)


def least(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(min, zip(*costs, strict=True)))


def functions(template: str, count: int, compiled_every: int = 1) -> str:
    """Repeats a template. The native compiler only parses unused inline functions, so PACE's time stands out."""
    linkages = ("static inline " if index % compiled_every else "" for index in range(count))
    return "".join(template.format(index=index, linkage=linkage) for index, linkage in enumerate(linkages))


def nest(depth: int, body: str) -> str:
    loops = "".join(f"for (int i{level} = 0; i{level} < n; i{level}++)\n" for level in range(depth))
    return f"void f(int n, double y, double *x) {{\n{loops}{body}\n}}\n"


def twenty_kernels() -> str:
    """Joins every third kernel of the suite into one file, each under its own name."""
    paths = [path for path in sorted(KERNELS.glob("*.c")) if not path.name.startswith("spelling_")][::3]
    paths.append(KERNELS / "spelling_plain.c")
    return "".join(f'#define kernel {path.stem}\n#include "{path}"\n#undef kernel\n' for path in paths[-20:])


def cases(group: str, folder: Path) -> Iterator[Case]:
    def source(text: str) -> list[Path]:
        (folder / "source.c").write_text(HEADERS + text)
        return [folder / "source.c"]

    if group == "plain":
        yield Case("nothing to gain, 500 lines", source(functions(PLAIN, 50)))
    elif group == "hot":
        yield Case("one sum of columns", source(functions(COLUMNS, 1)))
        yield Case("one matrix product", source(functions(HOT, 1)))
        yield Case("one matrix product, rebuilt", source(functions(HOT, 1)), cached=True)
    elif group == "kernels":
        edit = "int edited(int x) { return x + 1; }\n"
        yield Case("twenty hot kernels", source(twenty_kernels()), large=True)
        yield Case("twenty hot kernels, after an edit", source(twenty_kernels()), cached=True, large=True, edit=edit)
    elif group == "futile":
        for count in (100, 1000, 5000):
            yield Case(
                f"{count:,} nests with nothing to gain", source(functions(FUTILE, count // 4)), large=count > 100
            )
    elif group == "lines":
        for lines in (10_000, 100_000):
            text = functions(PLAIN, lines // 10, compiled_every=10) + functions(HOT, 1)
            yield Case(f"{lines:,} lines, one product", source(text), large=True)
    elif group == "nests":
        for count in (10, 500, 5000):
            yield Case(f"{count:,} sums of columns", source(functions(COLUMNS, count)), large=True)
    elif group == "extremes":
        yield Case("40 loops deep", source(nest(40, "x[i0] += x[i39];")))
        yield Case("2,000 parentheses deep", source(nest(2, f"x[i0] += {'(' * 2000}x[i1]{')' * 2000};")))
        yield Case("2,000 terms", source(nest(2, f"x[i0] += x[i1]{' + y' * 2000};")))


def compare(case: Case, cc: list[str], flags: list[str], runs: int, folder: Path) -> tuple[Cost, Cost]:
    environment = os.environ | {"PACE_CC": shlex.join(cc), "PACE_HOME": str(folder / "home")}
    lines = [[*flags, "-c", str(source), "-o", str(folder / "object.o")] for source in case.sources]
    with_pace = [[pace_command("pace-cc"), "--pace-strict", *line] for line in lines]
    if case.cached:
        measure(with_pace, environment)
    if case.edit:
        case.sources[0].write_text(case.edit + case.sources[0].read_text())
    native, paced = [], []
    for _ in range(1 if case.large else runs):
        if not case.cached:
            shutil.rmtree(folder / "home", ignore_errors=True)
        native.append(measure([[*cc, *line] for line in lines], environment))
        paced.append(measure(with_pace, environment))
    return least(native), least(paced)


def pass_through(runs: int) -> tuple[Cost, Cost]:
    """Measures a bare interpreter start, and pace-cc with a native compiler that does nothing."""
    environment = os.environ | {"PACE_CC": "true"}
    commands = [sys.executable, "-c", "pass"], [pace_command("pace-cc"), "-O0", "-g", "-Wall", "-MMD", "-c", "x.c"]
    turns = [[measure([command], environment) for command in commands] for _ in range(10 * runs)]
    bare, paced = map(least, zip(*turns, strict=True))
    return bare, paced


def show(name: str, base: Cost, paced: Cost) -> dict[str, object]:
    print(
        f"{name:34}{base.seconds:9.3f}{paced.seconds:9.3f}{paced.seconds / base.seconds:8.2f}"
        f"{paced.cpu_seconds / base.cpu_seconds:11.2f}{base.megabytes:9.0f}{paced.megabytes:9.0f}"
        f"{paced.kilobytes / base.kilobytes if base.kilobytes else 1:12.2f}",
        flush=True,
    )
    return {"name": name, "base": base._asdict(), "pace": paced._asdict()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.build_cost", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--sources", nargs="+", type=Path, default=[], metavar="FILE.c", help="time these files")
    parser.add_argument("--native", default="gcc", help="the native compiler (default: %(default)s)")
    parser.add_argument("--flags", default="-O2", help="for both compilers (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    cc, flags = shlex.split(arguments.native), shlex.split(arguments.flags)
    if not cc or not shutil.which(cc[0]):
        parser.error(f"the native compiler '{arguments.native}' was not found")

    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(pace.__path__[0], quiet=2)
    print(
        f"{'':34}{'base s':>9}{'pace s':>9}{'ratio':>8}{'CPU ratio':>11}{'base MB':>9}{'pace MB':>9}{'size ratio':>12}"
    )
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.sources:
            case = Case(f"{len(arguments.sources)} given files", arguments.sources)
            rows.append(show(case.name, *compare(case, cc, flags, arguments.runs, folder)))
        for group in arguments.groups or (() if arguments.sources else GROUPS):
            if group == "pass-through":
                rows.append(show("passing through (base: Python)", *pass_through(arguments.runs)))
            for case in cases(group, folder):
                rows.append(show(case.name, *compare(case, cc, flags, arguments.runs, folder)))
    if arguments.json:
        arguments.json.write_text(json.dumps({"version": 1, "cases": rows}, indent=2) + "\n")


if __name__ == "__main__":
    main()
