"""These tests give the warning about a busy machine made-up readings."""

import os

import pytest

from pace.runtime.measure.load import Usage, busy_warning, usage


@pytest.mark.parametrize(
    ("after", "ending"),
    [(Usage(2, 20, 12), "1.2 of 2 cores"), (Usage(2, 20, 3), ""), (Usage(64, 640, 20), ""), (Usage(2, 0.1, 0.1), "")],
    ids=["busy", "quiet", "large", "brief"],
)
def test_it_warns_only_of_much_work_over_some_time(after, ending):
    assert busy_warning(Usage(after.cores, 0, 0), after).rpartition("took ")[2] == ending


def test_idle_time_our_own_and_other_cores_do_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1})
    monkeypatch.setattr(os, "times", lambda: (1, 0, 2, 0, 99))
    (tmp_path / "stat").write_text("cpu 9 9 9 9\ncpu0 900 0 0 0\ncpu1 400 0 100 300 100 0 0 100 50 0\nctxt 5\n")
    assert usage(str(tmp_path / "stat")) == (1, 10, 3)
    assert busy_warning(*[usage(str(tmp_path / "absent"))] * 2) == ""
