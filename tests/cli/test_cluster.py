"""`pace predict`, `pace place` and `pace simulate`, as a user runs them."""

import json
import os
import shutil

import pytest

from benchmarks.mpi import PROGRAMS, build, profiled
from pace.cli.main import main
from tests.cli.support import pace
from tests.mpi import needs_mpi, needs_simgrid

NETWORK = "version = 1\n[network]\nbytes_per_second = 1e8\nlatency_seconds = 5e-6\n"
HOST = '[[host]]\nname = "{}"\nslots = 2\nspeed = {}\nidle_watts = {}\nbusy_watts = {}\n'
#: Rank 0 talks to rank 2, and rank 1 to rank 3.
TRAFFIC = [[10**8 * (abs(a - b) == 2) for b in range(4)] for a in range(4)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hosts = (("a", 1, 10, 50), ("b", 1, 10, 50), ("c", 2, 100, 400), ("d", 2, 100, 400))
    (tmp_path / "c.toml").write_text(NETWORK + "".join(HOST.format(*host) for host in hosts))
    (tmp_path / "small.toml").write_text(NETWORK + HOST.format(*hosts[0]))
    traffic = {"bytes": TRAFFIC, "messages": [[size // 10**8 for size in row] for row in TRAFFIC]}
    profile = {"pace-profile": 1, "traffic": traffic, "mpi": {"ranks": [{"compute_seconds": 2}] * 4}}
    (tmp_path / "my run.json").write_text(json.dumps(profile), "utf-8-sig")
    return tmp_path


@pytest.fixture
def call(capfd, monkeypatch):
    """Runs a command in this process, which spares the imports. Returns its status, its output and its errors."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def called(*words):
        return main([str(word) for word in words]), *capfd.readouterr()

    return called


@needs_simgrid
def test_a_placement_is_written_and_simulated(folder, call):
    done = pace("place", "my run.json", "--cluster", "c.toml", "--output", "rankfile", cwd=folder)
    assert (done.returncode, done.stderr) == (0, b"") and b"gain over the default placement is 75%" in done.stdout
    assert (folder / "rankfile").read_text() == "rank 0=c slot=0\nrank 1=d slot=0\nrank 2=c slot=1\nrank 3=d slot=1\n"
    words = ("simulate", "my run.json", "--cluster", "c.toml")
    placed, usual = (json.loads(call(*words, "--json", *more)[1]) for more in (["--rankfile", "rankfile"], []))
    assert (placed["seconds"], placed["joules"], usual["seconds"]) == pytest.approx((1.01, 802, 4), rel=1e-3)
    assert placed["energy"] == "modelled" and "modelled from given figures" in call(*words)[1]
    assert call("place", *words[1:], "--format", "slurm")[:2] == (0, "c\nd\nc\nd\n")


@needs_simgrid
def test_the_pareto_set_is_shown_and_a_power_cap_chooses_from_it(folder, call):
    words = ("simulate", "my run.json", "--cluster", "c.toml")
    status, text, _ = call(*words, "--html", "plot.html")
    assert status == 0 and "a (2), b (2)" in text and "c (2), d (2)" in text and "are all that there are" in text
    assert (folder / "plot.html").read_text().count('class="disc"') == 2
    capped = json.loads(call(*words, "--power-cap", "799", "--json", "--output", "rankfile")[1])
    assert (capped["hosts"], capped["peak_watts"]) == (["a", "b", "a", "b"], 100) and len(capped["pareto"]) == 1
    assert (folder / "rankfile").read_text().startswith("rank 0=a")
    assert "no choice stays under 50 W; the least that one draws is 100 W" in call(*words, "--power-cap", "50")[2]
    assert "--html and --output both name" in call(*words, "--html", "both", "--output", "./both")[2]


@pytest.mark.parametrize("command", ["place", pytest.param("simulate", marks=needs_simgrid)])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("R --cluster small.toml", "too few slots: 4 ranks do not fit into its 2 slots"),
        ("R --cluster c.toml --threads 3", "too few slots: 4 ranks of 3 threads"),
        ("R --cluster R", "cannot read the cluster file my run.json: it is not TOML"),
        ("R --cluster none", "cannot read the cluster file none: No such file"),
        ("c.toml --cluster c.toml", "c.toml is not a profile"),
        ("serial.json --cluster c.toml", "it has no MPI traffic"),
        ("ragged.json --cluster c.toml", "not a square matrix"),
        ("negative.json --cluster c.toml", "out of range"),
        ("R --cluster c.toml --ranks 8", "my run.json is a profile of 4 ranks, not of 8"),
        ("R --cluster c.toml -- 100", "only compile_commands.json takes parameters and arguments"),
        ("empty.json --cluster c.toml", "--ranks must give the number of ranks"),
        ("R --cluster c.toml --output c.toml", "would overwrite c.toml, which is no rankfile"),
        ("R --cluster c.toml --output hostfile", "would overwrite hostfile, which is no rankfile"),
        ("R --cluster c.toml --output notes.md --format slurm", "notes.md, which is no rankfile or host list"),
        ("nested.json --cluster c.toml", "a value has the wrong type"),
    ],
)
def test_a_mistake_gets_a_message_and_loses_nothing(folder, call, command, words, message):
    profiles = {"serial": {}, "ragged": {"traffic": {"bytes": [[1, 2]]}}, "negative": {"traffic": {"bytes": [[-1]]}}}
    ranks = [{"compute_seconds": [1, 2], "asleep_seconds": [1, 2]}]
    profiles["nested"] = {"traffic": {"bytes": [[0]], "messages": [[0]]}, "mpi": {"ranks": ranks}}
    for name, members in profiles.items():
        (folder / f"{name}.json").write_text(json.dumps({"pace-profile": 1, **members}))
    (folder / "empty.json").write_text("[]")
    (folder / "rankfile").write_text("rank 0=a slot=0\n")
    (folder / "hostfile").write_text("a\nb\n")
    (folder / "notes.md").write_text("# Notes\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    given = ["my run.json" if word == "R" else word for word in words.split()]
    status, output, errors = call(command, "--output", "rankfile", *given)
    assert (status, output) == (1, "") and message in errors
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_without_the_optional_tools_a_job_is_still_placed(folder):
    (tools := folder / "bin").mkdir()
    for name in ("cc", "as", "ld", "sh", "env", "dirname", "readlink"):
        os.symlink(shutil.which(name), tools / name)
    words = ("my run.json", "--cluster", "c.toml")
    done = pace("place", *words, cwd=folder, PATH=str(tools))
    assert done.stdout.startswith(b"rank 0=c") and b"estimated from the totals, because SimGrid is not" in done.stderr
    assert b"this needs SimGrid; install" in pace("simulate", *words, cwd=folder, PATH=str(tools)).stderr
    advice = pace("doctor", PATH=str(tools))
    assert advice.returncode == 0 and all(
        name in advice.stdout for name in (b"libopenmpi-dev", b"hwloc-nox", b"(scotch)")
    )


@needs_mpi
def test_a_prediction_equals_the_profile_and_is_placed_like_one(folder, call):
    program = build(PROGRAMS["product"], folder)
    database = program.with_name("compile_commands.json")
    status, text, _ = call("predict", database, "--ranks", 6, "--json", "guess.json", "--html", "guess.html")
    guess, measured = (json.loads(path.read_text()) for path in (folder / "guess.json", profiled(program, 6)))
    assert status == 0 and "It is exact" in text and "Traffic matrix" in (folder / "guess.html").read_text()
    assert guess["traffic"] == measured["traffic"] | {"exact": [[True] * 6] * 6}
    assert call("place", database, "--ranks", 6, "--cluster", "c.toml") == call(
        "place", "guess.json", "--cluster", "c.toml"
    )
    assert "which it did not write" in call("predict", database, "--ranks", 6, "--json", program.with_name("6.json"))[2]


@needs_mpi
@needs_simgrid
def test_a_search_covers_ranks_and_declared_parameters(folder, call):
    database = build(PROGRAMS["farm"], folder).with_name("compile_commands.json")
    (folder / "farm.toml").write_text(NETWORK.replace("5e-6", "1e-3") + HOST.format("n", 1, 10, 50) + "count = 2\n")
    options = ("--ranks", "3,4,9", "--parameter", "SIZE=3000,60000", "--parameter", "DEPTH=1,3", "--json")
    status, text, notes = call("simulate", database, "--cluster", "farm.toml", *options, "--", 20, "{SIZE}", "{DEPTH}")
    best = json.loads(text)
    assert (status, best["ranks"], best["settings"]) == (0, 4, {"SIZE": "3000", "DEPTH": "3"})
    assert "too few slots for 9 ranks" in notes and "is an estimate" in notes and "dealt anew" in notes
