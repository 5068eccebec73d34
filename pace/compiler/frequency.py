"""This module guesses how often each place in a file runs, from the loops around it and around the calls that reach it.

The guess orders a file's nests, and tells which are cold. `pace partition` makes better estimates, from the whole
program.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from pace.cfront.lexicon import NAME
from pace.cfront.skim import Definition
from pace.compiler.parsed import ParsedFile
from pace.ir.effects import blocks
from pace.ir.source import Block, Invoke, Loop, Statement

#: A loop is taken to run the first of these numbers of times, and a function with unknown callers the second.
_REPEATS, UNKNOWN = 100, 10
_GREATEST = _REPEATS**4
_DEEPEST_CALL = 12


class Frequencies:
    """These are the estimated numbers of executions in one run of the program. Only `main` is known to run once."""

    def __init__(self, file: ParsedFile) -> None:
        self._file, self._definitions = file, {one.name: one for one in file.functions}
        self._of_functions: dict[str, int] = {"main": 1}
        self._inside: dict[str, tuple[dict[int, int], dict[str, int]]] = {}

    def of_loop(self, definition: Definition, start: int) -> int:
        """Returns how often the loop that starts at this offset is reached."""
        return min(self.of_function(definition.name) * self._counts(definition)[0].get(start, 1), _GREATEST)

    def of_function(self, name: str, depth: int = 0) -> int:
        if name not in self._of_functions:
            self._of_functions[name] = UNKNOWN  # This stands for a recursive call, and at the end of a long chain.
            if depth < _DEEPEST_CALL and (callers := self._callers[name]):
                calls = (self.of_function(one.name, depth + 1) * self._calls(one, name) for one in callers)
                total, definition = min(sum(calls), _GREATEST), self._definitions[name]
                # In a library, other files are the likelier callers.
                is_own = "main" in self._definitions or "static" in self._names(definition.start, definition.body)
                self._of_functions[name] = total if is_own else max(total, UNKNOWN)
        return self._of_functions[name]

    def _calls(self, caller: Definition, name: str) -> int:
        """A caller that only takes the function's address, or that cannot be parsed, may call it many times."""
        return self._counts(caller)[1].get(name, UNKNOWN)

    def _counts(self, definition: Definition) -> tuple[dict[int, int], dict[str, int]]:
        """Returns how often one execution of a function reaches each of its loops, and calls each of its callees."""
        if definition.name not in self._inside:
            loops, calls = self._inside[definition.name] = dict[int, int](), defaultdict[str, int](int)
            try:
                function = self._file.function(definition)
            except Exception:  # The function's own remark says what is wrong with it.
                function = None
            for statement, count in _with_counts(function.body if function else (), 1):
                if isinstance(statement, Loop):
                    loops[statement.span.start] = count
                elif isinstance(statement, Invoke):
                    calls[statement.callee] += count
        return self._inside[definition.name]

    @cached_property
    def _callers(self) -> dict[str, list[Definition]]:
        callers = defaultdict[str, list[Definition]](list)
        for definition in (one for one in self._file.functions if not one.in_system_header):
            for name in self._definitions.keys() & self._names(definition.body, definition.end):
                callers[name].append(definition)
        return callers

    def _names(self, start: int, end: int) -> list[str]:
        return re.compile(NAME, re.ASCII).findall(self._file.text, start, end)


def _with_counts(block: Block, count: int) -> Iterator[tuple[Statement, int]]:
    for statement in block:
        yield statement, count
        for inner in blocks(statement):
            yield from _with_counts(inner, min(count * _REPEATS, _GREATEST) if isinstance(statement, Loop) else count)
