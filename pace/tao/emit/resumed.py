"""This module prints the call site of a loop whose original finishes what the generated code has left."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pace.ir.loops import Code
from pace.ir.types import Symbol
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.instrumentation import Instrumentation, InstrumentationPrinter
from pace.tao.emit.printer import StatementPrinter, indented
from pace.tao.emit.site import FastPath, Scope, names_in, stem_of
from pace.tao.isa import VectorUnit


class Share(NamedTuple):
    """A share is the iterations of an OpenMP loop that one thread runs."""

    counter: Symbol
    #: These hold how many of them are still to run, and the counter's value in the last.
    left: Symbol
    last: Symbol
    #: This is the text between the loop's parentheses.
    head: str
    #: These are the clauses of the parallel region, if the directive opens one.
    team: str | None
    is_static: bool
    #: The threads wait for each other after the loop.
    waits: bool
    #: Each thread needs its own copies of these variables.
    copies: tuple[str, ...]


class ResumedLoop(NamedTuple):
    """This is the code that runs before a loop or, if that `has_start`, between its first clause and the rest of it."""

    code: Code
    has_start: bool
    #: The loop may be left by a jump, so that nothing after it is sure to run.
    has_exits: bool
    #: This is a static `int` that the code names.
    counter: Symbol | None
    share: Share | None
    instrumentation: Sequence[Instrumentation] = ()


def print_resumed_loop(
    scope: Scope, loop: ResumedLoop, prefix: str, unit: VectorUnit, typedefs: Sequence[str], functions: Sequence[str]
) -> tuple[str, FastPath]:
    """Returns what stands before the loop's keyword, and the rest of its C."""
    added, share = [InstrumentationPrinter(one, prefix) for one in loop.instrumentation], loop.share
    spellings, ahead, accessors = names_in(scope, prefix)
    spellings |= {symbol: text for one in added for symbol, text in one.spellings().items()}
    spellings |= {one: f"{prefix}{one.name}" for one in (share.left, share.last)} if share else {}
    if loop.counter:
        # Under `default(none)`, the site could not name the variable itself.
        accessor = f"{prefix}{stem_of(scope)}_{loop.counter.name}"
        spellings[loop.counter] = f"(*{accessor}())"
        ahead += [
            f"static __inline__ int *{accessor}(void)",
            "{",
            "    static int count;",
            "    return &count;",
            "}",
            "",
        ]
    site = StatementPrinter(ExpressionPrinter(prefix, prefix + "_", spellings), unit).block(loop.code, set(spellings))
    entering, leaving = [line for one in added for line in one.on_entry()], [one.on_exit("0") for one in added]
    resuming = [f"for (; {spellings[share.left]}-- > 0 ? 1 : 0 &&" if share else "for (;"] * loop.has_start
    inside = [*entering, "{", *indented(site), "}", *leaving * loop.has_exits, *resuming]
    before = ["1;) {" if loop.has_start else "{", *indented(inside), ""]
    after = [*indented([*leaving * (not loop.has_exits), *["break;"] * loop.has_start]), "}"]
    after += [*["#pragma omp barrier"] * share.waits, "}"] if share else []
    code = FastPath(
        tuple(dict.fromkeys([*typedefs, *(text for one in added for text in one.headers())])),
        "\n".join([*(line for one in added for line in one.file_scope()), *functions, *ahead, ""]),
        "\n".join(before),
        "\n".join([*after, ""]),
        tuple(accessors),
    )
    return _finding(share, spellings[share.left], spellings[share.last]) if share else "", code


def _finding(share: Share, left: str, last: str) -> str:
    """Returns the code that finds a thread's share. The native compiler works out its loop without running it."""
    lines = [
        *([] if share.team is None else [f"#pragma omp parallel {share.team}"]),
        "{",
        f"    long long {left} = 0;",
        f"    unsigned long long {last} = 0;",
        f"#pragma omp for{' schedule(static)' * share.is_static} nowait",
        f"    for ({share.head}) {{ {left}++; {last} = (unsigned long long){share.counter.name}; }}",
        *(f"    __typeof__({name}) {name};" for name in share.copies),
    ]
    return "\n".join([*lines, ""])
