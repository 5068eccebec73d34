"""The tests of `pace explain` share these sources and readers."""

from html.parser import HTMLParser


def line_with(text, words):
    (line,) = [line for line in text.splitlines() if words in line]
    return line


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


SEARCH = "void f(int n, int *a) {{\n\tfor (int i = 0; i < n; i++)\n\t\tfor (int j = n; j > 0; j--) {{\n{}\t\t}}\n}}\n"


EXIT = "\t\t\tif (a[j]) break; /* café \x1b[2J */\n"
