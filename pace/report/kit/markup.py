"""HTML and SVG are built as trees of elements and serialized only here, so a string is always text, never markup."""

from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import TypeAlias
from xml.etree.ElementTree import Element, tostring

from pace.report.kit.text import visible

#: Content is text, a number, an element, or any nesting of these in iterables. None stands for nothing.
Content: TypeAlias = "str | int | Element | Iterable[Content] | None"

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def tag(name: str, /, *content: Content, **attributes: str | float | None) -> Element:
    """Returns an element. Its text and attributes are made `visible`, except that text keeps its line breaks.

    The keywords `class_` and `text_anchor` stand for the attributes `class` and `text-anchor`. An attribute that is
    None or empty is left out. URLs and CSS are not checked, so `href` and `style` must not hold users' text.
    """
    if name.lower() in ("script", "style"):
        raise ValueError(f"HTML cannot escape the text in <{name}>")
    element = Element(name)
    for key, value in attributes.items():
        if value not in (None, ""):
            text = f"{value:.1f}" if isinstance(value, float) else visible(str(value))
            element.set(key.rstrip("_").replace("_", "-"), text)
    for item in _flattened(content):
        if isinstance(item, Element):
            # ElementTree stores the text that follows an element in that element, which the caller may use again.
            element.append(copy(item))
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + item
        else:
            element.text = (element.text or "") + item
    return element


def page(title: str, body: Content, style: Path | None = None) -> str:
    """Returns an HTML document that needs no other file and may run no script. `style` adds to the base style sheet.

    Commands recognize their own pages by the doctype and a bare `<title>`, so these two must keep their spelling.
    """
    sheet = Element("style")
    sheet.text = "".join(path.read_text("utf-8") for path in (Path(__file__).with_name("base.css"), style) if path)
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", title),
        sheet,
    ]
    document = tag("html", tag("head", head), tag("body", (("\n", part) for part in _flattened(body))), lang="en")
    return f"<!DOCTYPE html>\n{serialized(document)}\n"


def serialized(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def plain(content: Content) -> str:
    """Returns the text of the content, without its markup."""
    return content if isinstance(content, str) else "".join(tag("span", content).itertext())


def _flattened(content: Content) -> Iterator[str | Element]:
    if isinstance(content, str | int):
        yield "\n".join(map(visible, str(content).split("\n")))
    elif isinstance(content, Element):
        yield content
    elif content is not None:
        for item in content:
            yield from _flattened(item)
