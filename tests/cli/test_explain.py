"""These tests run `pace explain` as a user does."""

import pty

import pytest

from tests.cli.support import assert_rejected, pace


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


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--html", "a.c", "a.c"], b"would overwrite a.c"), (["a.c", "--html", "."], b"cannot write .")],
)
def test_mistakes(tmp_path, words, message):
    assert_rejected(tmp_path, ["explain", *words], message)
