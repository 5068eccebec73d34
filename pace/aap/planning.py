"""This module expresses the partitioner's choices as a plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from pace.aap.application import Application
from pace.aap.program.graph import Node
from pace.aap.units.cluster import COLD, Unit
from pace.plan.facts import Apart, Assume, Export, Fact, FileFact, Inline, Pad, Source
from pace.plan.model import APPLICATION_VERSION, Section
from pace.support.english import counted
from pace.toolchain.preprocess import descriptive_flags

_OFF = {"optimize": "off"}


def application_plan(application: Application) -> Section:
    """Returns the plan for the user's own build, in which every file is compiled whole."""
    parts: dict[str, list[Section]] = {file: [] for file in application.files}
    for unit in application.units:
        inner = list(function_sections(application, unit, lambda node: node.file))
        parts[unit.file] += [unit_section(unit, "unit", unit.name, inner)] if unit.name and inner else inner
    facts = exports(application, lambda node: node.file)
    for padding in application.paddings:
        files = tuple(dict.fromkeys([padding.file, *(file for file, _ in padding.group.members)]))
        for file in files:
            facts.setdefault(file, []).append(
                Pad(padding.array, padding.amounts, () if padding.group.is_private else files)
            )
    sections = [
        Section("file", file, sections=tuple(inner), facts=tuple(facts.get(file, ()))) for file, inner in parts.items()
    ]

    def source(file: str) -> Source:
        entry = application.entries[file]
        folder, flags = os.path.relpath(entry.folder, application.base), tuple(descriptive_flags(entry.command))
        return Source(file, application.files[file].hash, folder, entry.spelling, flags)

    # A file with nothing to say still needs a section if it has a namesake, whose section it would otherwise take.
    nonempty = {os.path.basename(section.name) for section in sections if section.sections or section.facts}
    return whole_plan(
        application, [with_sources(one, source) for one in sections if os.path.basename(one.name) in nonempty]
    )


def whole_plan(application: Application, files: list[Section]) -> Section:
    comment = f"From `pace partition`, by {application.ranked_by}. Paths lead from this file's folder."
    return Section(sections=tuple(files), comments=(comment,), version=APPLICATION_VERSION)


def unit_section(unit: Unit, kind: str, name: str, inner: list[Section]) -> Section:
    comment = f"{counted(len(unit.functions), 'function')}, {unit.need}"
    return Section(kind, name, _OFF if unit.need == COLD else {}, sections=tuple(inner), comments=(comment,))


def exports(application: Application, file_of: Callable[[Node], str]) -> dict[str, list[FileFact]]:
    """Returns the `export` facts of each file. `file_of` names the file in which a function is compiled."""
    found: dict[str, list[FileFact]] = {}
    for callee in sorted({callee for node in application.nests_of for callee in application.imported_by(node)}):
        found.setdefault(file_of(callee), []).append(Export(callee.name))
    return found


def function_sections(application: Application, unit: Unit, file_of: Callable[[Node], str]) -> Iterator[Section]:
    """Yields a section for each of the unit's functions that has nests."""
    for node in (Node(unit.file, name) for name in unit.functions):
        if not (nests := sorted(application.nests_of.get(node, ()), key=lambda ranked: ranked.nest.line)):
            continue
        if not application.is_hot(node):
            yield Section("function", node.name, _OFF, comments=(f"cold: {nests[0].cold}",))
            continue
        cold = [Section("nest", one.nest.name, _OFF, comments=(f"cold: {one.cold}",)) for one in nests if one.cold]
        comment = f"{application.hotness.total[node]:.1%} of the time"
        facts = tuple(_facts(application, node, file_of))
        yield Section("function", node.name, sections=tuple(cold), comments=(comment,), facts=facts)


def _facts(application: Application, node: Node, file_of: Callable[[Node], str]) -> Iterator[Fact]:
    function = application.graph.functions[node]
    yield from (Inline(callee.name, file_of(callee)) for callee in application.imported_by(node))
    for position, constant in application.constants.get(node, {}).items():
        if function.sizes[position]:
            yield Assume(function.sizes[position], constant.value, tuple(sorted(constant.files)))
    if function.no_alias:
        yield Apart(function.no_alias)


def with_sources(file: Section, source: Callable[[str], Source]) -> Section:
    """Returns the section with a `source` fact for each file that its other facts came from."""
    names: list[str] = []
    pending = [file]
    while pending:
        section = pending.pop()
        pending += section.sections
        for fact in section.facts:
            names += [fact.file] if isinstance(fact, Inline) else fact.files if isinstance(fact, Assume | Pad) else ()
    facts = (*map(source, sorted(set(names))), *file.facts)
    return Section(file.kind, file.name, file.settings, sections=file.sections, comments=file.comments, facts=facts)
