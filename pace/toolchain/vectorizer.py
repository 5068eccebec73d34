"""This module asks the native compiler what its vectorizer and its other loop passes do with a text.

The user's own command stays as it is, because a further flag would show in debug information and in ccache's keys.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from pace.support import cache
from pace.toolchain import flags, processes, response, steps
from pace.toolchain.command import Command
from pace.toolchain.effective import EffectiveFlags
from pace.toolchain.native import NativeError, compiler_identity

_REPORT_FLAGS = {
    "gcc": ("-fopt-info-vec-loop-optimized",),
    "clang": ("-Rpass=loop-(vectorize|idiom|interchange|unroll-and-jam)", "-fno-caret-diagnostics"),
}
#: These spare the back end, and passes that come after those that report. They take three fifths off the time.
_SHORTCUTS = {
    "gcc": ("-dx", "--param=vect-epilogues-nomask=0", "-fno-ivopts", "-fno-predictive-commoning"),
    "clang": ("-emit-llvm",),
}
#: These flags do not change what becomes of a loop. Without them, more builds share an answer.
_IRRELEVANT = ("-g", "-flto", "-fdebug-", "-ffile-prefix-map", "-fmacro-prefix-map", "-frandom-seed", "-pipe")

#: Neither compiler translates these messages. The word before them, such as "optimized" or "remark", is not read.
_LINE = re.compile(r"^[^:\n]*:(\d+):(.*)", re.MULTILINE)
#: Each message gives the facts that its groups are named after. A group that is not a number stands for 1.
_MESSAGES = (
    r"(?P<vectorized>loop vectorized)(?: using (?:masked )?(?P<vector_bytes>\d+) byte vectors)?",
    r"(?P<vectorized>vectorized) (?:outer )?loop \(vectorization width: (?:(?P<lanes>\d+)|vscale x \d+), "
    r"interleaved count: (?P<interleave>\d+)",
    r"interleaved loop \(interleaved count: (?P<interleave>\d+)",
    r"(?P<library_call>split to 0 loops and [1-9]|Transformed loop-strided store|Formed a call to)",
    r"(?P<partial_library_call>split to [1-9]\d* loops and [1-9])",
    r"(?P<interchanged>loops interchanged|Loop interchanged)",
    r"unroll and jam(?: with factor|med loop by a factor of) (?P<jam>\d+)",
)

#: A finding is a line of the text, the name of a field of `pace.ir.nest.NativeLoop`, and its value.
Finding = tuple[int, str, int]


class Vectorizer(NamedTuple):
    """This is the native compiler under the user's flags, set to report on its loop passes."""

    #: This stands for the compiler and its flags in the cache's keys.
    identity: str
    #: If these are empty, only the cache can answer.
    native: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    def findings(self, text: str) -> list[Finding] | None:
        """Returns what the compiler says of a preprocessed text that has no line markers, or None if it fails."""
        key = cache.key("native loops", self.identity, *_MESSAGES, text)
        if (stored := cache.load(key)) is not None:
            return [(line, name, value) for line, name, value in json.loads(stored)]
        if not self.native:
            return None
        try:
            step = response.fit(list(self.native), list(self.arguments))
            status, _, messages = processes.capture(step, text.encode("latin-1"))
        except (NativeError, OSError):
            return None
        if status:
            return None
        found = list(parse_findings(messages.decode("latin-1")))
        cache.store(key, json.dumps(found).encode())
        return found


def vectorizer_of(command: Command, effective: EffectiveFlags, compiler: str) -> Vectorizer | None:
    """Returns None if a wrapper adds a flag under which asking would leave files behind."""
    if effective.has_side_files and not command.having(flags.SIDE_FILES):
        return None
    given = (one.words for one in command.having(flags.PLAIN) if not one.words[-1].startswith(_IRRELEVANT))
    settings = [word for words in given for word in words] + _relevant(effective.for_compiling)
    settings += (*_REPORT_FLAGS[compiler], *_SHORTCUTS[compiler])
    arguments = (*settings, "-fno-lto", "-undef", "-w", "-S", *steps.TEXT, "-")
    identity = cache.key(compiler_identity(command.native), *arguments, *_relevant(effective.flags.switches()))
    return Vectorizer(identity, tuple(command.native), (*arguments, "-o", os.devnull))


def parse_findings(messages: str) -> Iterator[Finding]:
    for line, message in _LINE.findall(messages):
        for match in filter(None, (re.search(pattern, message) for pattern in _MESSAGES)):
            for name, value in match.groupdict().items():
                if value:
                    yield int(line), name, int(value) if value.isdecimal() else 1


def _relevant(switches: list[str]) -> list[str]:
    return [flag for flag in switches if not flag.startswith(_IRRELEVANT)]
