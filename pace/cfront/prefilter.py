"""The pre-filter judges from tokens alone whether a function holds a loop nest that could be optimized."""

import re
from typing import NamedTuple

from pace.cfront.lexicon import (
    CHARACTER,
    COMMENT,
    DIGRAPHS,
    DIRECTIVE,
    LETTER,
    NAME,
    NOT_FUNCTIONS,
    NUMBER,
    STRING,
    partners,
)

#: A nest may call these functions. `pace.ir.libm` costs too much to import here; a test keeps the two in step.
_REAL = """fabs floor ceil trunc round rint nearbyint cbrt tanh atan asinh erf fmin fmax copysign sqrt sin cos tan asin
    acos acosh exp exp2 expm1 sinh cosh erfc log log2 log10 log1p atanh hypot atan2 fmod pow fma
    creal cimag cabs conj"""
LIBRARY = frozenset({"abs", "labs", "llabs"}).union(name + suffix for name in _REAL.split() for suffix in ("", "f"))
_MEMORY = frozenset({"memset", "memcpy"})

_WORD = re.compile(
    rf"\s*(?:([()]|{NAME}|{NUMBER}|->|<%|%>|<:|:>|{STRING}|{CHARACTER}|[^\s#/]|/(?![*/]))|{DIRECTIVE}|{COMMENT}|\Z)",
    re.ASCII,
)
#: This matches what may start a counted loop, which excludes `for (;;)`, `while (0)` and `while (1)`.
_COUNTED = re.compile(
    rf"(?:for(?<!{LETTER}for)|while(?<!{LETTER}while))(?!{LETTER}|\s*\(\s*(?:;\s*;|[01])\s*\))", re.ASCII
)
_COUNTED_OR_DO = re.compile(rf"{_COUNTED.pattern}|do(?<!{LETTER}do)(?!{LETTER})", re.ASCII)
_BRACKET = re.compile(rf"\(|\)|\{{|\}}|;|<%|%>|{STRING}|{CHARACTER}|{DIRECTIVE}|{COMMENT}")
_GOES_ON = re.compile(rf"(?:\s|{DIRECTIVE}\n)*(?:else|while)\b", re.ASCII)
_NAME = re.compile(NAME, re.ASCII)
_CALLED = re.compile(rf"(?<![\w$])({NAME})\s*[()]", re.ASCII)
_CALL = re.compile(rf"(?<![\w$])({NAME})\s*\((?!\s*\*\s*\w*\s*\)\s*\[)", re.ASCII)
_DIRECTIVE = re.compile(DIRECTIVE)
#: A counted loop compares or counts down within its first lines.
_COMPARES = re.compile(r"[^{]*?(?:[<!]|(?<!-)>|--)")
#: It also steps its counter by an addition, unlike a walk along a list.
_STEPS = re.compile(rf"\+\+|--|[+-]=|\b({NAME})[\s)]*=[^;=]{{0,80}}?(?:\b\1[\s)]*(?:\+|-(?!>))|\+[\s(]*\1\b)", re.ASCII)
#: This matches what only looks like work: a pointer's declaration, a product of constants, and a macro's `while (0)`.
_NO_WORK = re.compile(
    rf"(?<=[{{;])\s*(?!return\b)(?:{NAME}\s+){{0,3}}{NAME}\s*\*[\s*]*(?={NAME}\s*[=;,])"
    r"|\*\s*sizeof\b|\b\d+\s*\*\s*\d+\b|\bwhile\s*\(\s*0\s*\)",
    re.ASCII,
)
#: This matches a branch, a product, a quotient, a call of libm, or a subscript in a subscript.
_WORKS = re.compile(
    rf"\b(?:if|while|switch|{'|'.join(sorted(LIBRARY))})\b|[?/%]|&&|\*=|[\w)\]]\s*\*\s*[\w(*-]|\[[^\]]*\[", re.ASCII
)
_ENDS_PROGRAM = re.compile(r"\b(?:__assert\w*|abort|exit)\b", re.ASCII)
_LONG_LOOP = 200_000
_UNSUPPORTED = frozenset({"goto", "break", "asm", "__asm", "__asm__"})
_BEFORE_DEREFERENCE = frozenset("=+-*/(){};,?:<>&|^!~") | {"return", "else"}
#: These limit the tokens and characters of a function that looks inlinable, and how deep such calls are followed.
_SMALL_TOKENS = 1000
_SMALL_TEXT = 20_000
_CALL_DEPTH = 8


