"""Waits for a lock are blamed on the code that holds it."""

from functools import cache
from pathlib import Path

import pytest

from tests import harness
from tests.mpi import profile_job


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @cache
    def built(family):
        path = tmp_path_factory.mktemp("locks") / "locks"
        harness.execute(
            [harness.compiler(family), "-O2", "-g", "-fopenmp", Path(__file__).with_name("locks.c"), "-o", path]
        )
        return path

    return built


def blame(profile):
    return {one["name"]: one["lock_wait_seconds"] for one in profile["functions"] if one["lock_wait_seconds"] > 0.02}


@pytest.mark.parametrize(
    ("family", "kind"),
    [("gcc", "mutex"), ("gcc", "rwlock"), ("gcc", "critical"), ("clang", "critical"), ("gcc", "omp_lock")],
)
def test_the_code_inside_the_lock_is_blamed(program, tmp_path, family, kind):
    done, profile = profile_job(tmp_path, program(family), kind)
    found = blame(profile)
    assert max(found, key=found.get) == "guarded_work" and "free_work" not in found
    assert "lock was awaited" in done.stderr and "Waits for locks" in (tmp_path / "run.html").read_text()
    assert not any("pace-" in function["module"] for function in profile["functions"])


def test_a_holder_that_sleeps_is_blamed_where_it_unlocks(program, tmp_path):
    assert list(blame(profile_job(tmp_path, program("gcc"), "asleep")[1])) == ["locked"]


def test_readers_do_not_wait_for_each_other(program, tmp_path):
    assert blame(profile_job(tmp_path, program("gcc"), "readers")[1]) == {}


def test_a_program_that_handles_the_samplers_signal_gets_only_its_own(program, tmp_path):
    assert profile_job(tmp_path, program("gcc"), "handler")[0].stdout == "1\n"
