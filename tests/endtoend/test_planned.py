"""These schedules are legal, but easy to lower wrongly. Each program's first comment holds its directives.

The comment may also name a compiler other than gcc.
"""

import re
from pathlib import Path

import pytest

from pace.cfront.skim import skim
from pace.cfront.unit import TranslationUnit
from pace.scop.detect import find_candidates
from pace.toolchain.target import Target
from tests import harness


@pytest.mark.parametrize("program", sorted((Path(__file__).parent / "planned").glob("*.c")), ids=lambda path: path.stem)
def test_planned(program, tmp_path):
    source = program.read_text()
    cc, directives = (
        harness.compiler("clang" if "compiler: clang" in source else "gcc"),
        re.findall("plan: (.*)", source),
    )
    text = harness.execute([harness.compiler("gcc"), "-O2", "-E", program]).stdout
    unit = TranslationUnit(text, skim(text), Target())
    (candidate,) = find_candidates(unit.function("kernel"), unit.function, Target(), eager=True)
    (tmp_path / "plan").write_text("\n".join(["pace-plan 1", f"nest {candidate.name} {{", *directives, "}\n"]))
    options = ["--pace-eager", f"--pace-plan={tmp_path / 'plan'}"]
    if "parallel" in directives[0]:
        harness.require(cc, ("-fopenmp",), tmp_path)
        options.append("--pace-parallel")
    result = harness.compare(program, tmp_path, cc, harness.PLAIN, options, OMP_NUM_THREADS="3")
    assert result.pace.output == result.native.output
    assert result.optimized("kernel")[0]["transforms"][0] == directives[0]
    assert result.pace.fast
