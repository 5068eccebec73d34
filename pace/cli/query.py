"""`pace query [--json] QUERY FILE.c [flags]` answers queries about a file's nests."""

import argparse
import sys

from pace.cli.source import accept_compiler_arguments, optimize_file
from pace.plan.errors import PlanError
from pace.report.kit.text import write
from pace.report.nests.index import NestIndex
from pace.report.query import answers, tables
from pace.report.query.language import QueryError, parse_queries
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
        index = NestIndex(*optimize_file(arguments.compiler_arguments))
        found = [answers.answer(index, query) for query in queries]
    except (PlanError, QueryError) as error:
        # These are whole `query:line:col: error:` lines.
        raise PlanRejected(str(error)) from None
    write(sys.stdout, answers.formatted(found, arguments.json, tables.as_text))
    return 0
