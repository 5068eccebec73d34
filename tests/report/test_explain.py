from html.parser import HTMLParser

import pytest

from pace.api import Source
from pace.compiler import file as unit
from pace.compiler import parsed as reading
from pace.report.explain import terminal
from pace.report.nests.index import NestIndex
from tests.optimizing import SCALE, function, job_for


def line_with(text, words):
    (line,) = [line for line in text.splitlines() if words in line]
    return line


def test_an_optimized_nest_is_told_in_plain_words_beside_its_statements(source):
    text = source.explain(200)
    assert text.splitlines()[0].endswith("a.c: 1 nest optimized, 4 kept")
    assert line_with(text, "k < p").endswith("- Works through j x k in tiles of 64 x 32 around S1.")
    assert line_with(text, "c[i][j] +=").startswith("   3 S1 |")
    assert "Computes S1 for 2 iterations of i and 3 vectors of j at a time." in text


def test_a_kept_nest_has_its_construct_marked_with_the_reason_and_advice(source):
    text = source.explain(200)
    assert line_with(text, "break;").startswith("  14 >> |")
    assert "Kept because `break` leaves the loop early (line 14)." in line_with(text, "break;")
    assert "Advice: " in line_with(text, "b[j] +=")
    assert "function old kept" in text and "\x1b" not in text


def test_on_a_narrow_terminal_the_verdict_stands_below(source):
    lines = source.explain(60).splitlines()
    assert "    Kept because `break` leaves the loop early (line 14)." in lines
    assert all(len(line) <= 60 for line in lines if line.startswith("    ") and "|" not in line)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_has_source_plan_and_generated_c(source):
    page = Page(source.explain_html())
    assert {"script", "link", "img"}.isdisjoint(page.tags)
    links = [value for name, value in page.attributes if name in ("href", "src")]
    assert links == [f"#{value}" for name, value in page.attributes if name == "id"] and len(links) == 5
    for words in ("c[i][j] += a[i][k] * b[k][j];", "tile S1: j=64, k=32", "_kernel(", '</pre><script>alert("&")'):
        assert words in page.text
    assert page.attributes.count(("class", "cause")) >= 1


SEARCH = "void f(int n, int *a) {{\n\tfor (int i = 0; i < n; i++)\n\t\tfor (int j = 0; j < n; j++) {{\n{}\t\t}}\n}}\n"
EXIT = "\t\t\tif (a[j]) break; /* café \x1b[2J */\n"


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


def test_a_long_nest_is_cut_down_to_what_matters(tmp_path):
    (tmp_path / "a.c").write_text(SEARCH.format("/* filler */\n" * 100 + EXIT + "/* filler */\n" * 100))
    source = Source(tmp_path / "a.c")
    assert line_with(source.explain(), "break;").startswith(" 104 >> |") and source.explain().count("filler") < 10
    assert source.explain_html().count("filler") == 200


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


def test_single_loops_share_one_sentence(tmp_path):
    (tmp_path / "a.c").write_text(function("while (n--) see(n);\n" * 2).replace("void", "void see(int); void"))
    source = Source(tmp_path / "a.c")
    for text in (source.explain(500), source.explain_html()):
        assert "0 kept, 2 single loops" in text and "a.c, lines 1 and 2." in text and "while" not in text


def test_a_fault_is_told_as_one(monkeypatch):
    monkeypatch.setattr(reading, "find_candidates", lambda *_, **__: 1 // 0)
    job = job_for(function(SCALE))
    assert "a fault in PACE: ZeroDivisionError" in terminal.as_text(NestIndex(job, unit.optimize(job)), 200)
