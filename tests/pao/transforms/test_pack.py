"""`pack` copies reused operands into scratch memory."""

from tests.optimizing import PRODUCT, SCALE, assert_same_bits, kernel_text, refusal, shape

BLOCKED = "tile S1: j=32, k=16, i=8"
#: Row k of `a` is an operand, and is written while j/32 is under way.
IN_PLACE = """for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) for (int k = 0; k < p; k++)
    a[i][j] += a[k][j] * 0.01;"""


def test_the_scope_is_marked_and_the_kernel_reads_the_copy():
    packed = f"{BLOCKED}; pack S1: j inside k/16"
    assert shape(PRODUCT, packed) == "j/32(k/16:pack-j(i/8(i(j(k(S1))))))"
    text = kernel_text(PRODUCT, packed)
    assert "b_packed" in text and "a_packed" not in text


def test_refusals():
    assert "needs a loop outside j" in refusal(PRODUCT, f"{BLOCKED}; pack S1: j")
    assert "needs a loop outside j" in refusal(PRODUCT, f"{BLOCKED}; pack S1: j inside k")
    assert "reused and unchanged" in refusal(SCALE, "tile S1: j=8, i=8; pack S1: j inside i/8")
    assert "reused and unchanged" in refusal(IN_PLACE, "tile S1: j=32, i=1000; pack S1: j inside j/32")


def test_bits(tmp_path):
    registers = "unroll S1: i=2; vectorize S1: j"
    cases = [
        (PRODUCT, f"{BLOCKED}; pack S1: j inside k/16; pack S1: i inside i/8; {registers}"),
        (PRODUCT.replace("b[k][j]", "(b[j][k] * 3)"), f"{BLOCKED}; pack S1: j inside j/32"),
        (PRODUCT.replace("k < p", "k <= i"), f"{BLOCKED}; pack S1: j inside k/16"),
    ]
    assert_same_bits(tmp_path, cases, sanitize=True)
