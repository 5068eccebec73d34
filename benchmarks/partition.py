"""Measures what `pace partition` gains by inlining across files, padding and dividing a file, and what it costs.

A program's figure is the least of five calls of its kernel. Every build of a program must print the same result.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.build_cost import HEADERS, HOT, PLAIN, functions
from benchmarks.tools import pace_command

FLAGS = ["-O3", "-march=native", "-ffp-contract=off"]
PACE, PACE_CC = pace_command("pace"), [pace_command("pace-cc"), "--pace-strict"]

#: `start` fills the data, and `result` gives one element of the output.
MAIN = """
#include <stdio.h>
#include <time.h>
void start(void), kernel(void);
double result(int i, int j);
int main(void) {
    double least = 1e9, sum = 0;
    for (int turn = 0; turn < 5; turn++) {
        struct timespec from, to;
        start();
        clock_gettime(CLOCK_MONOTONIC, &from);
        kernel();
        clock_gettime(CLOCK_MONOTONIC, &to);
        double seconds = to.tv_sec - from.tv_sec + (to.tv_nsec - from.tv_nsec) * 1e-9;
        least = seconds < least ? seconds : least;
    }
    for (int i = 0; i < 500 * 500; i++)
        sum = sum * 0.9999 + result(i / 500, i % 500);
    printf("%.9f %a\\n", least, sum);
}
"""
ARRAYS = """
static double a[N][N], b[N][N], c[N][N];
void start(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            a[i][j] = (i * 7 + j) % 19 * 0.1, b[i][j] = (i + j * 5) % 23 * 0.3, c[i][j] = 0;
}
double result(int i, int j) { return a[i & 511][j & 511] + c[i & 511][j & 511]; }
"""
DISTANCES = {
    "operation.c": "double add_distance(double sum, double x, double y) { return sum + (x - y) * (x - y); }\n",
    "kernel.c": """
double add_distance(double sum, double x, double y);
void distances(int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum = add_distance(sum, a[i * n + k], b[k * n + j]);
            c[i * n + j] = sum;
        }
}
""",
    "data.c": f"""#define N 600
{ARRAYS}
void distances(int n, const double *a, const double *b, double *c);
void kernel(void) {{ distances(N, (double *)a, (double *)b, (double *)c); }}
""",
}
POWERS_OF_TWO = {
    "Hadamard transform of columns": """
    for (int j = 0; j < N; j++)
        for (int half = 1; half < N; half *= 2)
            for (int i = 0; i < N; i++)
                if (!(i & half)) {
                    double x = a[i][j], y = a[i + half][j];
                    a[i][j] = x + y, a[i + half][j] = x - y;
                }""",
    "search down each column": """
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) {
            if (a[i][j] > b[i][j] + 5)
                break;
            c[0][j] += a[i][j];
        }""",
    "transposition": "for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) c[i][j] = a[j][i];",
}


def run(command: Sequence[object], folder: Path) -> str:
    environment = os.environ | {"PACE_CC": "gcc", "PACE_HOME": str(folder / "home"), "PACE_FLAGS": ""}
    words = list(map(str, command))
    return subprocess.run(words, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(command: Sequence[object], folder: Path) -> float:
    start = time.perf_counter()
    run(command, folder)
    return time.perf_counter() - start


def project(folder: Path, files: dict[str, str], flags: list[str]) -> Path:
    folder = Path(tempfile.mkdtemp(dir=folder))
    for name, text in files.items():
        (folder / name).write_text(text)
    entries = [{"directory": str(folder), "file": name, "arguments": ["gcc", *flags, "-c", name]} for name in files]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def compare(name: str, files: dict[str, str], root: Path) -> None:
    files = files | {"main.c": MAIN}
    folder = project(root, files, FLAGS)
    run([PACE, "partition", "compile_commands.json", "--output", "app.plan"], folder)
    builds = (["gcc", "-flto"], PACE_CC, [*PACE_CC, "--pace-plan=app.plan"])
    for number, build in enumerate(builds):
        run([*build, *FLAGS, *files, "-o", f"program{number}"], folder)
    seconds, results = zip(*(run([f"./program{number}"], folder).split() for number in range(3)), strict=True)
    if len(set(results)) > 1:
        raise SystemExit(f"{name}: the results differ: {results}")
    native, alone, planned = (1e3 * float(figure) for figure in seconds)
    print(f"{name}: gcc -flto {native:.2f} ms, pace-cc {alone:.2f} ms, with the plan {planned:.2f} ms", flush=True)


def inlining(root: Path) -> None:
    compare("distances through a function of another file", DISTANCES, root)


def padding(root: Path) -> None:
    for name, nest in POWERS_OF_TWO.items():
        compare(name, {"kernel.c": f"#define N 512\n{ARRAYS}void kernel(void) {{ {nest} }}\n"}, root)


def building(root: Path) -> None:
    folder = project(root, {"large.c": HEADERS + functions(PLAIN, 1000) + functions(HOT, 1)}, ["-O2"])
    cores = len(os.sched_getaffinity(0))
    dividing = timed([PACE, "partition", "compile_commands.json", "--emit", "units"], folder)
    print(f"10,000 lines with one product: {len(list(folder.glob('units/*.c')))} units in {dividing:.1f} s")
    for name, cc in (("gcc", ["gcc"]), ("pace-cc", PACE_CC)):
        whole = timed([*cc, "-O2", "-c", "large.c"], folder)
        parts = timed(["make", "-sB", f"-j{cores}", "-C", "units", f"CC={' '.join(cc)}"], folder)
        print(f"  {name}: whole {whole:.1f} s, in units with make -j{cores} {parts:.1f} s", flush=True)


def scaling(root: Path) -> None:
    for count in (100, 1000):
        files = {}
        for index in range(count):
            other = f"multiply_{(index - 1) // 2}" if index else "multiply_0"
            caller = f"static void step(int n, double *x) {{ {other}(n, x, x + n, x + 2 * n); }}\n"
            declaration = f"void {other}(int, const double *, const double *, double *);\n"
            user = f"void run_{index}(double *x) {{ for (int t = 0; t < 10; t++) step(100, x); }}\n"
            files[f"file{index}.c"] = declaration + HOT.format(index=index) + caller + user
        folder = project(root, files, ["-O2"])
        command = [PACE, "partition", "compile_commands.json", "--output", "app.plan"]
        print(f"{count} files: {timed(command, folder):.1f} s, and again {timed(command, folder):.1f} s", flush=True)


GROUPS: dict[str, Callable[[Path], None]] = {group.__name__: group for group in (inlining, padding, building, scaling)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.partition", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    names = parser.parse_args().groups or list(GROUPS)
    if unknown := set(names) - GROUPS.keys():
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            GROUPS[name](Path(folder))


if __name__ == "__main__":
    main()
