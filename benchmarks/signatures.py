"""`python -m benchmarks.signatures` shows how well few events classify unseen kernels, and rates the thread model."""

import argparse
import os
import sys
from collections import Counter
from functools import partial

from pace.learn.predict.signatures import HARDWARE, SIMULATED
from pace.learn.train import patterns, signatures
from pace.runtime.signatures import hardware
from pace.runtime.signatures.scaling import own_scaling
from pace.toolchain.native import find_native

_TARGET = 0.87


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", action="store_true", help="simulate the events even if there are counters")
    parser.add_argument("--no-threads", action="store_true", help="leave out the timings, which need an idle machine")
    arguments, compiler = parser.parse_args(), find_native(os.environ)
    source = HARDWARE if not arguments.simulated and hardware.is_available() else SIMULATED
    scaling = own_scaling(compiler)
    examples = patterns.collect(compiler, source, scaling.capacities, partial(print, file=sys.stderr))
    answers, offered = signatures.classify_unseen(examples, source), signatures.offered_events(examples, source)
    most = max(len(signatures.select_events(seen, offered)) for seen, _ in signatures.folds(examples))
    right = signatures.accuracy(answers)
    with_all = signatures.accuracy(signatures.classify_unseen(examples, source, reduces=False))
    kernels = len({one.kernel for one in examples})
    print(f"{len(examples)} runs of {kernels} kernels, each held out whole in one of {signatures.FOLDS} folds")
    print(f"{most} of {len(offered)} {source} events: {right:.1%} right; all events: {with_all:.1%}")
    for field in ("pattern", "level", "flags"):
        for value in dict.fromkeys(getattr(one, field) for one in examples):
            print(f"  {value:<24}{signatures.accuracy([a for a in answers if getattr(a[0], field) == value]):.1%}")
    mistakes = Counter(f"{one.pattern} as {answer}" for one, answer in answers if one.pattern != answer)
    print("Commonest mistakes:", ", ".join(f"{name} ({count})" for name, count in mistakes.most_common(4)))
    if not arguments.no_threads:
        print(*signatures.thread_lines(patterns.time_teams(compiler, examples, scaling.capacities), scaling), sep="\n")
    is_met = right >= _TARGET and 2 * most <= len(offered)
    print(f"The target of {_TARGET:.0%} with half of the events is {'met' if is_met else 'missed'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
