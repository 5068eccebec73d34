"""Today's code opens and uses the files that a released PACE wrote. 28fb75c/README.md says how each was made."""

import gzip
import json
import platform
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.driver.remarks import REPORT
from pace.learn.predict import store as model_store
from pace.learn.predict.source import find_source
from pace.learn.train import loops, measurements
from pace.machine.store import load_machine, read_description, save_description
from pace.plan.facts import Assume, Export, Inline, Source
from pace.plan.parse import parse_plan
from pace.plan.settings import facts_for
from pace.plan.storage import PlanFile
from pace.runtime.embed import INCLUDE_FOLDER
from pace.runtime.profile.feedback import Observation, read_feedback
from pace.runtime.tune.database import Database
from pace.runtime.tune.local_search import LocalSearch
from pace.runtime.tune.trial import Setup
from pace.support import codec
from tests import harness

NEST = "sum_columns.65a4"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the files were written for x86-64")


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("28fb75c"), tmp_path / "project"))
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "project"))


def compile_columns(*options):
    """Returns the report of a compile that must print nothing."""
    command = [pace_command("pace-cc"), "-O2", "-c", "columns.c", "--pace-strict", "--pace-report=new.json", *options]
    assert harness.execute(command, PACE_CC=harness.compiler("gcc")).stderr == ""
    return codec.read(REPORT, "new.json", dict)


@pytest.mark.parametrize("name", ["version1.plan", "version2.plan"])
def test_a_plan_opens_for_editing(name):
    assert str(PlanFile(name).document) == Path(name).read_text()


@on_x86
def test_a_plan_of_version_1_is_followed_and_the_report_has_every_old_key():
    new, old = compile_columns("--pace-plan=version1.plan"), codec.read(REPORT, "report.json", dict)
    directives = ["interchange S1: i, j", "tile S1: i=24, j=96", "unroll S1: i=3", "vectorize S1: j"]
    assert new["regions"][0]["transforms"] == directives
    assert new["version"] == old["version"] == 1 and old.keys() <= new.keys()
    # Inner loops have regions of their own now. The old ones are all there, in their order.
    known = [one for one in new["regions"] if one["nest"] in {before["nest"] for before in old["regions"]}]
    for before, now in zip(old["regions"], known, strict=True):
        assert {key: type(now[key]) for key in before} == {key: type(value) for key, value in before.items()}
        assert all(now[key] == before[key] for key in ("file", "line", "column", "function", "nest", "status"))


@on_x86
def test_a_plan_of_version_2_inlines_across_files():
    plan = parse_plan(Path("version2.plan").read_text(), "version2.plan")
    assert facts_for(plan, "main.c") == [("", Export("weigh"))]
    assert facts_for(plan, "columns.c") == [
        ("", Source("main.c", "3365a4827ace90d4", ".", "main.c", ("-O2",))),
        ("sum_columns", Assume("n", 280, ("main.c",))),
        ("weigh_all", Inline("weigh", "main.c")),
        ("weigh_all", Assume("n", 280, ("main.c",))),
    ]
    regions = compile_columns("--pace-plan=version2.plan", "--pace-model=analytic")["regions"]
    assert (regions[1]["function"], regions[1]["status"]) == ("weigh_all", "optimized")


def test_a_machine_description_opens():
    machine = load_machine(["cc"], "machine.json")
    assert (machine.source, machine.line_bytes, machine.vector_isa, machine.maker) == (
        "measured",
        64,
        "avx512",
        "intel",
    )
    assert [cache.capacity_bytes for cache in machine.caches] == [48 << 10, 2 << 20]
    description = read_description("machine.json")
    assert description["clock_ghz"] == {"value": 2.08, "source": "measured"}
    assert Path(save_description(["cc"], description)).read_bytes() == Path("machine.json").read_bytes()


def test_a_profile_opens():
    assert read_feedback("profile.json") == (Observation("columns.c", NEST, 1.0, (("n", 280),)),)


def test_a_model_opens():
    models = model_store.decode(source := find_source("learned", "model.json"))
    predictions = {name: forest.predict({}) for name, forest in models.forests.items()}
    expected = {"schedule": 0.0071, "sizes": 0.0008, "flags": 0.0044, "time": -32.4254, "trips": 1.8005}
    assert predictions == pytest.approx(expected)
    assert (models.wins, models.spread) == (("sizes", "schedule", "threshold", "trips"), (0.6, 1.85))
    assert model_store.encode(models, json.loads(source.data)["about"]) == source.data


@on_x86
def test_the_description_the_profile_and_the_model_feed_a_compile():
    files = ("--pace-machine=machine.json", "--pace-feedback=profile.json", "--pace-model-file=model.json")
    region = compile_columns(*files, "--pace-model=learned")["regions"][0]
    assert (region["nest"], region["status"]) == (NEST, "optimized")


def test_the_tuner_goes_on_from_the_stored_trials():
    with closing(sqlite3.connect("trials.sqlite")) as connection:
        ((identity, cpu, setup),) = connection.execute("SELECT identity, cpu, setup FROM studies")
    database = Database("trials.sqlite")
    database.enter(identity, cpu, Setup(**json.loads(setup)))
    default, eager, guess = database.trials(("columns.c", NEST))
    assert (default.move, default.seconds) == ("default", 0.085341161)
    assert eager.asked.settings == (("search", "eager"),)
    assert guess.asked.directives == ("interchange S1: i, j", "unroll S1: i=16", "vectorize S1: j")
    search = LocalSearch(default, {})
    search.tell(eager)
    search.tell(guess)
    assert search.propose().choice not in (default.followed, eager.asked, guess.asked)


@pytest.mark.skipif(struct.pack("@l", 1) != struct.pack("<q", 1), reason="the store is in its machine's own layout")
def test_a_program_starts_from_its_online_store(tmp_path):
    wrapped = "-Wl,--wrap=fopen,--wrap=clock_gettime,--wrap=getrusage"
    harness.execute([harness.compiler("gcc"), "-I", INCLUDE_FOLDER, "online.c", "-o", "program", wrapped])
    assert harness.execute(["./program", 1], PACE_HOME=str(tmp_path / "empty")).stdout == "640\n"
    assert harness.execute(["./program", 1]).stdout == "40\n"


def test_the_learners_timings_open():
    (timings,) = measurements.load_all("timings", pytest.fail)
    assert (timings.name, timings.flags, len(timings.options), len(timings.trials)) == ("k1.gcc", "-O2", 7, 6)
    assert timings.trials[0].samples[:2] == [(0, 6.4e-08), (1, 1.6e-08)]
    measurements.save("again", timings)
    old, new = (gzip.decompress(Path(folder, "k1.gcc.json.gz").read_bytes()) for folder in ("timings", "again"))
    assert new == old


def test_the_learners_trip_counts_open():
    counts = loops.load_counts("loops", pytest.fail)
    assert [(count.family, count.program) for count in counts] == [("products", "gemm")] * 6
    assert [count.features["height"] for count in counts] == [3, 2, 1, 3, 2, 1]
    assert counts[0].trips == pytest.approx(90.0)
