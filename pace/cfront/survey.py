"""This module tells the pre-filter what it needs to know of a file's names, judging by their spelling alone."""

from __future__ import annotations

from pace.cfront.lexicon import NOT_FUNCTIONS
from pace.cfront.words import find, is_word, names_in, offsets_of, words_of

_REAL_TYPES = frozenset({"float", "double", "_Complex", "_Float32", "_Float64"})
#: A declaration with one of these words may lead to a function that no code names.
_KEEPERS = frozenset(
    spelling
    for word in ("constructor", "destructor", "used", "retain", "alias", "ifunc", "weakref", "asm")
    for spelling in (word, f"__{word}", f"__{word}__")
)


class Survey:
    """A survey holds the bare code of a file. It works out each of its tables when that is first needed."""

    def __init__(
        self,
        code: str,
        braces: dict[int, int],
        declarations: list[tuple[int, int]],
        functions: dict[str, tuple[int, int, int]],
    ) -> None:
        """`functions` gives the offsets of each definition's start, opening brace and end."""
        self.code, self.braces, self.functions = code, braces, functions
        self._declarations = declarations
        self._real_types = set(_REAL_TYPES)
        #: These are the names with real values in each function, and under "" those of the file scope.
        self._reals: dict[str, set[str]] = {}
        self._extents: dict[str, dict[str, int]] = {}
        self._unions: set[tuple[str, str]] | None = None

    def mentions_real(self, words: list[str], function: str) -> bool:
        """Returns whether these words of a function include a floating-point type, variable, array or member."""
        if not self._real_types.isdisjoint(words):
            return True
        if not self._reals:
            self._reals[""] = set()
            for text in (self.code[start:end] for start, end in self._declarations):
                if not _is_plain_prototype(text) and not self._real_types.isdisjoint(names_in(text)):
                    self._reals[""] |= self._declared_reals(words_of(text), in_function=False)
        if function not in self._reals:
            start, _, end = self.functions[function]
            self._reals[function] = self._declared_reals(words_of(self.code[start:end]), in_function=True)
        return not all(names.isdisjoint(words) for names in (self._real_types, self._reals[""], self._reals[function]))

    def _declared_reals(self, words: list[str], *, in_function: bool) -> set[str]:
        """Returns the variables and members that the words declare with a real type, and notes such typedefs."""
        found: set[str] = set()
        if self._real_types.isdisjoint(words):
            return found
        has_struct = "{" in words and "struct" in words
        # This has the two words before each open bracket. The members of a union are not modelled.
        opened: list[list[str]] = []
        for index, word in enumerate(words):
            if word in ("(", "{"):
                opened.append(words[max(index - 2, 0) : index])
            elif word in (")", "}"):
                del opened[-1:]
            elif word in self._real_types:
                names = _declarators(words, index + 1)
                if "typedef" in words[max(index - 3, 0) : index]:
                    self._real_types.update(names)
                elif in_function or not opened:
                    found.update(names)
                if opened and has_struct and "union" not in opened[-1]:
                    found.update(f".{name}" for name in names)
        return found

    def local_extent(self, array: str, function: str) -> int:
        """Returns the first extent of a function's local array if that is a number or a sum of numbers, or else 0."""
        if function not in self._extents:
            _, body, end = self.functions[function]
            self._extents[function] = _extents_in(self.code[body:end])
        return self._extents[function].get(array, 0)

    def is_in_union(self, holder: str, member: str) -> bool:
        """Returns whether `x.holder.member` selects from a union that is declared in place."""
        if self._unions is None:
            self._unions, code = set(), self.code
            for at in offsets_of("union", code, 0, len(code)):
                brace = find(code, "{", at, find(code, ";", at))
                if brace in self.braces and len(code[at:brace].split()) <= 2 and "(" not in code[at:brace]:
                    end = self.braces[brace]
                    name = code[end : find(code, ";", end)].strip()
                    self._unions.update((f".{name}", f".{word}") for word in words_of(code[brace:end]))
        return (holder, member) in self._unions

    def is_static(self, function: str) -> bool:
        """Returns whether the definition has that storage class. The word in `double a[static 4]` is none."""
        code, (start, body, _) = self.code, self.functions[function]
        found = offsets_of("static", code, start, body)
        return any(code.count("[", start, at) == code.count("]", start, at) for at in found)

    def reached(self, text: str, pragmas: list[tuple[int, str]]) -> set[str]:
        """Returns the functions that the object may need. `text` is the file with its literals."""
        pending = [name for name in self.functions if not self.is_static(name)]
        pending += (name for _, pragma in pragmas for name in names_in(pragma))
        for start, end in self._declarations:
            code = self.code[start:end]
            if not _is_plain_prototype(code) and ("=" in code or not _KEEPERS.isdisjoint(names_in(code))):
                pending += names_in(text[start:end])
        found: set[str] = set()
        while pending:
            if (name := pending.pop()) in self.functions and name not in found:
                found.add(name)
                _, body, end = self.functions[name]
                pending += self.functions.keys() & names_in(self.code[body:end])
        return found


def _extents_in(code: str) -> dict[str, int]:
    """Maps the arrays that are declared directly after their types to their extents, or to 0 for one in doubt."""
    found: dict[str, int] = {}
    pieces = code.split("[")
    for index, after in enumerate(pieces[1:]):
        match pieces[index].rsplit(None, 2)[-2:]:
            case [kind, name] if kind.isidentifier() and kind not in ("return", "else", "do", "sizeof"):
                terms = [term.strip("() \t\n") for term in after.partition("]")[0].split("+")]
                is_sure = name not in found and all(term.isascii() and term.isdecimal() for term in terms)
                found[name] = sum(map(int, terms)) if is_sure else 0
    return found


def _is_plain_prototype(code: str) -> bool:
    """Recognizes most of the declarations in the system's headers, of which the survey needs none."""
    is_plain = "(" in code and not ("[" in code or "=" in code or "alias" in code or "ifunc" in code)
    return is_plain and bool(offsets_of("extern", code, 0, len(code)))


def _declarators(words: list[str], start: int) -> list[str]:
    """Returns the names that are declared after a type, up to the end of the declaration or of the parameter."""
    names, depth, is_awaited = [], 0, True
    for index in range(start, len(words) - 1):
        word = words[index]
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if depth < 0 or word == ";" or (word == "{" and words[index - 1] == ")"):
            break
        if word == "," and not depth:
            following = words[index + 1 : index + 3]
            if is_word(following[0]) and (is_word(following[-1]) or following[-1] == "*"):
                break
            is_awaited = True
        elif is_awaited and is_word(word) and word not in NOT_FUNCTIONS:
            names.append(word)
            is_awaited = False
    return names
