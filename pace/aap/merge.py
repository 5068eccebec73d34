"""This module merges the partitioner's choices into a plan, and keeps what the user and `pace tune` wrote there."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator

from pace.plan.document import (
    COMMENT,
    DIRECTIVE,
    FACT,
    HEADING,
    SETTING,
    Entry,
    new_comment,
    new_section,
    new_setting,
)
from pace.plan.facts import Assume, Fact, Inline, Pad, Source
from pace.plan.model import VERSION, Section
from pace.plan.settings import names_file
from pace.plan.spelling import quoted

_COMMAND, _ADOPTED = "partition", "adopted"
_LEGEND = "`pace partition` replaces the lines that end in `# partition` and a checksum, unless you edit them."
#: This matches the comments that `planning.py` writes, with the reasons of `program/hotness.py`.
_OWN_COMMENT = re.compile(
    r"# (From `pace partition`, by .* folder\.|\d+ functions?, (hot|plain|cold)|[\d.]+% of the time"
    r"|cold: (nothing calls it|it has the attribute cold|it is not among the \d+ hottest nests"
    r"|it (took|is estimated at) under [\d.]+% of the (time|hottest nest)))\s*$"
)


def merged(document: Entry, plan: Section, files: Collection[str], folder: str) -> Entry:
    """Returns a copy of the document in which the partitioner's lines are those of `plan`.

    `files` are the files that were analysed, by their paths from `folder`, which holds the plan.
    """
    document = document.copy()
    [heading] = document.having(HEADING)
    _adopt(document)
    _name_exactly(document, files, folder, is_first_version=heading.text.endswith(str(VERSION)))
    heading.text = f"pace-plan {plan.version}"
    _set_comments(document, (*plan.comments, _LEGEND), document.entries.index(heading) + 1)
    fresh, everywhere = {section.name: section for section in plan.sections}, document.having("function", "nest")
    planned = {name: _planned(everywhere) for name in files}
    for file in document.having("file"):
        planned.get(file.name, set()).update(_planned([file]))
    present = {file.name for file in document.having("file")}
    document.add(new_section("file", name) for name in fresh if name not in present)
    for file in document.having("file"):
        if file.name in planned or not os.path.exists(os.path.join(folder, file.name)):
            section = fresh.pop(file.name, None)
            _regroup(file, section or Section())
            _Update(file, planned.get(file.name, set())).apply(document, file, section)
    return document


def _adopt(document: Entry) -> None:
    """Marks the partitioner's lines in a plan that has no checksums.

    Such a plan's facts may be the user's, so a fact that is later removed leaves a comment.
    """
    comments = [entry.text for entry in document.having(COMMENT)]
    if not any(map(_OWN_COMMENT.match, comments)) or any(_LEGEND in text for text in comments):
        return
    for section in document.walk():
        is_cold = any("cold" in entry.text for entry in _own_comments(section))
        for entry in (entry for entry in section.having(SETTING, FACT) if not entry.note):
            if entry.kind == FACT:
                entry.name = _ADOPTED
            elif is_cold and (entry.name, entry.value) == ("optimize", "off"):
                entry.marked(_COMMAND)


def _name_exactly(document: Entry, files: Collection[str], folder: str, *, is_first_version: bool) -> None:
    """Renames file sections to exact paths, since a section with the exact path hides a file's other sections."""
    by_path = {os.path.realpath(os.path.join(folder, name)): name for name in files}
    for file in document.having("file"):
        path = os.path.realpath(os.path.join(folder, file.name))
        exact = [by_path.get(path, file.name)] if os.path.exists(path) else []
        if is_first_version or not os.path.exists(path):
            is_own = any(entry.is_from(_COMMAND) for entry in file.walk())
            exact += [name for path, name in by_path.items() if not is_own and names_file(file.name, path)]
        for number, name in enumerate(dict.fromkeys(exact)):
            if number:
                document.add([copy := file.copy()], document.entries.index(file) + 1)
                copy.rename_file(name)
            elif name != file.name:
                file.rename_file(name)


def _planned(sections: list[Entry]) -> set[str]:
    """Returns the functions with a nest that has been given a schedule. No estimate may turn such a nest off."""
    nests = (entry for section in sections for entry in section.walk() if entry.kind == "nest")
    return {
        nest.name.partition(".")[0]
        for nest in nests
        if any((entry.name, entry.value) != ("optimize", "off") for entry in nest.having(SETTING, DIRECTIVE))
    }


