"""Judges what the programs of a batch print after pace-cc has built them.

Most agree with the build at -O0, which is the quickest to make. Any other build is made only when it is needed.
"""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from tests.fuzz.builds import Failure, without_trace
from tests.fuzz.features import UNSPECIFIED
from tests.fuzz.loops.program import LoopProgram
from tests.fuzz.printer import is_threaded, print_programs
from tests.fuzz.tree import REALS


class Line(NamedTuple):
    """What the harness printed for one call, or for the early end of a program."""

    values: str
    raised: frozenset[str]


def _lines(run):
    """By seed."""
    lines = defaultdict(list)
    for text in run.stdout.splitlines():
        values, _, raised = text.partition(" raised")
        lines[int(text.split()[0])].append(Line(values, frozenset(raised.split())))
    return lines


def traces(run):
    """What each program wrote to standard error, by seed."""
    _, *parts = re.split(r"(?m)^program (\d+)$", run.stderr)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


def _check_end(kind, run, seed):
    if ended := re.search(rf"(?m)^{seed} ended with .*", run.stdout):
        calls = len(_lines(run)[seed])
        raise Failure(kind, f"{without_trace(traces(run)[seed]).strip()}\nin call {calls}, {ended[0]}".lstrip())


def _differences(expected, found, calls):
    pairs = ((expected[at].values, found[at].values) for at in calls)
    return "\n".join(f"expected {wanted}\nfound    {got}" for wanted, got in pairs if wanted != got)


class _Judge:
    def __init__(self, programs, builds):
        self.programs, self.builds = programs, builds
        self.unoptimized_run, self.paced_run = builds.unoptimized(), builds.paced()
        self.unoptimized, self.paced = _lines(self.unoptimized_run), _lines(self.paced_run)

    @cached_property
    def native_run(self):
        """Holds only the programs that may need it."""
        wanted = [
            p for p in self.programs if p.features & UNSPECIFIED or self.paced[p.seed] != self.unoptimized[p.seed]
        ]
        (self.builds.folder / "native.c").write_text(print_programs(wanted))
        return self.builds.native("native.c")

    def native(self, seed):
        _check_end("native-run", self.native_run, seed)
        return _lines(self.native_run)[seed]

    @cached_property
    def serial(self):
        return _lines(self.builds.serial())

    @cached_property
    def native_serial(self):
        return _lines(self.builds.serial(optimized=True))

    @cached_property
    def paced_on_one_thread(self):
        return _lines(self.builds.on_one_thread("crash", "paced"))

    @cached_property
    def generated(self):
        return _lines(self.builds.generated("internal", "generated"))

    @cached_property
    def kernels_alone(self):
        return _lines(self.builds.kernels_alone())

    @cached_property
    def unfolded(self):
        return _lines(self.builds.unfolded())

    def is_raised_by_the_source(self, program, at, added, is_written):
        """gcc drops operations of the source. clang speculates in it, and differently once a call stands before it."""
        if not isinstance(program, LoopProgram):
            return False
        if "clang" in self.builds.setting.compiler:
            return not is_written and not added & self.kernels_alone[program.seed][at].raised
        return is_written and added <= self.unfolded[program.seed][at].raised

    @cached_property
    def sanitized_runs(self):
        return self.builds.exact(), self.builds.sanitized()

    def check(self, program):
        _check_end("native-run", self.unoptimized_run, program.seed)
        _check_end("crash", self.paced_run, program.seed)
        self.check_values(program)
        # Another compiler promises nothing about modes and exceptions.
        if not self.builds.setting.against:
            self.check_rounding(program)
            self.check_exceptions(program)
        if self.builds.wants_sanitizers:
            self.check_sanitized(program)

    def check_values(self, program):
        seed, calls = program.seed, _rounded_to_nearest(program)
        differences = _differences(self.unoptimized[seed], self.paced[seed], calls)
        # Native optimizers have faults of their own, so either build will do where C allows only one result.
        if program.features & UNSPECIFIED or (differences and not self.builds.setting.against):
            differences = _differences(self.native(seed), self.paced[seed], calls)
        if differences:
            raise Failure("mismatch", differences)

    def check_rounding(self, program):
        """Compilers fold constants as if rounding were to nearest, so a difference counts only if none can have."""
        seed, expected = program.seed, self.unoptimized[program.seed]
        for at in sorted(set(range(len(program.calls))) - set(_rounded_to_nearest(program))):
            if (
                (differences := _differences(expected, self.paced[seed], [at]))
                and not _differences(expected, self.native(seed), [at])
                and expected[at].values not in (line.values for line in self.generated[seed])
            ):
                raise Failure("mismatch", f"when rounding toward zero\n{differences}")

    def check_exceptions(self, program):
        """The native compiler may drop or add exceptions, so only what neither of its builds explains is wrong."""
        seed, has_team = program.seed, self.builds.flags.openmp and is_threaded(program)
        # Partial sums can overflow where the whole does not, on whichever thread adds them.
        if has_team and any(each.type in REALS for each in program.sums):
            return
        for at, (expected, found) in enumerate(zip(self.unoptimized[seed], self.paced[seed], strict=True)):
            added, lost = found.raised - expected.raised, expected.raised - found.raised
            # The caller sees the exceptions of its own share of a directive's loop, and PACE may give it another.
            # Under a dynamic schedule, the native build's share also changes from run to run.
            if added and has_team and (added := added - self.serial[seed][at].raised):
                added -= self.native_serial[seed][at].raised
            if added and (added := added - self.native(seed)[at].raised):
                is_written = any(added & line.raised for line in self.generated[seed][at : at + 1])
                kind = "exception" if is_written else "speculation"
                if not self.is_raised_by_the_source(program, at, added, is_written):
                    raise Failure(kind, f"{found.values}\ncall {at + 1} raised {', '.join(sorted(added))}")
            # An exception may vanish with a value that nothing uses, but then it does so on one thread too.
            if lost and self.builds.parallel and not has_team:
                alone = self.paced_on_one_thread[seed][at : at + 1]
                if alone and (lost := lost & alone[0].raised) and (lost := lost & self.native(seed)[at].raised):
                    raise Failure("lost-exception", f"{found.values}\ncall {at + 1} lost {', '.join(sorted(lost))}")

    def check_sanitized(self, program):
        exact, sanitized = self.sanitized_runs
        _check_end("native-run", exact, program.seed)
        _check_end("sanitizer", sanitized, program.seed)
        calls = [] if program.features & UNSPECIFIED else _rounded_to_nearest(program)
        if differences := _differences(_lines(exact)[program.seed], _lines(sanitized)[program.seed], calls):
            raise Failure("sanitizer", differences)


def _rounded_to_nearest(program):
    return [at for at, call in enumerate(program.calls) if call.mode != "toward zero"]


def compare(programs, builds):
    """Gives the failures by seed, and the run of pace-cc's build. Raises the `Failure` of the whole file."""
    judge, failures = _Judge(programs, builds), {}
    for program in programs:
        try:
            judge.check(program)
        except Failure as failure:
            failures[program.seed] = failure
    return failures, judge.paced_run


def compare_whole(builds):
    """For a program with a `main` of its own. Gives the run of pace-cc's build, or raises `Failure`."""
    expected, paced = builds.unoptimized().stdout, builds.paced()
    if paced.stdout != expected and (builds.setting.against or paced.stdout != builds.native().stdout):
        raise Failure("mismatch", f"expected {expected}found    {paced.stdout}")
    if builds.wants_sanitizers and (found := builds.sanitized().stdout) != expected:
        raise Failure("sanitizer", f"expected {expected}found    {found}")
    return paced
