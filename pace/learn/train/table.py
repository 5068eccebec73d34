"""This module prints an evaluation. Its tables are Markdown, so that the manual can hold them as they are."""

from collections.abc import Iterator, Sequence

from pace.learn.train.evaluate import Evaluation, Line

_UNITS = {
    "slowdown": ("time over the best", "{:.3f}"),
    "error": ("median error", "{:.0%}"),
    "trials": ("mean trials", "{:.1f}"),
    "digits": ("mean error in digits", "{:.2f}"),
}


def as_text(evaluation: Evaluation) -> list[str]:
    heading = ("model", "measure", "cases", "learned", "analytical", "best fixed", "random")
    lines = list(_table([heading, *map(_cells, evaluation.lines)]))
    if evaluation.families:
        rows = [(name, str(n), f"{new:.3f}", f"{old:.3f}") for name, (n, new, old) in evaluation.families.items()]
        lines += ["", *_table([("first choice for the family", "kernels", "learned", "analytical"), *rows]), ""]
        low, high = evaluation.spread
        lines.append(f"Times lie from {low} to {high} of their predictions; {evaluation.coverage:.0%} did so unseen.")
    wins = ", ".join(line.wins for line in evaluation.lines if line.wins)
    return [*lines, f"The learned models win on: {wins or 'nothing'}."]


def _cells(line: Line) -> Sequence[str]:
    measure, form = _UNITS[line.unit]
    figures = [*map(form.format, line.figures), *"-" * 4]
    return line.name, measure, str(line.sample_size), *figures[:4]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |"
