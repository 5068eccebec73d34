"""Times kernels at many shapes under several flags, and reports PACE's losses and its distance from the best choice."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

from tqdm import tqdm

from benchmarks import build
from benchmarks.regret import summary, timing
from benchmarks.regret.cases import KERNELS
from benchmarks.tools import find_compiler

_FLAGS = ("-O2", "-O3 -march=native", "-Ofast -march=native")
_BY_NAME = {kernel.name: kernel for kernel in KERNELS}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regret", description=__doc__)
    parser.add_argument("kernels", nargs="*", default=["*"], help="names or patterns (default: all)")
    parser.add_argument("--native", action="append", help="a native compiler; repeat it (default: gcc and clang)")
    parser.add_argument("--flags", action="append", help=f"a set of flags; repeat it (default: {', '.join(_FLAGS)})")
    parser.add_argument("--pace-flags", default="", help="more options for pace-cc")
    parser.add_argument("--no-candidates", action="store_true", help="build only what pace-cc chooses")
    parser.add_argument("--list", type=int, default=20, metavar="N", help="list the N worst losses (default: 20)")
    parser.add_argument("--output", type=Path, default=Path("build/regret"), help="the folder for builds and results")
    return parser


def _build(name: str, command: str, options: argparse.Namespace) -> timing.Built:
    return timing.build_all(_BY_NAME[name], command, options.output, not options.no_candidates, options.pace_flags)


def _time(name: str, built: timing.Built, driver: Path) -> list[timing.Result]:
    return timing.time_all(_BY_NAME[name], built, driver)


def main() -> int:
    options = (parser := _parser()).parse_args()
    options.output = options.output.resolve()
    if not (names := [name for name in _BY_NAME if any(fnmatch(name, pattern) for pattern in options.kernels)]):
        parser.error("no kernel has such a name")
    compilers = {family: find_compiler(family) for family in options.native or ("gcc", "clang")}
    if missing := [family for family, found in compilers.items() if not found]:
        parser.error(f"{missing[0]} is not installed")
    jobs = [(name, f"{cc} {flags}") for cc in compilers.values() for flags in options.flags or _FLAGS for name in names]
    try:
        drivers = {name: build.driver(_BY_NAME[name], options.output) for name in names}
        with ProcessPoolExecutor() as pool:
            futures = [pool.submit(_build, name, command, options) for name, command in jobs]
            builds = [future.result() for future in tqdm(futures, "building", disable=None)]
    except build.BuildError as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    results: list[timing.Result] = []
    for (name, _), built in zip(tqdm(jobs, "timing", disable=None), builds, strict=True):
        # A library built with -Ofast flushes denormal numbers in its whole process.
        with ProcessPoolExecutor(1) as pool:
            results += pool.submit(_time, name, built, drivers[name]).result()
    timing.save(results, options.output / "results.json")
    print(*summary.lines(results, options.list), sep="\n")
    return int(any(result.wrong for result in results))


if __name__ == "__main__":
    sys.exit(main())
