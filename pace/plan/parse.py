"""Reads a plan's text."""

from __future__ import annotations

import json
import os
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from pace.plan.errors import PlanError
from pace.plan.model import VERSION, Amount, Directive, Section, Subject
from pace.plan.settings import SETTINGS

MAX_CHARACTERS = 8 << 20
_KINDS = ("", "file", "function", "nest")
_TERMINALS = {"NAME": "a name", "INT": "a number", "STRING": "a quoted name", "_NL": "a new line", "SIGN": "a sign"}


@cache
def _parser() -> Lark:
    with open(os.path.join(os.path.dirname(__file__), "grammar.lark"), encoding="utf-8") as grammar:
        return Lark(grammar.read(), start=["plan", "directive"], parser="lalr")


def parse_plan(text: str, name: str) -> Section:
    """Raises `PlanError`."""
    if len(text) > MAX_CHARACTERS:
        raise PlanError(f"{name}:1:1: error: a plan may hold at most {MAX_CHARACTERS} characters")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"
    version, *items = _parse(text.lstrip(" \t"), "plan", name).children
    if version != str(VERSION):
        raise _error(name, version, f"this is a version {version} plan, and this PACE reads version {VERSION}")
    return _section("", "", items, name, 1)


def parse_directive(text: str, name: str) -> Directive:
    return _directive(_parse(text.strip(), "directive", name))


def _parse(text: str, start: str, name: str) -> Tree[Token]:
    try:
        return _parser().parse(text, start=start)
    except UnexpectedInput as error:
        raise PlanError(f"{name}:{max(error.line, 1)}:{max(error.column, 1)}: error: {_complaint(error)}") from None


def _complaint(error: UnexpectedInput) -> str:
    if isinstance(error, UnexpectedCharacters):
        return f"unexpected character {error.char!r}"
    assert isinstance(error, UnexpectedToken)
    found = {"$END": "the end of the plan", "_NL": "the end of the line"}.get(error.token.type, repr(str(error.token)))
    literals = {terminal.name: repr(terminal.pattern.value) for terminal in _parser().terminals}
    words = {**literals, **_TERMINALS, "KIND": "a section", "$END": "the end"}
    return f"expected {' or '.join(sorted(words[kind] for kind in error.accepts or error.expected))}, found {found}"


def _error(name: str, at: object, message: str) -> PlanError:
    assert isinstance(at, Token)
    return PlanError(f"{name}:{at.line}:{at.column}: error: {message}")


def _trees(tree: Tree[Token] | Token | None) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)] if isinstance(tree, Tree) else []


def _section(kind: str, title: str, items: list[Token | Tree[Token]], name: str, line: int) -> Section:
    settings, directives, sections = {}, [], []
    for item in (item for item in items if isinstance(item, Tree)):
        first = item.children[0]
        assert isinstance(first, Token)
        if item.data == "setting":
            value = item.children[1]
            if first not in SETTINGS:
                raise _error(name, first, f"unknown setting '{first}'; there are: {', '.join(SETTINGS)}")
            if value not in SETTINGS[first]:
                raise _error(name, value, f"{first} must be one of: {', '.join(SETTINGS[first])}")
            settings[str(first)] = str(value)
        elif item.data == "directive":
            if kind != "nest":
                raise _error(name, first, f"'{first}' is not a setting or a section; directives belong in a nest")
            directives.append(_directive(item))
        elif _KINDS.index(first) <= _KINDS.index(kind):
            raise _error(name, first, f"a {first} section cannot stand inside a {kind}")
        else:
            inner = _title(item.children[1], name)
            sections.append(_section(str(first), inner, item.children[2:], name, first.line or 0))
    return Section(kind, title, settings, tuple(directives), tuple(sections), line=line)


def _title(token: object, name: str) -> str:
    assert isinstance(token, Token)
    try:
        return str(json.loads(token, strict=False) if token.type == "STRING" else token)
    except ValueError:
        raise _error(name, token, "a backslash in a quoted name must be written twice") from None


def _directive(tree: Tree[Token]) -> Directive:
    verb, *groups, loops, inside = tree.children
    assert isinstance(verb, Token)
    subjects = tuple(
        tuple(Subject(str(subject.children[0]), tuple(map(_amount, _trees(subject)))) for subject in _trees(group))
        for group in groups
    )
    named = tuple((str(loop.children[0]), next(map(_amount, _trees(loop)), None)) for loop in _trees(loops))
    return Directive(str(verb), subjects, named, str(inside or ""), verb.line or 0, verb.column or 0)


def _amount(tree: Tree[Token]) -> Amount:
    constant, terms, sign = 0, [], 1
    for child in tree.children:
        if isinstance(child, Token):
            sign = -1 if child == "-" else 1
            continue
        parts = [str(part) for part in child.children]
        factor = sign * (int(parts[0]) if parts[0].isdigit() else 1)
        if parts[-1].isdigit():
            constant += factor
        else:
            terms.append((parts[-1], factor))
    return Amount(constant, tuple(terms))
