"""This module keeps what the search has chosen for each nest in the cache, under a key of the nest's own content.

So an edit to one function repeats no search in the others, and equal nests share one search. An entry holds directives
and no code. They pass the checker again, so an entry can cost time but never correctness.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from pace.ir.expr import Array
from pace.ir.nest import Nest
from pace.ir.poly import Poly
from pace.ir.source import Location, Span
from pace.ir.types import Symbol
from pace.plan.model import Directive, When
from pace.support import cache
from pace.support.records import Frozen, replace


class ChosenVersion(Frozen, frozen=True):
    """This is one version of a nest. The original nest has only conditions, and the default version has none."""

    name: str
    isa: str = ""
    directives: tuple[Directive, ...] = ()
    conditions: tuple[When, ...] = ()


class Choice(Frozen, frozen=True):
    """A choice is the outcome of a nest's search: the reason for keeping the nest, or else its versions."""

    #: The search took this many operations, which the file's budget is charged again.
    operations: int
    #: This is what `Reason.to_json` gives.
    reason: tuple[Any, ...] = ()
    #: The default version comes first, and the original nest second.
    versions: tuple[ChosenVersion, ...] = ()
    cycles: float = 0
    baseline_cycles: float = 0
    #: This is the field of a kept nest's `Provenance`.
    fallback_reason: str = ""


def key_of(nest: Nest, *settings: str) -> str:
    """Returns a key for all that the search sees of a nest. That leaves out its place, and how its inputs are found."""
    seen = replace(nest, name="", function="", function_start=0, spellings={}, objects={})
    numbers: dict[object, int] = {}
    words = " ".join(_words(seen, numbers))
    # Ties in the search are broken by the order in which the symbols were made.
    order = sorted((one.serial, number) for one, number in numbers.items() if isinstance(one, Symbol))
    return cache.key("choice", *settings, words, repr([number for _, number in order]))


def load(key: str) -> Choice | None:
    stored = cache.load(key)
    return None if stored is None else msgspec.msgpack.decode(stored, type=Choice)


def store(key: str, choice: Choice) -> None:
    cache.store(key, msgspec.msgpack.encode(choice))


def _words(value: object, numbers: dict[object, int]) -> Iterator[str]:
    if isinstance(value, Symbol | Array):
        is_new = value not in numbers
        yield f"#{numbers.setdefault(value, len(numbers))}"
        parts = [getattr(value, name) for name in value.__struct_fields__ if is_new and name != "serial"]
    elif isinstance(value, Location | Span):
        return
    elif isinstance(value, Frozen):
        yield type(value).__name__
        parts = [getattr(value, name) for name in value.__struct_fields__]
    elif isinstance(value, Poly):
        parts = list(value.ordered_terms())
    elif isinstance(value, Mapping):
        parts = sorted(value.items(), key=lambda item: item[0].serial)
    elif isinstance(value, tuple):
        parts = list(value)
    else:
        yield repr(value)
        return
    for part in parts:
        yield from _words(part, numbers)
    yield ")"
