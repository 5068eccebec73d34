"""Learned models choose among legal candidates, and only where they apply."""

import json
import re
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.learn.predict.domain import platform_of
from pace.learn.predict.forest import Forest
from pace.learn.predict.source import SHIPPED, own_path
from pace.machine.model import CacheLevel, Machine
from pace.machine.store import load_machine
from pace.pao import versions
from pace.pao.model.schedule import loops
from pace.runtime.profile.feedback import Observation
from pace.tao.isa import default_name
from pace.toolchain.target import Target
from tests import harness
from tests.models import liking, models_with, source_of
from tests.optimizing import PARAMETERS, SCALE, SWEEPS, TRIANGLE, WAVE, function, job_for, optimize

COLUMNS = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) y[j] += a[i][j] * x[i];"
WIDER = liking("change.tile.vectors")


def outcome_of(nest, models=None, demanded=True, plan="", **fields):
    return optimize(job_for(function(nest), plan, models=models and source_of(models, demanded), **fields))


def remark_of(*arguments, **fields):
    (remark,) = outcome_of(*arguments, **fields).remarks
    assert not remark.failed, remark.reason
    return remark


def vectors(remark):
    return int((re.findall(r"unroll .*\bj=(\d+)", "\n".join(remark.transforms)) or [1])[-1])


def test_it_changes_a_register_tile_and_the_printed_plan_replays():
    models = models_with(sizes=WIDER, flags=liking("native.addresses"))
    result = outcome_of(COLUMNS, models)
    (remark,) = result.remarks
    assert vectors(remark) > vectors(remark_of(COLUMNS))
    assert dict(remark.provenance.learned) == {"sizes": True, "flags": True} and "no-ivopts" in remark.code
    assert outcome_of(COLUMNS, models, plan=result.plan).text == result.text


def test_it_takes_a_runner_up_or_the_original():
    usual = remark_of(COLUMNS)
    other = remark_of(COLUMNS, models_with(schedule=liking("change.cost.cycles", above=0.001)), eager=True)
    assert other.status == "optimized" and other.transforms != usual.transforms
    kept = remark_of(COLUMNS, models_with(schedule=liking("original")))
    assert kept.status == "kept" and dict(kept.provenance.learned) == {"schedule": True}


def test_it_takes_narrower_vectors_unless_the_plan_names_others():
    wide = {"machine": Machine(vector_isa="avx512", live_vectors=32)}
    narrowing = Forest(("change.machine.vector_bytes",), 0.0, ([0, -0.5, -1, 1],))
    models = models_with([platform_of(Target(), wide["machine"], "avx512")], schedule=narrowing, sizes=WIDER)
    result = outcome_of(COLUMNS, models, **wide)
    assert "set isa = avx2" in result.plan and '"avx2"' in result.text and "avx512" not in result.text
    assert outcome_of(COLUMNS, models, plan=result.plan, **wide).text == result.text
    assert "avx512f" in remark_of(COLUMNS, models, plan="pace-plan 1\nset isa = avx512\n", **wide).code


def test_the_usual_schedule_stands_in_for_one_that_cannot_be_generated(monkeypatch):
    usual, real = remark_of(COLUMNS), versions.generate

    def generate(layout, *rest):
        if any(loop.vector and loop.unroll > vectors(usual) for loop, _ in loops(layout.tree)):
            raise Declined(Why.QUOTA_SPENT("code generation"))
        return real(layout, *rest)

    monkeypatch.setattr(versions, "generate", generate)
    remark = remark_of(COLUMNS, models_with(sizes=WIDER))
    assert (remark.status, remark.transforms, list(remark.provenance.learned)) == ("optimized", usual.transforms, [])


def test_a_slight_promise_changes_nothing():
    remark = remark_of(COLUMNS, models_with(sizes=liking("change.tile.vectors", change=-0.005)))
    assert remark.transforms == remark_of(COLUMNS).transforms and dict(remark.provenance.learned) == {"sizes": False}


def test_a_profile_tells_it_that_the_sizes_are_real():
    models = models_with(sizes=Forest(("sizes_are_guessed", "change.tile.vectors"), 0.0, ([0, 0.5, [1, 0, 0, -1], 0],)))
    guessed = remark_of(COLUMNS, models)
    known = remark_of(COLUMNS, models, feedback=(Observation("test.c", guessed.nest, 0.01, (("n", 900),)),))
    assert (dict(guessed.provenance.learned), dict(known.provenance.learned)) == ({"sizes": False}, {"sizes": True})


