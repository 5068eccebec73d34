"""A file's budget goes to its likeliest nests, and gives the same result whatever the cache and the workers."""

import json
import os
from unittest.mock import Mock

import pytest

from pace.compiler import choices, effort, file, nest
from pace.compiler.workers import Work, Workers
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.plan.parse import parse_directives
from pace.runtime.profile.feedback import Observation
from pace.support import cache
from tests.optimizing import PRODUCT, SCALE, function, job_for

TRANSPOSE = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[j][i] = b[i][j] + {};"
CHAIN = "for (int i = 0; i < n; i++) for (int j = 1; j < m; j++) x[j] = x[j - 1] * {}.5 + x[m - 1];"


@pytest.fixture(autouse=True)
def _cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MAKEFLAGS", raising=False)


@pytest.fixture
def searches(tmp_path, monkeypatch):
    """Returns a function that lists the functions whose nests have been searched since its last call."""
    log, real = tmp_path / "searches", nest.decide

    def decide(model, *rest):
        with log.open("a") as stream:
            print(model.nest.function, file=stream)
        return real(model, *rest)

    def taken():
        names = log.read_text().split() if log.exists() else []
        log.write_text("")
        return names

    monkeypatch.setattr(nest, "decide", decide)
    return taken


@pytest.fixture
def small_budget(monkeypatch):
    """The budget ends with the first search for a nest without reuse."""
    monkeypatch.setitem(effort.LIMITS, "default", effort.LIMITS["default"]._replace(for_file=1, for_each_loop=0))


def transposes(count):
    return "".join(function(TRANSPOSE.format(number), f"f{number}") for number in range(count))


def fates(result):
    return {remark.function: remark.kind or remark.status for remark in result.remarks if not remark.is_loop}


def call(name):
    return f"{name}(n, m, p, a, b, c, x, y);"


def test_the_budget_goes_to_the_nest_that_is_called_in_a_loop(small_budget):
    text = transposes(3) + function(f"{call('f0')} while (p--) {{ {call('f1')} puts(0); }}", "solve")
    result = file.optimize(job_for("int puts(const char *);" + text))
    assert [fates(result)[f"f{number}"] for number in range(3)] == [
        "FILE_BUDGET_SPENT",
        "optimized",
        "FILE_BUDGET_SPENT",
    ]
    assert "budget" in result.remarks[0].reason and "--pace-effort=high" in result.remarks[0].advice


def test_nests_with_reuse_have_a_budget_of_their_own(small_budget):
    found = fates(file.optimize(job_for(transposes(2) + function(PRODUCT, "product"))))
    assert found == {"f0": "optimized", "f1": "FILE_BUDGET_SPENT", "product": "optimized"}


@pytest.mark.parametrize("fields", [{"effort": "high"}, {"eager": True}])
def test_options_lift_the_budget(small_budget, fields):
    assert set(fates(file.optimize(job_for(transposes(3), **fields))).values()) == {"optimized"}


def test_a_profile_outranks_the_guess_and_the_budget(small_budget):
    job = job_for(transposes(4))
    names = [remark.nest for remark in file.optimize(job).remarks]
    seen = (Observation("test.c", names[3], 0.5, ()), Observation("test.c", names[2], 0.005, ()))
    assert (
        list(fates(file.optimize(job._replace(feedback=seen))).values())
        == ["FILE_BUDGET_SPENT"] * 2 + ["optimized"] * 2
    )


def test_the_recorded_plan_gives_the_same_text_although_it_costs_no_search(small_budget):
    first = file.optimize(job_for(transposes(3)))
    replayed = file.optimize(job_for(transposes(3), first.plan))
    assert list(fates(replayed).values()) == ["optimized", "SEARCH_OFF", "SEARCH_OFF"]
    assert (replayed.text, replayed.plan, replayed.warnings) == (first.text, first.plan, ())


def test_a_report_changes_nothing(small_budget):
    assert file.optimize(job_for(transposes(3), thorough=False)).text == file.optimize(job_for(transposes(3))).text


def test_a_report_changes_nothing_beside_a_function_that_is_switched_off():
    text = function(PRODUCT, "first") + function(PRODUCT, "second")
    job = job_for(text, 'pace-plan 1\nfile "test.c" {\nfunction first {\nset optimize = off\n}\n}\n')
    assert file.optimize(job).text == file.optimize(job._replace(thorough=False)).text is not None


def test_a_nest_that_gets_no_code_does_not_keep_its_equals(monkeypatch):
    def generate_code(decision, versions, *rest):
        if versions.extents.model.nest.function == "f0":
            raise Declined(Why.CONDITIONAL_INPUT())
        return real(decision, versions, *rest)

    real = nest.generate_code
    monkeypatch.setattr(nest, "generate_code", generate_code)
    result = file.optimize(job_for(function(TRANSPOSE.format(1), "f0") + function(TRANSPOSE.format(1), "f1")))
    assert fates(result) == {"f0": "CONDITIONAL_INPUT", "f1": "optimized"}


def test_futile_searches_end_soon(searches):
    text = "".join(
        function(CHAIN.format(number).replace("x[", "a[0][").replace("i < n", "i < 9"), f"f{number}")
        for number in range(40)
    )
    assert "optimized" not in fates(file.optimize(job_for(text))).values()
    assert 0 < len(searches()) < 30


