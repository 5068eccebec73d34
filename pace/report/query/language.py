"""This module parses the query language, whose grammar is in query.lark."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from lark import Token, Tree

from pace.plan.model import Directive
from pace.plan.parse import directive_of
from pace.plan.syntax import error_at, number, parse, parser_for, subtrees
from pace.support.records import Frozen, field

#: Messages use this in the place of a file name.
ORIGIN = "query"
_GRAMMAR = os.path.join(os.path.dirname(__file__), "query.lark")


class QueryError(Exception):
    """A query does not fit the file. The message is a whole diagnostic."""


class Query(Frozen, frozen=True):
    """This is a parsed query. Names that were read from text are tokens, which know their line and column."""

    kind: str
    #: This is a nest's name, its function's name, or a line in it.
    nest: str = ""
    statement: str = ""
    #: This maps each loop to its tile size, or to its unroll factors.
    loops: Mapping[str, Sequence[int]] = field(default_factory=dict)
    directives: tuple[Directive, ...] = ()
    #: These make the schedule that is asked about. None stands for the directives that a build would follow.
    after: tuple[Directive, ...] | None = ()


def query_error(subject: str | Directive, message: str) -> QueryError:
    """Returns an error with the line and column of `subject`, if that was parsed from a query's text."""
    if isinstance(subject, Token | Directive) and subject.line:
        return QueryError(f"{ORIGIN}:{subject.line}:{subject.column}: error: {message}")
    return QueryError(message)


def parse_queries(text: str) -> list[Query]:
    """Returns the queries in the text. A syntax error raises `PlanError`."""
    return [_query(tree) for tree in subtrees(parse(parser_for(_GRAMMAR, "queries"), text, ORIGIN))]


def _query(tree: Tree[Token]) -> Query:
    parts = {str(part.data): part for part in subtrees(tree)}
    nest, statement = (_tokens(parts[key])[0] if key in parts else "" for key in ("nest", "statement"))
    loops: dict[str, Sequence[int]] = {}
    for name, *ends in (_tokens(part) for part in subtrees(tree) if part.data in ("size", "factors")):
        if name in loops:
            raise error_at(ORIGIN, name, f"loop {name} is named twice")
        loops[name] = range(number(ends[0], ORIGIN), number(ends[-1], ORIGIN) + 1)
    after = next(map(_directives, subtrees(parts["after"])), None) if "after" in parts else ()
    return Query(str(tree.data), nest, statement, loops, _directives(parts.get("block")), after)


def _tokens(tree: Tree[Token]) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


def _directives(block: Tree[Token] | None) -> tuple[Directive, ...]:
    return tuple(directive_of(tree, ORIGIN) for tree in subtrees(block))
