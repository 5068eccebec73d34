"""What happened to each nest, as remarks and as JSON."""

import json
from collections.abc import Iterator, Sequence

from pace.compiler.job import Verdict
from pace.driver.bits import CASES, UNTOUCHED, Bits, bits_of
from pace.driver.unit import Unit
from pace.toolchain import limits

VERSION = 1


def verdicts_of(unit: Unit) -> list[Verdict]:
    """What is true of the object: after a fault no nest is optimized, whatever the optimizer said."""
    verdicts = list(map(_excused, unit.outcome.verdicts)) if unit.outcome else []
    if unit.refusal:
        return [Verdict(unit.name, 1, 1, "", "", "kept", unit.refusal)]
    if not unit.fault:
        return verdicts
    excuse = limits.excuse(unit.fault)
    reason = excuse or f"internal failure: {unit.fault}"
    undone = [
        verdict._replace(status="kept", reason=reason, transforms=(), failed=not excuse)
        if verdict.status == "optimized"
        else verdict
        for verdict in verdicts
    ]
    return undone or [Verdict(unit.name, 1, 1, "", "", "kept", reason, failed=not excuse)]


def _excused(verdict: Verdict) -> Verdict:
    excuse = verdict.failed and limits.excuse(verdict.reason)
    return verdict._replace(reason=excuse, failed=False) if excuse else verdict


def _bits(unit: Unit) -> Bits:
    return bits_of(unit.job.target) if unit.job else UNTOUCHED


def remarks(units: Sequence[Unit]) -> Iterator[str]:
    for unit in units:
        yield from _remarks(verdicts := verdicts_of(unit))
        if verdicts and unit.job:
            yield f"{unit.name}:1:1: note: {_bits(unit).text}"


def _remarks(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for verdict in verdicts:
        place = f"{verdict.file}:{verdict.line}:{verdict.column}"
        whole = f"function {verdict.function}" if verdict.function else "file"
        subject = f"nest {verdict.nest}" if verdict.nest else whole
        detail = ", ".join(verdict.transforms) if verdict.status == "optimized" else verdict.reason
        yield f"{place}: remark: {subject} {verdict.status}" + (f": {detail}" if detail else "")
        if verdict.advice:
            yield f"{place}: note: {verdict.advice}"


def _model(verdict: Verdict) -> dict[str, object]:
    learned = [decision for decision, _ in verdict.basis.learned] if verdict.basis else []
    return {"model": "learned" if learned else "analytic" if verdict.basis else "", "learned": learned}


def as_json(units: Sequence[Unit]) -> str:
    verdicts = [verdict for unit in units for verdict in verdicts_of(unit)]
    fields = ("file", "line", "column", "function", "nest", "status", "reason", "advice", "transforms", "failed")
    regions = [{field: getattr(verdict, field) for field in fields} | _model(verdict) for verdict in verdicts]
    bits = max(map(_bits, units), key=lambda one: (CASES.index(one.case), one != UNTOUCHED))
    summary = {"case": bits.case, "text": bits.text, "flags": bits.flags}
    return json.dumps({"version": VERSION, "bits": summary, "regions": regions}, indent=2) + "\n"
