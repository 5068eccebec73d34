"""A quick seeded run of the fuzzer, and checks of the fuzzer itself."""

import shlex
import sys

import pytest

from tests import harness
from tests.fuzz.campaign import BATCH, Campaign, run_batch
from tests.fuzz.generate import generate
from tests.fuzz.printer import print_programs
from tests.fuzz.trial import SANITIZE, Setting, build_harness

#: A faulty compiler, which runs plain loops backwards whatever their dependences.
REVERSING = r"""
import re, subprocess, sys
text = open("program.c").read()
upward = r"int ([ijk]) = (\d); \1 < ([^;]+); \1\+\+\)"
open("wrong.c", "w").write(re.sub(upward, r"int \1 = \3 - 1; \1 >= \2; \1--)", text))
sys.exit(subprocess.call(["wrong.c" if word == "program.c" else word for word in sys.argv[1:]]))
"""


def run(seeds, setting, folder, shrink_attempts=0):
    return run_batch(seeds, Campaign(setting, build_harness(setting, folder), folder / "failures", shrink_attempts))


def failures(results):
    return [f"seed {result.seed}: {result.failure}: {result.detail}" for result in results if result.failure]


@pytest.mark.parametrize(("family", "first"), [("gcc", 0), ("clang", BATCH)])
def test_generated_programs_keep_their_bits(family, first, tmp_path):
    results = run(range(first, first + BATCH), Setting(harness.compiler(family)), tmp_path)
    assert not failures(results)
    assert sum(result.fast for result in results) > BATCH / 2


def test_generated_programs_have_one_meaning(tmp_path):
    gcc, clang = harness.compiler("gcc"), harness.compiler("clang")
    harness.require(gcc, SANITIZE, tmp_path)
    assert not failures(run(range(BATCH), Setting(gcc, sanitize=True, against=clang), tmp_path))


def test_a_seed_gives_the_same_program_in_every_process():
    command = [sys.executable, "-m", "tests.fuzz", "--print", "--seeds=0:50"]
    printed = harness.execute(command, PYTHONHASHSEED="7").stdout
    assert printed == print_programs([generate(seed) for seed in range(50)]) + "\n"


def test_a_reversed_loop_is_caught_and_shrunk(tmp_path):
    gcc, wrong = harness.compiler("gcc"), tmp_path / "wrong-cc"
    wrong.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", REVERSING, gcc])} "$@"\n')
    wrong.chmod(0o755)
    setting = Setting(gcc, against=str(wrong))
    caught = [result.seed for result in run(range(8), setting, tmp_path) if result.failure == "mismatch"]
    assert caught
    run(caught[:1], setting, tmp_path, shrink_attempts=10)
    folder = tmp_path / "failures" / str(caught[0])
    assert (folder / "shrunk" / "failure.txt").read_text().startswith("mismatch")
    assert len((folder / "shrunk" / "program.c").read_text()) < len((folder / "program.c").read_text())
