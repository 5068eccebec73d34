"""These tests check that skipping iterations gives the totals that running them would."""

import pytest

from pace.aap.traffic import limits
from pace.support.errors import UsageError
from tests.aap.traffic.support import assert_exact, cases, needs_mpi, ring

pytestmark = needs_mpi
N = 1_000_003
#: Each case has the body of a loop over `i`, and the bytes that the loop and `shift(last)` send to the right.
LOOPS = {
    "alike": ("shift(3);", 3 * N),
    "one differs": ("shift(i == 777777 ? 100 : 1);", N + 99),
    "phases": ("shift(i < 1000 ? 5 : 2 * i + 1 > 1500000 ? 7 : 0);", 5000 + 7 * (N - 750000)),
    "periods": ("if (i % 1000 == 999) shift(1); if (i & 1) shift(2);", N // 1000 + N // 2 * 2),
    "swapped sizes": ("int *t = p; p = q; q = t; shift(*p);", (N + 1) // 2 * 9 + N // 2 * 4),
    "counter in memory": ("if (++*p == 500000) break; shift(1);", 499995),
    "final value": ("shift(0); last += 2; if (i == N - 1) last -= 2 * N - 11;", 11),
    "nested": ("for (int j = 0; j < 5000; j++) shift(j == 4000 ? 2 : 1);", 5001 * N),
    "inner bound moves": ("for (int j = 0; j < 100 && i + j < N; j++) shift(1);", 100 * N - 4950),
    "wraps": ("unsigned char c = i; if (i < 600) shift(c == 0); else shift(0);", 3),
    "tags": ("MPI_Sendrecv_replace(out, 2, MPI_BYTE, right, i, left, i, WORLD, MPI_STATUS_IGNORE);", 2 * N),
    "reduced counter": ("int n; MPI_Allreduce(&i, &n, 1, MPI_INT, MPI_MAX, WORLD); shift(i > 9);", N - 10),
    "prefetch": (
        """if (i) MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Irecv(in, 1, MPI_BYTE, left, 3, WORLD, &request); MPI_Send(out, 1, MPI_BYTE, right, 3, WORLD);
        if (i == N - 1) MPI_Wait(&request, MPI_STATUS_IGNORE);""",
        N,
    ),
}


@pytest.fixture(autouse=True)
def skip_at_once(monkeypatch):
    monkeypatch.setattr(limits, "TRANSFERS_BEFORE_SKIPPING", 0)
    monkeypatch.setattr(limits, "MOST_STEPS", 30_000)


@pytest.fixture(scope="module")
def looping(tmp_path_factory):
    bodies = {name: body for name, (body, _) in LOOPS.items()}
    bodies |= {"not linear": "back(1); last = (last * 5 + i) % 1000;", "different": "shift(i * 1L * i % 1009);"}
    start = "int a = 4, b = 9, *p = &a, *q = &b, last = 0; MPI_Request request;"
    loops = {name: f"{start} for (int i = 0; i < N; i++) {{ {body} }} shift(last);" for name, body in bodies.items()}
    return cases(tmp_path_factory.mktemp("loops"), loops, f"#define N {N}")


@pytest.mark.parametrize("case", LOOPS)
def test_long_loops_are_exact(looping, case):
    assert_exact(looping(case), ring(3, LOOPS[case][1]))


def test_a_value_that_is_not_linear_becomes_unknown(looping):
    prediction = looping("not linear")
    assert prediction.estimated.toarray().tolist() == ring(3, 1)
    assert prediction.workload.bytes[1, 0] == N


def test_iterations_that_differ_end_at_the_limit(looping):
    with pytest.raises(UsageError, match="more than 30,000 steps"):
        looping("different")
