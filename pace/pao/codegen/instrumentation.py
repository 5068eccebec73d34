"""The C that a part of the runtime adds around a nest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from pace.ir.types import Symbol


@dataclass(frozen=True, slots=True)
class Instrumentation:
    #: The runtime's headers, which a file needs once; and the nest's own definitions at file scope.
    shared: tuple[str, ...]
    definitions: tuple[str, ...]
    #: Lines at the start of the site, and after the original nest. `{done}` says whether the fast path ran.
    opening: tuple[str, ...]
    closing: str
    #: How the site spells the pointer to what `opening` declares.
    spellings: Mapping[Symbol, str]
