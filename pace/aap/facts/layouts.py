"""This module finds how a file uses its multidimensional arrays, and whether it could tell if their rows were padded.

It cannot tell if every use either picks one element with subscripts that provably stay within their rows, or passes the
whole array to a parameter of which the same holds. The tokens show that there is no `sizeof` or the like, and the IR
shows the rest.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pace.aap.facts.calls import Calls, Flow
from pace.aap.facts.index import Item, Kind
from pace.aap.facts.intervals import Interval, Intervals
from pace.cfront.scope import Callee, Variable
from pace.cfront.tokens import Tokens
from pace.ir.effects import assigned, expressions, variables
from pace.ir.expr import AddressOf, Cast, Expr, Load, Offset, Var, children
from pace.ir.source import Foreign, Invoke, Statement
from pace.ir.types import ArrayOf, Float, Int, Pointer, Record, Symbol, Type

_CLEARS = re.compile(r"[;{}] memset \( (\S+) , 0 , sizeof (\( \1 \)|\1) \) ;")
_CLEARS_TOKENS = 13
#: These attributes let an array be found by other means than its name.
_EXPOSING = frozenset({"asm", "alias", "weak", "weakref", "common", "section", "used", "cleanup"})


class Member(NamedTuple):
    """A member of a padding group is an array, at `position` -1, or a function's parameter that points to rows."""

    name: str
    position: int
    is_static: bool
    is_defined: bool
    element: str
    element_bytes: int
    #: `rows` is the first extent, or 0 if it is not known. `extents` are the others.
    rows: int
    extents: tuple[int, ...]
    #: This says how the file could observe the layout, or is "".
    obstacle: str = ""
    #: These functions have an innermost loop that goes down a column.
    column_users: tuple[str, ...] = ()


Key = tuple[str, int]


class Layouts(NamedTuple):
    """The layouts of a file are its possible members of padding groups, and the calls that connect them."""

    members: tuple[Member, ...]
    #: A link pairs an array or a parameter with a parameter that it is passed to.
    links: tuple[tuple[Key, Key], ...]
    #: These are all the names with external linkage that the file may use or define.
    externals: tuple[str, ...]


def subscripts(tokens: Tokens, index: int) -> list[int]:
    """Returns the opening brackets of the subscripts that follow a token."""
    found = []
    index += 1
    while tokens.words[index] == "[":
        found.append(index)
        index = tokens.after(index)
    return found


def extent_brackets(item: Item, member: Member) -> list[int] | None:
    """Returns the opening brackets of all extents but the first, or None unless the declaration spells them out."""
    tokens, words, count = item.tokens, item.tokens.words, len(member.extents)
    positions = [index for index in range(item.first, item.brace) if words[index] == member.name]
    if len(positions) != 1:
        return None
    if member.position < 0:
        groups = subscripts(tokens, positions[0])
        end = tokens.find((",", ";"), positions[0], item.brace)
        initializer = words[tokens.find(("=",), positions[0], end) + 1 : end]
        is_direct = positions[0] in tokens.level(item.first, item.brace)
        return groups[1:] if len(groups) == count + 1 and is_direct and set(initializer) <= set("{0}") else None
    opening = positions[0] + 1
    parameters = tokens.split(",", opening + 1, tokens.after(opening) - 1) if words[opening] == "(" else []
    if member.position >= len(parameters):
        return None
    parts = list(tokens.level(parameters[member.position].start, parameters[member.position].stop))
    groups = [index for index in parts if words[index] == "["]
    if not groups or groups != parts[-len(groups) :]:
        return None
    is_pointer = len(parts) > len(groups) and words[parts[-len(groups) - 1] :][:2] == ["(", "*"]
    return groups[-count:] if len(groups) == count + (not is_pointer) else None


def layouts_of(calls: Calls, intervals: Intervals) -> Layouts:
    return _LayoutAnalysis(calls, intervals).layouts()


def _row_shape(kind: Type) -> tuple[Int | Float, tuple[int, ...]] | None:
    """Returns the element type and the extents of a row, if it is an array of numbers with constant extents."""
    extents = []
    while isinstance(kind, ArrayOf) and isinstance(kind.extent, int) and kind.extent > 0:
        extents.append(kind.extent)
        kind = kind.element
    return (kind, tuple(extents)) if extents and isinstance(kind, Int | Float) else None


