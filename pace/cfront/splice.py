"""This module puts generated C into preprocessed text. All of the user's text stays, and keeps its position."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pace.cfront.lines import LineMap
from pace.ir.source import Span

#: gcc tracks no column past this one. Padding no further keeps many edits on one long line linear.
_LAST_COLUMN = 4096
_PRAGMA = re.compile(r"#\s*pragma\s+(omp|GCC\s+(unroll|ivdep|novector)|clang\s+loop|(no)?unroll).*")


class Edit(NamedTuple):
    """An edit wraps the span of one nest in `before` and `after`, and adds definitions at file scope."""

    function_start: int
    #: These whole lines of file-scope C are to stand at `function_start`.
    prelude: str
    span: Span
    before: str
    after: str
    #: This is more file-scope C. Each piece comes with the start of the function that it is to stand before.
    elsewhere: Sequence[tuple[int, str]] = ()
    #: The pragmas in this span are blanked out, and `opening` stands before it.
    erased: Span = Span(0, 0)
    opening: str = ""


def splice(text: str, edits: Sequence[Edit], *, markers: bool) -> str:
    """Applies the edits. With `markers`, every generated line is attributed to the first line of its nest."""
    if not edits:
        return text
    for erased in (edit.erased for edit in edits if edit.erased.start < edit.erased.end):
        blanked = _PRAGMA.sub(lambda pragma: " " * len(pragma.group()), text[erased.start : erased.end])
        text = text[: erased.start] + blanked + text[erased.end :]
    lines = LineMap(text)
    # At one offset: spans close before others open, the inner one closes first, and the outer one opens first.
    insertions = []
    for order, edit in enumerate(edits):
        start, end = edit.span.start, edit.span.end
        insertions.append((end, 0, -start, -order, edit.after, start))
        insertions.append((edit.function_start, 1, 0, order, edit.prelude, start))
        insertions += [(offset, 1, 1, order, code, start) for offset, code in edit.elsewhere]
        insertions.append((start, 2, -end, order, edit.before, start))
        insertions.append((edit.erased.start, 2, -end, order, edit.opening, start))
    insertions = sorted(insertion for insertion in insertions if insertion[4])

    pieces = []
    copied = 0
    for index, (offset, _, _, _, code, nest) in enumerate(insertions):
        if offset > copied:
            pieces += [text[copied:offset], "" if text[offset - 1] == "\n" else "\n"]
            copied = offset
        marker = lines.position(nest).marker if markers else ""
        continued = False
        for line in code.removesuffix("\n").split("\n"):
            pieces += ["" if continued else marker, line, "\n"]
            continued = line.endswith("\\")
        if index + 1 == len(insertions) or insertions[index + 1][0] > offset:
            resumed = lines.position(offset)
            # In preprocessed text gcc heeds a directive only in the first column.
            padding = 0 if text[offset : offset + 1] in "#\n" else min(resumed.column - 1, _LAST_COLUMN)
            pieces += [resumed.marker, " " * padding]
    pieces.append(text[copied:])
    return "".join(pieces)
