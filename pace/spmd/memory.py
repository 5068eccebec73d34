"""This module turns the loads and stores of an iteration into nodes.

A *cell* is an address that is linear in the iteration, with invariant coefficients. Stores to a cell are held back in
the environment, like assignments to a variable, and one store at the end commits them. So nothing is written while a
group of iterations may still be given up. An *ordered* access is instead made where it stands, one lane after another.

The operands of an access are its origin and its stride in bytes, or else its origin and its index:

    address = origin + offset + stride * iteration          address = origin + offset + scale * index

A store has its value as a third operand. A `check` tests the address of the access after it; see `pace.spmd.overlap`.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from pace.ir.expr import AddressOf
from pace.ir.poly import Poly, poly
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import ArrayOf, Float, Int, Pointer, Record, Scalar, Symbol, Type
from pace.spmd.forms import ITERATION, Form, Forms, NoWrap, start_of, step_of
from pace.spmd.graph import CONDITION, WORD, Node, Variance, inner_loops
from pace.spmd.operations import Operations, register_type
from pace.support.records import Mutable, field

#: No target has smaller pages.
PAGE_BYTES = 4096
#: Bytes between two accesses that are this close lie on a page of theirs, so reading them cannot fault.
MOST_GAP_BYTES = 64
#: Strides and scales stay below this, so that the offset of every lane fits an `int`.
STRIDE_LIMIT = 1 << 26


class Cell(NamedTuple):
    """A cell is some bytes at an address that is linear in the iteration."""

    address: Poly
    bytes: int


class Dirty(NamedTuple):
    """Under this key the environment has the condition under which the iteration has stored to a cell."""

    cell: Cell


Key = Symbol | Cell | Dirty


class Access(NamedTuple):
    """This is the detail of a load, a store or a check."""

    type: Scalar
    address: Poly
    #: This is 0 unless the access has an index.
    scale: int = 0
    is_ordered: bool = False

    @property
    def offset(self) -> int:
        return self.address.constant

    @property
    def bytes(self) -> int:
        return self.type.bits // 8


class Path(Mutable):
    """A path is the state of the lanes that have taken the same branches."""

    predicate: Node
    values: dict[Key, Node]
    #: All of its lanes have accessed these cells.
    touched: frozenset[Cell] = frozenset()


class MemoryFacts(Mutable):
    """These facts come from earlier executions of the iteration."""

    #: Every iteration accesses these cells, on one path or another.
    certain: frozenset[Cell] = frozenset()
    #: These cells do not move, and are carried from iteration to iteration like variables.
    promoted: dict[Cell, Scalar] = field(default_factory=dict)
    #: An access is ordered if this has its address without the offset, or its base.
    ordered: set[Poly | Node] = field(default_factory=set)


class Memory:
    """This class makes the accesses of one execution of the iteration."""

    def __init__(self, operations: Operations, facts: MemoryFacts) -> None:
        self.operations, self.facts = operations, facts
        self.forms: Forms = operations.forms
        self.graph = operations.graph
        #: Each cell that is held back has the type of its first store.
        self.stored: dict[Cell, Scalar] = dict(facts.promoted)
        #: These give the time of each cell's last load from memory, and of its first store.
        self.last_load: dict[Cell, float] = {}
        self.first_store: dict[Cell, float] = {}
        self.assumptions: dict[NoWrap, None] = {}
        #: Each pair has an address that the source may not load, and one that it does. They must share a page.
        self.neighbours: list[tuple[Poly, Poly]] = []
        #: A load that is moved out of its branch is listed at this place.
        self.top = 0
        self.has_conditional_loads = False
        self._time = 0
        self._hoisted: list[Cell] = []
        self._has_scattered = False

    def base_of(self, address: Poly) -> Node | None:
        """Returns the invariant pointer from which an address is derived, if there is just one."""
        found = [node for node in self.forms.nodes_in(address) if node in self.graph.pointers]
        is_single = len(found) == 1 and found[0].variance is Variance.INVARIANT
        return found[0] if is_single and address.slope(found[0].symbol) == poly(1) else None

    def is_cell(self, address: Poly) -> bool:
        return self.forms.variance(address) is Variance.INVARIANT

    def is_local(self, address: Poly) -> bool:
        """Returns whether the address is in an object that the loop declares."""
        return any(node.op == "local" for node in self.forms.nodes_in(address))

    def _is_ordered(self, address: Poly) -> bool:
        return address.varying in self.facts.ordered or self.base_of(address) in self.facts.ordered

    def _cell(self, path: Path, form: Form, kind: Scalar) -> Cell | None:
        self.assumptions.update(dict.fromkeys(form.assumptions))
        cell, self._time = Cell(form.poly, kind.bits // 8), self._time + 1
        if self.is_local(form.poly):
            others = (one for one in self.stored if one != cell and one.address.varying == form.poly.varying)
            if len(form.poly.varying.terms) > 1 or any(overlaps(one, cell, 0) for one in others):
                (local, *_) = (node for node in self.forms.nodes_in(form.poly) if node.op == "local")
                raise Declined(Why.INDEXED_LOCAL(local.detail.name), self.graph.location)
        if not self.is_cell(form.poly) or self._is_ordered(form.poly):
            return None
        path.touched |= {cell}
        return cell

    def load(self, path: Path, form: Form, kind: Scalar) -> Node:
        graph, cell = self.graph, self._cell(path, form, kind)
        if cell is None:
            return self.access("load", form.poly, kind)
        held, dirty = path.values.get(cell), path.values.get(Dirty(cell))
        held = held and self.operations.reinterpreted(held, self.stored[cell], kind)
        if self.is_local(cell.address) or (dirty and dirty.number == 1):
            return held or graph.zero(register_type(kind))
        self.last_load[cell] = inf if inner_loops(Node("", kind, region=graph.here)) else self._time
        loaded = self._from_cell(cell, kind)
        return self.forms.select(dirty, held, loaded) if held and dirty else loaded

    def store(self, path: Path, form: Form, kind: Scalar, value: Node) -> None:
        cell = self._cell(path, form, kind)
        if cell is None:
            self._has_scattered |= not self.is_cell(form.poly)
            self.access("store", form.poly, kind, value)
            return
        self.first_store.setdefault(cell, self._time)
        path.values[cell] = self.operations.reinterpreted(value, kind, self.stored.setdefault(cell, kind))
        path.values[Dirty(cell)] = self.graph.constant(1, CONDITION)

    def commit(self, path: Path) -> None:
        """Makes the stores that have been held back."""
        graph = self.graph
        for cell, kind in self.stored.items():
            dirty = path.values.get(Dirty(cell))
            if dirty and dirty.number != 0 and cell not in self.facts.promoted and not self.is_local(cell.address):
                graph.here = graph.when(graph.root, dirty)
                self.access("store", cell.address, kind, path.values[cell])
                graph.here = graph.root

    def before_the_loop(self, cell: Cell, kind: Scalar) -> Node:
        """Loads a cell that does not move."""
        operands = (self.forms.materialized(cell.address.varying), self.graph.constant(0, WORD))
        self._hoisted.append(cell)
        return self.graph.invariant("load", register_type(kind), *operands, detail=Access(kind, cell.address))

    def _from_cell(self, cell: Cell, kind: Scalar) -> Node:
        graph = self.graph
        self.has_conditional_loads |= graph.here is not graph.root
        if ITERATION not in cell.address.symbols() and not self._has_scattered:
            # After a store to an unknown place, a pointer that was loaded early might be stale, and lead nowhere.
            is_safe = graph.is_certain or cell in self.facts.certain or self.is_named(cell) or cell in self._hoisted
            near = (one for one in self._hoisted if one.address.varying == cell.address.varying)
            if not is_safe and (sure := next(near, None)):
                self.neighbours += [(cell.address + end, sure.address) for end in (0, cell.bytes - 1)]
                is_safe = True
            if is_safe:
                return self.before_the_loop(cell, kind)
        if graph.here is graph.root or not self._is_always_readable(cell):
            return self.access("load", cell.address, kind)
        here, graph.here, count = graph.here, graph.root, len(graph.nodes)
        node, graph.here = self.access("load", cell.address, kind), here
        if graph.nodes[count:][-1:] == [node]:
            graph.nodes.insert(self.top, graph.nodes.pop())
        return node

    def _is_always_readable(self, cell: Cell) -> bool:
        """Returns whether every iteration accesses a cell, or bytes close to it on both sides."""
        start, end = cell.address.constant, cell.address.constant + cell.bytes
        near = [one for one in self.facts.certain if one.address.varying == cell.address.varying]
        has_below = any(0 <= start - one.address.constant <= MOST_GAP_BYTES for one in near)
        return has_below and any(0 <= one.address.constant + one.bytes - end <= MOST_GAP_BYTES for one in near)

    def is_named(self, cell: Cell) -> bool:
        """Returns whether the cell lies within a named object."""
        base = self.base_of(cell.address)
        if not base or not isinstance(base.detail, AddressOf) or cell.address.varying != poly(base.symbol):
            return False
        return 0 <= cell.address.constant <= (size_of(base.detail.symbol.type) or 0) - cell.bytes

    def access(self, op: str, address: Poly, kind: Scalar, *value: Node) -> Node:
        graph, forms, scale = self.graph, self.forms, 0
        # A narrow store drops the high bits itself.
        value = tuple(one.operands[0] if one.op == "wrap" and one.detail.bits >= kind.bits else one for one in value)
        if forms.variance(address) is Variance.VARYING:
            moving = {
                ITERATION,
                *(node.symbol for node in forms.nodes_in(address) if node.variance is Variance.VARYING),
            }
            varying = Poly({term: factor for term, factor in address.terms.items() if not moving.isdisjoint(term)})
            (term, scale), *others = varying.terms.items()
            if others or len(term) > 1 or not 0 < scale < STRIDE_LIMIT:
                second, scale = forms.materialized(varying), 1
            else:
                (second,) = forms.nodes_in(varying)
            operands = (forms.materialized((address - varying).varying), second, *value)
        else:
            operands = (forms.materialized(start_of(address).varying), forms.materialized(step_of(address)), *value)
        detail = Access(
            kind, address, scale, self._is_ordered(address) or (op == "store" and not self.is_cell(address))
        )
        is_uniform = op == "load" and not scale and not detail.is_ordered and ITERATION not in address.symbols()
        variance = Variance.UNIFORM if is_uniform else Variance.VARYING
        node = Node(op, register_type(kind), operands, detail, variance, graph.here, graph.here)
        return graph.add(node) if op == "store" or detail.is_ordered else graph.placed(node)


def overlaps(earlier: Cell, later: Cell, shift: int) -> bool:
    """Returns whether two cells with the same origin share a byte, if the later has moved on by `shift` bytes."""
    gap = later.address.constant + shift - earlier.address.constant
    return -later.bytes < gap < earlier.bytes


def size_of(kind: Type) -> int | None:
    """Returns the size of a type in bytes, or None if it is not a constant."""
    match kind:
        case Int(_, bits) | Float(_, bits):
            return bits // 8
        case Pointer():
            return WORD.bits // 8
        case Record(_, size):
            return size
        case ArrayOf(element, int(extent)) if each := size_of(element):
            return extent * each
    return None
