"""This module answers `pace query` about a whole application, as data and as text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pace.aap.application import Application
from pace.aap.program.graph import OUTSIDE, POINTER, Node
from pace.plan.settings import names_file
from pace.report.kit.text import terminal_text
from pace.report.query.tables import table
from pace.support.errors import UsageError

#: This maps each query to the numbers of functions that it may name.
_ARITIES = {"callers": (1,), "callees": (1,), "effects": (1,), "hotness": (0, 1), "units": (0,)}
_SHOWN = 30

#: A query is its kind and the name of a function, which may be "".
Query = tuple[str, str]
Answer = dict[str, Any]


def parse_queries(text: str) -> list[Query]:
    queries = []
    for words in filter(None, (part.split(None, 1) for part in re.split(r"[;\r\n]", text))):
        if len(words) - 1 not in _ARITIES.get(words[0], ()):
            known = "callers FUNCTION, callees FUNCTION, effects FUNCTION, hotness [FUNCTION] and units"
            raise UsageError(f"cannot answer '{' '.join(words)}'; the queries about a database are {known}")
        queries.append((words[0], "".join(words[1:]).strip()))
    return queries


def answer(application: Application, query: Query) -> Answer:
    kind, name = query
    graph = application.graph
    if kind == "units":
        return {"query": kind, "units": [unit._asdict() for unit in application.units]}
    if kind == "hotness":
        return {"query": kind, **_hotness(application, _find(application, name) if name else None)}
    node = _find(application, name)
    found = {"query": kind, "function": graph.label(node)}
    if kind == "effects":
        return found | graph.effects(node)._asdict()
    others = graph.possible.predecessors(node) if kind == "callers" else graph.possible.successors(node)
    places = [_place(application, other) for other in sorted(others, key=lambda other: (not other.file, other))]
    if kind == "callees":
        outside = (name for name, _ in graph.functions[node].calls if not graph.resolve(node.file, name))
        return found | {kind: places, "outside": sorted(outside)}
    pointing = sorted(graph.possible.predecessors(POINTER)) if node in graph.address_taken else []
    return found | {kind: places, "through_pointers": [graph.label(one) for one in pointing if one != OUTSIDE]}


def _find(application: Application, name: str) -> Node:
    file, _, function = name.rpartition(":")
    found = [node for node in application.graph.named.get(function, ()) if not file or names_file(node.file, file)]
    found = [node for node in found if node.file == file] or found
    if not found:
        raise UsageError(f"the database has no function {name}")
    if len(found) > 1:
        raise UsageError(f"{name} could be any of: {', '.join(f'{node.file}:{node.name}' for node in found[:10])}")
    return found[0]


def _place(application: Application, node: Node) -> Answer:
    function = application.graph.functions.get(node)
    return {"function": node.name, "file": node.file, "line": function.line if function else 0}


def _hotness(application: Application, only: Node | None) -> Answer:
    hotness = application.hotness
    nodes = [only] if only else sorted(hotness.own, key=lambda node: (-hotness.own[node], -hotness.total[node], node))
    return {
        "basis": "profile" if hotness.profile else "estimate",
        "model": "learned" if application.settings.model else "analytic",
        "functions": [
            _place(application, node)
            | {"own": hotness.own[node], "total": hotness.total[node], "cold": hotness.cold(node)}
            for node in nodes
        ],
        "nests": [
            {"nest": one.nest.name, "file": one.node.file, "line": one.nest.line, "share": one.share, "cold": one.cold}
            for one in application.nests
            if only in (None, one.node)
        ],
    }


def as_text(found: Answer) -> str:
    return terminal_text(_lines(found))


def _where(one: Answer) -> str:
    return f"{one['file']}:{one['line']}" if one["file"] else ""


def _lines(found: Answer) -> Iterator[str]:
    kind = found["query"]
    if kind == "units":
        rows = [(u["file"], u["name"] or "whole", u["need"], len(u["functions"]), u["size"]) for u in found["units"]]
        yield from table(("file", "unit", "need", "functions", "size"), rows)
    elif kind == "hotness":
        yield from _ranking(found)
    elif kind == "effects":
        yield from effect_lines(found)
    else:
        places = [(one["function"], _where(one)) for one in found[kind]]
        yield from table((f"{kind} of {found['function']}", "place"), places) if places else [f"no {kind}"]
        for key, title in (("outside", "outside the database"), ("through_pointers", "perhaps through a pointer")):
            yield from [f"{title}: {', '.join(found[key])}"] if found.get(key) else []


def _ranking(found: Answer) -> Iterator[str]:
    functions, nests = found["functions"], found["nests"]
    rows = [(f"{f['own']:.1%}", f"{f['total']:.1%}", f["function"], _where(f), f["cold"]) for f in functions[:_SHOWN]]
    yield from table(("own", "total", f"function, by {found['basis']}", "place", "cold because"), rows)
    if nests:
        yield ""
        shown = [(f"{nest['share']:.1%}", nest["nest"], _where(nest), nest["cold"]) for nest in nests[:_SHOWN]]
        yield from table(("share", "nest", "place", "cold because"), shown)
    if found["model"] == "learned":
        yield "Loops of unknown length have learned trip counts."
    if max(len(functions), len(nests)) > _SHOWN:
        yield f"These are the first {_SHOWN}; --json gives all."


def effect_lines(effects: Answer) -> Iterator[str]:
    """Yields what a function reads and writes, and why it may do anything else."""
    for verb in ("reads", "writes"):
        places = [*effects[verb], *["memory through pointers"] * effects[f"{verb}_through_pointers"]]
        yield f"{verb}: {', '.join(places) or ('nothing in sight' if effects['unknown'] else 'nothing')}"
    if effects["unknown"]:
        yield f"and may do anything: {effects['unknown']}"
