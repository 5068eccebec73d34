"""This module summarizes a preprocessed file. Calls are found in tokens, so none is missed, and weighed in the IR."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from pace.aap.facts.calls import Calls, Flow
from pace.aap.facts.errors import UnprovenFact
from pace.aap.facts.index import Index, Item
from pace.aap.facts.inlining import import_function, semantics
from pace.aap.facts.intervals import Intervals
from pace.aap.facts.layouts import layouts_of
from pace.aap.facts.no_alias import PointsTo
from pace.aap.facts.rewriting import text_hash
from pace.aap.program.division import Division
from pace.aap.program.summary import Argument, Effects, FileSummary, FunctionSummary, NestSummary
from pace.aap.program.trips import TripCountModel, Trips
from pace.cfront.traits import LIBRARY
from pace.ir.effects import declared, descend, expressions, has_loop, nodes, variables
from pace.ir.expr import AddressOf, Cast, Load, Var, origin, walk
from pace.ir.source import Foreign, Invoke, Loop, Statement, Store
from pace.ir.types import Int, Pointer, Symbol
from pace.scop.names import Names
from pace.toolchain.target import Target

_MAX_FREQUENCY = 1e18
#: A plan's numbers have nine digits.
_MOST_CONSTANT = 999_999_999
_WEAK = re.compile(r"weak\s+([\w$]+)")


def summarize(text: str, target: Target, *, is_optimized: bool, model: TripCountModel | None = None) -> FileSummary:
    """Returns the summary of a preprocessed file. `model` estimates the trip counts that are not known."""
    return _Summarizer(Index(text, target), model).file(is_optimized and not target.refusal)


class _Summarizer:
    """A summarizer holds the analyses of one file, which the summaries of its functions share."""

    def __init__(self, index: Index, model: TripCountModel | None) -> None:
        self.index, self.calls = index, Calls(index)
        self.intervals, self.points_to = Intervals(self.calls), PointsTo(self.calls)
        self.trips, self.model = Trips(self.calls, self.intervals), model
        self.weak = {found[1] for _, text in index.outline.pragmas if (found := _WEAK.match(text))}
        self.variables = index.declaring.keys() - index.callable

    def file(self, is_optimized: bool) -> FileSummary:
        index, division = self.index, Division(self.index)
        return FileSummary(
            text_hash(index.text),
            semantics(index.target) * is_optimized,
            tuple(
                self.function(name, item) for name, item in index.functions.items() if not _is_in_system_header(item)
            ),
            tuple(sorted(index.address_taken & self._mentioned())),
            layouts_of(self.calls, self.intervals),
            division.obstacle,
            tuple(
                functions
                for group in division.inseparable
                if len(functions := tuple(sorted(group & index.functions.keys()))) > 1
            ),
        )

    def _mentioned(self) -> set[str]:
        """Returns the names that the user's code defines as functions or mentions outside a call.

        System headers do not count: they give many functions an assembler name, which calls none of them.
        """
        index = self.index
        return set(index.functions).union(
            *(index.usage[item].named for item in index.items if not _is_in_system_header(item))
        )

    def function(self, name: str, item: Item) -> FunctionSummary:
        index, flow, definition = self.index, self.calls.flow(name), item.definition
        assert definition
        usage, attributes, is_static = index.usage[item], index.attributes(name), name in index.statics
        called = {callee: count for callee, count in usage.calls.items() if self._is_code(callee)}
        frequencies = self._frequencies(flow) if flow else {}
        weights = dict.fromkeys(called, 0.0)
        for callee in weights:
            seen = flow.invokes.get(callee, []) if flow else []
            weights[callee] = sum(frequencies[id(call)] for call in seen) + max(called[callee] - len(seen), 0)
        nests = tuple(_nests(flow, frequencies, set(called))) if flow and definition.loops else ()
        is_interposed = index.target.interposes and not any('"hidden"' in d.words for d in index.declaring[name])
        return FunctionSummary(
            name=name,
            line=index.unit.locate(definition.start).line,
            tokens=item.tokens.count,
            is_static=is_static,
            is_replaceable=not is_static and (is_interposed or "weak" in attributes or name in self.weak),
            is_entry=index.has_implicit_uses(name),
            is_marked_cold="cold" in attributes,
            has_loops=bool(definition.loops),
            is_promising=definition.verdict.possible_nest,
            is_importable=flow is not None and self._is_importable(name),
            # A name that is not declared as a function, or that a variable may hide, could be a pointer's.
            calls_pointers=usage.calls_value or any(one not in index.callable or one in usage.named for one in called),
            cost=sum(frequencies.values()) or item.tokens.count / 8,
            calls=tuple(weights.items()),
            nests=nests,
            effects=self._effects(flow) if flow else Effects(unknown=f"PACE cannot read {name}"),
            sizes=_sizes(flow) if flow else (),
            no_alias=self._no_alias(flow) if flow and nests else (),
            arguments=tuple(self._arguments(flow, called)),
        )

    def _is_code(self, name: str) -> bool:
        """Tells whether a called name is neither a type, an attribute, a built-in nor in the mathematical library."""
        index = self.index
        is_inert = name.startswith("__builtin_") or name in LIBRARY or name in index.typedefs
        is_attribute = name.startswith("__") and name.endswith("__") and name not in index.callable
        return name in index.functions or not (is_inert or is_attribute)

    def _is_importable(self, name: str) -> bool:
        try:
            import_function(self.index, name)
        except (UnprovenFact, RecursionError):
            return False
        return True

    def _frequencies(self, flow: Flow) -> dict[int, float]:
        """Maps each statement's `id` to how often it runs in one call."""
        frequencies: dict[int, float] = {}
        trips = self.trips.estimated(flow, self.model)
        for statement in flow.statements:
            around = flow.loops_around[id(statement)]
            frequencies[id(statement)] = (
                min(frequencies[id(around[-1])] * trips[id(around[-1])], _MAX_FREQUENCY) if around else 1.0
            )
        return frequencies

    def _effects(self, flow: Flow) -> Effects:
        touched: dict[bool, set[str]] = {False: set(), True: set()}
        automatic = declared(flow.function.body)
        for load, is_stored in (access for statement in flow.statements for access in _accesses(statement)):
            base = origin(load.address)
            if not isinstance(base, AddressOf):
                touched[is_stored].add("")
            elif base.symbol not in automatic and base.symbol in flow.function.spellings:
                name = base.symbol.name
                touched[is_stored].add(name if name in self.variables else f"{flow.function.name}.{name}")
        reads, writes = (tuple(sorted(touched[is_stored] - {""})) for is_stored in (False, True))
        foreign = next((str(one.cause) for one in flow.statements if isinstance(one, Foreign)), "")
        unknown = foreign and f"{flow.function.name} uses {foreign}"
        return Effects(reads, writes, "" in touched[False], "" in touched[True], unknown)

    def _no_alias(self, flow: Flow) -> tuple[str, ...]:
        """Chooses, greedily, pointer parameters of which no two alias."""
        chosen: list[Symbol] = []
        for parameter in (one for one in flow.visible_parameters.values() if isinstance(one.type, Pointer)):
            if self.points_to.are_disjoint(flow, [*chosen, parameter]):
                chosen.append(parameter)
        return tuple(one.name for one in chosen) if len(chosen) > 1 else ()

    def _arguments(
        self, flow: Flow | None, called: dict[str, int]
    ) -> Iterator[tuple[str, tuple[Argument, ...] | None]]:
        for callee, count in called.items():
            seen = flow.invokes.get(callee, []) if flow else []
            if flow is None or len(seen) != count:
                yield callee, None
            else:
                yield from ((callee, given) for given in dict.fromkeys(self._passed(flow, call) for call in seen))

    def _passed(self, flow: Flow, call: Invoke) -> tuple[Argument, ...]:
        passed = []
        for value in call.arguments:
            low, high = self.intervals.of(value, flow, call)
            inner = value.operand if isinstance(value, Cast) else value
            position = (
                flow.invariant_parameters.get(inner.symbol)
                if isinstance(inner, Var) and isinstance(inner.type, Int)
                else None
            )
            is_constant = low == high and abs(low) <= _MOST_CONSTANT
            passed.append(Argument(low) if is_constant else Argument(position=position))
        return tuple(passed)


