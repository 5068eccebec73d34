"""Under `--pace-profile`, calls of `probes.h` time a nest, and record its sizes and which code ran."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pace.ir.expr import Call, Const, Index, Var
from pace.ir.loops import CallStatement
from pace.ir.nest import Nest
from pace.ir.poly import poly
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.runtime.embed import PROBES, embedded
from pace.runtime.metadata import parameters_of, trips_of
from pace.tao.emit.instrumentation import FastPathRan, Instrumentation, Object, RuntimeCall

#: This is `pace_rt_most_values` of `probes.h`.
_MOST_VALUES = 32


class CallProbes:
    """These probes count the calls of a nest or a loop, and their time.

    The program reports `metadata` with its measurements. `first_reason` is why the original nest runs unless another
    reason is noted.
    """

    def __init__(self, metadata: Mapping[str, Any], first_reason: str) -> None:
        self.metadata = metadata
        #: A call is counted under its index here. The first entry stands for the fast path.
        self.reasons = ["", first_reason]
        #: A call of the version at index i is counted under -1 - i.
        self.versions: list[str] = []
        self.visit = Symbol("visit", Pointer(VOID))

    def note(self, reason: str) -> CallStatement:
        self.reasons += [reason] * (reason not in self.reasons)
        return self._outcome(self.reasons.index(reason))

    def note_version(self, name: str) -> CallStatement:
        self.versions += [name] * (name not in self.versions)
        return self._outcome(-1 - self.versions.index(name))

    def _outcome(self, number: int) -> CallStatement:
        return CallStatement(Call(".rt_because", (Var(self.visit), Const(number, INT)), VOID))

    def instrumentation(self, stem: str) -> Instrumentation:
        probe, visit = Object("rt_probe", f"{stem}_probe"), Object("rt_visit", "rt_visit", pointer=self.visit)
        metadata = json.dumps({**self.metadata, "outcomes": self.reasons, "versions": self.versions}, allow_nan=False)
        return Instrumentation(
            headers=embedded(PROBES),
            statics=(probe,),
            local=visit,
            on_entry=RuntimeCall("rt_enter", (visit, 1)),
            on_exit=RuntimeCall("rt_leave", (probe, visit, FastPathRan())),
            constructor=(f"{stem}_enlist", RuntimeCall("rt_enlist", (probe, metadata))),
        )


class ProfileProbes(CallProbes):
    """These probes also record a nest's sizes. `pace.pao.codegen.hooks.Probes` describes the methods."""

    def __init__(self, nest: Nest, metadata: Mapping[str, Any], first_reason: str) -> None:
        super().__init__(metadata, first_reason)
        self.nest = nest

    def observe_sizes(self) -> tuple[CallStatement, ...]:
        values = [*map(poly, parameters_of(self.nest).values()), *dict(trips_of(self.nest.body, {})).values()]
        calls = (Call(".rt_observe", (Var(self.visit), Index(value, INDEX)), VOID) for value in values)
        return tuple(map(CallStatement, calls)) if len(values) <= _MOST_VALUES else ()
