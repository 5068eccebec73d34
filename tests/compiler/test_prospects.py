"""A nest's shape tells whether a search is worthwhile."""

import pytest

from pace.compiler.prospects import is_native_stream, prospect_of
from pace.ir.nest import NativeLoop
from pace.scop.tree import loops
from pace.support.records import replace
from tests.optimizing import PRODUCT, SWEEPS, TRIANGLE, WAVE, candidates, function, unit_for

GRID = "for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) "


def nest_of(text):
    return candidates(function(text))[0].nest


@pytest.mark.parametrize(
    ("text", "expected"),
    [(PRODUCT, True), (SWEEPS, True), (TRIANGLE, True), (WAVE, False), (GRID + "a[i][j] = 0;", False)],
)
def test_reuse(text, expected):
    assert prospect_of(nest_of(text)).has_reuse == expected


@pytest.mark.parametrize(
    ("body", "report", "expected"),
    [
        ("a[i][j] += 2 * b[i][j];", NativeLoop(True, vector_bytes=32), True),
        ("a[i][j] += 2 * b[i][j];", NativeLoop(True, lanes=4), True),
        ("a[i][j] = 0;", NativeLoop(library_call=True), True),
        ("a[i][j] += 2 * b[i][j];", NativeLoop(True, vector_bytes=16), False),
        ("a[i][j] += 2 * b[i][j];", NativeLoop(), False),
        ("a[i][j] = b[j][i];", NativeLoop(True, vector_bytes=32), False),
        ("a[i][j] = b[i][j] + b[i - 1][j];", NativeLoop(True, vector_bytes=32), False),
        ("{ double t[2] = {b[i][j], 1}; a[i][j] = t[n & 1]; }", NativeLoop(True, vector_bytes=32), False),
        ("a[i][j] *= x[j];", NativeLoop(True, vector_bytes=32), False),
        ("x[i] += a[i][j];", NativeLoop(True, vector_bytes=32), False),
        ("if (b[i][j] > 0) a[i][j] = 1;", NativeLoop(True, vector_bytes=32), False),
    ],
)
def test_a_native_stream(body, report, expected):
    nest = nest_of(GRID + body)
    nest = replace(nest, native_loops={list(loops(nest.body))[-1].counter: report})
    assert is_native_stream(nest, unit_for()) == expected
