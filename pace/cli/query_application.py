"""`pace query [--json] QUERY compile_commands.json` answers queries about a whole application."""

import argparse
import os
import sys

from pace.cli.application import accept_database, analyse
from pace.report.kit.text import write
from pace.report.partition import queries
from pace.report.query.answers import formatted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY", help="callers F, callees F, effects F, hotness [F] or units")
    accept_database(parser)
    parser.add_argument("--json", action="store_true", help="answer in JSON")
    parser.epilog = "F is a function, or FILE:FUNCTION. Separate several queries by ';'."


def run(arguments: argparse.Namespace) -> int:
    asked = queries.parse_queries(arguments.query)
    application = analyse(arguments, os.curdir)
    found = [queries.answer(application, query) for query in asked]
    write(sys.stdout, formatted(found, arguments.json, queries.as_text))
    return 0
