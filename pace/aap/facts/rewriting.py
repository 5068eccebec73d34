"""This module makes small changes to preprocessed text, after which every line still maps to its source line."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple

from pace.cfront.lines import LineMap
from pace.cfront.skim import skim
from pace.cfront.tokens import TAGS, Tokens
from pace.tao.emit import declarations
from pace.toolchain.target import Target

OWN_NAME = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")
#: The operands of these attributes are expressions.
_EVALUATING = ("cleanup", "aligned", "vector_size", "malloc", "copy")


class Replacement(NamedTuple):
    """A replacement puts new text in the place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


def replaced(text: str, replacements: Iterable[Replacement], lines: LineMap | None = None) -> str:
    """Applies replacements that do not overlap. `lines` is needed if any of them takes a line break away."""
    pieces, done = [], 0
    for start, end, new in sorted(replacements, key=lambda one: one[:2]):
        pieces += [text[done:start], new]
        if lines and text.find("\n", start, end) >= 0:
            pieces += ["\n", lines.position(end).marker]
        done = end
    return "".join([*pieces, text[done:]])


def renamed(text: str, names: Mapping[str, str], target: Target) -> str:
    """Renames identifiers. Members and locals of these names change too, which keeps every meaning.

    `__func__` keeps its value. Tags keep their names, since across files structs are one type only if their tags agree.
    """
    if not names:
        return text
    tokens, functions = Tokens(text, 0, len(text), target), skim(text).functions
    words, starts = tokens.words, [function.body for function in functions]
    replacements = []
    tags = {tokens.after_annotations(index + 1) for index, word in enumerate(words) if word in TAGS}
    attribute_end = operand_end = 0
    for index, word in enumerate(words[: tokens.count]):
        if index >= attribute_end and word in ("__attribute", "["):
            attribute_end = tokens.after_annotation(index)
        elif index < attribute_end and index >= operand_end:
            operand_end = tokens.after(index + 1) if word.strip("_") in _EVALUATING and words[index + 1] == "(" else 0
        elif word in names and index not in tags:
            replacements.append(Replacement(*tokens.spans[index], names[word]))
        elif word in OWN_NAME:
            number = bisect_right(starts, tokens.spans[index][0])
            if number and (name := functions[number - 1].name) in names:
                replacements.append(Replacement(*tokens.spans[index], declarations.function_name_literal(name)))
    return replaced(text, replacements)


def text_hash(text: str) -> str:
    """Returns a hash of the code alone. Comments, blank lines and the paths of headers do not count."""
    lines = (line for line in text.split("\n") if not line.startswith(("# ", "#define ", "#undef ")))
    return blake2b(" ".join(" ".join(lines).split()).encode("latin-1"), digest_size=8).hexdigest()
