"""The whole program, and every choice that the partitioner makes for it."""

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
from pace.machine.store import DescriptionError, load_machine
from pace.support.errors import UsageError

#: The most functions that the AAP inlines into one another, and the most tokens of each.
_CALL_DEPTH, _SMALL_TOKENS = 8, 1000


class Settings(NamedTuple):
    profile: str | None = None
    machine: str | None = None
    whole_program: bool = False
    budget: int = 200
    unit_size: int = 20_000
    jobs: int = 1
    #: Guesses the trip counts that are not known. Without it they are all taken to be the same.
    model: TripCountModel | None = None


class Padding(NamedTuple):
    group: Group
    #: The file that defines the array which names the group.
    file: str
    array: str
    amounts: tuple[int, ...]


class _Reach(NamedTuple):
    """What inlining a call brings with it."""

    has_loops: bool = False
    borrowed: tuple[Node, ...] = ()


class Application:
    """Files are named by their paths from `base`. Raises `UsageError`."""

    def __init__(self, database: str, base: str, settings: Settings) -> None:
        self.settings, self.base = settings, os.path.realpath(base)
        profile = read_profile(settings.profile) if settings.profile else None
        entries, unseen = read_database(database)
        self._machine = self._load_machine(entries[0].native)
        summaries, failures, self.reused = scan(entries, settings.jobs, settings.model)
        #: What was left out, and chances that were passed over.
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
        self._reach = cache(self._reach_of)
        self.paddings = list(self._paddings())
        self._renamed = {
            member.name for one in self.paddings for _, member in one.group.members if not member.is_static
        }
        self.nests = self.hotness.ranked(list(self._candidates()))
        self.nests_of: dict[Node, list[RankedNest]] = {}
        for ranked in self.nests:
            self.nests_of.setdefault(ranked.node, []).append(ranked)
        self.constants = constants_of(self.graph)
        self.units = list(self._units())

    def _load_machine(self, native: tuple[str, ...]) -> Machine:
        try:
            return load_machine(native, self.settings.machine)
        except DescriptionError as error:
            raise UsageError(str(error)) from None

    @property
    def basis(self) -> str:
        """What ranked the nests."""
        if self.hotness.profile:
            return "a profile"
        return "static estimates" + " with learned trip counts" * bool(self.settings.model)

    def is_hot(self, node: Node) -> bool:
        return any(not ranked.cold for ranked in self.nests_of.get(node, ()))

    def borrowed_by(self, node: Node) -> list[Node]:
        """The functions of other files that its hot nests need."""
        hot = (ranked.nest for ranked in self.nests_of.get(node, ()) if not ranked.cold)
        reaches = filter(None, (self._reach_of_calls(node.file, [name for name, _ in nest.calls], 0) for nest in hot))
        return sorted({callee for reach in reaches for callee in reach.borrowed})

    def _candidates(self) -> Iterator[tuple[Node, NestSummary]]:
        """The nests that would cost a compile time."""
        for node, function in self.graph.functions.items():
            for nest in function.nests if self.files[node.file].meaning else ():
                reach = self._reach_of_calls(node.file, [name for name, _ in nest.calls], 0)
                if function.is_promising or (reach and reach.borrowed and (nest.is_deep or reach.has_loops)):
                    yield node, nest

    def _reach_of_calls(self, file: str, names: list[str], depth: int) -> _Reach | None:
        """None if one of the calls cannot be inlined."""
        reaches = []
        for name in names:
            if depth == _CALL_DEPTH or (reach := self._reach(file, name, depth)) is None:
                return None
            reaches.append(reach)
        borrowed = dict.fromkeys(node for reach in reaches for node in reach.borrowed)
        return _Reach(any(reach.has_loops for reach in reaches), tuple(borrowed))

    def _reach_of(self, file: str, name: str, depth: int) -> _Reach | None:
        callees = self.graph.resolve(file, name)
        if len(callees) != 1 or (callee := self.graph.functions[callees[0]]).is_replaceable:
            return None
        if callee.tokens > _SMALL_TOKENS or callee.calls_pointers:
            return None
        home = callees[0].file
        if home != file and callee.is_promising:
            return None  # Its nests are optimized where they are.
        below = self._reach_of_calls(home, [name for name, _ in callee.calls], depth + 1)
        if below is None or home == file:
            return below and below._replace(has_loops=below.has_loops or callee.has_loops)
        fits = callee.is_portable and self.files[home].meaning == self.files[file].meaning and name not in self._renamed
        return _Reach(below.has_loops or callee.has_loops, (callees[0],)) if fits else None

    def _paddings(self) -> Iterator[Padding]:
        for group in groups_of({name: summary.layouts for name, summary in self.files.items()}):
            walkers = (Node(file, name) for file, member in group.members for name in member.walkers)
            if not group.arrays or all(node not in self.graph.functions or self.hotness.cold(node) for node in walkers):
                continue
            file, array = max(group.arrays, key=lambda found: found[1].rows)
            amounts = padding_for(array, self._machine)
            if any(amounts) and (reason := group.fault or self._obstacle(group)):
                self.notes.append(
                    f"{file}: the columns of {array.name} conflict in the cache, but it is not padded: {reason}"
                )
            elif any(amounts):
                yield Padding(group, file, array.name, amounts)

    def _obstacle(self, group: Group) -> str:
        files = {file for file, _ in group.members}
        if others := sorted(file for file in files if not self.files[file].meaning):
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
        needs = {node: COLD if self.hotness.cold(node) else PLAIN for node in graph.functions}
        hot = Counter(ranked.node for ranked in self.nests if not ranked.cold)
        for node in hot:
            # What a nest inlines should stay beside it.
            inlined = (
                name
                for ranked in self.nests_of[node]
                for name, _ in ranked.nest.calls
                if self._reach(node.file, name, 0)
            )
            needs.update((one, HOT) for name in (node.name, *inlined) if (one := Node(node.file, name)) in needs)
        sizes = {node: function.tokens + NEST_TOKENS * hot[node] for node, function in graph.functions.items()}
        for file, summary in self.files.items():
            units = cluster(graph, file, needs, sizes, self.settings.unit_size)
            if summary.indivisible and units[0].size > self.settings.unit_size:
                self.notes.append(f"{file} stays one unit: {summary.indivisible}")
            yield from units
