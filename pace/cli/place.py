"""`pace place` finds the hosts for an MPI job's ranks, and writes them for mpirun or srun."""

import argparse
import sys

from pace.cli import job
from pace.cli.destination import save
from pace.cluster.place import Placer
from pace.cluster.rankfile import WRITERS
from pace.report.job.outcomes import placement_document, placement_lines
from pace.report.kit.text import terminal_text, write
from pace.support.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT --cluster FILE [--output FILE] [options] [-- ARGUMENTS]"
    parser.epilog = "ARGUMENTS are the program's. Without --output and --json, the placement is printed."
    parser.add_argument("input", metavar="INPUT", help="a profile of the job, or its compile_commands.json")
    job.accept_cluster(parser)
    job.accept_prediction(parser)


def run(arguments: argparse.Namespace) -> int:
    if not job.is_one_variant(arguments):
        raise UsageError("--ranks and --parameter take one value each here; `pace simulate` searches over several")
    ((_, simulator),) = job.variants(arguments, [arguments.input])
    placer = Placer(simulator)
    best = placer.best()
    usual = dict(zip(placer.usual, simulator.outcomes(list(placer.usual.values())), strict=True))
    text, lines = WRITERS[arguments.format](simulator.topology, best.placement), placement_lines(simulator, best, usual)
    if arguments.output is not None:
        save(arguments.output, text)
    if arguments.output is not None or arguments.json:
        job.show(arguments, placement_document(simulator, best, usual), lines)
    else:
        write(sys.stdout, text)
        write(sys.stderr, terminal_text(lines))
    return 0
