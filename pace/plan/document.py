"""This module holds a plan as a concrete syntax tree, so that an edit keeps the user's comments and layout."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from zlib import crc32

from pace.plan.facts import Fact
from pace.plan.model import Section
from pace.plan.parse import parse_plan
from pace.plan.spelling import name_or_quoted, quoted
from pace.plan.syntax import normalized
from pace.support.records import Mutable, field

COMMENT, HEADING, SETTING, DIRECTIVE, FACT = "comment", "heading", "setting", "directive", "fact"
_SECTIONS = ("", "file", "unit", "function", "nest", "version")
#: This matches a comment, a closing brace, or a statement with the brace that makes it a section's heading.
_ENTRY = re.compile(
    r"""(?P<lead>[\s;\ufeff]*+)
        (?P<text> \#[^\n]* | \} | (?: [^\S\n]*+ (?: "(?:[^"\\\n]|\\.)*+" | [^\s;#{}"]++ ) )++
                                  (?: (?: [\s;\ufeff] | \#[^\n]*\n )*+ \{ )? )
        (?P<note>[^\S\n]*\#[^\n]*)?""",
    re.VERBOSE,
)
_SETTING = re.compile(r"set\s*(\w+)\s*=\s*(\w+)$")
_NAME = re.compile(r'(?<=^file)\s*(?:"(?:[^"\\\n]|\\.)*"|[^\s;#{]+)')


class Entry(Mutable, eq=False):
    """An entry is a comment, a statement or a section. The whole plan is the section of kind ""."""

    kind: str
    #: The text of a section ends with its opening brace.
    text: str
    #: Sections and settings have names.
    name: str = ""
    value: str | Fact = ""
    #: `lead` holds the blanks and semicolons before the entry, and `note` the comment after it on its line.
    lead: str = "\n"
    note: str = ""
    entries: list[Entry] = field(default_factory=list)
    #: This is all of a section's text after its last entry.
    closing: str = ""

    def __str__(self) -> str:
        return "".join([self.lead, self.text, self.note, *map(str, self.entries), self.closing])

    @property
    def is_section(self) -> bool:
        return self.kind in _SECTIONS

    @property
    def is_empty(self) -> bool:
        return not self.entries and "#" not in self.note + self.closing + self.text.rpartition('"')[2]

    def having(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in kinds]

    def walk(self) -> Iterator[Entry]:
        yield self
        for entry in self.entries:
            yield from entry.walk()

    def copy(self) -> Entry:
        entries = [entry.copy() for entry in self.entries]
        return Entry(self.kind, self.text, self.name, self.value, self.lead, self.note, entries, self.closing)

    def marked(self, command: str) -> Entry:
        """Ends the line with the command's name and a checksum. A line that the user edits is thus the user's."""
        self.note = f"  {self._mark(command)}"
        return self

    def is_from(self, command: str) -> bool:
        """Returns whether the command wrote this line and nobody has edited it since."""
        return self.note.strip() == self._mark(command)

    def _mark(self, command: str) -> str:
        return f"# {command} {crc32(''.join(self.text.split()).encode('utf-8', 'surrogatepass')) & 0xFFFF:04x}"

    def rename_file(self, name: str) -> None:
        self.name, self.text = name, _NAME.sub(lambda _: f" {quoted(name)}", self.text, 1)

    def add(self, added: Iterable[Entry], at: int | None = None) -> None:
        """Inserts entries at the index `at`, or at the end, and indents them like their neighbours."""
        if not (added := list(added)):
            return
        self._unfold()
        indent = self.entries[0].indent if self.entries else self.indent + "  "
        for entry in added:
            entry._move_to(indent)
        at = len(self.entries) if at is None else at
        self.entries[at:at] = added

    def remove(self, entry: Entry) -> None:
        self._unfold()
        self.entries.remove(entry)

    def comment_out(self, entry: Entry, reason: str) -> None:
        self._unfold()
        text = f"# {reason}: {entry.text}"
        self.entries[self.entries.index(entry)] = Entry(COMMENT, text, lead=entry.lead, note=entry.note)

    def section(self, kind: str, name: str) -> Entry:
        """Returns the first section of that kind and name directly in this one, and adds one if there is none."""
        if found := next((one for one in self.having(kind) if one.name == name), None):
            return found
        self.add([added := new_section(kind, name)])
        return added

    @property
    def indent(self) -> str:
        return self.lead.rpartition("\n")[2].replace(";", " ") if "\n" in self.lead else ""

    def _unfold(self) -> None:
        """Gives each entry a line, since a comment takes the rest of one."""
        for entry in self.entries[0 if self.kind else 1 :]:
            if "\n" not in entry.lead:
                entry.lead = f"\n{self.indent}{'  ' * bool(self.kind)}"
        if self.kind and "\n" not in self.closing:
            self.closing = f"\n{self.indent}{self.closing.lstrip(' ;')}"

    def _move_to(self, indent: str) -> None:
        old, self.lead = f"\n{self.indent}", f"\n{indent}"
        for entry in self.walk():
            entry.lead = entry.lead if entry is self else entry.lead.replace(old, f"\n{indent}")
            entry.closing = entry.closing.replace(old, f"\n{indent}")


def new_section(kind: str, name: str) -> Entry:
    return Entry(kind, f"{kind} {quoted(name) if kind == 'file' else name_or_quoted(name)} {{", name, closing="\n}")


def new_comment(text: str) -> Entry:
    return Entry(COMMENT, f"# {text}")


def new_setting(name: str, value: str) -> Entry:
    return Entry(SETTING, f"set {name} = {value}", name, value)


def parse_document(text: str, name: str) -> Entry:
    """Returns a tree that prints as `text` with a line feed after every line, or raises `PlanError`."""
    plan, text = parse_plan(text, name), normalized(text)
    root, end = Entry("", "", lead=""), 0
    # The parser has accepted the text, so its sections and facts come in the same order here.
    open_sections = [_opened(root, plan)]
    while found := _ENTRY.match(text, end):
        (parent, sections, facts), end = open_sections[-1], found.end()
        entry = Entry(COMMENT, found["text"], lead=found["lead"], note=found["note"] or "")
        if entry.text == "}":
            parent.closing = found[0]
            open_sections.pop()
            continue
        parent.entries.append(entry)
        if entry.text.startswith("#"):
            continue
        if entry.text.endswith("{"):
            section = next(sections)
            entry.kind, entry.name = section.kind, section.name
            open_sections.append(_opened(entry, section))
        elif setting := _SETTING.match(entry.text):
            entry.kind, entry.name, entry.value = SETTING, setting[1], setting[2]
        elif parent.kind in ("", "nest", "version"):
            entry.kind = DIRECTIVE if parent.kind else HEADING
        else:
            entry.kind, entry.value = FACT, next(facts)
    root.closing = text[end:]
    return root


def _opened(entry: Entry, section: Section) -> tuple[Entry, Iterator[Section], Iterator[Fact]]:
    return entry, iter(section.sections), iter(section.facts)
