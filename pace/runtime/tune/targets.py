"""This module selects the nests of a program that are worth tuning."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pace.machine.model import Machine
from pace.plan.settings import BIASES
from pace.runtime.profile.probes import Key, Probed
from pace.runtime.tune.trial import WHOLE, Result

#: A nest must take this share of the time in all nests.
_LEAST_SHARE = 0.01


def targets(default: Result) -> dict[Key, dict[str, Any]]:
    """Returns the nests to tune, with their facts. If no nest reports its time, the whole run is tuned instead."""
    if not default.probed:
        choices = {"styles": BIASES, "isas": [], "knobs": [], "has_threads": False, "compiler": "gcc"}
        machine = {"cores": Machine().cores, "registers": Machine().live_vectors}
        return {WHOLE: {"status": "optimized", "gain": 1, "machine": machine, **choices}}
    return {one.key: one.facts for one in _worthwhile(default.probed)}


def _worthwhile(probed: list[Probed]) -> Iterator[Probed]:
    def is_inside(inner: Probed, outer: Probed) -> bool:
        (first, end), (outer_first, outer_end) = inner.facts["span"], outer.facts["span"]
        return bool(inner.key != outer.key and inner.key[0] == outer.key[0] and outer_first <= first < end <= outer_end)

    def is_optimized(one: Probed) -> bool:
        return bool(one.facts["status"] == "optimized")

    # To optimize a kept nest is to replace the nests inside it, so only one of the two can be tuned.
    free = [one for one in probed if not any(is_optimized(inner) and is_inside(inner, one) for inner in probed)]
    free = [one for one in free if not any(is_inside(one, outer) for outer in free)]
    total = sum(one.seconds for one in free)
    for one in free:
        tunable = sum(row.seconds for row in one.rows if not row.outcome or not is_optimized(one))
        if tunable > _LEAST_SHARE * total:
            yield one
