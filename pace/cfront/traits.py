"""This module finds the loops among some words, and the traits by which the pre-filter judges each of them."""

from __future__ import annotations

from pace.cfront.lexicon import NOT_FUNCTIONS, partners
from pace.cfront.survey import Survey
from pace.cfront.words import is_word, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

#: A nest may call these functions. `pace.ir.libm` costs too much to import here; a test keeps the two in step.
_REAL = """fabs floor ceil trunc round rint nearbyint cbrt tanh atan asinh erf fmin fmax copysign sqrt sin cos tan asin
    acos acosh exp exp2 expm1 sinh cosh erfc log log2 log10 log1p atanh hypot atan2 fmod pow fma
    creal cimag cabs conj"""
_ABSOLUTE = frozenset({"abs", "labs", "llabs"})
LIBRARY = _ABSOLUTE.union(name + suffix for name in _REAL.split() for suffix in ("", "f"))

# Each trait is a bit, since importing `enum` would take longer than the whole pre-filter.
ACCESS = 1 << 0
LOAD = 1 << 1
STORE = 1 << 2
BRANCH = 1 << 3
#: This is a product, a quotient or a call of libm.
ARITHMETIC = 1 << 4
#: This is a floating-point constant or function, or a callee that has a real. The survey knows the variables.
REAL = 1 << 5
INNER_LOOP = 1 << 6
#: This is a `break`, `return` or `goto` of the code itself, or a test in a loop's condition that counts nothing.
EXIT = 1 << 7
#: No nest can hold this.
NOT_AFFINE = 1 << 8
#: No vector loop can run this. What precedes a call that ends the program does not count.
NOT_MODELLED = 1 << 9
#: The code advances a member of a struct while it uses it as a subscript, as a writer of a stream does.
CURSOR = 1 << 10
XOR = 1 << 11
#: A subscript is computed with a mask or a shift.
TABLE = 1 << 12
#: The code calls a function of the file or one that fills memory, so its words do not tell how much it does.
CALL = 1 << 13
#: A subscript holds another, and with the second trait the element is written.
INDIRECT = 1 << 14
SCATTER = 1 << 15
_BARRIER = NOT_AFFINE | NOT_MODELLED

ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})
LOOP_KEYWORDS = ("for", "while", "do")
SCALINGS = ("*", "<<", ">>")
_ORDERINGS = frozenset({"<", ">", "<=", ">=", "!=", "!"})
_STEPS = ("++", "--", "+=", "-=")
_OF_WORD = {
    **dict.fromkeys(("if", "?", "&&"), BRANCH),
    **dict.fromkeys(("*=", "/=", "%="), ARITHMETIC),
    **dict.fromkeys(("^", "^="), XOR),
    **dict.fromkeys(("asm", "__asm", "__asm__"), _BARRIER),
    "switch": BRANCH,
    "goto": EXIT | NOT_AFFINE,
}
_ENDS_PROGRAM = ("abort", "exit", "_exit", "_Exit", "quick_exit")
_BEFORE_OPERAND = ("return", "else", "do")
#: Parentheses around a single word cannot be a cast if one of these follows.
_AFTER_OPERAND = ASSIGNMENTS | {"++", "--", "->", "[", "]", ")", ";", "<", ">", "<=", ">=", "!=", "<<", ">>", "/"}
_SEPARATORS = frozenset(",;(]{}")
_PADDING = 8
#: These limit the words of a callee in a nest, the statements and characters of any, and how deep calls are followed.
_SMALL_WORDS = 1000
_SMALL_STATEMENTS = 200
_SMALL_TEXT = 40_000
_CALL_DEPTH = 8
UNKNOWN_COUNT = 1 << 30


class LoopWords:
    """This is one loop among the words of a `Passage`. `do ... while (0)` is no loop."""

    def __init__(self, start: int, end: int, condition: range, repeated: int) -> None:
        self.start, self.end, self.condition = start, end, condition
        #: The words from here on run in each iteration, unlike the first clause of a `for`.
        self.repeated = repeated
        #: These are the names in its condition that it steps by additions. A loop without any is not counted.
        self.counters: set[str] = set()
        #: This is the number of its iterations, if its head spells that out.
        self.count = UNKNOWN_COUNT
        #: These are the traits of all its words and of their callees.
        self.traits = 0
        #: This is the depth to which loops are nested inside it.
        self.height = 0
        #: This estimates the assignments and branches that run in one iteration.
        self.size = 0
        self.inner: list[LoopWords] = []