LARGER = Machine(caches=(CacheLevel(32 << 10, 4, 64), CacheLevel(1 << 20, 14, 28)))
HUGE = Machine(caches=(CacheLevel(128 << 10, 4, 64), CacheLevel(16 << 20, 14, 28)))


@pytest.mark.parametrize(
    ("fields", "demanded", "wins", "ranges", "reason"),
    [
        ({}, False, ("sizes",), None, ""),
        ({"machine": LARGER}, True, (), None, ""),
        ({}, False, (), None, "not known to win"),
        ({"machine": LARGER}, False, ("sizes",), None, "not known to win"),
        ({"machine": Machine(maker="intel")}, False, ("sizes",), None, "not known to win"),
        ({"machine": HUGE}, True, ("sizes",), None, "machine or compiler is unlike"),
        ({"target": Target(compiler="clang")}, True, ("sizes",), None, "machine or compiler is unlike"),
        ({}, True, ("sizes",), {"nest.depth": (4, 6)}, "nest is unlike"),
    ],
)
def test_where_it_applies(fields, demanded, wins, ranges, reason):
    remark = remark_of(COLUMNS, models_with(sizes=WIDER, wins=wins, ranges=ranges), demanded, **fields)
    assert reason in remark.provenance.fallback_reason and bool(remark.provenance.learned) == (not reason)
    assert (remark.transforms == remark_of(COLUMNS, **fields).transforms) == bool(reason)


@pytest.mark.parametrize(
    ("demanded", "share", "decides"), [(False, 0, False), (False, 0.01, False), (False, 0.3, True), (True, 0, True)]
)
def test_shipped_models_are_the_default_only_for_a_hot_nest(demanded, share, decides):
    shipped = source_of(models_with(sizes=WIDER, wins=("sizes",)), demanded)._replace(path=f"{SHIPPED}/intel.json")
    feedback = (Observation("test.c", remark_of(COLUMNS).nest, share, ()),) if share else ()
    (remark,) = optimize(job_for(function(COLUMNS), "", models=shipped, feedback=feedback)).remarks
    assert bool(remark.provenance.learned) == decides == ("hot nest" not in remark.provenance.fallback_reason)


def test_a_time_is_predicted_only_for_the_kind_of_machine_that_gave_its_range():
    models = models_with(time=Forest((), -30.0, ()))
    likeliest, low, high = remark_of(COLUMNS, models, thorough=True).provenance.seconds
    assert (low, high) == (likeliest / 2, likeliest * 2)
    assert not remark_of(COLUMNS, models, thorough=True, machine=Machine(maker="intel")).provenance.seconds


def test_predicted_times_set_the_threshold_and_the_threads():
    def switching(instances, feature, change):
        """Options with the feature take this logarithm longer below so many instances, and as much less above."""
        tree = [1, 0.5, 0, [0, instances, change, -change]]
        return models_with(time=Forest(("nest.instances", feature), -30.0, (tree,)))

    def least_volume_for_threads(models):
        text = outcome_of(SCALE, models, parallel=True).text
        return float(re.search(r">= ([0-9.e+]+) \? pace_offered_threads", text)[1])

    def runs_default(models, side):
        """A plan's conditions are Python expressions too."""
        conditions = re.findall(r"when (.*)", remark_of(COLUMNS, models).plan)
        return not any(eval(condition, {"i": side, "j": side}) for condition in conditions)

    late = switching(12, "original", -9)
    assert runs_default(None, 40) and not runs_default(late, 40) and runs_default(late, 80)
    assert 2**9 < least_volume_for_threads(switching(11, "threads", 9)) < 2**13 < least_volume_for_threads(None)


def test_tuners_get_its_guesses_even_where_it_does_not_decide():
    models = models_with(sizes=WIDER)
    remark = remark_of(COLUMNS, models, False, profile=True)
    facts = json.loads(json.loads(re.search(r'rt_enlist\(&\w+, (".*")\);', remark.code)[1].replace("\\134", "\\\\")))
    assert not remark.provenance.learned and facts["guesses"][0][3] == -0.5 and facts["features"]["nest.depth"] == 2
    online = [remark_of(COLUMNS, one, False, online=True).code for one in (None, models)]
    assert "; ".join(facts["guesses"][0][1]) in online[1] and "; ".join(facts["guesses"][0][1]) not in online[0]


