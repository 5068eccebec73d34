"""An experiment builds every option that a model could choose for one kernel, and times each at every size."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Sequence
from math import inf
from random import Random
from typing import Any, NamedTuple

from pace.learn.corpus.kernel import Kernel, Problem
from pace.learn.corpus.workspace import DRIVER, driver_macros, load_driver
from pace.learn.predict.domain import platform_of
from pace.learn.predict.features import FeatureExtractor
from pace.learn.train import sizing
from pace.learn.train.compiler import Compiler, GeneratedCode
from pace.learn.train.errors import UnsuitableKernel
from pace.learn.train.measurements import (
    LEVELS,
    NATIVE,
    ORIGINAL,
    SCHEDULE,
    SIZES,
    THREADS,
    Measurements,
    Option,
    Samples,
    Trial,
)
from pace.learn.train.timing import drift_corrected, miscompiled, time_interleaved
from pace.machine.derive import derive_machine
from pace.machine.queried import queried_description
from pace.pao.cost.baseline import baseline_cost
from pace.pao.cost.estimate import Estimator
from pace.pao.cost.extents import Extents
from pace.pao.cost.profitability import BreakEvenSizes, ProfitabilityCheck, is_profitable, thread_limits
from pace.pao.model.polyhedral import Model
from pace.pao.search.candidate import Candidate, Effort
from pace.pao.search.explore import Search
from pace.pao.search.follow import reason_against
from pace.pao.search.threads import team_sizes, with_threads
from pace.pao.search.variants import NATIVES, Variant, other_sizes, schedules
from pace.pao.transforms import apply
from pace.pao.versions import Comparison, scheduled
from pace.plan.model import Directive
from pace.runtime.measure.timing_lock import exclusive_lock, shared_lock
from pace.runtime.tune.choice import Choice, plan_of
from pace.support.isolate import Fault
from pace.tao.isa import default_name, narrower_unit, vector_unit
from pace.toolchain import steps
from pace.toolchain.command import Command
from pace.toolchain.processes import StepFailed, run_step

#: A problem shrinks until its best option takes no longer than this, and an option that would take this is left out.
_LONGEST_BEST, _LONGEST = 0.05, 0.25
#: The options are timed for this many seconds at each of `LEVELS`.
_SECONDS = dict(zip(LEVELS, (0.06, 0.06, 0.1, 0.4, 0.9, 1.8), strict=True))
#: A runner-up that comes this close to the first schedule gets other sizes and flags too.
_CLOSE = 1.03


class BuildConfig(NamedTuple):
    """A build configuration is a native compiler with its flags."""

    native: tuple[str, ...]
    flags: tuple[str, ...]
    #: This asks for the code of a user who never ran `pace-characterize`.
    is_unmeasured: bool = False


def experiment(compiler: Compiler, name: str, kernel: Kernel, config: BuildConfig, folder: str) -> Measurements:
    """Times a kernel's options, with scratch files in `folder`.

    It may raise `UnsuitableKernel`, `Declined`, `StepFailed` or `Fault`.
    """
    with shared_lock():
        state = _Experiment(compiler, kernel, config, folder)
    state.add_schedules()
    with exclusive_lock():
        problems, seconds = state.pilot()
    state.add_variants(seconds)
    with exclusive_lock():
        samples = state.time_all(problems)
    trials = tuple(state.trial(level, problems[level], *samples[level]) for level in problems)
    platform, flags = platform_of(state.file.target, state.file.machine, state.unit.name), " ".join(config.flags)
    return Measurements(name, kernel.family, "", platform, flags, state.usual, tuple(state.options), trials)


class _Experiment:
    """This is the state of one experiment. `options`, `variants`, `functions` and `checks` share their indices."""

    def __init__(self, compiler: Compiler, kernel: Kernel, config: BuildConfig, folder: str) -> None:
        self.kernel, self.folder, source = kernel, folder, os.path.join(folder, "kernel.c")
        with open(source, "w", encoding="utf-8") as stream:
            stream.write(kernel.source)
        self.command = Command(list(config.native), [*config.flags, "-fPIC", "-c", source])
        machine = derive_machine(queried_description()) if config.is_unmeasured else None
        self.file = file = compiler.read(self.command, machine)
        nests = file.outermost_nests("kernel")
        if len(nests) != 1 or not nests[0]:
            raise UnsuitableKernel("it is not one nest")
        self.model = Model(nests[0], file.target)
        self.unit = vector_unit(default_name(file.target, file.machine), file.target, file.machine)
        sizing.parameters_at(self.model.nest, sizing.arguments_of(kernel, kernel.problem(*kernel.sizes[0])))
        self.search = Search(self.model, Estimator(self.model, self.unit))
        self.best = self.search.best(Candidate(self.model.source, 0), Effort.FULL)
        self.options, self.variants = list[Option](), list[Variant]()
        self.functions, self.checks = dict[int, Any](), list[ProfitabilityCheck]()
        self.usual = 0
        driver = os.path.join(folder, "driver.so")
        flags = ["-O2", "-fPIC", "-shared", *driver_macros(kernel)]
        run_step("building the timer", [*self.command.native, *flags, str(DRIVER), "-o", driver])
        self.drive = load_driver(driver)

    def add_schedules(self) -> None:
        """Adds the original nest and each schedule that the search offers."""
        self.add(ORIGINAL, 0, None)
        with shared_lock():
            found = schedules(self.search, self.best, narrower_unit(self.unit))
        for variant in found:
            self.add(SCHEDULE, 1, variant)
        if len(self.options) < 2:
            raise UnsuitableKernel("the search finds nothing to do")
        is_best = self.variants[1] == (self.unit, self.best.directives)
        self.usual = int(
            is_best and is_profitable(baseline_cost(self.model, self.unit), self.search.estimate(self.best))
        )

    def add_variants(self, seconds: dict[int, float]) -> None:
        """Adds other tile sizes, native flags and thread counts for the schedules that did best in the pilot."""
        runner_up = min(seconds.keys() - {0, 1}, key=seconds.__getitem__, default=0)
        for base in [1, runner_up] if runner_up and seconds[runner_up] < _CLOSE * seconds[1] else [1]:
            for variant in other_sizes(self.model, self.variants[base]):
                self.add(SIZES, base, variant)
            for native in NATIVES if self.file.target.compiler == "gcc" else ():
                self.add(NATIVE, base, self.variants[base], native=native)
        first = self.variants[1]
        with shared_lock():
            shared = with_threads(self.search, Candidate(self.model.source, 0).then(*first.directives)).directives
        for count in team_sizes(self.file.machine) if shared != first.directives else ():
            self.add(THREADS, 1, first._replace(directives=shared), threads=count)

    def add(self, kind: str, base: int, variant: Variant | None, native: str = "auto", threads: int = 1) -> None:
        """Builds and adds an option, unless it is not legal or cannot be built."""
        unit, directives = variant = variant or Variant(self.unit, ())
        option = Option(kind, base, tuple(map(str, directives)), {}, native, threads)
        option = option if unit == self.unit else option._replace(isa=unit.name)
        with shared_lock():
            if directives and reason_against(self.model, directives, unit, threads > 1):
                return
            extractor = FeatureExtractor(self.model, unit)
            if not (guessed := extractor.features(directives or None)) or not (library := self.build(option)):
                return
            self.functions[len(self.options)] = ctypes.CDLL(library).kernel
            self.options.append(option._replace(guessed=guessed))
            self.variants.append(variant)
            self.checks.append(self.analytical_check(extractor, directives) if directives else ProfitabilityCheck())

    def analytical_check(self, extractor: FeatureExtractor, directives: Sequence[Directive]) -> ProfitabilityCheck:
        tree = apply(self.model.source, directives)
        cycles, extents = extractor.estimator.estimate(tree).cycles, Extents(self.model)
        selection = Comparison(
            extents, scheduled(self.model, "default", Variant(extractor.unit, tuple(directives)))
        ).select(())
        teams = thread_limits(extents, tree, extractor.unit.machine, cycles, BreakEvenSizes())
        return ProfitabilityCheck(extents.shapes(selection.original), teams)

    def build(self, option: Option) -> str:
        """Returns the path of a shared library with the option's code, or "" if it cannot be built."""
        text, extra = GeneratedCode(self.file.text)
        if option.directives:
            choice = Choice((), option.directives).setting(native=option.native, threads=option.threads, isa=option.isa)
            plan = plan_of({(self.file.name, self.model.nest.name): choice})
            try:
                optimized = self.file.compile(plan, parallel=option.threads > 1)
            except Fault as fault:
                raise Fault(f"{fault}, under {'; '.join(option.directives)}") from None
            if optimized is None:
                return ""
            text, extra = optimized
        stem = os.path.join(self.folder, str(len(self.options)))
        with open(f"{stem}.i", "w", encoding="latin-1") as stream:
            stream.write(text)
        try:
            run_step("compiling", steps.compile_text(self.command, extra, f"{stem}.i", f"{stem}.o"))
            run_step("linking", [*self.command.native, *extra, "-shared", f"{stem}.o", "-o", f"{stem}.so", "-lm"])
        except StepFailed:
            if option.directives:
                return ""  # The compiler may have no OpenMP, or crash under one of its own options.
            raise
        return f"{stem}.so"

    def pilot(self) -> tuple[dict[str, Problem], dict[int, float]]:
        """Returns a problem for each level that is quick enough, and the schedules' seconds on one of the larger."""
        problems, most_work, size = dict[str, Problem](), inf, 0.0
        for level, aim in sizing.footprints(self.file.machine, Random(self.kernel.name)).items():
            problem = sizing.problem_within(self.kernel, aim, most_work)
            if sizing.data_bytes(problem) > 1.5 * size:
                problems[level], size = problem, sizing.data_bytes(problem)
                taken = min(t for _, t in time_interleaved(problem, self.drive, self.some([1]), 0))
                most_work = _LONGEST_BEST / taken * sizing.work(problem)
        middle = problems.get("last") or [*problems.values()][-1]
        return problems, drift_corrected(
            time_interleaved(middle, self.drive, self.some(range(1, len(self.options))), 0.15)
        )

    def some(self, indices: Iterable[int]) -> dict[int, Any]:
        return {index: self.functions[index] for index in indices}

    def time_all(self, problems: dict[str, Problem]) -> dict[str, tuple[Samples, Samples]]:
        """Times the options at each level. Those with threads run separately, since idle threads spin for a while."""
        teams = [index for index, option in enumerate(self.options) if option.kind == THREADS]
        running, found = [index for index in self.functions if index not in teams], {}
        rates: dict[int, float] = {}
        for level, problem in problems.items():
            if level in LEVELS[:4] and (wrong := miscompiled(problem, self.drive, self.functions)):
                raise Fault(f"the results differ under {'; '.join(self.options[wrong[0]].directives)}")
            bound = max(_LONGEST / sizing.work(problem), 3 * min(rates.values(), default=0))
            running = [index for index in running if rates.get(index, 0) < bound or index == 1]
            samples = time_interleaved(problem, self.drive, self.some(running), _SECONDS[level], keep=[1])
            rates = {index: taken / sizing.work(problem) for index, taken in drift_corrected(samples).items()}
            both, seconds = self.some([1, *teams]), _SECONDS[level] / 12
            found[level] = (
                samples,
                time_interleaved(problem, self.drive, both, seconds, keep=list(both)) if teams else [],
            )
        return found

    def trial(self, level: str, problem: Problem, samples: Samples, team_samples: Samples) -> Trial:
        arguments = sizing.arguments_of(self.kernel, problem)
        with shared_lock():
            model = self.model.at(sizing.parameters_at(self.model.nest, arguments))
            extractors = {unit: FeatureExtractor(model, unit) for unit in {variant.unit for variant in self.variants}}
            features = {one: extractors[one.unit].features(one.directives or None) for one in set(self.variants)}
        admitted = [
            t.admits(model.nest.size_estimates, o.threads) for t, o in zip(self.checks, self.options, strict=True)
        ]
        return Trial(level, arguments, samples, team_samples, [features[one] for one in self.variants], admitted)
