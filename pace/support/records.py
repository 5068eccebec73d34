"""These are the base classes of PACE's records.

They are msgspec's structs, and not dataclasses, because every compile pays for them. A dataclass takes ten times as
long to define, and is made, compared and hashed in Python.
"""

from operator import attrgetter
from typing import TYPE_CHECKING, dataclass_transform

from msgspec import Struct, field

if TYPE_CHECKING:
    from dataclasses import replace  # mypy checks the names and types of the changes only for this one.
else:
    from msgspec.structs import replace

__all__ = ["Frozen", "Mutable", "Placed", "field", "replace"]


class Mutable(Struct):
    """The fields of this record may be assigned to."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen(Struct, frozen=True, cache_hash=True):
    """This record is immutable. It equals those with the same fields or, under `eq=False`, only itself."""


class Placed(Frozen, frozen=True):
    """This record was read from a text. Its place there and its comments do not count when it is compared."""

    def _meaning(self) -> object:
        return attrgetter("__class__", *(name for name in self.__struct_fields__ if name not in _OF_THE_TEXT))(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Placed) and self._meaning() == other._meaning()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._meaning())


_OF_THE_TEXT = frozenset({"line", "column", "note", "comments"})
