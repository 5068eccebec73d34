"""The original nest is costed with the loops vectorized that the native compiler really vectorizes."""

import pytest

from pace.ir.nest import NativeLoop
from pace.pao.cost.baseline import native_schedule
from pace.pao.model.polyhedral import Model
from pace.support.records import replace
from tests.optimizing import model_of, unit_for


@pytest.mark.parametrize(
    ("compiler", "bound", "reported", "vectorized"),
    [("clang", "m", "ij", "j"), ("gcc", "m", "ij", "j"), ("clang", "m", "i", ""), ("clang", "3", "i", "i")],
)
def test_a_report_on_an_outer_loop_counts_only_if_it_can_be_true(compiler, bound, reported, vectorized):
    model = model_of(f"for (int i = 0; i < n; i++) for (int j = 0; j < {bound}; j++) a[j][i] += b[j][i];")
    reports = {one: NativeLoop(True) for one in model.statements[0].counters if one.name in reported}
    native = native_schedule(Model(replace(model.nest, native_loops=reports)), unit_for(compiler=compiler))
    assert "".join(counter.name for counter in native.lanes) == vectorized