class _LayoutAnalysis:
    """The layout analysis is an escape analysis for the multidimensional arrays of one file."""

    def __init__(self, calls: Calls, intervals: Intervals) -> None:
        self.calls, self.index, self.intervals = calls, calls.index, intervals
        self.members: dict[Key, Member] = {}
        self.symbols: dict[Symbol, Key] = {}
        self.links: dict[tuple[Key, Key], None] = {}

    def layouts(self) -> Layouts:
        index = self.index
        live = [item for item in index.items if not (item.definition and item.definition.in_system_header)]
        used = {name for item in live if item.kind is not Kind.DECLARATION for name in item.names}
        used.update(*(index.usage[item].calls for item in live), *(index.usage[item].named for item in live))
        used = (used | index.quoted) & index.declaring.keys()
        for name in sorted(used):
            if any(_has_rows(item) for item in index.declaring[name]):
                self._add_members(name)
        arrays = {name for name, position in self.members if position < 0}
        receivers = {name for name, position in self.members if position >= 0}
        for item in index.items:
            usage = index.usage[item]
            named = arrays & usage.named
            if item.kind is not Kind.FUNCTION:
                for name in named:
                    self._forbid((name, -1), "a declaration mentions it")
            elif named or item.names[0] in receivers or not receivers.isdisjoint(usage.calls):
                self._function(item, named)
        for key in [key for key in self.members if key[1] >= 0 and self.calls.sites(key[0]) is None]:
            self._forbid(key, f"not every call of {key[0]} is in sight")
        externals = (used - index.statics) | index.undeclared
        return Layouts(tuple(self.members.values()), tuple(self.links), tuple(sorted(externals)))

    def _add_members(self, name: str) -> None:
        index = self.index
        entity, items = index.unit.entity(name), index.declaring[name]
        rows: dict[int, Type] = {}
        extent = None
        if isinstance(entity, Variable) and isinstance(entity.symbol.type, ArrayOf):
            rows[-1], extent = entity.symbol.type.element, entity.symbol.type.extent
            self.symbols[entity.symbol] = (name, -1)
        elif isinstance(entity, Callee):
            kinds = entity.signature.parameters or ()
            # A struct takes several positions in the IR's calls.
            if not any(isinstance(kind, Record) for kind in (*kinds, entity.signature.result)):
                rows = {position: kind.target for position, kind in enumerate(kinds) if isinstance(kind, Pointer)}
        for position, row in rows.items():
            if (shape := _row_shape(row)) is None:
                continue
            is_defined = any(item.kind is not Kind.DECLARATION for item in items)
            first = extent if isinstance(extent, int) else 0
            member = Member(
                name, position, name in index.statics, is_defined, shape[0].name, shape[0].bits // 8, first, shape[1]
            )
            self.members[name, position] = member
            if any(extent_brackets(item, member) is None for item in items):
                self._forbid((name, position), "a declaration has an initializer, or does not spell out the extents")
            if name in index.quoted or not _EXPOSING.isdisjoint(index.attributes(name)):
                self._forbid((name, position), "an attribute, a pragma or assembly names it")

    def _forbid(self, key: Key, reason: str) -> None:
        if key in self.members and not self.members[key].obstacle:
            self.members[key] = self.members[key]._replace(obstacle=f"{key[0]}: {reason}")

    def _function(self, item: Item, arrays: set[str]) -> None:
        name = item.names[0]
        flow = self.calls.flow(name)
        keys = {array: (array, -1) for array in arrays}
        parameters = [key for key in self.members if key[0] == name]
        if flow is None:
            for key in (*keys.values(), *parameters):
                self._forbid(key, f"PACE cannot read the function {name}")
            return
        foreign = [one for one in flow.statements if isinstance(one, Foreign)]
        # What such code does with a global is not recorded.
        for key in keys.values() if foreign or "extern" in item.tokens.words[item.brace :] else ():
            self._forbid(key, f"{name} uses {foreign[0].cause if foreign else 'a local extern'}")
        for key in parameters:
            symbol = flow.function.parameters[key[1]]
            self.symbols[symbol] = key
            if flow.visible_parameters.get(symbol.name) is not symbol or not flow.function.final:
                self._forbid(key, f"its parameter {symbol.name} changes, or another definition may replace it")
            self._check_tokens(item, symbol.name, key, item.brace)
            if item.tokens.words[: item.brace].count(symbol.name) != 1:
                self._forbid(key, f"another parameter mentions {symbol.name}")
        for array, key in keys.items():
            self._check_tokens(
                item, array, key, item.first, is_global=not any(p.name == array for p in flow.function.parameters)
            )
        for statement in flow.statements:
            for expr in self._other_expressions(statement):
                self._expression(expr, flow, statement)

    def _check_tokens(self, item: Item, name: str, key: Key, start: int, *, is_global: bool = True) -> None:
        """Checks that each mention of the name picks an element, or passes or clears the whole array.

        A parameter of the same name hides a global from the body, but not from the parameters before it.
        """
        tokens, words = item.tokens, item.tokens.words
        positions = [index for index in item.mentions(start) if words[index] == name]
        if not is_global and sum(index < item.brace for index in positions) == 1:
            return
        # The IR leaves out the initializers of static variables.
        statics = (at for at in range(item.brace, tokens.count) if words[at] == "static")
        unseen = {index for at in statics for index in range(at, tokens.find((";",), at, tokens.count))}
        for index in positions:
            is_element = len(subscripts(tokens, index)) == len(self.members[key].extents) + 1
            is_whole = self._is_argument(tokens, index) or (key[1] < 0 and _is_cleared(words, index))
            if index in unseen or not (is_element or is_whole):
                self._forbid(key, f"{item.names[0]} does more with {name} than pick its elements")

    def _is_argument(self, tokens: Tokens, index: int) -> bool:
        words = tokens.words
        if words[index - 1] not in ("(", ",") or words[index + 1] not in (")", ","):
            return False
        position, at = 0, index - 1
        while at > 0 and words[at] not in ("(", "[", "{"):
            position += words[at] == ","
            at = min(at, tokens.partner.get(at, at)) - 1
        return words[at] == "(" and words[at - 2] not in (".", "->") and (words[at - 1], position) in self.members

    def _other_expressions(self, statement: Statement) -> Iterator[Expr]:
        """Records the arrays that a call passes whole, and yields the statement's other expressions."""
        if not isinstance(statement, Invoke):
            yield from expressions(statement)
            return
        for position, argument in enumerate(statement.arguments):
            passed, receiver = self._whole_array(argument), (statement.callee, position)
            if passed and receiver in self.members:
                self.links[passed, receiver] = None
            elif not (passed and receiver == ("memset", 0)):  # The tokens show that it clears the whole array.
                self._forbid(receiver, "it is passed something other than a whole array")
                yield argument

    def _whole_array(self, expr: Expr) -> Key | None:
        while isinstance(expr, Cast) and isinstance(expr.type, Pointer):
            expr = expr.operand
        key = self.symbols.get(expr.symbol) if isinstance(expr, Var | AddressOf) else None
        return key if key in self.members else None

    def _expression(self, root: Expr, flow: Flow, statement: Statement) -> None:
        pending = [root]
        while pending:
            expr = pending.pop()
            if isinstance(expr, Load) and (element := self._element(expr)):
                self._check_subscripts(*element, flow, statement)
                pending += element[1]
            elif key := self._whole_array(expr):
                self._forbid(key, f"{flow.function.name} takes an address in it")
            else:
                pending += children(expr)

    def _element(self, load: Load) -> tuple[Key, list[Expr]] | None:
        indices: list[Expr] = []
        address, kind = load.address, load.type
        while isinstance(address, Offset) and address.type == Pointer(kind):
            indices.insert(0, address.index)
            if key := self._whole_array(address.pointer):
                member = self.members[key]
                shape = _row_shape(kind)
                return (
                    (key, indices) if shape and (shape[0].name, shape[1]) == (member.element, member.extents) else None
                )
            row = address.pointer.operand if isinstance(address.pointer, Cast) else None
            if not (row and isinstance(row.type, Pointer) and isinstance(row.type.target, ArrayOf)):
                return None
            if row.type.target.element != kind:
                return None
            address, kind = row, row.type.target
        return None

    def _check_subscripts(self, key: Key, indices: list[Expr], flow: Flow, statement: Statement) -> None:
        member, name = self.members[key], flow.function.name
        for extent, index in zip(member.extents, indices[1:], strict=True):
            if not self.intervals.of(index, flow, statement).within(Interval(0, extent - 1)):
                self._forbid(key, f"a subscript in {name} (line {statement.location.line}) may leave its row")
        around = flow.loops_around[id(statement)]
        moves = around and not variables(*indices[:-1]).isdisjoint(assigned(around[-1].step))
        if moves and name not in member.column_users:
            self.members[key] = self.members[key]._replace(column_users=(*member.column_users, name))


def _has_rows(item: Item) -> bool:
    words = item.tokens.words
    return any(words[index] == "[" and words[index - 1] in ("]", ")") for index in range(item.first, item.brace))


def _is_cleared(words: list[str], index: int) -> bool:
    """Tells whether the token is one of the two names in `memset(a, 0, sizeof a);`."""
    starts = (index - back for back in (3, 8, 9) if index >= back)
    return any(_CLEARS.match(" ".join(words[start : start + _CLEARS_TOKENS])) for start in starts)
