"""These tests check that text stays text wherever it goes on a page."""

from html.parser import HTMLParser

import pytest

from pace.report.kit.chart import Axis, Line, Point, chart
from pace.report.kit.markup import page, serialized, tag
from pace.report.kit.table import Row, Table

HOSTILE = "</title></svg></style>\"'><script>alert(1)</script><!-- &amp; ]]>"


def events(html):
    """Returns the tags with their attributes' names, and all text and attribute values, as a parser reads them."""
    tags, texts = [], []

    class Parser(HTMLParser):
        def handle_starttag(self, name, attributes):
            tags.append((name, *(key for key, _ in attributes)))
            texts.extend(value for _, value in attributes)

        def handle_endtag(self, name):
            tags.append(f"/{name}")

        def handle_data(self, data):
            texts.append(data)

    Parser().feed(html)
    return tags, texts


SLOTS = {
    "title": lambda text: page(text, None),
    "text": lambda text: page("", tag("p", text, tag("br"), [text])),
    "attribute": lambda text: page("", tag("p", title=text)),
    "table": lambda text: page("", Table([text], [Row([text], [text])], title=text).html()),
    "svg": lambda text: page(
        "", chart(text, (Axis(text), Axis("", lambda _: text)), [Point(1, 1, text, text)], [Line((1, 1), (2, 2), text)])
    ),
}


@pytest.mark.parametrize("slot", SLOTS)
def test_hostile_text_stays_text(slot):
    tags, texts = events(SLOTS[slot]("WORD"))
    assert "WORD" in texts
    assert events(SLOTS[slot](HOSTILE)) == (tags, [text.replace("WORD", HOSTILE) for text in texts])


@pytest.mark.parametrize("slot", SLOTS)
def test_unprintable_characters_are_replaced(slot):
    assert SLOTS[slot]("a\x1b\u202e\ud800\0\tb") == SLOTS[slot]("a???? b")


@pytest.mark.parametrize("name", ["script", "STYLE"])
def test_elements_whose_text_cannot_be_escaped_are_refused(name):
    with pytest.raises(ValueError, match="cannot escape"):
        tag(name, "text")


def test_content_is_flattened_and_an_element_can_be_used_twice():
    bold = tag("b", 0)
    element = tag("p", "a\n", [bold, None, iter("bc")], bold, class_="x", data_at=0.25 + 1e-9, tabindex=0, id="")
    assert serialized(element) == '<p class="x" data-at="0.3" tabindex="0">a\n<b>0</b>bc<b>0</b></p>'
