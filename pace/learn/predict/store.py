"""This module encodes and decodes files of learned models. docs/learn.md describes the format."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import Any

from pace.learn.predict.domain import Platform
from pace.learn.predict.forest import Forest, forest_from
from pace.learn.predict.models import Models
from pace.learn.predict.source import MODEL, Source, find_source
from pace.support import codec


class ModelError(Exception):
    """A file of models cannot be used. The message gives the cause, and whoever reports it names the file."""


def encode(models: Models, about: Mapping[str, Any]) -> bytes:
    """Returns the bytes of a file of models. `about` tells people how they were trained and how well they did."""
    fields = models._asdict()
    forests = {name: forest._asdict() for name, forest in fields.pop("forests").items()}
    return codec.encode(MODEL, {"about": about, **fields, "forests": forests})


@lru_cache(maxsize=2)
def decode(source: Source) -> Models:
    """Returns the models in a source, or raises a `ModelError`."""
    if source.problem:
        raise ModelError(source.problem)
    try:
        return codec.decode(MODEL, source.path, source.data, _models)
    except codec.FormatError as error:
        raise ModelError(error.cause) from None


def _models(data: codec.Document) -> Models:
    low, high = map(float, data["spread"])
    if not 0 < low <= high < inf:
        raise ValueError
    return Models(
        {name: forest_from(forest) for name, forest in data["forests"].items()},
        tuple(map(_platform, data["platforms"])),
        {name: (float(least), float(most)) for name, (least, most) in data["ranges"].items()},
        (low, high),
        tuple(map(str, data["wins"])),
        tuple(map(str, data["seen"])),
    )


def _platform(fields: Any) -> Platform:
    architecture, compiler, isa, best_isa, first, second, maker = fields
    if not all(0 < int(capacity) < 1 << 50 for capacity in (first, second)):
        raise ValueError
    return Platform(str(architecture), str(compiler), str(isa), str(best_isa), int(first), int(second), str(maker))


def load(source: Source | None) -> tuple[Models | None, list[str]]:
    """Returns the models and no warnings, or None and a warning if the file cannot be used."""
    try:
        return source and decode(source), []
    except ModelError as error:
        assert source
        return None, [f"{source.path}: warning: the analytical model is used instead of this one: {error}"]


def trips_model(choice: str, named: str | None = None) -> tuple[Forest | None, list[str]]:
    """Returns the model of trip counts, and any warnings. It predicts logarithms to base 10, on any machine."""
    models, warnings = load(find_source(choice, named, maker=""))
    is_used = models is not None and (choice == "learned" or "trips" in models.wins)
    return models.forests.get("trips") if models and is_used else None, warnings
