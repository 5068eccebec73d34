"""This module splits a range of preprocessed text into tokens, with each keyword in one spelling."""

import re
from collections.abc import Iterator
from functools import cache

from pace.cfront.lexicon import CHARACTER, COMMENT, DIGRAPHS, DIRECTIVE, NAME, NUMBER, RAW_TAIL, STRING, partners
from pace.toolchain.target import Target

_TOKEN = re.compile(
    rf'\s*+((?:u8|[LuU])?(?:R"{RAW_TAIL}|{STRING}|{CHARACTER})|{NAME}|{NUMBER}|{DIRECTIVE}|{COMMENT}|'
    r"\.\.\.|<<=|>>=|\+\+|--|->|&&|\|\||<<|>>|<%|%>|<:|:>|[-+*/%&|^<>=!]=|\S)",
    re.ASCII,
)
_PRAGMA = re.compile(r"#\s*pragma\b", re.ASCII)
_NAME = re.compile(NAME, re.ASCII)


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


BASIC_TYPES = _set("void char short int long float double signed unsigned _Bool _Complex __int128 __auto_type")
TAGS = _set("struct union enum")
QUALIFIERS = _set("const volatile __restrict _Atomic __seg_fs __seg_gs")
STORAGE = _set("typedef extern static auto register _Thread_local __constexpr __inline _Noreturn")
#: The parenthesized operand of each of these words says something about a declaration.
ANNOTATIONS = _set("__attribute __declspec _Alignas __asm")
TYPE_OPERATORS = _set("__typeof _BitInt _Atomic")
SPECIFIERS = BASIC_TYPES | TAGS | QUALIFIERS | STORAGE | TYPE_OPERATORS | {"_Alignas"}
KEYWORDS = (
    SPECIFIERS
    | ANNOTATIONS
    | _set("if else for while do switch case default break continue return goto")
    | _set("sizeof _Alignof _Generic _Static_assert __real __imag __label__")
)


@cache
def _spellings(target: Target) -> dict[str, str]:
    """Maps each keyword to a spelling that every dialect reserves, so that no identifier is taken for one."""
    table = dict(DIGRAPHS)
    table |= {f"__{word}__": f"__{word}" for word in _set("restrict inline asm typeof attribute real imag")}
    table |= {f"__{word}{tail}": word for word in ("const", "volatile", "signed") for tail in ("", "__")}
    table |= {"__complex__": "_Complex", "__complex": "_Complex", "__thread": "_Thread_local"}
    table |= {"__alignof": "_Alignof", "__alignof__": "_Alignof", "__typeof_unqual__": "__typeof"}
    table |= dict.fromkeys(("__extension__", "_Nullable", "_Nonnull", "_Null_unspecified"), "")
    if target.gnu:
        table |= {"asm": "__asm", "typeof": "__typeof", "inline": "__inline"}
    if target.standard >= 1999:
        table |= {"restrict": "__restrict", "inline": "__inline"}
    if target.standard >= 2023 and target.compiler_major >= (13 if target.compiler == "gcc" else 15):
        table |= {"bool": "_Bool", "alignas": "_Alignas", "alignof": "_Alignof", "thread_local": "_Thread_local"}
        table |= {"static_assert": "_Static_assert", "constexpr": "__constexpr"}
        table |= {"typeof": "__typeof", "typeof_unqual": "__typeof"}
    return table


def is_name(word: str) -> bool:
    return word not in KEYWORDS and _NAME.fullmatch(word) is not None


class Tokens:
    """These are the tokens of a range of text, with their offsets and their matching brackets.

    A pragma is one token, which starts with `#`. A few empty words follow the last, to make looking ahead safe.
    """

    def __init__(self, text: str, start: int, end: int, target: Target) -> None:
        spellings = _spellings(target)
        self.text, self.target = text, target
        self.words: list[str] = []
        self.spans: list[tuple[int, int]] = []
        for match in _TOKEN.finditer(text, start, end):
            word = match[1]
            word = spellings.get(word, word)
            if word and (word[0] not in "#/" or word in ("/", "/=") or _PRAGMA.match(word)):
                self.words.append(word)
                self.spans.append(match.span(1))
        self.count = len(self.words)
        self.partner = partners(self.words)
        self.words += [""] * 4
        self.spans += [(end, end)] * 4

    def after(self, index: int) -> int:
        """Returns the index after this token, or after the whole group if it opens one."""
        return max(index, self.partner.get(index, index)) + 1

    def level(self, start: int, end: int) -> Iterator[int]:
        """Yields the tokens of a range that are in none of its brackets. A group appears as its opening bracket."""
        while start < end:
            yield start
            start = self.after(start)

    def find(self, wanted: tuple[str, ...], start: int, end: int) -> int:
        """Returns the index of the first of these words outside brackets, or `end`."""
        return next((index for index in self.level(start, end) if self.words[index] in wanted), end)

    def split(self, separator: str, start: int, end: int) -> list[range]:
        """Splits a range at the separators outside brackets."""
        cuts = [start - 1, *(index for index in self.level(start, end) if self.words[index] == separator), end]
        return [range(cuts[at] + 1, cuts[at + 1]) for at in range(len(cuts) - 1)]

    def spelled(self, where: range) -> str:
        """Returns these tokens as the text has them, on one line."""
        return " ".join(self.text[start:end] for start, end in self.spans[where.start : where.stop])

    def identifier_list(self, end: int) -> range | None:
        """Returns the names in `f(a, b) int a, b;`, if the tokens before `end` are such an old-style head."""
        words, semicolon = self.words, self.find((";",), 0, end)
        for index in self.level(1, semicolon if semicolon < end else 0):
            if words[index] == "(" and is_name(words[index - 1]):
                names = range(index + 1, self.partner[index])
                is_list = names and all(map(is_name, words[names.start : names.stop : 2]))
                return names if is_list and set(words[names.start + 1 : names.stop : 2]) <= {","} else None
        return None

    def after_annotation(self, index: int) -> int:
        """Returns the index after the attribute, `_Alignas` or assembler name that starts here, or else `index`."""
        if self.words[index] in ANNOTATIONS and self.words[index + 1] == "(":
            return self.after(index + 1)
        if self.words[index] == "[" == self.words[index + 1]:
            return self.after(index)
        return index

    def after_annotations(self, index: int) -> int:
        while (following := self.after_annotation(index)) > index:
            index = following
        return index
