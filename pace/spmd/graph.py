"""This module holds one iteration of a loop in predicated SSA form: a list of operations, without branches.

A *predicate* is the set of lanes that run a piece of the source. Predicates form a tree, in which each is a subset of
its parent. Every node has the predicate under which it was made as its `region`, and its value means nothing in other
lanes. A node that could fault or raise an exception also has that predicate as its `mask`, and runs in no other lane.

    lanes                 the root predicate: all iterations of the group
    when p c, either p q  the lanes of p in which c holds; the union of two predicates
    loop p                the lanes that are still in an inner loop; `following` gives those of its next iteration
    while c               leaves the inner loop unless c holds in some lane
    phi x                 a variable of an inner loop that starts as x, and goes on as its `following`
    result, capture p x   what a variable holds after an inner loop; it gets x in the lanes that leave by p
    induction x s         x + s * the number of the iteration
    carried               what a variable holds at the start of the iteration
    exit p                some lane leaves the loop, so the original loop must run this group; it may abort
    give_up c             likewise if c holds, although no lane leaves the loop
    load, store, check    see `pace.spmd.memory`

The others are C's operators, `select`, `cast`, `wrap` (to a narrow integer), `bits`, `call`, `const` and `input`.
Integers wrap around, a pointer is a `WORD`, and an integer of fewer than 32 bits is held in an `int`.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import IntEnum
from typing import Any

from pace.ir.expr import COMPARISONS
from pace.ir.source import Location
from pace.ir.types import INDEX, INT, Float, Int, Scalar, Symbol
from pace.support.records import Mutable, field

CONDITION = Int("_Bool", 8, False)
UNSIGNED = Int("unsigned int", 32, False)
WORD = Int("unsigned long long", 64, False)
PREDICATES = frozenset({"lanes", "when", "either", "loop"})

_FOLDS: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_},
    **{"^": operator.xor, "<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}


class Variance(IntEnum):
    """An invariant value is computed once, before the loop. A uniform one is the same in all lanes that use it."""

    INVARIANT = 0
    UNIFORM = 1
    VARYING = 2


class Node(Mutable, eq=False):
    """A node is one operation and its value."""

    op: str
    type: Scalar
    operands: tuple[Node, ...] = ()
    #: This is a constant's value, a function's name, an `Access`, or whatever else tells two such operations apart.
    detail: Any = None
    variance: Variance = Variance.VARYING
    region: Node | None = None
    mask: Node | None = None
    location: Location | None = None
    following: Node | None = None
    #: This stands for the node in polynomials, and names it in the generated code.
    symbol: Symbol = field(default_factory=lambda: Symbol("v"))

    def __repr__(self) -> str:
        return f"{self.op}#{self.symbol.serial}"

    @property
    def number(self) -> int | None:
        """Returns the value of an integer constant or a constant condition, and otherwise None."""
        return self.detail if self.op == "const" and isinstance(self.detail, int) else None

    @property
    def inputs(self) -> tuple[Node, ...]:
        """Returns the nodes that are needed to compute this one."""
        masked = self.operands if self.mask is None else (*self.operands, self.mask)
        return masked if self.following is None else (*masked, self.following)


def ancestors(predicate: Node | None) -> Iterator[Node]:
    """Yields a predicate and those above it in the tree."""
    while predicate:
        yield predicate
        predicate = predicate.region


def is_within(predicate: Node | None, outer: Node | None) -> bool:
    while predicate is not None and predicate is not outer:
        predicate = predicate.region
    return predicate is not None


def inner_loops(node: Node) -> list[Node]:
    """Returns the inner loops around a node, innermost first."""
    return [one for one in ancestors(node.region) if one.op == "loop"]


def needed_by(roots: Iterable[Node], stops: Callable[[Node], bool] = lambda _: False) -> set[Node]:
    """Returns the roots and all that they are computed from. It does not look behind the nodes at which it `stops`."""
    found, pending = set[Node](), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += () if stops(node) else node.inputs
    return found


def wrapped(value: int, kind: Int) -> int:
    return int(bool(value)) if kind == CONDITION else (value - kind.lowest) % (1 << kind.bits) + kind.lowest


class Graph:
    """A graph makes nodes, and reuses an equal one that is available. Invariant nodes survive a `restart`."""

    def __init__(self) -> None:
        self._invariants: dict[Hashable, Node] = {}
        self._constants: dict[tuple[int, Int], Node] = {}
        self.by_symbol: dict[Symbol, Node] = {}
        #: These nodes are pointers that are not derived from another by arithmetic.
        self.pointers: set[Node] = set()
        self.location: Location | None = None
        self.restart()

    def restart(self) -> None:
        self.root = self.here = Node("lanes", CONDITION)
        #: These are in the order of the source.
        self.nodes: list[Node] = []
        self.listed: set[Node] = set()
        self._made: dict[Hashable, list[Node]] = defaultdict(list)
        self.has_exits = False

    @property
    def is_certain(self) -> bool:
        """Returns whether the first iteration is sure to run the code at hand."""
        return self.here is self.root and not self.has_exits

    def add(self, node: Node) -> Node:
        """Lists a node that equals no other."""
        node.location, self.by_symbol[node.symbol] = node.location or self.location, node
        self.nodes.append(node)
        self.listed.add(node)
        return node

    def fresh(self, op: str, kind: Scalar, *operands: Node, detail: Any = None) -> Node:
        return self.add(Node(op, kind, operands, detail, region=self.here))

    def relisted(self, node: Node) -> Node:
        """Lists an invariant node that was made before the last restart."""
        if node not in self.listed:
            for operand in node.operands:
                self.relisted(operand)
            self.add(node)
        return node

    def invariant(self, op: str, kind: Scalar, *operands: Node, detail: Hashable = None) -> Node:
        key = (op, kind, operands, detail)
        if (node := self._invariants.get(key)) is None:
            node = self._invariants[key] = Node(op, kind, operands, detail, Variance.INVARIANT)
        return node if node in self.listed else self.relisted(node)

    def hoisted(self, op: str, kind: Scalar, *operands: Node, detail: Hashable = None) -> Node | None:
        """Returns this operation if it is already computed before the loop."""
        found = self._invariants.get((op, kind, operands, detail))
        return found if found in self.listed else None

    def make(self, op: str, kind: Scalar, *operands: Node, detail: Hashable = None) -> Node:
        """Returns an operation that is harmless on any operands."""
        variance = Variance.INVARIANT
        for operand in operands:
            if operand.variance > variance:
                variance = operand.variance
        if variance is Variance.INVARIANT:
            return self.invariant(op, kind, *operands, detail=detail)
        is_real = isinstance(kind, Float) and op != "select"
        return self.placed(Node(op, kind, operands, detail, Variance.VARYING if is_real else variance, self.here))

    def masked(self, op: str, kind: Scalar, *operands: Node, detail: Hashable = None) -> Node:
        """Returns an operation that must run only where the source runs it."""
        variance = max(operand.variance for operand in operands)
        if variance is Variance.INVARIANT and (self.is_certain or self.hoisted(op, kind, *operands, detail=detail)):
            return self.invariant(op, kind, *operands, detail=detail)
        is_real = any(isinstance(one, Float) for one in (kind, operands[0].type))
        variance = Variance.VARYING if is_real else max(variance, Variance.UNIFORM)
        return self.placed(Node(op, kind, operands, detail, variance, self.here, self.here))

    def placed(self, node: Node) -> Node:
        """Lists the node, unless an equal one has been computed in all of its lanes."""
        earlier = self._made[node.op, node.type, node.operands, node.detail]
        for found in earlier:
            if is_within(node.region, found.region):
                return found
        earlier.append(node)
        return self.add(node)

    def constant(self, value: int, kind: Int = INDEX) -> Node:
        if (node := self._constants.get((value, kind))) is None:
            node = self._constants[value, kind] = self.invariant("const", kind, detail=wrapped(value, kind))
        return node if node in self.listed else self.add(node)

    def zero(self, kind: Scalar) -> Node:
        return self.constant(0, kind) if isinstance(kind, Int) else self.make("cast", kind, self.constant(0, INT))

    def integer(self, op: str, left: Node, right: Node) -> Node:
        """Applies a binary operator to integers."""
        kind = CONDITION if op in COMPARISONS else left.type
        assert isinstance(kind, Int)
        first, second = left.number, right.number
        if first is not None and second is not None:
            if op in _FOLDS:
                return self.constant(int(_FOLDS[op](first, second)), kind)
            if first >= 0 < second:
                return self.constant(divmod(first, second)[op == "%"], kind)
        if (second == 0 and op in ("+", "-", "<<", ">>")) or (second == 1 and op in ("*", "/")):
            return left
        may_trap = op in ("/", "%") and second in (None, 0, -1)
        return (self.masked if may_trap else self.make)(op, kind, left, right)

    def resized(self, value: Node, kind: Int) -> Node:
        """Converts an integer or a condition to an integer of 32 or 64 bits."""
        if value.type == kind:
            return value
        return self.make("cast", kind, value) if value.number is None else self.constant(value.number, kind)

    def negated(self, condition: Node) -> Node:
        if condition.number is not None:
            return self.constant(not condition.number, CONDITION)
        return condition.operands[0] if condition.op == "not" else self.make("not", CONDITION, condition)

    def logical(self, op: str, left: Node, right: Node) -> Node:
        """Returns `and` or `or` of two conditions."""
        for one, other in ((left, right), (right, left)):
            if one.number is not None:
                return other if bool(one.number) == (op == "and") else one
        if _are_opposite(left, right):
            return self.constant(op == "or", CONDITION)
        return left if left is right else self.make(op, CONDITION, left, right)

    def select(self, condition: Node, then: Node, otherwise: Node) -> Node:
        if then is otherwise or condition.number is not None:
            return otherwise if condition.number == 0 else then
        if condition.op == "not":
            return self.select(condition.operands[0], otherwise, then)
        if then.type != CONDITION:
            return self.make("select", then.type, condition, then, otherwise)
        if then.number == 1 or otherwise.number == 1:
            taken, other = (condition, otherwise) if then.number == 1 else (self.negated(condition), then)
            return self.logical("or", taken, other)
        first, second = self.logical("and", condition, then), self.logical("and", self.negated(condition), otherwise)
        return self.logical("or", first, second)

    def when(self, predicate: Node, condition: Node) -> Node:
        """Returns the lanes of a predicate in which the condition holds."""
        if condition.number == 1 or is_within(predicate, condition):
            return predicate
        if condition.op in PREDICATES and is_within(condition, predicate):
            return condition
        return self.placed(Node("when", CONDITION, (predicate, condition), region=predicate))

    def either(self, one: Node, other: Node) -> Node:
        common = next(above for above in ancestors(one) if is_within(other, above))
        if common in (one, other) or splitting_condition(one, other):
            return common
        return self.placed(Node("either", CONDITION, (one, other), region=common))


def _are_opposite(one: Node, other: Node) -> bool:
    return (one.op == "not" and one.operands[0] is other) or (other.op == "not" and other.operands[0] is one)


def splitting_condition(one: Node, other: Node) -> Node | None:
    """Returns the condition that holds in `one` and not in `other`, if the two are the sides of one branch."""
    are_siblings = one.op == other.op == "when" and one.region is other.region
    return one.operands[1] if are_siblings and _are_opposite(one.operands[1], other.operands[1]) else None