def words_of(text: str, start: int, end: int) -> list[str]:
    """Splits text into approximate tokens, in which most operators come apart into their characters."""
    return [DIGRAPHS.get(word, word) for word in _WORD.findall(text, start, end) if word]


class _Summary(NamedTuple):
    """This summarizes a piece of code, together with all that it calls."""

    unsupported: bool = False
    memory: bool = False
    #: This is the depth to which counted loops are nested.
    depth: int = 0

    def join(self, other: "_Summary") -> "_Summary":
        return _Summary(
            self.unsupported or other.unsupported, self.memory or other.memory, max(self.depth, other.depth)
        )


_PLAIN, _BARRIER, _ACCESS = _Summary(), _Summary(unsupported=True), _Summary(memory=True)


class Prefilter:
    """The pre-filter judges the functions of one file, and remembers its summaries of their callees."""

    def __init__(self, text: str, bodies: dict[str, tuple[int, int]]) -> None:
        """`bodies` gives the offsets of each function's braces."""
        self._text = text
        self._bodies = bodies
        self._callees: dict[str, _Summary] = {}
        self._looping: dict[str, bool] = {}

    def promising(self, name: str) -> bool:
        """Returns whether the function has nested counted loops that access memory and hold nothing unsupported."""
        position, end = self._bodies[name]
        while loop := _COUNTED.search(self._text, position, end):
            position = self._statement_end(loop.start(), end)
            nested = _COUNTED.search(self._text, loop.end(), position) or self._calls_loop(loop.end(), position, 0)
            if nested and self._summarize(words_of(self._text, loop.start(), position), 0)[1]:
                return True
        return False

    def may_vectorize(self, name: str) -> bool:
        """Returns whether the function has a counted loop that computes or branches on what it loads.

        A loop does not count if it calls an unknown function, unless it also has a way out of the program.
        """
        position, end = self._bodies[name]
        while loop := _COUNTED_OR_DO.search(self._text, position, end):
            position, stop = loop.end(), self._statement_end(loop.start(), end)
            if stop - position > _LONG_LOOP:
                continue
            own = _DIRECTIVE.sub("", self._text[position:stop])
            body, _, test = own.rpartition("while") if loop.group() == "do" else ("", "", own)
            if _COMPARES.match(test) and _STEPS.search(own) and (text := self._with_callees(body + test)):
                accesses_memory = any(mark in text for mark in ("[", "*", "->"))
                if accesses_memory and _WORKS.search(_NO_WORK.sub("0", text)):
                    return True
                position = stop  # The loops inside it have no work either.
        return False

    def _with_callees(self, text: str) -> str | None:
        """Returns the text with the bodies of the small functions that it calls, or None if it calls another."""
        texts, seen = [text], set[str]()
        for part in texts:
            for name in set(_CALL.findall(part)) - seen - NOT_FUNCTIONS - LIBRARY - _MEMORY:
                seen.add(name)
                first, last = self._bodies.get(name, (0, _SMALL_TEXT + 1))
                if last - first <= _SMALL_TEXT and len(texts) <= 2 * _CALL_DEPTH:
                    texts.append(_DIRECTIVE.sub("", self._text[first:last]))
                elif not name.startswith("__builtin_") and not _ENDS_PROGRAM.search(text):
                    return None
        return " ".join(texts)

    def _statement_end(self, start: int, end: int) -> int:
        """Returns an offset at or after the end of this statement, which lets most of a function go unread."""
        depth = 0
        for match in _BRACKET.finditer(self._text, start, end):
            mark = DIGRAPHS.get(match.group(), match.group())
            depth += (mark in ("(", "{")) - (mark in (")", "}"))
            if depth <= 0 and mark in (";", "}") and not _GOES_ON.match(self._text, match.end(), end):
                return match.end()
        return end

    def _calls_loop(self, start: int, end: int, level: int) -> bool:
        """Returns whether the text names a small function that has a loop, or calls one that has."""
        for name in sorted(self._bodies.keys() & _CALLED.findall(self._text, start, end)):
            if name not in self._looping and level <= _CALL_DEPTH:
                self._looping[name] = False
                first, last = self._bodies[name]
                self._looping[name] = last - first <= _SMALL_TEXT and bool(
                    _COUNTED.search(self._text, first, last) or self._calls_loop(first, last, level + 1)
                )
            if self._looping.get(name):
                return True
        return False

    def _callee(self, name: str, level: int) -> _Summary:
        if name not in self._bodies:
            return _PLAIN if name in LIBRARY or name in _MEMORY or name.startswith("__builtin_") else _BARRIER
        if name not in self._callees:
            if level > _CALL_DEPTH:
                return _BARRIER
            self._callees[name] = _BARRIER  # This stands if the function is recursive or large.
            start, end = self._bodies[name]
            if end - start <= _SMALL_TEXT and len(words := words_of(self._text, start, end)) <= _SMALL_TOKENS:
                summary = self._summarize(words, level + 1)[0]
                self._callees[name] = _BARRIER if summary.unsupported else summary
        return self._callees[name]

    def _summarize(self, words: list[str], level: int) -> tuple[_Summary, bool]:
        """Returns the summary of some statements, and whether they hold a promising nest."""
        count = len(words)
        words = words + [";"] * 8
        loops = _loops(words, count)
        # A `break` may belong to a `switch`, which the front end can turn into branches.
        unsupported = _UNSUPPORTED - {"break"} if "switch" in words else _UNSUPPORTED
        promising = False
        current = _PLAIN
        enclosing: list[tuple[int, bool, _Summary]] = []
        for index in range(count + 1):
            while enclosing and (enclosing[-1][0] <= index or index == count):
                _, counted, outer = enclosing.pop()
                current = current._replace(depth=current.depth + 1) if counted else current.join(_BARRIER)
                promising = promising or (current.depth > 1 and current.memory and not current.unsupported)
                current = outer.join(current)
            word = words[index]
            if index in loops:
                enclosing.append((*loops[index], current))
                current = _PLAIN
            elif current.unsupported:
                continue
            elif word in unsupported or (word == "return" and enclosing):
                current = current.join(_BARRIER)
            elif word in ("[", "->") or (word == "*" and words[index - 1] in _BEFORE_DEREFERENCE):
                current = current.join(_ACCESS)
            elif words[index + 1] == "(" and word not in NOT_FUNCTIONS and _NAME.match(word):
                declares_rows = words[index + 2] == "*" and any(
                    words[at : at + 2] == [")", "["] for at in range(index + 3, index + 7)
                )
                if word in self._bodies or not declares_rows:
                    current = current.join(self._callee(word, level))
        return current, promising


