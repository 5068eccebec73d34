"""This module builds the polyhedral model of a nest: its context, its source schedule and its dependences.

Each statement S has an iteration domain I_S, and read and write relations R_S and W_S from I_S to array elements. With
<< for the order of the source, the dependences from S to T are

    flow    { x -> y : x << y and W_S(x) meets R_T(y) }
    anti    { x -> y : x << y and R_S(x) meets W_T(y) }
    output  { x -> y : x << y and W_S(x) meets W_T(y) }

They are memory-based: a write between x and y does not remove the pair. They are exact, except that an access under a
condition on data counts as made, and a data-dependent subscript may have any value within its bounds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import reduce

import islpy as isl

from pace.ir.expr import Array, Assign, Element, IfThen, Instruction, reads, symbols, walk, writes
from pace.ir.nest import Nest, NestLoop, Statement, statements
from pace.ir.poly import (
    FALSE,
    AnyOf,
    Cond,
    Zero,
    all_of,
    at_most,
    condition_symbols,
    condition_text,
    conjuncts,
    excluded,
)
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import INDEX, INT, Symbol
from pace.ir.updates import is_associative, operation
from pace.pao.model.isl import IslBridge, name
from pace.pao.model.schedule import Leaf, Loop, Tree, identity, paths, shared
from pace.support.records import Frozen, replace
from pace.tao.vectorize.narrow import narrow
from pace.toolchain.target import Target

IN, OUT = isl.dim_type.in_, isl.dim_type.out
_ERRNO = Element(Array("errno", INT), ())
#: A model remembers the dependences of this many pairs of leaves.
_MOST_PAIRS = 4096


class Dependence(Frozen, frozen=True):
    """A dependence holds the pairs of instances that must stay in order because of one array.

    { x -> y : instance x of `source` runs before instance y of `sink`, and both access one element of `array` }
    """

    source: Statement
    sink: Statement
    #: The kind is "flow" (a write, then a read), "anti" (a read, then a write) or "output" (two writes).
    kind: str
    array: Array
    relation: isl.Map


def subscript_bounds(statement: Statement, element: Element | None = None) -> Cond:
    """Returns the bounds of the statement's data-dependent subscripts.

    If an element is given, only its own subscripts are bounded, because the range of a subscript in a branch that is
    not taken may be empty.
    """
    data_subscripts = (u for u in statement.data_subscripts if element is None or u.symbol in symbols(element))
    return all_of(*(all_of(at_most(u.lowest, u.symbol), at_most(u.symbol, u.highest)) for u in data_subscripts))


def same_iteration(relation: isl.Map, source: Leaf, sink: Leaf, counters: Iterable[Symbol]) -> isl.Map:
    """Returns { x -> y in relation : x_c = y_c for each of the counters c }."""
    for counter in counters:
        relation = relation.equate(IN, source.counters.index(counter), OUT, sink.counters.index(counter))
    return relation


def _union(relations: Iterable[isl.Map]) -> isl.Map:
    return reduce(isl.Map.union, relations).coalesce()


class Pairs:
    """These are dependent pairs of iterations of two leaves. They remember the parts into which each loop cuts them."""

    def __init__(self, relation: isl.Map | None) -> None:
        #: This is None if there are no pairs.
        self.relation = None if relation is None or relation.is_empty() else relation
        self._parts: dict[tuple[Callable[..., isl.Map], int, int], Pairs] = {}

    def tied(self, source: Leaf, sink: Leaf, counter: Symbol) -> Pairs:
        """Returns { x -> y : x_c = y_c } for the counter c."""
        return self._part(isl.Map.equate, source, sink, counter)

    def backward(self, source: Leaf, sink: Leaf, counter: Symbol) -> Pairs:
        """Returns { x -> y : x_c > y_c } for the counter c."""
        return self._part(isl.Map.order_gt, source, sink, counter)

    def _part(self, constrain: Callable[..., isl.Map], source: Leaf, sink: Leaf, counter: Symbol) -> Pairs:
        if self.relation is None:
            return self
        key = _, first, second = constrain, source.counters.index(counter), sink.counters.index(counter)
        if key not in self._parts:
            self._parts[key] = Pairs(constrain(self.relation, IN, first, OUT, second))
        return self._parts[key]


_NO_PAIRS = Pairs(None)


class Model:
    """A model holds a nest's source schedule and dependences, and translates those for the leaves of any schedule."""

    def __init__(self, nest: Nest, target: Target | None = None) -> None:
        """The `target` says which reductions the user's flags allow to be reordered."""
        self.nest = nest
        self.statements = list(statements(nest.body))
        range_ends = [symbol for checked in nest.index_ranges for symbol in (checked.lowest, checked.highest)]
        self.parameters = [given.symbol for given in nest.inputs if given.symbol.type == INDEX] + range_ends
        unconstrained = IslBridge(self.parameters)
        entries = self._loop_entries((*nest.body, *nest.removed_loops))
        #: The context says that each loop runs at least once. The guard tests it, and everything else may assume it.
        self.context = all_of(*(unconstrained.project([entered]) for entered in entries))
        if self.context == FALSE or unconstrained.is_empty(self.context):
            raise Declined(Why.EMPTY_CONTEXT())
        self.bridge = IslBridge(self.parameters, self.context)
        self._leaves = {
            one: Leaf(one.name, one, identity(one.counters), one.domain, narrow(one.body), {})
            for one in self.statements
        }
        self._fixed_trips = {one: dict.fromkeys(_fixed_counters(one), 1.0) for one in self.statements}
        self.source = self._tree(nest.body, {}, dict(nest.size_estimates))
        self.written = {element.array for statement in self.statements for element in writes(statement.body)}
        self.dependences = self._find_dependences({})
        #: These are the reduction statements, whose instances may be reordered, each with its operation.
        self.updates = {s: op for s in self.statements if (op := _update_operation(s, target or Target()))}
        enforced = self._find_dependences(self.updates) if self.updates else self.dependences
        self._all_between = {pair: _union(d.relation for d in found) for pair, found in enforced.items()}
        # Many leaves differ only in the names of their counters, so what isl has computed is kept by `_form`.
        self._forms: dict[Leaf, str] = {}
        self._instances: dict[str, isl.Map] = {}
        self._pairs: dict[tuple[Statement, Statement, str, str], Pairs] = {}

    def at(self, sizes: Mapping[Symbol, int]) -> Model:
        """Returns the same model with other size estimates."""
        other = copy(self)
        other.nest = replace(self.nest, size_estimates={**self.nest.size_estimates, **sizes})
        other.source = self._tree(self.nest.body, {}, dict(other.nest.size_estimates))
        return other

    def _loop_entries(self, nodes: Iterable[NestLoop | Statement]) -> Iterator[Cond]:
        """Yields for each loop the condition that it runs, except under a condition on the parameters alone."""
        for loop in nodes:
            if isinstance(loop, NestLoop):
                conditions = conjuncts(loop.domain)
                if not any(condition_symbols(part).issubset(self.parameters) for part in conditions):
                    yield all_of(loop.domain, at_most(loop.lower, loop.upper))
                    yield from self._loop_entries(loop.body)

    def _tree(self, nodes: Iterable[NestLoop | Statement], trips: dict[Symbol, float], at: dict[Symbol, int]) -> Tree:
        """Builds the source schedule. A loop's trip count is estimated at the middle of the loops outside it."""
        tree: list[Loop | Leaf] = []
        for node in nodes:
            if isinstance(node, Statement):
                tree.append(replace(self._leaves[node], trips=trips | self._fixed_trips[node]))
                continue
            count, inside = node.estimated_trips(at)
            if body := self._tree(node.body, {**trips, node.counter: count}, inside):
                tree.append(Loop(node.counter, body))
        return tuple(tree)

    def access(self, counters: Sequence[Symbol], domain: Cond, statement: Statement, element: Element) -> isl.Map:
        """Returns { [counters] -> [subscripts] }. A data-dependent subscript takes every value within its bounds."""
        hidden = [subscript.symbol for subscript in statement.data_subscripts]
        bounded = all_of(domain, subscript_bounds(statement, element))
        return self.bridge.function(counters, element.subscripts, bounded, hidden)

    def _accesses(self, statement: Statement, elements: list[Element]) -> dict[Array, isl.Map]:
        found: dict[Array, list[isl.Map]] = {}
        for element in elements:
            if element.array in self.written or element is _ERRNO:
                relation = self.access(statement.counters, statement.domain, statement, element)
                found.setdefault(element.array, []).append(relation.intersect_params(self.bridge.context))
        return {array: _union(relations) for array, relations in found.items()}

    def _find_dependences(self, updates: dict[Statement, str]) -> dict[tuple[Statement, Statement], list[Dependence]]:
        """Computes the dependences between all pairs of statements.

        Between two of the `updates` with the same operation, the accumulator causes none; only the other operands do.
        """
        placed = list(paths(self.source))
        loads = {s: self._accesses(s, reads(s.body)) for s in self.statements}
        stores = {s: self._accesses(s, writes(s.body) + [_ERRNO] * s.ordered) for s in self.statements}
        operands = {s: self._accesses(s, [e for e in reads(s.body) if e not in writes(s.body)]) for s in updates}
        found: dict[tuple[Statement, Statement], list[Dependence]] = {}
        for first, (one, above_one) in enumerate(placed):
            for second, (other, above_other) in enumerate(placed):
                source, sink, depth = one.statement, other.statement, len(shared(above_one, above_other))
                commute = source in updates and updates[source] == updates.get(sink)
                read = operands if commute else loads
                kinds = [("flow", stores, read), ("anti", read, stores), ("output", stores, stores)]
                for kind, earlier, later in kinds[: 3 - commute]:
                    for array in (array for array in earlier[source] if array in later[sink]):
                        conflict = earlier[source][array].apply_range(later[sink][array].reverse())
                        relation = _in_order(conflict, depth, first < second)
                        if not relation.is_empty():
                            found.setdefault((source, sink), []).append(Dependence(source, sink, kind, array, relation))
        return found

    def instances(self, leaf: Leaf) -> isl.Map:
        """Returns the map from the leaf's counters to the instance of its statement that runs there."""
        if (form := self._form(leaf)) not in self._instances:
            self._instances[form] = self.bridge.function(leaf.counters, leaf.instance, leaf.domain)
        return self._instances[form]

    def _form(self, leaf: Leaf) -> str:
        """Returns a text that is the same for leaves whose `instances` are the same but for the counters' names."""
        if leaf not in self._forms:

            def named(symbol: Symbol) -> str:
                return f"c{leaf.counters.index(symbol)}" if symbol in leaf.trips else name(symbol)

            instance = [value.text(named) for value in leaf.instance]
            self._forms[leaf] = f"{len(leaf.counters)} {instance} {condition_text(leaf.domain, named)}"
        return self._forms[leaf]

    def in_counters(self, relation: isl.Map, source: Leaf, sink: Leaf) -> isl.Map:
        """Translates a relation between statement instances into one between the iterations of two leaves."""
        return self.instances(source).apply_range(relation).apply_range(self.instances(sink).reverse())

    def between(self, source: Leaf, sink: Leaf, within: Iterable[Symbol] = ()) -> isl.Map | None:
        """Returns the dependences from one leaf to another in one iteration of the loops `within`, or None if none
        exist.

        Those that a reduction may ignore are left out.
        """
        return self.pairs(source, sink, within).relation

    def pairs(self, source: Leaf, sink: Leaf, within: Iterable[Symbol] = ()) -> Pairs:
        """Returns the same as `between`, in a form that remembers what isl has found out about it."""
        if (relation := self._all_between.get((source.statement, sink.statement))) is None:
            return _NO_PAIRS
        key = (source.statement, sink.statement, self._form(source), self._form(sink))
        if (found := self._pairs.get(key)) is None:
            if len(self._pairs) == _MOST_PAIRS:
                del self._pairs[next(iter(self._pairs))]
            found = self._pairs[key] = Pairs(self.in_counters(relation, source, sink))
        for counter in within:
            found = found.tied(source, sink, counter)
        return found

    def conflicts(self, source: Leaf, sink: Leaf, within: Iterable[Symbol]) -> isl.Map | None:
        """Returns the same as `between`, with the dependences of reductions too, which threads may not ignore."""
        if source.statement not in self.updates or sink.statement not in self.updates:
            return self.between(source, sink, within)
        if not (found := self.dependences.get((source.statement, sink.statement))):
            return None
        relation = self.in_counters(_union(dependence.relation for dependence in found), source, sink)
        return None if (relation := same_iteration(relation, source, sink, within)).is_empty() else relation

    def sees_stores(self, reader: Leaf, element: Element, writers: Iterable[Leaf], within: Sequence[Symbol]) -> bool:
        """Returns whether the read may see a value that one of the writers stored in the same iteration of `within`."""
        # No dependence joins an instance to itself, so the reader's own stores are checked apart.
        for store in _stores_before(reader.body, element):
            pair = (self.access(reader.counters, reader.domain, reader.statement, one) for one in (store, element))
            if not reduce(isl.Map.intersect, pair).intersect_params(self.bridge.context).is_empty():
                return True
        for writer in writers:
            for flow in self.dependences.get((writer.statement, reader.statement), ()):
                if flow.kind != "flow" or flow.array is not element.array:
                    continue
                near = same_iteration(self.in_counters(flow.relation, writer, reader), writer, reader, within)
                read = self.access(reader.counters, reader.domain, reader.statement, element).reverse()
                for store in (store for store in writes(writer.body) if store.array is element.array):
                    stored = self.access(writer.counters, writer.domain, writer.statement, store)
                    if not near.intersect(stored.apply_range(read)).is_empty():
                        return True
        return False


