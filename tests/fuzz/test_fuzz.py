"""A quick seeded run of the fuzzer, and checks of the fuzzer itself."""

import sys

import pytest

from tests import harness
from tests.fuzz import plans
from tests.fuzz.builds import SANITIZE, Setting, build_harness
from tests.fuzz.campaign import Campaign, attempt, run_batch
from tests.fuzz.features import UNSPECIFIED
from tests.fuzz.flags import BATCH
from tests.fuzz.generate import generate
from tests.fuzz.loops import generate as loops
from tests.fuzz.printer import print_programs
from tests.kernels import require_isa

#: Each is run as `sitecustomize` in pace-cc's interpreter, and nowhere else.
DROPPED_DEPENDENCE = """
from pace.pao.model.polyhedral import Model
find = Model._find_dependences
Model._find_dependences = lambda *given: {
    pair: kept for pair, found in find(*given).items() if (kept := [one for one in found if one.kind != "flow"])
}
"""
DROPPED_OVERLAP_CHECK = """
from pace.pao.codegen.guard import Guard
assert Guard.rule_out_overlap
Guard.rule_out_overlap = lambda self, regions: None
"""


def run(seeds, setting, folder, shrink_attempts=0, without=frozenset()):
    objects = build_harness(setting, folder)
    return run_batch(seeds, Campaign(setting, objects, folder / "failures", shrink_attempts, without))


def failures(results):
    return [f"seed {result.seed}: {result.failure}: {result.detail}" for result in results if result.failure]


@pytest.mark.parametrize(("family", "first"), [("gcc", 5 * BATCH), ("clang", BATCH)])
def test_generated_programs_keep_their_bits(family, first, tmp_path):
    results = run(range(first, first + BATCH), Setting(harness.compiler(family)), tmp_path)
    assert not failures(results)
    assert sum(result.fast for result in results) > BATCH * 0.75
    # A planner that had stopped working would leave all to the search, which never shifts a lone statement.
    assert sum("shift" in result.verbs for result in results) > BATCH / 2


@pytest.mark.parametrize(("family", "first"), [("gcc", 2 * BATCH), ("gcc", 3 * BATCH), ("clang", 6 * BATCH)])
def test_generated_loops_keep_their_bits(family, first, tmp_path):
    require_isa("avx2")
    setting = Setting(harness.compiler(family))
    campaign = Campaign(setting, build_harness(setting, tmp_path), tmp_path / "failures", generate=loops.generate)
    results = run_batch(range(first, first + BATCH), campaign)
    assert not failures(results) and sum(result.fast for result in results) > BATCH / 2


def test_generated_programs_have_one_meaning(tmp_path):
    gcc, clang = harness.compiler("gcc"), harness.compiler("clang")
    harness.require(gcc, SANITIZE, tmp_path)
    assert not failures(run(range(BATCH), Setting(gcc, sanitize=1, against=clang), tmp_path, without=UNSPECIFIED))


def test_a_seed_gives_the_same_program_in_every_process():
    command = [sys.executable, "-m", "tests.fuzz", "--print", "--seeds=0:50"]
    printed = harness.execute(command, PYTHONHASHSEED="7").stdout
    assert printed == print_programs([generate(seed) for seed in range(50)]) + "\n"


def caught(fault, seeds, folder, monkeypatch):
    """The seeds at which a pace-cc with this fault gives wrong results. Every nest gets a plan, which is quick."""
    harness.patch_commands(folder, fault, monkeypatch)
    monkeypatch.setattr(plans, "SEARCHED", 0)
    monkeypatch.setattr(plans, "SPOILED", 1)
    setting = Setting(harness.compiler("gcc"))
    results = attempt([generate(seed) for seed in seeds], Campaign(setting, build_harness(setting, folder), folder))
    return [result.seed for result in results if result.failure == "mismatch"]


def test_a_dropped_dependence_is_caught(tmp_path, monkeypatch):
    assert caught(DROPPED_DEPENDENCE, range(BATCH), tmp_path, monkeypatch)


def test_a_dropped_overlap_check_is_caught_and_shrunk(tmp_path, monkeypatch):
    seed, *_ = caught(DROPPED_OVERLAP_CHECK, range(100, 104), tmp_path, monkeypatch)
    run([seed], Setting(harness.compiler("gcc")), tmp_path, shrink_attempts=2)
    folder = tmp_path / "failures" / str(seed)
    assert (folder / "shrunk" / "failure.txt").read_text().startswith("mismatch")
    assert len((folder / "shrunk" / "program.c").read_text()) < len((folder / "program.c").read_text())