def _loops(words: list[str], count: int) -> dict[int, tuple[int, bool]]:
    """Maps each loop's first word to its end and to whether it may be counted. `do ... while (0)` is no loop."""
    partner = partners(words)
    ends: dict[int, int] = {}
    loops: dict[int, tuple[int, bool]] = {}

    def end_of(index: int) -> int:
        if index < count and words[index] == "{":
            return min(partner[index] + 1, count)
        while index < count and index not in ends and words[index] != ";":
            index = max(index, partner.get(index, index)) + 1
        return ends.get(index, min(index + 1, count))

    # Going backwards, the end of every inner statement is known by the time that it is needed.
    for index in range(count - 1, -1, -1):
        word = words[index]
        if word == "do":
            tail = end_of(index + 1)
            ends[index] = end_of(tail)
            loops.pop(tail, None)
            if words[tail + 2 : tail + 4] not in (["0", ")"], ["false", ")"]):
                loops[index] = (ends[index], False)
        elif word in ("if", "for", "while", "switch") and words[index + 1] == "(":
            end = end_of(partner[index + 1] + 1)
            ends[index] = end_of(end + 1) if word == "if" and words[end] == "else" else end
            if word in ("for", "while"):
                loops[index] = (end, words[index + 2 : index + 4] not in ([";", ";"], ["1", ")"]))
    return loops
