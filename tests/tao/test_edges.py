from tests.kernels import Case, Program


def test_a_statement_that_seldom_runs_and_has_no_vectors_leaves_its_loop_scalar(tmp_path):
    nest = """for (i = 0; i < n; i++) for (j = 0; j < m; j++) {
        a[i*m + j] *= 3;
        if (j == 2) c[i*m + j] = (double)((long double)b[i*m + j] / 3);
    }"""
    Program(tmp_path, {"edge": Case(nest, "vectorize S1: i")}, "generic").assert_same_bits()
