"""A quick scan of a preprocessed file finds its functions, and decides which of them deserve to be parsed.

This runs on every compiled file, so it jumps from brace to brace and imports next to nothing.
"""

import re
from typing import NamedTuple

from pace.cfront.lexicon import DIRECTIVE, INERT, LETTER, NAME, NOT_FUNCTIONS, partners
from pace.cfront.prefilter import Prefilter, words_of


class Definition(NamedTuple):
    """This is what the scan knows of a function definition."""

    name: str
    #: These are the offsets of its first token and of the character after its closing brace.
    start: int
    end: int
    #: This counts its `for`, `while` and `do` statements.
    loops: int
    #: It passes the pre-filter: judging by tokens alone, it holds a nest that could be optimized.
    promising: bool
    in_system_header: bool
    #: This is the offset of its opening brace.
    body: int
    #: Judging likewise, it holds a loop that could gain from the SPMD vectorizer.
    may_vectorize: bool = False


class Outline(NamedTuple):
    """An outline locates the functions, file-scope declarations and pragmas of a file."""

    functions: tuple[Definition, ...]
    #: These are the start and end of each file-scope declaration, and of each function's head, in order.
    declarations: tuple[tuple[int, int], ...]
    #: Each pragma has its offset, and its text after the word `pragma`.
    pragmas: tuple[tuple[int, str], ...]


_OUTSIDE = re.compile(rf";|\{{|<%|{INERT}", re.ASCII)
_INSIDE = re.compile(
    rf"\{{|\}}|<%|%>|for(?<!{LETTER}for)(?!{LETTER})|while(?<!{LETTER}while)(?!{LETTER})|{INERT}", re.ASCII
)
_BLANK = re.compile(rf"(?:\s+|{DIRECTIVE})*", re.ASCII)
_DIRECTIVE = re.compile(DIRECTIVE)
_PRAGMA = re.compile(r"#\s*pragma\s+(.*)", re.ASCII)
_MARKER = re.compile(r"#\s*(?:line\s+)?\d", re.ASCII)
_NAME = re.compile(NAME, re.ASCII)
_OLD_STYLE = re.compile(rf"(?<!{LETTER})({NAME})\s*\(\s*{NAME}(?:\s*,\s*{NAME})*\s*\)\s*(?!__attr|__asm)\w", re.ASCII)
_WITH_OPERAND = ("__attribute", "__declspec", "__typeof", "typeof", "_Atomic", "_Alignas", "_BitInt", "__asm")
#: The search for an old-style definition goes back through at most this many parameter declarations.
_OLD_STYLE_REACH = 128


def skim(text: str) -> Outline:
    """Scans a preprocessed file, and applies the pre-filter to each function that has a loop."""
    scan = _Scan(text)
    scan.run()
    prefilter = Prefilter(text, {found.name: (found.body, found.end) for found in scan.functions})
    functions = tuple(
        found._replace(promising=prefilter.promising(found.name), may_vectorize=prefilter.may_vectorize(found.name))
        if found.loops and not found.in_system_header
        else found
        for found in scan.functions
    )
    return Outline(functions, tuple(scan.declarations), tuple(scan.pragmas))


class _Scan:
    """This class collects the parts of an `Outline` in one pass over the text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.functions: list[Definition] = []
        self.declarations: list[tuple[int, int]] = []
        self.pragmas: list[tuple[int, str]] = []
        self.marker = ""

    def run(self) -> None:
        text = self.text
        start = head = position = 0
        while match := _OUTSIDE.search(text, position):
            at, position = match.span()
            mark = text[at]
            if mark == ";":
                self.declarations.append((start, position))
                start = head = position
            elif mark == "#":
                self._directive(match)
            elif mark in "{<":
                system = "3" in self.marker.rpartition('"')[2].split() and '"' in self.marker
                position, loops = self._braces(position)
                lead = _DIRECTIVE.sub("", text[head:at]).rstrip()
                name = _function_name(lead)
                if not lead and head == start:
                    name, start = self._old_style(start)
                if name:
                    blank = _BLANK.match(text, start)
                    assert blank
                    self.functions.append(Definition(name, blank.end(), position, loops, False, system, at))
                    self.declarations.append((start, at))
                    start = position
                head = position

    def _directive(self, match: re.Match[str]) -> None:
        line = match.group()
        if _MARKER.match(line):
            self.marker = line
        elif pragma := _PRAGMA.match(line):
            self.pragmas.append((match.start(), pragma.group(1).strip()))

    def _braces(self, position: int) -> tuple[int, int]:
        """Returns the end of the braces that open before `position`, and their loops. A `do` counts by its `while`."""
        depth, loops = 1, 0
        for match in _INSIDE.finditer(self.text, position):
            mark = self.text[match.start()]
            if mark in "{<":
                depth += 1
            elif mark in "}%":
                depth -= 1
                if not depth:
                    return match.end(), loops
            elif mark in "fw":
                loops += 1
            elif mark == "#":
                self._directive(match)
        return len(self.text), loops

    def _old_style(self, start: int) -> tuple[str, int]:
        """Returns the name and start of `f(a, b) int a; int b; {`, whose head was taken for several declarations."""
        floor = self.functions[-1].end if self.functions else 0
        for back, (first, last) in enumerate(reversed(self.declarations[-_OLD_STYLE_REACH:]), 1):
            if first < floor:
                break
            for match in _OLD_STYLE.finditer(_DIRECTIVE.sub("", self.text[first:last])):
                if match.group(1) not in NOT_FUNCTIONS:
                    del self.declarations[-back:]
                    return match.group(1), first
        return "", start


def _function_name(head: str) -> str:
    """Returns the function that the text before a file-scope brace declares, or "" if it declares none."""
    if not head.endswith((")", "]")):
        return ""
    before, _, parameters = head.rpartition("(")
    if parameters.find(")") == len(parameters) - 1 and "=" not in before:
        last = "".join(before.replace("*", " ").rsplit(None, 1)[-1:])
        if _NAME.fullmatch(last) and last not in NOT_FUNCTIONS:
            return last
    words = [*words_of(head, 0, len(head)), "", "", "", ""]
    partner = partners(words)
    index = 0
    while index < len(words) - 4 and words[index] != "=":
        word, following = words[index], words[index + 1]
        if word == "[":
            index = partner[index]
        elif following == "(" and word in NOT_FUNCTIONS and word.startswith(_WITH_OPERAND):
            index = partner[index + 1]
        elif word not in NOT_FUNCTIONS and _NAME.match(word):
            groups = words[index + 2] in ("*", "(") or words[index + 3 : index + 5] == [")", "("]
            if (following == "(" and not groups) or (following == ")" and words[index + 2] in ("(", ")")):
                return word
        index += 1
    return ""
