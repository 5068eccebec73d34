"""This module decides which microbenchmarks run, in what order, and for how long.

Nothing here asks the system about its caches. Experiments take turns in rounds, so that each is sampled over the whole
run and a burst of other load spoils none of them.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pace.characterize import analysis
from pace.characterize.builder import BenchmarkBuilder, BenchmarkError, instructions_per_addition, run
from pace.characterize.samples import Samples
from pace.characterize.steps import Step
from pace.machine.description import VECTOR_BYTES
from pace.support.records import Frozen, field

KIB, MIB = 1 << 10, 1 << 20
#: These flags are tried in turn for each instruction set. A few virtual machines offer AVX2 without FMA.
ISA_FLAGS = {
    "avx512": [["-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mfma"]],
    "avx2": [["-mavx2", "-mfma"], ["-mavx2"]],
    "sse2": [["-msse2"]],
}
#: The rings of pointers are laid out with this line size if the real one could not be measured.
ASSUMED_LINE_BYTES = 64
#: Other programs can blur the line size, so it is measured up to this many times.
LINE_SIZE_ATTEMPTS = 5
#: Footprints up to here are cheap to time, and gain most from trying many mappings to physical pages.
SMALL_FOOTPRINT_BYTES = 4 * MIB

#: This callback takes the fraction of the run that is done, and the current activity.
Progress = Callable[[float, str], None]


class Effort(NamedTuple):
    """These are the limits on a run's time and on the bytes that an experiment touches."""

    seconds: float
    largest_footprint: int


QUICK = Effort(13, 256 * MIB)
FULL = Effort(58, 512 * MIB)


class Host(NamedTuple):
    """These are the facts that the experiments take from the operating system."""

    page_bytes: int
    cores: int
    vector_isas: Sequence[str]
    memory_bytes: int


class Experiment(NamedTuple):
    """An experiment is a microbenchmark with its arguments. The program is None if it did not build."""

    name: str
    program: Path | None
    #: SEED among them stands for a new number each time.
    arguments: Sequence[object] = ()


SEED = object()


