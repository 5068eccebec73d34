"""This module analyses the whole program, and makes every choice of the partitioner for it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pace.aap.facts.padding import Group, groups_of
from pace.aap.program.conflicts import padding_for
from pace.aap.program.constants import MAX_FILES, constants_of
from pace.aap.program.database import read_database
from pace.aap.program.graph import CallGraph, Node
from pace.aap.program.hotness import Hotness, RankedNest, read_profile
from pace.aap.program.scan import scan
from pace.aap.program.summary import NestSummary
from pace.aap.program.trips import TripCountModel
from pace.aap.units.cluster import COLD, HOT, NEST_TOKENS, PLAIN, Unit, cluster
from pace.machine.model import Machine
from pace.machine.store import load_machine
from pace.support.errors import UsageError

#: These bound how deeply extraction inlines calls, and the tokens of each function that it inlines.
_CALL_DEPTH, _SMALL_TOKENS = 8, 1000


class Settings(NamedTuple):
    """The settings are the options of `pace partition`."""

    profile: str | None = None
    machine: str | None = None
    whole_program: bool = False
    budget: int = 200
    unit_size: int = 20_000
    jobs: int = 1
    #: The model estimates the trip counts that are not known. Without it they are all taken to be the same.
    model: TripCountModel | None = None


class Padding(NamedTuple):
    """A padding increases the extents of a group of arrays, other than the first, by the given amounts."""

    group: Group
    #: This file defines `array`, by which a plan names the group.
    file: str
    array: str
    amounts: tuple[int, ...]


class _Inlining(NamedTuple):
    """An inlining says what a call brings into its caller: loops, and functions of other files."""

    has_loops: bool = False
    imported: tuple[Node, ...] = ()


class Application:
    """An application is a whole program, with its hot nests, its facts and its program units.

    Files are named by their paths from `base`. The constructor raises `UsageError` if an input cannot be used.
    """

    def __init__(self, database: str, base: str, settings: Settings) -> None:
        self.settings, self.base = settings, os.path.realpath(base)
        profile = read_profile(settings.profile) if settings.profile else None
        entries, unseen = read_database(database)
        self._machine = self._load_machine(entries[0].native)
        summaries, failures, self.reused = scan(entries, settings.jobs, settings.model)
        #: Warnings name the files that were left out, and notes name the optimizations that were not possible.
        self.warnings, self.notes = [*unseen, *failures], list[str]()
        if self.warnings and (settings.whole_program or not summaries):
            reason = "--whole-program needs every file" if summaries else "no file could be read"
            raise UsageError(reason + "".join(f"\n  {warning}" for warning in self.warnings[:10]))
        self.entries = {os.path.relpath(entry.path, self.base): entry for entry in summaries}
        self.files = {name: summaries[entry] for name, entry in self.entries.items()}
        self.graph = CallGraph(self.files, whole_program=settings.whole_program, has_unseen_files=bool(self.warnings))
        if profile and profile.total.keys().isdisjoint(self.graph.named):
            raise UsageError(f"the profile {settings.profile} names no function of this program")
        self.hotness = Hotness(self.graph, profile, settings.budget)
        self._inlining = cache(self._inlining_of)
        self.paddings = list(self._paddings())
        self._renamed = {
            member.name for one in self.paddings for _, member in one.group.members if not member.is_static
        }
        # A time loop may gain nothing, and must not take the place of the sweep that it calls.
        candidates = list(self._candidates())
        time_loops = [(node, nest) for node, nest in candidates if self._has_nests(self._inlining_in(node.file, nest))]
        self.nests = self.hotness.ranked([one for one in candidates if one not in time_loops])
        self.nests += self.hotness.ranked(time_loops, sum(not one.cold for one in self.nests))
        self.nests.sort(key=lambda one: -one.share)
        self.nests_of: dict[Node, list[RankedNest]] = {}
        for ranked in self.nests:
            self.nests_of.setdefault(ranked.node, []).append(ranked)
        self.constants = constants_of(self.graph)
        self.units = list(self._units())

    def _load_machine(self, native: tuple[str, ...]) -> Machine:
        return load_machine(native, self.settings.machine)

    @property
    def ranked_by(self) -> str:
        """Says in words what ranked the nests."""
        if self.hotness.profile:
            return "a profile"
        return "static estimates" + " with learned trip counts" * bool(self.settings.model)

    def is_hot(self, node: Node) -> bool:
        return any(not ranked.cold for ranked in self.nests_of.get(node, ()))

    def imported_by(self, node: Node) -> list[Node]:
        """Returns the functions of other files that the function's hot nests need to have inlined."""
        hot = (ranked.nest for ranked in self.nests_of.get(node, ()) if not ranked.cold)
        inlinings = filter(None, (self._inlining_in(node.file, nest) for nest in hot))
        return sorted({callee for inlining in inlinings for callee in inlining.imported})

    def _candidates(self) -> Iterator[tuple[Node, NestSummary]]:
        """Yields the nests that a compile would spend time on."""
        for node, function in self.graph.functions.items():
            for nest in function.nests if self.files[node.file].semantics else ():
                inlining = self._inlining_in(node.file, nest)
                if function.is_promising or (inlining and inlining.imported and (nest.is_deep or inlining.has_loops)):
                    yield node, nest

    def _inlining_in(self, file: str, nest: NestSummary) -> _Inlining | None:
        """A function with nests is optimized where it is. Only a single loop around it, a time loop, can gain more."""
        inlining = self._inlining_of_calls(file, [name for name, _ in nest.calls], 0)
        return None if self._has_nests(inlining) and nest.is_deep else inlining

    def _has_nests(self, inlining: _Inlining | None) -> bool:
        return bool(inlining and any(self.graph.functions[callee].is_promising for callee in inlining.imported))

    def _inlining_of_calls(self, file: str, names: list[str], depth: int) -> _Inlining | None:
        """Returns what inlining all these calls brings, or None if one of them cannot be inlined."""
        inlinings = []
        for name in names:
            if depth == _CALL_DEPTH or (inlining := self._inlining(file, name, depth)) is None:
                return None
            inlinings.append(inlining)
        imported = dict.fromkeys(node for inlining in inlinings for node in inlining.imported)
        return _Inlining(any(inlining.has_loops for inlining in inlinings), tuple(imported))

    def _inlining_of(self, file: str, name: str, depth: int) -> _Inlining | None:
        callees = self.graph.resolve(file, name)
        if len(callees) != 1 or (callee := self.graph.functions[callees[0]]).is_replaceable:
            return None
        if callee.tokens > _SMALL_TOKENS or callee.calls_pointers:
            return None
        home = callees[0].file
        below = self._inlining_of_calls(home, [name for name, _ in callee.calls], depth + 1)
        if below is None or home == file:
            return below and below._replace(has_loops=below.has_loops or callee.has_loops)
        fits = (
            callee.is_importable
            and self.files[home].semantics == self.files[file].semantics
            and name not in self._renamed
        )
        return _Inlining(below.has_loops or callee.has_loops, (callees[0],)) if fits else None

    def _paddings(self) -> Iterator[Padding]:
        for group in groups_of({name: summary.layouts for name, summary in self.files.items()}):
            column_users = (Node(file, name) for file, member in group.members for name in member.column_users)
            if not group.arrays or all(
                node not in self.graph.functions or self.hotness.cold(node) for node in column_users
            ):
                continue
            file, array = max(group.arrays, key=lambda found: found[1].rows)
            amounts = padding_for(array, self._machine)
            if any(amounts) and (reason := group.obstacle or self._obstacle(group)):
                self.notes.append(
                    f"{file}: the columns of {array.name} conflict in the cache, but it is not padded: {reason}"
                )
            elif any(amounts):
                yield Padding(group, file, array.name, amounts)

    def _obstacle(self, group: Group) -> str:
        """Returns why the build does not allow the group to be padded, or "" if it does."""
        files = {file for file, _ in group.members}
        if others := sorted(file for file in files if not self.files[file].semantics):
            return f"pace-cc leaves {others[0]} to the native compiler"
        if group.is_private:
            return ""
        if not self.settings.whole_program:
            return "other code could use it; declare it and its users static, or give --whole-program"
        if len(files) > MAX_FILES:
            return f"more than {MAX_FILES} files use it"
        shared = (
            flag for file in files for flag in self.entries[file].settings if flag in ("-fcommon", "-fPIC", "-fpic")
        )
        return next((f"it is compiled with {flag}" for flag in sorted(shared)), "")

    def _units(self) -> Iterator[Unit]:
        graph = self.graph
        kinds = {node: COLD if self.hotness.cold(node) else PLAIN for node in graph.functions}
        hot = Counter(ranked.node for ranked in self.nests if not ranked.cold)
        for node in hot:
            # What a nest inlines should stay beside it.
            inlined = (
                name
                for ranked in self.nests_of[node]
                for name, _ in ranked.nest.calls
                if self._inlining(node.file, name, 0)
            )
            kinds.update((one, HOT) for name in (node.name, *inlined) if (one := Node(node.file, name)) in kinds)
        sizes = {node: function.tokens + NEST_TOKENS * hot[node] for node, function in graph.functions.items()}
        for file, summary in self.files.items():
            units = cluster(graph, file, kinds, sizes, self.settings.unit_size)
            if summary.indivisible and units[0].size > self.settings.unit_size:
                self.notes.append(f"{file} stays one unit: {summary.indivisible}")
            yield from units
