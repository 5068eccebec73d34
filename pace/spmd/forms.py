"""This module finds the integers and pointers that are linear in the number of the iteration.

The *form* of a node is a polynomial of `ITERATION` and of other nodes' symbols that equals the node, modulo 2**64, in
the lanes that compute it. Where a branch picks among a few linear values, the form is a `Choice` among them. A load
from such an address becomes a few contiguous loads, and needs no gather.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

from pace.ir.poly import Poly, poly
from pace.ir.types import INDEX, INT, Int, Symbol
from pace.spmd.graph import WORD, Graph, Node, Variance, wrapped
from pace.support.records import Frozen, replace

ITERATION = Symbol("iteration")
_MOST_CHOICES = 4
_MOST_TERMS = 24


class NoWrap(NamedTuple):
    """This is the assumption that a linear value stays within a type in all iterations."""

    value: Poly
    type: Int


class Form(Frozen, frozen=True):
    """If `wraps` is set, the polynomial is only congruent to the value, which has that type."""

    poly: Poly
    wraps: Int | None = None
    assumptions: tuple[NoWrap, ...] = ()


class Choice(Frozen, frozen=True):
    """A choice is one form where the condition holds, and another elsewhere."""

    condition: Node
    then: Form | Choice
    otherwise: Form | Choice


def leaves(form: Form | Choice) -> Iterator[Form]:
    if isinstance(form, Form):
        yield form
    else:
        yield from (*leaves(form.then), *leaves(form.otherwise))


def _mapped(form: Form | Choice, change: Callable[[Form], Form | Choice | None]) -> Form | Choice | None:
    if isinstance(form, Form):
        return change(form)
    then, otherwise = _mapped(form.then, change), _mapped(form.otherwise, change)
    return _pruned(Choice(form.condition, then, otherwise), {}) if then and otherwise else None


def _pruned(form: Form | Choice, known: dict[Node, bool]) -> Form | Choice:
    if isinstance(form, Form):
        return form
    if form.condition in known:
        return _pruned(form.then if known[form.condition] else form.otherwise, known)
    sides = ((form.then, True), (form.otherwise, False))
    return Choice(form.condition, *(_pruned(side, known | {form.condition: taken}) for side, taken in sides))


def start_of(value: Poly) -> Poly:
    """Returns a linear value in the first iteration."""
    return value.substitute({ITERATION: poly(0)})


def step_of(value: Poly) -> Poly:
    return value.slope(ITERATION) or poly(0)


class Forms:
    """This class makes the nodes of integer arithmetic, and records their forms."""

    def __init__(self, graph: Graph, *, signed_wraps: bool) -> None:
        self.graph, self._signed_wraps = graph, signed_wraps
        self._known: dict[Node, Form | Choice] = {}
        self._nodes: dict[Poly, tuple[Node, ...]] = {}
        #: This has the node of each polynomial that has been computed under each predicate.
        self._materialized: dict[tuple[Poly, Node], Node] = {}

    def of(self, node: Node) -> Form | Choice:
        if node.number is not None:
            return Form(poly(wrapped(node.number, INDEX)))
        return self._known.get(node) or Form(poly(node.symbol))

    def noted(self, node: Node, form: Form | Choice | None) -> Node:
        found = list(leaves(form)) if form else []
        if form and len(found) <= _MOST_CHOICES and all(len(one.poly.terms) <= _MOST_TERMS for one in found):
            self._known.setdefault(node, form)
        return node

    def nodes_in(self, value: Poly) -> tuple[Node, ...]:
        if (nodes := self._nodes.get(value)) is None:
            found = sorted(value.symbols() - {ITERATION}, key=lambda symbol: symbol.serial)
            nodes = self._nodes[value] = tuple(self.graph.by_symbol[symbol] for symbol in found)
        return nodes

    def variance(self, value: Poly) -> Variance:
        """Returns the variance of a polynomial's nodes. The number of the iteration does not count."""
        return max((node.variance for node in self.nodes_in(value)), default=Variance.INVARIANT)

    def exact(self, node: Node) -> Form | Choice:
        """Returns a form that does not wrap around, if need be by assuming so."""

        def settled(form: Form) -> Form | None:
            if not form.wraps:
                return form
            if ITERATION not in form.poly.symbols() or self.variance(form.poly) is not Variance.INVARIANT:
                return None
            return Form(form.poly, None, (*form.assumptions, NoWrap(form.poly, form.wraps)))

        return _mapped(self.of(node), settled) or Form(poly(node.symbol))

    def _congruent(self, node: Node, bits: int) -> Form | Choice:
        """Returns a form that is right in this many low bits."""
        is_enough = all(not one.wraps or one.wraps.bits >= bits for one in leaves(self.of(node)))
        return self.of(node) if is_enough else self.exact(node)

    def binary(self, op: str, left: Node, right: Node) -> Node:
        node, kind = self.graph.integer(op, left, right), left.type
        assert isinstance(kind, Int)
        if node.number is not None or node in self._known:
            return node
        if op == "<<" and right.number is not None and 0 <= right.number < kind.bits - 1:
            # gcc and clang define a shift into the sign bit, so it may wrap around.
            factor = self.graph.constant(1 << right.number, kind)
            return self.noted(node, self._combined("*", left, factor, may_wrap=True))
        if op not in ("+", "-", "*") or node is left:
            return node
        return self.noted(node, self._combined(op, left, right, may_wrap=not kind.signed or self._signed_wraps))

    def _combined(self, op: str, left: Node, right: Node, *, may_wrap: bool) -> Form | Choice | None:
        kind = left.type
        assert isinstance(kind, Int)

        def operand(node: Node) -> Form | Choice:
            if node.number is not None:
                return Form(poly(wrapped(node.number, INT if kind.bits == 32 else INDEX)))
            # Multiplying out an invariant factor would only make the polynomial longer.
            is_factor = op == "*" and node.variance is Variance.INVARIANT and left.number is right.number is None
            return Form(poly(node.symbol)) if is_factor else self._congruent(node, kind.bits)

        def combined(one: Form, other: Form) -> Form | None:
            value = one.poly * other.poly if op == "*" else one.poly + other.poly * (1 if op == "+" else -1)
            if op == "*" and not (one.poly.is_constant or other.poly.is_constant):
                moving = [ITERATION in side.poly.symbols() for side in (one, other)]
                is_fixed = left.variance is right.variance is Variance.INVARIANT
                if all(moving) or is_fixed or self.variance(value) is not Variance.INVARIANT:
                    return None
            if kind.bits < 64 and not self._suits_a_gather(value):
                return None
            wraps = kind if kind.bits < 64 and (may_wrap or one.wraps or other.wraps) else None
            return Form(value, wraps, tuple(dict.fromkeys(one.assumptions + other.assumptions)))

        return _mapped(operand(left), lambda one: _mapped(operand(right), lambda other: combined(one, other)))

    def _suits_a_gather(self, value: Poly) -> bool:
        """Returns whether at most one term varies. Otherwise the 32-bit sum is the better index."""
        varying = [node for node in self.nodes_in(value) if node.variance is Variance.VARYING]
        if not varying or all(node.op == "carried" for node in varying):
            return True
        return len(varying) == 1 and value.slope(varying[0].symbol) == poly(1) and ITERATION not in value.symbols()

    def converted(self, value: Node, kind: Int, register: Int) -> Node:
        """Converts an integer to a type that is held in a `register`."""
        graph, source = self.graph, value.type
        if kind.bits < 32 and value.number is not None:
            return graph.constant(wrapped(value.number, kind), INT)
        node = graph.resized(value, register)
        node = graph.make("wrap", INT, node, detail=kind) if kind.bits < 32 else node
        if node is value or source.bits < 32 or node.number is not None or node in self._known:
            return node
        if kind.bits == 64:
            return self.noted(node, self.exact(value))
        return self.noted(node, _mapped(self._congruent(value, kind.bits), lambda one: replace(one, wraps=kind)))

    def select(self, condition: Node, then: Node, otherwise: Node) -> Node:
        node = self.graph.select(condition, then, otherwise)
        if node in (then, otherwise) or node.op != "select" or not isinstance(node.type, Int):
            return node
        one, other = self.of(then), self.of(otherwise)
        parts = [*leaves(one), *leaves(other)]
        varying = (n for part in parts for n in self.nodes_in(part.poly) if n.variance is Variance.VARYING)
        if node.variance is not Variance.VARYING or any(n.op != "carried" for n in varying):
            return node
        if condition.variance is not Variance.VARYING and isinstance(one, Form) and isinstance(other, Form):
            gap = one.poly - other.poly
            is_parallel = ITERATION not in gap.symbols() and self.variance(gap) is not Variance.VARYING
            if is_parallel and one.wraps == other.wraps and not self._has_base(gap):
                shift = self.graph.select(condition, self.materialized(gap), self.graph.constant(0, WORD))
                assumptions = tuple(dict.fromkeys(one.assumptions + other.assumptions))
                return self.noted(node, Form(other.poly + shift.symbol, one.wraps, assumptions))
        return self.noted(node, _pruned(Choice(condition, one, other), {}))

    def _has_base(self, value: Poly) -> bool:
        return any(node in self.graph.pointers for node in self.nodes_in(value))

    def materialized(self, value: Poly) -> Node:
        """Returns a `WORD` that holds the value of a polynomial."""
        key = (value, self.graph.here)
        if (node := self._materialized.get(key)) is None:
            node = self._materialized[key] = self._computed(value)
        return node

    def _computed(self, value: Poly) -> Node:
        graph = self.graph

        def factor(atom: object) -> Node:
            assert isinstance(atom, Symbol)
            if atom is ITERATION:
                start, step = graph.constant(0, WORD), graph.constant(1, WORD)
                return graph.placed(Node("induction", WORD, (start, step), region=graph.here))
            return graph.resized(graph.relisted(graph.by_symbol[atom]), WORD)

        terms = (
            reduce(lambda a, b: graph.integer("*", a, b), [*map(factor, monomial), graph.constant(scale, WORD)])
            for monomial, scale in value.ordered_terms()
        )
        return reduce(lambda a, b: graph.integer("+", a, b), list(terms) or [graph.constant(0, WORD)])
