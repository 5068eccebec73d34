"""This module names the regions that get a signature: a profile's nests, and the functions that run outside them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from pace.support.records import Mutable, field

#: Every source of events has this one. The others are read as rates, in proportion to it.
INSTRUCTIONS = "instructions"
#: These count the lines that miss the first, the second and the last cache.
MISSES = ("first_misses", "second_misses", "last_misses")
#: A name in brackets stands for code without symbols, or for threads that wait. The others are PACE's own helpers.
_NO_REGION = re.compile(r"\[|pace\d*_rt_")


class Region(NamedTuple):
    """A region is a nest, or else a function's code outside of nests, which has no file and no line."""

    function: str
    file: str = ""
    line: int = 0


class Usage(Mutable):
    """This is what one region did in one run."""

    events: Counter[str] = field(default_factory=Counter)
    seconds: float = 0
    #: This is 0 if the calls were not counted.
    calls: int = 0


def region_of(record: dict[str, Any]) -> Region:
    """Returns the region of a nest or a signature in a profile."""
    return Region(record["function"], record["file"], record["line"])


def usages(profile: dict[str, Any]) -> dict[Region, Usage]:
    """Returns the time, the counters and the calls of each region of a profile."""
    found = defaultdict[Region, Usage](Usage)
    records = [(region_of(nest), nest) for nest in profile["nests"]]
    for context in profile["contexts"]:
        frames = [profile["frames"][number] for number in context["stack"]]
        if all(frame["kind"] == "function" for frame in frames) and not _NO_REGION.match(frames[-1]["name"]):
            records.append((Region(frames[-1]["name"]), context))
    for region, record in records:
        found[region].events.update(record["counters"])
        # The wall time of a probe will not do, because it includes that of the nests which this one calls.
        found[region].seconds += record["seconds"]
        found[region].calls += record.get("calls", 0)
    return dict(found)
