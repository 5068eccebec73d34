"""This module models one rank's memory.

Whenever a pointer's value is forgotten, its region is noted as escaped. A store through an unknown pointer can then
change only the escaped regions.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from pace.aap.traffic.arithmetic import anywhere, displaced
from pace.aap.traffic.limits import MOST_CARRIED
from pace.aap.traffic.values import (
    EVERYWHERE,
    Address,
    Guess,
    Region,
    Value,
    guessed,
    is_unknown,
    known,
    pinned,
    present,
)

_WIDEST_CELL = 16
#: A store at a guessed offset forgets a region with more cells than this, which is quicker than keeping guesses.
_MOST_GUESSED = 1024


class Mode(IntEnum):
    """The mode says how likely the present path is. Only a path that is taken really communicates."""

    TAKEN = 0
    POSSIBLE = 1
    NOT_TAKEN = 2


TAKEN, POSSIBLE, NOT_TAKEN = Mode
#: These are known values, each with its offset and its size.
Contents = tuple[tuple[int, Value, int], ...]


class Access(NamedTuple):
    """This describes a store. By C's rules of aliasing, it can change only cells of its own type."""

    size: int
    is_real: bool


class Memory:
    """The memory makes regions, and reads and writes them."""

    def __init__(self) -> None:
        self.serial = 0
        self.mode = TAKEN
        #: The regions up to this serial number were made before a branch whose outcome is uncertain. A store to one
        #: of them may not happen. It is 0 on a path that is certain to run.
        self.uncertain = 0
        #: This is the smallest serial number of a region about which something was forgotten.
        self.oldest_change = 0
        self._escaped: dict[Region, None] = {}

    def allocate(self, size: int | None, *, is_zero: bool = False) -> Address:
        self.serial += 1
        return Address(Region(self.serial, size, (EVERYWHERE,) if is_zero else ()))

    def allocate_text(self, text: bytes) -> Address:
        address = self.allocate(len(text) + 1)
        self.paste(address, len(text) + 1, characters(text))
        return address

    def escape(self, value: Value) -> None:
        """Notes that an unknown pointer may have this value."""
        pending = [value]
        while pending:
            if type(value := present(pending.pop())) is Address and not (region := value.region).has_escaped:
                region.has_escaped = True
                self._escaped[region] = None
                self._changed(region)
                pending += region.cells.values()

    def _changed(self, region: Region) -> None:
        self.oldest_change = min(self.oldest_change, region.serial)

    def join(self, likely: Value, other: Value, *, is_even: bool = False) -> Value:
        """Returns a value that stands for both. Unless they are evenly likely, the first is kept as a guess."""
        if likely is other or likely == other:
            return likely
        if type(likely) is Address and type(other) is Address and likely.region is other.region:
            return anywhere(likely) if is_even else Address(likely.region, guessed(likely.offset))
        self.escape(likely)
        self.escape(other)
        return None if is_even else guessed(likely)

    def load(self, address: Value, size: int, is_real: bool = False) -> Value:
        if type(address) is not Address:
            if type(address := pinned(address)) is Guess:
                return guessed(self.load(address.value, size, is_real))
            if type(address) is not Address:
                return None
        region, offset = address.region, address.offset
        if not region.cells and not region.zeros:
            return None
        if type(offset) is not int and is_unknown(offset := pinned(offset)):
            self._expose(region)
            return offset and guessed(self.load(Address(region, offset.value), size, is_real))
        if region.sizes.get(offset) == size:
            value = region.cells[offset]
            return value if (type(present(value)) is float) == is_real else None
        if self._overlapping(region, offset, size):
            self._expose(region)
        elif any(offset in zeros and offset + size <= zeros.stop for zeros in region.zeros):
            return 0.0 if is_real else 0
        return None

    def _expose(self, region: Region) -> None:
        """Notes that any pointer in the region may have been read."""
        if region.holds_addresses:
            region.holds_addresses = False
            for value in region.cells.values():
                self.escape(value)

    def _overlapping(self, region: Region, offset: int, size: int) -> list[int]:
        sizes = region.sizes
        if region.grain == size and offset % size == 0:
            return [offset] if offset in sizes else []
        near = range(offset - _WIDEST_CELL + 1, offset + size) if size + _WIDEST_CELL < len(sizes) else sizes
        return [at for at in near if at < offset + size and at in sizes and at + sizes[at] > offset]

    def store(self, address: Value, value: Value, size: int, is_real: bool = False) -> None:
        if type(address) is not Address and type(address := pinned(address)) is not Address:
            self.escape(value)
            self.forget(address, None, Access(size, is_real))
            is_likely = type(address) is Guess and type(address.value) is Address and self.mode is TAKEN
            return self.store(address.value, guessed(value), size, is_real) if is_likely else None
        region, offset = address.region, address.offset
        if value is None and not region.cells and not region.zeros:
            return None
        if type(offset) is not int:
            if value is not None:
                offset = pinned(offset)
            if type(offset) is not int:
                return self._store_somewhere(address, value, Access(size, is_real))
        if region.serial <= self.uncertain:
            old = self.load(address, size, is_real)
            likely, other = (old, value) if self.mode is NOT_TAKEN else (value, old)
            value = self.join(likely, other, is_even=self.mode is POSSIBLE)
            if value != old and not is_unknown(old):
                self._changed(region)
        if region.sizes.get(offset) != size:
            self._remove(region, self._overlapping(region, offset, size))
            region.sizes[offset] = size
            region.grain = size if region.grain in (0, size) and offset % size == 0 else -1
        region.cells[offset] = value
        if type(value) is not int and type(present(value)) is Address:
            region.holds_addresses = True
        if region.has_escaped:
            self.escape(value)
            if not is_unknown(value):
                self._escaped[region] = None
        return None

    def _store_somewhere(self, address: Address, value: Value, access: Access) -> None:
        """Stores at an offset that is not known. If that is a guess, the other cells keep their values as guesses."""
        region, offset = address.region, address.offset
        self.escape(value)
        if type(offset) is Guess and self.mode is not POSSIBLE and len(region.cells) <= _MOST_GUESSED:
            for at in self._aliased(region, address.within, access):
                if not is_unknown(old := region.cells[at]):
                    self.escape(old)
                    self._changed(region)
                    region.cells[at] = guessed(old)
            self._clear(region, address.within, [])
            self.store(Address(region, offset.value), guessed(value), *access)
        else:
            self.forget(address, None, access)

    def _aliased(self, region: Region, span: range, access: Access | None) -> list[int]:
        found = self._overlapping(region, span.start, len(span)) if region.cells else []
        if access is None or access.size == 1:
            return found
        return [
            at
            for at in found
            if region.sizes[at] == 1 or (region.sizes[at], type(present(region.cells[at])) is float) == access
        ]

    def _remove(self, region: Region, offsets: Iterable[int]) -> None:
        for at in offsets:
            self.escape(old := region.cells.pop(at))
            if not is_unknown(old):
                self._changed(region)
            self._clear_zeros(region, range(at, at + region.sizes.pop(at)))

    def _clear_zeros(self, region: Region, span: range) -> None:
        if any(zeros.start < span.stop and span.start < zeros.stop for zeros in region.zeros):
            below = (range(zeros.start, min(zeros.stop, span.start)) for zeros in region.zeros)
            above = (range(max(zeros.start, span.stop), zeros.stop) for zeros in region.zeros)
            region.zeros = tuple(filter(None, (*below, *above)))[:_WIDEST_CELL]
            self._changed(region)

    def _clear(self, region: Region, span: range, offsets: list[int]) -> None:
        self._clear_zeros(region, span)
        self._remove(region, offsets)

    def forget(self, address: Value, size: Value = None, access: Access | None = None) -> None:
        """Makes `size` bytes unknown or, without a size, all that may follow the address."""
        if type(address := pinned(address)) is Address:
            # Only a single store is sure to stay within its array.
            region, span = address.region, address.within if access and size is None else EVERYWHERE
            if region.serial and (region.cells or region.zeros):
                if type(offset := address.offset) is int:
                    span = range(offset, span.stop if (size := known(size)) is None else offset + size)
                if span:
                    self._clear(region, span, self._aliased(region, span, access))
        # A number other than NULL and MPI_IN_PLACE comes from MPI_Get_address.
        elif is_unknown(address) or (type(address) is int and address > 1):
            self.escape(address)
            for region in list(self._escaped):
                aliased = self._aliased(region, EVERYWHERE, access)
                self._clear(region, EVERYWHERE, [at for at in aliased if not is_unknown(region.cells[at])])
                if all(map(is_unknown, region.cells.values())):
                    del self._escaped[region]

    def forget_text(self, address: Value, most: Value) -> None:
        """Forgets a string of at most so many bytes. It ends before the next cell that is no character."""
        if type(address) is Address and type(start := address.offset) is int and known(most) is None:
            most = min(
                (at - start for at, size in address.region.sizes.items() if at > start and size > 1), default=None
            )
        self.forget(address, most)

    def forget_reachable(self, value: Value) -> None:
        """Makes unknown all that code could change through this pointer."""
        if type(value := pinned(value)) is Address:
            inner = [one for one in value.region.cells.values() if type(present(one)) is Address]
            self.forget(anywhere(value))
            if not inner:
                return
            value = None
        self.forget(value)

    def clear(self, address: Value, size: Value) -> None:
        """Sets bytes to zero."""
        self.forget(address, size)
        if type(address) is Address and type(address.offset) is type(size) is int:
            region = address.region
            if region.serial > self.uncertain:
                region.zeros = (*region.zeros, range(address.offset, address.offset + size))
                if region.has_escaped:
                    self._escaped[region] = None

    def copy(self, address: Value, size: Value) -> Contents:
        """Returns what is known of some bytes, with offsets from the address."""
        if type(address := pinned(address)) is not Address or not (region := address.region).cells:
            return ()
        start, size = known(address.offset), known(size)
        if start is None or not size or len(found := self._overlapping(region, start, size)) > MOST_CARRIED:
            self._expose(region)
            return ()
        inside = (at for at in found if start <= at <= start + size - region.sizes[at])
        return tuple((at - start, region.cells[at], region.sizes[at]) for at in inside if region.cells[at] is not None)

    def paste(self, address: Value, size: Value, contents: Contents) -> None:
        """Overwrites some bytes, of which only the contents are known."""
        if size != 0:
            self.forget(address, size)
        for at, value, length in contents:
            self.store(displaced(address, at), value, length, type(present(value)) is float)

    def move(self, target: Value, source: Value, size: Value) -> None:
        """Copies bytes, with the zeros among them."""
        contents, zeros = self.copy(source, size), []
        if (
            type(source) is Address
            and type(start := source.offset) is type(size) is int
            and len(contents) < MOST_CARRIED
        ):
            cells = source.region.cells
            if len(contents) == len(self._overlapping(source.region, start, size) if cells else ()):
                zeros = [range(max(one.start - start, 0), min(one.stop - start, size)) for one in source.region.zeros]
        self.forget(target, size)
        for span in filter(None, zeros):
            self.clear(displaced(target, span.start), len(span))
        self.paste(target, 0, contents)

    def text(self, address: Value) -> bytes | None:
        """Returns the string at an address, if all of it is known."""
        if type(address := pinned(address)) is not Address or (start := known(address.offset)) is None:
            return None
        found = bytearray()
        while type(code := known(self.load(Address(address.region, start + len(found)), 1))) is int:
            if code == 0:
                return bytes(found)
            found.append(code & 0xFF)
        return None


def characters(text: bytes) -> Contents:
    """Returns the contents of a string, with its terminator."""
    return tuple((at, code, 1) for at, code in enumerate(text + b"\0"))
