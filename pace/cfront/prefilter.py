"""The pre-filter judges from tokens alone which loops could be optimized, and which of those are likely to gain.

Its rules of gain are strict only with loops on integers. Most of those are the bookkeeping of ordinary programs.
"""

from __future__ import annotations

from pace.cfront import traits as has
from pace.cfront.survey import Survey
from pace.cfront.traits import ASSIGNMENTS, LOOP_KEYWORDS, SCALINGS, Callees, LoopWords, Passage
from pace.cfront.words import find, is_word, offsets_of

#: So few assignments and branches cannot repay a call. A nest of them stays below `pace.scop.detect.MIN_INSTANCES`.
_LITTLE_WORK = 500
#: No loop of so few iterations repays a call, and a loop on integers hardly ever does up to the second count.
_FEW_ITERATIONS = 3
_FEW_INTEGER_ITERATIONS = 32
#: A vector loop holds at most this many words, and this many levels of loops.
_LONG_LOOP = 100_000
_MOST_LEVELS = 8
#: This many characters are enough to see what follows a keyword or a statement.
_GLANCE = 400
_INCREMENTS = ("++", "--")


class Verdict:
    """This is the pre-filter's judgement of one function."""

    def __init__(self) -> None:
        #: It has a nest that could be modelled, and one that is also likely to gain.
        self.possible_nest = self.likely_nest = False
        #: It has a loop with work that could run in vectors, and one that is also likely to gain.
        self.possible_vectors = self.likely_vectors = False
        #: These are the offsets of the keywords of the loops that are worth analysing, once the function is parsed.
        self.vector_loops: set[int] = set()


class Prefilter:
    """The pre-filter judges the functions of one file."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._callees, self._code = survey, Callees(survey), survey.code

    def verdict(self, function: str) -> Verdict:
        verdict, (_, done, end) = Verdict(), self._survey.functions[function]
        offsets = sorted(at for keyword in LOOP_KEYWORDS for at in offsets_of(keyword, self._code, done, end))
        for number, start in enumerate(offsets):
            if start >= done and self._may_be_counted(start):
                done = self._statement_end(start, end)
                passage = Passage(self._code[start:done], self._callees)
                keywords = [index for index, word in enumerate(passage.words) if word in LOOP_KEYWORDS]
                offset_of = dict(zip(keywords, offsets[number : number + len(keywords)], strict=False))
                for loop in passage.loops:
                    if loop.counters:
                        self._judge_nest(verdict, passage, loop, function)
                        self._judge_vectors(verdict, passage, loop, function, offset_of.get(loop.start, start))
        return verdict

    def _may_be_counted(self, start: int) -> bool:
        """Rules out endless loops and `do ... while (0)` without reading their bodies."""
        code = self._code
        if code.startswith("do", start):
            brace = find(code, "{", start, min(start + _GLANCE, len(code)))
            if code[start + 2 : brace].strip() or brace not in self._survey.braces:
                return True
            start = self._survey.braces[brace]
        return not "".join(code[start : start + _GLANCE].split()).startswith(("for(;;", "while(0)", "while(1)"))

    def _statement_end(self, start: int, end: int) -> int:
        """Returns an offset at or after the end of this statement, which lets most of a function go unread."""
        code, depth, open_dos = self._code, 0, 0
        while start < end:
            stop = find(code, "{", start, find(code, ";", start, end))
            depth += code.count("(", start, stop) - code.count(")", start, stop)
            open_dos += len(offsets_of("do", code, start, stop))
            start = self._survey.braces.get(stop, stop + 1)
            following = code[start : start + _GLANCE].lstrip()
            if following.startswith("while") and open_dos:
                open_dos -= 1
            elif depth <= 0 and following and not following.startswith(("else", ";", ",", ".")):
                break
        return min(start, end)

    def _judge_nest(self, verdict: Verdict, passage: Passage, loop: LoopWords, function: str) -> None:
        traits = loop.traits
        if not verdict.likely_nest and traits & has.INNER_LOOP and traits & has.ACCESS and not traits & has.NOT_AFFINE:
            verdict.possible_nest = True
            is_checksum = _is_checksum(loop) and not self._is_real(passage, loop, function)
            verdict.likely_nest = loop.count * loop.size >= _LITTLE_WORK and not is_checksum

    def _judge_vectors(self, verdict: Verdict, passage: Passage, loop: LoopWords, function: str, offset: int) -> None:
        traits = loop.traits
        if loop.height > _MOST_LEVELS or loop.end - loop.start > _LONG_LOOP:
            return
        if loop.count > _FEW_ITERATIONS:
            verdict.vector_loops.add(offset)
        has_open_loop = traits & has.INNER_LOOP and traits & has.NOT_AFFINE
        has_while = any(passage.words[inner.start] == "while" for inner in loop.inner)
        has_work = traits & (has.BRANCH | has.ARITHMETIC | has.INDIRECT) or has_open_loop or has_while
        if has_work and traits & has.ACCESS and not traits & has.NOT_MODELLED:
            verdict.possible_vectors = True
            if not verdict.likely_vectors and loop.count > _FEW_ITERATIONS:
                is_minor = _is_bookkeeping(passage, loop) or self._walks_short_array(passage, loop, function)
                verdict.likely_vectors = not is_minor or self._is_real(passage, loop, function)

    def _walks_short_array(self, passage: Passage, loop: LoopWords, function: str) -> bool:
        """Returns whether the counter of an innermost loop is the subscript of a local array with few elements."""
        words = passage.words
        uses = (at for counter in loop.counters for at in passage.indices_of(counter, loop))
        arrays = (words[at - 2] for at in uses if words[at - 1] == "[" and words[at + 1] == "]")
        extents = (self._survey.local_extent(array, function) for array in arrays)
        return not loop.traits & has.INNER_LOOP and any(0 < extent <= _FEW_INTEGER_ITERATIONS for extent in extents)

    def _is_real(self, passage: Passage, loop: LoopWords, function: str) -> bool:
        words = passage.words[loop.start : loop.end]
        return bool(loop.traits & has.REAL) or self._survey.mentions_real(words, function)


def _is_bookkeeping(passage: Passage, loop: LoopWords) -> bool:
    """Returns whether a loop is of a kind that hardly ever gains from vectors, if it has only integers and pointers."""
    traits, words = loop.traits, passage.words[loop.repeated : loop.end]
    only_fills = not traits & (has.LOAD | has.ARITHMETIC | has.INNER_LOOP)
    only_scatters = traits & (has.SCATTER | has.ARITHMETIC | has.INNER_LOOP) == has.SCATTER
    only_decodes = "switch" in words and not traits & has.STORE
    if only_fills or only_scatters or only_decodes or traits & has.CURSOR:
        return True
    if _is_checksum(loop) or _is_short(loop, words):
        return True
    changed = {word for at, word in enumerate(words[:-1]) if is_word(word) and _is_written(words, at)}
    if traits & has.EXIT and _is_awkward_search(passage, loop, changed):
        return True
    carried = [name for name in changed if _is_carried(passage, loop, name)]
    if not any(_is_operand(passage, loop, name) for name in carried):
        return True  # Nothing that it accesses moves on with the iteration.
    return any(_is_recurrence(passage, loop, name, changed) for name in carried)


def _is_checksum(loop: LoopWords) -> bool:
    return loop.traits & (has.XOR | has.TABLE | has.STORE) == has.XOR | has.TABLE


def _is_short(loop: LoopWords, words: list[str]) -> bool:
    """Returns whether the count is a small constant, or is bounded by a word's bits because the counter shifts one."""
    if loop.count * loop.size < _LITTLE_WORK:
        return True
    shifts = any(word in ("<<", ">>") and words[at + 1] in loop.counters for at, word in enumerate(words[:-1]))
    return (shifts or loop.count <= _FEW_INTEGER_ITERATIONS) and not loop.traits & has.INNER_LOOP


