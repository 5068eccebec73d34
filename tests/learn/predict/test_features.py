"""These tests check that features can be extracted at several sizes from one lowering."""

import pytest

from pace.learn.predict.features import FeatureExtractor
from pace.pao.cost.estimate import Estimator, KernelCache
from pace.pao.search.biases import search_directives
from pace.tao import query
from tests.optimizing import PRODUCT, ROW_SUMS, SWEEPS, TRIANGLE, model_of, unit_for


def features_at(nest, sizes, bias="auto"):
    model, unit = model_of(nest), unit_for()
    directives = search_directives(model, Estimator(model, unit), bias, False)
    models = [model.at(dict.fromkeys(model.parameters, size)) for size in sizes]
    return lambda kernel_cache: (FeatureExtractor(sized, unit, kernel_cache).features(directives) for sized in models)


@pytest.mark.parametrize("nest", [PRODUCT, ROW_SUMS, SWEEPS, TRIANGLE])
def test_shared_sketches_change_no_feature(nest):
    describe = features_at(nest, (4, 20, 70))
    alone = list(describe(None))
    assert list(describe(KernelCache())) == alone and alone[0]["cost.total"] < alone[-1]["cost.total"]


def test_a_schedule_is_lowered_once_for_all_sizes():
    features = features_at(PRODUCT, (60, 70), "packed")(KernelCache())
    assert next(features)["schedule.packs"]
    before = query._lowered_costs.cache_info().misses
    assert next(features) and query._lowered_costs.cache_info().misses == before
