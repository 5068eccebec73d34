"""This module lets each thread of an OpenMP loop run its own share of the iterations in vectors.

The directive moves to a copy of the loop's head whose body only counts. So the native compiler's runtime divides the
iterations just as it would have, and each thread's part of a reduction has the same terms in the same order.

    #pragma omp parallel for          #pragma omp parallel
    for (i = 0; i < n; i++)     =>    {   #pragma omp for nowait
        BODY                              for (i = 0; i < n; i++) { left++; last = i; }
                                          run `left` iterations of BODY, which end with `last`   }
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pace.ir.effects import addressed, assigned, declared, target
from pace.ir.reasons import Why
from pace.ir.source import Declined, Loop, OpenMP
from pace.ir.types import INDEX, Symbol
from pace.scop.context import FunctionContext
from pace.scop.normalize.openmp import Private
from pace.spmd.graph import WORD

if TYPE_CHECKING:
    from pace.tao.emit.resumed import Share

#: These clauses go to the parallel region, and these mean nothing once the loop is in vectors.
_OF_THE_TEAM = {"if", "num_threads", "default", "private", "firstprivate", "shared", "reduction", "proc_bind"}
_HINTS = {"simdlen", "safelen", "aligned", "nowait"}


def share_of(loop: Loop, context: FunctionContext, private: Private) -> Share | None:
    """Returns how a thread finds its iterations, or None if it runs them all. Raises `Declined`."""
    if not (directive := loop.openmp):
        return None
    if obstacle := directive.unknown or _obstacle(loop, directive, context, private):
        raise Declined(Why.OPENMP_VECTOR_LOOP(obstacle), loop.location)
    if directive.construct == "simd":
        return None
    counter, has_team = target(loop.step[-1]), directive.construct.startswith("parallel")
    assert counter
    clauses = [f"{name}({text})" for name, text in directive.clauses if name in _OF_THE_TEAM]
    copies = [one for one in (counter, *directive.private * (not has_team)) if one not in declared((loop,))]
    from pace.tao.emit.resumed import Share  # This brings the printer of C with it.

    return Share(
        counter,
        Symbol("left", INDEX),
        Symbol("last", WORD),
        directive.head,
        team=" ".join(clauses) if has_team else None,
        is_static="schedule" in dict(directive.clauses),
        waits=not has_team and "nowait" not in dict(directive.clauses),
        copies=tuple(dict.fromkeys(one.name for one in copies)),
    )


def _obstacle(loop: Loop, directive: OpenMP, context: FunctionContext, private: Private) -> str:
    """Returns the part of a directive that could not be honoured without it, or ""."""
    counter = target(loop.step[-1]) if loop.step else None
    if not counter or addressed(loop.start + loop.step):
        return "a counter in memory"
    if directive.construct == "simd":
        is_shared = private is not None and set(assigned((loop,))) - declared((loop,)) - private
        return "private" if directive.private or is_shared else ""
    if directive.construct.endswith("simd") and counter in context.liveness.after[id(loop)]:
        return "simd"
    # The compilers differ on whether the loop's head reads the private copy.
    copied = (one.name for one in (*directive.private, *directive.reductions) if one is not counter)
    if name := next((one for one in copied if one in directive.head.split()), ""):
        return f"a private {name} that the loop's bounds use"
    allowed = _HINTS | (_OF_THE_TEAM if directive.construct.startswith("parallel") else {"private"})
    harmless = (("schedule", "static"), ("collapse", "1"))
    found = (
        f"{name}({text})" for name, text in directive.clauses if name not in allowed and (name, text) not in harmless
    )
    return next(found, "").replace(" ,", ",").replace(" :", ":")
