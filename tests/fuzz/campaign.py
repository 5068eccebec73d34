"""Tries ranges of seeds, and keeps what fails."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.fuzz import plans
from tests.fuzz.generate import generate
from tests.fuzz.printer import OutOfScope, kernel_name, print_programs
from tests.fuzz.shrink import shrink
from tests.fuzz.trial import FLAG_SETS, Failure, Setting, trial

#: Programs in one file. Batches start at its multiples, and a batch has one set of flags, so a seed fixes its flags.
BATCH = 20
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


def flags_for(seed):
    return FLAG_SETS[seed // BATCH % len(FLAG_SETS)]


def _setting_for(seed, campaign):
    """Sanitizers move on by one batch in each round, so that they meet every set of flags."""
    period, batch = campaign.setting.sanitize, seed // BATCH
    return campaign.setting._replace(sanitize=int(period and batch % period == batch // period % period))


def _passed(seed, features, regions, trace):
    optimized = any(region["status"] == "optimized" for region in regions)
    reasons = tuple(region["reason"] for region in regions if region["status"] != "optimized")
    verbs = frozenset(transform.split()[0] for region in regions for transform in region["transforms"])
    return Result(seed, features, optimized, bool(re.search(r"(?m)^pace: .* fast$", trace)), reasons, verbs=verbs)


def _keep(folder, failure, target):
    target.mkdir(parents=True, exist_ok=True)
    for name in _KEPT_FILES:
        (target / name).unlink(missing_ok=True)
        if (folder / name).exists():
            shutil.copy(folder / name, target)
    (target / "failure.txt").write_text(f"{failure.kind}\n{failure.detail}\n")


def attempt(programs, campaign, keep_in=None):
    """Gives what passed or the failure. The files of a failure are copied to `keep_in`."""
    flags, setting = flags_for(programs[0].seed), _setting_for(programs[0].seed, campaign)
    with tempfile.TemporaryDirectory(prefix="pace-fuzz-") as name:
        folder = Path(name)
        (folder / "program.c").write_text(print_programs(programs))
        if not setting.against:
            (folder / "program.plan").write_text(
                plans.plan_for(programs, folder / "program.c", setting.compiler, flags)
            )
        try:
            return trial(folder, setting, flags, campaign.objects)
        except Failure as failure:
            if keep_in:
                _keep(folder, failure, keep_in)
            return failure


def _signature(failure):
    """Shrinking must not drift to another fault. Internal ones are told apart by the exception that they name."""
    names = re.findall(r"\w*(?:Error|Exception)\b", failure.detail) if failure.kind == "internal" else []
    return failure.kind, names[-1:]


def _shrink(program, failure, campaign, folder):
    def fails(candidate):
        try:
            outcome = attempt([candidate], campaign)
        except OutOfScope:
            return False
        return isinstance(outcome, Failure) and _signature(outcome) == _signature(failure)

    if campaign.shrink_attempts:
        attempt([shrink(program, fails, campaign.shrink_attempts)], campaign, folder / "shrunk")


def _check(programs, campaign):
    first, alone = programs[0], len(programs) == 1
    folder = campaign.failures / (f"{first.seed}" if alone else f"{first.seed}-to-{programs[-1].seed}")
    outcome = attempt(programs, campaign, folder if alone else None)
    if not isinstance(outcome, Failure):
        _, *parts = re.split(r"(?m)^program \d+$", outcome.trace)
        return [
            _passed(p.seed, p.features, [r for r in outcome.regions if r["function"] == kernel_name(p)], trace)
            for p, trace in zip(programs, parts, strict=True)
        ]
    if alone:
        _shrink(first, outcome, campaign, folder)
        return [Result(first.seed, first.features, failure=outcome.kind, detail=outcome.detail)]
    # The suspects go alone and the others together. Without suspects, all go alone.
    named = {int(seed) for seed in re.findall(r"kernel_(\d+)", outcome.detail)} | set(outcome.seeds)
    if outcome.kind == "crash":
        named = {int(seed) for seed in re.findall(r"(?m)^program (\d+)$", outcome.detail)[-1:]}
    suspects = [program for program in programs if program.seed in named] or programs
    groups = [*([program] for program in suspects), [program for program in programs if program not in suspects]]
    results = [result for group in groups if group for result in _check(group, campaign)]
    if not any(result.failure for result in results):
        attempt(programs, campaign, folder)
        results[0] = results[0]._replace(failure=outcome.kind, detail=f"only in {folder.name}: {outcome.detail}")
    return sorted(results, key=lambda result: result.seed)


def run_batch(seeds, campaign):
    return _check([generate(seed) for seed in seeds], campaign)


def run_csmith(seeds, campaign):
    return [_csmith(seed, campaign) for seed in seeds]


def _csmith(seed, campaign):
    with tempfile.TemporaryDirectory(prefix="pace-fuzz-") as name:
        folder = Path(name)
        # Volatile objects would keep nearly every nest from being modelled.
        options = ["--max-funcs", "4", "--no-packed-struct", *["--no-volatiles"] * (seed % 4 != 0)]
        subprocess.run(["csmith", "--seed", str(seed), *options, "-o", "program.c"], cwd=folder, check=True)
        flags = (*FLAG_SETS[seed % 2], f"-I{CSMITH_HEADERS}")
        try:
            passed = trial(folder, _setting_for(seed, campaign), flags, native_seconds=CSMITH_SECONDS)
        except Failure as failure:
            if failure.kind == "native-slow":
                return Result(seed, failure="skipped")
            _keep(folder, failure, campaign.failures / f"csmith-{seed}")
            return Result(seed, failure=failure.kind, detail=failure.detail)
    return _passed(seed, frozenset(), passed.regions, passed.trace)
