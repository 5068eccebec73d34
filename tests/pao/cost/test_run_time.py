"""The predicted time of a version counts what its code really runs at the given sizes."""

import pytest

from pace.pao.cost.extents import Extents
from pace.pao.search.variants import Variant
from pace.pao.versions import scheduled
from pace.plan.parse import parse_directives
from tests.optimizing import SCALE, TRIANGLE, model_of, unit_for


def terms(nest, directives, *shape):
    model = model_of(nest)
    version = scheduled(model, "default", Variant(unit_for("avx512"), parse_directives(directives, "test")))
    return version.predictor.terms(model.at(Extents(model).sizes_at(shape)), None)


def test_each_row_enters_the_inner_loop_once():
    assert terms(SCALE, "", 7, 30).entries == 1 + 7
    assert terms(SCALE, "interchange S1: j, i", 7, 30).entries == 1 + 30


def test_a_short_vector_loop_runs_only_its_remainder():
    short, whole = (terms(SCALE.replace("b[j][i]", "b[i][j]"), "vectorize S1: j", 10, side) for side in (3, 8))
    assert (short.masked_stores, whole.masked_stores) == (10, 0)


def test_a_triangle_takes_half_the_time_of_its_square():
    square = terms(TRIANGLE.replace("j <= i", "j < n"), "", 600).cycles
    assert terms(TRIANGLE, "", 600).cycles == pytest.approx(square / 2, rel=0.1)


def test_a_shape_is_in_extents_and_not_in_parameters():
    extents = Extents(model_of("for (int i = 1; i < n - 1; i++) for (int j = 0; j <= 2 * m; j++) a[i][j] += 1;"))
    assert [axis.name for axis in extents.axes] == ["i", "j"]
    assert {symbol.name: size for symbol, size in extents.sizes_at((5, 9)).items()} == {"n": 7, "m": 4}


def test_a_loop_of_limited_length_does_not_stand_for_the_size_that_limits_it():
    nest = """for (int colour = 0; colour < 2; colour++) for (int i = 1; i < n - 1; i++)
        for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2) x[i * n + j] += x[i * n + j - 1] + x[i * n + j - n];"""
    (axis,) = Extents(model_of(nest)).axes
    assert axis.name == "i" and axis.estimate > 100


def test_only_the_ends_of_a_long_loop_store_partial_vectors():
    nest = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) if (x[j] < y[i * m + j]) y[i * m + j] = 0;"
    assert 10 <= terms(nest, "vectorize S1: j", 10, 1003).masked_stores <= 30


def test_each_row_of_a_register_tile_stores_its_own_partial_vector():
    nest = SCALE.replace("b[j][i]", "b[i][j]")
    assert terms(nest, "unroll S1: i=4\nvectorize S1: j", 400, 3).masked_stores == 400
