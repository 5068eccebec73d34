"""This module defines C types and symbols. Qualifiers are dropped, and a volatile or atomic type is `Opaque`."""

from __future__ import annotations

from itertools import count

from pace.ir.reasons import Reason
from pace.support.records import Frozen, field


class Int(Frozen, frozen=True):
    """This is an integer type. `name` is its C spelling; `_Bool` has 8 bits and holds 0 or 1."""

    name: str
    bits: int
    signed: bool

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return 1 if self.name == "_Bool" else (1 << self.bits - self.signed) - 1


class Float(Frozen, frozen=True):
    """This is a real or complex floating type. `name` is its C spelling, and `bits` is the size of its storage."""

    name: str
    bits: int


class Pointer(Frozen, frozen=True):
    """This is a pointer type."""

    target: Type


class ArrayOf(Frozen, frozen=True):
    """This is an array type. A variable extent is a symbol that is assigned where the type is declared."""

    element: Type
    extent: int | Symbol | None


class Record(Frozen, frozen=True):
    """A record is a struct. Its members appear in the IR as byte offsets. `size` is None if the layout is unknown."""

    tag: str
    size: int | None


class Void(Frozen, frozen=True):
    """This is C's `void`."""

    pass


class Opaque(Frozen, frozen=True):
    """An opaque type is one with which PACE does not compute. Its `cause` is a `Construct`."""

    cause: Reason


class Vector(Frozen, frozen=True):
    """This is a GNU vector type. Only the TAO makes them."""

    element: Int | Float
    lanes: int


Scalar = Int | Float
Type = Int | Float | Vector | Pointer | ArrayOf | Record | Void | Opaque

INT = Int("int", 32, True)
INDEX = Int("long long", 64, True)
BYTE = Int("unsigned char", 8, False)
FLOAT = Float("float", 32)
DOUBLE = Float("double", 64)
VOID = Void()

_serials = count()


class Symbol(Frozen, frozen=True, eq=False):
    """A symbol is a variable, and equals only itself. Its name is a hint for printing.

    `serial` orders symbols by creation, which keeps generated text independent of addresses.
    """

    name: str
    type: Type = INDEX
    serial: int = field(default_factory=_serials.__next__)
