"""These tests check what the scalar passes leave in a kernel's innermost loops, without relying on generated names."""

import re

import pytest

from pace.machine.model import Machine
from tests.optimizing import PRODUCT, kernel_text

IN_ORDER = "unroll S1: i=1"
_REFERENCE = re.compile(r"\w+\[[^\]]*\]|\*\(\w+ \*\)")


def first_innermost_loop(text):
    """Returns the loop's header, its statements, and the text before it."""
    loops = re.finditer(r"^( *)(for \(.*)\n((?:\1 .*\n)+)", text + "\n", re.MULTILINE)
    loop = next(loops)
    if "for (" in loop[3]:
        head, body, before = first_innermost_loop(loop[3])
        return head, body, text[: loop.start(3)] + before
    return loop[2], loop[3], text[: loop.start()]


def memory_traffic(body):
    """Returns the numbers of loads and of stores."""
    stores = len(re.findall(rf"^ *(?:{_REFERENCE.pattern})[^=]*[-+*]?= ", body, re.MULTILINE))
    return len(_REFERENCE.findall(body)) - stores, stores


def nest(body):
    return f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {body}"


def test_an_accumulator_stays_out_of_memory():
    _, body, _ = first_innermost_loop(kernel_text(PRODUCT, IN_ORDER))
    assert memory_traffic(body) == (2, 0)


def test_a_register_tile_loads_each_operand_once():
    _, body, _ = first_innermost_loop(kernel_text(PRODUCT, "unroll S1: i=3, j=2"))
    assert memory_traffic(body) == (5, 0) and body.count(" * ") >= 6


def test_an_element_that_the_loop_may_overwrite_is_loaded_every_time():
    _, body, _ = first_innermost_loop(kernel_text(nest("x[j] = x[i] * a[i][j];"), IN_ORDER))
    assert memory_traffic(body) == (2, 1)


def test_invariant_work_moves_before_the_loop():
    _, body, before = first_innermost_loop(kernel_text(nest("a[i][j] += x[i] / y[i] * b[i][j];"), IN_ORDER))
    assert " / " in before and " / " not in body and memory_traffic(body) == (2, 1)


def test_a_division_under_a_condition_that_varies_stays_there():
    _, body, before = first_innermost_loop(kernel_text(nest("if (b[i][j] > 0) a[i][j] = n / p;"), IN_ORDER))
    assert " / " in body and " / " not in before


@pytest.mark.parametrize(("line_bytes", "prefetches"), [(32, 8), (64, 4), (128, 2)])
def test_a_walk_down_columns_prefetches_each_line_once(line_bytes, prefetches):
    columns = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) x[j] += y[i * m + j];"
    text = kernel_text(columns, "vectorize S1: j; unroll S1: j=8", machine=Machine(line_bytes=line_bytes))
    _, body, _ = first_innermost_loop(text)
    assert body.count("_prefetch(") == prefetches


def test_an_invariant_condition_is_tested_outside():
    _, body, _ = first_innermost_loop(kernel_text(nest("if (x[i] > 0) a[i][j] += b[i][j];"), IN_ORDER))
    assert "if (" not in body and memory_traffic(body) == (2, 1)


def test_addresses_advance_by_addition():
    _, body, _ = first_innermost_loop(kernel_text(nest("a[i][j] = b[j][i] + c[j][j];"), IN_ORDER))
    assert "80" not in body and " * " not in body


def test_vectors_are_as_wide_as_the_instruction_set_and_never_fuse_unasked():
    wide, plain = (kernel_text(PRODUCT, "vectorize S1: j", isa) for isa in ("avx512", "sse2"))
    assert "double8" in wide and "avx512f" in wide and "fp-contract=off" in wide
    assert "double2" in plain and "double4" not in plain and "__target__" not in plain
