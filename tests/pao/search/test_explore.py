"""With no directives, the search finds the kind of schedule that each kind of nest needs. Sizes are its own choice."""

import re

from pace.compiler.file import optimize
from pace.machine.costs import Costs
from pace.machine.model import Machine
from pace.toolchain.target import Target
from tests.optimizing import job_for

INSIDE = "for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)"
SQUARE = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)"
#: However little the search gains, no loop of the nest runs in masked lanes instead.
WITHOUT_GIVING_WAY = Machine(costs=Costs(least_gain_over_masked_lanes=1))


def found(nest, **target):
    """Returns the directives that the search chooses, one to a line."""
    text = f"void f(int n, int steps, double *a, double *b, double *c) {{ {nest} }}\n"
    job = job_for(text, "pace-plan 1\nset isa = avx2\n", target=Target(**target), machine=WITHOUT_GIVING_WAY)
    (remark,) = optimize(job).remarks
    assert not remark.failed, remark.reason
    return "\n".join(remark.transforms)


def lacking(plan, *patterns):
    return [pattern for pattern in patterns if not re.search(pattern, plan)]


def sweep(new, old):
    neighbours = f"{old}[(i - 1)*n + j] + {old}[(i + 1)*n + j] + {old}[i*n + j - 1] + {old}[i*n + j + 1]"
    return f"{INSIDE} {new}[i*n + j] = ({neighbours}) * 0.25;"


def test_a_product_gets_a_packed_register_tile():
    plan = found(f"{SQUARE} for (int k = 0; k < n; k++) c[i*n + j] += a[i*n + k] * b[k*n + j];")
    assert not lacking(plan, r"tile S1: .*k=", r"unroll S1: .*i=", "vectorize S1: j", "pack S1: j"), plan


def test_lu_gets_a_blocked_reduction():
    plan = found(
        """for (int k = 0; k < n; k++) for (int i = k + 1; i < n; i++) {
            a[i*n + k] /= a[k*n + k];
            for (int j = k + 1; j < n; j++) a[i*n + j] -= a[i*n + k] * a[k*n + j];
        }"""
    )
    assert not lacking(plan, r"tile .*k=", r"unroll S2\.core.*i=", r"vectorize S2\.core.*: j", r"pack S2\.core"), plan


def test_a_stencil_gets_time_tiles():
    plan = found(f"for (int t = 0; t < steps; t++) {{ {sweep('b', 'a')} {sweep('a', 'b')} }}")
    assert not lacking(plan, r"skew .*i=.*t", r"tile .*t=.*i=", "vectorize S1.*: j", "vectorize .*S2.*: j"), plan


def test_gauss_seidel_gets_a_wavefront():
    plan = found(f"for (int t = 0; t < steps; t++) {sweep('a', 'a')}")
    assert not lacking(plan, r"skew S1: j=.*i", r"vectorize S1.*: i"), plan


def test_a_sum_is_vectorized_only_if_the_flags_allow_reassociation():
    nest = f"{SQUARE} c[0] += a[i*n + j] * b[i*n + j];"
    assert "vectorize S1: j" in found(nest, reassociates=True)
    assert "vectorize" not in found(nest)


def test_an_innermost_loop_is_not_taken_for_the_pivot_of_an_elimination():
    body = "a[i*n + j] *= b[k*n + i]; a[k*n + i] += a[i*n + k] / 3;"
    assert "cut" not in found(f"{SQUARE} for (int k = j; k < n; k++) {{ {body} }}")
