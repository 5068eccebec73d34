"""This module puts the tuner's choices into a plan, and keeps what the user and `pace partition` wrote there."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pace.plan.document import COMMENT, DIRECTIVE, HEADING, SETTING, Entry, new_comment, new_setting
from pace.runtime.measure.plans import UsersPlan
from pace.runtime.profile.probes import Key
from pace.runtime.tune.choice import Choice
from pace.runtime.tune.trial import WHOLE

_COMMAND = "tune"
_LEGEND = "`pace tune` replaces the lines that end in `# tune` and a checksum, unless you edit them."
_SUMMARY = re.compile(r"# [\d.]+x, from .* to .*, after [\d,]+ trials?\s*$")


class ExistingPlan(UsersPlan):
    """This is the plan that `--output` holds. The default is this plan without the lines of earlier searches."""

    def fixed(self, key: Key) -> dict[str, str]:
        """Returns the settings that others gave the nest, which the search leaves as they are."""
        rank = ["", "file", "unit", "function", "nest"].index
        applying = [self.document] if key == WHOLE else self.applying(self.document, key)
        sections = sorted(applying, key=lambda section: rank(section.kind))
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
        return self.moved(document, project)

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
        if found := self._own_sections(document, key):
            return [section for section in found[:-1] if section.having(DIRECTIVE) or _own_lines(section)] + found[-1:]
        return self.add_sections(document, key)

    def _own_sections(self, document: Entry, key: Key) -> list[Entry]:
        return [document] if key == WHOLE else [one for one in self.applying(document, key) if one.kind == "nest"]


def _own_lines(section: Entry) -> list[Entry]:
    """Returns the tuner's lines. Directives make one schedule together, so an edit of one makes them all the user's."""
    is_whole = all(line.is_from(_COMMAND) for line in section.having(DIRECTIVE))
    return [line for line in section.having(SETTING, *[DIRECTIVE] * is_whole) if line.is_from(_COMMAND)]


def _clear(section: Entry) -> None:
    """Takes out what an earlier search wrote."""
    lines = _own_lines(section) + [one for one in section.having(COMMENT) if _SUMMARY.match(one.text)]
    for line in lines:
        section.remove(line)
