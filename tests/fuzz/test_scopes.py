"""Names hide each other only where that leaves the meaning as it was."""

from dataclasses import replace

import pytest

from tests import harness
from tests.fuzz.builds import Builds, Setting, build_harness
from tests.fuzz.flags import FLAG_SETS
from tests.fuzz.generate import generate
from tests.fuzz.printer import print_programs
from tests.fuzz.scopes import renamed

FUNCTION = """int h1_0(int x2, int x3) {
    enum { g4 = 5 };
    if (x2) {
        int t5 = g4 + shape->n;
        return t5;
    }
    return g6_0;
}"""


@pytest.mark.parametrize(("name", "spelling"), [("t5", "g6_0"), ("t5", "x2"), ("t5", "n"), ("g4", "g7_0")])
def test_a_name_hides_one_that_its_block_does_not_use(name, spelling):
    assert renamed([FUNCTION.split("\n")], [(name, spelling)]) == [FUNCTION.replace(name, spelling).split("\n")]


@pytest.mark.parametrize(("name", "spelling"), [("t5", "g4"), ("g4", "g6_0"), ("g4", "x3"), ("x3", "g6_0")])
def test_a_rename_that_would_clash_is_left_out(name, spelling):
    assert renamed([FUNCTION.split("\n")], [(name, spelling)]) == [FUNCTION.split("\n")]


def test_generated_renames_keep_the_results(tmp_path):
    hiding = [program for program in map(generate, range(100)) if program.renames]
    texts = [print_programs(hiding), print_programs([replace(program, renames=()) for program in hiding])]
    setting, outputs = Setting(harness.compiler("gcc")), []
    builds = Builds(tmp_path, setting, FLAG_SETS[0], build_harness(setting, tmp_path))
    for text in texts:
        (tmp_path / "program.c").write_text(text)
        outputs.append(builds.unoptimized().stdout)
    assert texts[0] != texts[1]
    assert outputs[0] == outputs[1] and "ended" not in outputs[0]
