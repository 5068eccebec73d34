"""This module divides one preprocessed file into several parts that link to the same program.

Every part keeps all types, prototypes and pragmas. A definition stays in one part and is a declaration in the others. A
static name that several parts use becomes a hidden global with a suffix, so there is still one object of it. Small
static functions and constants are copied instead, if no address could tell the copies apart.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import NamedTuple

from networkx.utils import UnionFind

from pace.aap.facts.index import Index, Item, Kind, declarator_position
from pace.aap.facts.rewriting import OWN_NAME, Replacement, renamed, replaced
from pace.cfront.lines import LineMap
from pace.cfront.scope import Variable
from pace.cfront.tokens import TAGS
from pace.ir.types import ArrayOf
from pace.tao.emit import declarations

_SMALL_TOKENS = 200
_NAMING_ATTRIBUTES = frozenset({"alias", "ifunc", "weakref", "symver", "target_clones"})
#: What has these attributes is run or laid out in the order of the file.
_ORDERED = frozenset({"constructor", "destructor", "section"})
_NAMING_PRAGMA = re.compile(r"weak\b|redefine_extname\b|omp\s+(threadprivate|declare|begin)\b|clang\s+section\b")
#: These outlast a function's body, and would be lost with it.
_LASTING_PRAGMA = re.compile(
    r"(pack|scalar_storage_order|ms_struct|options|align|GCC\s+(visibility|optimize|target|\w+_options)"
    r"|clang\s+(attribute|optimize))\b"
)
_MEASURES = frozenset({"sizeof", "__typeof", "_Alignof"})
_NESTING_FLAG = re.compile(r'^(# \d+ "(?:[^"\\\n]|\\.)*") [12]\b', re.MULTILINE)


class Parts(NamedTuple):
    """The parts of a file are C texts that can be compiled separately."""

    texts: list[str]
    #: This gives the new name of each static that the parts share.
    names: dict[str, str]


class Division:
    """A division knows whether a file can be divided and which definitions must stay together, and makes the parts."""

    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def obstacle(self) -> str:
        """Returns why the file must stay whole, or "" if it can be divided."""
        index = self.index
        for offset, text in index.outline.pragmas:
            is_inside = _LASTING_PRAGMA.match(text) and any(f.start < offset < f.end for f in index.outline.functions)
            if is_inside or _NAMING_PRAGMA.match(text):
                return f"it has a #pragma {text.split()[0]}"
        for item in index.items:
            if item.tokens.words[item.first] == "__asm":
                return "it has assembly at file scope"
            if found := sorted(item.attributes & _NAMING_ATTRIBUTES):
                return f"{' '.join(item.names)} has the attribute {found[0]}"
            if item.kind is Kind.VARIABLE and not index.functions.keys().isdisjoint(item.names):
                return f"one declaration has both variables and functions ({', '.join(item.names)})"
        named = sorted(name for name in index.statics if name in index.quoted or "asm" in index.attributes(name))
        return f"assembly or a pragma names the static {named[0]}" if named else ""

    @cached_property
    def _definitions(self) -> dict[str, list[Item]]:
        found: dict[str, list[Item]] = {}
        for item in self.index.items:
            for name in item.names if item.kind is not Kind.DECLARATION else ():
                found.setdefault(name, []).append(item)
        return found

    def _mentions(self, name: str) -> set[str]:
        """Returns the definitions that a definition may refer to."""
        usages = [self.index.usage[item] for item in self._definitions[name]]
        return {other for usage in usages for other in (*usage.calls, *usage.named) if other in self._definitions}

    @cached_property
    def _copied(self) -> set[str]:
        """Returns the definitions that are copied into every part that uses them."""
        index = self.index
        under_ampersand = {
            _operand(item, at) for item in index.items for at, word in enumerate(item.tokens.words) if word == "&"
        }
        found = set()
        for name, (item, *_) in self._definitions.items():
            if any(len(one.names) > 1 for one in index.declaring[name]) or index.has_implicit_uses(name):
                continue
            if name not in index.statics:
                is_copied = item.kind is Kind.FUNCTION and self._is_inline_only(name)
            elif item.definition:
                is_small = "__inline" in item.head or (
                    item.tokens.count <= _SMALL_TOKENS and not item.definition.verdict.possible_nest
                )
                has_state = not {"static", "__asm"}.isdisjoint(item.tokens.words[item.brace :])
                is_copied = is_small and not (has_state or _has_strings(item) or name in index.address_taken)
            else:
                entity = index.unit.entity(name) if "const" in item.head and name not in under_ampersand else None
                is_copied = isinstance(entity, Variable) and entity.value is not None
            found |= {name} if is_copied else set()
        return found

    def _is_inline_only(self, name: str) -> bool:
        """Tells whether the function is an inline definition, which makes no symbol."""
        index = self.index
        if "gnu_inline" in index.attributes(name) or index.target.standard < 1999:
            return {"__inline", "extern"} <= index.functions[name].head
        return all("__inline" in item.head and "extern" not in item.head for item in index.declaring[name])

    @cached_property
    def inseparable(self) -> list[set[str]]:
        """Returns the sets of definitions that must be in one part."""
        index = self.index
        groups = UnionFind(self._definitions)
        groups.union(*(name for name in self._definitions if not _ORDERED.isdisjoint(index.attributes(name))))
        for item in index.items:
            if item.kind is Kind.VARIABLE or "static" in item.head:
                groups.union(*(name for name in item.names if name in self._definitions))
        # If an unreachable static were shared, it would be kept, although what it calls need not exist.
        groups.union(*self._unreachable() - self._copied)
        unsized = {name for name, items in self._definitions.items() if any(self._extent(i, name) == 0 for i in items)}
        inlined = {name for name in index.functions.keys() - self._copied if "always_inline" in index.attributes(name)}
        for name in self._definitions.keys() - self._copied if unsized or inlined else ():
            for user in self._contents([name]):
                measures = any(not _MEASURES.isdisjoint(item.words) for item in self._definitions[user])
                mentions = self._mentions(user)
                groups.union(name, *mentions & inlined, *(mentions & unsized if measures else ()))
        return sorted((set(group) for group in groups.to_sets() if len(group) > 1), key=min)

    def _unreachable(self) -> set[str]:
        index = self.index
        pending = [name for name in self._definitions if name not in index.statics or index.has_implicit_uses(name)]
        left = self._definitions.keys() - pending
        while pending:
            reached = self._mentions(pending.pop()) & left
            left -= reached
            pending += reached
        return left

    def _extent(self, item: Item, name: str) -> int | None:
        """Returns the extent that an initializer gives to `name[]`: 0 if it is not known, and None if it gives none."""
        words = item.tokens.words
        at = declarator_position(item.tokens, name)
        if item.kind is not Kind.VARIABLE or words[at + 1 : at + 3] != ["[", "]"] or "=" not in item.head:
            return None
        entity = self.index.unit.entity(name)
        kind = entity.symbol.type if isinstance(entity, Variable) else None
        return kind.extent if isinstance(kind, ArrayOf) and isinstance(kind.extent, int) else 0

    def parts(self, wanted: Mapping[str, int], number: int, suffix: str) -> Parts:
        """Makes `number` parts. `wanted` assigns the functions, and a variable goes with its first user."""
        part_of = self._assign_parts(wanted)
        contents = [
            self._contents(name for name, part_number in part_of.items() if part_number == part)
            for part in range(number)
        ]
        used = {other for content in contents for name in content for other in self._mentions(name) - content}
        shared = used & self.index.statics
        while more := {n for name in shared for item in self.index.declaring[name] for n in item.names} - shared:
            shared |= more
        names = {name: name + suffix for name in sorted(shared)}
        lines = LineMap(self.index.text)
        texts = []
        for content in contents:
            changes = (change for item in self.index.items for change in self._changes(item, content, shared))
            text = renamed(replaced(self.index.text, changes, lines), names, self.index.target)
            texts.append(as_source(text))
        return Parts(texts, names)

    def _assign_parts(self, wanted: Mapping[str, int]) -> dict[str, int]:
        group_of = {name: group for group in self.inseparable for name in group}
        part_of: dict[str, int] = {}
        for start in (*(name for name in self._definitions if name in wanted), *self._definitions):
            pending = [start]
            while pending:
                if (name := pending.pop()) not in part_of:
                    group = sorted(group_of.get(name, {name}))
                    part_number = next((wanted[one] for one in group if one in wanted), part_of.get(start, 0))
                    part_of.update(dict.fromkeys(group, part_number))
                    pending += sorted(other for one in group for other in self._mentions(one) if other not in wanted)
        return {name: part_number for name, part_number in part_of.items() if name not in self._copied}

    def _contents(self, owned: Iterable[str]) -> set[str]:
        """Returns the definitions together with the copies that they need."""
        content = set(owned)
        pending = list(content)
        while pending:
            fresh = (self._mentions(pending.pop()) & self._copied) - content
            content |= fresh
            pending += fresh
        return content

    def _changes(self, item: Item, content: set[str], shared: set[str]) -> Iterator[Replacement]:
        tokens, name = item.tokens, next((name for name in item.names if name in self._definitions), "")
        if not name:
            return
        is_here, is_shared = name in content, name in shared
        if name in self._copied and (is_here or item.kind is not Kind.FUNCTION):
            return
        end = tokens.spans[tokens.count - 1][1]
        if item.kind is Kind.FUNCTION and not is_here:
            # A head can declare a tag that later prototypes rely on.
            if name in self.index.statics and not is_shared and TAGS.isdisjoint(tokens.words[item.first : item.brace]):
                assert item.definition
                yield Replacement(item.definition.start, end, "")
                return
            yield from _without_body(item, end)
        is_elsewhere = item.kind is Kind.VARIABLE and not is_here
        if is_elsewhere:
            yield from self._without_initializers(item)
        if is_elsewhere and item.head.isdisjoint(("static", "extern")):
            start = tokens.spans[tokens.after_annotations(item.first)][0]
            yield Replacement(start, start, declarations.specifiers(extern=True))
        for at in tokens.level(item.first, item.brace):
            if tokens.words[at] == "static" and (is_shared or is_elsewhere):
                yield Replacement(*tokens.spans[at], declarations.specifiers(extern=is_elsewhere, hidden=is_shared))
            elif tokens.words[at] == "__inline" and name not in self._copied and (is_shared or not is_here):
                yield Replacement(*tokens.spans[at], "")

    def _without_initializers(self, item: Item) -> Iterator[Replacement]:
        tokens = item.tokens
        for name in item.names:
            if extent := self._extent(item, name):
                inside = tokens.spans[declarator_position(tokens, name) + 1][1]
                yield Replacement(inside, inside, declarations.explicit_extent(extent))
        for at in tokens.level(item.first, item.brace):
            if tokens.words[at] == "=":
                yield Replacement(tokens.spans[at][0], tokens.spans[tokens.find((",", ";"), at, item.brace)][0], "")


def as_source(text: str) -> str:
    """Makes preprocessed text fit to be preprocessed again. Line markers no longer nest, since some may be missing."""
    return declarations.undefine_predefined_macros() + _NESTING_FLAG.sub(r"\1", text)


def _without_body(item: Item, end: int) -> Iterator[Replacement]:
    """Turns a function definition into a declaration. An old-style definition also loses its parameters."""
    tokens = item.tokens
    if ";" not in item.head:
        yield Replacement(tokens.spans[item.brace][0], end, declarations.end_of_declaration(old_style=False))
        return
    opening = tokens.words.index("(", declarator_position(tokens, item.names[0]))
    yield Replacement(tokens.spans[opening][0], end, declarations.end_of_declaration(old_style=True))


def _has_strings(function: Item) -> bool:
    """Tells whether the function has string literals, which each copy would have at an address of its own.

    Those of a failed assertion do not count, since nothing can compare them.
    """
    tokens, at = function.tokens, function.brace
    while at < tokens.count:
        if tokens.words[at].endswith('"') or tokens.words[at] in OWN_NAME:
            return True
        at = tokens.after(at + 1) if tokens.words[at] == "__assert_fail" else at + 1
    return False


def _operand(item: Item, ampersand: int) -> str:
    return next(word for at in count(ampersand + 1) if (word := item.tokens.words[at]) != "(")
