"""These tests render one table as text and as HTML."""

from pace.report.kit.markup import serialized, tag
from pace.report.kit.table import Row, Table

TABLE = Table(
    ["n", "name", "place"],
    [Row([100, tag("a", "行列"), "a\x1b.c"], ["a note"]), (7, "a cell that spans the rest")],
    title="Title",
    numeric=1,
)


def test_text_is_aligned_by_terminal_columns():
    assert list(TABLE.lines(indent=" ", rule=True)) == [
        "Title",
        "   n  name  place",
        " ---  ----  -----",
        " 100  行列  a?.c",
        "        a note",
        "   7  a cell that spans the rest",
    ]


def test_html_has_the_same_cells():
    html = serialized(tag("div", TABLE.html()))
    assert '<td class="numeric">100</td><td><a>行列</a></td><td>a?.c</td>' in html
    assert '<td colspan="2"><div>a note</div></td>' in html and '<td colspan="2">a cell' in html
