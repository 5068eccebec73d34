"""Packing stays correct where a user's own bounds look like tiles."""

from tests.kernels import Case, Program

WINDOW = "for (i = 0; i < n; i++) for (k = 0; k < 3; k++) for (j = 0; j < m; j++)"


def test_bits(tmp_path):
    cases = {
        "block_number": Case(
            """for (i = 0; i < n; i++) for (k = 0; k < 2; k++) for (int l = 4*k; l < 4*k + 4; l++)
                for (j = 0; j < m; j++) c[l*m + j] += b[k*m + j];""",
            "pack S1: j inside i",
            "b_packed",
        ),
        "one_statement_in_a_window": Case(
            f"{WINDOW} {{ if (j >= i && j < i + n - 10) a[k*m + j] += b[j]; c[k*m + j] -= b[j]; }}",
            "pack S1 S2: j inside i",
            "b_packed",
        ),
        "empty_window": Case(
            f"{WINDOW} {{ if (j >= i && j < i + n - 112) a[k*m + j] += b[j]; c[k*m + j] -= g[j]; }}",
            "pack S1: j inside i; pack S2: j inside i",
            "g_packed",
        ),
    }
    Program(tmp_path, cases, "generic").assert_same_bits()
