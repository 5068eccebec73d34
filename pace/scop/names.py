"""This module gives nests names that survive edits elsewhere in the function, and changes to their constants."""

from collections import Counter
from collections.abc import Iterable
from zlib import crc32

from pace.ir.effects import blocks, descend, expressions, target
from pace.ir.expr import AddressOf, Binary, Call, Expr, Member, Unary, Var, walk
from pace.ir.source import Function, Invoke, Loop, Statement


class Names:
    """This class names each loop of a function by a hash of its structure."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._prefix = prefix_of(function.name)
        inside = list(descend(function.body))
        #: These are keyed by `id`, because equal loops may stand in different places.
        shapes: dict[int, int] = {}
        for statement in reversed(inside):
            inner = (str([shapes[id(one)] for one in block]) for block in blocks(statement))
            shapes[id(statement)] = _digest([*self._words(statement), *inner])
        self._tags: dict[int, str] = {}
        seen: Counter[str] = Counter()
        for loop in (one for one in inside if isinstance(one, Loop)):
            tag = f"{shapes[id(loop)] & 0xFFFF:04x}"
            seen[tag] += 1
            self._tags[id(loop)] = tag if seen[tag] == 1 else f"{tag}_{seen[tag]}"

    def of(self, loops: Iterable[Loop]) -> str:
        """Returns the name of the nest of these loops. A group's name has five digits, and a single loop's four."""
        tags = [self._tags[id(loop)] for loop in loops]
        return f"{self._prefix}.{tags[0] if len(tags) == 1 else format(_digest(tags) & 0xFFFFF, '05x')}"

    def _words(self, statement: Statement) -> Iterable[str]:
        yield statement.callee if isinstance(statement, Invoke) else type(statement).__name__
        if symbol := target(statement):
            yield self._word(Var(symbol))
        yield from (self._word(node) for expr in expressions(statement) for node in walk(expr))

    def _word(self, node: Expr) -> str:
        match node:
            case Var(symbol) | AddressOf(symbol):
                return symbol.name if symbol in self._function.spellings else ""
            case Unary(word) | Binary(word) | Call(word) | Member(_, word):
                return word
        return type(node).__name__


def prefix_of(function: str) -> str:
    """Returns what stands before the dot in the names of a function's nests."""
    return "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in function)


def _digest(words: list[str]) -> int:
    return crc32(" ".join(words).encode("ascii", "backslashreplace"))
