"""This module reads the runtime's C headers as text that can be spliced into a preprocessed file."""

import os
import re
from collections.abc import Iterable

INCLUDE_FOLDER = os.path.join(os.path.dirname(__file__), "include")
#: These are each part's headers, in order. A file that has both parts needs what they share only once.
PROBES = ("include/pace_system.h", "profile/probes.h")
ONLINE = ("include/pace_system.h", "include/pace_search.h", "include/pace_store.h", "include/pace_online.h")


def embedded(headers: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the text of each header without its preprocessor directives."""
    return tuple(re.sub(r"^#.*\n", "", _read(name), flags=re.MULTILINE) for name in headers)


def hidden_function(text: str) -> str:
    """Returns a library function that the runtime calls and that a static of this C file hides, or ""."""
    code = "".join(map(_read, {*PROBES, *ONLINE}))
    return hidden_among(text, re.findall(r'(?:__asm__\("|__builtin_)(\w+)', code))


def hidden_among(text: str, names: Iterable[str]) -> str:
    """Returns one of these names that the C file may declare static, or "". Even a built-in's call would go there."""
    before = r"(?:[\w\s*,\[\]]|\(\s*\*|=[^,;(){}]*,|\{[^{}]*\})*?"
    found = re.search(rf"\bstatic\b{before}\b({'|'.join(sorted(set(names)))})\s*(?:[()\[=;,]|__attr)", text)
    return found[1] if found else ""


def _read(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as stream:
        return stream.read()
