"""This module puts the tuner's choices into a plan, and keeps what the user and `pace partition` wrote there."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from pace.plan.document import COMMENT, DIRECTIVE, FACT, HEADING, SETTING, Entry, new_comment, new_section, new_setting
from pace.plan.excerpt import is_application_plan
from pace.plan.facts import Source
from pace.plan.settings import names_file
from pace.plan.storage import empty_plan
from pace.runtime.tune.choice import Choice
from pace.runtime.tune.trial import WHOLE, Key

_COMMAND = "tune"
_LEGEND = "`pace tune` replaces the lines that end in `# tune` and a checksum, unless you edit them."
_SUMMARY = re.compile(r"# [\d.]+x, from .* to .*, after [\d,]+ trials?\s*$")


class ExistingPlan:
    """This is the plan that `--output` holds. The default is this plan without the lines of earlier searches."""

    def __init__(self, document: Entry | None = None, folder: str = os.curdir) -> None:
        self.document, self.folder = document or empty_plan(), folder
        self.is_for_application = is_application_plan(str(self.document))

    def fixed(self, key: Key) -> dict[str, str]:
        """Returns the settings that others gave the nest, which the search leaves as they are."""
        rank = ["", "file", "unit", "function", "nest"].index
        sections = sorted(self._applying(self.document, key), key=lambda section: rank(section.kind))
        lines = (line for section in sections for line in section.having(SETTING) if not line.is_from(_COMMAND))
        return {name: value for name, value in {one.name: str(one.value) for one in lines}.items() if value != "auto"}

    def earlier(self, key: Key) -> Choice | None:
        """Returns what an earlier search chose for the nest, if anything."""
        for section in reversed(self._own_sections(self.document, key)):
            if lines := _own_lines(section):
                settings = sorted((line.name, str(line.value)) for line in lines if line.kind == SETTING)
                return Choice(tuple(settings), tuple(line.text for line in lines if line.kind == DIRECTIVE))
        return None

    def merged(self, choices: Mapping[Key, Choice], summaries: Mapping[Key, str]) -> Entry:
        """Returns the plan with these choices, each under a comment that holds its summary."""
        document = self.document.copy()
        if choices and WHOLE not in choices:
            # The nests were timed without the settings from a search over whole runs.
            _clear(document)
        for key, choice in sorted(choices.items()):
            for section in self._sections_for(document, key):
                self._put(section, key, choice, summaries.get(key, ""))
        if choices and not any(_LEGEND in comment.text for comment in document.having(COMMENT)):
            document.add([new_comment(_LEGEND)], document.entries.index(document.having(HEADING)[0]) + 1)
        return document

    def trial(self, choices: Mapping[Key, Choice], project: str) -> str:
        """Returns the text of the default plan with these choices.

        Its paths suit a plan in a folder from which `project` leads to the current one.
        """
        document = self.document.copy()
        for section in list(document.walk()):
            _clear(section)
        for key, choice in sorted(choices.items()):
            for section in self._sections_for(document, key):
                self._put(section, key, choice, "")

        def moved(path: str) -> str:
            return os.path.normpath(os.path.join(project, os.path.relpath(self._path(path))))

        for entry in document.walk() if self.is_for_application else ():
            if entry.kind == FACT and isinstance(entry.value, Source):
                entry.text = str(replace(entry.value, folder=moved(entry.value.folder)))
            elif entry.kind == "file" and os.path.isfile(self._path(entry.name)):
                entry.rename_file(moved(entry.name))
        return str(document)

    def _path(self, name: str) -> str:
        return os.path.realpath(os.path.join(self.folder, name))

    def _put(self, section: Entry, key: Key, choice: Choice, summary: str) -> None:
        _clear(section)
        for line in section.having(DIRECTIVE) if choice != Choice() else ():
            section.comment_out(line, "replaced by pace tune")
        fixed = self.fixed(key)
        lines = [new_setting(name, value) for name, value in choice.settings if name not in fixed]
        lines += [Entry(DIRECTIVE, text) for text in choice.directives]
        last = None if section.kind else section.entries.index(section.having(HEADING, SETTING)[-1]) + 1
        section.add([*[new_comment(summary)] * bool(summary), *(line.marked(_COMMAND) for line in lines)], last)

    def _sections_for(self, document: Entry, key: Key) -> list[Entry]:
        """Returns the sections in which the nest's choice belongs, and adds them if need be."""
        source, nest = key
        if found := self._own_sections(document, key):
            return [section for section in found[:-1] if section.having(DIRECTIVE) or _own_lines(section)] + found[-1:]
        files = self._files(document, key)
        if not self.is_for_application:
            files = [file for file in files if os.path.normpath(file.name) == os.path.normpath(source)]
        sections = []
        for file in {file.name: file for file in files}.values() or [document.section("file", source)]:
            parent = next(iter(_functions(file, nest)), file)
            parent.add([added := new_section("nest", nest)])
            sections.append(added)
        return sections

    def _own_sections(self, document: Entry, key: Key) -> list[Entry]:
        return [document] if key == WHOLE else [one for one in self._applying(document, key) if one.kind == "nest"]

    def _applying(self, document: Entry, key: Key) -> list[Entry]:
        files, function = self._files(document, key), key[1].partition(".")[0]

        def within(section: Entry) -> list[Entry]:
            names = (("function", function), ("nest", key[1]))
            inner = (
                one
                for one in section.entries
                if one in files or (one.kind, one.name) in names or (one.kind == "unit" and _functions(one, key[1]))
            )
            return [section, *(found for one in inner for found in within(one))]

        return [document] if key == WHOLE else within(document)

    def _files(self, document: Entry, key: Key) -> list[Entry]:
        """Returns the sections of the nest's file.

        The folder in which the build named the source is unknown, so files of one name are told apart by functions.
        """
        files = [file for file in document.having("file") if names_file(file.name, key[0])]
        if not self.is_for_application:
            return files
        exact = [file for file in document.having("file") if self._path(file.name) == os.path.realpath(key[0])]
        known = {file.name for file in (*exact, *files) if _functions(file, key[1])}
        if exact and (not known or exact[0].name in known):
            return exact
        return [file for file in files if not known or file.name in known]


def _functions(section: Entry, nest: str) -> list[Entry]:
    return [one for one in section.walk() if (one.kind, one.name) == ("function", nest.partition(".")[0])]


def _own_lines(section: Entry) -> list[Entry]:
    """Returns the tuner's lines. Directives make one schedule together, so an edit of one makes them all the user's."""
    is_whole = all(line.is_from(_COMMAND) for line in section.having(DIRECTIVE))
    return [line for line in section.having(SETTING, *[DIRECTIVE] * is_whole) if line.is_from(_COMMAND)]


def _clear(section: Entry) -> None:
    """Takes out what an earlier search wrote."""
    lines = _own_lines(section) + [one for one in section.having(COMMENT) if _SUMMARY.match(one.text)]
    for line in lines:
        section.remove(line)
