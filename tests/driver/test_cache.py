"""These tests check the cache of results, alone and in builds."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from pace.support import cache
from tests.driver.support import HEADER, patched

LINE = ("-O2", "-c", "kernel.c", "-MD", "--pace-strict", "--pace-eager", "--pace-trace")
BROKEN = patched("unit.optimize = None")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def entries(home):
    return [path for path in home.rglob("*") if path.is_file()]


def test_the_least_recently_used_entries_go(home):
    names = [f"0{index:039}" for index in range(4)]
    for age, name in enumerate(names[:3]):
        cache.store(name, bytes(10_000), limit_bytes=16 * 35_000)
        os.utime(next(home.rglob(name[1:])), (age, age))
    assert cache.load(names[0])
    cache.store(names[3], bytes(10_000), limit_bytes=16 * 35_000)
    assert [cache.load(name) is not None for name in names] == [True, False, True, True]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: b"", lambda data: data[:-1] + b"!"])
def test_a_damaged_entry_is_a_miss(home, damage):
    cache.store(cache.key("a"), b"data")
    [path] = entries(home)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.load(cache.key("a")) is None


def test_the_parts_of_a_key_do_not_run_together():
    assert cache.key("ab", "c") != cache.key("a", "bc")


def test_a_rebuild_needs_no_optimizer_until_an_input_changes(project, home):
    first = project.pace(*LINE)
    project.remove(first)
    assert project.pace(*LINE, command=BROKEN) == first
    project.assert_links_and_runs_fast("kernel.o")
    assert project.pace(*LINE, "-funsigned-char", command=BROKEN).status == 1
    project.write("empty.plan", "pace-plan 1\n")
    assert project.pace(*LINE, "--pace-plan=empty.plan", command=BROKEN).status == 1
    project.write("kernel.h", HEADER.replace("300", "301"))
    assert project.pace(*LINE, command=BROKEN).status == 1


def test_a_ruined_or_unwritable_cache_gives_the_same_object(project, home):
    first = project.pace(*LINE)
    assert first.status == 0 and entries(home)
    for path in entries(home):
        path.write_bytes(path.read_bytes()[:-5])
    project.remove(first)
    assert project.pace(*LINE) == first
    project.remove(first)
    assert project.pace(*LINE, PACE_HOME=str(project.folder / "kernel.h" / "home")) == first


def test_a_full_disk_leaves_no_part_of_an_entry(home, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", refuse)
    cache.store(cache.key("a"), b"data")
    assert cache.load(cache.key("a")) is None and not entries(home)


def test_compiles_that_share_an_entry_run_at_once(project):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda index: project.pace(*LINE, "-o", f"{index}.o"), range(3)))
    assert [result.status for result in results] == [0, 0, 0]
    assert len({(project.folder / f"{index}.o").read_bytes() for index in range(3)}) == 1
    project.assert_links_and_runs_fast("0.o")
