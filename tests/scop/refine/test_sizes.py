"""The size estimates follow from how the parameters are used."""

import pytest

from tests.scop.extracting import nest_of


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (int t = 0; t < p; t++) for (int j = 1; j < n; j++) a[j] += a[j - 1];", {"p": 100, "n": 1_000_000}),
        ("for (int i = 0; i < p; i++) for (int j = 0; j < n; j++) a[i] += b[j];", {"p": 100_000, "n": 100_000}),
        ("for (int i = 0; i < n; i++) for (int k = 0; k < p; k++) a[i] += b[i + k];", {"p": 5, "n": 100_000}),
        (
            "for (int t = 0; t < p; t++) for (int j = 1; j < n; j++) a[j] += a[j - 1] * b[t];",
            {"p": 100, "n": 1_000_000},
        ),
    ],
)
def test_size_estimates(body, expected):
    assert {symbol.name: value for symbol, value in nest_of(body).size_estimates.items()} == expected
