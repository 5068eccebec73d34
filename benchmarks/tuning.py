"""Measures `pace tune`, `--pace-online` and `pace profile` on kernels of the suite, each in a program of its own."""

import argparse
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from math import inf
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from benchmarks.tools import pace_command
from pace.learn.corpus.generator import fresh
from pace.learn.corpus.kernel import SIZES, Array, Kernel
from pace.learn.corpus.suite import SUITE
from pace.pao.search.tunables import Tunable, fitted, retuned
from pace.runtime.profile.probes import FOLDER_VARIABLE, Probed, read_probes
from pace.runtime.tune.choice import Choice, plan_of

FLAGS = ("-O3", "-march=native")
#: A run of a program should spend this long in its kernel.
RUN_SECONDS = 0.08
ROUNDS = 16
ONLINE_CALLS = 50


def in_turns(
    timers: Sequence[Callable[[], float]], rounds: int, summary: Callable[[list[float]], float] = min
) -> list[float]:
    """Runs the timers in rounds, reversing their order each time, and summarizes the times of each."""
    times: list[list[float]] = [[] for _ in timers]
    for number in range(rounds):
        for position in range(len(timers))[:: -1 if number % 2 else 1]:
            times[position].append(timers[position]())
    return list(map(summary, times))


class Program:
    """A program is a folder with the kernel, its data and a `main`."""

    def __init__(self, kernel: Kernel, size: str, folder: Path) -> None:
        self.folder = folder.resolve() / f"{kernel.name}-{size}"
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "kernel.c").write_text(kernel.source)
        random, arrays, arguments = np.random.default_rng(1), list[str](), list[str]()
        for argument in kernel.problem(*kernel.sizes[SIZES.index(size)]).arguments:
            if not isinstance(argument, Array):
                arguments.append(repr(argument))
                continue
            if argument.passing != "flat":
                raise SystemExit(f"{kernel.name} takes row pointers or structs, which these programs do not make")
            data = argument.fill(random, argument.shape).astype(argument.element)
            data.tofile(self.folder / f"{len(arrays)}.data")
            arguments.append(f"array[{len(arrays)}]")
            arrays.append(f"{{{data.nbytes}, {int(argument.written)}}}")
        parameters = kernel.source.partition("void kernel(")[2].partition(") {")[0].replace("\n", " ")
        macros = {"PARAMETERS": [parameters], "ARRAYS": arrays, "CALL": [f"kernel({','.join(arguments)})"]}
        settings = [f"-D{name}={','.join(words)}" for name, words in macros.items()]
        self.output("cc", "-O2", *settings, "-c", str(Path(__file__).with_name("repeat.c").resolve()), "-o", "main.o")

    def output(self, *command: str, **environment: str) -> str:
        settings = os.environ | environment
        return subprocess.run(
            command, cwd=self.folder, env=settings, check=True, stdout=subprocess.PIPE
        ).stdout.decode()

    def command(self, name: str, *options: str) -> list[str]:
        return [pace_command("pace-cc"), "--pace-strict", *FLAGS, *options, "kernel.c", "main.o", "-o", name, "-lm"]

    def build(self, name: str, *options: str) -> str:
        self.output(*self.command(name, *options))
        return name

    def times(self, name: str, calls: int, **environment: str) -> list[float]:
        return list(map(float, self.output(f"./{name}", str(calls), **environment).split()))

    def calls_for(self, name: str, seconds: float) -> int:
        """Returns the number of calls that take about this long: a power of two, so that noise seldom changes it."""
        return 1 << max(0, round(seconds / min(self.times(name, 3))).bit_length() - 1)

    def compare(self, names: Sequence[str], **environment: str) -> list[float]:
        """Returns the least time of any call of each program. Programs of the same bytes share their figure."""
        calls, contents = self.calls_for(names[0], RUN_SECONDS) + 1, [(self.folder / n).read_bytes() for n in names]
        distinct = dict(zip(contents, names, strict=True))
        timers = [lambda name=name: min(self.times(name, calls, **environment)) for name in distinct.values()]
        times = dict(zip(distinct, in_turns(timers, ROUNDS), strict=True))
        return [times[content] for content in contents]

    def nests(self, *options: str) -> list[Probed]:
        with tempfile.TemporaryDirectory() as folder:
            self.times(self.build("probed", "--pace-profile", *options), 1, **{FOLDER_VARIABLE: folder})
            return [nest for nest in read_probes(folder) if nest.facts["directives"]]

    def with_tiles(self, name: str, nest: Probed, size: Callable[[Tunable], int]) -> str:
        """Writes a plan with the nest's schedule and other cache tiles. Gives the option that names it."""
        tunables = [Tunable(*fields) for fields in nest.facts["knobs"]]
        values = fitted(tunables, [size(tunable) if tunable.kind == "tile" else tunable.value for tunable in tunables])
        directives = retuned(Choice().as_followed(nest.facts).parsed(), tunables, values)
        (self.folder / name).write_text(plan_of({nest.key: Choice((), tuple(map(str, directives)))}))
        return f"--pace-plan={name}"

    def fresh_store(self) -> dict[str, str]:
        shutil.rmtree(self.folder / "store", ignore_errors=True)
        return {"PACE_HOME": str(self.folder / "store")}


