"""The profiler's pieces, on data made for them."""

import json
import sys

import pytest

from pace.pao.search import biases
from pace.pao.search.candidate import Effort
from pace.report.profile.tables import tables
from pace.runtime.profile import log
from pace.runtime.profile.feedback import Observation, read_feedback
from pace.runtime.profile.idleness import BusyInterval, blame
from pace.runtime.profile.limits import limits_of
from pace.runtime.profile.loops import outermost_loops
from pace.runtime.profile.probes import Probed, Row
from pace.runtime.profile.record import record
from pace.support.codec import FormatError
from tests import harness
from tests.optimizing import PRODUCT, SCALE, candidates, function, job_for, optimize

LOOPS = """#define EACH for (;;) \\
    while (1)
int f(void) { /* for (;;) { */
    const char *s = "for (;;) {"; // while
    for (int i = '{'; i < 9; i++)
        if (i) g();
        else
            do h(); while (0);
    g();
    do {
        for (;;) {}
    } while (g());
    while (g())
        ;
    if (1) for (;;)
        g();
    else h();
    for (;; {
"""


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_loops_are_found_in_source_text(tmp_path, start, newline):
    (tmp_path / "a.c").write_bytes((start + LOOPS.replace("\n", newline)).encode())
    assert outermost_loops(str(tmp_path / "a.c")) == [(5, 8), (10, 12), (13, 14), (15, 16), (18, 18)]
    assert outermost_loops(str(tmp_path)) == []


def test_a_module_that_cannot_be_read_keeps_its_name_and_breaks_no_pipe():
    script = """import signal, pace.runtime.profile.symbols as s
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
print({frames[0].function for frames in s.resolve(("[vdso]", offset) for offset in range(50_000)).values()})"""
    assert harness.execute([sys.executable, "-c", script]).stdout == "{'[vdso]'}\n"


def test_idle_time_is_shared_among_those_who_work():
    team = {(1, n): (0, 100) for n in range(3)}
    intervals = [BusyInterval((1, 0), 0, 100, 7), BusyInterval((1, 1), 0, 40, 8), BusyInterval((2, 5), 0, 100, 9)]
    assert blame(intervals, team) == {7: 20 + 2 * 60, 8: 20}


def test_counters_are_read_where_the_kernel_offers_them():
    """Software events stand in for the hardware's: they come through the same calls."""
    clocks = dict.fromkeys(log.COUNTERS, (1, 1)) | {"cache_misses": (1, 999)}
    found = record(["sh", "-c", "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done"], 250, counters=clocks).log
    if not found.counters:
        pytest.skip("perf_event_open is not allowed here")
    assert found.counters == ["cycles", "instructions", "page_faults"]
    assert found.samples and all(min(sample.counters) > 0 for sample in found.samples)


def test_counters_get_columns():
    counts = {"cycles": 1000, "instructions": 2500, "cache_misses": 1200}
    function = {"name": "f", "module": "app", "seconds": 1, "total_seconds": 1, "idle_seconds": 0, "counters": counts}
    empty = {"nests": [], "lines": [], "contexts": []}
    (table,) = tables({"sampled_seconds": 1, "counters": list(counts), "functions": [function], **empty}, 5)
    assert list(zip(table.heads, table.rows[0][0], strict=True))[2:4] == [("IPC", "2.50"), ("cache misses", "1,200")]


@pytest.mark.parametrize(
    ("trips", "missed_lines", "limit"),
    [
        (100, None, "compute"),
        (20_000, None, "L2 bandwidth"),
        (10**7, None, "memory bandwidth"),
        (10**7, 5, "L2 bandwidth"),
    ],
)
def test_the_limit_follows_the_sizes_that_were_seen(trips, missed_lines, limit):
    facts = {
        "statements": [{"loops": [0], "density": 1, "operations": 1}],
        "arrays": [[{"bytes": 8, "subscripts": [[0]]}]],
        "model": {"fast": {"compute": 0.1, "is_chained": False, "waiting": 0, "traffic": [0, 0]}},
        "machine": {"capacities": [32768, 1 << 20], "bytes_per_cycle": [32, 4], "line_bytes": 64},
    }
    assert limits_of(Probed(facts, [Row(0, 3, 1.0, [], [trips])]), 3, missed_lines)["limit"] == limit


@pytest.mark.parametrize(("share", "effort", "count"), [(0.5, Effort.FULL, -biases.BUDGET), (0.0, Effort.QUICK, 0)])
def test_feedback_sets_the_sizes_and_the_budget(monkeypatch, share, effort, count):
    seen = []

    class Spy(biases.Search):
        def best(self, start, effort):
            seen.append((sorted(self.model.nest.size_estimates.values()), effort, self.estimator.count))
            return start

    monkeypatch.setattr(biases, "Search", Spy)
    monkeypatch.setattr("pace.compiler.workers.Workers.run", lambda _, work, later: work.function())
    observed = Observation("src/test.c", candidates(function(PRODUCT))[0].name, share, (("n", 5), ("m", 70), ("p", 33)))
    optimize(job_for(function(PRODUCT), feedback=(observed._replace(source="other.c", sizes=()), observed)))
    assert seen[0] == ([5, 33, 70], effort, count)


@pytest.mark.parametrize("size", [-5, 0, 1, 3, 1 << 31])
def test_no_size_in_a_profile_breaks_the_compiler(size):
    observed = Observation("test.c", candidates(function(SCALE))[0].name, 0.5, (("m", size), ("n", size)))
    outcome = optimize(job_for(function(SCALE), feedback=(observed,), profile=True, eager=True))
    assert [(remark.status, remark.failed) for remark in outcome.remarks] == [("optimized", False)]


NEST = {"probed": True, "source": "a.c", "name": "f.1234", "share": 0.5, "sizes": {"n": 7}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_feedback_is_read(tmp_path, encoding):
    (tmp_path / "p").write_text(json.dumps({"pace-profile": 1, "nests": [NEST, {"probed": False}]}), encoding)
    assert read_feedback(str(tmp_path / "p")) == (Observation("a.c", "f.1234", 0.5, (("n", 7),)),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a profile"),
        ("[" * 100_000, "is not a profile"),
        ('{"pace-profile": 2}', "version 2"),
        (json.dumps({"pace-profile": 1, "nests": [NEST | {"sizes": {"n": 1e99}}]}), "is not a profile"),
        (json.dumps({"pace-profile": 1, "nests": [NEST | {"share": float("nan")}]}), "is not a profile"),
    ],
    ids=["empty", "deep", "later", "huge", "nan"],
)
def test_bad_feedback_is_named(tmp_path, text, message):
    (tmp_path / "p").write_text(text)
    with pytest.raises(FormatError, match=message):
        read_feedback(str(tmp_path / "p"))
