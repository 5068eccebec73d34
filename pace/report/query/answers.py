"""Answers queries as plain data. All work with isl is done in an isolated child."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pace.compiler.job import Remark
from pace.ir.source import Declined
from pace.report.nests.index import Entry, NestIndex
from pace.report.query.inquiry import Answer, Inquiry
from pace.report.query.questions import Query, Unanswerable, blame
from pace.support.isolate import Exhausted, Fault, isolated
from pace.tao.isa import available, default_name, vector_unit

VERSION = 1
_MOST_NAMES = 12


def answer(survey: NestIndex, query: Query) -> Answer:
    """Raises `Unanswerable`."""
    if query.kind == "nests":
        return {"query": "nests", "nests": [_nest(entry) for entry in survey.entries]}
    remark = _select(survey, query.nest).remark
    try:
        problem, found = isolated(lambda: _attempt(survey, remark, query))
    except Exhausted as error:
        raise blame(query.nest, f"there is no answer for nest {remark.nest}: {error}") from None
    except Fault as error:
        raise blame(query.nest, f"a fault in PACE; please report it: {error}") from None
    if problem:
        raise Unanswerable(problem)
    return {"query": query.kind, "nest": remark.nest, **found}


def _nest(entry: Entry) -> Answer:
    remark = entry.remark
    return {
        **{key: getattr(remark, key) for key in ("nest", "function", "file", "line", "status", "reason", "advice")},
        "last_line": entry.last_line,
        "transforms": list(remark.transforms),
        "statements": [{"name": s.name, "line": s.place.line, "loops": list(s.loops)} for s in entry.statements],
    }


def _select(survey: NestIndex, wanted: str) -> Entry:
    """Of a function's nests, those that are modelled count. Of those around a line, the innermost does."""
    entries = survey.entries
    if wanted.isascii() and wanted.isdecimal():
        line = int(wanted[:18])
        around = [entry for entry in entries if entry.remark.line <= line <= entry.last_line]
        around = [entry for entry in around if entry.remark.file == survey.job.source] or around
        found = [entry for entry in around if entry.remark.line == max(other.remark.line for other in around)]
    else:
        found = [entry for entry in entries if wanted and wanted in (entry.remark.nest, entry.remark.function)]
    found = [entry for entry in found if entry.statements] or found
    if not found:
        raise blame(wanted, f"no nest has the name, function or line {wanted}; there are: {_names(entries)}")
    if len(found) > 1:
        raise blame(wanted, f"{wanted} has several nests; name one of: {_names(found)}")
    if not found[0].remark.nest:
        raise blame(wanted, f"{found[0].title} is not modelled, because {found[0].remark.reason}")
    return found[0]


def _names(entries: Sequence[Entry]) -> str:
    names = [f"{entry.remark.nest} (line {entry.remark.line})" for entry in entries if entry.remark.nest]
    return ", ".join(names[:_MOST_NAMES] + ["..."] * (len(names) > _MOST_NAMES)) or "none"


def _attempt(survey: NestIndex, remark: Remark, query: Query) -> tuple[str, Any]:
    try:
        return "", _inquiry(survey, remark, query).answer()
    except Declined as declined:
        return str(blame(query.nest, f"there is no answer for nest {remark.nest}: {declined.reason}")), None
    except Unanswerable as error:
        return str(error), None


def _inquiry(survey: NestIndex, remark: Remark, query: Query) -> Inquiry:
    region = survey.region(remark)
    if region is None or region.nest is None:
        region = survey.region(remark, eager=True) or region
    if region is None or region.nest is None:
        reason = region.declined.reason if region and region.declined else remark.reason
        raise blame(query.nest, f"nest {remark.nest} is not modelled, because {reason}")
    nest, job, given = region.nest, survey.job, survey.given(remark)
    isa = given.isa if given.isa in available(job.target) else default_name(job.target, job.machine)
    threads = nest.team is not None or (job.parallel and given.threads)
    after = survey.chosen(remark).directives if query.after is None else query.after
    return Inquiry(nest, query, after, vector_unit(isa, job.target, job.machine), threads)
