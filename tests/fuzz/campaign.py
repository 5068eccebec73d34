"""Tries ranges of seeds, and keeps what fails."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.fuzz import plans
from tests.fuzz.builds import Builds, Failure, Setting
from tests.fuzz.compare import compare, compare_whole, traces
from tests.fuzz.flags import BATCH, FLAG_SETS, Flags, flags_for
from tests.fuzz.generate import generate
from tests.fuzz.printer import OutOfScope, kernel_name, print_programs
from tests.fuzz.shrink import shrink

CSMITH_HEADERS = Path("/usr/include/csmith")
#: Csmith does not promise that a program ends. Those that take longer than this natively are left out.
CSMITH_SECONDS = 2
_KEPT_FILES = ("program.c", "program.plan", "emitted.c", "report.json", "commands.txt")


class Campaign(NamedTuple):
    setting: Setting
    #: From `build_harness`.
    objects: tuple[Path, Path]
    #: Gets a folder for each failure.
    failures: Path
    shrink_attempts: int = 0
    #: Features to leave out.
    without: frozenset[str] = frozenset()
    #: Makes a program from a seed and those features.
    generate: Callable = generate


class Result(NamedTuple):
    """What became of one seed."""

    seed: int
    features: frozenset[str] = frozenset()
    optimized: bool = False
    fast: bool = False
    #: Why nests were kept.
    reasons: tuple[str, ...] = ()
    #: The kind of failure, or "skipped", and the first lines about it.
    failure: str = ""
    detail: str = ""
    #: The kinds of directive in its optimized nests.
    verbs: frozenset[str] = frozenset()


def batches(seeds):
    first = seeds.start - seeds.start % BATCH
    return [range(max(at, seeds.start), min(at + BATCH, seeds.stop)) for at in range(first, seeds.stop, BATCH)]


def _setting_for(seed, campaign):
    """Sanitizers move on by one batch in each round, so that they meet every set of flags."""
    period, batch = campaign.setting.sanitize, seed // BATCH
    return campaign.setting._replace(sanitize=int(period and batch % period == batch // period % period))


def _passed(seed, features, regions, trace):
    optimized = any(region["status"] == "optimized" for region in regions)
    reasons = tuple(region["reason"] for region in regions if region["status"] != "optimized")
    verbs = frozenset(transform.split()[0] for region in regions for transform in region["transforms"])
    return Result(seed, features, optimized, bool(re.search(r"(?m)^pace: .* fast$", trace)), reasons, verbs=verbs)


def _keep(folder, failures, target):
    target.mkdir(parents=True, exist_ok=True)
    for name in _KEPT_FILES:
        (target / name).unlink(missing_ok=True)
        if (folder / name).exists():
            shutil.copy(folder / name, target)
    (target / "failure.txt").write_text("".join(f"{each.kind}\n{each.detail}\n" for each in failures))


def attempt(programs, campaign, keep_in=None):
    """Gives the result of each program, or raises the `Failure` of the whole file.

    If anything fails, the files are copied to `keep_in`.
    """
    flags, setting = flags_for(programs[0].seed), _setting_for(programs[0].seed, campaign)
    with tempfile.TemporaryDirectory(prefix="pace-fuzz-") as name:
        folder = Path(name)
        (folder / "program.c").write_text(print_programs(programs))
        if not setting.against:
            (folder / "program.plan").write_text(
                plans.plan_for(programs, folder / "program.c", setting.compiler, flags)
            )
        builds = Builds(folder, setting, flags, campaign.objects)
        try:
            failures, run = compare(programs, builds)
        except Failure as failure:
            if keep_in:
                _keep(folder, [failure], keep_in)
            raise
        if keep_in and failures:
            _keep(folder, failures.values(), keep_in)
    trace = traces(run)
    return [
        _failed(p, failures[p.seed])
        if p.seed in failures
        else _passed(p.seed, p.features, [r for r in builds.regions if r["function"] == kernel_name(p)], trace[p.seed])
        for p in programs
    ]


def _failed(program, failure):
    return Result(program.seed, program.features, failure=failure.kind, detail=failure.detail)


def _alone(program, campaign, keep_in=None):
    try:
        return attempt([program], campaign, keep_in)[0]
    except Failure as failure:
        return _failed(program, failure)


def _signature(result):
    """Shrinking must not drift to another fault. Internal ones are told apart by the exception that they name."""
    names = re.findall(r"\w*(?:Error|Exception)\b", result.detail) if result.failure == "internal" else []
    return result.failure, names[-1:]


def _check_alone(program, campaign):
    def fails(candidate):
        try:
            return _signature(_alone(candidate, campaign)) == _signature(result)
        except OutOfScope:
            return False

    folder = campaign.failures / str(program.seed)
    result = _alone(program, campaign, folder)
    if result.failure and campaign.shrink_attempts:
        _alone(shrink(program, fails, campaign.shrink_attempts), campaign, folder / "shrunk")
    return result


def _named_in(errors, programs):
    """The seeds of the programs that error messages point at, by function or by line."""
    lines = print_programs(programs).splitlines()
    rests = ("\n".join(lines[int(line) - 1 :]) for line in re.findall(r"program\.c:(\d+):\d+: error", errors))
    # Each program ends with the numbers for its calls.
    by_line = [seed for rest in rests for seed in re.findall(r"numbers_(\d+)", rest)[:1]]
    return {int(seed) for seed in re.findall(r"kernel_(\d+)", errors) + by_line}


def _check(programs, campaign):
    if len(programs) == 1:
        return [_check_alone(programs[0], campaign)]
    folder = campaign.failures / f"{programs[0].seed}-to-{programs[-1].seed}"
    try:
        together = attempt(programs, campaign, folder)
    except Failure as failure:
        # The suspects go alone and the others together. Without suspects, all go alone.
        named = _named_in(failure.detail, programs)
        suspects = [program for program in programs if program.seed in named] or programs
        groups = [*([program] for program in suspects), [program for program in programs if program not in suspects]]
        results = sorted(result for group in groups if group for result in _check(group, campaign))
        is_explained = any(result.failure for result in results)
        unexplained = [] if is_explained else [_failed(programs[0], failure)]
    else:
        pairs = zip(programs, together, strict=True)
        results = [_check_alone(program, campaign) if result.failure else result for program, result in pairs]
        unexplained = [
            first for first, again in zip(together, results, strict=True) if first.failure and not again.failure
        ]
    if not unexplained:
        shutil.rmtree(folder, ignore_errors=True)
    marked = {each.seed: each._replace(detail=f"{each.detail}\nonly in {folder.name}") for each in unexplained}
    return [marked.get(result.seed, result) for result in results]


def run_batch(seeds, campaign):
    return _check([campaign.generate(seed, campaign.without) for seed in seeds], campaign)


def run_csmith(seeds, campaign):
    return [_csmith(seed, campaign) for seed in seeds]


def _csmith(seed, campaign):
    with tempfile.TemporaryDirectory(prefix="pace-fuzz-") as name:
        folder = Path(name)
        # Volatile objects would keep nearly every nest from being modelled.
        options = ["--max-funcs", "4", "--no-packed-struct", *["--no-volatiles"] * (seed % 4 != 0)]
        subprocess.run(["csmith", "--seed", str(seed), *options, "-o", "program.c"], cwd=folder, check=True)
        flags = Flags((*FLAG_SETS[seed % 2].native, f"-I{CSMITH_HEADERS}"))
        builds = Builds(folder, _setting_for(seed, campaign), flags, seconds=CSMITH_SECONDS)
        try:
            run = compare_whole(builds)
        except Failure as failure:
            if failure.kind == "native-slow":
                return Result(seed, failure="skipped")
            _keep(folder, [failure], campaign.failures / f"csmith-{seed}")
            return Result(seed, failure=failure.kind, detail=failure.detail)
    return _passed(seed, frozenset(), builds.regions, run.stderr)
