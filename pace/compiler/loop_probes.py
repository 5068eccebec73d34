"""This module gives a loop that runs in masked lanes its probe under `--pace-profile`."""

from __future__ import annotations

from pace.compiler.job import Job, Remark
from pace.ir.source import Span
from pace.runtime.metadata import build_of, machine_of
from pace.runtime.profile.instrument import CallProbes
from pace.tao.isa import VectorUnit


def probes_for_loop(job: Job, remark: Remark, span: Span, unit: VectorUnit) -> CallProbes:
    """Returns probes that count calls and their time. They record no sizes, since there is nothing to tune."""
    metadata = {
        **build_of(job.source, job.plan_text, job.target),
        **{"name": remark.nest, "function": remark.function, "file": remark.file, "line": remark.line},
        **{"end": remark.last_line, "span": [span.start, span.end], "status": "optimized", "reason": ""},
        **{"is_loop": True, "directives": [], "parameters": [], "loops": [], "model": None},
        "machine": machine_of(unit),
    }
    return CallProbes(metadata, "the loop is short, its arrays overlap, or its first iterations need scalar code")