class Passage:
    """A passage is a run of whole statements, with its loops from the inside out."""

    def __init__(self, code: str, callees: Callees, level: int = 0) -> None:
        self.words = [*_without_spare_parentheses(words_of(code)), *[";"] * _PADDING]
        self.partner = partners(self.words)
        self.loops: list[LoopWords] = []
        self._callees, self._level = callees, level
        self._has_switch = "switch" in self.words
        self._cold = self._find_cold() if any(name in code for name in (*_ENDS_PROGRAM, "__assert")) else set()
        self.traits = self._gather(self._find_loops())

    def _find_loops(self) -> dict[int, LoopWords]:
        words, partner, count = self.words, self.partner, len(self.words) - _PADDING
        ends: dict[int, int] = {}
        loops: dict[int, LoopWords] = {}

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
                ends[index], test = end_of(tail), loops.pop(tail, None)
                if test and words[tail + 2 : tail + 4] not in (["0", ")"], ["false", ")"]):
                    loops[index] = LoopWords(index, ends[index], test.condition, index + 1)
            elif word in ("if", "for", "while", "switch") and words[index + 1] == "(":
                first, close = index + 2, min(partner[index + 1], count)
                end = end_of(close + 1)
                ends[index] = end_of(end + 1) if word == "if" and words[end] == "else" else end
                if word == "for":
                    first = min(self.next_of((";",), first) + 1, close)
                    loops[index] = LoopWords(index, end, range(first, min(self.next_of((";",), first), close)), first)
                elif word == "while":
                    loops[index] = LoopWords(index, end, range(first, close), first)
        return loops

    def next_of(self, wanted: tuple[str, ...], index: int) -> int:
        """Returns the index of the first of these words outside brackets, or else where the expression ends."""
        words, last = self.words, len(self.words) - _PADDING
        while index < last and words[index] not in wanted and words[index] not in (")", "]", "}", ";"):
            index = max(index, self.partner.get(index, index)) + 1
        return min(index, last)

    def _gather(self, loops: dict[int, LoopWords]) -> int:
        """Gives each loop its traits, and returns those of the whole passage."""
        words, count = self.words, len(self.words) - _PADDING
        current = LoopWords(0, count + 1, range(0), 0)
        enclosing: list[LoopWords] = []
        for index in range(count + 1):
            while index >= current.end:
                inner, current = current, enclosing.pop()
                self._close(inner, current)
            word = words[index]
            if index in loops:
                enclosing.append(current)
                current = loops[index]
            elif word not in _SEPARATORS and current.traits & _BARRIER != _BARRIER:
                traits = self._traits_at(index, in_loop=bool(enclosing))
                is_counting = index in current.condition and word == "&&"
                current.traits |= NOT_AFFINE if index in self._cold else 0 if is_counting else traits
                current.size += UNKNOWN_COUNT if traits & CALL else word in ASSIGNMENTS or word in _OF_WORD
        return current.traits

    def _close(self, loop: LoopWords, outer: LoopWords) -> None:
        self._count(loop)
        loop.size = max(loop.size, 1)
        is_affine = loop.counters and self.words[loop.start] != "do"
        loop.traits |= 0 if is_affine else NOT_AFFINE
        outer.traits |= loop.traits & ~EXIT | INNER_LOOP
        outer.height = max(outer.height, loop.height + 1)
        outer.size = min(outer.size + loop.count * loop.size, UNKNOWN_COUNT)
        outer.inner.append(loop)
        self.loops.append(loop)

    def _find_cold(self) -> set[int]:
        """Returns the indices of the words in the branches that end the program."""
        words, found = self.words, set[int]()
        for index, word in enumerate(words):
            if (word in _ENDS_PROGRAM or word.startswith("__assert")) and words[index + 1] == "(":
                end = self.partner[index + 1] + 1
                found.update(range(index, end))
                if words[index - 1] in (";", "{") and words[end : end + 2] == [";", "}"]:
                    brace = self.partner.get(end + 1, 0)
                    if words[brace - 1] == "else" or words[self.partner.get(brace - 1, 0) - 1] == "if":
                        found.update(range(brace, end))
        return found

    def _traits_at(self, index: int, *, in_loop: bool) -> int:
        words = self.words
        word, before, after = words[index], words[index - 1], words[index + 1]
        if word in ASSIGNMENTS:
            is_variable = is_word(before) and words[index - 2] != "*"
            return _OF_WORD.get(word, 0) | (0 if is_variable else STORE)
        if word in _OF_WORD:
            return _OF_WORD[word]
        if word == "return":
            return EXIT | NOT_AFFINE if in_loop else 0
        if word == "break":
            # It may belong to a `switch`, which the front end can turn into branches.
            return 0 if self._has_switch else EXIT | NOT_AFFINE
        if word == "[":
            return self._subscript(index)
        if word == "->":
            return ACCESS | (0 if words[index + 2] == "=" else LOAD)
        if word == ")":
            opening = self.partner.get(index, index)
            return _BARRIER if after == "(" and words[opening + 1] == "*" and not is_word(words[opening - 1]) else 0
        if word in ("*", "/", "%"):
            return self._star_or_quotient(index)
        if word[0] == ".":
            if before.isdigit() or not is_word(word[1:]):
                return REAL
            is_union = before[0] == "." and self._callees.survey.is_in_union(before, word)
            return _BARRIER if is_union or after == "(" else 0
        if word[0].isdigit():
            return REAL if "e" in word.lower() and "x" not in word.lower() else 0
        return self._call(index) if after == "(" and is_word(word) and word not in NOT_FUNCTIONS else 0

    def _subscript(self, index: int) -> int:
        close = self.partner[index]
        inside, after = self.words[index + 1 : close], self.words[close + 1 : close + 2]
        traits = ACCESS | (0 if after == ["="] else LOAD) | (STORE if after in (["++"], ["--"]) else 0)
        if "[" in inside:
            traits |= INDIRECT | (SCATTER if traits & STORE or not ASSIGNMENTS.isdisjoint(after) else 0)
        traits |= TABLE if "&" in inside or ">>" in inside else 0
        is_cursor = inside[1:2] == ["->"] and inside[3:] in (["++"], ["--"])
        return traits | (CURSOR if is_cursor else 0)

    def _star_or_quotient(self, index: int) -> int:
        words = self.words
        word, before, after = words[index], words[index - 1], words[index + 1]
        opening = self.partner.get(index - 1, 0) if before == ")" else 0
        is_constant = before[0].isdigit() or words[opening - 1] == "sizeof"
        if after in ("sizeof", ")", ",") or (is_constant and after[0].isdigit()):
            return 0
        if word != "*" or after[0].isdigit():
            return ARITHMETIC
        if is_word(before) and before not in _BEFORE_OPERAND:
            is_type = words[index - 2] in (";", "{", "}") or before in NOT_FUNCTIONS or is_word(words[index - 2])
            is_declared = is_type and words[index - 2] not in _BEFORE_OPERAND and words[index + 2] in ("=", ";", ",")
            return 0 if is_declared else ARITHMETIC
        if before == "]" or before[0].isdigit() or before[0] == ".":
            return ARITHMETIC
        is_stored = words[index + 2] == "=" or words[index + 2 : index + 4] in (["++", "="], ["--", "="])
        access = ACCESS | (0 if is_stored else LOAD)
        follows_head = opening and words[opening - 1] in ("if", "for", "while")
        may_multiply = before in ("++", "--") or (before == ")" and not follows_head and words[index - 2] != "*")
        return access | (ARITHMETIC if may_multiply else 0)

    def _call(self, index: int) -> int:
        words, name = self.words, self.words[index]
        if name in self._callees.survey.functions:
            return self._callees.traits(name, self._level) | CALL
        if name.removeprefix("__builtin_") in LIBRARY:
            return ARITHMETIC | (0 if name.removeprefix("__builtin_") in _ABSOLUTE else REAL)
        declares_rows = words[index + 2] == "*" and any(
            words[at : at + 2] == [")", "["] for at in range(index + 3, index + 7)
        )
        if name in ("memset", "memcpy", "__builtin_memset", "__builtin_memcpy"):
            return CALL
        return 0 if declares_rows or name.startswith("__builtin_") else _BARRIER

    def _count(self, loop: LoopWords) -> None:
        """Finds the loop's counters and its count. A part of the condition that counts nothing is an exit."""
        words, start, stop = self.words, loop.condition.start, loop.condition.stop
        cuts = [start - 1, *(at for at in loop.condition if words[at] == "&&"), stop]
        for number in range(len(cuts) - 1):
            part = range(cuts[number] + 1, cuts[number + 1])
            stepped = [at for at in part if is_word(words[at]) and self._is_stepped(words[at], loop)]
            if stepped and not any(self._reads_data(at, part) for at in stepped):
                loop.counters.update(words[at] for at in stepped)
            elif stepped or number:
                loop.traits |= EXIT | BRANCH
        match words[start - 4 : stop + 4] if words[loop.start] == "for" else None:
            case [name, "=", first, ";", tested, "<" | "<=" | ">" | ">=" as relation, last, ";", *step, ")" | ","]:
                is_plain = name == tested and name in step and ("++" in step or "--" in step)
                if is_plain and first.isdecimal() and last.isdecimal():
                    loop.count = min(abs(int(last) - int(first)) + relation.endswith("="), UNKNOWN_COUNT)

    def _reads_data(self, index: int, part: range) -> bool:
        """Returns whether the variable at this index leads to a load, or to a test for equality."""
        words = self.words
        test = words[part.start : part.stop]
        if "==" in test and _ORDERINGS.isdisjoint(test):
            return True
        before = words[part.start : index]
        if next((word for word in before if word != "("), "") == "&" or before[-3::2] == ["&", "["]:
            return False  # An address is compared.
        while before and before[-1] in ("(", "++", "--"):
            before.pop()
        is_dereferenced = before[-1:] == ["*"] and (len(before) == 1 or not _ends_operand(before[-2]))
        return is_dereferenced or before.count("[") > before.count("]") or words[index + 1] in ("[", "->")

    def _is_stepped(self, name: str, loop: LoopWords) -> bool:
        """Returns whether the loop adds to this variable, in the head of a `for` or without assigning it otherwise."""
        words, found = self.words, False
        for index in self.indices_of(name, loop):
            after = index + 1
            while words[after][0] == ".":
                after += 1
            if words[after] == "=" and words[index - 1] != "*":
                if not self._is_sum(after + 1, name, loop):
                    return False
                found = True
            is_prefixed = words[index - 1] in ("++", "--") and words[after] not in ("->", "[")
            found = found or is_prefixed or words[after] in _STEPS
            if found and words[loop.start] == "for" and index < self.partner[loop.start + 1]:
                break
        return found

    def _is_sum(self, start: int, name: str, loop: LoopWords) -> bool:
        """Returns whether the expression at this index may add to a variable, or copy one that does."""
        value = self.value_at(start)
        if len(value) == 1:
            assigned = (at + 2 for at in self.indices_of(value[0], loop) if self.words[at + 1] == "=")
            value = self.value_at(next(assigned, start))
            if "/" in value or ">>" in value:
                return False
        is_scaled = any(word == name and value[at + 1] in SCALINGS for at, word in enumerate(value[:-1]))
        return ("+" in value or "-" in value or value[:1] == ["&"]) and not is_scaled

    def value_at(self, start: int) -> list[str]:
        """Returns the words of the expression that starts at this index."""
        return self.words[start : self.next_of((",",), start)]

    def indices_of(self, word: str, loop: LoopWords) -> Iterator[int]:
        """Yields the places of a word in the part of a loop that is repeated."""
        index = loop.repeated - 1
        try:
            while True:
                yield (index := self.words.index(word, index + 1, loop.end))
        except ValueError:
            return


