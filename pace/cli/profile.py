"""`pace profile [options] -- COMMAND [arguments]` runs a program and reports where its time goes."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from pace.cli.destination import check_own_file, save
from pace.machine.derive import DEFAULT_CLOCK_GHZ
from pace.machine.description import lookup
from pace.machine.store import read_description, stored_path
from pace.report.kit.text import write
from pace.report.profile.page import as_html
from pace.report.profile.speedscope import as_speedscope
from pace.report.profile.terminal import as_text
from pace.runtime.profile.attribute import profile_of
from pace.runtime.profile.feedback import PROFILE
from pace.runtime.profile.mpi.launch import launcher_of
from pace.runtime.profile.record import Recording, record
from pace.runtime.signatures.rerun import input_offset
from pace.support import codec
from pace.support.codec import FormatError
from pace.support.errors import UsageError
from pace.toolchain.native import find_native


class _Output(NamedTuple):
    """This is a kind of file that the command can write."""

    make: Callable[[dict[str, Any]], str]
    #: A file of this kind starts with the first mark and contains the second. Files of earlier releases do so too.
    marks: tuple[bytes, bytes]
    help: str


_OUTPUTS = {
    "html": _Output(
        as_html, (b"<!DOCTYPE html>", b": pace profile</title>"), "a page with a flame graph and a roofline"
    ),
    "speedscope": _Output(
        lambda profile: json.dumps(as_speedscope(profile)),
        (b'{"$schema": "https://www.speedscope', b'"exporter": "pace profile"'),
        "a file for speedscope",
    ),
    "json": _Output(
        lambda profile: codec.encode(PROFILE, profile).decode(),
        (b'{"pace-profile"', b""),
        "all of the profile, which --pace-feedback, pace place and pace simulate take",
    ),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [arguments]"
    for name, output in _OUTPUTS.items():
        parser.add_argument(f"--{name}", metavar="FILE", help=f"write {output.help}")
    parser.add_argument("--rate", type=int, default=250, metavar="N", help="samples in a CPU second (default: 250)")
    parser.add_argument("--rows", type=int, default=10, metavar="N", help="rows in each table (default: 10)")
    parser.add_argument(
        "--scratch", metavar="FOLDER", help="record in this folder, which all hosts of an MPI job share"
    )
    parser.add_argument(
        "--signatures",
        action="store_true",
        help="run the command again, to find each hot region's pattern, level of memory and useful threads",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command:
        raise UsageError("name a program to run, as in: pace profile -- ./app")
    if not 1 <= arguments.rate <= 1000 or arguments.rows < 0:
        raise UsageError("--rate must be from 1 to 1000, and --rows 0 or more")
    wanted = {name: path for name in _OUTPUTS if (path := getattr(arguments, name)) is not None}
    if len(set(map(os.path.realpath, wanted.values()))) < len(wanted):
        raise UsageError("each output needs a file of its own")
    for name, path in wanted.items():
        _check_destination(name, path)
    recording, profile = (_with_signatures if arguments.signatures else _profiled)(command, arguments)
    # Standard output is the program's.
    write(sys.stderr, as_text(profile, arguments.rows))
    sys.stderr.flush()
    for name, path in wanted.items():
        save(path, _OUTPUTS[name].make(profile))
    return recording.status if recording.status >= 0 else 128 - recording.status


def _profiled(command: list[str], arguments: argparse.Namespace) -> tuple[Recording, dict[str, Any]]:
    recording = record(command, arguments.rate, arguments.scratch)
    return recording, profile_of(recording, _clock_ghz())


def _with_signatures(command: list[str], arguments: argparse.Namespace) -> tuple[Recording, dict[str, Any]]:
    """Checks what it can before the run. A later failure costs only the signatures, and not the profile."""
    from pace.cli.signatures import signatures_of, usable_model

    if launcher_of(command):
        raise UsageError("--signatures cannot follow an MPI job; run the program alone, as one rank")
    model, offset = usable_model(), input_offset()
    recording, profile = _profiled(command, arguments)
    try:
        profile["signatures"] = signatures_of(profile, recording, model, offset)
    except (UsageError, KeyboardInterrupt) as error:
        profile["notes"].append(f"There are no signatures: {str(error) or 'their run was interrupted'}.")
    return recording, profile


def _check_destination(name: str, path: str) -> None:
    """Checks an output before the run, which may be long. `--html ./app input` must not overwrite the program."""
    if not path or os.path.isdir(path):
        raise UsageError(f"--{name} needs a file name")
    check_own_file(f"--{name}", path, *_OUTPUTS[name].marks)


def _clock_ghz() -> float:
    try:
        clock = lookup(read_description(stored_path(find_native(os.environ))), "clock_ghz", "value")
    except FormatError:
        clock = None
    return float(clock or DEFAULT_CLOCK_GHZ)
