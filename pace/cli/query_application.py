"""`pace query [--json] QUERY compile_commands.json`."""

import argparse
import json
import os
import sys

from pace.cli.application import accept_database, analyse
from pace.report.partition import questions
from pace.report.query.answers import VERSION


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY", help="callers F, callees F, effects F, hotness [F] or units")
    accept_database(parser)
    parser.add_argument("--json", action="store_true", help="answer in JSON")
    parser.epilog = "F is a function, or FILE:FUNCTION. Separate several queries by ';'."


def run(arguments: argparse.Namespace) -> int:
    queries = questions.parse_queries(arguments.query)
    application = analyse(arguments, os.curdir)
    found = [questions.answer(application, query) for query in queries]
    if arguments.json:
        output = json.dumps({"version": VERSION, "answers": found}, indent=2) + "\n"
    else:
        output = "\n".join(map(questions.as_text, found))
    sys.stdout.buffer.write(output.encode(sys.stdout.encoding, "replace"))
    return 0
