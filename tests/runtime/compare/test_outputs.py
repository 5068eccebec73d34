"""These tests compare outputs of every kind."""

import io
import re

import pytest

from pace.runtime.compare.outputs import END, Filter, first_difference

FILTER = Filter([re.compile("^time")], [re.compile(r"[\d.]+ µs$")])


def difference(old, new):
    found = first_difference("it", *(FILTER.lines(io.BytesIO(data)) for data in (old, new)))
    return found and found[1:]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"time 1\na\n", b"a\ntime \xe9 2\ntime 3", None),
        ("7 in 1.5 µs\r\n".encode(), "7 in 12 µs\r\n".encode(), None),
        ("7 in 1.5 µs\n".encode(), "8 in 12 µs\n".encode(), ("line 1", "7 in *", "8 in *")),
        (b"time\ncaf\xe9 1\n", b"caf\xe9 2\n", ("line 2", r"caf\xe9 1", r"caf\xe9 2")),
        (b"a\nb\n", b"a\n", ("line 2", "b", END)),
        (b"a\n", b"a\r\n", ("line 1", r"a\n", r"a\r\n")),
        (b"\x1b[1ma", b"", ("line 1", r"\x1b[1ma", END)),
        (b"\0\ntime\0\1\2", b"\0\ntime\0\3\2", ("byte 8", "01 02", "03 02")),
        (b"x" * 999 + b"1", b"x" * 999 + b"2", ("line 1", f"...{'x' * 50}1", f"...{'x' * 50}2")),
    ],
    ids=["ignored", "masked", "beside a mask", "latin-1", "shorter", "line end", "control", "binary", "long"],
)
def test_the_first_difference_is_found_and_shown(old, new, expected):
    assert difference(old, new) == expected
