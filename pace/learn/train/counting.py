"""This module runs a C program with a counter in each loop whose trip count the analysis cannot bound."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from pace.aap.facts.calls import Calls, Flow
from pace.aap.facts.index import Index
from pace.aap.facts.intervals import Intervals
from pace.aap.facts.rewriting import Replacement, replaced
from pace.aap.program.trips import Trips
from pace.cfront.tokens import Tokens
from pace.ir.effects import assigned, descend, expressions, target, variables
from pace.ir.source import Foreign, If, Invoke, Jump, Loop
from pace.ir.types import Symbol
from pace.learn.corpus.kernel import Array, Problem
from pace.tao.emit import counters
from pace.toolchain import probe
from pace.toolchain.native import NativeError
from pace.toolchain.preprocess import preprocess_in
from pace.toolchain.processes import StepFailed, run_step
from pace.toolchain.target import Target

#: A counted loop is a loop's features, with its mean iterations for each entry.
CountedLoop = tuple[dict[str, float], float]

#: A kernel reads `struct pace_table` as a type of its own.
_FLAGS = ("-w", "-fno-strict-aliasing")


def count_program(source: str, native: Sequence[str], folder: str) -> list[CountedLoop]:
    """Counts the loops of a file with a `main` that needs no input, or raises `StepFailed`."""
    counted = _CountedProgram(source, native, folder)
    return counted.run(counted.build("-O0", counted.instrumented()))


def count_kernel(source: str, problems: Sequence[Problem], native: Sequence[str], folder: str) -> list[CountedLoop]:
    """Counts the loops of the file's `kernel` separately for each problem, or raises `StepFailed`.

    Large problems would take seconds. So innermost loops run without their bodies, where that changes no count.
    """
    counted = _CountedProgram(source, native, folder)
    flow = counted.calls.flow("kernel")
    if flow is None:
        raise StepFailed(f"{source} has no kernel that PACE can read")
    control, data, calls = _control_variables(flow), bytearray(), []
    may_skip = True
    for problem in problems:
        arguments = []
        for parameter, given in zip(flow.function.parameters, problem.arguments, strict=True):
            # A struct is read for its sizes.
            controls = isinstance(given, Array) and parameter in control and given.passing != "struct"
            may_skip &= not (controls and isinstance(given, Array) and given.written)
            arguments.append(_argument(given, data if controls else None))
        calls.append(arguments)
    skipped = {
        id(one) for one in flow.statements if may_skip and isinstance(one, Loop) and _can_skip_body(one, control)
    }
    main = counters.kernel_main(calls)
    program, stdin = counted.build("-O2", counted.instrumented(skipped) + main), Path(folder, "counted.in")
    stdin.write_bytes(data)
    return [one for number in range(len(problems)) for one in counted.run([*program, str(number)], str(stdin))]


class _CountedProgram:
    """A counted program is a preprocessed file that can be instrumented, built and run."""

    def __init__(self, source: str, native: Sequence[str], folder: str) -> None:
        self._native, self._folder, self._name = native, os.path.abspath(folder), os.path.basename(source)
        text = preprocess_in(folder, native, ["-include", counters.HEADER], os.path.abspath(source))
        self._index = Index(text, _target(tuple(native)))
        self.calls = Calls(self._index)
        self._loops = list(unbounded_loops(self.calls))

    def instrumented(self, skipped: Collection[int] = ()) -> str:
        return instrumented(self._index, [loop for loop, _ in self._loops], skipped)

    def build(self, level: str, text: str) -> list[str]:
        path, program = os.path.join(self._folder, "counted.i"), os.path.join(self._folder, "counted")
        Path(path).write_text(text, "latin-1")
        _step(f"building {self._name}", [*self._native, level, *_FLAGS, path, "-o", program, "-lm"])
        return [program]

    def run(self, command: Sequence[str], stdin: str | None = None) -> list[CountedLoop]:
        """Runs the program and returns its counts. Loops that are never reached are left out."""
        _, found, line = _step(f"running {self._name}", command, stdin).rpartition(b"\ncounts")
        if not found:
            raise StepFailed(f"{self._name} printed no counts")
        rows = (map(int, word.split(b":")) for word in line.split())
        return [(self._loops[number][1], trips / entries) for number, entries, trips in rows]


def unbounded_loops(calls: Calls) -> Iterator[tuple[Loop, dict[str, float]]]:
    """Yields the loops of unknown trip count with their features, but not those of headers, which recur."""
    trips = Trips(calls, Intervals(calls))
    for name, item in calls.index.functions.items():
        flow = calls.flow(name) if item.definition and item.definition.loops else None
        if flow and not flow.function.location.file.endswith(".h"):
            yield from trips.unbounded(flow)


def instrumented(index: Index, loops: Sequence[Loop], skipped: Collection[int] = ()) -> str:
    """Returns the file's text with counters. The loops whose `id` is in `skipped` do not run their bodies."""
    insertions = []
    for number, loop in enumerate(loops):
        tokens = Tokens(index.text, loop.span.start, loop.span.end, index.target)
        opening = tokens.words.index("(")
        closing = tokens.partner[opening]
        clauses = tokens.split(";", opening + 1, closing)
        test = clauses[len(clauses) // 2]
        before, after = counters.around_counted_test(number, is_empty=not test)
        insertions += [
            (loop.span.start, counters.count_entry(number)),
            (tokens.spans[test.start - 1][1], before),
            (tokens.spans[test.stop][0], after),
            (tokens.spans[closing][1], counters.skip_body() if id(loop) in skipped else ""),
        ]
    return replaced(index.text, (Replacement(offset, offset, text) for offset, text in insertions))


@cache
def _target(native: tuple[str, ...]) -> Target:
    return probe.derive_target(probe.parse_macros(preprocess_in(os.curdir, native, ["-dM"], os.devnull)), [], "-O2")


def _step(what: str, command: Sequence[str], stdin: str | None = None) -> bytes:
    try:
        return run_step(what, command, stdin)
    except NativeError:
        raise StepFailed(f"{what} failed: {command[0]} cannot be run") from None


def _control_variables(flow: Flow) -> set[Symbol]:
    """Returns the variables that may decide which loops run, and how often."""
    deciding = (one for one in flow.statements if isinstance(one, Loop | If))
    found = variables(*(one.condition for one in deciding if any(isinstance(s, Loop | Jump) for s in descend([one]))))
    while True:
        sources = variables(*(expr for one in flow.statements if target(one) in found for expr in expressions(one)))
        if sources <= found:
            return found
        found |= sources


def _can_skip_body(loop: Loop, control: set[Symbol]) -> bool:
    is_plain = not any(isinstance(one, Loop | Jump | Invoke | Foreign) for one in descend(loop.body))
    return is_plain and control.isdisjoint(assigned(loop.body))


def _argument(given: float | Array, data: bytearray | None) -> str:
    """Returns the C for an argument. An array's values are appended to `data`, the program's input, or are zeros."""
    if not isinstance(given, Array):
        return counters.scalar_argument(given)
    size = prod(given.shape) * np.dtype(given.element).itemsize
    array = counters.array_argument(size, None if data is None else len(data))
    if data is not None:
        data += given.fill(np.random.default_rng(1), given.shape).astype(given.element).tobytes()
    if given.passing == "struct":
        return counters.struct_argument(array, given.shape[0], given.shape[1])
    return counters.row_pointers_argument(array, given.shape[0], size) if given.passing == "rows" else array
