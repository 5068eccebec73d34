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
MAX_CHAIN = 2000
#: Code within the limits above can need this many Python frames.
_FRAMES = 12_000


def exceeded_limit(tokens: Tokens, where: range) -> tuple[Reason, int] | None:
    """Returns the limit that a range exceeds and the token at which it does, or None."""
    lengths = [0]
    for index in where:
        word = tokens.words[index]
        lengths[-1] += 1
        if word in ("(", "[", "{"):
            lengths.append(0 if word == "{" else lengths[-1])
            if len(lengths) > MAX_BRACKETS + 1:
                return Why.DEEP_BRACKETS(MAX_BRACKETS), index
        elif word in (")", "]", "}") and len(lengths) > 1:
            lengths.pop()
            if word == "}":
                lengths[-1] = 0
        elif word in (",", ";"):
            lengths[-1] = lengths[-2] if len(lengths) > 1 else 0
        elif lengths[-1] > MAX_CHAIN:
            return Why.LONG_OPERATOR_CHAIN(MAX_CHAIN), index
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
