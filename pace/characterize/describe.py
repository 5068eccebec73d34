"""This module turns samples into a description. A figure that could not be measured keeps its fallback and source."""

from copy import deepcopy
from statistics import median
from typing import Any

from pace.characterize import analysis
from pace.characterize.samples import Samples
from pace.characterize.steps import Curve, Step, find_jump
from pace.machine.description import MAX_LEVELS, OPERATIONS, SCHEMA, TYPES, Description, admits, fact
from pace.machine.queried import default_speeds


def describe(samples: Samples, fallback: Description) -> Description:
    """Returns a copy of `fallback` with the measured figures, their curves, and a note for each failure."""
    description = deepcopy(fallback)
    description["notes"] = [f"{name.strip()}: {why}" for name, why in samples.failures.items()]
    description["curves"] = {}
    _describe_geometry(description, samples)
    _describe_caches(description, samples)
    _describe_tlbs(description, samples)
    _describe_arithmetic(description, samples)
    for kind in SCHEMA["live_values"]:
        curve = samples.curve(f"live {kind}")
        most = analysis.live_values(curve)
        _set_measured(description, most, "live_values", kind)
        _store_curve(description, f"live_{kind}", curve, [Step(min(curve), most, curve[most])] if most else [])
    for name, time in samples.minima.get("openmp", {}).items():
        _set_measured(description, time, f"{name}_ns")
    # The curves are long, so they go after the figures that people look for.
    description["curves"] = description.pop("curves")
    return description


def _describe_geometry(description: Description, samples: Samples) -> None:
    for name, key, value in (
        ("line", "line_bytes", analysis.line_bytes(samples)),
        ("ways", "l1_ways", analysis.l1_ways(samples)),
        ("page", "page_bytes", analysis.page_bytes(samples)),
    ):
        _set_measured(description, value, key)
        _store_curve(description, name, samples.curve(name), find_jump(samples.curve(name)))


def _describe_caches(description: Description, samples: Samples) -> None:
    levels = analysis.memory_levels(samples)
    _store_curve(description, "capacity", samples.curve("capacity"), levels)
    if not 0 < len(levels) <= MAX_LEVELS:
        return
    description["caches"] = [
        {"capacity_bytes": fact(level.last, "measured"), **default_speeds(index)}
        for index, level in enumerate(levels[:-1])
    ]
    places: list[tuple[str | int, ...]] = [*(("caches", index) for index in range(len(levels) - 1)), ("memory",)]
    for place, level in zip(places, levels, strict=True):
        _set_measured(description, level.time, *place, "latency_ns")
    for experiment, key in (("bandwidth", "bandwidth_gbs"), ("team bandwidth", "all_cores_bandwidth_gbs")):
        if times := list(samples.curve(experiment).items()):
            *cached, (footprint, time) = times
            for place, (_, cache_time) in zip(places, cached, strict=False):
                _set_measured(description, 1 / cache_time, *place, key)
            threads = 1 if experiment == "bandwidth" else description["cores"]["value"]
            if footprint * threads > 2 * levels[-2].last:
                _set_measured(description, 1 / time, "memory", key)
    loaded, curve = analysis.loaded_capacity(samples, levels), samples.curve("loaded")
    _set_measured(description, loaded, "loaded_capacity_bytes")
    _store_curve(
        description, "loaded", curve, [Step(min(levels[-2].first, loaded), loaded, levels[-2].time)] if loaded else []
    )


def _describe_tlbs(description: Description, samples: Samples) -> None:
    levels = analysis.tlb_levels(samples)
    _store_curve(description, "tlb", analysis.tlb_curve(samples), levels)
    for name in ("sparse", "dense"):
        _store_curve(description, name, samples.curve(name), [])
    if not 0 < len(levels) <= MAX_LEVELS:
        return
    description["tlbs"] = [{} for _ in levels[:-1]]
    for index, level in enumerate(levels[:-1]):
        _set_measured(description, level.last, "tlbs", index, "pages")
        _set_measured(description, level.last * description["page_bytes"]["value"], "tlbs", index, "reach_bytes")
        _set_measured(description, levels[index + 1].time - levels[0].time, "tlbs", index, "miss_ns")


def _describe_arithmetic(description: Description, samples: Samples) -> None:
    runs = {name.partition(" ")[2]: times for name, times in samples.minima.items() if name.startswith("arithmetic")}
    if not runs:
        return
    cycle = median(time for times in runs.values() for name, time in times.items() if name.endswith(".cycle"))
    _set_measured(description, 1 / cycle, "clock_ghz")
    isa = analysis.fastest_isa(samples)
    if isa is not None:
        _set_measured(description, isa or None, "vector_isa")
        _set_measured(description, analysis.peak_gflops(samples, isa), "peak_gflops")
    for type_name in TYPES:
        times = runs.get(isa or "", {}) if type_name == "vector" else max(runs.values(), key=len)
        for operation in OPERATIONS:
            for kind in ("latency", "issue"):
                if (name := f"{type_name}.{operation}.{kind}") in times:
                    _set_measured(
                        description,
                        times[name] / times[f"{name}.cycle"],
                        "operations",
                        type_name,
                        operation,
                        f"{kind}_cycles",
                    )


def _set_measured(description: Description, value: float | str | None, *path: str | int) -> None:
    """Sets the fact at `path` to a measured value, unless there is none or no machine could have it."""
    rule: Any = SCHEMA
    for step in path:
        rule = rule[0 if isinstance(step, int) else step]
    if value is None:
        return
    if not admits(rule, value):
        description["notes"].append(f"{'.'.join(map(str, path))}: the measurement, {value}, is not plausible")
        return
    node: Any = description
    for step in path[:-1]:
        node = node[step] if isinstance(step, int) else node.setdefault(step, {})
    node[path[-1]] = fact(float(f"{value:.3g}") if isinstance(value, float) else value, "measured")


def _store_curve(description: Description, name: str, curve: Curve, steps: list[Step]) -> None:
    if curve:
        description["curves"][name] = {
            "points": [[x, float(f"{y:.4g}")] for x, y in curve.items()],
            "steps": [[step.first, step.last, float(f"{step.time:.4g}")] for step in steps],
        }
