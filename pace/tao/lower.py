"""This module is the TAO's pipeline, which leads from scheduled loops to code that only needs printing."""

from __future__ import annotations

from functools import lru_cache

from pace.ir.loops import Code, For, Node, join_blocks, map_bodies
from pace.support.records import replace
from pace.tao.isa import VectorUnit
from pace.tao.scalar.addresses import lower_addresses
from pace.tao.scalar.forwarding import forward
from pace.tao.scalar.invariants import hoist, unswitch
from pace.tao.scalar.replacement import promote
from pace.tao.vectorize.exceptions import prevent_speculation
from pace.tao.vectorize.jam import jam
from pace.tao.vectorize.masks import if_convert
from pace.tao.vectorize.shuffles import legalize_shuffles
from pace.tao.vectorize.slices import expand_slices
from pace.tao.vectorize.widen import vectorize
from pace.tao.vectors import Unvectorizable


def optimize(code: Code, unit: VectorUnit, *, remainders: bool = True) -> Code:
    """Runs the passes that decide which operations run. Raises `Unvectorizable` if a vector loop cannot be widened.

    Without `remainders`, only full register tiles are made, which is enough to cost them.
    """
    code = jam(unswitch(code), unit, remainders=remainders)
    code = _joined(vectorize(code, unit))
    code = forward(hoist(promote(code)))
    return expand_slices(if_convert(code, unit), unit)


@lru_cache(maxsize=8)
def with_remainders(code: Code, unit: VectorUnit) -> Code:
    """Runs `optimize` on a version, once for both its cost and its text. A loop without vector form stays scalar."""
    try:
        return optimize(code, unit)
    except Unvectorizable:
        return optimize(_scalar_where_needed(code, unit), unit)


def lower(code: Code, unit: VectorUnit) -> Code:
    """Runs all passes."""
    optimized = prevent_speculation(legalize_shuffles(with_remainders(code, unit), unit), unit)
    return lower_addresses(optimized, unit.machine.line_bytes, unit.machine.costs)


def _scalar_where_needed(code: Code, unit: VectorUnit) -> Code:
    """Removes the vector marks from the register tiles that cannot be lowered.

    The PAO's queries see neither remainder loops nor statements that seldom run, so those may fail only now.
    """

    def scalar(block: Code) -> Code:
        return tuple(map_bodies(replace(n, lanes=1) if isinstance(n, For) else n, scalar) for n in block)

    def tried(node: Node) -> Node:
        if not isinstance(node, For) or node.unroll * node.lanes == 1:
            return map_bodies(node, lambda block: _scalar_where_needed(block, unit))
        try:
            optimize((node,), unit)
        except Unvectorizable:
            return scalar((node,))[0]
        return node

    return tuple(map(tried, code))


def _joined(code: Code) -> Code:
    return join_blocks(map_bodies(node, _joined) for node in code)
