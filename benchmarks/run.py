"""Times kernels under gcc, clang, Polly, pace-cc and OpenBLAS, and checks their outputs."""

import argparse
import multiprocessing
import os
import platform
import re
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from benchmarks import build, results, roofline
from benchmarks.build import BuildError, Contestant, Entry
from benchmarks.chart import chart
from benchmarks.irregular import IRREGULAR
from benchmarks.measure import Timing, measure
from benchmarks.products import PRODUCTS, SPELLINGS
from benchmarks.tools import find_compiler, pace_command
from pace.learn.corpus.generator import fresh
from pace.learn.corpus.kernel import SIZES, Kernel
from pace.learn.corpus.suite import SUITE

GROUPS = {"suite": SUITE, "products": PRODUCTS, "spellings": SPELLINGS, "irregular": IRREGULAR, "fresh": fresh()}
#: The first one present is the reference for outputs and ratios.
CONTESTANTS = ("gcc", "clang", "polly", "openblas", "pace")
#: Tiny problems are timed in passes of this many calls, so that reading the clock does not count.
TINY_CALLS = 64


def _some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - {*choices, "all"}:
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of all, {', '.join(choices)}")
        return [choice for choice in choices if {choice, "all"} & set(text.split(","))]

    return parse


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["suite"], metavar="PATTERN", help=f"{', '.join(GROUPS)}, or names with * and ?")
    add("--list", action="store_true", help="name the chosen kernels and stop")
    add("--contestants", type=_some_of(CONTESTANTS), default="all", help=f"some of {','.join(CONTESTANTS)}")
    add("--size", type=_some_of(SIZES), default="large", help=f"some of {','.join(SIZES)}, or all (default: large)")
    add("--repeats", type=_positive, default=5, help="turns for each contestant (default: 5)")
    add("--flags", type=shlex.split, default="-O3 -march=native", help="for all compilers, as in --flags=-O2")
    add("--native", default="gcc", help="the compiler under pace-cc (default: gcc)")
    add("--pace-flags", type=shlex.split, default="", help="further flags for pace-cc")
    add("--pace2-flags", type=shlex.split, help="enter pace-cc again as pace2, with these in place of --pace-flags")
    add("--build-dir", type=Path, default=Path("build/benchmarks"))
    add("--jobs", type=_positive, default=os.cpu_count(), help="compiles at a time")
    add("--build-only", action="store_true")
    add("--no-rebuild", action="store_true", help="use what is built, even if it is out of date")
    add("--output", type=Path, metavar="FILE.json", help="default: results.json in the build folder; also gets an .svg")
    add("--resume", action="store_true", help="keep the rows that the output has, and measure the others")
    add("--seconds", type=_positive, help="start no further kernel after this much measuring")
    return parser


def _kernels(patterns: Sequence[str]) -> list[Kernel]:
    chosen: dict[str, Kernel] = {}
    for pattern in patterns:
        found = GROUPS.get(pattern) or [k for group in GROUPS.values() for k in group if fnmatch(k.name, pattern)]
        if not found:
            raise ValueError(f"no kernel matches {pattern!r}")
        chosen |= {kernel.name: kernel for kernel in found}
    return list(chosen.values())


def _contestants(options: argparse.Namespace) -> list[Contestant]:
    def pace(name: str, flags: Sequence[str]) -> Contestant:
        command = (pace_command("pace-cc"), "--pace-strict", *flags, *options.flags)
        return Contestant(name, command, find_compiler(options.native) or options.native)

    contestants = []
    for name in options.contestants:
        if name == "pace":
            contestants.append(pace(name, options.pace_flags))
        elif name == "openblas" and build.openblas():
            contestants.append(Contestant(name))
        elif name != "openblas" and (command := _native_command(name)):
            contestants.append(Contestant(name, (*command, *options.flags)))
        else:
            print(f"{name} is not installed and takes no part", file=sys.stderr)
    if options.pace2_flags is not None:
        contestants.append(pace("pace2", options.pace2_flags))
    if not contestants:
        raise ValueError("there are no contestants")
    return contestants


def _native_command(name: str) -> tuple[str, ...]:
    compiler = find_compiler("gcc" if name == "gcc" else "clang")
    if compiler and name != "polly":
        return (compiler,)
    if compiler and build.output_of(compiler, *build.POLLY, "-O3", "-S", "-o-", "-xc", os.devnull):
        return (compiler, *build.POLLY)
    return ()


