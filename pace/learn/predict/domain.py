"""Whether a model has seen anything like a machine or a nest."""

from __future__ import annotations

from typing import NamedTuple

from pace.machine.model import Machine
from pace.toolchain.target import Target

#: By these factors the first two caches of alike machines may differ, and those of machines of one kind.
_ALIKE, _SAME = 2.6, 1.15


class Platform(NamedTuple):
    architecture: str
    compiler: str
    #: The instruction set of the generated code, and the machine's best.
    isa: str
    best_isa: str
    first_cache: int
    second_cache: int
    maker: str = ""

    def is_like(self, other: Platform) -> bool:
        return self[:3] == other[:3] and self._spread(other) <= _ALIKE

    def is_same_as(self, other: Platform) -> bool:
        return self[:4] == other[:4] and self.maker == other.maker and self._spread(other) <= _SAME

    def _spread(self, other: Platform) -> float:
        pairs = (self.first_cache, other.first_cache), (self.second_cache, other.second_cache)
        return max(max(pair) / max(1, min(pair)) for pair in pairs)


def platform_of(target: Target, machine: Machine, isa: str) -> Platform:
    first, second = (cache.capacity_bytes for cache in machine.caches[:2])
    return Platform(target.architecture, target.compiler, isa, machine.vector_isa, first, second, machine.maker)
