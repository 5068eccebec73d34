"""This module answers queries as plain data. All work with isl is done in an isolated child process."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from pace.compiler.job import Remark
from pace.ir.source import Declined
from pace.report.nests.index import NestIndex, NestSite
from pace.report.query.analysis import Answer, NestAnalysis
from pace.report.query.language import Query, QueryError, query_error
from pace.support.isolate import Exhausted, Fault, isolated
from pace.tao.isa import available, default_name, vector_unit

VERSION = 1
_MOST_NAMES = 12


def answer(index: NestIndex, query: Query) -> Answer:
    """Returns the answer in its JSON form, or raises `QueryError`."""
    if query.kind == "nests":
        return {"query": "nests", "nests": [_nest(site) for site in index.sites]}
    remark = _select(index, query.nest).remark
    try:
        problem, found = isolated(lambda: _answer_or_error(index, remark, query))
    except Exhausted as error:
        raise query_error(query.nest, f"there is no answer for nest {remark.nest}: {error}") from None
    except Fault as error:
        raise query_error(query.nest, f"a fault in PACE; please report it: {error}") from None
    if problem:
        raise QueryError(problem)
    return {"query": query.kind, "nest": remark.nest, **found}


def formatted(answers: list[Answer], as_json: bool, as_text: Callable[[Answer], str]) -> str:
    """Returns what `pace query` prints for these answers."""
    if as_json:
        return json.dumps({"version": VERSION, "answers": answers}, indent=2) + "\n"
    return "\n".join(map(as_text, answers))


def _nest(site: NestSite) -> Answer:
    remark = site.remark
    return {
        **{key: getattr(remark, key) for key in ("nest", "function", "file", "line", "status", "reason", "advice")},
        "last_line": site.last_line,
        "transforms": list(remark.transforms),
        "statements": [{"name": s.name, "line": s.place.line, "loops": list(s.loops)} for s in site.statements],
    }


def _select(index: NestIndex, wanted: str) -> NestSite:
    """Returns the nest with this name, function or line.

    Of the nests around a line it takes the innermost, and of several it prefers those that are modelled.
    """
    sites = index.sites
    if wanted.isascii() and wanted.isdecimal():
        line = int(wanted[:18])
        around = [site for site in sites if site.remark.line <= line <= site.last_line]
        around = [site for site in around if site.remark.file == index.job.source] or around
        around = [site for site in around if not site.remark.is_loop] or around
        found = [site for site in around if site.remark.line == max(other.remark.line for other in around)]
    else:
        found = [site for site in sites if wanted and wanted in (site.remark.nest, site.remark.function)]
    found = [site for site in found if site.statements] or [site for site in found if not site.is_single_loop] or found
    if not found:
        raise query_error(wanted, f"no nest has the name, function or line {wanted}; there are: {_names(sites)}")
    if len(found) > 1:
        raise query_error(wanted, f"{wanted} has several nests; name one of: {_names(found)}")
    if not found[0].remark.nest:
        raise query_error(wanted, f"{found[0].title} is not modelled, because {found[0].remark.reason}")
    return found[0]


def _names(sites: Sequence[NestSite]) -> str:
    names = [f"{site.remark.nest} (line {site.remark.line})" for site in sites if site.remark.nest]
    return ", ".join(names[:_MOST_NAMES] + ["..."] * (len(names) > _MOST_NAMES)) or "none"


def _answer_or_error(index: NestIndex, remark: Remark, query: Query) -> tuple[str, Any]:
    """Returns an error message or else the answer, since only data comes back from the child process."""
    try:
        return "", _analysis(index, remark, query).answer()
    except Declined as declined:
        return str(query_error(query.nest, f"there is no answer for nest {remark.nest}: {declined.reason}")), None
    except QueryError as error:
        return str(error), None


def _analysis(index: NestIndex, remark: Remark, query: Query) -> NestAnalysis:
    candidate = index.candidate(remark)
    if candidate is None or candidate.nest is None:
        candidate = index.candidate(remark, eager=True) or candidate
    if candidate is None or candidate.nest is None:
        reason = candidate.declined.reason if candidate and candidate.declined else remark.reason
        raise query_error(query.nest, f"nest {remark.nest} is not modelled, because {reason}")
    nest, job, requested = candidate.nest, index.job, index.requested(remark)
    isa = requested.isa if requested.isa in available(job.target) else default_name(job.target, job.machine)
    threads = nest.team is not None or (job.parallel and requested.threads)
    after = index.applied(remark).directives if query.after is None else query.after
    return NestAnalysis(nest, query, after, vector_unit(isa, job.target, job.machine), threads)
