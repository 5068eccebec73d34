"""This module describes a platform, so that a model can tell whether it was trained on a similar one."""

from __future__ import annotations

from typing import NamedTuple

from pace.machine.model import Machine
from pace.toolchain.target import Target

#: The first two caches may differ by these factors between similar machines, and between machines of one kind.
_ALIKE, _SAME = 2.6, 1.15


class Platform(NamedTuple):
    """A platform is what timings depend on besides the nest: the native compiler, the instructions and the caches."""

    architecture: str
    compiler: str
    #: `isa` is the instruction set of the generated code, and `best_isa` is the machine's best.
    isa: str
    best_isa: str
    first_cache: int
    second_cache: int
    maker: str = ""

    def is_like(self, other: Platform) -> bool:
        """Tells whether a model that was trained on one platform may be asked about the other."""
        return self[:3] == other[:3] and self._spread(other) <= _ALIKE

    def is_same_as(self, other: Platform) -> bool:
        """Tells whether a model's evaluation on one platform also holds for the other."""
        return self[:4] == other[:4] and self.maker == other.maker and self._spread(other) <= _SAME

    def _spread(self, other: Platform) -> float:
        pairs = (self.first_cache, other.first_cache), (self.second_cache, other.second_cache)
        return max(max(pair) / max(1, min(pair)) for pair in pairs)


def platform_of(target: Target, machine: Machine, isa: str) -> Platform:
    first, second = (cache.capacity_bytes for cache in machine.caches[:2])
    return Platform(target.architecture, target.compiler, isa, machine.vector_isa, first, second, machine.maker)
