"""This module parses a plan's text."""

from __future__ import annotations

import json
import os
import re

from lark import Token, Tree

from pace.plan.errors import PlanError
from pace.plan.facts import Apart, Assume, Export, Fact, FileFact, Inline, Pad, Source
from pace.plan.model import APPLICATION_VERSION, ORIGINAL, VERSION, Amount, Bound, Directive, Section, Subject, When
from pace.plan.settings import GREATEST, SETTINGS
from pace.plan.syntax import error_at, normalized, number, parse, parser_for, subtrees
from pace.support.records import replace

_GRAMMAR = os.path.join(os.path.dirname(__file__), "grammar.lark")
_KINDS = ("", "file", "unit", "function", "nest", "version")
MAX_VERSIONS = 8
_HEADING = re.compile(r"^[^\S\n]*pace-plan[^\S\n]*([0-9]+)", re.MULTILINE)
_ESCAPE = re.compile(r'\\[\\"]|\\u[0-9a-fA-F]{4}')


def parse_plan(text: str, name: str) -> Section:
    """Returns the plan in a text, or raises a `PlanError`. `name` stands for the file in errors."""
    version = _version(normalized(text), name)
    tree = parse(parser_for(_GRAMMAR, "plan" if version == VERSION else "application"), text, name)
    return replace(_section("", "", subtrees(tree), name, 1), version=version)


def parse_directives(text: str, name: str) -> tuple[Directive, ...]:
    """Parses directives as they stand in a nest's section, without settings, or raises a `PlanError`."""
    return tuple(directive_of(tree, name) for tree in subtrees(parse(parser_for(_GRAMMAR, "directives"), text, name)))


def _version(text: str, name: str) -> int:
    """Checks the version before the parser runs, since a later version's syntax would only give a puzzling error."""
    found = _HEADING.search(text)
    if found and found[1] not in (str(VERSION), str(APPLICATION_VERSION)):
        line, column = text.count("\n", 0, found.start()) + 1, found.start(1) - found.start() + 1
        problem = (
            f"this is a version {found[1]:.9} plan, and this PACE reads versions {VERSION} and {APPLICATION_VERSION}"
        )
        raise PlanError(f"{name}:{line}:{column}: error: {problem}")
    return int(found[1]) if found else VERSION


def _section(kind: str, title: str, items: list[Tree[Token]], name: str, line: int) -> Section:
    settings, directives, sections, facts, conditions = {}, [], list[Section](), [], []
    for item in items:
        first = item.children[0]
        assert isinstance(first, Token)
        if item.data == "condition":
            if kind != "version":
                raise error_at(name, first, "'when' belongs in a version section")
            bounds = tuple(_bound(one, name) for one in subtrees(item))
            conditions.append(When(bounds, first.line or 0, first.column or 0))
        elif (kind, title) == ("version", ORIGINAL):
            raise error_at(name, first, f"the version '{ORIGINAL}' is the nest as written, and takes only 'when' lines")
        elif item.data == "setting":
            value = item.children[1]
            if kind == "version" and first != "isa":
                raise error_at(name, first, "a version may set only isa; other settings belong to its nest")
            if first not in SETTINGS:
                raise error_at(name, first, f"unknown setting '{first}'; there are: {', '.join(SETTINGS)}")
            in_range = str(value).isdecimal() and 1 <= number(value, name) <= GREATEST.get(first, 0)
            if value not in SETTINGS[first] and not in_range:
                numbers = f", or a number from 1 to {GREATEST[first]}" if first in GREATEST else ""
                raise error_at(name, value, f"{first} must be one of: {', '.join(SETTINGS[first])}{numbers}")
            settings[str(first)] = str(value)
        elif item.data == "directive":
            if kind not in ("nest", "version"):
                raise error_at(name, first, f"'{first}' is not a setting or a section; directives belong in a nest")
            directives.append(directive_of(item, name))
        elif item.data != "section":
            facts.append(replace(_fact(item, name), line=first.line or 0, column=first.column or 0))
            if kind != (owner := "file" if isinstance(facts[-1], FileFact) else "function"):
                raise error_at(name, first, f"'{first}' belongs directly in a {owner} section")
        elif _KINDS.index(first) <= _KINDS.index(kind):
            raise error_at(name, first, f"a {first} section cannot stand inside a {kind}")
        else:
            inner = _title(item.children[1], name)
            if first == "version":
                _check_version(first, inner, kind, sections, name)
            sections.append(_section(str(first), inner, subtrees(item), name, first.line or 0))
    parts = (tuple(directives), tuple(sections))
    return Section(kind, title, settings, *parts, line=line, facts=tuple(facts), conditions=tuple(conditions))