def _is_awkward_search(passage: Passage, loop: LoopWords, changed: set[str]) -> bool:
    """Returns whether a loop with an exit goes through structs or backwards, so that its loads are no plain vectors."""
    words, end = passage.words, loop.end
    if {"++", "+=", "="}.isdisjoint(words[loop.repeated : end]):
        return True
    # What the loop does once it has found something is no part of the search.
    tests = [at for at in passage.indices_of("if", loop) if words[at + 1] == "("]
    if tests and not {"break", "return", "goto"}.isdisjoint(words[tests[-1] : end]):
        end = passage.partner[tests[-1] + 1]
    selections = (at for at in range(loop.repeated, end) if words[at] == "->" or words[at][0] == ".")
    return any(not changed.isdisjoint(words[passage.partner.get(at - 1, at - 1) : at]) for at in selections)


def _is_carried(passage: Passage, loop: LoopWords, name: str) -> bool:
    """Returns whether an iteration starts with the value that the one before has left in this variable."""
    words, first = passage.words, next(passage.indices_of(name, loop))
    is_declared = is_word(words[first - 1]) and words[first - 1] not in ("else", "do", "return")
    return not is_declared and (words[first + 1] != "=" or name in passage.value_at(first + 2) or name in loop.counters)


def _is_operand(passage: Passage, loop: LoopWords, name: str) -> bool:
    """Returns whether the loop does more with a variable than to step it and to compare it in its condition."""
    words = passage.words
    for at in passage.indices_of(name, loop):
        before = words[at - 1 - (words[at - 1] in _INCREMENTS)]
        is_step = _is_written(words, at) and before in (";", "{", "}")
        if not is_step and (at not in loop.condition or loop.traits & has.EXIT):
            return True
    return False


def _is_recurrence(passage: Passage, loop: LoopWords, name: str, changed: set[str]) -> bool:
    """Returns whether each iteration has to wait for what the one before does to this carried variable."""
    words, places = passage.words, list(passage.indices_of(name, loop))
    writes = [at for at in places if _is_written(words, at)]
    if name in loop.counters:
        return any(inner.start <= at < inner.end for inner in loop.inner for at in writes)
    is_read = any(at not in writes for at in places)
    for at in writes:
        operator, value = words[at + 1], passage.value_at(at + 2)
        is_scaled = any(word == name and value[place + 1] in SCALINGS for place, word in enumerate(value[:-1]))
        adds_data = operator in ("+=", "-=") and ("[" in value or not changed.isdisjoint(value))
        if operator in ("<<=", ">>=", "*=") or (operator in ASSIGNMENTS and is_scaled):
            return True
        if adds_data and is_read and not loop.traits & has.STORE:
            return True
    counts_matches = any(words[at - 1 : at + 2 : 2] in (["++", "=="], ["--", "=="]) for at in writes)
    counts_matches &= all(words[at - 2] != "*" for at in writes)
    is_tested = any(words[at + 1] == "=" for at in writes) and places[0] in loop.condition
    return bool(loop.traits & has.EXIT) and (counts_matches or is_tested)


def _is_written(words: list[str], index: int) -> bool:
    before, after = words[index - 1], words[index + 1]
    is_stored_through = before == "*" and not is_word(words[index - 2])
    return (after in ASSIGNMENTS and not is_stored_through) or after in _INCREMENTS or before in _INCREMENTS
