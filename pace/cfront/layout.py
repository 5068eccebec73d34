"""This module computes the sizes of types and the natural layout of structs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pace.cfront.arithmetic import real_of
from pace.ir.types import ArrayOf, Float, Int, Pointer, Record, Type
from pace.toolchain.target import Target


class Field(NamedTuple):
    """A field is a member of a struct, at an offset in bytes."""

    offset: int
    type: Type


class Layout(NamedTuple):
    """A layout says where the members of one struct lie."""

    #: The fields are in order, up to the first whose offset is unknown. Those of anonymous structs are included.
    fields: Mapping[str, Field]
    #: The size is None if any member's offset is unknown.
    size: int | None = None
    alignment: int = 1
    #: Braces list exactly `fields`, because there is no anonymous struct.
    flat: bool = True


UNKNOWN = Layout({})


class Layouts:
    """This class holds the layouts of a file's structs.

    Stored types hold `Record(tag, None)`, since a struct may point to itself; `complete` fills in the sizes.
    """

    def __init__(self, target: Target, demand: Callable[[str], None]) -> None:
        """`demand` is asked to define a tag that is not known yet."""
        self._target = target
        self._demand = demand
        self._known: dict[str, Layout] = {}
        self._fresh = 0

    def fresh(self, name: str | None) -> Record:
        """Returns a struct type that differs from every other, for one that is anonymous or declared in a block."""
        self._fresh += 1
        return Record(f"{name or 'anonymous'}.{self._fresh}", None)

    def of(self, record: Record) -> Layout:
        if record.tag not in self._known:
            self._demand(record.tag)
        return self._known.get(record.tag, UNKNOWN)

    def define(self, record: Record, members: Sequence[tuple[str | None, Type]]) -> None:
        fields: dict[str, Field] = {}
        end, widest, flat = 0, 1, True
        for name, kind in members:
            flexible = isinstance(kind, ArrayOf) and kind.extent is None
            measures = self.measure(ArrayOf(kind.element, 0) if flexible and isinstance(kind, ArrayOf) else kind)
            if measures is None:
                self._known[record.tag] = Layout(fields)
                return
            size, alignment = measures
            end += -end % alignment
            if name:
                fields[name] = Field(end, kind)
            elif isinstance(kind, Record):
                flat = False
                fields |= {inner: Field(end + at, held) for inner, (at, held) in self.of(kind).fields.items()}
            end, widest = end + size, max(widest, alignment)
        self._known[record.tag] = Layout(fields, end + -end % widest, widest, flat)

    def measure(self, kind: Type) -> tuple[int, int] | None:
        """Returns the size and the alignment within a struct, or None unless both are constant and certain."""
        match kind:
            case Pointer():
                return (self._target.pointer_bits // 8,) * 2
            case Int() | Float():
                unit = (real_of(kind) if isinstance(kind, Float) else kind).bits // 8
                if unit > 8 and self._target.architecture == "other":
                    return None
                return kind.bits // 8, self._target.wide_alignment if unit in (8, 12) else unit
            case ArrayOf(element, int(extent)) if inner := self.measure(element):
                return inner[0] * extent, inner[1]
            case Record() if (layout := self.of(kind)).size is not None:
                return layout.size, layout.alignment
        return None

    def complete(self, kind: Type) -> Type:
        """Returns the type with the sizes of its structs filled in."""
        match kind:
            case Pointer(target):
                return Pointer(self.complete(target))
            case ArrayOf(element, extent):
                return ArrayOf(self.complete(element), extent)
            case Record(tag):
                return Record(tag, self.of(kind).size)
        return kind