def _check_version(keyword: Token, title: str, outer_kind: str, earlier: list[Section], name: str) -> None:
    if outer_kind != "nest":
        raise error_at(name, keyword, "a version section belongs in a nest")
    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", title, re.ASCII):
        raise error_at(name, keyword, "a version's name has up to 64 letters, digits and underscores")
    if title in ("default", *(section.name for section in earlier)):
        raise error_at(name, keyword, f"this nest already has a version '{title}'")
    if len(earlier) == MAX_VERSIONS:
        raise error_at(name, keyword, f"a nest may have at most {MAX_VERSIONS} version sections")


def _bound(tree: Tree[Token], name: str) -> Bound:
    *loops, relation, _ = map(str, tree.children)
    return Bound(tuple(loops), relation.startswith("<"), number(tree.children[-1], name) + (relation in ("<=", ">")))


def _fact(tree: Tree[Token], name: str) -> Fact:
    tokens = [child for child in tree.children[1:] if isinstance(child, Token)]
    first, *rest = (_title(token, name) for token in tokens if token.type in ("NAME", "STRING"))
    numbers = tuple(number(token, name) for token in tokens if token.type == "INT")
    match str(tree.data):
        case "source":
            return Source(first, rest[0], rest[1], rest[2], tuple(rest[3:]))
        case "export":
            return Export(first)
        case "pad":
            return Pad(first, numbers, tuple(rest))
        case "inline":
            return Inline(first, rest[0])
        case "assume":
            return Assume(first, -numbers[0] if "-" in tokens else numbers[0], tuple(rest))
    return Apart((first, *rest))


def _title(token: object, name: str) -> str:
    assert isinstance(token, Token)
    if token.type != "STRING":
        return str(token)
    # JSON's other escapes would turn "src\new.c" into a name that silently matches no file.
    if "\\" in _ESCAPE.sub("", token):
        raise error_at(name, token, "a backslash in a quoted name must be written twice; folders end in '/'")
    return str(json.loads(token, strict=False))


def directive_of(tree: Tree[Token], name: str) -> Directive:
    verb, *groups, loops, inside = tree.children
    assert isinstance(verb, Token)

    def amounts(parent: Tree[Token]) -> tuple[Amount, ...]:
        return tuple(_amount(child, name) for child in subtrees(parent))

    subjects = tuple(tuple(Subject(str(one.children[0]), amounts(one)) for one in subtrees(group)) for group in groups)
    named = tuple((str(loop.children[0]), next(iter(amounts(loop)), None)) for loop in subtrees(loops))
    return Directive(str(verb), subjects, named, str(inside or ""), verb.line or 0, verb.column or 0)


def _amount(tree: Tree[Token], name: str) -> Amount:
    constant, terms, sign = 0, [], 1
    for child in tree.children:
        if isinstance(child, Token):
            sign = -1 if child == "-" else 1
            continue
        parts = {part.type: part for part in child.children if isinstance(part, Token)}
        factor = sign * number(parts.get("INT", 1), name)
        if "NAME" in parts:
            terms.append((str(parts["NAME"]), factor))
        else:
            constant += factor
    return Amount(constant, tuple(terms))
