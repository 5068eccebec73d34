"""This module converts a profile to the file format of speedscope."""

from __future__ import annotations

import shlex
from typing import Any


def as_speedscope(profile: dict[str, Any]) -> dict[str, Any]:
    def weighted(name: str, measure: str) -> dict[str, Any]:
        contexts = [context for context in profile["contexts"] if context[measure]]
        weights = [context[measure] for context in contexts]
        return {
            "type": "sampled",
            "name": name,
            "unit": "seconds",
            "startValue": 0,
            "endValue": sum(weights),
            "samples": [context["stack"] for context in contexts],
            "weights": weights,
        }

    idle = weighted("Idle wall time of other threads", "idle_seconds")
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "pace profile",
        "name": shlex.join(profile["command"]),
        "shared": {"frames": [{k: v for k, v in frame.items() if v and k != "kind"} for frame in profile["frames"]]},
        "profiles": [weighted("CPU time", "seconds"), *[idle] * bool(idle["weights"])],
    }
