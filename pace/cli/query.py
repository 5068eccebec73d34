"""`pace query [--json] QUERY FILE.c [flags]`."""

import argparse
import json
import sys

from pace.cli.source import accept_compiler_arguments, optimize_file
from pace.plan.errors import PlanError
from pace.report.nests.index import NestIndex
from pace.report.query import answers, tables
from pace.report.query.questions import Unanswerable, parse_queries
from pace.support.errors import PlanRejected, UsageError

_QUERIES = """queries, separated by ';' or new lines:
  nests
  dependences NEST
  parallel NEST [AFTER]
  footprint NEST [STATEMENT]: i=32, j=64 [AFTER]
  legal NEST { DIRECTIVE; ... } [AFTER]
  costs NEST [STATEMENT]: i=1..8, j=1..2 [AFTER]

NEST is a nest's name, its function's name, or a line in it.
AFTER is 'after plan' or 'after { DIRECTIVE; ... }'.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    accept_compiler_arguments(parser)
    parser.usage = "%(prog)s [--json] QUERY FILE.c [compiler flags] [--pace-* options]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = f"{_QUERIES}{parser.epilog}"
    parser.add_argument("query", metavar="QUERY", help="one query or more; '-' reads them from standard input")
    parser.add_argument("--json", action="store_true", help="answer in JSON")


def run(arguments: argparse.Namespace) -> int:
    text = arguments.query
    if text.endswith(".c") and len(text.split()) == 1:
        raise UsageError(f"the query comes before the file, as in: pace query nests {text}")
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape") if sys.stdin else ""
    try:
        queries = parse_queries(text)
        survey = NestIndex(*optimize_file(arguments.compiler_arguments))
        found = [answers.answer(survey, query) for query in queries]
    except (PlanError, Unanswerable) as error:
        # These are whole `query:line:col: error:` lines.
        raise PlanRejected(str(error)) from None
    if arguments.json:
        output = json.dumps({"version": answers.VERSION, "answers": found}, indent=2) + "\n"
    else:
        output = "\n".join(map(tables.as_text, found))
    sys.stdout.buffer.write(output.encode(sys.stdout.encoding, "replace"))
    return 0
