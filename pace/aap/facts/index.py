"""This module indexes what a file declares and what mentions each name.

The index is made from tokens, so it also covers code that cannot be parsed.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from pace.cfront.context import Details
from pace.cfront.declarators import declared
from pace.cfront.lexicon import NAME
from pace.cfront.skim import Definition, skim
from pace.cfront.tokens import KEYWORDS, SPECIFIERS, TAGS, TYPE_OPERATORS, Tokens, is_name
from pace.cfront.unit import TranslationUnit
from pace.ir.source import Declined, Function
from pace.support.records import Mutable
from pace.toolchain.target import Target

_NAME = re.compile(NAME, re.ASCII)
#: With these, a string may name a symbol.
_NAMING = frozenset({"__asm", "alias", "ifunc", "weakref", "symver"})
#: These name no symbol.
_PLAIN_PRAGMAS = ("GCC ", "STDC ", "pack", "clang diagnostic", "clang loop")
#: These attributes mark what is used by more than the C code.
_IMPLICITLY_USED = frozenset(
    {"constructor", "destructor", "used", "retain", "section", "externally_visible", "interrupt"}
)


class Kind(Enum):
    """The kind of an item says what it defines."""

    FUNCTION = auto()
    #: It defines variables, perhaps tentatively.
    VARIABLE = auto()
    #: It defines nothing: it is a prototype, an `extern` or a type.
    DECLARATION = auto()


class Usage(NamedTuple):
    """A usage records the names that one item mentions."""

    #: `calls` counts how often each name is followed by a parenthesis. `named` has the names that occur otherwise.
    calls: Counter[str]
    named: set[str]
    #: This tells whether the item calls the value of an expression that is not a plain name.
    calls_value: bool


class Item(Mutable, eq=False, dict=True):
    """An item is a declaration or a function definition at file scope."""

    kind: Kind
    tokens: Tokens
    names: tuple[str, ...]
    #: These index the first token after any pragmas, and a function's opening brace or else the item's end.
    first: int
    brace: int
    definition: Definition | None = None

    @cached_property
    def head(self) -> set[str]:
        """Returns the words outside all brackets."""
        return {self.tokens.words[index] for index in self.tokens.level(self.first, self.brace)}

    @cached_property
    def attributes(self) -> set[str]:
        tokens = self.tokens
        groups = (tokens.words[at : tokens.after_annotation(at)] for at in range(self.first, self.brace))
        return {word.strip("_") for group in groups for word in group}

    @cached_property
    def words(self) -> set[str]:
        return set(self.tokens.words)

    def mentions(self, start: int = 0) -> Iterator[int]:
        """Yields the indices of the tokens that are names, other than those of members."""
        words = self.tokens.words
        for index in range(start, self.tokens.count):
            if words[index - 1] not in (".", "->") and is_name(words[index]):
                yield index


class Index:
    """An index lists the items of a preprocessed file, and finds them by the names that they declare."""

    def __init__(self, text: str, target: Target, details: Details | None = None) -> None:
        self.text, self.target = text, target
        self.outline = skim(text)
        self.unit = TranslationUnit(text, self.outline, target, details)
        self._definitions = {definition.body: definition for definition in self.outline.functions}
        self._defined = {definition.name for definition in self.outline.functions}
        self.typedefs: set[str] = set()
        #: These names are declared as functions.
        self.callable = set(self._defined)
        self.items = [self._item(start, end) for start, end in self.outline.declarations]
        self.functions = {item.names[0]: item for item in self.items if item.kind is Kind.FUNCTION}
        self.declaring: dict[str, list[Item]] = {}
        for item in self.items:
            for name in item.names:
                self.declaring.setdefault(name, []).append(item)
        self.statics = {name for item in self.items if "static" in item.head for name in item.names}

    def _item(self, start: int, end: int) -> Item:
        definition = self._definitions.get(end)
        tokens = Tokens(self.text, start, definition.end if definition else end, self.target)
        words = tokens.words
        first = next(index for index, word in enumerate(words) if word[:1] != "#")
        if definition:
            brace = next(index for index, span in enumerate(tokens.spans) if span[0] >= definition.body)
            return Item(Kind.FUNCTION, tokens, (definition.name,), first, brace, definition)
        found = declared(tokens, first, tokens.count)
        if found.typedef:
            self.typedefs.update(found.names)
        names = () if found.typedef else found.names
        functions = {
            name for name in names if name in self._defined or _has_parameters(words, declarator_position(tokens, name))
        }
        self.callable |= functions
        item = Item(Kind.DECLARATION, tokens, names, first, tokens.count)
        if functions != set(names) and ("extern" not in item.head or "=" in item.head):
            item.kind = Kind.VARIABLE
        return item

    def function(self, name: str) -> Function | None:
        """Returns the function's IR, or None if the file does not define it or the front end declines it."""
        try:
            return self.unit.function(name)
        except Declined:
            return None

    def attributes(self, name: str) -> set[str]:
        return set().union(*(item.attributes for item in self.declaring.get(name, ())))

    @cached_property
    def usage(self) -> dict[Item, Usage]:
        """Maps each item to the names that it mentions. An item's own declarators do not count."""
        return {item: self._usage(item) for item in self.items}

    def _usage(self, item: Item) -> Usage:
        words, own = item.tokens.words, set(item.names)
        calls, named = Counter[str](), set[str]()
        for index in item.mentions(item.first):
            word = words[index]
            if word in own:
                own.remove(word)
            elif words[index + 1] == "(" and index > item.brace:
                calls[word] += 1
            else:
                named.add(word)
        opened = (index for index in range(item.brace, item.tokens.count) if words[index] == "(")
        return Usage(calls, named, any(self._calls_value(item.tokens, index) for index in opened))

    def _calls_value(self, tokens: Tokens, parenthesis: int) -> bool:
        words = tokens.words
        if words[parenthesis - 1] != ")":
            return words[parenthesis - 1] == "]" or words[parenthesis - 2] in (".", "->")
        opening = tokens.partner.get(parenthesis - 1, 0)
        is_cast = words[opening + 1] in SPECIFIERS or words[opening + 1] in self.typedefs
        return not is_cast and words[opening - 1] not in KEYWORDS - {"return", "else", "do"}

    @cached_property
    def callers(self) -> dict[str, dict[str, int]]:
        """Maps each called name to the functions that call it, with the number of their calls."""
        found: dict[str, dict[str, int]] = {}
        for name, item in self.functions.items():
            for callee, count in self.usage[item].calls.items():
                found.setdefault(callee, {})[name] = count
        return found

    @cached_property
    def quoted(self) -> set[str]:
        """Returns the names that occur in pragmas, in assembly and in aliases."""
        texts = [text for _, text in self.outline.pragmas if not text.startswith(_PLAIN_PRAGMAS)]
        for item in self.items:
            if "__asm" in item.words or not _NAMING.isdisjoint(item.attributes):
                texts += (word for word in item.words if word.endswith('"'))
        return {name for text in texts for name in _NAME.findall(text)}

    @cached_property
    def undeclared(self) -> set[str]:
        """Returns the possibly external names that only a block declares, or that nothing does."""
        found = set(self.quoted)
        for item in self.functions.values():
            tokens = item.tokens
            found.update(self.usage[item].calls)
            for at in (at for at in range(item.brace, tokens.count) if tokens.words[at] == "extern"):
                found.update(filter(is_name, tokens.words[at : tokens.find((";",), at, tokens.count)]))
        return found - self.declaring.keys()

    def has_implicit_uses(self, name: str) -> bool:
        """Tells whether something other than C code, such as the loader or assembly, may use the name."""
        return name in self.quoted or not _IMPLICITLY_USED.isdisjoint(self.attributes(name))

    @cached_property
    def address_taken(self) -> set[str]:
        """Returns the address-taken functions, which may be called other than by name."""
        named = set[str]().union(*(usage.named for usage in self.usage.values()))
        return {name for name in self.callable if name in named or self.has_implicit_uses(name)}


def declarator_position(tokens: Tokens, name: str) -> int:
    """Returns the token at which a name is declared. A tag, a member or an attribute before it may be spelled alike."""
    words, at = tokens.words, 0
    while at < tokens.count and words[at] != name:
        if words[at] in TAGS:
            at = tokens.after_annotations(at + 1)
            at += is_name(words[at])
        elif words[at] in ("{", "[") or (words[at] == "(" and words[at - 1] in TYPE_OPERATORS):
            at = tokens.after(at)
        else:
            at = max(at + 1, tokens.after_annotation(at))
    return at if at < tokens.count else words.index(name)


def _has_parameters(words: list[str], name: int) -> bool:
    """Tells whether the name declares a function. This holds for `f(` and `(f)(`, but not for `(*f)(`."""
    return words[name + 1] == "(" or (words[name - 1], *words[name + 1 : name + 3]) == ("(", ")", "(")
