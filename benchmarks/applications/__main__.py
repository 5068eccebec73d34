"""Builds each application with the native compiler and with pace-cc, times whole runs, and compares their output."""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.tools import find_compiler, pace_command
from pace.report.kit.table import Table
from pace.runtime.measure.speedup import in_turn

FOLDERS = {path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("*/main.c"))}


class Result(NamedTuple):
    """Each pair has the native compiler's figure, and then PACE's."""

    build_seconds: list[float]
    run_seconds: list[float]
    is_same: bool

    @property
    def speedup(self) -> float:
        return self.run_seconds[0] / self.run_seconds[1]


def _timed(command: Sequence[str | Path]) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start, output


def measure(folder: Path, compilers: Sequence[Sequence[str]], scale: float, repeats: int) -> Result:
    with tempfile.TemporaryDirectory(prefix="pace-applications-") as scratch:
        programs, sources = [Path(scratch, name) for name in ("native", "paced")], sorted(folder.glob("*.c"))
        builds = [_timed([*cc, *sources, "-o", out, "-lm"])[0] for cc, out in zip(compilers, programs, strict=True)]
        runs = [(one, *_timed([one, str(scale)])) for turn in range(repeats) for one in in_turn(programs, turn)]
    least = [min(seconds for one, seconds, _ in runs if one == program) for program in programs]
    return Result(builds, least, len({output for *_, output in runs}) == 1)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.applications", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(FOLDERS)} (default: all)")
    parser.add_argument("--native", default="gcc", help="the native compiler (default: gcc)")
    parser.add_argument("--flags", type=shlex.split, default="-O3 -march=native -ffp-contract=off")
    parser.add_argument("--scale", type=float, default=1, help="the share of the usual work that a run does")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each build (default: 5)")
    options = parser.parse_args(arguments)
    if unknown := sorted(set(options.names) - FOLDERS.keys()):
        parser.error(f"{unknown[0]} is none of {', '.join(FOLDERS)}")
    if not (native := find_compiler(options.native)):
        parser.error(f"{options.native} is not installed")
    compilers = [[native, *options.flags], [pace_command("pace-cc"), native, "--pace-strict", *options.flags]]
    names = options.names or list(FOLDERS)
    results = {name: measure(FOLDERS[name], compilers, options.scale, max(1, options.repeats)) for name in names}
    rows = [
        (
            *(f"{figure:.2f}" for figure in (one.speedup, one.run_seconds[0], *one.build_seconds)),
            name + " has other output" * (not one.is_same),
        )
        for name, one in results.items()
    ]
    rows.append((f"{geometric_mean(one.speedup for one in results.values()):.2f}", "", "", "", "geometric mean"))
    print(
        *Table(("speed-up", "native run, s", "native build, s", "PACE's build, s", ""), rows, numeric=4).lines(),
        sep="\n",
    )
    return int(not all(one.is_same for one in results.values()))


if __name__ == "__main__":
    sys.exit(main())