def test_a_minor_nest_that_runs_once_is_cold(searches):
    functions = "static " + function(TRANSPOSE.format(1), "prepare") + "static " + function(PRODUCT, "product")
    once = functions + function(call("prepare") + call("product"), "main")
    assert fates(file.optimize(job_for(once))) == {"prepare": "COLD", "product": "optimized"}
    assert searches() == ["product"]
    assert fates(file.optimize(job_for(once, effort="high")))["prepare"] == "optimized"
    assert (
        fates(file.optimize(job_for(functions + function(call("prepare") + call("product"), "solve"))))["prepare"]
        == "optimized"
    )


def test_the_only_nest_is_never_cold():
    text = "static " + function(TRANSPOSE.format(1), "prepare") + function(call("prepare"), "main")
    assert fates(file.optimize(job_for(text))) == {"prepare": "optimized"}


def test_only_the_likeliest_nests_get_versions_by_shape():
    text = "".join(function(PRODUCT.replace("+=", f"+= {number + 2} *"), f"f{number}") for number in range(3))
    for name, expected in {"low": [False] * 3, "default": [True, True, False]}.items():
        remarks = file.optimize(job_for(text, effort=name)).remarks
        assert [remark.status for remark in remarks] == ["optimized"] * 3
        assert [remark.plan.count("version ") > 1 for remark in remarks] == expected


def test_an_edit_repeats_only_its_own_search(searches, monkeypatch, tmp_path):
    rest = function(PRODUCT, "product") + function(CHAIN.format(1), "chain")
    file.optimize(job_for(function(SCALE, "edited") + rest))
    assert sorted(searches()) == ["chain", "edited", "product"]
    edited = job_for("\n\nint added;\n" + function(SCALE.replace("+ a", "- a"), "edited") + rest)
    warm = file.optimize(edited)
    assert searches() == ["edited"]
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "other"))
    assert json.dumps(file.optimize(edited)) == json.dumps(warm) and fates(warm)["product"] == "optimized"


def test_equal_nests_share_a_search(searches):
    result = file.optimize(job_for("".join(function(TRANSPOSE.format(1), f"f{number}") for number in range(5))))
    assert set(fates(result).values()) == {"optimized"} and searches() == ["f0", "f2"]


@pytest.mark.parametrize(
    "change",
    [
        lambda job: job._replace(text=job.text.replace("[80]", "[81]")),
        lambda job: job._replace(text=job.text.replace("j < m", "j < 70")),
        lambda job: job._replace(text=job.text.replace("double", "float")),
        lambda job: job._replace(target=job.target._replace(reassociates=True)),
        lambda job: job._replace(machine=job.machine._replace(line_bytes=128)),
        lambda job: job._replace(parallel=True),
        lambda job: job._replace(effort="low"),
    ],
)
def test_the_key_covers_what_the_search_sees(searches, change):
    job = job_for(function(TRANSPOSE.format(1)))
    file.optimize(job)
    file.optimize(change(job))
    assert searches() == ["f", "f"]


def test_a_cached_choice_passes_the_checker_again(monkeypatch):
    illegal = choices.ChosenVersion("default", "generic", parse_directives("vectorize S1: j", "test"))
    monkeypatch.setattr(choices, "load", lambda _: choices.Choice(0, (), (illegal, choices.ChosenVersion("original"))))
    result = file.optimize(job_for(function(CHAIN.format(1))))
    assert result.text is None and "failed its check" in result.remarks[0].reason


@pytest.mark.parametrize("tokens", [1, 3])
def test_workers_keep_to_the_tokens_and_change_nothing(tokens, tmp_path, monkeypatch):
    monkeypatch.setitem(effort.LIMITS, "default", effort.LIMITS["default"]._replace(for_file=40_000))
    monkeypatch.setattr(cache, "store", lambda *_: None)
    monkeypatch.setattr("pace.toolchain.processes.raise_on_signals", lambda: None)
    job = job_for(transposes(8))
    alone = file.optimize(job)
    assert set(fates(alone).values()) == {"optimized", "FILE_BUDGET_SPENT"}

    os.mkfifo(path := tmp_path / "jobserver")
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    os.write(pipe, b"+" * tokens)
    monkeypatch.setenv("MAKEFLAGS", f"-j{tokens + 1} --jobserver-auth=fifo:{path}")
    early, real = [], Workers._start_early
    monkeypatch.setattr(
        Workers, "_start_early", lambda self, later: (real(self, later), early.append(len(self._early)))
    )
    assert file.optimize(job) == alone
    assert max(early) == tokens and os.read(pipe, 100) == b"+" * tokens
    os.close(pipe)


def test_a_worker_that_cannot_start_early_waits_for_its_turn(tmp_path, monkeypatch):
    os.mkfifo(path := tmp_path / "jobserver")
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    os.write(pipe, b"+")
    monkeypatch.setenv("MAKEFLAGS", f"-j2 --jobserver-auth=fifo:{path}")
    monkeypatch.setattr("pace.toolchain.processes.raise_on_signals", lambda: None)
    forks = iter([os.fork, Mock(side_effect=BlockingIOError), os.fork])
    monkeypatch.setattr(os, "fork", lambda: next(forks)())
    workers, first, second = Workers(), Work(1, lambda: "one", 1), Work(2, lambda: "two", 1)
    assert [workers.run(first, [second]), workers.run(second, [])] == ["one", "two"]
    assert os.read(pipe, 100) == b"+"
    os.close(pipe)
