"""The baseline is what the native compiler would make of the original nest. A schedule's gain is measured on it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from pace.ir import libm
from pace.ir.expr import Binary, Call, evaluated, reads, writes
from pace.ir.types import Int
from pace.pao.cost.estimate import Estimate, Estimator, lanes_of
from pace.pao.model.legality import find_violation
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf, Loop, Path, Tree, counters, leaves, wrap
from pace.tao.isa import VectorUnit, native_name, vector_unit
from pace.tao.memory import stride_along


@lru_cache(maxsize=4)
def baseline_cost(model: Model, unit: VectorUnit) -> Estimate:
    """Estimates the source schedule as the native compiler would compile it.

    clang, and gcc at `-O3`, are taken to vectorize the innermost loops whose strides are short.
    """
    estimator = Estimator(model, vector_unit(native_name(unit.target), unit.target, unit.machine))
    scalar = estimator.estimate(model.source)
    if not unit.target.vectorizes:
        return scalar
    compute, costs = scalar.compute, unit.machine.costs

    def visit(tree: Tree, above: Path) -> None:
        nonlocal compute
        for loop in (node for node in tree if isinstance(node, Loop)):
            if not loop.is_innermost:
                visit(loop.body, (*above, loop))
            elif all(_has_short_strides(leaf, loop, costs.baseline_stride_elements) for leaf in leaves(loop.body)):
                compute -= _saving(model, estimator, loop, above)

    visit(model.source, ())
    return replace(scalar, compute=max(compute, scalar.compute / costs.baseline_greatest_gain))


def _saving(model: Model, estimator: Estimator, loop: Loop, above: Path) -> float:
    """Returns the compute cycles that the native compiler saves by vectorizing this innermost loop."""
    vectorized = replace(loop, vector=True)
    before = estimator.estimate(wrap(above, (loop,))).compute
    if not find_violation(model, wrap(above, (vectorized,)), counters(above)):
        return max(0, before - estimator.estimate(wrap(above, (vectorized,))).compute)
    if all(_may_be_reordered(leaf, loop, estimator.unit) for leaf in leaves(loop.body)):
        # One instruction sums a whole vector of bytes, or of their differences.
        lanes = (
            estimator.unit.bytes if all(map(_sums_bytes, leaves(loop.body))) else lanes_of(vectorized, estimator.unit)
        )
        return before * max(0, 1 - estimator.costs.baseline_reduction_ratio / lanes)
    return 0


def _has_short_strides(leaf: Leaf, loop: Loop, longest: int) -> bool:
    elements = [element for element in reads(leaf.body) + writes(leaf.body) if element.array.base]
    strides = (stride_along(element, loop.counter) for element in elements)
    calls = any(isinstance(node, Call) and libm.errors(node.name) for node in evaluated(leaf.body))
    return not calls and all(
        stride is not None and stride.is_constant and abs(stride.constant) <= longest for stride in strides
    )


def _sums_bytes(leaf: Leaf) -> bool:
    operands = (element for element in reads(leaf.body) if element not in writes(leaf.body))
    multiplies = any(isinstance(node, Binary) and node.op in ("*", "/") for node in evaluated(leaf.body))
    return not multiplies and all(element.type.bits == 8 for element in operands)


def _may_be_reordered(leaf: Leaf, loop: Loop, unit: VectorUnit) -> bool:
    """Returns whether the leaf is taken for a reduction along the loop, of integers or under `-ffast-math`.

    Any update of a place that the loop does not move counts, also one that is not associative.
    """
    stores = writes(leaf.body)
    fixed = all(loop.counter not in subscript.symbols() for store in stores for subscript in store.subscripts)
    return fixed and (unit.target.reassociates or all(isinstance(store.type, Int) for store in stores))