def _update_operation(statement: Statement, target: Target) -> str:
    """Returns the operation of a reduction statement that may be reordered, and "" for any other statement."""
    *before, last = statement.body
    if statement.ordered or not isinstance(last, Assign) or not isinstance(last.target, Element) or writes(before):
        return ""
    plain = all(subscript.is_linear for subscript in last.target.subscripts) and not statement.data_subscripts
    op = operation(last) if plain and last.target not in reads(before) else ""
    return op if is_associative(op, last.target.type, target) else ""


def _stores_before(body: Iterable[Instruction], element: Element) -> list[Element]:
    """Returns the stores to the element's array that the body may make before some read of the element."""
    made: list[Element] = []
    seen = 0
    pending = list(body)
    while pending:
        instruction = pending.pop(0)
        if element in walk(instruction.condition if isinstance(instruction, IfThen) else instruction.value):
            seen = len(made)
        if isinstance(instruction, IfThen):
            pending[:0] = instruction.then + instruction.otherwise
        elif isinstance(instruction.target, Element) and instruction.target.array is element.array:
            made.append(instruction.target)
    return made[:seen]


def _fixed_counters(statement: Statement) -> list[Symbol]:
    """Returns the innermost counter of each constraint that is an equality, or that selects a boundary.

    Such a counter takes one value or only a few.
    """
    found = []
    for part in conjuncts(statement.domain):
        mentioned = [counter for counter in statement.counters if counter in condition_symbols(part)]
        if mentioned and _confines(part):
            found.append(mentioned[-1])
    return found


def _confines(condition: Cond) -> bool:
    if isinstance(condition, AnyOf):
        return excluded(condition) is None
    return isinstance(condition, Zero) and condition.value.is_linear


def _in_order(conflict: isl.Map, depth: int, tie_is_earlier: bool) -> isl.Map:
    """Returns the pairs that are in lexicographic order on the first `depth` counters.

    Pairs that are equal on those counters are included if `tie_is_earlier`.
    """
    parts = [isl.Map.empty(conflict.get_space())]
    for level in range(depth):
        parts.append(conflict.order_lt(IN, level, OUT, level))
        conflict = conflict.equate(IN, level, OUT, level)
    return _union([*parts, conflict] if tie_is_earlier else parts)
