"""These tests run `pace profile` on a real program."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.report.profile.page import as_html
from pace.report.profile.tables import tables
from pace.report.profile.terminal import as_text
from tests import harness

SOURCE = Path(__file__).with_name("program.c")


def line_of(mark):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"/* {mark} */"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, gcc = tmp_path_factory.mktemp("profile") / "a <b> folder", harness.compiler("gcc")
    folder.mkdir()
    harness.require(gcc, ("-fopenmp",), folder)
    source, flags = shutil.copy(SOURCE, folder / 'the "program" ??).c'), ["-O2", "-g", "-fopenmp", "-w"]
    harness.execute([gcc, *flags, "-no-pie", source, "-o", folder / "native"])
    options = ["--pace-strict", "--pace-profile"]
    harness.execute([pace_command("pace-cc"), gcc, *options, *flags, source, "-o", folder / "probed"])
    return folder


def pace_profile(folder, *words, **environment):
    command = [pace_command("pace"), "profile", *map(str, words)]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def profiled(folder, *command, status=0, **environment):
    done = pace_profile(folder, "--json", "p.json", "--speedscope", "s.json", "--", *command, **environment)
    assert done.returncode == status, done.stderr
    return json.loads((folder / "p.json").read_text())


def contexts(profile):
    return [([profile["frames"][n]["name"] for n in c["stack"]], c["seconds"]) for c in profile["contexts"]]


@pytest.fixture(scope="module")
def nests(folder):
    profile = profiled(folder, "./probed", "nests")
    shutil.copy(folder / "p.json", folder / "nests.json")
    return profile


def nest_in(profile, function):
    return next(nest for nest in profile["nests"] if nest["function"] == function)


def test_time_goes_to_its_calling_context_in_threads_children_and_through_a_shell(folder):
    profile = profiled(folder, "sh", "-c", "./native contexts; true", PACE_HOME=str(folder / "home: odd"))
    for caller, seconds in (("first_caller", 0.3), ("second_caller", 0.1), ("in_thread", 0.1), ("in_child", 0.1)):
        found = sum(time for names, time in contexts(profile) if caller in names and "spin" in names)
        assert found > seconds - 0.04, caller
    assert profile["sampled_seconds"] <= profile["cpu_seconds"] + 0.01
    assert profile["functions"][0]["name"] == profile["nests"][0]["function"] == "spin"
    assert profile["lines"][0]["file"].endswith('the "program" ??).c')
    speedscope = json.loads((folder / "s.json").read_text())
    (cpu,) = speedscope["profiles"]
    assert len(cpu["samples"]) == len(cpu["weights"]) and cpu["endValue"] == pytest.approx(profile["sampled_seconds"])
    assert [speedscope["shared"]["frames"][n]["name"] for n in cpu["samples"][0]][:3] == [
        "main",
        "first_caller",
        "spin",
    ]


def test_nests_stand_at_their_lines_in_a_native_build(folder):
    profile = profiled(folder, "./native", "nests")
    found = [(nest["function"], nest["line"]) for nest in profile["nests"][:2]]
    assert found == [("multiply", line_of("multiply")), ("chain", line_of("chain"))]


def test_probes_tell_calls_sizes_paths_and_reasons(nests):
    product = nest_in(nests, "multiply")
    assert (product["line"], product["sizes"]) == (line_of("multiply"), {"n": 200})
    assert product["trips"] == [["i", 200], ["j", 200], ["k", 200]]
    assert {path["reason"]: path["calls"] for path in product["paths"] if path["path"] == "original"} == {
        "it is too small for the fast path to pay": 4,
        "z and y overlap": 1,
        "one of its loops would not run, or a size is out of range": 1,
    }
    assert [bool(path["version"]) for path in product["paths"]] == [True, False, False, False]
    assert product["paths"][0]["path"] == "fast" and product["seconds"] > 0.11
    assert product["operations"] == pytest.approx(2 * 200**3 * product["paths"][0]["calls"], rel=0.01)


def test_a_kept_nest_is_probed_and_its_limit_is_named(nests):
    chain = nest_in(nests, "chain")
    assert (chain["status"], chain["limit"]) == ("kept", "latency of dependent operations")
    assert chain["operations"] == pytest.approx(300 * 301 * chain["calls"], rel=0.03)
    assert f"wall, because {chain['reason']}" in as_text(nests, 10)


def test_wall_time_and_cpu_time_stand_apart(nests):
    nest = nest_in(nests, "multiply") | {"seconds": 1, "wall_seconds": 3, "share": 0.75}
    table = tables(nests | {"sampled_seconds": 4, "nests": [nest]}, 1)[0]
    row = dict(zip(table.heads, table.rows[0][0], strict=True))
    assert (row["CPU share"], row["CPU time"], row["wall time"]) == ("25.0%", "1 s", "3 s")


@pytest.mark.parametrize("policy", ["active", "passive"])
def test_idle_time_is_charged_to_the_loop_that_keeps_threads_waiting(folder, policy):
    nest = profiled(folder, "./native", "lopsided", OMP_WAIT_POLICY=policy)["nests"][0]
    assert (nest["line"], nest["limit"]) == (line_of("lopsided"), "imbalance")
    assert nest["idle_seconds"] > 0.15


def test_the_page_holds_both_charts_and_text_stays_text(nests):
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.add(tag)

    seen, page = set(), as_html(nests | {"command": ["<script>alert(1)</script>"]})
    Tags().feed(page)
    assert {"svg", "circle", "table"} <= seen and not {"script", "b", "link", "img"} & seen
    assert f">nest {nest_in(nests, 'multiply')['name']}</div>" in page
    assert page.count("<circle") == 2


def test_the_program_keeps_its_output_and_status_and_a_killed_one_is_still_profiled(folder):
    done = pace_profile(folder, "./probed")
    assert (done.returncode, done.stdout) == (7, "done\n") and "it ended with status 7" in done.stderr
    assert profiled(folder, "./native", "crash", status=137)["functions"][0]["name"] == "spin"


def test_a_static_program_is_told_why_it_has_no_samples(folder):
    harness.require(harness.compiler("gcc"), ("-static",), folder)
    harness.execute([harness.compiler("gcc"), "-static", SOURCE, "-o", folder / "static", "-pthread"])
    assert "The sampler was not loaded" in profiled(folder, "./static", "quick")["notes"][0]


def test_probes_are_inactive_in_a_plain_run(folder):
    before = sorted(os.listdir(folder))
    assert subprocess.run(["./probed"], cwd=folder, capture_output=True).stdout == b"done\n"
    assert sorted(os.listdir(folder)) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "name a program"),
        (("./missing",), "cannot run ./missing"),
        (("--html", "native", "./probed"), "would overwrite native"),
        (("--html", "index.html", "./probed"), "would overwrite index.html"),
        (("--html", "x", "--json", "x", "true"), "a file of its own"),
        (("--rate", "0", "true"), "--rate must be"),
    ],
)
def test_mistakes_get_a_plain_error(folder, words, message):
    (folder / "index.html").write_text("<!DOCTYPE html>\n<title>Mine</title>")
    done = pace_profile(folder, *words)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


def test_the_next_compile_takes_the_profile(folder, nests):
    source = next(folder.glob("*.c"))
    command = [pace_command("pace-cc"), harness.compiler("gcc"), "--pace-strict", "-O2", "-w"]
    harness.execute([*command, f"--pace-feedback={folder / 'nests.json'}", "-S", source, "-o", folder / "fed.s"])
    assert "_kernel" in (folder / "fed.s").read_text()
    done = subprocess.run([*command, f"--pace-feedback={source}", "-c", source], cwd=folder, capture_output=True)
    assert done.returncode == 1 and b"is not a profile" in done.stderr
