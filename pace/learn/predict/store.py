"""Models as files. docs/learn.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import Any

from pace.learn.predict.domain import Platform
from pace.learn.predict.forest import Forest, forest_from
from pace.learn.predict.models import Models
from pace.learn.predict.source import VERSION, Source, find_source


class ModelError(Exception):
    """The message is for the user."""


def encode(models: Models, about: Mapping[str, Any]) -> bytes:
    """`about` is for people: how it was made, and how it did. Each part has a line, so that the head can be read."""
    fields = models._asdict()
    forests = {name: forest._asdict() for name, forest in fields.pop("forests").items()}
    parts = {"pace-model": VERSION, "about": about, **fields, "forests": forests}
    lines = (f'"{name}":{json.dumps(value, allow_nan=False, separators=(",", ":"))}' for name, value in parts.items())
    return ("{" + ",\n".join(lines) + "}\n").encode()


@lru_cache(maxsize=2)
def decode(source: Source) -> Models:
    """Raises `ModelError`."""
    try:
        if source.problem:
            raise ModelError(source.problem)
        data = json.loads(source.data)
        if data["pace-model"] != VERSION:
            raise ModelError(f"it is of version {data['pace-model']!a:.9}, and this PACE reads version {VERSION}")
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
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise ModelError("it is damaged, or not a model") from None


def _platform(fields: Any) -> Platform:
    architecture, compiler, isa, best_isa, first, second, maker = fields
    if not all(0 < int(capacity) < 1 << 50 for capacity in (first, second)):
        raise ValueError
    return Platform(str(architecture), str(compiler), str(isa), str(best_isa), int(first), int(second), str(maker))


def load(source: Source | None) -> tuple[Models | None, list[str]]:
    """The models, or a warning."""
    try:
        return source and decode(source), []
    except ModelError as error:
        assert source
        return None, [f"{source.path}: warning: the analytical model is used instead of this one: {error}"]


def trips_model(choice: str, named: str | None = None) -> tuple[Forest | None, list[str]]:
    """It predicts logarithms to base 10, and holds for any machine."""
    models, warnings = load(find_source(choice, named, maker=""))
    is_used = models is not None and (choice == "learned" or "trips" in models.wins)
    return models.forests.get("trips") if models and is_used else None, warnings
