"""This module defines the entities of C's ordinary name space, and the scopes that hold them."""

from __future__ import annotations

from pace.ir.expr import Expr
from pace.ir.reasons import Reason
from pace.ir.types import Symbol, Type
from pace.support.records import Frozen


class Signature(Frozen, frozen=True):
    """A signature is a function type. `parameters` is None without a prototype."""

    result: Type
    parameters: tuple[Type, ...] | None


class Variable(Frozen, frozen=True):
    """This name denotes an object. One that is not `in_memory` is a `Var`, which no pointer can reach."""

    symbol: Symbol
    in_memory: bool
    #: A constant of static storage always holds this value.
    value: Expr | None = None


class Callee(Frozen, frozen=True):
    """This name denotes a function."""

    signature: Signature
    #: These attributes, from any of its declarations, are not known to be harmless.
    attributes: frozenset[str] = frozenset()


class Typedef(Frozen, frozen=True):
    """This name denotes a type."""

    type: Type | Signature


class Enumerator(Frozen, frozen=True):
    """This name denotes an enumeration constant of type int."""

    value: int


class Unknown(Frozen, frozen=True):
    """The declaration of this name was not understood. Its `cause` is a `Construct`."""

    cause: Reason


Entity = Variable | Callee | Typedef | Enumerator | Unknown


class Scope:
    """A scope holds the names and tags of one block. The outermost scope is a `FileScope`."""

    def __init__(self, parent: Scope | None) -> None:
        self.parent = parent
        self.names: dict[str, Entity] = {}
        #: This has the symbol of each of those names, or None for one that is no variable.
        self._symbols: dict[str, Symbol | None] = {}
        self.tags: dict[str, Type] = {}

    def bind(self, name: str, entity: Entity) -> None:
        self.names[name] = entity
        self._symbols[name] = entity.symbol if isinstance(entity, Variable) else None

    def lookup(self, name: str) -> Entity | None:
        return self.names.get(name) or (self.parent.lookup(name) if self.parent else None)

    def local(self, name: str) -> Entity | None:
        """Returns what the name means if a block declares it. This parses nothing."""
        return (self.names.get(name) or self.parent.local(name)) if self.parent else None

    def locals(self) -> dict[str, Entity]:
        """Returns the meaning of each name that a block declares."""
        return {**self.parent.locals(), **self.names} if self.parent else {}

    def local_symbols(self) -> dict[str, Symbol | None]:
        """Returns the symbols of the `locals`, without looking at each of them."""
        return self.parent.local_symbols() | self._symbols if self.parent else {}

    def is_type(self, name: str) -> bool:
        if name in self.names:
            return isinstance(self.names[name], Typedef)
        return self.parent is not None and self.parent.is_type(name)

    def tag(self, keyword: str, name: str, offset: int) -> Type | None:
        """Returns the struct, union or enum that this tag denotes at this offset, if it is sure to be declared."""
        return self.tags.get(name) or (self.parent.tag(keyword, name, offset) if self.parent else None)
