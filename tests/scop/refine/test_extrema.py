"""A running maximum that is written with `if` is a reduction like one that is written with `?:`."""

import pytest

from tests.kernels import Case, Program
from tests.optimizing import refusal


def rows(update, kind="unsigned", source="u", target="v"):
    return f"""for (i = 0; i < n; i++) {{
        {kind} best = {source}[i * m];
        for (j = 0; j < m; j++) {update.replace("X", f"{source}[i * m + j]")}
        {target}[i] = best;
    }}"""


def test_it_runs_in_vectors_with_the_same_result(tmp_path):
    updates = {"greatest": "if (X > best) best = X;", "least": "if (best >= X) best = X;"}
    Program(
        tmp_path, {name: Case(rows(one), "vectorize S2: j") for name, one in updates.items()}, "avx2"
    ).assert_same_bits()


@pytest.mark.parametrize("update", ["if (X > best) best = X - 1;", "if (X > best) best = X;"])
def test_one_of_doubles_keeps_its_order(update):
    nest = "int i, j; " + rows(update, "double", "x", "y")
    assert "dependence" in refusal(nest, "vectorize S2: j")
