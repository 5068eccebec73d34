"""The search leaves a branch that skips a loop where it is, and optimizes the loops inside it."""

import re
from pathlib import Path

import pytest

from pace.compiler.file import optimize
from pace.toolchain.target import Target
from tests import harness
from tests.optimizing import PARAMETERS, assert_same_bits, function, job_for, model_of

IK, J = "for (int i = 0; i < n; i++) for (int k = 0; k < p; k++)", "for (int j = 0; j < m; j++)"
UPDATE = "c[i][j] += a[i][k] * b[k][j];"
SPELLINGS = {
    "continue": f"{IK} {{ if (a[i][k] < 0) continue; {J} {UPDATE} }}",
    "mask": f"{IK} if (x[k] > 0) {J} {UPDATE}",
    "flag": f"{IK} {{ int wanted = a[i][k] * x[k] > 0; if (wanted) {J} {UPDATE} }}",
    "two tests": f"{IK} if (x[i] > 0) if (y[k] > 0) {J} {UPDATE}",
    "two statements": f"{IK} if (x[k] > 0) {J} {{ double t = a[i][k] - b[k][j]; c[i][j] += t * t; y[j] += t; }}",
    "two loops": f"{IK} if (x[k] > 0) {{ {J} {UPDATE} {J} y[j] += c[i][j]; }}",
    "both sides": f"{IK} if (x[k] > 0) {J} {UPDATE} else {J} y[j] += b[k][j];",
    "test of what the loop changes": f"{IK} if (c[i][k] > 0) {J} {UPDATE}",
}
AROUND_NEST = f"for (int i = 0; i < n; i++) if (x[i] > 0) {J} for (int k = 0; k < p; k++) {UPDATE}"


def remarks(nest, **target):
    return optimize(job_for(function(nest), "pace-plan 1\nset isa = avx2\n", target=Target(**target))).remarks


def changed_loops(remark):
    assert remark.status == "optimized", remark.reason
    return set(re.findall(r"\b[ijk]\b", " ".join(remark.transforms)))


def has_masks(remark):
    return "mask" in remark.code[: remark.code.index("\n}\n")]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_only_the_skipped_loop_changes(spelling):
    (remark,) = remarks(SPELLINGS[spelling])
    assert changed_loops(remark) == {"j"}
    assert not has_masks(remark)


def test_a_skipped_nest_is_optimized_alone():
    outer, inner = remarks(AROUND_NEST)
    assert "skips inner loops" in outer.reason
    assert "j" in changed_loops(inner)


def test_a_test_that_the_native_compiler_would_move_out_of_the_loop_stays_outside():
    nest = f"{IK} {J} if (a[i][k] > 0) {UPDATE}"
    assert all(changed_loops(one) == {"j"} for one in remarks(nest, vectorizes=True) if one.status == "optimized")


@pytest.mark.parametrize(("length", "skipped"), [(3, 0), (16, 0), (17, 1)])
def test_a_short_loop_may_be_if_converted(length, skipped):
    model = model_of(f"{IK} if (a[i][k] > 0) for (int j = 0; j < {length}; j++) {UPDATE}")
    assert model.statements[-1].skipped_loops == skipped


def test_other_statements_may_leave_the_loop():
    columns = "for (int k = 0; k < p; k++) y[i] += b[k][i];"
    (remark,) = remarks(f"for (int i = 0; i < n; i++) {{ {columns} if (x[i] > 0) {J} c[i][j] *= 2; }}")
    assert {"distribute S1 | S2: i", "vectorize S1: i", "vectorize S2: j"} <= set(remark.transforms)


def test_a_plan_may_vectorize_across_the_branch(tmp_path):
    assert_same_bits(tmp_path, [(AROUND_NEST, "vectorize S1: i")])


def test_bits(tmp_path):
    nests = [SPELLINGS[name] for name in ("two tests", "two statements", "test of what the loop changes")]
    program = [f'#include "{Path(harness.__file__).parent / "traps/trap.h"}"']
    program += [f"KERNEL {function(nest, f'case{number}')}" for number, nest in enumerate(nests)]
    program.append(f"""
        int main(void) {{
            void (*volatile cases[])({PARAMETERS}) = {{case0, case1, case2}};
            for (int at = 0; at < 3; at++) {{
                double *all = doubles(242 * 80), (*row)[80] = (void *)all;
                cases[at](37, 77, 29, row, row + 80, row + 160, row[240], row[241]);
                show("all", all, 242 * 80 * sizeof *all);
            }}
        }}""")
    result = harness.compare("\n".join(program), tmp_path, options=("--pace-eager",))
    assert result.pace.output == result.native.output != ""
    regions = [region for region in result.regions if region["function"].startswith("case")]
    assert [(bool(one["transforms"]), result.pace.fast[one["nest"]]) for one in regions] == [(True, 1)] * 3
