"""A quick scan of a preprocessed file finds its functions, and decides which of them deserve to be parsed.

This runs on every compiled file, so it jumps from brace to brace, and imports neither `re` nor `typing`.
"""

from __future__ import annotations

from pace.cfront.lexicon import NOT_FUNCTIONS, partners
from pace.cfront.prefilter import Prefilter, Verdict
from pace.cfront.survey import Survey
from pace.cfront.words import bare_code, braces_of, find, is_letter, is_word, offsets_of, words_of

_WITH_OPERAND = ("__attribute", "__declspec", "__typeof", "typeof", "_Atomic", "_Alignas", "_BitInt", "__asm")
#: The search for an old-style definition goes back through at most this many parameter declarations.
_OLD_STYLE_REACH = 128


class Definition:
    """This is what the scan knows of a function definition."""

    def __init__(self, name: str, start: int, body: int, end: int, loops: int, in_system_header: bool) -> None:
        self.name = name
        #: These are the offsets of its first token, of its opening brace, and of the character after its closing one.
        self.start, self.body, self.end = start, body, end
        #: This counts its `for`, `while` and `do` statements.
        self.loops = loops
        self.in_system_header = in_system_header
        #: It is static, and nothing in the file leads to it. This is worked out only if it would pass otherwise.
        self.is_unused = False
        self.verdict = Verdict()

    @property
    def promising(self) -> bool:
        """Judging by tokens alone, it holds a nest that is worth optimizing."""
        return self.verdict.likely_nest and not self.is_unused

    @property
    def may_vectorize(self) -> bool:
        """Judging likewise, it holds a loop that could gain from the SPMD vectorizer."""
        return self.verdict.likely_vectors and not self.is_unused

    def on_request(self, *, has_nest: bool = False) -> Definition:
        """Returns the definition as it is judged where the user asks for it, which is without regard to gain."""
        other = Definition(self.name, self.start, self.body, self.end, self.loops, self.in_system_header)
        other.verdict.likely_nest = self.verdict.possible_nest or self.verdict.likely_nest or has_nest
        other.verdict.likely_vectors = self.verdict.possible_vectors or self.verdict.likely_vectors
        other.verdict.vector_loops = self.verdict.vector_loops if self.may_vectorize else set()
        return other

    def admits(self, keyword: int) -> bool:
        """Returns whether the loop whose keyword stands at this offset is worth offering to the SPMD vectorizer."""
        return self.may_vectorize and keyword in self.verdict.vector_loops


class Outline:
    """An outline locates the functions, file-scope declarations and pragmas of a file."""

    def __init__(self) -> None:
        self.functions: list[Definition] = []
        #: These are the start and end of each file-scope declaration, and of each function's head, in order.
        self.declarations: list[tuple[int, int]] = []
        #: Each pragma has its offset, and its text after the word `pragma`.
        self.pragmas: list[tuple[int, str]] = []


#: The driver and the compiler ask for the same outline, one after the other.
_latest: dict[str, Outline] = {}


def skim(text: str) -> Outline:
    """Scans a preprocessed file, and applies the pre-filter to each function that has a loop."""
    if (outline := _latest.get(text)) is None:
        outline = _judged(text)
        _latest.clear()
        _latest[text] = outline
    return outline


def _judged(text: str) -> Outline:
    scan = _Scan(text)
    outline = scan.run()
    extents = {found.name: (found.start, found.body, found.end) for found in outline.functions}
    survey = Survey(scan.code, scan.braces, outline.declarations, extents)
    prefilter = Prefilter(survey)
    for found in outline.functions:
        if found.loops and not found.in_system_header:
            found.verdict = prefilter.verdict(found.name)
    passing = (one for one in outline.functions if one.promising or one.may_vectorize)
    if static := [one for one in passing if survey.is_static(one.name)]:
        reached = survey.reached(text, outline.pragmas)
        for found in static:
            found.is_unused = found.name not in reached
    return outline


