"""Compares pace-cc with the native compiler, bit for bit, on generated programs."""

import argparse
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.tools import find_compiler, pace_command
from tests.fuzz.builds import Setting, build_harness
from tests.fuzz.campaign import CSMITH_HEADERS, Campaign, batches, run_batch, run_csmith
from tests.fuzz.features import FEATURES, UNSPECIFIED
from tests.fuzz.generate import generate
from tests.fuzz.loops import generate as loops
from tests.fuzz.printer import print_programs

_FEATURES = FEATURES | loops.FEATURES


def _seeds(text):
    match = re.fullmatch(r"(\d{1,15})(?::(\d{1,15}))?", text)
    seeds = range(int(match[1]), int(match[2] or int(match[1]) + 1)) if match else None
    if not seeds:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a seed nor A:B with A below B")
    return seeds


def _compiler(name):
    if found := find_compiler(name):
        return found
    raise argparse.ArgumentTypeError(f"{name} is not installed")


def _features(text):
    names = frozenset(text.split(","))
    if unknown := sorted(names - _FEATURES.keys()):
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(_FEATURES)}")
    return names


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    add("--seeds", type=_seeds, default="0:100", metavar="A:B", help="from A up to but not including B, or one seed")
    add("--compiler", type=_compiler, default="gcc", help="the native compiler (default: gcc)")
    add("--jobs", type=int, default=1)
    add("--sanitize", type=int, nargs="?", const=1, default=0, metavar="N", help="use ASan and UBSan in 1 of N batches")
    add("--csmith", action="store_true", help="take the programs from Csmith")
    add("--loops", action="store_true", help="generate loops that depend on data, in place of affine nests")
    add("--pace-flags", type=shlex.split, default="", help="further flags for pace-cc; name files by their full paths")
    add("--pace-cc", default=pace_command("pace-cc"), metavar="COMMAND", help="test this pace-cc (default: our own)")
    add("--without", type=_features, default=frozenset(), metavar="FEATURE,...", help="leave these features out")
    add("--against", type=_compiler, metavar="COMPILER", help="test the generator: use this in place of pace-cc")
    add("--failures", type=Path, default=Path("build/fuzz"), metavar="FOLDER", help="default: build/fuzz")
    add("--shrink", type=int, default=60, metavar="ATTEMPTS", help="for each failure (default: 60)")
    add("--verbose", action="store_true", help="count by feature, and give the commonest reasons for keeping a nest")
    add("--print", action="store_true", help="print the programs and stop")
    return parser


def _summarize(results, verbose):
    kinds = Counter(result.failure for result in results if result.failure)
    if verbose:
        for feature in _FEATURES:
            if having := [result for result in results if feature in result.features]:
                print(f"{feature:20}{sum(result.fast for result in having):6} fast of {len(having)}")
        for verb, count in Counter(verb for result in results if result.fast for verb in result.verbs).most_common():
            print(f"{count:6} fast with {verb}")
        reasons = Counter(re.sub(r"\d+", "N", reason) for result in results for reason in result.reasons)
        for reason, count in reasons.most_common(20):
            print(f"{count:6} kept: {reason}")
    counts = [f"{len(results)} programs", f"{sum(result.optimized for result in results)} optimized"]
    counts += [f"{sum(result.fast for result in results)} ran the fast path", f"{kinds.pop('skipped', 0)} skipped"]
    counts += [f"{kinds.total()} failed", *(f"{count} {kind}" for kind, count in kinds.items())]
    print(", ".join(counts))
    return kinds.total()


def main():
    parser = _parser()
    options = parser.parse_args()
    without = options.without | UNSPECIFIED if options.against else options.without
    make = loops.generate if options.loops else generate
    if options.print:
        print(print_programs([make(seed, without) for seed in options.seeds]))
        return 0
    if options.jobs < 1 or options.sanitize < 0:
        parser.error("--jobs must be at least 1, and --sanitize at least 0")
    if options.csmith and not (shutil.which("csmith") and CSMITH_HEADERS.is_dir()):
        parser.error(f"--csmith needs the csmith command, and its headers in {CSMITH_HEADERS}")
    pace_cc = shutil.which(options.pace_cc)
    if not (options.against or pace_cc):
        parser.error(f"{options.pace_cc} is not installed")
    pace_cc = os.path.abspath(pace_cc or options.pace_cc)
    setting = Setting(options.compiler, options.sanitize, options.against or "", tuple(options.pace_flags), pace_cc)
    start, results = time.monotonic(), []
    with tempfile.TemporaryDirectory(prefix="pace-fuzz-") as folder, ProcessPoolExecutor(options.jobs) as pool:
        objects = build_harness(setting, Path(folder))
        campaign = Campaign(setting, objects, options.failures, options.shrink, without, make)
        work = partial(run_csmith if options.csmith else run_batch, campaign=campaign)
        for batch in pool.map(work, batches(options.seeds)):
            results += batch
            for result in batch:
                if result.failure not in ("", "skipped"):
                    last = result.detail.strip().rpartition("\n")[2]
                    print(f"seed {result.seed}: {result.failure}: {last[:200]}", flush=True)
            if sys.stderr.isatty():
                print(f"{len(results)} of {len(options.seeds)}", end="\r", file=sys.stderr)
    failed = _summarize(results, options.verbose)
    took = f"Took {time.monotonic() - start:.0f} s, and {sum(os.times()[:4]):.0f} s of CPU time."
    print(took + f" The failures are in {options.failures}." * bool(failed))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
