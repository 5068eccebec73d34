"""A judgement as text. Its tables are Markdown, so that the manual can hold them as they are."""

from collections.abc import Iterator, Sequence

from pace.learn.train.evaluate import Evaluation, Line

_UNITS = {
    "slowdown": ("time over the best", "{:.3f}"),
    "error": ("median error", "{:.0%}"),
    "trials": ("mean trials", "{:.1f}"),
    "digits": ("mean error in digits", "{:.2f}"),
}


def as_text(judgement: Evaluation) -> list[str]:
    heading = ("model", "measure", "cases", "learned", "analytical", "best fixed", "random")
    lines = list(_table([heading, *map(_cells, judgement.lines)]))
    if judgement.families:
        rows = [(name, str(n), f"{new:.3f}", f"{old:.3f}") for name, (n, new, old) in judgement.families.items()]
        lines += ["", *_table([("first choice for the family", "kernels", "learned", "analytical"), *rows]), ""]
        low, high = judgement.spread
        lines.append(f"Times lie from {low} to {high} of their predictions; {judgement.coverage:.0%} did so unseen.")
    wins = ", ".join(line.wins for line in judgement.lines if line.wins)
    return [*lines, f"The learned models win on: {wins or 'nothing'}."]


def _cells(line: Line) -> Sequence[str]:
    measure, form = _UNITS[line.unit]
    figures = [*map(form.format, line.figures), *"-" * 4]
    return line.name, measure, str(line.cases), *figures[:4]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |"
