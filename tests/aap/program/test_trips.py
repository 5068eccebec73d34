"""These tests check the features of loops, and the ranking by learned trip counts."""

import json
import os

import pytest

from pace.aap.facts.calls import Calls
from pace.aap.facts.index import Index
from pace.aap.facts.intervals import Intervals
from pace.aap.program.summarize import summarize
from pace.aap.program.trips import Trips
from pace.cli.main import main
from pace.learn.predict.forest import Forest
from pace.learn.predict.models import Models
from pace.learn.predict.store import encode
from pace.toolchain.target import Target
from tests.aap.support import columns, write_database

HEAD = "struct S { int n, few[7]; struct S *next; }; int g(int);\n"
#: This model gives a thousand trips to a loop that counts down, and ten to any other.
DOWN_IS_LONG = Forest(("step down",), 1, ([0, 0.5, 0, 2],))


def features(text, name="f"):
    calls = Calls(Index(HEAD + text, Target()))
    return [found for _, found in Trips(calls, Intervals(calls)).unbounded(calls.flow(name))]


def in_function(code):
    return f"void f(int n, int *a, char *c, struct S *s, double x) {{ {code} }}"


@pytest.mark.parametrize(
    ("code", "present", "absent"),
    [
        ("for (int i = 0; i < n; i++) a[i] = 0;", "step up; end parameter; indexes integer", "exits; depth"),
        ("for (int i = s->n - 1; i >= 0; i--) g(0);", "step down; end member; counter is unused", "step up"),
        ("while (n--) *c++ = 0;", "step down; end parameter", "has step"),
        ("for (char *e = c + n; e > c; e--) *e = 0;", "step down; counter pointer; indexes byte", "step up"),
        ("for (; s; s = s->next) n++;", "step follows a link; test compares pointer", "test ordered"),
        ("while (*c) c++;", "test reads byte", "test is constant"),
        ("for (; n; n >>= 1) x++;", "step scales", "step down"),
        ("while (x > 1e-9) x /= 3;", "test compares real", "counter integer"),
        ("for (;;) if (g(n)) break;", "test is constant; exits; body calls", "test calls"),
        ("int e = a[1]; for (int k = a[0]; k < e; k++) c[a[k]]++;", "end element; indexes indirectly", "end member"),
        ("int m = g(0); for (int i = 0; i < m; i += 4) c[i * m]++;", "end call; step is long; bound is a stride", ""),
        ("for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) x++;", "end outer counter; depth", "end parameter"),
    ],
)
def test_features(code, present, absent):
    found = features(in_function(code))[-1].keys()
    assert set(present.split("; ")) <= found and found.isdisjoint(absent.split("; "))


def test_a_break_leaves_only_its_own_loop_and_a_fixed_extent_is_seen():
    outer, inner = features(in_function("while (g(0)) for (int i = 0; i < n; i++) if (s->few[i]) break;"))
    assert "exits" not in outer and outer["height"] == 2
    assert (inner["exits"], inner["indexes fixed extent"]) == (1, 3)


def test_loops_of_callers_and_callees_count():
    text = """static void leaf(int n) { while (n--) g(n); }
    static void middle(int n) { while (n--) leaf(n); }
    static void top(int n) { while (n--) middle(n); }
    int main(int n) { top(n); }"""
    (leaf,), (top,) = features(text, "leaf"), features(text, "top")
    assert leaf["callers loops"] == top["loops in callees"] == 2
    assert "callers are outside loops" in top.keys() - leaf.keys()
    assert "callers are outside loops" not in features(text.replace("static void top", "void top"), "top")[0]


def test_a_variable_is_followed_once_however_often_it_is_used():
    sums = "".join(f"int v{k + 1} = {'+'.join([f'v{k}'] * 100)};" for k in range(4))
    (found,) = features(in_function(f"int v0 = n; {sums} for (int i = 0; i < v4; i++) x++;"))
    assert "end +" in found


def test_names_do_not_count():
    assert features(columns()) == features(columns("other").replace(" n", " size"), "other")


@pytest.mark.parametrize(
    ("head", "model", "calls"),
    [
        ("for (int i = n; i > 0; i--)", None, 100),
        ("for (int i = n; i > 0; i--)", DOWN_IS_LONG, 1000),
        ("for (int i = 0; i < n; i++)", DOWN_IS_LONG, 10),
        ("for (int i = 7; i > 0; i--)", DOWN_IS_LONG, 7),
        ("while (n--)", Forest((), -50, ()), 1),
        ("while (n--)", Forest((), 100, ()), 1 << 20),
    ],
)
def test_the_model_estimates_only_what_is_not_known_and_within_reason(head, model, calls):
    summary = summarize(HEAD + in_function(f"{head} g(0);"), Target(), is_optimized=True, model=model)
    assert summary.functions[0].calls == (("g", calls),)


@pytest.fixture
def pace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    down = columns("down").replace("int i = 0; i < n; i++", "int i = n - 1; i >= 0; i--")
    twice = columns("twice").replace("s[j] +=", "{ s[j] *= 2; s[j] +=").replace("; }", "; } }")
    write_database(tmp_path, {"down.c": down, "twice.c": twice})
    monkeypatch.setenv("PACE_FLAGS", "--pace-model-file=models.json")
    store(DOWN_IS_LONG)
    return lambda line: (main(line.split()), *capfd.readouterr())


def store(forest, wins=()):
    with open("models.json", "wb") as stream:
        stream.write(encode(Models({"trips": forest}, wins=wins), {}))


def dominant_kernel(pace, options=""):
    (answer,) = json.loads(pace(f"query --json hotness db.json {options}")[1])["answers"]
    return answer["model"], answer["nests"][0]["file"]


def test_the_option_selects_and_the_cache_distinguishes_models(pace, monkeypatch):
    assert dominant_kernel(pace) == ("analytic", "twice.c")
    assert dominant_kernel(pace, "--pace-model=learned") == ("learned", "down.c")
    store(DOWN_IS_LONG, wins=("trips",))
    assert dominant_kernel(pace) == ("learned", "down.c")
    store(Forest((), 1, ()))
    monkeypatch.setenv("PACE_FLAGS", os.environ["PACE_FLAGS"] + " --pace-model=learned")
    assert dominant_kernel(pace) == ("learned", "twice.c")
    assert dominant_kernel(pace, "--pace-model=analytic") == ("analytic", "twice.c")


@pytest.mark.parametrize("line", ["partition db.json", "partition db.json -o app.plan", "query hotness db.json"])
def test_the_output_names_learned_trip_counts(pace, line):
    assert "learned trip counts" in pace(f"{line} --pace-model=learned")[1].lower()
    assert "learned" not in pace(f"{line} --pace-model=analytic")[1].lower()


def test_a_profile_needs_no_model(pace, tmp_path):
    functions = [{"name": "twice", "seconds": 1, "total_seconds": 1}]
    data = {"pace-profile": 1, "sampled_seconds": 1, "functions": functions, "nests": [], "lines": []}
    (tmp_path / "profile.json").write_text(json.dumps(data))
    assert dominant_kernel(pace, "--pace-model=learned --profile profile.json") == ("analytic", "twice.c")


def test_a_damaged_model_costs_only_a_warning(pace, tmp_path):
    (tmp_path / "models.json").write_text("{")
    status, plan, errors = pace("partition db.json --whole-program --pace-model=learned")
    assert status == 0 and "by static estimates." in plan and "models.json: warning:" in errors