class Callees:
    """This class remembers the traits of the functions that a file's loops call."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._traits: dict[str, int] = {}

    def traits(self, name: str, level: int) -> int:
        """Returns what a call adds to the traits of its caller. `level` counts the calls that lead to it."""
        if name not in self._traits:
            if level > _CALL_DEPTH:
                return _BARRIER
            self._traits[name] = _BARRIER  # This stands if the function is recursive or large.
            _, start, end = self.survey.functions[name]
            if end - start <= _SMALL_TEXT and self.survey.code.count(";", start, end) <= _SMALL_STATEMENTS:
                body = Passage(self.survey.code[start:end], self, level + 1)
                traits = body.traits & ~EXIT | (NOT_AFFINE if len(body.words) > _SMALL_WORDS else 0)
                traits |= NOT_MODELLED if "goto" in body.words else 0
                is_real = not traits & (REAL | NOT_MODELLED) and self.survey.mentions_real(body.words, name)
                self._traits[name] = traits | (REAL if is_real else 0)
        return self._traits[name]


def _ends_operand(word: str) -> bool:
    return word in (")", "]") or word[0] == "." or word[0].isdigit() or is_word(word)


def _without_spare_parentheses(words: list[str]) -> list[str]:
    """Removes the parentheses that macros put around a name or a number."""
    kept: list[str] = []
    for index, word in enumerate(words):
        if word == ")" and len(kept) > 2 and kept[-2] == "(" and not _ends_operand(kept[-3]):
            following, then, *_ = [*words[index + 1 : index + 3], ";", ";"]
            is_factor = following == "*" and then[0].isdigit()
            if kept[-1][0].isdigit() or following in _AFTER_OPERAND or following[0] == "." or is_factor:
                del kept[-2]
                continue
        kept.append(word)
    return kept
