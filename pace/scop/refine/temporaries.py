"""This pass finds the cheapest storage for each private scalar: none, its final element, a local, or an array."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from pace.ir.effects import in_order
from pace.ir.expr import (
    COMPARISONS,
    Array,
    Assign,
    Binary,
    Cast,
    Element,
    Expr,
    IfThen,
    Instruction,
    Unary,
    Var,
    children,
    substitute,
    symbols,
    walk,
    writes,
)
from pace.ir.nest import NestLoop, Statement, statements
from pace.ir.poly import Atom, Cond, Poly, any_of, at_most, poly
from pace.ir.types import Float, Int, Symbol
from pace.scop.refine.webs import sets_errno, stored, uses
from pace.scop.symbolic.state import State
from pace.scop.tree import Node, Nodes, elements, implies, map_statements, mentioned, only_assignment, rewrite, roots
from pace.support.records import replace

Private = dict[Symbol, tuple[Symbol, ...]]
_MAX_MOVED_NODES = 60


def place_scalars(state: State, nodes: Nodes, private: Private) -> Nodes:
    """Removes private scalars by forward substitution, coalescing or merging statements, and expands the rest."""
    nodes = map_statements(nodes, lambda s: [replace(s, body=_copy_data_subscripts(state, s.body))])
    for symbol in [one for one in private if one in state.data_subscripts]:
        state.data_subscripts.discard(symbol)
    placement = _Placement(state, private)
    for step in (placement.forward, placement.in_place):
        for symbol in list(private):
            nodes = _in_loop_body(nodes, private[symbol], partial(step, symbol=symbol))
        nodes = placement.grouped(nodes, ())
    arrays: dict[Expr, Expr] = {}
    for symbol, counters in private.items():
        assert isinstance(symbol.type, Int | Float)
        arrays[Var(symbol)] = Element(Array(state.array_name(symbol.name), symbol.type), tuple(map(poly, counters)))
    return rewrite(nodes, lambda node: arrays.get(node, node))


def _copy_data_subscripts(state: State, instructions: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    """Gives each instruction a copy of its data-dependent subscripts. The originals become ordinary scalars."""
    made: list[Instruction] = []
    for instruction in instructions:
        own = [instruction.condition] if isinstance(instruction, IfThen) else [instruction.value, instruction.target]
        found = {one for expr in own for node in walk(expr) if isinstance(node, Element) for one in symbols(node)}
        copies: dict[Atom, Poly] = {}
        for subscript in in_order(found & state.data_subscripts):
            copy = Symbol(subscript.name)
            state.data_subscripts.add(copy)
            state.ranges.bound(copy, *state.ranges.bounds[subscript])
            made.append(Assign(Var(copy), Var(subscript)))
            copies[subscript] = poly(copy)
        own = [substitute(expr, copies) for expr in own] if copies else own
        if isinstance(instruction, IfThen):
            made.append(
                IfThen(
                    own[0],
                    _copy_data_subscripts(state, instruction.then),
                    _copy_data_subscripts(state, instruction.otherwise),
                )
            )
        else:
            assert isinstance(own[1], Var | Element)
            made.append(Assign(own[1], own[0]))
    return tuple(made)


def _in_loop_body(nodes: Nodes, counters: tuple[Symbol, ...], change: Callable[[Nodes], Nodes]) -> Nodes:
    """Changes the body of the loop that these counters lead to."""
    if not counters:
        return change(nodes)
    return tuple(
        replace(node, body=_in_loop_body(node.body, counters[1:], change))
        if isinstance(node, NestLoop) and node.counter is counters[0]
        else node
        for node in nodes
    )


class _Placement:
    """This class holds the rewrites that each save a private scalar from being expanded into an array."""

    def __init__(self, state: State, private: Private) -> None:
        self._state = state
        #: These scalars have no storage yet.
        self._private = private

    def _span(self, body: Nodes, symbol: Symbol) -> list[int]:
        return [at for at, node in enumerate(body) if symbol in uses(self._state, node)]

    def _differ(self, one: Element, other: Element, domain: Cond) -> bool:
        """Returns whether two elements are distinct. The guard separates arrays, and the elements of a written one."""
        if one.array is not other.array:
            return True
        gaps = (a - b for a, b in zip(one.subscripts, other.subscripts, strict=True))
        return any(self._state.ranges.proves(any_of(at_most(1, gap), at_most(gap, -1)), domain) for gap in gaps)

    def forward(self, body: Nodes, symbol: Symbol) -> Nodes:
        """Substitutes a scalar's only value into its readers.

        `t = a[i]; for j: c[j] += t * b[j]` becomes `for j: c[j] += a[i] * b[j]`.
        """
        places = self._span(body, symbol)
        if len(places) < 2 or not (store := only_assignment(body[places[0]])) or store.target != Var(symbol):
            return body
        value, later = store.value, body[places[0] + 1 : places[-1] + 1]
        readers = [one for one in statements(later) if symbol in uses(self._state, one)]
        if symbol in stored(later) or symbol in symbols(value) or sets_errno(self._state, value):
            return body
        if not all(implies(reader.domain, body[places[0]].domain) for reader in readers):
            return body
        if not _is_worth_moving(store, readers, len(self._private[symbol])) or self._may_change(value, later, symbol):
            return body
        del self._private[symbol]
        moved = rewrite(later, lambda node: value if node == store.target else node)
        return (*body[: places[0]], *moved, *body[places[-1] + 1 :])

    def _may_change(self, value: Expr, later: Nodes, symbol: Symbol) -> bool:
        """Returns whether the value's operands can be overwritten before the last read of the symbol."""
        if isinstance(last := later[-1], Statement):
            later = (*later[:-1], replace(last, body=_before_last_read(last.body, Var(symbol))))
        read = [node for node in walk(value) if isinstance(node, Element)]
        return not symbols(value).isdisjoint(stored(later)) or any(
            not self._differ(one, other, statement.domain)
            for statement in statements(later)
            for other in writes(statement.body)
            for one in read
        )

    def in_place(self, body: Nodes, symbol: Symbol) -> Nodes:
        """Coalesces a scalar with the element in which it ends up.

        `s = 0; for k: s += a[k]; c[i] = f(s)` becomes `c[i] = 0; for k: c[i] += a[k]; c[i] = f(c[i])`.
        """
        places = self._span(body, symbol)
        if not places or all(isinstance(body[at], Statement) for at in places):
            return body
        live_range, last = body[places[0] : places[-1] + 1], body[places[-1]]
        store, start = last.body[-1] if isinstance(last, Statement) else None, only_assignment(live_range[0])
        if not isinstance(store, Assign) or not isinstance(destination := store.target, Element):
            return body
        if (
            destination.type != symbol.type
            or destination.array.owned
            or not self._state.data_subscripts.isdisjoint(symbols(destination))
        ):
            return body
        for statement in statements(live_range):
            # The element may give the first value, and takes the last.
            seen = elements(statement)
            if statement is last:
                seen = elements(replace(statement, body=(*statement.body[:-1], Assign(Var(symbol), store.value))))
            elif statement is live_range[0] and start and start.target == Var(symbol):
                seen = []
            if not all(self._differ(destination, other, statement.domain) for other in seen):
                return body
            if symbol in stored((statement,)) and not implies(statement.domain, last.domain):
                return body

        def without_copy(statement: Statement) -> Iterator[Statement]:
            if instructions := tuple(
                instruction for instruction in statement.body if instruction != Assign(destination, destination)
            ):
                yield replace(statement, body=instructions)

        del self._private[symbol]
        renamed = rewrite(live_range, lambda node: destination if node == Var(symbol) else node)
        needed = map_statements(renamed, without_copy)
        return (*body[: places[0]], *needed, *body[places[-1] + 1 :])

    def grouped(self, body: Nodes, counters: tuple[Symbol, ...]) -> Nodes:
        """Merges the adjacent statements that a scalar links, and makes it a local of the result."""
        nodes: list[Node] = [
            replace(node, body=self.grouped(node.body, (*counters, node.counter)))
            if isinstance(node, NestLoop)
            else node
            for node in body
        ]
        for symbol in [one for one, loops in self._private.items() if loops == counters]:
            if not (places := self._span(tuple(nodes), symbol)):
                continue
            adjacent = [node for node in nodes[places[0] : places[-1] + 1] if isinstance(node, Statement)]
            if len(adjacent) == places[-1] + 1 - places[0] and all(
                one.domain == adjacent[0].domain for one in adjacent
            ):
                instructions = tuple(instruction for one in adjacent for instruction in one.body)
                nodes[places[0] : places[-1] + 1] = [replace(adjacent[0], body=instructions)]
                del self._private[symbol]
        return tuple(nodes)


