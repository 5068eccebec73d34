"""This module reads the files of a program, and resolves names across them as the linker would."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import networkx as nx

from pace.aap.facts.calls import Calls
from pace.aap.facts.index import Index, Kind
from pace.aap.facts.intervals import Intervals
from pace.aap.program.database import Entry, read_database
from pace.aap.program.scan import preprocessed
from pace.aap.program.trips import LIKELY_TRIPS, TripCountModel, Trips
from pace.cfront.context import Details
from pace.cfront.lines import files_of
from pace.ir.source import Loop
from pace.support.errors import UsageError
from pace.toolchain.processes import StepFailed

_STANDARD_HEADERS = """alloca assert cblas complex ctype errno fcntl fenv getopt inttypes libgen locale malloc math omp
    pthread sched signal stdio stdlib string strings time unistd wchar"""


class File:
    """A file is one translation unit, whose functions are lowered on demand."""

    def __init__(self, entry: Entry, model: TripCountModel | None) -> None:
        try:
            text, target = preprocessed(entry)
        except StepFailed as error:
            raise UsageError(f"cannot read {entry.path}: {error}") from None
        self.path, self.details = entry.path, Details({}, {}, {})
        # Where the program is linked whole, nothing replaces its functions.
        self.index = Index(text, target._replace(interposes=False), self.details)
        self.calls, self.model = Calls(self.index), model
        self.is_standard = cache(self._is_standard)
        self._folder, self._own_files = entry.folder, set(files_of(text, entry.folder))
        self._trips: dict[str, dict[int, float]] = {}

    def defines(self, name: str) -> bool:
        return any(item.kind is not Kind.DECLARATION for item in self.index.declaring.get(name, ()))

    def _is_standard(self, name: str) -> bool:
        """Returns whether a header of the C library or a similar one declares the function, which then uses no MPI."""
        places = (self.index.unit.locate(one.tokens.spans[one.first][0]) for one in self.index.declaring.get(name, ()))
        headers = (
            os.path.split(place.file)
            for place in places
            if os.path.realpath(os.path.join(self._folder, place.file)) not in self._own_files
        )
        return name.startswith("__builtin_") or any(
            os.path.basename(folder) in ("bits", "sys") or header.removesuffix(".h") in _STANDARD_HEADERS.split()
            for folder, header in headers
        )

    def likely_trips(self, function: str, loop: Loop) -> int:
        """Returns the trip count to assume for a loop whose end is not known."""
        if function not in self._trips and (flow := self.calls.flow(function)):
            self._trips[function] = Trips(self.calls, Intervals(self.calls)).estimated(flow, self.model)
        return round(self._trips.get(function, {}).get(id(loop), LIKELY_TRIPS))


class Definition(NamedTuple):
    """A definition is a function or a variable of the program. The address of a function has this as its value."""

    file: File
    name: str


class Program:
    """A program consists of the file with its `main`, and all files without one."""

    def __init__(
        self, database: str, defines: Sequence[str], model: TripCountModel | None, sources: Sequence[str]
    ) -> None:
        flags = tuple(word for one in defines for word in (f"-U{one.partition('=')[0]}", f"-D{one}"))
        entries = [entry._replace(settings=entry.settings + flags) for entry in read_database(database).entries]
        chosen = [File(_named(entries, source, database), model) for source in sources]
        paths = {file.path for file in chosen}
        self._others = [entry for entry in entries if entry.path not in paths]
        self._chosen, self._model = chosen, model
        mains = [file for file in chosen or self._unchosen if file.defines("main")]
        if not mains:
            raise UsageError(f"no function main is defined in {', '.join(sources) or f'the files of {database}'}")
        if len(mains) > 1:
            listed = "".join(f"\n  {file.path}" for file in mains)
            raise UsageError(f"{database} has several programs; name the source file of one:{listed}")
        self.main = Definition(mains[0], "main")
        self._found: dict[str, Definition | None] = {}

    @cached_property
    def _unchosen(self) -> list[File]:
        return [File(entry, self._model) for entry in self._others]

    def definition(self, file: File, name: str) -> Definition | None:
        """Returns what a name at the scope of this file denotes, or None if the program does not define it."""
        if name in file.index.statics or name in file.index.functions:
            # The C library's headers define some of its functions inline.
            return None if file.is_standard(name) else Definition(file, name)
        if name not in self._found:
            is_external = name.startswith(("MPI_", "ompi_")) or file.is_standard(name)
            others = [] if is_external else [one for one in self._unchosen if not one.defines("main")]
            found = [one for one in self._chosen or [self.main.file] if _exports(one, name)]
            found = found or [one for one in others if _exports(one, name)]
            if len(found) > 1 and name in found[0].index.functions:
                raise UsageError(f"{name} is defined in {found[0].path} and in {found[1].path}; name one of the two")
            # Of several tentative definitions, the one with an initializer counts.
            found.sort(key=lambda one: not any("=" in item.head for item in one.index.declaring[name]))
            self._found[name] = Definition(found[0], name) if found else None
        return self._found[name]

    def uses(self, name: str) -> bool:
        """Returns whether one of the program's files declares the name."""
        return name in self.main.file.index.declaring or any(name in one.index.declaring for one in self._unchosen)

    def reaching(self, is_wanted: Callable[[str], bool]) -> set[Definition | str]:
        """Returns the functions that may lead to a wanted call. The empty name stands for a call through a pointer."""
        graph: nx.DiGraph[Definition | str | bool] = nx.DiGraph()
        graph.add_nodes_from((True, self.main))
        pending = [self.main]
        while pending:
            file, name = caller = pending.pop()
            for usage in (file.index.usage[item] for item in file.index.declaring[name]):
                if usage.calls_value or not file.index.callable.issuperset(usage.calls):
                    graph.add_edge(caller, "")
                for word in sorted({*usage.calls, *usage.named} & file.index.declaring.keys()):
                    if callee := self.definition(file, word):
                        pending += [callee] * (callee not in graph)
                        graph.add_edge(caller if word in usage.calls else "", callee)
                    elif is_wanted(word):
                        graph.add_edge(caller if word in usage.calls else "", True)
        return {one for one in nx.ancestors(graph, True) if not isinstance(one, bool)}


def _exports(file: File, name: str) -> bool:
    return file.defines(name) and name not in file.index.statics


def _named(entries: list[Entry], source: str, database: str) -> Entry:
    found = [entry for entry in entries if entry.path == os.path.realpath(source)]
    found = found or [entry for entry in entries if entry.path.endswith(os.sep + os.path.normpath(source))]
    if len(found) != 1:
        raise UsageError(f"{database} has {'several files' if found else 'no file'} named {source}")
    return found[0]
