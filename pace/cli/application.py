"""This module holds what the subcommands that take a compilation database have in common."""

import argparse
import os
from collections.abc import Callable

from pace.aap.application import Application, Settings
from pace.aap.program.trips import TripCountModel
from pace.learn.predict.store import trips_model
from pace.toolchain.options import MODELS, separate

_DEFAULTS = Settings()


def accept_database(parser: argparse.ArgumentParser) -> None:
    """Adds the argument that names the database, and the options of the analysis."""
    add = parser.add_argument
    add("database", metavar="compile_commands.json", help="from CMake, Meson, Bear or pace-cc --pace-record")
    add("--profile", metavar="FILE", help="rank by this output of `pace profile --json`, not by estimates")
    add("--whole-program", action="store_true", help="promise that no other code uses the program's global names")
    add(
        "--budget",
        type=positive,
        default=_DEFAULTS.budget,
        metavar="NESTS",
        help="the most nests to optimize (%(default)s)",
    )
    add(
        "--unit-size",
        type=positive,
        default=_DEFAULTS.unit_size,
        metavar="TOKENS",
        help="a unit's bound (%(default)s)",
    )
    add("--machine", metavar="FILE", help="a machine description, in place of the stored one")
    accept_model(add)
    add("--jobs", type=positive, default=len(os.sched_getaffinity(0)), help="files to read at a time (%(default)s)")


def accept_model(add: Callable[..., object]) -> None:
    add("--pace-model", choices=MODELS, help="what guesses the length of loops, if there is no profile")
    add("--pace-model-file", metavar="FILE", help="learned models, in place of the stored ones")


def analyse(arguments: argparse.Namespace, base: str) -> Application:
    """Analyses the application, and warns of the files that had to be left out."""
    given = {field: getattr(arguments, field) for field in Settings._fields if field != "model"}
    settings = Settings(**given, model=None if arguments.profile else trip_count_model(arguments))
    application = Application(arguments.database, base, settings)
    tell("warning", application.warnings)
    return application


def trip_count_model(arguments: argparse.Namespace) -> TripCountModel | None:
    given = {"--pace-model": arguments.pace_model, "--pace-model-file": arguments.pace_model_file}
    words = [f"{option}={value}" for option, value in given.items() if value is not None]
    options, _ = separate(words, os.environ.get("PACE_FLAGS", ""))
    model, warnings = trips_model(options.model, options.model_file)
    for warning in warnings:
        os.write(2, os.fsencode(warning + "\n"))
    return model


def tell(kind: str, messages: list[str]) -> None:
    """Prints messages of one kind, such as "warning", on standard error."""
    for message in messages:
        os.write(2, os.fsencode(f"pace: {kind}: {message}\n"))


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)
