"""The TAO's answers move as a register tile's arithmetic says they must."""

import pytest

from pace.ir.loops import Block, For
from pace.ir.poly import poly
from pace.ir.types import Symbol
from pace.tao.query import query
from tests.optimizing import PRODUCT, SCALE, model_of, unit_for

TRIPS = 960


def ask(nest, unit=None, **marks):
    """Each loop's mark is its unroll factor and its lanes."""
    (statement,) = model_of(nest).statements
    code = (Block(statement.body),)
    for counter in reversed(statement.counters):
        unroll, lanes = marks.get(counter.name, (1, 1))
        code = (For(counter, poly(0), poly(Symbol("bound")), code, unroll=unroll, lanes=lanes),)
    return query(code, dict.fromkeys(statement.counters, TRIPS), unit or unit_for())


def tile(rows, vectors, unit=None):
    return ask(PRODUCT, unit, i=(rows, 1), j=(vectors, 4))


@pytest.mark.parametrize(("rows", "vectors"), [(1, 1), (2, 1), (2, 3), (4, 2)])
def test_arithmetic_grows_with_the_tiles_area_and_loads_with_its_sides(rows, vectors):
    body = tile(rows, vectors).body
    assert body.operations["add"] == body.operations["multiply"] == rows * vectors
    assert rows + vectors <= body.operations["load"] <= rows + 2 * vectors
    assert not body.operations.get("store") and not body.spills
    assert rows * vectors < body.registers <= rows * vectors + rows + vectors + 1


def test_more_independent_sums_hide_the_latency_of_an_addition():
    alone = tile(1, 1)
    assert alone.body.recurrence == unit_for().machine.add.latency_cycles > alone.body.throughput
    assert ask(PRODUCT).cycles / 2 > alone.cycles > tile(2, 1).cycles > tile(4, 2).cycles


def test_unrolling_the_sum_itself_only_lengthens_its_chain():
    assert ask(PRODUCT, k=(4, 1)).body.recurrence == 4 * ask(PRODUCT).body.recurrence


def test_spills_begin_past_the_register_count():
    narrow, wide = unit_for("avx2"), unit_for("avx512")
    bodies = [tile(rows, 2, narrow).body for rows in range(1, 11)]
    assert [body.spills for body in bodies] == [max(0, body.registers - narrow.registers) for body in bodies]
    assert not bodies[3].spills and bodies[-1].spills and bodies[-1].operations["store"]
    assert not tile(10, 2, wide).body.spills
    assert tile(10, 2, narrow).cycles > tile(10, 2, wide).cycles


def test_multiply_and_add_fuse_only_where_the_flags_allow():
    assert not tile(2, 2).body.operations.get("fused")
    operations = tile(2, 2, unit_for(contracts=True)).body.operations
    assert operations["fused"] == 4 and not operations.get("add") and not operations.get("multiply")


def test_lanes_that_are_not_neighbours_in_memory_cost_shuffles():
    along, across = (ask(nest, j=(1, 4)) for nest in (SCALE.replace("b[j][i]", "b[i][j]"), SCALE))
    assert along.body.vector_overhead == 0 < across.body.vector_overhead
    assert along.cycles < across.cycles
