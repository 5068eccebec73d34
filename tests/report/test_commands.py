"""`pace explain` and `pace query` as a user runs them."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from benchmarks.tools import pace_command


def pace(*words, stdin=b"", stdout=subprocess.PIPE, cwd=None, **environment):
    environment = os.environ | {"COLUMNS": "120", "TERM": "xterm", "NO_COLOR": ""} | environment
    command = [pace_command("pace"), *words]
    return subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=cwd, env=environment)


def test_explain_prints_plain_text_into_a_pipe(source, arguments):
    done = pace("explain", *arguments)
    assert (done.returncode, done.stderr, done.stdout.decode()) == (0, b"", source.explain(120))


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal(tmp_path, no_colour):
    (tmp_path / "a.c").write_text("int x;")
    screen, device = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(device, "wb") as terminal:
        assert pace("explain", tmp_path / "a.c", stdout=terminal, NO_COLOR=no_colour).returncode == 0
        assert (b"\x1b[" in shown.read(1000)) == (not no_colour)


def test_explain_writes_the_page(source, arguments, tmp_path):
    done = pace("explain", "--html", tmp_path / "new/a page.html", *arguments)
    assert (done.returncode, done.stdout) == (0, b"")
    assert (tmp_path / "new/a page.html").read_text() == source.explain_html()


def test_queries_from_standard_input_as_json(source, arguments):
    text = "\ufeffnests\r\nlegal wave { vectorize S1: j }\r\ncosts product: i=1..2 after plan"
    done = pace("query", "--json", "-", *arguments, "-I", "elsewhere", stdin=text.encode())
    assert (done.returncode, json.loads(done.stdout)) == (0, {"version": 1, "answers": source.query(text)})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["query", "a.c", "nests"], b"the query comes before the file"),
        (["query", "nests; plot", "a.c"], b"query:1:8: error: expected"),
        (["query", "nests; parallel g", "a.c"], b"query:1:17: error: no nest has"),
        (["explain", "--html", "a.c", "a.c"], b"would overwrite a.c"),
        (["explain", "a.c", "--html", "."], b"cannot write ."),
    ],
)
def test_mistakes(tmp_path, words, message):
    Path(tmp_path, "a.c").write_text("int x;")
    done = pace(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, b"") and message in done.stderr and b"Traceback" not in done.stderr
    assert Path(tmp_path, "a.c").read_text() == "int x;"