def _is_in_system_header(item: Item) -> bool:
    return item.definition is not None and item.definition.in_system_header


def _accesses(statement: Statement) -> Iterator[tuple[Load, bool]]:
    """Yields each access to memory, and whether it is a store."""
    evaluated = expressions(statement)
    if isinstance(statement, Store) and isinstance(statement.target, Load):
        yield statement.target, True
        evaluated = (statement.target.address, statement.value)
    yield from ((node, False) for expr in evaluated for node in walk(expr) if isinstance(node, Load))


def _nests(flow: Flow, frequencies: dict[int, float], callees: set[str]) -> Iterator[NestSummary]:
    names = Names(flow.function)
    for loop in (one for one in flow.statements if isinstance(one, Loop) and not flow.loops_around[id(one)]):
        inside, calls = list(descend(loop.body)), Counter[str]()
        for call in inside:
            if isinstance(call, Invoke) and call.callee in callees:
                calls[call.callee] += round(frequencies[id(call)])
        if calls or has_loop(loop.body):
            cost = sum(frequencies[id(statement)] for statement in inside)
            yield NestSummary(names.of([loop]), loop.location.line, cost, tuple(calls.items()), has_loop(loop.body))


def _sizes(flow: Flow) -> tuple[str, ...]:
    """Returns `FunctionSummary.sizes`.

    The extents of variable-length arrays, and copies of parameters, reach the loops through variables with one store.
    """
    used = variables(*nodes(one for one in flow.statements if isinstance(one, Loop) and not flow.loops_around[id(one)]))
    for symbol, store in reversed(flow.single_store.items()):
        if symbol in used and isinstance(store, Store):
            used |= variables(store.value)
    wanted = {one for one in flow.visible_parameters.values() if one in used and isinstance(one.type, Int)}
    return tuple(one.name * (one in wanted) for one in flow.function.parameters)
