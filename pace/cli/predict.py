"""`pace predict` derives an MPI job's traffic and work from its sources, without running it."""

import argparse
import sys

from pace.aap.traffic.predict import Prediction
from pace.cli import job
from pace.cli.destination import check_own_file, check_writable, save
from pace.cluster.workload import members_of
from pace.report.job.prediction import as_html, as_text
from pace.report.kit.text import write
from pace.runtime.profile.feedback import PROFILE
from pace.support import codec
from pace.support.errors import UsageError

#: A file of each kind starts with the first mark and contains the second. A measured profile is not overwritten.
_MARKS = {"json": (b'{"pace-profile"', b'"predicted": true'), "html": (b"<!DOCTYPE html>", b": pace predict</title>")}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s compile_commands.json --ranks N [options] [-- ARGUMENTS]"
    parser.epilog = "ARGUMENTS are the program's."
    add = parser.add_argument
    add("database", metavar="compile_commands.json", help="from CMake, Meson, Bear or pace-cc --pace-record")
    add("--json", metavar="FILE", help="write the prediction as a profile, which pace place and pace simulate take")
    add("--html", metavar="FILE", help="write a page with the traffic matrix")
    job.accept_prediction(parser)


def run(arguments: argparse.Namespace) -> int:
    if not job.is_one_variant(arguments):
        raise UsageError("--ranks and --parameter take one value each here; `pace simulate` searches over several")
    for name, marks in _MARKS.items():
        if (path := getattr(arguments, name)) is not None:
            check_writable(f"--{name}", path)
            check_own_file(f"--{name}", path, *marks)
    ((_, prediction),) = job.predictions(arguments, arguments.database)
    profile = _as_profile(prediction)
    write(sys.stdout, as_text(profile))
    if arguments.json is not None:
        save(arguments.json, codec.encode(PROFILE, profile).decode())
    if arguments.html is not None:
        save(arguments.html, as_html(profile, arguments.database))
    return 0


def _as_profile(prediction: Prediction) -> codec.Document:
    profile = {"predicted": True, "notes": prediction.reasons, "nests": [], **members_of(prediction.workload)}
    profile["traffic"]["exact"] = (~prediction.estimated.toarray().astype(bool)).tolist()
    for rank, is_estimate in zip(profile["mpi"]["ranks"], prediction.estimated_work, strict=True):
        rank["exact"] = not is_estimate
    return profile