class Sampler(Frozen, frozen=True, dict=True):
    """A sampler runs experiments within the time limit, and collects their samples and failures."""

    builder: BenchmarkBuilder
    effort: Effort
    progress: Progress
    samples: Samples = field(default_factory=Samples)
    began: float = field(default_factory=time.monotonic)
    seeds: Iterator[int] = field(default_factory=itertools.count)

    def announce(self, activity: str) -> None:
        self.progress(min(1, (time.monotonic() - self.began) / self.effort.seconds), activity)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Records a `BenchmarkError` as the failure of this experiment, so that the others go on."""
        try:
            yield
        except BenchmarkError as error:
            self.samples.failures[name] = str(error)

    def build(self, name: str, flags: Sequence[str] = ()) -> Path | None:
        with self.attempt(name):
            return self.builder.build(name, flags)
        return None

    def repeat(self, activity: str, share: float, experiments: Sequence[Experiment]) -> None:
        """Runs the experiments in turn, each at least once, until `share` of the time is spent."""
        deadline = time.monotonic() + share * self.effort.seconds
        for turn, (name, program, arguments) in enumerate(itertools.cycle(experiments)):
            working = [e for e in experiments if e.program and e.name not in self.samples.failures]
            if not working or (turn >= len(experiments) and time.monotonic() > deadline):
                return
            if program and name not in self.samples.failures:
                self.announce(activity)
                with self.attempt(name):
                    self.samples.record(name, run(program, *(next(self.seeds) if a is SEED else a for a in arguments)))


def measure(builder: BenchmarkBuilder, host: Host, effort: Effort, progress: Progress) -> Samples:
    """Runs all experiments. Raises `BenchmarkError` if the compiler cannot build a program that runs here."""
    sampler = Sampler(builder, effort, progress)
    sampler.announce("building")
    geometry = builder.build("geometry")
    run(geometry, "ways", 0, host.page_bytes, 0, 1)
    arithmetic, flags = _build_arithmetic(sampler, host)
    capacity = sampler.build("capacity")
    others = [
        *arithmetic,
        Experiment("page", geometry, ["page", SEED, host.page_bytes, 0, *_doublings(512, 128 * KIB)]),
    ]
    if host.cores > 1:
        others.append(Experiment("openmp", sampler.build("openmp", ["-fopenmp"]), [host.cores]))

    others += _probe_sets(sampler, geometry, host.page_bytes)
    line = analysis.line_bytes(sampler.samples) or ASSUMED_LINE_BYTES
    largest = min(effort.largest_footprint, host.memory_bytes // 4)
    pages = _grid(8, min(12288, largest // host.page_bytes))
    others += [Experiment(name, geometry, [name, SEED, host.page_bytes, line, *pages]) for name in ("sparse", "dense")]
    small, whole = (
        Experiment("capacity", capacity, [SEED, 1, host.page_bytes, line, *_grid(4 * KIB, top)])
        for top in (min(SMALL_FOOTPRINT_BYTES, largest), largest)
    )
    sampler.repeat("caches and arithmetic", 0.7, [whole, *(e for other in others for e in (small, small, other))])

    vector_flags = flags.get(analysis.fastest_isa(sampler.samples) or "", [])
    _measure_live_values(sampler, vector_flags)
    if levels := analysis.memory_levels(sampler.samples):
        # Every thread has a footprint of its own.
        each = min(largest, min(4 * largest, host.memory_bytes // 4) // host.cores) // KIB * KIB
        experiments = _bandwidth_experiments(
            sampler.build("bandwidth", vector_flags), levels, host.cores, largest, each
        )
        if host.cores > 1 and (footprints := _grid(levels[-2].last // 32, min(2 * levels[-2].last, each))):
            experiments.append(Experiment("loaded", capacity, [SEED, host.cores, host.page_bytes, line, *footprints]))
        sampler.repeat("bandwidth and sharing", 0.12, experiments)
    return sampler.samples


def _build_arithmetic(sampler: Sampler, host: Host) -> tuple[list[Experiment], dict[str, list[str]]]:
    """Returns an experiment and flags for each instruction set that builds and runs. The widest also times scalars."""
    experiments: list[Experiment] = []
    working = {}
    for isa in reversed(host.vector_isas or [""]):
        name = f"arithmetic {isa}"
        for choice in ISA_FLAGS.get(isa, [[]]):
            sampler.announce("building")
            flags = [*choice, f"-DVECTOR_BYTES={VECTOR_BYTES[isa]}", "-ffp-contract=fast"]
            with sampler.attempt(name):
                program = sampler.builder.build("arithmetic", flags + ["-DVECTORS_ONLY"] * bool(experiments), isa)
                sampler.samples.record(name, run(program))
                sampler.samples.failures.pop(name, None)
                experiments.append(Experiment(name, program))
                working[isa] = flags
                break
    return experiments, working


def _probe_sets(sampler: Sampler, geometry: Path, page: int) -> list[Experiment]:
    """Measures the associativity and the line size, which other experiments need, and returns their experiments."""
    conflicts = Experiment("ways", geometry, ["ways", SEED, page, 0, *range(1, 41)])
    experiments = [conflicts]
    for _ in range(LINE_SIZE_ATTEMPTS):
        sampler.repeat("line size", 0.02, [conflicts])
        if ways := analysis.l1_ways(sampler.samples):
            # Half as many again overfill a set, and half of those leave room to spare.
            shift = Experiment("line", geometry, ["line", SEED, page, ways + (ways + 1) // 2, *_doublings(8, 512)])
            sampler.repeat("line size", 0.01, [shift])
            experiments = [conflicts, shift]
            if analysis.line_bytes(sampler.samples):
                break
    return experiments


def _measure_live_values(sampler: Sampler, flags: Sequence[str]) -> None:
    for kind in ("integer", "floating", "vector"):
        sampler.announce("live values")
        with sampler.attempt(f"live {kind}"):
            curve = instructions_per_addition(sampler.builder.assembly("live_values", [*flags, f"-D{kind.upper()}"]))
            sampler.samples.record(f"live {kind}", ((str(count), cost) for count, cost in curve.items()))


def _bandwidth_experiments(
    program: Path | None, levels: list[Step], cores: int, largest: int, each: int
) -> list[Experiment]:
    caches = analysis.bandwidth_footprints(levels)
    # A stream keeps more of a shared cache than a chain does, so memory is read from far beyond the last one.
    beyond = max(128 * MIB, 8 * levels[-2].last)
    experiments = [Experiment("bandwidth", program, [1, *caches, min(beyond, largest) // KIB * KIB])]
    if cores > 1:
        footprints = [size for size in caches if size < each] + [min(beyond, each)]
        experiments.append(Experiment("team bandwidth", program, [cores, *footprints]))
    return experiments


def _doublings(low: int, high: int) -> list[int]:
    return [1 << power for power in range(high.bit_length()) if 1 << power >= low]


def _grid(low: int, high: int) -> list[int]:
    """Returns sizes that real caches have: four to an octave, and fewer where each takes long to time."""
    sizes: list[int] = []
    for octave in _doublings(4, high):
        parts = 4 if octave < 16 * MIB else 2 if octave < 128 * MIB else 1
        sizes += range(octave, 2 * octave, octave // parts)
    return [size for size in sizes if low <= size <= high]
