"""These tests run the subcommands that take a compilation database."""

import json

import pytest

from pace.cli.main import main
from tests.aap.support import columns, write_database


@pytest.fixture
def pace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    write_database(tmp_path, {"k.c": columns() + "void g(void) { f(9, 0, 0); }"})
    return lambda *words: (main(words), *capfd.readouterr())


def test_the_plan_is_printed_or_written(pace, tmp_path):
    status, printed, _ = pace("partition", "db.json")
    assert status == 0 and printed.startswith("pace-plan 2")
    for _ in range(2):
        assert "1 file (1 unchanged)" in pace("partition", "db.json", "-o", "app.plan", "--html", "graph.html")[1]
    assert (tmp_path / "app.plan").read_text() == printed and "<svg" in (tmp_path / "graph.html").read_text()


def test_queries(pace):
    callers, hotness, units = json.loads(pace("query", "--json", "callers f; hotness; units", "db.json")[1])["answers"]
    assert callers["callers"][0] == {"function": "g", "file": "k.c", "line": 2}
    assert hotness["functions"][0]["function"] == "f" and hotness["nests"][0]["share"] > 0.9
    assert units["units"][0]["functions"] == ["f", "g"]
    assert "k.c:1" in pace("query", "hotness f; callees g; units", "db.json")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("partition no.json", "cannot read no.json"),
        ("partition db.json -o k.c", "--output would overwrite k.c"),
        ("partition db.json --html db.json", "--html would overwrite db.json"),
        ("partition db.json --emit .", "name a new or empty folder"),
        ("partition db.json --emit k.c", "cannot write to k.c"),
        ("partition db.json -o k.c/app.plan", "cannot write"),
        ("partition db.json --profile db.json", "db.json is not a profile"),
        ("query callers db.json", "cannot answer 'callers'"),
    ],
)
def test_mistakes(pace, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, errors = pace(*line.split())
    assert status == 1 and message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
