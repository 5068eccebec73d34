"""These tests check the errors of `pace.api`. Its answers are tested in report/."""

import os

import pytest

from pace import api


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("missing.c", [], "no such file"),
        ("bad.c", [], "bad.c:1:1: error"),
        ("-good.c", ["-O1"], "this is -O1"),
        ("-good.c", ["--pace-plan=bad.c"], "bad.c:1:1: error: expected"),
    ],
)
def test_the_api_raises_one_error_and_leaves_no_trace(tmp_path, monkeypatch, capfd, name, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.c").write_text("}}}\n")
    (tmp_path / "-good.c").write_text("int x;\n")
    before = dict(os.environ)
    with pytest.raises(api.Error, match=message):
        api.Source(name, flags)
    assert (os.environ, *capfd.readouterr()) == (before, "", "")
