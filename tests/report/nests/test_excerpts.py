"""These tests check which source lines the reports show, and how."""

import pytest

from pace.api import Source
from tests.report.support import EXIT, SEARCH, Page, line_with


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + SEARCH.format(EXIT).replace("\n", "\r\n").encode(),
        SEARCH.format(EXIT).encode("latin-1"),
        SEARCH.format(EXIT).replace("{\n", "{\f\n", 1).rstrip().encode(),
    ],
    ids=["windows", "latin-1", "form feed"],
)
def test_source_text_is_shown_as_text_on_the_right_line(tmp_path, data):
    path = tmp_path / "<b>é.c"
    path.write_bytes(data)
    source = Source(path)
    assert line_with(source.explain(), "break;").startswith("   4 >> |         if (a[j]) break; /* café ?[2J */")
    page = Page(source.explain_html())
    assert "b" not in page.tags and "<b>é.c" in page.text and "\x1b" not in page.text


def test_a_cause_in_another_file_is_shown_from_there(tmp_path):
    (tmp_path / "exit.h").write_text("\n" * 6 + EXIT)
    (tmp_path / "a.c").write_text(SEARCH.format('#include "exit.h"\n'))
    text = Source(tmp_path / "a.c").explain()
    assert "exit.h:" in text and line_with(text, "break;").startswith("   7 >> | if")


def test_a_file_that_only_a_line_marker_names_and_a_file_without_loops(tmp_path):
    (tmp_path / "a.c").write_text('#line 50 "grammar.y"\n' + SEARCH.format(EXIT))
    source = Source(tmp_path / "a.c")
    assert "grammar.y:51: nest f." in source.explain() and "Kept because `break`" in source.explain()
    assert "cannot be read" in source.explain_html()
    (tmp_path / "b.c").write_text("int x;")
    assert Source(tmp_path / "b.c").explain().endswith("b.c: no loops\n")
