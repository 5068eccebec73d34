"""These tests train the model of signatures on made-up events, and read stored models."""

from collections import Counter
from pathlib import Path
from random import Random

import pytest

from pace.learn.predict.signatures import EVENTS, SIGNATURES, find_model, trained_path
from pace.learn.train import patterns, signatures
from pace.learn.train.patterns import Example, Timing
from pace.runtime.signatures.scaling import Corrections, own_scaling
from pace.support import codec


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path))


def examples():
    random = Random(0)
    for pattern, reads, writes in (("streaming", 20, 20), ("reduction", 20, 1), ("compute", 2, 2)):
        for number in range(24):
            events = {"reads": reads * random.uniform(1, 1.5), "writes": writes * random.uniform(1, 1.5)}
            events |= {"instructions": 100, "branches": events["reads"] / 2, "cycles": 50, "prefetches": 0}
            yield Example(f"{pattern}_{number // 2}", "-O2", "L1", events)


def test_constant_and_redundant_events_are_dropped():
    kept = signatures.select_events(list(examples()), EVENTS["hardware"])
    assert len(kept) == 3 and {"instructions", "writes"} < set(kept)


def test_a_kernel_is_held_out_whole_and_once():
    splits = list(signatures.folds(list(examples())))
    assert sum(len(unseen) for _, unseen in splits) == len(list(examples()))
    assert all({one.kernel for one in seen}.isdisjoint(one.kernel for one in unseen) for seen, unseen in splits)


def test_counters_are_used_only_with_a_model_of_their_own():
    assert find_model(has_counters=True).source == "simulated"
    codec.write(SIGNATURES, trained_path("hardware"), signatures.fit_classifier(list(examples()), "hardware").members())
    model = find_model(has_counters=True)
    assert all(model.pattern(one.events) == one.pattern for one in examples())
    assert (model.source, find_model(has_counters=False).source) == ("hardware", "simulated")
    Path(trained_path("hardware")).write_text('{"pace-signatures": 1}')
    with pytest.raises(codec.FormatError, match="pace learn --signatures"):
        find_model(has_counters=True)


def test_the_shipped_model_fits_the_balanced_kernels():
    names = (name for (name,) in patterns._lines([patterns._program(["cc"], "-O0"), "256", "1"]))
    counts, model = Counter(name.partition("_")[0] for name in names), find_model(has_counters=False)
    assert set(counts) == set(model.forests) and len(set(counts.values())) == 1
    assert 2 * len(model.events) <= len(EVENTS["simulated"]) and model.corrections == Corrections()


def test_the_thread_model_learns_what_a_team_costs():
    scaling = own_scaling(["cc"])
    slow = scaling.corrected(Corrections(fork=4))
    timings = [Timing("k", "L1", {}, {n: slow.seconds({}, time, n) for n in (1, 2)}) for time in (1e-6, 1e-5)]
    assert signatures.fit_corrections(timings, scaling) == Corrections(fork=4)
