"""An expanded scalar gets no more memory than its loops can use."""

from tests.kernels import Case, Program

LEAST = """for (i = %d; i < n - 2; i++) {
    double least = 9;
    for (j = 0; j < m; j++) {
        double sum = 0;
        for (k = 0; k < m; k++) sum += a[(i + 2)*m + k] * b[j];
        if (sum < least) least = sum;
    }
    c[i + 2] = least;
}"""
EXPANDED = "tile S3: i=512; distribute S1 | S2 | S3 | S4: i; vectorize S4: i"


def test_a_tile_that_is_longer_than_its_loop_gets_only_the_rows_that_exist(tmp_path):
    cases = {"rows": Case(LEAST % 1, EXPANDED), "from_below_zero": Case(LEAST % -2, EXPANDED)}
    Program(tmp_path, cases, "generic").assert_same_bits()
    (emitted,) = (path.read_text() for path in tmp_path.glob("*.c") if "pace_allocate" in path.read_text())
    sizes = [line for line in emitted.splitlines() if "long long used" in line]
    assert ["pace_min(512" in line for line in sizes] == [True, False]
