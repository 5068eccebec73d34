"""These tests check the text of `pace explain`."""

from pace.api import Source
from pace.compiler import file, parsed
from pace.report.explain import terminal
from pace.report.nests.index import NestIndex
from tests.optimizing import SCALE, function, job_for
from tests.report.support import EXIT, SEARCH, line_with


def test_an_optimized_nest_is_explained_in_plain_words_beside_its_statements(source):
    text = source.explain(200)
    assert text.splitlines()[0].endswith("a.c: 1 nest optimized, 4 kept, 1 single loop")
    assert line_with(text, "k < p").endswith("- Works through j x k in tiles of 64 x 32 around S1.")
    assert line_with(text, "c[i][j] +=").startswith("   3 S1 |")
    assert "Computes S1 for 2 iterations of i and 3 vectors of j at a time." in text


def test_a_kept_nest_has_its_construct_marked_with_the_reason_and_advice(source):
    text = source.explain(200)
    assert line_with(text, "break;").startswith("  14 >> |")
    assert "Kept because `break` leaves the loop early (line 14)." in line_with(text, "break;")
    assert "Advice: " in line_with(text, "b[j] +=")
    assert "function old kept" in text and "\x1b" not in text


def test_on_a_narrow_terminal_the_explanation_stands_below(source):
    lines = source.explain(60).splitlines()
    assert "    Kept because `break` leaves the loop early (line 14)." in lines
    assert all(len(line) <= 60 for line in lines if line.startswith("    ") and "|" not in line)


def test_a_long_nest_is_cut_down_to_what_matters(tmp_path):
    (tmp_path / "a.c").write_text(SEARCH.format("/* filler */\n" * 100 + EXIT + "/* filler */\n" * 100))
    source = Source(tmp_path / "a.c")
    assert line_with(source.explain(), "break;").startswith(" 104 >> |") and source.explain().count("filler") < 10
    assert source.explain_html().count("filler") == 200


def test_single_loops_share_one_sentence(tmp_path):
    (tmp_path / "a.c").write_text(function("while (n--) see(n);\n" * 2).replace("void", "void see(int); void"))
    source = Source(tmp_path / "a.c")
    for text in (source.explain(500), source.explain_html()):
        assert (
            "0 kept, 2 single loops" in text
            and "a.c, lines 1 and 2: kept because it calls see" in text
            and "while" not in text
        )


def test_a_fault_is_reported_as_one(monkeypatch):
    monkeypatch.setattr(parsed, "find_candidates", lambda *_, **__: 1 // 0)
    job = job_for(function(SCALE))
    assert "a fault in PACE: ZeroDivisionError" in terminal.as_text(NestIndex(job, file.optimize(job)), 200)