def _regroup(file: Entry, section: Section) -> None:
    """Moves functions to their new units, since a unit's settings apply to all that have a section in it."""
    unit_of = {one.name: unit.name for unit in section.sections if unit.kind == "unit" for one in unit.sections}
    for parent in (file, *filter(_own_comments, file.having("unit"))):
        for function in parent.having("function"):
            unit_name = unit_of.get(function.name, "")
            if unit_name == ("" if parent is file else parent.name):
                continue
            if parent is not file:
                inherited = (entry for entry in parent.having(SETTING) if not entry.is_from(_COMMAND))
                function.add(map(Entry.copy, inherited), 0)
            parent.remove(function)
            (file.section("unit", unit_name) if unit_name else file).add([function])


class _Update:
    """An update replaces the partitioner's lines in the section of one file."""

    def __init__(self, file: Entry, planned: set[str]) -> None:
        self.planned = planned
        self.users_facts = " ".join(one.text for one in file.walk() if one.kind == FACT and not _is_own(one))

    def apply(self, parent: Entry, entry: Entry, section: Section | None) -> None:
        was_empty, fresh = entry.is_empty, section or Section()
        inner = {(one.kind, one.name): one for one in fresh.sections}
        function = fresh.name.partition(".")[0] if fresh.kind in ("function", "nest") else ""
        is_scheduled = not self.planned.isdisjoint([function, *(one.name for one in _functions(fresh))])
        settings = {} if is_scheduled else fresh.settings
        _set_comments(entry, fresh.comments, 0)
        lines = [new_setting(*pair) for pair in settings.items()]
        self.set_lines(entry, [*lines, *(Entry(FACT, str(fact), value=fact) for fact in fresh.facts)])
        for key in inner:
            entry.section(*key)
        for child in [child for child in entry.entries if child.is_section]:
            self.apply(entry, child, inner.pop((child.kind, child.name), None))
        if section is None and entry.is_empty and not was_empty:
            parent.remove(entry)

    def set_lines(self, section: Entry, lines: list[Entry]) -> None:
        """Replaces the partitioner's lines, unless the user has one on the same setting, parameter or array."""
        wanted = {_subject(line): line.marked(_COMMAND) for line in lines}
        for entry in section.having(SETTING, FACT):
            if not _is_own(entry):
                wanted.pop(_subject(entry), None)
        for entry in filter(_is_own, section.having(SETTING, FACT)):
            line, at = wanted.pop(_subject(entry), None), section.entries.index(entry)
            if line is None and isinstance(entry.value, Source) and quoted(entry.value.name) in self.users_facts:
                continue
            is_renewed = isinstance(entry.value, Source) or (line is not None and line.value == entry.value)
            if entry.is_from(_COMMAND) or is_renewed:
                section.remove(entry)
            else:
                section.comment_out(entry, "pace partition no longer finds")
            section.add([line] if line else [], at)
        above = [at for at, entry in enumerate(section.entries) if _is_own(entry) or _OWN_COMMENT.match(entry.text)]
        section.add(wanted.values(), max(above, default=-1) + 1)


def _functions(section: Section) -> Iterator[Section]:
    for inner in section.sections:
        yield from [inner] if inner.kind == "function" else _functions(inner)


def _is_own(entry: Entry) -> bool:
    return entry.is_from(_COMMAND) or (entry.kind, entry.name) == (FACT, _ADOPTED)


def _subject(line: Entry) -> tuple[str, str] | Fact:
    match line.value:
        case str():
            return SETTING, line.name
        case Source(name) | Pad(name) | Assume(name) | Inline(name):
            return type(line.value).__name__, name
    return line.value


def _own_comments(section: Entry) -> list[Entry]:
    return [one for one in section.having(COMMENT) if _OWN_COMMENT.match(one.text) or one.text == f"# {_LEGEND}"]


def _set_comments(section: Entry, comments: tuple[str, ...], at: int) -> None:
    old = _own_comments(section)
    section.add(map(new_comment, comments), section.entries.index(old[0]) if old else at)
    for entry in old:
        section.remove(entry)
