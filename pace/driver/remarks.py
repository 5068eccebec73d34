"""This module reports what happened to each nest, as lines of remarks and as JSON."""

import json
from collections.abc import Iterator, Sequence

from pace.compiler.job import Remark
from pace.driver.bits import CASES, UNTOUCHED, Bits, bits_of
from pace.driver.unit import Unit
from pace.support import codec
from pace.toolchain import limits

REPORT = codec.Format(
    "report", "version", (1,), "pace-cc --pace-report=FILE", lambda report: json.dumps(report, indent=2) + "\n"
)


def remarks_of(unit: Unit) -> list[Remark]:
    """Returns the remarks that are true of the object. After a fault no nest is optimized, whatever was planned."""
    remarks = list(map(_with_shortage_explained, unit.result.remarks)) if unit.result else []
    if unit.refusal:
        return [Remark(unit.name, 1, 1, "", "", "kept", unit.refusal)]
    if not unit.fault:
        return remarks
    shortage = limits.shortage_reason(unit.fault)
    reason = shortage or f"internal failure: {unit.fault}"
    undone = [
        remark._replace(status="kept", reason=reason, transforms=(), failed=not shortage)
        if remark.status == "optimized"
        else remark
        for remark in remarks
    ]
    return undone or [Remark(unit.name, 1, 1, "", "", "kept", reason, failed=not shortage)]


def _with_shortage_explained(remark: Remark) -> Remark:
    """Rewords a failure that a lack of resources explains, so that it no longer counts as one."""
    shortage = remark.failed and limits.shortage_reason(remark.reason)
    return remark._replace(reason=shortage, failed=False) if shortage else remark


def _bits(unit: Unit) -> Bits:
    return bits_of(unit.job.target) if unit.job else UNTOUCHED


def as_lines(units: Sequence[Unit]) -> Iterator[str]:
    for unit in units:
        yield from _lines(remarks := remarks_of(unit))
        if remarks and unit.job:
            yield f"{unit.name}:1:1: note: {_bits(unit).text}"


def _lines(remarks: Sequence[Remark]) -> Iterator[str]:
    for remark in remarks:
        place = f"{remark.file}:{remark.line}:{remark.column}"
        whole = f"function {remark.function}" if remark.function else "file"
        subject = f"nest {remark.nest}" if remark.nest else whole
        detail = ", ".join(remark.transforms) if remark.status == "optimized" else remark.reason
        yield f"{place}: remark: {subject} {remark.status}" + (f": {detail}" if detail else "")
        if remark.advice:
            yield f"{place}: note: {remark.advice}"


def _model(remark: Remark) -> dict[str, object]:
    learned = [decision for decision, _ in remark.provenance.learned] if remark.provenance else []
    return {"model": "learned" if learned else "analytic" if remark.provenance else "", "learned": learned}


def as_json(units: Sequence[Unit]) -> str:
    remarks = [remark for unit in units for remark in remarks_of(unit)]
    fields = ("file", "line", "column", "function", "nest", "status", "reason", "advice", "transforms", "failed")
    regions = [{field: getattr(remark, field) for field in fields} | _model(remark) for remark in remarks]
    bits = max(map(_bits, units), key=lambda one: (CASES.index(one.case), one != UNTOUCHED))
    summary = {"case": bits.case, "text": bits.text, "flags": bits.flags}
    return codec.encode(REPORT, {"bits": summary, "regions": regions}).decode()
