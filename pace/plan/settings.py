"""This module looks up what a plan says about one nest: the settings of the sections around it, and its directives."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pace.plan.facts import Fact
from pace.plan.model import Directive, Section
from pace.support.records import Frozen

#: These values of `search` bias it towards one kind of schedule.
BIASES = ("packed", "unpacked", "tiled", "untiled", "unjammed", "crosswise", "unfused")
#: These are the values of each setting, with the default first.
SETTINGS = {
    "optimize": ("on", "off"),
    "isa": ("auto", "avx512", "avx2", "sse2", "neon", "generic"),
    "threads": ("auto", "off"),
    "search": ("auto", "off", "eager", *BIASES),
    "native": ("auto", "unroll", "schedule", "align", "rename", "addresses"),
    "schedule": ("auto", "static", "dynamic", "guided"),
    "chunk": ("auto",),
}
#: These settings also take a number, from 1 to the given one.
GREATEST = {"threads": 4096, "chunk": 1 << 20}


class NestSettings(Frozen, frozen=True):
    """These are the settings and directives that apply to one nest. docs/plans.md describes each."""

    optimize: bool = True
    isa: str = "auto"
    threads: bool = True
    #: If there are any, they replace the search.
    directives: tuple[Directive, ...] = ()
    search: str = "auto"
    native: str = "auto"
    schedule: str = "auto"
    #: 0 stands for `auto`.
    chunk: int = 0
    most_threads: int = 0
    #: If there are any, these `version` sections replace the choice of versions by shape.
    versions: tuple[Section, ...] = ()


def settings_for(plan: Section, file: str, function: str, nest: str) -> NestSettings:
    """Returns a nest's settings. An inner section overrides an outer one, and a later one an earlier of its kind."""
    rank = {"": 0, "file": 1, "unit": 2, "function": 3, "nest": 4}
    settings = {name: values[0] for name, values in SETTINGS.items()}
    directives: tuple[Directive, ...] = ()
    versions: tuple[Section, ...] = ()
    for section in sorted(_matching(plan, file, function, nest), key=lambda section: rank[section.kind]):
        settings.update(section.settings)
        directives = section.directives or directives
        # Versions were chosen beside their section's directives, so they go when those are replaced.
        if section.kind == "nest" and (section.sections or section.directives):
            versions = section.sections
    numbers = {name: int(settings[name]) if settings[name].isdecimal() else 0 for name in GREATEST}
    return NestSettings(
        optimize=settings["optimize"] == "on",
        isa=settings["isa"],
        threads=settings["threads"] != "off",
        directives=directives,
        search=settings["search"],
        native=settings["native"],
        schedule=settings["schedule"],
        chunk=numbers["chunk"],
        most_threads=numbers["threads"],
        versions=versions,
    )


def _matching(section: Section, file: str, function: str, nest: str) -> Iterator[Section]:
    yield section
    for inner in section.sections if section.kind != "nest" else ():
        if inner.kind == "file":
            matches = names_file(inner.name, file)
        elif inner.kind == "unit":
            matches = any(one.kind == "function" and one.name == function for one in inner.sections)
        else:
            matches = inner.name == (function if inner.kind == "function" else nest)
        if matches:
            yield from _matching(inner, file, function, nest)


def _meant_for(plan: Section, file: str) -> Iterator[Section]:
    """Yields the sections of this very file, and all those inside them."""
    pending = [one for one in reversed(plan.sections) if one.kind == "file" and names_file(one.name, file)]
    while pending:
        yield (section := pending.pop())
        pending += reversed(section.sections)


def nests_named(plan: Section, file: str) -> Iterator[Section]:
    return (section for section in _meant_for(plan, file) if section.kind == "nest")


def facts_for(plan: Section, file: str) -> list[tuple[str, Fact]]:
    """Returns a file's facts, each with its function's name, or with "" if it concerns the whole file."""
    return [(one.name * (one.kind == "function"), fact) for one in _meant_for(plan, file) for fact in one.facts]


def names_file(name: str, file: str) -> bool:
    """Returns whether one path ends with the other. That is enough, since builds spell paths in many ways."""
    one, other = ([part for part in os.path.normpath(path).split(os.sep) if part != ".."] for path in (name, file))
    shared = min(len(one), len(other))
    return shared > 0 and one[-shared:] == other[-shared:]