def _before_last_read(instructions: tuple[Instruction, ...], variable: Var) -> tuple[Instruction, ...]:
    """Returns the instructions whose stores may come before a read of the variable."""
    for at, instruction in reversed(list(enumerate(instructions))):
        if any(variable in walk(root) for root in roots((instruction,))):
            if isinstance(instruction, Assign):
                return instructions[:at]
            sides = (_before_last_read(side, variable) for side in (instruction.then, instruction.otherwise))
            return (*instructions[:at], IfThen(instruction.condition, *sides))
    return ()


def _operations(expr: Expr) -> Iterator[Expr]:
    return (node for node in walk(expr) if children(node) and not isinstance(node, Cast))


def _is_product(expr: Expr) -> bool:
    while isinstance(expr, Unary | Cast):
        expr = expr.operand
    return isinstance(expr, Binary) and expr.op == "*" and isinstance(expr.type, Float)


def _is_worth_moving(store: Assign, readers: Iterable[Statement], depth: int) -> bool:
    readers, work = list(readers), list(_operations(store.value))
    parents = [node for node in mentioned(readers) if store.target in children(node)]
    reads = sum(node == store.target for node in mentioned(readers))
    scaling = len(parents) == reads and all(isinstance(node, Binary) and node.op == "*" for node in parents)
    if _is_product(store.value) and not scaling:
        # Beside an addition it could be contracted, and round differently.
        return False
    if reads == 1 and len(readers[0].counters) == depth:
        return len(work) <= _MAX_MOVED_NODES
    cheap = (*COMPARISONS, "!", "+", "-", "*")
    return (
        len(work) <= 1
        and all(isinstance(node, Unary | Binary) and node.op in cheap for node in work)
        and (not work or any(len(reader.counters) > depth for reader in readers))
    )
