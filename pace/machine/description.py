"""A description is the stored form of what is known about a machine.

It is JSON in which every figure is a fact with a source. Its optional "costs" object overrides fields of
`pace.machine.costs.Costs` with plain numbers.
"""

import json
from collections.abc import Iterator
from typing import Any

from pace.machine.costs import cost_ranges
from pace.machine.ranges import Range
from pace.support import codec

VERSION = 1
MAX_LEVELS = 8
SOURCES = ("measured", "queried", "default")
VECTOR_BYTES = {"": 16, "sse2": 16, "neon": 16, "avx2": 32, "avx512": 64}
#: The type "vector" is the `vector_isa`'s vector of doubles.
TYPES = ("int32", "int64", "float", "double", "vector")
OPERATIONS = ("add", "multiply", "fused", "divide")

Description = dict[str, Any]


_CAPACITY = Range(1 << 10, 1 << 36, whole=True)
_LATENCY = Range(0.01, 100_000)
_RATE = Range(0.01, 1_000_000)
_LIVE = Range(2, 256, whole=True)
_CYCLES = Range(0.01, 2000)
_LEVEL = {"latency_ns": _LATENCY, "bandwidth_gbs": _RATE, "all_cores_bandwidth_gbs": _RATE}

#: This is the structure of a description's facts. A list holds levels, the nearest first. A `Range` or a tuple of
#: choices marks a fact.
SCHEMA: dict[str, Any] = {
    "clock_ghz": Range(0.01, 20),
    "line_bytes": Range(16, 1024, whole=True, power_of_two=True),
    "caches": [{"capacity_bytes": _CAPACITY, **_LEVEL}],
    "l1_ways": Range(1, 64, whole=True),
    "loaded_capacity_bytes": _CAPACITY,
    "memory": _LEVEL,
    "page_bytes": Range(1 << 10, 1 << 30, whole=True, power_of_two=True),
    "tlbs": [{"pages": Range(4, 1 << 20, whole=True), "reach_bytes": Range(1 << 12, 1 << 50), "miss_ns": _LATENCY}],
    "vector_isa": tuple(VECTOR_BYTES),
    "peak_gflops": _RATE,
    "operations": {
        t: {name: {"latency_cycles": _CYCLES, "issue_cycles": _CYCLES} for name in OPERATIONS} for t in TYPES
    },
    "live_values": {"integer": _LIVE, "floating": _LIVE, "vector": _LIVE},
    "cores": Range(1, 65536, whole=True),
    "fork_ns": Range(1, 1_000_000_000),
    "barrier_ns": Range(1, 1_000_000_000),
}


def fact(value: float | str, source: str) -> dict[str, Any]:
    return {"value": value, "source": source}


def lookup(description: Description, *path: str | int) -> Any:
    """Returns what stands at `path`, or None if nothing does."""
    node: Any = description
    for step in path:
        try:
            node = node[step]
        except (LookupError, TypeError):
            return None
    return node


def admits(rule: Range | tuple[str, ...], value: object) -> bool:
    return rule.admits(value) if isinstance(rule, Range) else value in rule


#: The file has one fact on each line, so that it is easy to edit and compare.
DESCRIPTION = codec.Format(
    "machine description",
    "version",
    (VERSION,),
    "pace-characterize --show --json",
    lambda whole: _layout(whole, "") + "\n",
)


def encode(description: Description) -> bytes:
    return codec.encode(DESCRIPTION, description)


def decode(data: bytes, path: str = "<bytes>") -> Description:
    """Returns the description in the bytes of the file `path`, or raises a `FormatError`."""
    return codec.decode(DESCRIPTION, path, data, _validated)


def _validated(description: Description) -> Description:
    """Requires only `version` and the caches' capacities. Unknown keys are kept."""
    if isinstance(description["version"], str):
        raise codec.Invalid('its "version" must be a number, without quotes')
    for problem in _problems(description, SCHEMA, ""):
        raise codec.Invalid(problem)
    if "costs" in description:
        _check_costs(description["costs"])
    capacities = [lookup(level, "capacity_bytes", "value") for level in description.get("caches", [])]
    if not capacities or None in capacities:
        raise codec.Invalid('"caches" must list at least one level, each with its "capacity_bytes"')
    if capacities != sorted(capacities):
        raise codec.Invalid('"caches" must be listed from the smallest to the largest')
    return description


def _check_costs(overrides: object) -> None:
    """An unknown name is an error here, unlike elsewhere, because a misspelled override would silently do nothing."""
    if not isinstance(overrides, dict):
        raise codec.Invalid('costs must be an object, such as {"least_gain": 1.5}')
    ranges = cost_ranges()
    for name, value in overrides.items():
        if name not in ranges:
            from difflib import get_close_matches  # Only this error needs it.

            hint = "".join(f'; did you mean "{close}"?' for close in get_close_matches(name[:60], ranges, 1))
            raise codec.Invalid(f"costs has no field {json.dumps(name[:60])}{hint}")
        if not ranges[name].admits(value):
            raise codec.Invalid(f"costs.{name} is {json.dumps(value):.40}, but must be {ranges[name]}")


def _problems(node: object, rule: Any, where: str) -> Iterator[str]:
    if isinstance(rule, dict):
        if not isinstance(node, dict):
            yield f"{where} must be an object"
            return
        for key in rule:
            if key in node:
                yield from _problems(node[key], rule[key], f"{where}.{key}".lstrip("."))
    elif isinstance(rule, list):
        if not isinstance(node, list) or len(node) > MAX_LEVELS:
            yield f"{where} must be a list of at most {MAX_LEVELS} levels"
            return
        for index, level in enumerate(node):
            yield from _problems(level, rule[0], f"{where}[{index}]")
    elif not isinstance(node, dict) or "value" not in node or node.get("source") not in SOURCES:
        yield f'{where} must have the form {{"value": ..., "source": "measured", "queried" or "default"}}'
    elif not admits(rule, node["value"]):
        wanted = rule if isinstance(rule, Range) else "one of " + ", ".join(map(json.dumps, rule))
        yield f"{where} is {json.dumps(node['value']):.40}, but must be {wanted}"


def _layout(node: object, indent: str, is_table: bool = False) -> str:
    inner = indent + "  "
    if isinstance(node, dict) and any(is_table or isinstance(child, dict | list) for child in node.values()):
        rows = [f"{inner}{json.dumps(key)}: {_layout(child, inner, key == 'costs')}" for key, child in node.items()]
        return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
    if isinstance(node, list) and any(isinstance(child, dict) for child in node):
        return "[\n" + ",\n".join(inner + _layout(child, inner) for child in node) + f"\n{indent}]"
    return json.dumps(node)
