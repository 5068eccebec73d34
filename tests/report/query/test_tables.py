"""These tests check the text of the answers."""

import pytest

from pace.report.query import tables


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("nests", "S1(i, j, k)"),
        ("dependences wave", "flow  a      S1    S1  (i: 1, j: -1)"),
        ("parallel product", "    k  S1          no: "),
        ("footprint product S1: k=8 after plan", "which fits in L1"),
        ("legal wave {\n  # a comment\n  tile S1: j=8\n}", "legal\n"),
        ("legal wave { vectorize S1: j }", "not legal\nrefused 'vectorize S1: j': "),
        ("costs wave: i=1..2", "i=2     refused: "),
    ],
)
def test_answers_as_text(source, query, words):
    (answer,) = source.query(query)
    assert words in tables.as_text(answer)
