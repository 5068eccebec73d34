"""These functions take one loop through the SPMD vectorizer, without a native compiler."""

from pace.compiler.file import optimize
from tests.optimizing import job_for

DECLARATIONS = """double sqrt(double), fabs(double), floor(double), exp(double), log(double), pow(double, double);
double fmin(double, double); void abort(void); void *memcpy(void *, const void *, unsigned long); int g;
"""
PARAMETERS = "int n, int m, double *a, double *b, double *c, int *k, double **rows"


def remarks_on(loop, before="", **fields):
    """The loop stands in line 3, and may use `i` and `s`. Both are read after it."""
    text = f"{DECLARATIONS}{before} double f({PARAMETERS}) {{ double s = 0; int i = 0; {loop}\nreturn s + i; }}\n"
    job = job_for(text, **fields)
    job = job._replace(target=job.target._replace(features=job.target.features | {"avx", "avx2", "sse4.1"}))
    return [remark for remark in optimize(job).remarks if remark.function == "f"]


def remark_on(loop, before="", **fields):
    (remark,) = remarks_on(loop, before, **fields)
    assert not remark.failed, remark.reason
    return remark
