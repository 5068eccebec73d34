"""These tests read files of models: old, damaged and shipped ones."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pace.learn.predict.models import DECISIONS, crossover
from pace.learn.predict.source import MAKERS, NARROWER, SHIPPED, Source, find_source
from pace.learn.predict.store import ModelError, decode, load
from tests.models import PLATFORM, liking, models_with, source_of

VERSION_1 = b"""{"pace-model":1, "about":{}, "platforms":[["x86_64","gcc","avx2","avx2",32768,524288,"amd"]],
"ranges":{"nest.depth":[2,6]}, "spread":[0.5,2], "wins":["sizes"], "seen":["0badcafe"],
"forests":{"sizes":{"features":["change.tile.copies"],"base":0.25,"trees":[[0,0.5,0.125,-1],0.5]}}}"""


def test_a_file_of_version_1_opens():
    models = decode(Source("", VERSION_1))
    assert models.change("sizes", {"tile.copies": 1}, {"tile.copies": 2}) == -0.5625
    assert (models.wins, models.seen, models.platforms[0].second_cache) == (("sizes",), ("0badcafe",), 512 << 10)
    assert models.knows_nest({"nest.depth": 7}) and not models.knows_nest({"nest.depth": 8})


@pytest.mark.parametrize("saved", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_a_model_survives_its_file(saved):
    models = models_with(sizes=liking("tile.copies"), wins=("sizes",), ranges={"nest.depth": (2.0, 3.0)})
    assert decode(Source("", saved(source_of(models).data))) == models


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (VERSION_1, b"", "damaged"),
        (VERSION_1, b"[" * 100_000, "damaged"),
        (b'model":1', b'model":2', "version 2"),
        (b"[0,0.5,", b"[1,0.5,", "damaged"),
        (b"[0,0.5,", b'[0,"x",', "damaged"),
        (b"0.125", b"NaN", "damaged"),
        (b"0.125", b"[0,0,0," * 40 + b"0" + b"]" * 40, "damaged"),
        (b"[0.5,2]", b"[0,2]", "damaged"),
        (b"32768", b"0", "damaged"),
    ],
    ids=lambda value: "",
)
def test_a_damaged_model_gives_a_warning(old, new, cause):
    models, (warning,) = load(Source("m.json", VERSION_1.replace(old, new)))
    assert models is None and warning.startswith("m.json: warning: ") and cause in warning


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.integers(0, len(VERSION_1)), st.integers(0, 12), st.sampled_from([b"", b"1e999", b"null", b"[]", b"-", b"{}"])
)
def test_whatever_opens_can_be_asked(position, length, junk):
    try:
        models = decode(Source("", VERSION_1[:position] + junk + VERSION_1[position + length :]))
    except ModelError as error:
        assert str(error)
        return
    assert models.knows_platform(PLATFORM) in (True, False) and models.knows_nest({}) in (True, False)
    assert all(abs(forest.predict({})) <= 100 for forest in models.forests.values())


@pytest.mark.parametrize(("maker", "isa"), [*((maker, "avx512") for maker in (*MAKERS, "")), *NARROWER])
def test_a_shipped_model_is_small_whole_and_says_how_it_did(maker, isa):
    source = find_source("learned", maker=maker, isa=isa)
    assert {platform.best_isa for platform in decode(source).platforms} == {isa}
    assert source.path.startswith(SHIPPED) and len(source.data) < 1 << 20
    assert {platform.maker for platform in decode(source).platforms} == {maker or MAKERS[0]}
    assert decode(source).can_decide() == DECISIONS.keys()
    assert any("First choice" in line for line in json.loads(source.data)["about"]["table"])


@pytest.mark.parametrize(
    ("gains", "position"),
    [([-1, -1, 2, 3], 1.5), ([1, 1], -0.5), ([0.1, -2, 1], 1.5), ([-1, 0.5, -1], None), ([], None)],
)
def test_a_crossover_passes_over_a_lone_gain(gains, position):
    assert crossover(gains) == position
