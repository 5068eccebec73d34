"""These tests check the page of `pace explain --html`."""

from tests.report.support import Page


def test_the_page_stands_alone_and_has_source_plan_and_generated_c(source):
    page = Page(source.explain_html())
    assert {"script", "link", "img"}.isdisjoint(page.tags)
    links = [value for name, value in page.attributes if name in ("href", "src")]
    assert links == [f"#{value}" for name, value in page.attributes if name == "id"] and len(links) == 5
    for words in ("c[i][j] += a[i][k] * b[k][j];", "tile S1: j=64, k=32", "_kernel(", '</pre><script>alert("&")'):
        assert words in page.text
    assert page.attributes.count(("class", "cause")) >= 1
