"""These tests follow a signature from the profile to the compile and the tuners."""

import json
import re

import pytest

from pace.compiler.file import optimize
from pace.runtime.profile.feedback import Observation, read_feedback, useful_threads
from pace.runtime.tune.choice import Choice, Trial
from pace.runtime.tune.local_search import LocalSearch
from pace.support.codec import FormatError
from pace.toolchain.target import Target
from tests.optimizing import SCALE, function, job_for


def saved(folder, *signatures):
    nest = {"name": "f.0", "file": "a.c", "source": "a.c", "probed": True, "share": 1, "sizes": {}}
    common = {"name": "f.0", "file": "a.c", "share": 0.6, "level": "memory", "cores": 16}
    members = {"signatures": [common | one for one in signatures]} if signatures else {}
    (folder / "p.json").write_text(json.dumps({"pace-profile": 1, "nests": [nest], **members}))
    return str(folder / "p.json")


def test_a_profile_gives_levels_and_threads(tmp_path):
    path = saved(tmp_path, {"threads": 4}, {"name": "", "threads": 16, "share": 0.2})
    assert (useful_threads(path), read_feedback(path)[0][-2:]) == (7, ("memory", 4))
    assert useful_threads(path := saved(tmp_path, {"threads": 16})) == read_feedback(path)[0].threads == 0
    assert (useful_threads(path := saved(tmp_path)), read_feedback(path)[0][-2:]) == (None, ("", 0))


@pytest.mark.parametrize("reader", [useful_threads, read_feedback])
@pytest.mark.parametrize("threads", [0, "many", None, 1e99])
def test_a_damaged_signature_is_refused(tmp_path, reader, threads):
    with pytest.raises(FormatError):
        reader(saved(tmp_path, {"threads": threads}))


def compiled(nest, **fields):
    job = job_for(function(nest), eager=True, thorough=False, **fields)
    (remark,) = optimize(job).remarks
    result = optimize(job._replace(feedback=(Observation("test.c", remark.nest, 0.5, (), "memory", 3),)))
    assert "parallel" in result.plan
    return result


def test_a_compile_caps_only_the_threads_that_it_adds():
    assert "set threads = 3" in compiled(SCALE, parallel=True).plan
    assert "set threads" not in compiled(f"\n#pragma omp parallel for\n{SCALE}", target=Target(openmp=True)).plan


def test_online_tuning_starts_from_the_signature_and_may_go_beyond():
    result = compiled(SCALE, parallel=True, online=True)
    assert re.search(r'"threads", \w+, 1, 1048576, 3,', result.text) and "set threads" not in result.plan


@pytest.mark.parametrize(
    ("level", "threads", "first"), [("memory", 3, "threads=4"), ("memory", 0, "tile"), ("L1", 0, "unroll")]
)
def test_the_tuner_first_tries_what_the_signature_suggests(level, threads, first):
    directives = ["tile S1: i=64", "unroll S1: j=4"]
    facts = {"status": "optimized", "gain": 3, "styles": [], "isas": [], "isa": "avx2", "compiler": "clang"}
    facts |= {"has_threads": True, "directives": directives, "machine": {"cores": 8, "registers": 16}}
    facts["knobs"] = [["tile", "S1", "i", 64, 8, 512, 1, 1000], ["unroll", "S1", "j", 4, 2, 8, 1, 1000]]
    search = LocalSearch(Trial("default", Choice(), facts, 1), {}, Observation("a.c", "f.0", 1, (), level, threads))
    moves = (search.propose().name for _ in range(2))
    assert next(name for name in moves if not name.startswith("search")).startswith(first)
