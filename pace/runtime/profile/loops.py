"""This module finds the outermost loops in a source's text, so that any build's samples can be given to nests."""

from __future__ import annotations

import os
import re

MAX_BYTES = 16 << 20
_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*|^[ \t]*\#(?:\\\n|[^\n])*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(\w+|[(){};])""",
    re.DOTALL | re.MULTILINE,
)


def outermost_loops(path: str) -> list[tuple[int, int]]:
    """Returns the first and last line of each outermost loop. Loops that macros hide are not found."""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_BYTES or not os.access(path, os.R_OK):
        return []
    with open(path, encoding="latin-1") as stream:
        text = stream.read().removeprefix("\xef\xbb\xbf")
    words, lines, line, counted = [], [], 1, 0
    for token in (token for token in _TOKEN.finditer(text) if token[1]):
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        words.append(token[1])
        lines.append(line)
    found, at = [], 0
    while at < len(words):
        end = at + 1
        if words[at] in ("for", "while", "do"):
            end = min(_statement_end(words, at), len(words))
            found.append((lines[at], lines[end - 1]))
        at = end
    return found


def _statement_end(words: list[str], at: int) -> int:
    """Returns the index after the statement that starts at `at`.

    `waiting` holds the `if`s that an `else` may follow, and the `do`s that a `while` must follow.
    """
    waiting = []
    while at < len(words):
        word = words[at]
        if word in ("for", "while", "if", "switch", "do"):
            waiting += [word] * (word in ("if", "do"))
            at = at + 1 if word == "do" else _past(words, at + 1, ")")
            continue
        at = _past(words, at, "}" if word == "{" else ";")
        while waiting:
            if waiting.pop() == "do":
                at = _past(words, at, ";")
            elif words[at : at + 1] == ["else"]:
                at += 1
                break
        else:
            break
    return at


def _past(words: list[str], at: int, closer: str) -> int:
    depth = 0
    for place in range(at, len(words)):
        depth += (words[place] in "({") - (words[place] in ")}")
        if depth < 0 or (depth == 0 and words[place] == closer):
            return place + (depth == 0)
    return len(words)
