"""This module reduces a preprocessed file to what the native compiler needs in order to compile one function."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from pace.cfront.lexicon import INERT, LETTER, NAME
from pace.cfront.skim import Definition

#: The function's callees keep their bodies, nearest first, up to this many characters in all.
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


def excerpt(text: str, functions: Sequence[Definition], wanted: Definition, prefix: str, in_loops: Set[str]) -> Excerpt:
    """Returns the file without the bodies that `wanted` does not need. No name in the file starts with `prefix`.

    Of its callees it needs only those `in_loops`, and all that these call.
    """
    kept, named = _callees(text, functions, wanted, in_loops)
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
    lines.append(f"static __typeof__({wanted.name}) *{prefix}kept __attribute__((__used__)) = {wanted.name};\n")
    return Excerpt("\n".join(lines), offsets)


def _callees(
    text: str, functions: Sequence[Definition], wanted: Definition, in_loops: Set[str]
) -> tuple[set[str], set[str]]:
    """Returns the functions that keep their bodies, and all the names in those bodies."""
    by_name = {function.name: function for function in functions}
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
