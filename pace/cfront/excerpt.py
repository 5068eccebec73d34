"""This module reduces a preprocessed file to what the native compiler needs in order to compile some functions."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from pace.cfront.lexicon import INERT, LETTER, NAME
from pace.cfront.skim import Definition
from pace.cfront.words import bare_code

#: Each function's callees keep their bodies, nearest first, up to this many characters in all.
_CALLEE_CHARACTERS = 40_000
_NAME = re.compile(NAME, re.ASCII)
_MARKER = re.compile(r"^#[ \t]*(?:line[ \t]+)?\d.*", re.MULTILINE | re.ASCII)
_BOUNDARY = re.compile(rf"(?P<before>(?<!{LETTER})(?:for|while)(?!{LETTER}))|(?P<after>[;}}\n]|%>)|{INERT}", re.ASCII)


class Excerpt(NamedTuple):
    """An excerpt has no line markers, and none of its lines crosses the start or the end of a loop.

    So a line number tells the loop, even where a macro has put several on one line of the source.
    """

    text: str
    #: This maps the number of each line in a function's body to the offset in the file at which that line starts.
    offsets: dict[int, int]


def excerpt(text: str, functions: Sequence[Definition], wanted: Mapping[str, Set[str]], prefix: str) -> Excerpt:
    """Returns the file without the bodies that the `wanted` functions do not need. No name in it starts with `prefix`.

    Each wanted function is mapped to the callees in its loops. It needs only those, and all that they call.
    """
    by_name, kept, named = {function.name: function for function in functions}, set[str](), set[str]()
    for name, in_loops in wanted.items():
        own, seen = _callees(text, by_name, by_name[name], in_loops)
        kept |= own
        named |= seen
    pending = list(named - kept)
    while pending:
        if (callee := by_name.get(pending.pop())) and callee.name not in kept and _needs_body(text, callee):
            kept.add(callee.name)
            named.update(inside := _NAME.findall(text, callee.body, callee.end))
            pending += inside
    lines: list[str] = []
    offsets: dict[int, int] = {}
    position = 0
    for function in functions:
        lines += _without_markers(text[position : function.body])
        position = function.end
        if function.name in kept:
            for offset, line in _lines(text, function.body, function.end):
                lines.append(line)
                offsets[len(lines)] = offset
        else:
            # The compiler would remove a call of an empty function, and with it the loops that feed the call.
            lines.append(";" if function.name in named else "{}")
    lines += _without_markers(text[position:])
    lines += (f"static __typeof__({name}) *{prefix}{name} __attribute__((__used__)) = {name};\n" for name in wanted)
    return Excerpt("\n".join(lines), offsets)


def _callees(
    text: str, by_name: Mapping[str, Definition], wanted: Definition, in_loops: Set[str]
) -> tuple[set[str], set[str]]:
    """Returns the functions that keep their bodies, and all the names in those bodies."""
    kept, named, room = [wanted], {wanted.name}, _CALLEE_CHARACTERS
    for function in kept:
        for name in _NAME.findall(text, function.body, function.end):
            is_needed = function is not wanted or name in in_loops
            callee = by_name.get(name) if is_needed and by_name.get(name) not in kept else None
            named.add(name)
            if callee and (size := len(_MARKER.sub("", text[callee.body : callee.end]))) <= room:
                kept.append(callee)
                room -= size
    return {function.name for function in kept}, named


def _needs_body(text: str, function: Definition) -> bool:
    """Returns whether a call cannot do with the function's head: it is an old-style one, or demands inlining."""
    head = bare_code(text[function.start : function.body])[0]
    return "always_inline" in head or head.rstrip().endswith(";")


def _without_markers(text: str) -> list[str]:
    return [line for line in _MARKER.sub("", text).split("\n") if line]


def _lines(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """Splits a body before each loop and after each statement, and yields the pieces with their offsets."""
    cuts = [start]
    for match in _BOUNDARY.finditer(text, start, end):
        if match["before"] or match["after"]:
            cuts.append(match.start() if match["before"] else match.end())
    for first, last in zip(cuts, [*cuts[1:], end], strict=True):
        piece = text[first:last].lstrip(" \t")
        # Only a comment or a raw string has several lines.
        yield from ((last - len(piece), line) for line in _without_markers(piece))
