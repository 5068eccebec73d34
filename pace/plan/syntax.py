"""This module parses with errors that name a line and a column, for plans and for languages that quote directives."""

from __future__ import annotations

import os
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from pace.plan.errors import PlanError

MAX_CHARACTERS = 8 << 20
_MAX_DIGITS = 9
_TERMINALS = {
    "NAME": "a name",
    "INT": "a number",
    "STRING": "a quoted name",
    "KIND": "a section",
    "SIGN": "a sign",
    "RELATION": "a comparison",
    "_NL": "a new line",
    "$END": "the end",
}


@cache
def parser_for(grammar: str, start: str) -> Lark:
    """Returns a parser for the grammar in a file, which may `%import` from the plan's grammar."""
    with open(grammar, encoding="utf-8") as text:
        return Lark(text.read(), start=start, parser="lalr", import_paths=[os.path.dirname(__file__)])


def normalized(text: str) -> str:
    """Returns the text without a byte order mark, and with a line feed at the end of every line."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n"


def parse(parser: Lark, text: str, name: str) -> Tree[Token]:
    """Returns the parse tree of a text, or raises a `PlanError`. `name` stands for the file in errors."""
    if len(text) > MAX_CHARACTERS:
        raise PlanError(f"{name}:1:1: error: it may hold at most {MAX_CHARACTERS} characters")
    try:
        return parser.parse(normalized(text))
    except UnexpectedInput as error:
        place = f"{name}:{max(error.line, 1)}:{max(error.column, 1)}"
        raise PlanError(f"{place}: error: {_syntax_error(parser, error)}") from None


def _syntax_error(parser: Lark, error: UnexpectedInput) -> str:
    if isinstance(error, UnexpectedCharacters):
        return "this quote is not closed on its line" if error.char == '"' else f"unexpected character {error.char!a}"
    assert isinstance(error, UnexpectedToken)
    token, expected = error.token, set(error.accepts or error.expected)
    if token.type == "$END" and "RBRACE" in expected:
        return "a '}' is missing at the end"
    if token.type == "$END":
        found = "the end"
    elif token.type == "_NL":
        found = "';'" if token.startswith(";") else "the end of the line"
    else:
        found = ascii(token[:40])
    words = {terminal.name: repr(terminal.pattern.value) for terminal in parser.terminals} | _TERMINALS
    *others, last = sorted({words[kind] for kind in expected - {"$END"} or expected})
    return f"expected {', '.join(others)}{' or ' * bool(others)}{last}, found {found}"


def error_at(name: str, token: object, message: str) -> PlanError:
    assert isinstance(token, Token)
    return PlanError(f"{name}:{token.line}:{token.column}: error: {message}")


def number(token: object, name: str) -> int:
    if len(str(token)) > _MAX_DIGITS:
        raise error_at(name, token, f"a number may have at most {_MAX_DIGITS} digits")
    return int(str(token))


def subtrees(tree: Tree[Token] | Token | None) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)] if isinstance(tree, Tree) else []
