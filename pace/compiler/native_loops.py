"""This module gives each nest of a function the native compiler's account of what it does with the nest's loops."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import Any

from pace.cfront.excerpt import Excerpt
from pace.ir.nest import NativeLoop, Nest
from pace.ir.types import Symbol
from pace.scop.detect import ScopCandidate
from pace.scop.tree import loops
from pace.support.records import replace
from pace.toolchain.vectorizer import Finding, Vectorizer


def findings_in(excerpt: Excerpt, vectorizer: Vectorizer) -> list[Finding] | None:
    """Returns what the native compiler says of an excerpt, in order, with an offset in the file for each line."""
    found, offsets = vectorizer.findings(excerpt.text), excerpt.offsets
    return found and sorted((offsets[line], name, value) for line, name, value in found if line in offsets)


def findings_between(findings: list[Finding], start: int, end: int) -> list[Finding]:
    return findings[bisect_left(findings, (start,)) : bisect_left(findings, (end,))]


def with_native_loops(
    candidates: list[ScopCandidate], findings: Callable[[], list[Finding] | None]
) -> list[ScopCandidate]:
    """Sets `native_loops` in the candidates of one function. It asks for the findings when the first nest turns up."""

    def completed(candidate: ScopCandidate) -> ScopCandidate:
        nest = candidate.nest
        if nest and (found := findings()) is not None:
            nest = replace(nest, native_loops=_by_counter(nest, found))
        return replace(candidate, nest=nest, inner=cache(lambda: list(map(completed, candidate.inner()))))

    return list(map(completed, candidates))


def _by_counter(nest: Nest, findings: list[Finding]) -> dict[Symbol, NativeLoop]:
    """Gives each finding, which has an offset for its line, to the innermost loop around that offset.

    A loop may be reported several times: for its epilogue, or for each place where it is inlined. The greatest counts.
    """
    spans = [(loop.span, loop.counter) for loop in loops(nest.body) if loop.span]
    fields: dict[Symbol, dict[str, Any]] = {}
    for offset, name, value in (one for span, _ in spans for one in findings_between(findings, span.start, span.end)):
        innermost = max((span.start for span, _ in spans if span.start <= offset < span.end), default=None)
        kind = type(getattr(NativeLoop(), name))
        for known in (fields.setdefault(counter, {}) for span, counter in spans if span.start == innermost):
            known[name] = kind(max(value, known.get(name, 0)))
    return {counter: NativeLoop(**known) for counter, known in fields.items()}
