"""This module finds the call sites of a function within one file, and the statements that define its variables."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from pace.aap.facts.index import Index
from pace.ir.effects import blocks, descend, target
from pace.ir.source import Block, Declare, Foreign, Function, Invoke, Loop, Statement
from pace.ir.types import Symbol


def writes(block: Block) -> Counter[Symbol | None]:
    """Counts the stores to each variable. Code that is not modelled counts as writing twice to all that it mentions."""
    found = Counter[Symbol | None]()
    for statement in descend(block):
        if isinstance(statement, Foreign):
            found.update(2 * list(statement.mentions))
        elif not isinstance(statement, Declare):
            found[target(statement)] += 1
    return found


class Flow:
    """A flow holds flow-insensitive data-flow facts about the variables of one function."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.statements = list(descend(function.body))
        counts = writes(function.body)
        #: These parameters are never assigned. Each is mapped to its position.
        self.invariant_parameters = {
            one: position for position, one in enumerate(function.parameters) if not counts[one]
        }
        counts.update(2 * function.parameters)
        #: A variable with one store holds that store's value, or may not be read.
        self.single_store = {
            symbol: statement
            for statement in self.statements
            if not isinstance(statement, Declare) and (symbol := target(statement)) and counts[symbol] == 1
        }

    @cached_property
    def loops_around(self) -> dict[int, tuple[Loop, ...]]:
        """Maps each statement's `id` to the loops in whose bodies it stands, outermost first."""
        found: dict[int, tuple[Loop, ...]] = {id(statement): () for statement in self.function.body}
        for statement in self.statements:
            around = found[id(statement)]
            found.update((id(inner), around) for block in blocks(statement) for inner in block)
            if isinstance(statement, Loop):
                found.update((id(inner), (*around, statement)) for inner in statement.body)
        return found

    @cached_property
    def invokes(self) -> dict[str, list[Invoke]]:
        found: dict[str, list[Invoke]] = {}
        for statement in self.statements:
            if isinstance(statement, Invoke):
                found.setdefault(statement.callee, []).append(statement)
        return found

    @cached_property
    def visible_parameters(self) -> dict[str, Symbol]:
        """Maps names to the invariant parameters that no other variable hides."""
        named = (one for one in self.invariant_parameters if one in self.function.spellings)
        return {one.name: one for one in named if all(one in visible for visible in self.function.visible.values())}


class CallSite(NamedTuple):
    """A call site is a call, with the function that makes it."""

    caller: Flow
    call: Invoke


class Calls:
    """This is the call graph of one file. A function is parsed only when it is asked for."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._flows: dict[str, Flow | None] = {}

    def flow(self, name: str) -> Flow | None:
        """Returns the function's flow, or None if the file does not define it or the front end declines it."""
        if name not in self._flows:
            function = self.index.function(name)
            self._flows[name] = Flow(function) if function else None
        return self._flows[name]

    def sites(self, name: str) -> list[CallSite] | None:
        """Returns every call in this file, or None if the address is taken or a call is in unmodelled code."""
        if name in self.index.address_taken:
            return None
        found = []
        for caller, count in self.index.callers.get(name, {}).items():
            flow = self.flow(caller)
            if flow is None or len(flow.invokes.get(name, ())) != count:
                return None
            found += [CallSite(flow, call) for call in flow.invokes[name]]
        return found

    def all_sites(self, function: Function) -> list[CallSite] | None:
        """Returns every call in the program, or None if they are not all known. Only a static function's can be."""
        name = function.name
        is_private = name in self.index.statics and "asm" not in self.index.attributes(name)
        sites = self.sites(name) if is_private else None
        if not sites or any(len(site.call.arguments) != len(function.parameters) for site in sites):
            return None
        return sites


def is_label_or_jump(statement: Statement) -> bool:
    return isinstance(statement, Foreign) and statement.jumps
