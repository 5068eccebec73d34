"""These tests run a comparison on a fake bench, whose times and outputs follow formulas."""

from itertools import combinations, count, cycle

import pytest

from pace.report.comparison import lines_of
from pace.runtime.compare.bench import ENDING, Run, Survey
from pace.runtime.compare.bisection import culprits
from pace.runtime.compare.comparison import SLOW, WRONG, Comparison, Effort
from pace.runtime.compare.outputs import Difference
from pace.runtime.compare.summary import summary_of
from pace.runtime.profile.probes import Probed, Row

NESTS = "abcdefgh"


class FakeBench:
    """`seconds` and `differing` get the names of the nests that are optimized. The latter names outputs."""

    def __init__(self, seconds=lambda on: 1, differing=lambda on: [], **facts):
        self.seconds, self.differing, self.order = seconds, differing, []
        self.facts = {"source": "a.c", "file": "a.c", "line": 3, "status": "optimized", "reason": "", "outcomes": [""]}
        self.facts |= {"contracts": False, "reassociates": False, **facts}

    def prepare(self):
        return Survey([Probed({**self.facts, "name": name}, [Row(0, 2, 0.1, [], [], "small")]) for name in NESTS], 1)

    def run(self, build):
        self.order.append(build)
        on = set() if build.is_native else set(NESTS) - {name for _, name in build.kept}
        outputs = [] if build.is_unfused else self.differing(on)
        return Run(self.seconds(on), [Difference(output, "line 1", "1", "2") for output in outputs])

    def forget(self, build):
        assert build in self.order


def compared(bench, seconds=20):
    summary = summary_of(Comparison(bench, Effort(seconds), lambda line: None).perform())
    blamed = {nest["name"]: nest["blame"] for nest in summary["nests"] if nest["blame"]}
    return summary, blamed, "\n".join(lines_of(summary))


def test_bisection_finds_any_set_of_culprits():
    for guilty in (set(some) for size in (1, 2, 3, 7) for some in combinations(range(7), size)):
        assert set(culprits(range(7), guilty.isdisjoint)) == guilty


def test_bisection_takes_few_tests_and_blames_one_of_a_pair():
    tests = count()
    assert culprits(range(64), lambda chosen: next(tests) >= 0 and 41 not in chosen) == [41] and next(tests) <= 12
    assert culprits(range(8), lambda chosen: not {2, 5} <= set(chosen)) == [5]


def test_a_faster_program_gets_its_speed_up_and_its_versions():
    summary, blamed, text = compared(bench := FakeBench(lambda on: 0.25 if on else 1))
    assert (summary["outputs"], blamed, summary["remedied"]) == ("same", {}, None)
    assert "is faster: 4.00x (4.00x to 4.00x), from 1 s to 250 ms, in 8 runs of each" in text
    assert "10.0%      2  a     a.c:3  small" in text
    assert [build.is_native for build in bench.order[:4]] == [False, True, True, False]


@pytest.mark.parametrize(("budget", "runs"), [(1, 4), (31, 10), (1000, 40)])
def test_noise_is_no_verdict_and_the_runs_keep_to_the_budget(budget, runs):
    times = cycle([1, 2, 1, 2])
    summary, blamed, _ = compared(FakeBench(lambda on: next(times)), budget)
    assert (summary["speed"]["verdict"], summary["speed"]["runs"], blamed) == ("unclear", runs, {})


def test_wrong_nests_and_then_slow_ones_are_found():
    bench = FakeBench(lambda on: 1 + ("e" in on) - 0.2 * ("a" in on), lambda on: ["stdout"] * bool(on & {"b", "g"}))
    summary, blamed, text = compared(bench)
    assert (summary["outputs"], blamed) == ("different", {"b": WRONG, "g": WRONG, "e": SLOW})
    assert "With those nests native, the outputs are the same.\nThe program then is faster: 1.25x" in text


def test_a_difference_that_comes_and_goes_is_found():
    runs = count()
    assert compared(FakeBench(differing=lambda on: ["stdout"] * ("c" in on and next(runs) % 4 == 3)))[1] == {"c": WRONG}


def test_a_loss_that_does_not_recur_blames_no_nest():
    runs = count()
    _, blamed, text = compared(FakeBench(lambda on: 2 if next(runs) < 16 and on else 1))
    assert not blamed and "is slower" in text and "No nest could be shown to cause the loss" in text


def test_a_difference_that_stays_without_any_nest_blames_none():
    bench = FakeBench()
    bench.differing = lambda on: ["stdout"] * (not bench.order[-1].is_native)
    summary, blamed, text = compared(bench)
    assert (summary["outputs"], blamed) == ("different", {}) and "No nest could be shown to cause this" in text


def test_an_output_that_varies_natively_blames_no_nest_and_hides_no_other():
    summary, blamed, text = compared(FakeBench(differing=lambda on: ["log"]))
    assert (summary["outputs"], blamed) == ("unknown", {}) and "Even two native runs differ in log" in text
    summary, blamed, _ = compared(FakeBench(differing=lambda on: ["log", *["result"] * ("d" in on)]))
    assert (summary["outputs"], blamed, summary["remedied"]["outputs"]) == ("different", {"d": WRONG}, "unknown")


def test_a_crash_is_no_speed_up():
    summary, blamed, _ = compared(FakeBench(lambda on: 0.1 if "h" in on else 1, lambda on: [ENDING] * ("h" in on)))
    assert (summary["speed"], blamed) == (None, {"h": WRONG})


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"contracts": True}, "only cause is fused"),
        ({"reassociates": True}, "-fno-fast-math"),
        ({}, "undefined behaviour"),
    ],
)
def test_the_advice_follows_the_flags(facts, advice):
    assert advice in compared(FakeBench(differing=lambda on: ["stdout"] * ("a" in on), **facts))[2]
