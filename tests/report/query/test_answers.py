"""These tests put queries through `pace.api`, and check the answers and errors."""

import os

import pytest

from pace import api
from pace.report.query import analysis
from tests.optimizing import SWEEPS, function


def test_nests(source):
    nests = source.nests()
    assert [(n["function"], n["line"], n["last_line"], n["status"]) for n in nests] == [
        ("product", 2, 3, "optimized"),
        ("wave", 6, 8, "kept"),
        ("search", 11, 16, "kept"),
        ("search", 12, 16, "kept"),
        ("search", 17, 19, "kept"),
        ("old", 21, 24, "kept"),
    ]
    assert nests[0]["statements"] == [{"name": "S1", "line": 3, "loops": ["i", "j", "k"]}]
    assert nests[0]["transforms"][0] == "tile S1: j=64, k=32"
    assert "break" in nests[2]["reason"] and nests[2]["advice"]


def test_a_nest_is_found_by_name_function_or_line(source):
    name = source.nests()[1]["nest"]
    assert {one["nest"] for one in source.query(f"parallel {name}; parallel wave\nparallel 6; parallel 8")} == {name}


def test_dependences_have_a_row_for_each_loop_that_carries_them(source):
    rows = [(one["kind"], one["array"], one["distance"]) for one in source.dependences("wave")]
    assert rows == [("flow", "a", {"i": 1, "j": -1}), ("flow", "a", {"i": 0, "j": 1})]
    assert {"i": 0, "j": 0, "k": "+"} in [one["distance"] for one in source.dependences("product")]


def test_a_nest_that_is_too_small_to_gain_can_still_be_asked_about(source):
    assert "too small" in source.nests()[4]["reason"]
    assert {tuple(one["distance"].values()) for one in source.dependences(18)} == {("+", "-")}


def test_parallel_loops_in_any_schedule(source):
    def parallel(nest, after=""):
        return {loop["loop"]: loop["parallel"] for loop in source.parallel(nest, after=after)}

    assert parallel("product") == {"i": True, "j": True, "k": False}
    assert parallel("product", "plan") == {"i": True, "j/64": True, "k/32": False, "j": True, "k": False}
    assert parallel("wave") == {"i": False, "j": False}
    assert parallel("wave", "skew S1: j=2*i; interchange S1: j, i") == {"j": False, "i": True}
    assert "distance (i: 0, j: 1)" in source.parallel("wave")[1]["reason"]


def test_a_footprint_is_the_tiles_elements_and_at_most_a_line_more_for_each_row(source):
    found = source.footprint("product", {"i": 8, "j": 16, "k": 32})
    for array, (rows, columns) in {"a": (8, 32), "b": (32, 16), "c": (8, 16)}.items():
        assert rows * columns * 8 <= found["arrays"][array] <= rows * (columns * 8 + 64)
    assert found["bytes"] == pytest.approx(sum(found["arrays"].values()), abs=3) and found["cache_level"] == 1
    assert source.footprint("wave", {"i": 10**5, "j": 10**5})["cache_level"] is None


def test_loops_outside_a_tile_run_once_and_those_inside_run_whole(source):
    iterations = source.footprint("product", {"j": 16})["iterations"]
    assert (iterations["i"], iterations["j"]) == (1, 16) and iterations["k"] > 16


def test_legality(source):
    (refusal,) = source.refusals("wave", "unroll S1: j=2; interchange S1: j, i")
    assert refusal["directive"] == "interchange S1: j, i" and "(i: 1, j: -1)" in refusal["reason"]
    assert not source.refusals("wave", "interchange S1: j, i", after="skew S1: j=i")
    assert not source.refusals("product", "interchange S1: k/32, j/64", after="plan")
    assert "--pace-parallel" in source.refusals("product", "parallel S1: i")[0]["reason"]


def test_costs_over_a_range_of_factors(source):
    rows = source.costs("product", {"i": [1, 4, 12], "j": range(1, 3)}, after="vectorize S1: j")
    assert [tuple(row["unroll"].values()) for row in rows] == [(1, 1), (1, 2), (4, 1), (4, 2), (12, 1), (12, 2)]
    assert [row["operations"]["add"] for row in rows] == [1, 2, 4, 8, 12, 24]
    assert rows[3]["cycles_per_instance"] < rows[0]["cycles_per_instance"]
    assert not rows[3]["spills"] and rows[5]["spills"]
    assert [row["legal"] for row in source.costs("wave", {"i": [1, 2]})] == [True, False]


def test_costs_are_those_of_the_named_statement(tmp_path):
    (tmp_path / "a.c").write_text(function(SWEEPS.replace("* 0.6", "/ b[i][j]")))
    (tmp_path / "a.plan").write_text("pace-plan 1\nset optimize = off")
    source = api.Source(tmp_path / "a.c", [f"--pace-plan={tmp_path / 'a.plan'}"])
    first, second = (source.costs("f", {"j": [2]}, statement=name)[0]["operations"] for name in ("S1", "S2"))
    # A division counts by its share of the widest vector.
    assert "divide" not in first and 0 < second["divide"] <= 2


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "1:1: error: expected 'costs', 'dependences', 'footprint', 'legal', 'nests' or 'parallel', found the end"),
        ("nests\nparallel", "2:9: error: expected a name or a number, found the end of the line"),
        ("legal wave { tile S1: i=4", "1:26: error: a '}' is missing"),
        ("parallel nothing", "1:10: error: no nest has the name, function or line nothing; there are: product."),
        ("parallel 1", "1:10: error: no nest has"),
        ("parallel search", "1:10: error: search has several nests"),
        ("parallel 12", "1:10: error: nest search."),
        ("parallel old", "1:10: error: function old is not modelled, because its old-style definition"),
        ("footprint wave S7: i=2", "1:16: error: there is no statement S7; there are: S1"),
        ("footprint wave: i=2, q=2", "1:22: error: there is no loop q around these statements; there are: i, j"),
        ("footprint wave: i=0", "1:17: error: the size of a tile along i must be from 1"),
        ("footprint wave: i=2, i=3", "1:22: error: loop i is named twice"),
        ("costs wave: j=4..2", "1:13: error: there are no factors for j"),
        ("costs wave: i=1..999999999, j=1..2", "1:13: error: these are 1999999998 combinations"),
        ("parallel wave after {\n  interchange S1: j, i }", "2:3: error: refused 'interchange S1: j, i'"),
    ],
)
def test_errors_have_a_line_and_a_column(source, query, message):
    with pytest.raises(api.Error) as caught:
        source.query(query)
    assert str(caught.value).startswith(f"query:{message}")


@pytest.mark.parametrize("quota", ["MODEL_QUOTA", "QUERY_QUOTA"])
def test_a_spent_budget_is_an_error_that_says_so(source, monkeypatch, quota):
    monkeypatch.setattr(analysis, quota, 10)
    with pytest.raises(api.Error, match=r"its budget for .* was spent"):
        source.parallel("wave")


def test_a_crash_in_isl_does_not_end_the_callers_process(source, monkeypatch):
    monkeypatch.setattr(analysis, "Model", lambda _: os._exit(3))
    with pytest.raises(api.Error, match="a fault in PACE"):
        source.dependences("wave")
