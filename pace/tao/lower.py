"""The TAO's pipeline, from scheduled loops to code that only needs printing."""

from __future__ import annotations

from pace.ir.loops import Code, join_runs, map_blocks
from pace.tao.addresses import lower_addresses
from pace.tao.forwarding import forward
from pace.tao.invariants import hoist, unswitch
from pace.tao.jam import jam
from pace.tao.masks import flatten
from pace.tao.scalars import promote
from pace.tao.slices import expand_slices
from pace.tao.unit import VectorUnit
from pace.tao.widen import vectorize


def optimize(code: Code, unit: VectorUnit, *, edges: bool = True) -> Code:
    """All of the lowering that decides which operations run. Raises `Unvectorizable`."""
    code = jam(unswitch(code), unit, edges=edges)
    code = _joined(vectorize(code))
    code = forward(hoist(promote(code)))
    return expand_slices(flatten(code, unit), unit)


def lower(code: Code, unit: VectorUnit) -> Code:
    return lower_addresses(optimize(code, unit))


def _joined(code: Code) -> Code:
    return join_runs(map_blocks(node, _joined) for node in code)