def _build(
    kernel: Kernel, contestants: Sequence[Contestant], options: argparse.Namespace
) -> tuple[dict[str, Entry], dict[str, str]]:
    entries, faults = {}, {}
    for contestant in contestants:
        try:
            if entry := build.entry(kernel, contestant, options.build_dir, options.no_rebuild):
                entries[contestant.name] = entry
        except BuildError as error:
            faults[contestant.name] = str(error)
    return entries, faults


def _isolated(work: Callable[[], Timing]) -> Timing:
    """Measures in a child, so that a crash costs one row and no kernel inherits another's threads or heap."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    try:
        timing: Timing = receiver.recv()
    except EOFError:
        child.join()
        return Timing({}, {"run": f"ended with status {child.exitcode}"})
    child.join()
    return timing


def _row(
    kernel: Kernel, size: str, entries: dict[str, Entry], faults: dict[str, str], options: argparse.Namespace
) -> results.Row:
    problem = kernel.problem(*kernel.sizes[SIZES.index(size)])
    reorders = {"-Ofast", "-ffast-math", "-fassociative-math"} & set(options.flags)
    exact = "-ffp-contract=off" in options.flags and not reorders
    driver, calls = build.driver(kernel, options.build_dir), TINY_CALLS if size == "tiny" else 1
    work = partial(measure, problem, driver, entries, options.repeats, calls, exact)
    timing = _isolated(work) if entries else Timing({}, {})
    # The time of a wrong answer counts for nothing.
    seconds = {name: value for name, value in timing.seconds.items() if name not in timing.wrong}
    remarks = entries["pace"].remarks if "pace" in entries else ()
    least = roofline.least_seconds(problem, options.build_dir)
    return results.Row(kernel.name, size, seconds, least, faults | timing.wrong, remarks, kernel.plain)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    return name[1] if name else platform.machine()


def _run(options: argparse.Namespace) -> int:
    kernels = _kernels(options.patterns)
    if options.list:
        print("\n".join(kernel.name for kernel in kernels))
        return 0
    options.build_dir = options.build_dir.resolve()
    contestants = _contestants(options)
    names = [contestant.name for contestant in contestants]
    commands = {c.name: shlex.join([Path(c.command[0]).name, *c.command[1:]]) for c in contestants if c.command}
    setting = {"processor": _processor(), "contestants": names, "commands": commands, "native": options.native}
    output = options.output or options.build_dir / "results.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    rows = results.load(output, setting) if options.resume else []

    # What kernels share is built first, so that no two threads write one file.
    for kernel in kernels:
        build.driver(kernel, options.build_dir)
        _build(kernel, [contestant for contestant in contestants if not contestant.command], options)
    with ThreadPoolExecutor(options.jobs) as pool:
        built = list(pool.map(lambda kernel: _build(kernel, contestants, options), kernels))
    if options.build_only:
        failures = [fault for _, faults in built for fault in faults.values()]
        print("\n".join([*failures, f"{len(kernels)} kernels, {len(failures)} failed builds"]))
        return int(bool(failures))

    shown = results.columns(names, any(kernel.plain for kernel in kernels))
    print("Each ratio is of speeds, so more is better.", results.heading(names, shown), sep="\n")
    for row in rows:
        print(results.line(row, rows, names, shown))
    done = {(row.kernel, row.size) for row in rows}
    waiting = [(k, size, *b) for size in options.size for k, b in zip(kernels, built, strict=True)]
    waiting = [task for task in waiting if (task[0].name, task[1]) not in done]
    start = time.monotonic()
    while waiting and not (options.seconds and time.monotonic() - start > options.seconds):
        rows.append(_row(*waiting.pop(0), options))
        print(results.line(rows[-1], rows, names, shown), flush=True)
        results.save(output, setting, rows)
    print("", *results.summary(rows, shown), sep="\n")
    output.with_suffix(".svg").write_text(chart(rows, names, f"{_processor()}, {shlex.join(options.flags)}"))
    print(f"Wrote {output} and its .svg." + (f" {len(waiting)} rows are left for --resume." if waiting else ""))
    return int(any(row.faults for row in rows))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    try:
        return _run(parser.parse_args(arguments))
    except (ValueError, OSError, BuildError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
