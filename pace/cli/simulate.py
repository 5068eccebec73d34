"""`pace simulate` predicts an MPI job's time and energy on a cluster, or searches for the best ways to run it."""

import argparse
import os
from math import inf

from pace.cli import job
from pace.cli.application import tell
from pace.cli.destination import check_own_file, check_writable, save
from pace.cluster.choose import Choice, pareto_set, search
from pace.cluster.place import Placer
from pace.cluster.rankfile import WRITERS, read_placement
from pace.cluster.tools import Missing, simgrid_flags
from pace.report.job import outcomes
from pace.support.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT [INPUT ...] --cluster FILE [options] [-- ARGUMENTS]"
    parser.epilog = (
        "ARGUMENTS are the program's. --ranks and --parameter may list values with commas. "
        "Several inputs or values imply --pareto."
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a profile of the job, or its compile_commands.json")
    job.accept_cluster(parser)
    add("--rankfile", metavar="FILE", help="the placement, as a rankfile or a host list (default: by slot)")
    add("--pareto", action="store_true", help="search for the choices that no other beats in both time and energy")
    add("--power-cap", type=_watts, metavar="WATTS", help="search only among the choices that draw at most this power")
    add("--html", metavar="FILE", help="search, and write a page with a plot of the choices")
    job.accept_prediction(parser)


def _watts(text: str) -> float:
    try:
        if 0 < (watts := float(text.removesuffix("W"))) < inf:
            return watts
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of watts above 0")


def run(arguments: argparse.Namespace) -> int:
    has_variants = len(arguments.inputs) > 1 or not job.is_one_variant(arguments)
    searches = has_variants or arguments.pareto or arguments.power_cap or arguments.html is not None
    if searches and arguments.rankfile is not None:
        raise UsageError("--rankfile gives one placement of one job, so it cannot be part of a search")
    if arguments.html is not None:
        check_writable("--html", arguments.html)
        if arguments.output is not None and os.path.realpath(arguments.output) == os.path.realpath(arguments.html):
            raise UsageError(f"--html and --output both name {arguments.html}")
        check_own_file("--html", arguments.html, b"<!DOCTYPE html>", b": pace simulate</title>")
    if simgrid_flags() is None:
        raise Missing("SimGrid")
    variants = job.variants(arguments, arguments.inputs)
    simulator = variants[0].simulator
    if not all(variant.simulator.replays for variant in variants):
        tell("note", ["So many ranks exchange messages that the time is estimated from the totals, and not replayed."])
    if searches:
        chosen = _search(arguments, variants).outcome
    else:
        placement = Placer(simulator).by_slot
        if arguments.rankfile is not None:
            placement = read_placement(arguments.rankfile, simulator.topology, simulator.program.ranks)
        (chosen,) = simulator.outcomes([placement])
        document = outcomes.outcome_document(simulator.topology, chosen)
        job.show(arguments, document, outcomes.outcome_lines(simulator.topology, chosen))
    if arguments.output is not None:
        save(arguments.output, WRITERS[arguments.format](simulator.topology, chosen.placement))
    return 0


def _search(arguments: argparse.Namespace, variants: list[job.Variant]) -> Choice:
    """Shows the Pareto set, and returns its fastest choice."""
    topology, found, cap = variants[0].simulator.topology, search(variants), arguments.power_cap
    best = pareto_set([choice for choice in found.choices if choice.outcome.peak_watts <= (cap or inf) * (1 + 1e-12)])
    if not best:
        least = min(choice.outcome.peak_watts for choice in found.choices)
        raise UsageError(f"no choice stays under {cap:g} W; the least that one draws is {least:g} W")
    report = outcomes.ParetoReport(topology, found, best, cap)
    job.show(arguments, report.document(), report.lines())
    if arguments.html is not None:
        save(arguments.html, report.page(", ".join(arguments.inputs)))
    return best[0]
