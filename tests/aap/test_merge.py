"""These tests run `pace partition` over a plan that the user or `pace tune` has written in."""

import re
from pathlib import Path

import pytest

from pace.cli.main import main
from pace.driver.plans import PlanText
from pace.plan.parse import parse_plan
from pace.plan.settings import facts_for, settings_for
from tests.aap.support import columns, write_database

CALLER = "void f(int, const double *, double *), g(int, const double *, double *);\nint main(void) {{ {}; }}\n"
FILES = {"src/k.c": columns("f") + columns("g"), "main.c": CALLER.format("f(500, 0, 0)")}
TUNED = """\
# Mine.
pace-plan 1
set threads = 3  # for the laptop
file "k.c" {
  # Measured.
  nest g.1234 { set isa = avx2; tile S1: i=8 }
}
file "other.c" { set optimize = off }
"""


@pytest.fixture
def partition(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words, files=FILES, output="app.plan", status=0):
        write_database(tmp_path, files)
        assert main(["partition", "db.json", "--whole-program", "-o", output, *words]) == status
        return Path(output).read_text()

    return run


def read(source="src/k.c", path="app.plan"):
    return parse_plan(PlanText(path, source).text, path)


def settings_of(function, nest="", source="src/k.c"):
    return settings_for(read(source), source, function, nest)


def facts():
    return [str(fact) for function, fact in facts_for(read(), "src/k.c") if function]


def edit(old, new):
    text = Path("app.plan").read_text()
    assert old in text
    Path("app.plan").write_text(text.replace(old, new))


def test_a_tuned_plan_loses_nothing(partition):
    Path("app.plan").write_text(TUNED)
    text = partition()
    tuned = settings_of("g", "g.1234")
    assert (tuned.optimize, tuned.isa, tuned.most_threads) == (True, "avx2", 3)
    assert list(map(str, tuned.directives)) == ["tile S1: i=8"]
    assert facts() == ['assume n = 500 from "main.c"'] and not settings_of("h", source="other.c").optimize
    assert all(line in text for line in TUNED.splitlines() if line not in ("pace-plan 1", 'file "k.c" {'))
    assert partition() == text


def test_a_section_for_several_files_still_applies_to_each(partition):
    Path("app.plan").write_text('pace-plan 1\nfile "k.c" {\n  set isa = sse2\n}\n')
    partition(files=FILES | {"lib/k.c": columns("h")})
    assert settings_of("f").isa == settings_of("h", source="lib/k.c").isa == "sse2"


@pytest.mark.parametrize("words", [(), ("--unit-size", "1")], ids=["whole", "units"])
def test_its_own_lines_follow_the_program(partition, words):
    partition(*words)
    assert (settings_of("f").optimize, settings_of("g").optimize) == (True, False)
    edit("function g {", "function g {  # mine")
    changed = FILES | {"main.c": CALLER.format("g(70, 0, 0)")}
    text = partition(*words, files=changed)
    assert (settings_of("f").optimize, settings_of("g").optimize, facts()) == (
        False,
        True,
        ['assume n = 70 from "main.c"'],
    )
    fresh = partition(*words, files=changed, output="fresh.plan")
    assert "{  # mine" in text and sorted(text.replace("  # mine", "").splitlines()) == sorted(fresh.splitlines())


def test_the_users_edits_stay(partition):
    partition()
    edit("assume n = 500", "apart a, s\n    assume n = 512")
    edit("set optimize = off", "set optimize = on")
    text = partition(files=FILES | {"main.c": CALLER.format("f(70, 0, 0)")})
    assert facts() == ["apart a, s", 'assume n = 512 from "main.c"'] and settings_of("g").optimize
    assert text.count('source "main.c"') == 1


def test_a_plan_without_checksums_is_brought_up_to_date(partition):
    Path("app.plan").write_text(re.sub(r"  # partition \w{4}$|^#.*checksum.*\n", "", partition(), flags=re.MULTILINE))
    text = partition(files=FILES | {"main.c": CALLER.format("g(70, 0, 0)")})
    assert (settings_of("f").optimize, settings_of("g").optimize, facts()) == (
        False,
        True,
        ['assume n = 70 from "main.c"'],
    )
    assert "# pace partition no longer finds: assume n = 500" in text and text.count('source "main.c"') == 1


def test_the_plan_of_emitted_units_is_updated_too(partition):
    partition("--emit", "units")
    with open("units/units.plan", "a") as plan:
        plan.write("set isa = sse2  # mine\n")
    before = Path("units/units.plan").read_text()
    partition("--emit", "units")
    assert Path("units/units.plan").read_text() == before


def test_what_it_cannot_keep_it_does_not_overwrite(partition, capfd):
    Path("app.plan").write_text(broken := TUNED + "}")
    assert partition(status=1) == broken and "app.plan:9:1: error" in capfd.readouterr().err
    Path("index.html").write_text(page := "<!DOCTYPE html>\n<title>Mine</title>")
    Path("app.plan").write_text(TUNED)
    assert partition("--html", "index.html", status=1) == TUNED and Path("index.html").read_text() == page
    assert partition("--html", "app.plan", status=1) == TUNED
