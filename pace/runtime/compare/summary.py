"""This module turns a comparison's findings into the plain data that `pace compare --json` writes and prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pace.runtime.compare.comparison import CONFIDENCE, Findings, Timing
from pace.runtime.compare.outputs import Difference
from pace.runtime.profile.attribute import paths_of
from pace.runtime.profile.probes import Probed
from pace.support import codec

COMPARISON = codec.Format("comparison", "pace-compare", (1,), "pace compare --json FILE")
SAME, DIFFERENT, UNKNOWN = "same", "different", "unknown"


def summary_of(findings: Findings) -> dict[str, Any]:
    """Returns the findings in the form that docs/compare.md describes."""
    nests = (_nest(one, findings) for one in findings.survey.nests)
    return {
        **_timing(findings.timing, findings.unsteady),
        "unsteady": [one._asdict() for one in findings.unsteady],
        "only_fusing": findings.is_only_fusing,
        "nests": sorted(nests, key=lambda nest: -nest["share"]),
        "remedied": findings.remedied and _timing(findings.remedied, findings.unsteady),
        "busy": findings.busy,
        "notes": list(findings.survey.notes),
    }


def _timing(timing: Timing, unsteady: Sequence[Difference]) -> dict[str, Any]:
    speed = None
    if found := timing.speedup:
        speed = {
            "verdict": "faster" if found.is_faster else "slower" if found.is_slower else "unclear",
            "speedup": found.ratio,
            "low": found.low,
            "high": found.high,
            "confidence": CONFIDENCE,
            "native_seconds": found.old_seconds,
            "pace_seconds": found.new_seconds,
            "runs": found.rounds,
        }
    outputs = DIFFERENT if timing.differences else UNKNOWN if unsteady else SAME
    return {"outputs": outputs, "differences": [one._asdict() for one in timing.differences], "speed": speed}


def _nest(probed: Probed, findings: Findings) -> dict[str, Any]:
    def share(seconds: float) -> float:
        # The calls of several threads or processes can add up to more than the run's time.
        return min(seconds / findings.survey.seconds, 1)

    names = ("name", "source", "file", "line", "status", "reason", "contracts", "reassociates")
    return {
        **{name: probed.facts[name] for name in names},
        "share": share(probed.seconds),
        "paths": [path | {"share": share(path["seconds"])} for path in paths_of(probed)],
        "blame": findings.blamed.get(probed.key, ""),
    }