class _Scan:
    """This class collects the parts of an `Outline` in one pass over the text."""

    def __init__(self, text: str) -> None:
        self.code, directives = bare_code(text)
        self.braces = braces_of(self.code)
        self._outline = Outline()
        #: These are the line markers that the scan has not passed yet, with the nearest last.
        self._markers: list[tuple[int, str]] = []
        self._marker = ""
        for offset, line in directives:
            rest = line[1:].lstrip()
            if rest[:1].isdigit() or rest.startswith(("line ", "line\t")):
                self._markers.append((offset, rest))
            elif rest.startswith(("pragma ", "pragma\t")):
                self._outline.pragmas.append((offset, rest.removeprefix("pragma").strip()))
        self._markers.reverse()

    def run(self) -> Outline:
        code, declarations = self.code, self._outline.declarations
        start = head = 0
        while True:
            brace = find(code, "{", head)
            while (semicolon := code.find(";", head, brace)) >= 0:
                declarations.append((start, semicolon + 1))
                start = head = semicolon + 1
            if brace == len(code):
                return self._outline
            end, lead = self.braces[brace], code[head:brace].rstrip()
            name = _function_name(lead)
            if not lead and head == start:
                name, start = self._old_style(start)
            if name:
                first = brace - len(code[start:brace].lstrip())
                # A `do` counts by its `while`.
                loops = sum(len(offsets_of(keyword, code, brace, end)) for keyword in ("for", "while"))
                self._outline.functions.append(Definition(name, first, brace, end, loops, self._is_system(brace)))
                declarations.append((start, brace))
                start = end
            head = end

    def _is_system(self, offset: int) -> bool:
        while self._markers and self._markers[-1][0] < offset:
            self._marker = self._markers.pop()[1]
        return '"' in self._marker and "3" in self._marker.rpartition('"')[2].split()

    def _old_style(self, start: int) -> tuple[str, int]:
        """Returns the name and start of `f(a, b) int a; int b; {`, whose head was taken for several declarations."""
        functions, declarations = self._outline.functions, self._outline.declarations
        floor = functions[-1].end if functions else 0
        for back, (first, last) in enumerate(reversed(declarations[-_OLD_STYLE_REACH:]), 1):
            if first < floor:
                break
            if name := _old_style_name(words_of(self.code[first:last])):
                del declarations[-back:]
                return name, first
        return "", start


def _old_style_name(words: list[str]) -> str:
    """Returns the name before a list of names in parentheses, if a declaration follows that list."""
    for opening, closing in sorted(partners(words).items()):
        if words[opening] == "(" and 0 < opening < closing < len(words) - 1:
            name, listed, following = words[opening - 1], words[opening + 1 : closing], words[closing + 1]
            is_list = len(listed) % 2 and all(map(is_word, listed[::2])) and set(listed[1::2]) <= {","}
            is_declared = is_word(following) and not following.startswith(("__attr", "__asm"))
            if is_list and is_declared and is_word(name) and name not in NOT_FUNCTIONS:
                return name
    return ""


def _function_name(head: str) -> str:
    """Returns the function that the text before a file-scope brace declares, or "" if it declares none."""
    if not head.endswith((")", "]")):
        return ""
    before, _, parameters = head.rpartition("(")
    if parameters.find(")") == len(parameters) - 1 and "=" not in before and before.isascii():
        last = "".join(before.replace("*", " ").rsplit(None, 1)[-1:])
        if is_word(last) and all(map(is_letter, last)) and last not in NOT_FUNCTIONS:
            return last
    words = [*words_of(head), "", "", "", ""]
    partner = partners(words)
    index = 0
    while index < len(words) - 4 and words[index] != "=":
        word, following = words[index], words[index + 1]
        if word == "[":
            index = partner[index]
        elif following == "(" and word in NOT_FUNCTIONS and word.startswith(_WITH_OPERAND):
            index = partner[index + 1]
        elif word not in NOT_FUNCTIONS and is_word(word):
            groups = words[index + 2] in ("*", "(") or words[index + 3 : index + 5] == [")", "("]
            if (following == "(" and not groups) or (following == ")" and words[index + 2] in ("(", ")")):
                return word
        index += 1
    return ""