def offline(program: Program, options: argparse.Namespace) -> Mapping[str, float]:
    """Measures the gain of `pace tune`. A second run goes on from the trials of the first."""
    remembered = program.folder / "calls"
    if not remembered.exists():
        remembered.write_text(str(program.calls_for(program.build("default"), RUN_SECONDS)))
    commands = ["--build", shlex.join(program.command("trial")), "--run", f"./trial {remembered.read_text()}"]
    files = ["--output", "tuned.plan", "--database", "trials.sqlite"]
    if options.budget:
        print(program.output(pace_command("pace"), "tune", *commands, *files, "--budget", str(options.budget)), end="")
    default, tuned = program.compare([program.build("default"), program.build("tuned", "--pace-plan=tuned.plan")])
    return {"default ms": default * 1e3, "tuned ms": tuned * 1e3, "gain": default / tuned}


def trials(program: Program, options: argparse.Namespace) -> Mapping[str, float]:
    """Counts the builds that each model's search needs to come within 3% of the analytical search's best time.

    The default build counts. A search that never gets there counts one more build than it made.
    """
    models, series = ("analytic", "learned"), []
    first = program.compare([program.build(model, f"--pace-model={model}") for model in models])
    calls = program.calls_for(models[0], RUN_SECONDS)
    for model, seconds in zip(models, first, strict=True):
        (database := program.folder / f"{model}.sqlite").unlink(missing_ok=True)
        commands = ["--build", shlex.join(program.command("trial")), "--run", f"./trial {calls}", "--budget", "1e9"]
        files = ["--output", f"{model}.plan", "--database", database.name, "--trials", str(options.trials)]
        program.output(pace_command("pace"), "tune", *commands, *files, PACE_FLAGS=f"--pace-model={model}")
        with closing(sqlite3.connect(database)) as connection:
            times = [row[0] or inf for row in connection.execute("SELECT seconds FROM trials ORDER BY id")]
        series.append([time * seconds / times[0] for time in times])
    aim = 1.03 * min(series[0])
    needed = [next((n for n, time in enumerate(times, 1) if time <= aim), len(times) + 1) for times in series]
    tuned = program.compare([program.build(m, f"--pace-model={m}", f"--pace-plan={m}.plan") for m in models])
    others = {"first analytic": first[0], "first learned": first[1], "tuned learned": tuned[1]}
    ratios = {f"{name} / tuned analytic": seconds / tuned[0] for name, seconds in others.items()}
    return {f"{model} builds": count for model, count in zip(models, needed, strict=True)} | ratios


