"""One table serves both the terminal and the page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pace.report.kit.markup import Content, plain, tag
from pace.report.kit.text import visible, width


class Row(NamedTuple):
    """A row has cells, and may have sentences that go under them. A row without any can be given as its cells."""

    cells: Sequence[Content]
    notes: Sequence[str] = ()


class Table:
    """A table's first `numeric` columns are aligned to the right. The last cell of a short row spans the rest."""

    def __init__(
        self, heads: Sequence[str], rows: Iterable[Row | Sequence[Content]], *, title: str = "", numeric: int = 0
    ) -> None:
        self.heads, self.title, self.numeric = heads, title, numeric
        self.rows = [row if isinstance(row, Row) else Row(row) for row in rows]

    def lines(self, *, indent: str = "", rule: bool = False, measure: Callable[[str], int] = width) -> Iterator[str]:
        """Yields the table as aligned text. `rule` underlines the heads, and `measure` gives the width of a cell."""
        rows = [([plain(cell) for cell in cells], notes) for cells, notes in (Row(self.heads), *self.rows)]
        sized = [cells if len(cells) == len(self.heads) else cells[:-1] for cells, _ in rows]
        widths = [max(measure(cells[at]) for cells in sized if at < len(cells)) for at in range(len(self.heads))]
        if rule:
            rows.insert(1, (["-" * room for room in widths], ()))
        if self.title:
            yield visible(self.title)
        for cells, notes in rows:
            gaps = [" " * (room - measure(cell)) for cell, room in zip(cells, widths, strict=False)]
            padded = (gaps[at] + cell if at < self.numeric else cell + gaps[at] for at, cell in enumerate(cells))
            yield visible(indent + "  ".join(padded)).rstrip()
            margin = indent + " " * (sum(widths[: self.numeric]) + 2 * self.numeric + 2)
            yield from (margin + visible(note) for note in notes)

    def html(self) -> Content:
        rows = [self._row("th", self.heads)]
        for cells, notes in self.rows:
            rows.append(self._row("td", cells))
            if notes:
                margin = tag("td", colspan=self.numeric) if self.numeric else None
                text = tag("td", (tag("div", note) for note in notes), colspan=len(self.heads) - self.numeric)
                rows.append(tag("tr", margin, text, class_="notes"))
        return [tag("h2", self.title) if self.title else None, tag("div", tag("table", rows), class_="scroll")]

    def _row(self, name: str, cells: Sequence[Content]) -> Content:
        row = [tag(name, cell, class_="numeric" * (at < self.numeric)) for at, cell in enumerate(cells)]
        if missing := len(self.heads) - len(cells):
            row[-1].set("colspan", str(missing + 1))
        return tag("tr", row)
