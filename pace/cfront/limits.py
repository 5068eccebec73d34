"""This module limits the size and depth of code. Past these limits, code is left to the native compiler."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pace.cfront.tokens import Tokens
from pace.ir.reasons import Reason, Why

MAX_CHARACTERS = 4_000_000
MAX_TOKENS = 200_000
MAX_BRACKETS = 100
#: This limits the nesting of statements. Each `else if` is one more level.
MAX_NESTING = 100
#: This limits the tokens in a row without a comma or semicolon, at one level of brackets and those around it.
MAX_RUN = 2000
#: Code within the limits above can need this many Python frames.
_FRAMES = 12_000


def excess(tokens: Tokens, where: range) -> tuple[Reason, int] | None:
    """Returns the limit that a range exceeds and the token at which it does, or None."""
    runs = [0]
    for index in where:
        word = tokens.words[index]
        runs[-1] += 1
        if word in ("(", "[", "{"):
            runs.append(0 if word == "{" else runs[-1])
            if len(runs) > MAX_BRACKETS + 1:
                return Why.DEEP_BRACKETS(MAX_BRACKETS), index
        elif word in (")", "]", "}") and len(runs) > 1:
            runs.pop()
            if word == "}":
                runs[-1] = 0
        elif word in (",", ";"):
            runs[-1] = runs[-2] if len(runs) > 1 else 0
        elif runs[-1] > MAX_RUN:
            return Why.LONG_OPERATOR_CHAIN(MAX_RUN), index
    return None


@contextmanager
def headroom() -> Iterator[None]:
    """Makes the limits independent of how deep the caller's stack already is."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + _FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
