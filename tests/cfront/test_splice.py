"""Spliced text compiles, and the user's text keeps its positions."""

import re

import pytest

from pace.cfront.lines import LineMap
from pace.cfront.splice import Edit, splice
from pace.ir.source import Loop
from tests.cfront.lowered import COMPILERS, lower, preprocess, run, statements

SOURCE = """int printf(const char *, ...);
#line 10 "my \\"file\\".c"
int unused; int main(void) {
    int n = 0;
    if (!n) for (; n < 2; n++) ; else n = 9;
#pragma GCC unroll 2
    while (n < 4) n++;for (; n < 5; n++) printf("%d ", __builtin_LINE());
    printf("%d %d", n, __builtin_LINE());
}
"""


def edits_for(text):
    function = lower(text, "main")
    return [
        Edit(function.start, f"int made{k}(void)\n{{ return {f'made{k - 1}()' if k else 0}; }}\n", loop.span,
             f"{{ if (made{k}())\n; else {{", "} }")
        for k, loop in enumerate(statements(function.body, Loop))
    ]  # fmt: skip


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("markers", [True, False])
def test_spliced_text_compiles_and_keeps_its_lines(compiler, markers, tmp_path):
    text = preprocess(compiler, SOURCE)
    assert run(compiler, splice(text, edits_for(text), markers=markers), tmp_path) == "14 5 15"


def positions(text, pattern):
    lines = LineMap(text)
    return [lines.position(match.start()) for match in re.finditer(pattern, text)]


def test_positions():
    text = SOURCE.replace('#line 10 "my \\"file\\".c"', '# 10 "s.h" 1 3 4')
    spliced = splice(text, edits_for(text), markers=True)
    users = r"\b(n|main|for|while|pragma)\b"
    assert positions(spliced, users) == positions(text, users)
    assert [(at.line, at.flags) for at in positions(spliced, "return|; else {")] == [
        (n, " 3 4") for n in (12, 13, 14) * 2
    ]
    assert "\n#pragma GCC unroll 2\n" in spliced
    assert "(void)\n{ return" in splice(text, edits_for(text), markers=False)
    assert splice(text, [], markers=True) == text
