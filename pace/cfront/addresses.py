"""This module finds the address-taken variables of a function. It reads tokens, so that unparsed code counts too."""

from bisect import bisect_left
from collections.abc import Callable

from pace.cfront.tokens import ANNOTATIONS, SPECIFIERS, Tokens, is_name

#: These yield one of their operands as an lvalue, or take its address unasked.
_SELECTORS = ("_Generic", "__builtin_choose_expr")
_ADDRESS_TAKING = ("__asm", "__builtin_addressof")


class Addresses:
    """This records the tokens at which the address of each name may be taken."""

    def __init__(self, tokens: Tokens, is_type: Callable[[str], bool]) -> None:
        """`is_type` knows the file's typedef names."""
        words = tokens.words
        self._tokens = tokens
        self._is_type = is_type
        self._taken: dict[str, list[int]] = {}
        self._local_types: set[str] = set()
        for index, word in enumerate(words):
            if word == "typedef":
                self._local_types.update(words[index : tokens.find((";", "}"), index, tokens.count)])
            elif word in _ADDRESS_TAKING:
                self._take_all(tokens.find(("(", ";"), index, tokens.count))
            elif word == "&" and self._is_unary(index):
                self._take_operand(index + 1)
        for places in self._taken.values():
            places.sort()

    def taken(self, name: str, start: int, end: int) -> bool:
        """Returns whether the name's address may be taken in this range of tokens."""
        places = self._taken.get(name, [])
        return bisect_left(places, start) < bisect_left(places, end)

    def _is_unary(self, index: int) -> bool:
        words = self._tokens.words
        before = words[index - 1]
        if before == ")":
            first = words[self._tokens.partner.get(index - 1, index) + 1]
            if is_name(first):
                return first in self._local_types or self._is_type(first)
            return first in SPECIFIERS or first in ANNOTATIONS or first[:1] == "#"
        return not (is_name(before) or before in ("]", "++", "--") or before[:1].isdigit())

    def _take_operand(self, start: int) -> None:
        words = self._tokens.words
        index = start
        while words[index] in ("(", "__real", "__imag") or words[index][:1] == "#":
            index += 1
        if words[index] in _SELECTORS:
            self._take_all(index + 1)
            return
        after = index + 1
        for _ in range(words[start:index].count("(")):
            after += words[after] == ")"
        if words[after] not in ("[", "->"):
            self._taken.setdefault(words[index], []).append(index)

    def _take_all(self, group: int) -> None:
        for index in range(group, self._tokens.after(group)):
            self._taken.setdefault(self._tokens.words[index], []).append(index)
