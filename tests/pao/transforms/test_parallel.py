"""`parallel` shares a loop that carries no dependence among threads."""

from tests import harness
from tests.optimizing import PRODUCT, ROW_SUMS, SWEEPS, TRIANGLE, WAVE, assert_same_bits, refusal, shape


def test_a_loop_is_parallel_if_those_outside_it_carry_the_dependences():
    assert shape(PRODUCT, "parallel S1: i") == "i:parallel(j(k(S1)))"
    assert shape(WAVE, "skew S1: j=2*i; interchange S1: j, i; parallel S1: i") == "j(i:parallel(S1))"


def test_threads_need_the_users_flag():
    assert "--pace-parallel" in refusal(PRODUCT, "parallel S1: i", threads=False)


def test_refusals():
    assert "dependence on c" in refusal(PRODUCT, "parallel S1: k")
    assert "would break" in refusal(SWEEPS, "parallel S1: t")
    assert "inside a loop that is parallel" in refusal(PRODUCT, "parallel S1: i; parallel S1: j")


def test_bits(tmp_path):
    harness.require(harness.compiler("gcc"), ("-fopenmp",), tmp_path)
    cases = [
        (PRODUCT, "tile S1: j=16, i=8; parallel S1: j/16; pack S1: j inside j/16; vectorize S1: j"),
        (PRODUCT, "parallel S1: i; unroll S1: i=3"),
        (TRIANGLE, "parallel S1: i"),
        # Each thread needs sums of its own.
        (ROW_SUMS, "tile S1: i=4; distribute S1 | S2 | S3: i; parallel S1: i/4"),
    ]
    assert_same_bits(tmp_path, cases, options=["--pace-parallel"], OMP_NUM_THREADS="3", OMP_WAIT_POLICY="passive")
