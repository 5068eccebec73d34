from pace.compiler.unit import optimize
from tests.optimizing import PRODUCT, function, job_for, section

PACKED = "tile S1: k=8, j=8; interchange S1: k/8, j/8, i; pack S1: j inside j/8"


def verdict_after(declaration):
    plan = f"pace-plan 1\n{section(PRODUCT, PACKED)}"
    return optimize(job_for(declaration + function(PRODUCT), plan)).verdicts[0]


def test_scratch_memory_never_goes_to_the_files_own_free():
    assert verdict_after("void free(void *);").status == "optimized"
    kept = verdict_after("static struct node *free;")
    assert (kept.status, "static 'free'" in kept.reason) == ("kept", True)
