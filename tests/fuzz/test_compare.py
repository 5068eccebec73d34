"""Each kind of fault is noticed. A script stands in for pace-cc, and adds the fault to the source."""

from itertools import count, islice

import pytest

from tests import harness
from tests.fuzz.builds import Builds, Setting, build_harness
from tests.fuzz.compare import compare
from tests.fuzz.features import UNSPECIFIED
from tests.fuzz.flags import Flags
from tests.fuzz.generate import generate
from tests.fuzz.printer import print_programs

STAND_IN = """#!/bin/sh
echo '{{"regions": []}}' > report.json
cp {emitted} emitted.c
exec "$PACE_CC" -w -ffp-contract=off -ftrapping-math faulty.c {harness} -o paced -lm
"""
LIBRARY = "int fesetround(int), feclearexcept(int); char *getenv(const char *);\n"
DIVISION = "{ volatile double zero = 0; zero = 1 / zero; } CALL"
PLAIN = Flags(("-O1", "-ffp-contract=off"))


def kinds(programs, fault, folder, flags=PLAIN, emitted="faulty.c"):
    """`fault` takes the place of each call of a kernel, and has that call where it says CALL."""
    setting = Setting(harness.compiler("gcc"), pace_cc=str(folder / "stand-in"))
    objects, text = build_harness(setting, folder), print_programs(programs)
    lines = (fault.replace("CALL", line) if line.startswith("    kernel(") else line for line in text.splitlines())
    (folder / "program.c").write_text(text)
    (folder / "faulty.c").write_text(LIBRARY + "\n".join(lines))
    (folder / "stand-in").write_text(STAND_IN.format(emitted=emitted, harness=objects[0]))
    (folder / "stand-in").chmod(0o755)
    failures, _ = compare(programs, Builds(folder, setting, flags, objects))
    return {failure.kind for failure in failures.values()}


def ordinary_programs():
    return [generate(seed, UNSPECIFIED) for seed in range(8)]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("CALL", set()),
        ("if (call->data[0]) ((volatile char *)call->data[0])[-1]; CALL", {"crash"}),
        (DIVISION, {"exception"}),
        ("fesetround(0); CALL", {"mismatch"}),
        ("CALL feclearexcept(-1);", set()),
        ('CALL if (!getenv("OMP_THREAD_LIMIT")) feclearexcept(-1);', {"lost-exception"}),
    ],
)
def test_a_fault_gets_its_kind(fault, expected, tmp_path):
    assert kinds(ordinary_programs(), fault, tmp_path, PLAIN._replace(parallel=True)) == expected


def test_an_exception_that_the_generated_c_does_not_ask_for_is_told_apart(tmp_path):
    assert kinds(ordinary_programs(), DIVISION, tmp_path, emitted="program.c") == {"speculation"}


def test_where_c_leaves_a_choice_the_unoptimized_result_is_not_enough(tmp_path):
    programs = islice((p for seed in count() if "libm_of_counters" in (p := generate(seed)).features), 10)
    assert kinds(list(programs), "CALL", tmp_path, Flags(("-O3", "-ffp-contract=off"))) == {"mismatch"}
