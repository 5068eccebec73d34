"""`pace run [options] -- COMMAND [arguments]` becomes the program, as a job that shares the cores with others."""

import argparse
from math import isfinite

from pace.runtime.share import weights
from pace.runtime.share.launch import become
from pace.support.errors import UsageError

_MOST_PRIORITY = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [arguments]"
    add = parser.add_argument
    add("--priority", type=int, default=0, metavar="N", help="from -10 to 10; each step gives four times the weight")
    add(
        "--objective",
        type=_objective,
        default="throughput",
        metavar="NAME[=WEIGHT],...",
        help="throughput (default), latency or energy, or a mix such as throughput=2,energy=1",
    )
    add("--weights", choices=("fixed", "learned"), help="how the objective guides (default: learned if energy counts)")
    add("--dynamic", action="store_true", help="let any team shrink, although that may change the program's results")
    add("--profile", metavar="FILE", help="start from what `pace profile --signatures --json FILE` has found")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _objective(text: str) -> list[float]:
    shares = dict.fromkeys(weights.OBJECTIVES, 0.0)
    try:
        for name, is_given, share in (part.strip().partition("=") for part in text.split(",")):
            shares[name] += float(share) if is_given else 1
    except (KeyError, ValueError):
        shares = {}
    if not (isfinite(total := sum(shares.values())) and total > 0 and min(shares.values()) >= 0):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not throughput, latency, energy or a mix like throughput=2,energy=1"
        )
    return [share / total for share in shares.values()]


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command or not command[0]:
        raise UsageError("name a program to run, as in: pace run -- ./app")
    if abs(arguments.priority) > _MOST_PRIORITY:
        raise UsageError(f"--priority must be from -{_MOST_PRIORITY} to {_MOST_PRIORITY}")
    rows = weights.fixed_weights(arguments.objective)
    # The learned rules win only on energy.
    if arguments.weights == "learned" or (not arguments.weights and arguments.objective[-1]):
        rows = weights.learned_weights(arguments.objective, weights.shipped_rules())
    return become(command, rows, arguments.priority, arguments.dynamic, _useful_threads(arguments.profile))


def _useful_threads(path: str | None) -> int:
    if path is None:
        return 0
    from pace.runtime.profile.feedback import useful_threads  # Every job would wait for its imports.

    if (threads := useful_threads(path)) is None:
        raise UsageError(f"{path} has no signatures; make it with pace profile --signatures --json")
    return threads
