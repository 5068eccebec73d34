"""This module holds what `pace predict`, `pace place` and `pace simulate` have in common."""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import product
from math import prod
from typing import NamedTuple

from pace.aap.traffic.predict import Prediction, Predictor
from pace.cli.application import accept_model, positive, tell, trip_count_model
from pace.cli.destination import check_writable
from pace.cluster.description import read_cluster
from pace.cluster.program import Program
from pace.cluster.rankfile import WRITERS, holds_placement
from pace.cluster.simulate import Simulator
from pace.cluster.topology import Topology
from pace.cluster.workload import MOST_RANKS, Workload, workload_of
from pace.report.kit.text import terminal_text, write
from pace.runtime.profile.feedback import PROFILE
from pace.support import codec
from pace.support.english import counted, listed
from pace.support.errors import UsageError

#: A search predicts at most so many combinations of rank counts and parameters.
_MOST_VARIANTS = 256

Settings = Mapping[str, str]


class Variant(NamedTuple):
    """A variant is one way to run the program. The settings name its input and parameters, if there are several."""

    settings: Settings
    simulator: Simulator


def accept_prediction(parser: argparse.ArgumentParser) -> None:
    """Adds the options that say how to predict a job from its sources."""
    add = parser.add_argument_group("options for compile_commands.json").add_argument
    add("--ranks", type=_counts, metavar="N", help="the number of ranks")
    add(
        "--parameter",
        type=_parameter,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="what stands for {NAME} in the program's arguments, or else the value of the macro NAME",
    )
    add("--main", metavar="FILE.c", help="the file with the program's main, if there are several")
    accept_model(add)
    parser.set_defaults(program_arguments=[])


def accept_cluster(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cluster", required=True, metavar="FILE", help="the cluster file, which pace-characterize --hostfile writes")
    add("--threads", type=positive, default=1, metavar="N", help="the slots that each rank takes (default: 1)")
    add("--keep-order", action="store_true", help="let a master's workers keep the tasks that they had")
    add("--output", metavar="FILE", help="write the chosen placement")
    add("--format", choices=WRITERS, default="rankfile", help="an Open MPI rankfile (default), or a Slurm host list")
    add("--json", action="store_true", help="print JSON instead of tables")


def _counts(text: str) -> list[int]:
    counts = list(dict.fromkeys(map(positive, text.split(","))))
    if max(counts) > MOST_RANKS:
        raise argparse.ArgumentTypeError(f"the limit is {MOST_RANKS:,} ranks")
    return counts


def _parameter(text: str) -> tuple[str, list[str]]:
    if not (found := re.fullmatch(r"([A-Za-z_]\w*)=([^,\n\r]+(,[^,\n\r]+)*)", text, re.ASCII)):
        raise argparse.ArgumentTypeError(f"'{text}' is not like NAME=VALUE")
    return found[1], list(dict.fromkeys(found[2].split(",")))


def predictions(arguments: argparse.Namespace, database: str) -> Iterator[tuple[Settings, Prediction]]:
    """Yields a prediction for each combination of a rank count and the parameters' values."""
    if not arguments.ranks:
        raise UsageError(f"{database} is a compilation database, so --ranks must give the number of ranks")
    parameters, words = dict(arguments.parameter), arguments.program_arguments
    combinations = product(*parameters.values())
    if len(arguments.ranks) * prod(map(len, parameters.values())) > _MOST_VARIANTS:
        raise UsageError(f"--ranks and --parameter make more than {_MOST_VARIANTS} combinations")
    macros = [name for name in parameters if not any(f"{{{name}}}" in word for word in words)]
    model, sources = trip_count_model(arguments), [arguments.main] if arguments.main else []
    predictor = cache(lambda *defines: Predictor(database, defines, model, sources))
    for values in combinations:
        settings = dict(zip(parameters, values, strict=True))
        given = [re.sub(r"\{(\w+)\}", partial(_filled, settings), word) for word in words]
        for ranks in arguments.ranks:
            yield settings, predictor(*(f"{name}={settings[name]}" for name in macros)).predict(ranks, given)


def _filled(settings: Settings, found: re.Match[str]) -> str:
    return settings.get(found[1], found[0])


def is_one_variant(arguments: argparse.Namespace) -> bool:
    return all(len(values) == 1 for values in (arguments.ranks or [0], *dict(arguments.parameter).values()))


def variants(arguments: argparse.Namespace, paths: Sequence[str]) -> list[Variant]:
    """Reads the cluster and the inputs, and prints their notes. Variants with too many ranks are left out."""
    topology = Topology(read_cluster(arguments.cluster), arguments.threads)
    if arguments.output is not None:
        check_writable("--output", arguments.output)
        if os.path.isfile(arguments.output) and not holds_placement(arguments.output, topology, arguments.format):
            kinds = "rankfile or host list" if arguments.format == "slurm" else "rankfile"
            raise UsageError(f"--output would overwrite {arguments.output}, which is no {kinds}")
    topology.check_room(min(arguments.ranks or [0]))
    found, notes = [], dict[str, None]()
    workloads = [
        ({"input": path} if len(paths) > 1 else {}, *one)
        for path in paths
        for one in _workloads(arguments, path, notes)
    ]
    topology.check_room(min(workload.ranks for *_, workload in workloads))
    for source, settings, workload in workloads:
        if workload.ranks > topology.slots.sum():
            notes[f"The cluster has too few slots for {workload.ranks} ranks, so those are left out."] = None
            continue
        program = Program(workload, topology.cluster, arguments.keep_order)
        notes |= dict.fromkeys(program.notes)
        found.append(Variant({**source, **settings}, Simulator(program, topology)))
    tell("note", list(notes))
    return found


def _workloads(arguments: argparse.Namespace, path: str, notes: dict[str, None]) -> Iterator[tuple[Settings, Workload]]:
    data = codec.read_bytes(PROFILE, path)
    if codec.decode_text(data[:4096])[0].lstrip().startswith("["):
        for settings, prediction in predictions(arguments, path):
            if prediction.estimated.nnz:
                notes["Some of the traffic is an estimate; `pace predict` says which, and why."] = None
            yield settings, prediction.workload
        return
    if arguments.parameter or arguments.program_arguments or arguments.main:
        raise UsageError(f"{path} is a profile, and only compile_commands.json takes parameters and arguments")
    workload = codec.decode(PROFILE, path, data, workload_of)
    if arguments.ranks and workload.ranks not in arguments.ranks:
        raise UsageError(
            f"{path} is a profile of {counted(workload.ranks, 'rank')}, not of {listed(map(str, arguments.ranks))}; "
            "profile such a run, or give compile_commands.json"
        )
    if not workload.is_finished:
        notes[f"Not all ranks in {path} reached MPI_Finalize, so it has only a part of the run."] = None
    yield {}, workload


def show(arguments: argparse.Namespace, document: object, lines: Sequence[str]) -> None:
    """Prints the result as JSON or as text."""
    write(sys.stdout, json.dumps(document, indent=1) + "\n" if arguments.json else terminal_text(lines))
