"""`--pace-profile`: calls of `probes.h` that time a nest, and note its sizes and why its guard gave up."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pace.ir.expr import Call, Const, Index, Var
from pace.ir.loops import CallStatement, Code, Node, map_bodies
from pace.ir.nest import Nest
from pace.ir.poly import poly
from pace.ir.types import INDEX, INT, VOID, Pointer, Symbol
from pace.pao.codegen.guard import GiveUp
from pace.pao.codegen.instrumentation import Instrumentation
from pace.runtime.embed import PROBES, c_string, embedded
from pace.runtime.metadata import parameters_of, trips_of

#: `pace_rt_most_values`.
_MOST_VALUES = 32


class Probes:
    def __init__(self, nest: Nest, facts: Mapping[str, Any], first_reason: str) -> None:
        """`first_reason` is why the original runs unless something else is noted."""
        self.nest, self.facts, self.outcomes = nest, facts, ["", first_reason]
        self.visit = Symbol("visit", Pointer(VOID))

    def sizes(self) -> tuple[CallStatement, ...]:
        values = [*map(poly, parameters_of(self.nest).values()), *dict(trips_of(self.nest.body, {})).values()]
        calls = (Call(".rt_observe", (Var(self.visit), Index(value, INDEX)), VOID) for value in values)
        return tuple(map(CallStatement, calls)) if len(values) <= _MOST_VALUES else ()

    def because(self, reason: str) -> CallStatement:
        self.outcomes += [reason] * (reason not in self.outcomes)
        return CallStatement(Call(".rt_because", (Var(self.visit), Const(self.outcomes.index(reason), INT)), VOID))

    def with_reasons(self, code: Code) -> Code:
        changed: list[Node] = []
        for node in code:
            changed += [self.because(node.reason)] if isinstance(node, GiveUp) else []
            changed.append(map_bodies(node, self.with_reasons))
        return tuple(changed)

    def addition(self, stem: str, prefix: str) -> Instrumentation:
        """After every reason has been noted."""
        probe, visit = f"{prefix}{stem}_probe", f"{prefix}rt_visit"
        facts = c_string(json.dumps({**self.facts, "outcomes": self.outcomes}, allow_nan=False))
        definitions = (
            f"static struct {prefix}rt_probe {probe};",
            f"__attribute__((__constructor__)) static void {prefix}{stem}_enlist(void)",
            f"{{ {prefix}rt_enlist(&{probe}, {facts}); }}",
        )
        opening = (f"struct {visit} {visit};", f"{prefix}rt_enter(&{visit}, 1);")
        closing = f"{prefix}rt_leave(&{probe}, &{visit}, {{done}});"
        return Instrumentation(embedded(PROBES, prefix), definitions, opening, closing, {self.visit: f"(&{visit})"})
