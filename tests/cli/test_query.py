"""These tests run `pace query` as a user does."""

import json

import pytest

from tests.cli.support import assert_rejected, pace


def test_queries_from_standard_input_as_json(source, arguments):
    text = "\ufeffnests\r\nlegal wave { vectorize S1: j }\r\ncosts product: i=1..2 after plan"
    done = pace("query", "--json", "-", *arguments, "-I", "elsewhere", stdin=text.encode())
    assert (done.returncode, json.loads(done.stdout)) == (0, {"version": 1, "answers": source.query(text)})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.c", "nests"], b"the query comes before the file"),
        (["nests; plot", "a.c"], b"query:1:8: error: expected"),
        (["nests; parallel g", "a.c"], b"query:1:17: error: no nest has"),
    ],
)
def test_mistakes(tmp_path, words, message):
    assert_rejected(tmp_path, ["query", *words], message)
