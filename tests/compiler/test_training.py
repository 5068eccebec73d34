"""These tests check what `pace learn` gets from the compiler."""

from pace.compiler.training import TrainingFile
from tests.optimizing import job_for

SOURCE = """void kernel(int n, const double *a, double *s) {
    for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) s[j] += a[i * n + j]; }
"""


def test_a_file_gives_its_nests_and_code_only_for_a_plan_that_applies():
    file = TrainingFile(job_for(SOURCE, eager=True))
    (nest,) = file.outermost_nests("kernel")
    assert file.outermost_nests("other") == [] and next(file.all_nests()).name == nest.name

    def compiled(directive):
        return file.compile(f'pace-plan 1\nfile "{file.name}" {{ nest {nest.name} {{ {directive} }} }}', parallel=False)

    assert "_kernel" in compiled("tile S1: j=8").text
    assert compiled("tile S1: absent=8") is None
