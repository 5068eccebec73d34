"""This module evaluates and stores the model that tells a region's pattern from its events."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import log
from typing import NamedTuple

from pace.learn.predict.forest import Features, Forest, forest_from
from pace.learn.predict.source import MODEL, SHIPPED, own_path
from pace.runtime.signatures import hardware, simulated
from pace.runtime.signatures.regions import INSTRUCTIONS
from pace.runtime.signatures.scaling import Corrections
from pace.support import codec

HARDWARE, SIMULATED = "hardware", "simulated"
#: These are the events that each source offers.
EVENTS = {HARDWARE: tuple(hardware.EVENTS), SIMULATED: tuple(simulated.EVENTS.values())}
SIGNATURES = codec.Format("model of signatures", "pace-signatures", (1,), "pace learn --signatures", MODEL.layout)
SHIPPED_PATH = os.path.join(SHIPPED, "signatures.json")
#: An event that is rarer than this for each instruction is as good as absent.
_RARE = 1e-3


class SignatureModel(NamedTuple):
    """This is a classifier of patterns, with the corrections of the thread model."""

    source: str
    #: The classifier reads only these events.
    events: tuple[str, ...]
    #: Each forest predicts 1 for its pattern, and 0 for the others.
    forests: Mapping[str, Forest]
    corrections: Corrections = Corrections()

    def pattern(self, counts: Mapping[str, float]) -> str:
        features = features_of(counts, self.events)
        return max(self.forests, key=lambda name: self.forests[name].predict(features))

    def members(self) -> codec.Document:
        forests = {name: forest._asdict() for name, forest in self.forests.items()}
        return {**self._asdict(), "forests": forests, "corrections": self.corrections._asdict()}


def log_rate(counts: Mapping[str, float], event: str) -> float:
    return log(counts.get(event, 0) / counts[INSTRUCTIONS] + _RARE)


def features_of(counts: Mapping[str, float], events: Sequence[str]) -> Features:
    """Returns the logarithm of the ratio of each pair of events, since a tree cannot divide."""
    return {f"{one}/{other}": log_rate(counts, one) - log_rate(counts, other) for one, other in combinations(events, 2)}


def trained_path(source: str) -> str:
    """Returns the path at which `pace learn --signatures` stores its model for this kind of CPU."""
    folder, name = os.path.split(own_path())
    return os.path.join(folder, f"signatures-{source}-{name}")


def find_model(has_counters: bool) -> SignatureModel:
    """Returns the model that was trained here, or else the shipped one. A damaged one is a `FormatError`."""
    paths = map(trained_path, [HARDWARE] * has_counters + [SIMULATED])
    return codec.read(SIGNATURES, next(filter(os.path.exists, paths), SHIPPED_PATH), _model)


def _model(document: codec.Document) -> SignatureModel:
    source, events = document["source"], tuple(document["events"])
    forests = {str(name): forest_from(data) for name, data in document["forests"].items()}
    corrections = Corrections(**document["corrections"])
    if not forests or not set(events) <= set(EVENTS[source]) or not all(1e-3 < one < 1e3 for one in corrections):
        raise ValueError
    return SignatureModel(source, events, forests, corrections)
