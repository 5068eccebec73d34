"""This pass removes loads of what a block has loaded or stored, also in a loop's next iteration, and dead stores.

    for j: a[j] = a[j - 1] * x      =>      last = a[lower - 1]; for j: last = last * x; a[j] = last

A strided vector that is one lane away from a known one is made by shifting that.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from pace.ir import libm
from pace.ir.expr import (
    Array,
    Assign,
    Call,
    Const,
    Expr,
    IfThen,
    Instruction,
    Primitive,
    Slice,
    Var,
    assignments,
    certain,
    substitute,
    symbols,
    walk,
)
from pace.ir.loops import Block, Branch, Code, For, Node, map_bodies
from pace.ir.poly import Atom, Poly, poly
from pace.ir.types import INDEX, Symbol
from pace.support.records import replace
from pace.tao.memory import (
    Reference,
    assigned,
    element_of,
    is_contiguous,
    lane_element,
    loaded,
    may_overlap,
    references_among,
    stored,
    surely_evaluated,
)
from pace.tao.scalar.replacement import replaced, runs_at_all

_NOTHING: frozenset[Symbol] = frozenset()


def forward(code: Code, stable: frozenset[Array] = frozenset()) -> Code:
    """Runs the pass. Reads through the `stable` views are known to see no store in the code."""
    result: list[Node] = []
    for node in code:
        if isinstance(node, Block):
            result.append(_Forwarder(stable, {}, loaded(node.instructions)).rewrite(node.instructions))
        elif not isinstance(node, For):
            result.append(map_bodies(node, lambda block: forward(block, stable)))
        elif len(node.body) == 1 and isinstance(node.body[0], Block) and not node.parallel:
            result.append(_carry(node, node.body[0].instructions))
        else:
            result.append(replace(node, body=forward(node.body, node.stable)))
    return tuple(result)


def _is_strided(reference: Expr) -> bool:
    return isinstance(reference, Slice) and not is_contiguous(reference)


def _carry(loop: For, body: tuple[Instruction, ...]) -> Node:
    """Keeps in variables the values that the next iteration would load, as predictive commoning does.

    A strided vector is carried from a load or a store. Other loads are carried only from a store, which
    they would wait for.
    """
    loads, stores, variables = loaded(body), set(stored(body)), assigned(body)
    ahead: dict[Atom, Poly] = {loop.counter: poly(loop.counter) + loop.step}
    written = {element_of(store).array for store in stores}
    coming: dict[Reference, Expr] = {}
    for load in loads:
        mentioned, is_strided = symbols(load), _is_strided(load)
        if isinstance(load, Slice) and load.count in variables:
            continue  # The next iteration has another number of lanes.
        if (
            (is_strided or element_of(load).array in written)
            and loop.counter in mentioned
            and variables.isdisjoint(mentioned)
        ):
            following = substitute(load, ahead)
            if following in stores or (is_strided and following in loads):
                coming[load] = following
    first = _Forwarder(loop.stable, {}, [*loads, *coming.values()])
    plain = replace(loop, body=(first.rewrite(body),))
    sure = set(surely_evaluated(body)) if coming else ()
    carried = {load: _variable(load) for load, following in coming.items() if following in first.known and load in sure}
    if not carried:
        return plain
    # The iteration works on copies, so that the values may be handed on in any order.
    held = {load: _variable(load) for load in carried}
    taken = tuple(Assign(held[load], variable) for load, variable in carried.items())
    second = _Forwarder(loop.stable, dict(held.items()), first.wanted)
    inner = second.rewrite(body).instructions
    if any(coming[load] not in second.known for load in carried):
        return plain
    passed_on = tuple(Assign(variable, second.known[coming[load]]) for load, variable in carried.items())
    start: dict[Atom, Poly] = {} if loop.is_remainder else {loop.counter: loop.lower}
    before = Block(tuple(Assign(variable, substitute(load, start)) for load, variable in carried.items()))
    return Branch(runs_at_all(loop), (before, replace(loop, body=(Block(taken + inner + passed_on),))))


def _variable(reference: Reference) -> Var:
    return Var(Symbol(element_of(reference).array.name, reference.type))


class _Forwarder:
    """A forwarder rewrites one block while it tracks the references whose values are available."""

    def __init__(self, stable: frozenset[Array], known: dict[Expr, Expr], wanted: Iterable[Expr]) -> None:
        """The values that are stored to the `wanted` references are kept in variables."""
        self.stable, self.wanted = stable, set(wanted)
        #: This maps each reference to a constant, or to a variable with one assignment, that holds its value.
        self.known = dict(known)
        self.output: list[Instruction] = []

    def rewrite(self, block: tuple[Instruction, ...]) -> Block:
        return Block(_drop_dead_stores(self.block(block), self.stable))

    def block(self, block: Iterable[Instruction]) -> tuple[Instruction, ...]:
        for instruction in block:
            if isinstance(instruction, IfThen):
                condition = self.fetch(instruction.condition)
                branches = (instruction.then, instruction.otherwise)
                then, otherwise = (_Forwarder(self.stable, self.known, self.wanted).block(b) for b in branches)
                self.output.append(IfThen(condition, then, otherwise))
                for inner in assignments([instruction]):
                    self.forget(inner.target)
                continue
            target, value = instruction.target, self.fetch(instruction.value)
            self.forget(target)
            if isinstance(target, Reference) and (target in self.wanted or _is_strided(target)):
                self.known[target] = value = value if isinstance(value, Const) else self.hold(target, value)
            self.output.append(Assign(target, value))
        return tuple(self.output)

    def hold(self, reference: Reference, value: Expr) -> Var:
        self.output.append(Assign(variable := _variable(reference), value))
        return variable

    def fetch(self, expr: Expr) -> Expr:
        found = references_among(certain(expr))
        for reference in found:
            if reference not in self.known:
                self.known[reference] = self.hold(reference, self.shifted(reference) or reference)
        return replaced(expr, self.known) if found else expr

    def shifted(self, vector: Reference) -> Expr | None:
        """Returns a shuffle that makes the strided vector from an available one that is one lane away, or None."""
        if not isinstance(vector, Slice) or vector.count or is_contiguous(vector):
            return None
        lanes = vector.type.lanes

        def moved(by: int) -> Expr | None:
            return self.known.get(replace(vector, first=lane_element(vector, by)))

        for by, edge in ((1, 0), (-1, lanes - 1)):
            if near := moved(by):
                far = moved(by - by * lanes) or Primitive(
                    "splat", (self.fetch(lane_element(vector, edge)),), vector.type
                )
                low, high, first = (far, near, lanes - 1) if by > 0 else (near, far, 1)
                return Primitive("shuffle", (low, high), vector.type, tuple(range(first, first + lanes)))
        return None

    def forget(self, target: Expr) -> None:
        """Drops the available values that an assignment to the target may change."""
        stale: Collection[Expr] = ()
        if isinstance(target, Reference):
            references = references_among(self.known)
            stale = [reference for reference in references if may_overlap(reference, target, self.stable, _NOTHING)]
        elif isinstance(target, Var) and target.type == INDEX:
            stale = [reference for reference in self.known if target.symbol in symbols(reference)]
        for reference in stale:
            del self.known[reference]


def _may_set_errno(expr: Expr) -> bool:
    return any(isinstance(node, Call) and libm.errors(node.name) for node in walk(expr))


def _drop_dead_stores(block: tuple[Instruction, ...], stable: frozenset[Array]) -> tuple[Instruction, ...]:
    stores = references_among([one.target for one in assignments(block)])
    if len(set(stores)) == len(stores):
        return block
    variables = assigned(block)
    overwritten: set[Reference] = set()
    kept: list[Instruction] = []
    for instruction in reversed(block):
        if isinstance(instruction, Assign) and isinstance(instruction.target, Reference):
            if instruction.target in overwritten and not _may_set_errno(instruction.value):
                continue
            if variables.isdisjoint(symbols(instruction.target)):
                overwritten.add(instruction.target)
        for read in loaded([instruction]):
            overwritten = {store for store in overwritten if not may_overlap(read, store, stable, _NOTHING)}
        kept.append(instruction)
    return tuple(reversed(kept))
