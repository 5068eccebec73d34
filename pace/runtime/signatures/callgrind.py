"""This module reads the files of Valgrind's tool Callgrind, and attributes their events to regions."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from pace.runtime.profile import symbols
from pace.runtime.profile.attribute import Sites
from pace.runtime.profile.probes import Probed
from pace.runtime.signatures.regions import Region, Usage

#: A function is given by its file and its name, and an instruction by its function and its address.
_Function = tuple[str, str]
_Instruction = tuple[_Function, int]
#: Events go to a nest through at most so many calls.
_MOST_CALLERS = 16


class Counts:
    """These are the events of one run, from files with `--dump-instr=yes` and without compression."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.events = defaultdict[_Instruction, Counter[str]](Counter)
        self.calls = Counter[_Function]()
        #: For each function, this has the instructions that were executed on behalf of each call of it.
        self.callers = defaultdict[_Function, Counter[_Instruction]](Counter)
        for path in paths:
            with open(path, "rb") as stream:
                self._read(os.fsdecode(line.rstrip(b"\n")) for line in stream if line.endswith(b"\n"))

    def _read(self, lines: Iterable[str]) -> None:
        names, state = list[str](), {"ob": "", "fn": ""}
        for line in lines:
            if line.startswith("events:"):
                names = line.split()[1:]
            elif not line.startswith("0x"):
                key, _, value = line.partition("=")
                state[key] = value
            else:
                address, *counts = line.split()
                instruction = (state["ob"], state["fn"]), int(address, 16)
                if calls := state.pop("calls", ""):
                    callee = state.pop("cob", state["ob"]), state["cfn"]
                    self.calls[callee] += int(calls.split()[0])
                    self.callers[callee][instruction] += int(counts[0]) if counts else 0
                else:
                    self.events[instruction].update(dict(zip(names, map(int, counts), strict=False)))

    def by_region(self, wanted: Collection[Region], probed: Sequence[Probed]) -> dict[Region, Usage]:
        """Returns the events and calls of the wanted regions. As in a profile, a nest includes what it calls."""
        regions = self._regions(wanted, probed)
        # A function that is a region of its own may be called from a nest too, and must not keep those events from it.
        nests = {instruction: region for instruction, region in regions.items() if region.line}
        found = self._charged(regions) | self._charged(nests)
        return {region: found[region] for region in wanted if region in found}

    def _charged(self, regions: Mapping[_Instruction, Region]) -> dict[Region, Usage]:
        """Gives each instruction's events to its region. If it has none, its function's callers share them."""
        found = defaultdict[Region, Usage](Usage)
        unplaced = defaultdict[_Function, Counter[str]](Counter)
        homes = defaultdict[Region, Counter[_Function]](Counter)

        def charge(instruction: _Instruction, events: Counter[str]) -> None:
            region = regions.get(instruction)
            (found[region].events if region else unplaced[instruction[0]]).update(events)

        for instruction, events in self.events.items():
            charge(instruction, events)
            if region := regions.get(instruction):
                homes[region][instruction[0]] += events["Ir"]
        for _ in range(_MOST_CALLERS):
            for function in list(unplaced):
                events, total = unplaced.pop(function), self.callers[function].total()
                for call, part in (+self.callers[function]).items():
                    charge(call, Counter({name: count * part // total for name, count in events.items()}))
        for region, functions in homes.items():
            # The calls of a mere function say nothing about how often threads would be started for it.
            found[region].calls = self.calls[functions.most_common(1)[0][0]] if region.line else 0
        return found

    def _regions(self, wanted: Collection[Region], probed: Sequence[Probed]) -> dict[_Instruction, Region]:
        instructions = {*self.events, *(call for calls in self.callers.values() for call in calls)}
        segments = {path: symbols.segments_of(path) for path in {function[0] for function, _ in instructions}}
        places = {}
        for instruction in instructions:
            (path, _), address = instruction
            offsets = (address - at + first for first, size, at in segments[path] if 0 <= address - at < size)
            places[instruction] = path, next(offsets, 0)
        frames, sites = symbols.resolve(places.values()), Sites(probed)

        def region(stack: Sequence[symbols.Frame]) -> Region | None:
            if site := next(filter(None, map(sites.of_frame, stack)), None):
                return Region(site.function, site.file, site.line)
            function = Region(stack[0].function)
            return function if function in wanted else None

        return {instruction: one for instruction, place in places.items() if (one := region(frames[place]))}
