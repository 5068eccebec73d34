"""The bits depend neither on the number of threads nor on who calls."""

import pytest

from tests import harness
from tests.kernels import Case, Program

SWEEP = "for (i = 1; i < n - 1; i++) for (j = 0; j < m; j++)"
CASES = {
    "time_loop": Case(
        f"""for (k = 0; k < 9; k++) {{
            {SWEEP} b[i*m + j] = (a[(i - 1)*m + j] + a[(i + 1)*m + j]) * 0.4;
            a[0] += b[m + 1];
            {SWEEP} a[i*m + j] = (b[(i - 1)*m + j] + b[(i + 1)*m + j]) * 0.6;
        }}""",
        "parallel S1: i; parallel S3: i; vectorize S3: j",
        r"(?s)omp parallel num_threads.*omp for.*_barrier\(\)",
    ),
    # One thread runs what fills no vector.
    "shared_vectors": Case(
        "for (i = 1; i < n; i++) for (j = 1; j < m; j++) rows[i][j] += sqrt(rows[i - 1][j - 1] + 0.49);",
        "parallel S1: j; vectorize S1: j",
        r"(?s)omp for.*callers_errno.*_barrier\(\)",
    ),
    "own_scratch": Case(
        """for (i = 0; i < n; i++) for (k = 0; k < n; k++) for (j = 0; j < m; j++)
            c[i*m + j] += a[i*m + k] * b[k*m + j];""",
        "tile S1: j=8, i=4; parallel S1: j/8; pack S1: j inside j/8; vectorize S1: j",
        r"b_packed \+ .*thread",
    ),
}


@pytest.mark.parametrize(("family", "isa", "flags"), [("gcc", "avx2", ("-std=c89",)), ("clang", "generic", ())])
def test_bits(tmp_path, family, isa, flags):
    harness.require(harness.compiler(family), ("-fopenmp",), tmp_path)
    program = Program(tmp_path, CASES, isa, family, ("-O2", "-fopenmp", *flags), ["--pace-parallel"])
    for threads in "1238":
        program.assert_same_bits(OMP_NUM_THREADS=threads, OMP_WAIT_POLICY="passive")
    for levels in "12":
        program.assert_same_bits(
            calls=2, NESTED="1", OMP_NUM_THREADS="3", OMP_MAX_ACTIVE_LEVELS=levels, OMP_WAIT_POLICY="passive"
        )
