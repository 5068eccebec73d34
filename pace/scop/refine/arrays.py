"""This pass turns the byte offsets of symbolic execution into strided arrays, and invariant loads into inputs."""

from collections.abc import Mapping

from pace.ir.expr import Array, Element, Expr, Var, writes
from pace.ir.nest import Assumption, Statement, statements
from pace.ir.poly import TRUE, Poly, any_of, at_most, floor, poly
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import Int, Symbol
from pace.scop.refine.delinearize import Delinearizer
from pace.scop.symbolic.inputs import Site
from pace.scop.symbolic.state import State
from pace.scop.symbolic.values import in_units
from pace.scop.tree import Nodes, always_evaluated, elements, rewrite
from pace.support.records import replace

Accesses = dict[Array, dict[Element, Statement]]


def _accesses(state: State, nodes: Nodes) -> Accesses:
    """Returns each element of the user's memory, with the first statement that accesses it."""
    found: Accesses = {}
    for statement in statements(nodes):
        for element in elements(statement):
            if element.array in state.sizes:
                found.setdefault(element.array, {}).setdefault(element, statement)
    return found


def written(nodes: Nodes) -> set[Array]:
    return {element.array for statement in statements(nodes) for element in writes(statement.body)}


def overwritten_inputs(state: State, nodes: Nodes) -> set[Symbol]:
    """Returns the loaded parameters and index arrays that the nest visibly stores to. The guard finds the rest."""
    found: set[Symbol] = set()
    for statement in statements(nodes):
        for store in writes(statement.body):
            base, (*rows, offset) = store.array.base, store.subscripts
            if rows or base is None or not isinstance(store.type, Int):
                continue
            if (base, store.type) in state.index_ranges:
                found.add(base)
            for symbol, source in state.inputs.sources.items():
                kind = source.value.type
                if source.slot and source.slot[0] is base and symbol in state.committed and isinstance(kind, Int):
                    start = source.slot[1]
                    apart = any_of(
                        at_most(offset + store.type.bits // 8, start), at_most(start + kind.bits // 8, offset)
                    )
                    if store.type.bits in (8, kind.bits) and not state.ranges.proves(apart, statement.domain):
                        found.add(symbol)
    return found


def hoist_invariants(state: State, nodes: Nodes) -> Nodes:
    """Turns a load such as `p->alpha` into a scalar input, if the nest is sure to read it in every iteration."""
    accesses, changed = _accesses(state, nodes), written(nodes)
    still = {one for one, found in accesses.items() if all(state.ranges.is_invariant(e.subscripts[-1]) for e in found)}
    # The guard could not tell an input from the written members of the structs around it.
    swept = {array.base for array in changed - still}
    constant = {array for array in still - changed if len(array.strides) == 1 and array.base not in swept}
    inputs: dict[Expr, Expr] = {}
    for statement, node in always_evaluated(nodes) if constant else ():
        if isinstance(node, Element) and node.array in constant and node not in inputs:
            inputs[node] = state.inputs.hoisted(node.array.name, node, Site(statement.counters, statement.domain))
    return rewrite(nodes, lambda node: inputs.get(node, node)) if inputs else nodes


def _rejoined(state: State, element: Element, used: Accesses) -> Element:
    """Returns `a[0][j]` to the table of rows that `a[i][j]` uses, although its own row pointer is invariant."""
    base, subscripts = element.array.base, element.subscripts
    while base in state.inputs.sources and (slot := state.inputs.sources[base].slot):
        if (row := in_units(slot[1], state.context.target.pointer_bits // 8)) is None:
            break
        base, subscripts = slot[0], (state.inputs.affine(row), *subscripts)
        if (array := state.raw.get((base, len(subscripts) - 1, element.type))) in used and array:
            state.sizes[array] |= state.sizes[element.array]
            return Element(array, subscripts)
    return element


def shape(state: State, nodes: Nodes, estimates: Mapping[Symbol, int]) -> Nodes:
    """Delinearizes every array of the user's, so that its subscripts count elements."""
    used = _accesses(state, nodes)
    if any(len(array.strides) > 1 for array in used):
        nodes = rewrite(nodes, lambda n: _rejoined(state, n, used) if isinstance(n, Element) and n.array in used else n)
        used = _accesses(state, nodes)
    changed = written(nodes)
    replacement: dict[Expr, Expr] = {}
    for array, found in used.items():
        relatives = {
            one: used[one] for one in used if one.base is array.base and len(one.strides) == len(array.strides)
        }
        family = _family(state, relatives) if len(relatives) > 1 and not changed.isdisjoint(relatives) else None
        replacement.update(zip(found, _shaped(state, array, found, family, estimates), strict=True))
    return rewrite(nodes, lambda node: node if isinstance(node, Var) else replacement.get(node, node))


def _family(state: State, relatives: Accesses) -> Symbol:
    """Shows that elements of different types lie in different bytes of each struct."""
    periods = sorted({0, *(size for array in relatives for size in state.sizes[array])})
    first = next(iter(relatives))
    if len(first.strides) == 1 and first.base and any(_interleave(state, relatives, one) for one in periods):
        return first.base
    statement = next(iter(relatives[first].values()))
    raise Declined(Why.MIXED_ELEMENT_TYPES(first.name), statement.location)


def _interleave(state: State, relatives: Accesses, period: int) -> bool:
    spans: list[tuple[int, int, Array]] = []
    for array, found in relatives.items():
        for element in found:
            terms = element.subscripts[0].terms.items()
            low, high = state.ranges.interval(Poly({m: f for m, f in terms if not period or not m or f % period}))
            turns = low // period * period if period else 0
            spans.append((low - turns, high - turns + element.type.bits // 8, array))
    if period and any(end > period for _, end, _ in spans):
        return False
    return all(a[2] is b[2] or a[1] <= b[0] or b[1] <= a[0] for a in spans for b in spans)


def _shaped(
    state: State, array: Array, found: dict[Element, Statement], family: Symbol | None, estimates: Mapping[Symbol, int]
) -> list[Element]:
    inputs, size, base = state.inputs, array.element.bits // 8, array.base
    assert base is not None
    offsets = [element.subscripts[-1] for element in found]
    common = poly(0)
    if len(array.strides) == 1:
        # What all accesses share and no subscript could hold moves into the base.
        shared = ((m, f) for m, f in offsets[0].terms.items() if all(one.terms.get(m) == f for one in offsets))
        odd = {m: f for m, f in shared if m and (len(m) > 1 or f % size) and state.ranges.is_invariant(Poly({m: f}))}
        common = Poly(odd) + offsets[0].constant % size
    counted: list[tuple[Poly, Statement]] = []
    for offset, statement in zip(offsets, found.values(), strict=True):
        if (whole := in_units(offset - common, size) or _in_pitches(state, offset - common, size)) is None:
            raise Declined(Why.FRACTIONAL_STRIDE(array.name), statement.location)
        counted.append((whole, statement))
    declared = [one // size for one in state.sizes[array] if one % size == 0 and one > size]
    strides, subscripts = Delinearizer(state.ranges, inputs.complete(estimates, 0)).split(counted, declared)
    shaped = state.shaped[array] = replace(
        array,
        name=state.array_name(array.name),
        base=inputs.moved(base.name, base, common),
        strides=(*array.strides[:-1], *strides),
        family=family,
    )
    return [
        Element(shaped, (*element.subscripts[:-1], *map(inputs.affine, parts)))
        for element, parts in zip(found, subscripts, strict=True)
    ]


def _in_pitches(state: State, offset: Poly, size: int) -> Poly | None:
    """Converts an offset to elements, and assumes that a stride in bytes is a whole number of them."""
    for monomial, factor in list(offset.terms.items()):
        pitches = [atom for atom in monomial if atom in state.ranges.limits]
        if factor % size and pitches and monomial in offset.terms:
            rounded = floor(pitches[0], size)
            state.commit([Assumption((), TRUE, rounded * size - pitches[0])])
            offset = offset.substitute({pitches[0]: state.inputs.single(rounded) * size})
    return in_units(offset, size)