def online(program: Program, options: argparse.Namespace) -> Mapping[str, float]:
    """Tunes online from the default schedule with its smallest tiles, and compares with the plan of `offline`.

    The overhead is that of a settled run, against an ordinary build with the tile sizes that it settled on.
    """
    best = program.build("tuned", *["--pace-plan=tuned.plan"] * (program.folder / "tuned.plan").exists())
    (nest,) = program.nests()
    bad_plan = program.with_tiles("bad.plan", nest, lambda tunable: tunable.least)
    bad, name = program.build("bad", bad_plan), program.build("online", bad_plan, "--pace-online")
    store = program.fresh_store()
    program.times(name, ONLINE_CALLS, **store)
    offline_best, learnt = program.compare([best, name], PACE_ONLINE="frozen", **store)
    program.times(name, program.calls_for(best, 1), **store)
    log = program.output("sh", "-c", f"./{name} 1 2>&1", PACE_ONLINE="frozen,log", **store)
    values = {loop: int(value) for loop, value in re.findall(r"(\S+)=(\d+)", log)}
    print(log.splitlines()[0])
    (nest,) = program.nests(bad_plan)
    same = program.with_tiles(
        "same.plan", nest, lambda tunable: values.get(f"{tunable.loop}/{tunable.value}", tunable.value)
    )
    fixed, settled = program.compare([program.build("same", same), name], **store)
    return {
        "bad / best": min(program.times(bad, 3)) / offline_best,
        f"after {ONLINE_CALLS} calls / best": learnt / offline_best,
        "settled / fixed": settled / fixed,
    }


def shared(program: Program, options: argparse.Namespace) -> Mapping[str, float]:
    """Times whole runs while half of the cores are kept busy. The online one starts with an empty store."""
    names = [program.build("threads", "--pace-parallel"), program.build("both", "--pace-parallel", "--pace-online")]
    calls, count = program.calls_for(names[0], options.seconds), max(1, len(os.sched_getaffinity(0)) // 2)
    busy_loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        plain, tuned = in_turns(
            [lambda n=n: sum(program.times(n, calls, **program.fresh_store())) for n in names], 3, median
        )
    finally:
        for busy_loop in busy_loops:
            busy_loop.kill()
            busy_loop.wait()
    return {"without s": plain, "online s": tuned, "gain": plain / tuned}


def profile(program: Program, options: argparse.Namespace) -> Mapping[str, float]:
    """Measures the profiler's overhead. Choose kernels whose calls are longer than the 4 ms between samples."""
    plain, probed = program.build("default", "-g"), program.build("probed", "-g", "--pace-profile")
    calls, sampler = str(program.calls_for(plain, 0.1)), f"{shlex.quote(pace_command('pace'))} profile -- 2>/dev/null"
    commands = [f"./{plain} {calls}", f"{sampler} ./{plain} {calls}", f"{sampler} ./{probed} {calls}"]
    timers = [lambda c=c: min(map(float, program.output("sh", "-c", c).split())) for c in commands]
    alone, sampled, both = in_turns(timers, ROUNDS)
    return {"sampled / alone": sampled / alone, "with probes / alone": both / alone}


def main() -> None:
    experiments = {experiment.__name__: experiment for experiment in (offline, trials, online, shared, profile)}
    kernels = {kernel.name: kernel for kernel in (*SUITE, *fresh())}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("kernels", nargs="+", choices=kernels, metavar="KERNEL")
    parser.add_argument("--size", choices=SIZES, default="large")
    parser.add_argument("--budget", type=float, default=60, help="seconds of search; 0 only times the last plan")
    parser.add_argument("--trials", type=int, default=16, help="of each search of `trials`")
    parser.add_argument("--seconds", type=float, default=4, help="about how long a run of `shared` takes alone")
    parser.add_argument("--folder", type=Path, default=Path("build/tuning"))
    options = parser.parse_args()
    rows = []
    for name in options.kernels:
        rows.append(experiments[options.experiment](Program(kernels[name], options.size, options.folder), options))
        print(f"{name}: " + ", ".join(f"{what} {value:.3f}" for what, value in rows[-1].items()), flush=True)
    print("geometric means: " + ", ".join(f"{what} {geometric_mean(r[what] for r in rows):.3f}" for what in rows[0]))


if __name__ == "__main__":
    main()
