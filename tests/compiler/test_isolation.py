"""Whatever befalls one nest, the others in the file are still optimized."""

import os
import signal

import pytest

from pace.compiler import file, nest, parsed, triage
from pace.pao import pipeline
from pace.plan.parse import parse_directives
from pace.support import isolate
from tests.optimizing import SCALE, WAVE, function, job_for, planned, section

TILED = "tile S1: i=8"


@pytest.fixture(scope="module")
def job():
    names = ("before", "victim", "after")
    plan = "pace-plan 1\n" + "".join(section(SCALE, TILED, name) for name in names)
    return job_for("".join(function(SCALE, name) for name in names), plan)


def victim_of(job):
    result = file.optimize(job)
    assert [remark.status for remark in result.remarks] == ["optimized", "kept", "optimized"]
    assert "_before_" in result.text and "_after_" in result.text and "_victim_" not in result.text
    return result.remarks[1]


def spin():
    while True:
        pass


def recurse():
    recurse()


@pytest.mark.parametrize(
    ("mishap", "reason", "failed"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "the optimizer died of SIGKILL", True),
        (lambda: os._exit(0), "the optimizer died", True),
        (lambda: 1 // 0, "ZeroDivisionError", True),
        (lambda: bytearray(64 << 30), "MiB was spent", False),
        (recurse, "nested too deeply", False),
    ],
)
def test_a_mishap_in_the_child_costs_only_that_nest(job, monkeypatch, mishap, reason, failed):
    real = nest.build_model
    monkeypatch.setattr(nest, "build_model", lambda n, *rest: mishap() if n.function == "victim" else real(n, *rest))
    remark = victim_of(job)
    assert reason in remark.reason and remark.failed == failed


def test_a_fault_in_the_front_end_costs_only_that_function(job, monkeypatch):
    real = parsed.find_candidates
    monkeypatch.setattr(parsed, "find_candidates", lambda f, *a, **k: {}[1] if f.name == "victim" else real(f, *a, **k))
    remark = victim_of(job)
    assert remark.failed and "KeyError" in remark.reason


def test_a_fault_in_the_triage_costs_only_that_nest(monkeypatch):
    monkeypatch.setattr(triage, "is_native_stream", lambda one, _: one.function == "victim" and {}[1])
    remark = victim_of(job_for("".join(function(SCALE, name) for name in ("before", "victim", "after"))))
    assert remark.failed and "KeyError" in remark.reason


def test_endless_work_in_this_process_is_stopped(monkeypatch):
    monkeypatch.setattr(isolate, "CPU_SECONDS", 0.05)
    with pytest.raises(isolate.Exhausted, match="s was spent"), isolate.time_limit(1):
        spin()


def test_endless_work_is_stopped(monkeypatch):
    monkeypatch.setattr(isolate, "CPU_SECONDS", 0.05)
    with pytest.raises(isolate.Exhausted, match="s was spent"):
        isolate.isolated(spin)


def test_work_is_stopped_and_answers_whatever_signals_the_caller_ignores(monkeypatch):
    monkeypatch.setattr(isolate, "CPU_SECONDS", 0.05)

    def ignoring(number, work):
        before = signal.signal(number, signal.SIG_IGN)
        try:
            return isolate.isolated(work)
        finally:
            signal.signal(number, before)

    assert ignoring(signal.SIGCHLD, lambda: 7) == 7
    with pytest.raises(isolate.Exhausted):
        ignoring(signal.SIGVTALRM, spin)


def test_the_child_changes_nothing_here_and_is_not_heard(capfd):
    seen = []
    assert isolate.isolated(lambda: (seen.append(os.write(2, b"isl says")), "x" * 200_000)) == [None, "x" * 200_000]
    assert not seen and not capfd.readouterr().err


@pytest.mark.parametrize("phase", ["dependence analysis", "the search for a schedule", "code generation"])
def test_a_spent_quota_keeps_the_nest_and_is_no_fault(monkeypatch, phase):
    real = pipeline.quota
    monkeypatch.setattr(pipeline, "quota", lambda name, operations: real(name, 10 if name == phase else operations))
    result = planned(WAVE, TILED)
    (remark,) = result.remarks
    assert (result.text, remark.reason, remark.failed) == (None, f"its budget for {phase} was spent", False)


def test_an_illegal_schedule_from_the_search_never_becomes_code(monkeypatch):
    monkeypatch.setattr(pipeline, "follow", lambda *_: parse_directives("vectorize S1: j", "test"))
    result = planned(WAVE, TILED)
    assert result.text is None and result.remarks[0].failed
    assert "failed its check" in result.remarks[0].reason
