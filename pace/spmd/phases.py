"""This module divides an iteration into what runs in vectors, and what must run one lane after another.

A group of iterations passes through these phases. Only the vector phase can give it up, and nothing before the tail
changes memory or a variable.

    head      for each lane: the recurrences on which much of the vector work depends, such as `x += dx`
    vector    for all lanes at once: whatever depends on no earlier iteration
    tail      for each lane that has an effect: ordered sums, minima, scatters, compaction and other recurrences
    finals    for the last lane that assigns it: a value that only the code after the loop reads
    stores    for all lanes at once: the cells that were held back
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from pace.ir import libm
from pace.ir.expr import COMPARISONS
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import Float, Int, Symbol
from pace.spmd.forms import ITERATION
from pace.spmd.graph import CONDITION, PREDICATES, Node, Variance, ancestors, inner_loops, needed_by
from pace.spmd.iteration import Carried, Iteration
from pace.support.records import Frozen

ACCESSES = ("load", "store")
_LOOP_VALUES = ("phi", "result", "capture")
_MOST_HEAD_OPERATIONS = 12
#: A recurrence goes into the head if at least this much floating-point work depends on it.
_LEAST_DEPENDENT_OPERATIONS = 3


class Part(NamedTuple):
    """A part is scalar code for one lane. It runs in the lanes of its mask, and assigns its carried variables."""

    nodes: tuple[Node, ...]
    carried: tuple[Carried, ...]
    mask: Node
    #: If this is set, no lane has an effect before the first in which it holds.
    filter: Node | None = None

    @property
    def inputs(self) -> set[Node]:
        """Returns the nodes from other phases that it reads."""
        used = {one for node in self.nodes for one in node.inputs}.union(one.end for one in self.carried)
        return used.difference(self.nodes)


class Phases(Frozen, frozen=True):
    """The phases list their nodes in the source's order, but for exits and checks. A cheap node may be in several."""

    head: Part | None
    vector: tuple[Node, ...]
    tail: Part | None
    finals: tuple[Part, ...]
    stores: tuple[Node, ...]
    #: Each lane keeps its own partial result of these, with this operator.
    reductions: dict[Carried, str]
    #: These calls are made before the loop for what they leave in `errno`, even if nothing reads their results.
    hoisted: tuple[Node, ...]

    @property
    def parts(self) -> list[Part]:
        return [part for part in (self.head, self.tail, *self.finals) if part]

    @property
    def nodes(self) -> list[Node]:
        return [*self.vector, *self.stores, *(node for part in self.parts for node in part.nodes)]


def sets_errno(node: Node) -> bool:
    return node.op == "call" and bool(libm.errors(node.detail))


def live_nodes(nodes: Sequence[Node], roots: Iterable[Node], stops: Collection[Node] = ()) -> list[Node]:
    """Returns the nodes that the roots need, in order, with the control of the inner loops that hold any of them."""
    controls: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.op in ("while", "capture"):
            controls[node.detail if node.op == "capture" else inner_loops(node)[0]].append(node)
    found, pending = set[Node](), list(roots)
    while pending:
        if (node := pending.pop()) not in found and node not in stops:
            found.add(node)
            pending += (*node.inputs, *controls.get(node, ()), *inner_loops(node)[:1])
    return [node for node in nodes if node in found]