def stored(path, cc="cc", **forests):
    """A model for this very machine."""
    machine = load_machine([cc])
    isas = {default_name(Target(), machine), "sse2", "neon", "generic"}
    platforms = [platform_of(Target(architecture=a), machine, i) for i in isas for a in ("x86_64", "aarch64")]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(source_of(models_with(platforms, wins=tuple(forests), **forests)).data)
    return path


def test_a_perverse_model_cannot_change_a_result(tmp_path):
    nests = [COLUMNS, SCALE, TRIANGLE, WAVE, SWEEPS]
    costliest = Forest(("change.cost.cycles",), 0.0, tuple([0, step / 8, 0, -0.1] for step in range(-2, 12)))
    path = stored(tmp_path / "model.json", schedule=costliest, sizes=costliest, flags=liking("native.unroll"))
    program = f"""#include "{Path(__file__).parents[2] / "traps/trap.h"}"
        {"".join(f"KERNEL {function(nest, f'case{number}')}" for number, nest in enumerate(nests))}
        static void try(void kernel({PARAMETERS})) {{
            double *all = doubles(242 * 80), (*row)[80] = (void *)all;
            kernel(37, 53, 29, row, row + 80, row + 160, row[240], row[241]);
            show("", all, 242 * 80 * sizeof *all);
        }}
        int main(void) {{ {"".join(f"try(case{number});" for number in range(len(nests)))} }}"""
    result = harness.compare(program, tmp_path, options=("--pace-eager", f"--pace-model-file={path}"))
    learned = [region for region in result.regions if "sizes" in region["learned"]]
    assert result.pace.output == result.native.output != ""
    assert len(learned) >= 4 and all(result.pace.fast[region["nest"]] for region in learned)


def test_a_build_follows_the_stored_model_without_importing_a_library(project, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(project.root / "home"))
    settings, words = harness.python_settings(project.root, PYTHONPROFILEIMPORTTIME="1"), ("-O2", "-c", "kernel.c")

    def built(*options):
        result = project.pace(*words, "--pace-strict", *options, **settings)
        assert result.status == 0 and not re.search(rb"\| +(sklearn|numpy|scipy|networkx)\b", result.stderr)
        return (project.folder / "kernel.o").read_bytes()

    before, analytic = built(), built("--pace-model=analytic")
    stored(Path(own_path()), sizes=liking("change.tile.size"), flags=liking("native.unroll"))
    assert built() not in (before, analytic) and built("--pace-model=analytic") == analytic
    said = " ".join(project.output(pace_command("pace"), "explain", "kernel.c", PACE_CC=project.cc).split())
    assert "The learned model chose the sizes of tiles and gcc's options." in said


@pytest.mark.parametrize("kind", ["missing", "folder", "truncated", "stored"])
def test_a_bad_model_costs_a_warning_and_no_build(project, monkeypatch, kind):
    monkeypatch.setenv("PACE_HOME", str(project.root / "home"))
    path = Path(own_path()) if kind == "stored" else project.folder / "my model.json"
    if kind == "folder":
        path.mkdir()
    elif kind != "missing":
        path.write_bytes(stored(path, sizes=WIDER).read_bytes()[:-30])
    words = ["-O2", "kernel.c", "main.c", "-o", "app", "--pace-model=learned"]
    result = project.traced(*words, *[f"--pace-model-file={path}"] * (kind != "stored"))
    assert result.status == 0 and result.stderr.count(b"warning: the analytical model is used instead") == 1
    optimized = [region for region in result.regions if region["status"] == "optimized"]
    assert {region["model"] for region in optimized if region["function"] != "main"} == {"analytic"}
    project.assert_runs_fast("app")


def test_an_unknown_model_is_an_error(project):
    result = project.pace("-O2", "-c", "kernel.c", "--pace-model=clever")
    assert result.status == 1 and b"must be --pace-model=analytic or --pace-model=learned" in result.stderr
