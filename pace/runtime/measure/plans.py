"""This module finds and edits the sections of a user's plan that concern a nest, which is known from its probes."""

from __future__ import annotations

import os
from collections.abc import Mapping

from pace.plan.document import FACT, SETTING, Entry, new_comment, new_section, new_setting
from pace.plan.excerpt import is_application_plan
from pace.plan.facts import Source
from pace.plan.settings import names_file
from pace.plan.storage import empty_plan
from pace.runtime.profile.probes import Key
from pace.support.records import replace


class UsersPlan:
    """This is a plan that lies in `folder`. Its methods edit copies of its document."""

    def __init__(self, document: Entry | None = None, folder: str = os.curdir) -> None:
        self.document, self.folder = document or empty_plan(), folder
        self.is_for_application = is_application_plan(str(self.document))

    def keeping_native(self, reasons: Mapping[Key, str]) -> Entry:
        """Returns the plan with these nests switched off, each under a comment that holds its reason."""
        document = self.document.copy()
        for key, reason in sorted(reasons.items()):
            found = [one for one in self.applying(document, key) if one.kind == "nest"]
            for section in found[-1:] or self.add_sections(document, key):
                for line in (line for line in section.having(SETTING) if line.name == "optimize"):
                    section.comment_out(line, "replaced by pace compare")
                section.add([*[new_comment(reason)] * bool(reason), new_setting("optimize", "off")], 0)
        return document

    def moved(self, document: Entry, project: str) -> str:
        """Returns the text of a copy for a folder from which `project` leads to the current one, and edits the copy."""

        def moved(path: str) -> str:
            return os.path.normpath(os.path.join(project, os.path.relpath(self._path(path))))

        for entry in document.walk() if self.is_for_application else ():
            if entry.kind == FACT and isinstance(entry.value, Source):
                entry.text = str(replace(entry.value, folder=moved(entry.value.folder)))
            elif entry.kind == "file" and os.path.isfile(self._path(entry.name)):
                entry.rename_file(moved(entry.name))
        return str(document)

    def add_sections(self, document: Entry, key: Key) -> list[Entry]:
        """Adds a section for a nest that has none, to each section of its file."""
        source, nest = key
        files = self._files(document, key)
        if not self.is_for_application:
            files = [file for file in files if os.path.normpath(file.name) == os.path.normpath(source)]
        sections = []
        for file in {file.name: file for file in files}.values() or [document.section("file", source)]:
            parent = next(iter(_functions(file, nest)), file)
            parent.add([added := new_section("nest", nest)])
            sections.append(added)
        return sections

    def applying(self, document: Entry, key: Key) -> list[Entry]:
        """Returns the sections whose settings reach the nest."""
        files, function = self._files(document, key), key[1].partition(".")[0]

        def within(section: Entry) -> list[Entry]:
            names = (("function", function), ("nest", key[1]))
            inner = (
                one
                for one in section.entries
                if one in files or (one.kind, one.name) in names or (one.kind == "unit" and _functions(one, key[1]))
            )
            return [section, *(found for one in inner for found in within(one))]

        return within(document)

    def _path(self, name: str) -> str:
        return os.path.realpath(os.path.join(self.folder, name))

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