class Partition:
    """A partition classifies the carried variables, and so finds the `tail` of an iteration."""

    def __init__(self, iteration: Iteration) -> None:
        self.iteration, self.graph, self.target = iteration, iteration.graph, iteration.memory.operations.target
        self.effects = [
            node
            for node in self.graph.nodes
            if node.op in ("store", "exit", "give_up") or (self.target.math_errno and sets_errno(node))
        ]
        self.live = live_nodes(self.graph.nodes, [*self.effects, *(one.end for one in iteration.carried)])
        self.reductions = {one: op for one in iteration.carried if (op := self._reduces(one))}
        self.finals = [one for one in iteration.carried if one not in self.reductions and self._is_final(one)]
        self.recurrences = self._recurrences()
        self.ordered = [
            one for one in iteration.carried if one not in (*self.reductions, *self.finals, *self.recurrences)
        ]
        accesses = [node for node in self.live if node.op in ACCESSES and node.detail.is_ordered]
        while True:
            self.tail = self.dependents([*accesses, *(one.node for one in self.ordered)])
            if not (late := [one for one in (*self.reductions, *self.finals) if one.end in self.tail]):
                break
            self.ordered += late
            self.finals = [one for one in self.finals if one not in late]
            self.reductions = {one: op for one, op in self.reductions.items() if one not in late}

    @cached_property
    def _users(self) -> dict[Node, list[Node]]:
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.live:
            for used in node.inputs:
                users[used].append(node)
            users[node] += [node.detail] if node.op == "capture" else []
        return users

    def dependents(self, sources: Iterable[Node]) -> set[Node]:
        found, pending = set[Node](), list(sources)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += self._users.get(node, ())
        return found

    def _own_chain(self, carried: Carried) -> set[Node] | None:
        """Returns all that depends on a variable, unless another variable's next value does."""
        chain = self.dependents([carried.node])
        return None if any(one.end in chain for one in self.iteration.carried if one is not carried) else chain

    def _is_final(self, carried: Carried) -> bool:
        chain = self._own_chain(carried)
        others = (chain or set()) - {carried.node}
        return bool(chain) and all(
            node.op == "select" and node.operands[0] not in others and not inner_loops(node) for node in others
        )

    def _reduces(self, carried: Carried) -> str:
        """Returns the operator with which the iteration only updates a variable, if its order does not matter."""
        chain, operators = self._own_chain(carried), set[str]()
        if not chain or carried.end not in chain or carried.type.bits < 32:
            return ""
        for node in chain - {carried.node}:
            values = [*node.operands[node.op in ("select", "capture") :], *filter(None, [node.following])]
            inside = [one in chain for one in values]
            if node.op in ("select", *_LOOP_VALUES) and all(inside):
                continue
            if inside != [True, False] and (inside != [False, True] or node.op == "-"):
                return ""
            operators.add(node.op.replace("-", "+"))
        allowed = "+*&|^" if isinstance(carried.type, Int) else "+*" * self.target.reassociates
        return operators.pop() if len(operators) == 1 and operators <= set(allowed) else ""

    def _slice(self, carried: Carried) -> set[Node]:
        found = needed_by([carried.end], lambda node: node.variance is Variance.INVARIANT)
        return {node for node in found if node.variance is not Variance.INVARIANT}

    def _recurrences(self) -> list[Carried]:
        """Returns the variables that are cheap to compute ahead of the vector phase, and worth it."""

        def is_cheap(node: Node) -> bool:
            if node.op == "load":
                is_plain = self.iteration.memory.is_cell(node.detail.address) and not node.detail.is_ordered
                return is_plain and node.mask is self.graph.root
            return node.op not in ("call", "/", *_LOOP_VALUES, "loop") and not inner_loops(node)

        slices = {
            one: self._slice(one) for one in self.iteration.carried if one not in (*self.reductions, *self.finals)
        }
        found = [one for one, own in slices.items() if len(own) <= _MOST_HEAD_OPERATIONS and all(map(is_cheap, own))]
        while True:
            known, inside = {one.node for one in found}, set[Node]().union(*(slices[one] for one in found))
            closed = [one for one in found if all(node in known for node in slices[one] if node.op == "carried")]
            if closed == found:
                break
            found = closed

        def is_worthwhile(one: Carried) -> bool:
            work = (node for node in self.dependents([one.node]) - inside if isinstance(node.type, Float))
            weights = (1 + 2 * (node.op in ("/", "call")) for node in work if node.op not in ("store", "select"))
            return sum(weights) >= _LEAST_DEPENDENT_OPERATIONS

        needed = set[Node]().union(*(slices[one] | {one.node} for one in found if is_worthwhile(one)))
        while more := set[Node]().union(*(slices[one] for one in found if one.node in needed)) - needed:
            needed |= more
        return [] if self.graph.has_exits else [one for one in found if one.node in needed]

    def outside_the_tail(self, predicate: Node | None) -> Node:
        return next(one for one in ancestors(predicate) if one not in self.tail)

    def phases(self, checks: Iterable[Node]) -> Phases:
        """Returns the phases, whose vector phase also makes these checks. Raises `Declined`."""
        self._require_straight_tail()
        graph, tail = self.graph, self._tail()
        stores = [node for node in self.effects if node.op == "store" and node not in self.tail]
        finals = [self._final(one) for one in self.finals if one.end is not one.node]
        for store in (one for one in stores if ITERATION not in one.detail.address.symbols()):
            assert store.mask
            finals.append(self._part([store], (), {store}, store.mask))
        stores = [one for one in stores if ITERATION in one.detail.address.symbols()]
        head = None
        if self.recurrences:
            own = set[Node]().union(*map(self._slice, self.recurrences))
            head = self._part([], self.recurrences, own.union(one.node for one in self.recurrences), graph.root)
        roots = [*checks, *(node for node in self.effects if node.op != "store" and node not in self.tail)]
        roots += [one.end for one in self.reductions] + [one for store in stores for one in store.inputs]
        for part in filter(None, (tail, *finals)):
            roots += [*part.inputs, part.mask, *filter(None, [part.filter])]
        # The exits come first, and then the checks of scatters. So little is speculative, or may use stale data.
        exits, live = (
            live_nodes(graph.nodes, (n for n in self.effects if n.op == "exit")),
            live_nodes(graph.nodes, roots),
        )
        nodes = dict.fromkeys((*exits, *_closed(live, filter(is_scatter_check, live)), *live))
        vector = tuple(node for node in nodes if node.variance is not Variance.INVARIANT)
        hoisted = tuple(node for node in self.effects if node.variance is Variance.INVARIANT)
        return Phases(head, vector, tail, _merged(finals, graph.nodes), tuple(stores), self.reductions, hoisted)

    def _require_straight_tail(self) -> None:
        for node in self.live:
            if node in self.tail and (node.op in ("exit", "give_up", "loop", "result") or inner_loops(node)):
                sources = needed_by([node]) | (needed_by(self.live) if node.op == "result" else set())
                names = [
                    one.place.name for one in self.ordered if one.node in sources and isinstance(one.place, Symbol)
                ]
                what = {"exit": "an exit", "give_up": "a complex product"}.get(node.op, "an inner loop")
                raise Declined(Why.ORDERED_CONTROL(what, names[0] if names else "memory"), node.location)

    def _part(self, roots: Sequence[Node], carried: Sequence[Carried], own: set[Node], mask: Node) -> Part:
        """Returns the part with those `own` nodes that the roots need. It computes linear integers again."""
        cheap: set[Node] = set()
        for node in self.graph.nodes:
            is_total = isinstance(node.type, Int) and node.type != CONDITION and not node.mask and not inner_loops(node)
            if is_total and node.variance is Variance.VARYING and node.op not in ("carried", "result", "select"):
                is_linear = all(one in cheap or one.variance is Variance.INVARIANT for one in node.operands)
                cheap.update([node] * is_linear)
        inside = (own | cheap) - {self.graph.root}
        found = needed_by([*roots, *(one.end for one in carried)], lambda node: node not in inside) & inside
        found.update(one.node for one in carried)
        return Part(tuple(node for node in self.graph.nodes if node in found), tuple(carried), mask)

    def _final(self, carried: Carried) -> Part:
        chain = self.dependents([carried.node])
        return self._part([], [carried], chain, self._changes(carried, carried.end, self.graph.root) or self.graph.root)

    def _tail(self) -> Part | None:
        effects = [node for node in self.effects if node in self.tail]
        masks = [self.outside_the_tail(node.mask) for node in effects]
        changing = [one for one in self.ordered if one.end is not one.node]
        masks += filter(None, (self._changes(one, one.end, self.graph.root) for one in changing))
        if not masks:
            return None
        part = self._part(effects, self.ordered, self.tail, reduce(self.graph.either, masks))
        filters = [self._changes(one, one.end, self.graph.root, may_be_stale=True) for one in changing]
        if effects or (sieve := reduce(self.graph.either, filter(None, filters))) is part.mask:
            return part
        return part._replace(filter=sieve)

    def _changes(self, carried: Carried, value: Node, lanes: Node, *, may_be_stale: bool = False) -> Node | None:
        """Returns a predicate of the vector phase, outside which a value is what the variable held before.

        If it `may_be_stale`, that is so only until an iteration of the group has changed some variable of the tail.
        """
        graph = self.graph
        if value is carried.node:
            return None
        if may_be_stale and value.op == "call" and libm.family(value.detail) in ("fmin", "fmax"):
            others = [one for one in value.operands if one is not carried.node]
            if len(others) == 1 and others[0] not in self.tail:
                op, graph.here = "<" if "min" in value.detail else ">", lanes
                keeps = graph.masked(op, CONDITION, self.current(carried.node), others[0], detail="quiet")
                return graph.when(lanes, graph.negated(keeps))
        if value.op != "select" or inner_loops(value):
            return lanes
        graph.here, (condition, *sides) = graph.root, value.operands
        known = self._stale(condition) if may_be_stale else None if condition in self.tail else condition
        graph.here = graph.root
        masks = [graph.when(lanes, known), graph.when(lanes, graph.negated(known))] if known else [lanes, lanes]
        found = (self._changes(carried, *pair, may_be_stale=may_be_stale) for pair in zip(sides, masks, strict=True))
        return reduce(graph.either, changed) if (changed := list(filter(None, found))) else None

    def current(self, node: Node) -> Node:
        """Returns what a variable of the tail holds at the start of the group."""
        return self.graph.placed(Node("current", node.type, (), node, Variance.UNIFORM, self.graph.root))

    def _stale(self, node: Node) -> Node | None:
        """Returns a condition of the tail as it is while no variable has changed, if it only compares variables."""
        if node not in self.tail:
            return node
        if node.op == "carried":
            return self.current(node)
        is_test = node.op in (*COMPARISONS, "and", "or", "not") and node.op not in PREDICATES
        operands = [one for one in map(self._stale, node.operands) if one] if is_test else []
        if not is_test or len(operands) < len(node.operands) or node.mask in self.tail:
            return None
        region = node.mask or self.graph.root
        # The source may never compare this value, so a NaN must raise nothing.
        manner = "quiet" if node.op in ("<", "<=", ">", ">=") else None
        return self.graph.placed(Node(node.op, CONDITION, tuple(operands), manner, region=region, mask=node.mask))


def is_scatter_check(node: Node) -> bool:
    return node.op == "check" and bool(node.detail.is_store)


def _closed(live: Sequence[Node], roots: Iterable[Node]) -> list[Node]:
    """Returns the nodes that the roots need, with the checks of those nodes and all of their inner loops."""
    found = live_nodes(live, roots)
    while True:
        loops, addresses = (
            {node for node in found if node.op == "loop"},
            {n.operands[:2] for n in found if n.op == "load"},
        )
        more = (
            n for n in live if not loops.isdisjoint(inner_loops(n)) or (n.op == "check" and n.operands[:2] in addresses)
        )
        if len(wider := live_nodes(live, [*found, *more])) == len(found):
            return found
        found = wider


def _merged(parts: Sequence[Part], order: Sequence[Node]) -> tuple[Part, ...]:
    """Joins the parts that have the same mask."""
    groups: dict[Node, list[Part]] = defaultdict(list)
    for part in parts:
        groups[part.mask].append(part)
    joined = []
    for mask, group in groups.items():
        nodes = {node for part in group for node in part.nodes}
        carried = tuple(one for part in group for one in part.carried)
        joined.append(Part(tuple(node for node in order if node in nodes), carried, mask))
    return tuple(joined)
