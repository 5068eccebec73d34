from pace.compiler.file import optimize
from pace.toolchain.target import Target
from tests.optimizing import PRODUCT, function, job_for, section

PACKED = "tile S1: k=8, j=8; interchange S1: k/8, j/8, i; pack S1: j inside j/8"


def verdict_after(declaration, architecture):
    plan = f"pace-plan 1\n{section(PRODUCT, PACKED)}"
    return optimize(job_for(declaration + function(PRODUCT), plan, target=Target(architecture=architecture))).remarks[0]


def test_scratch_memory_never_goes_to_the_files_own_functions():
    assert verdict_after("static struct node *munmap, *free;", "x86_64").status == "optimized"
    assert verdict_after("int munmap();", "other").status == "optimized"
    kept = verdict_after("static struct node *munmap;", "other")
    assert (kept.status, "'munmap', which a static" in kept.reason) == ("kept", True)
