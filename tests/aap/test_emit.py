"""These tests build and run the units that `pace partition --emit` writes."""

import re
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from pace.aap.emit import emit
from tests.aap.support import PACE, analysed, write_database
from tests.aap.test_application import FILES
from tests.harness import compiler, execute, trace_counts

OTHER = """static int counter = 40;
static int read(void) { static int calls; return ++calls + counter; }
int other(void) { counter++; return read(); }
"""


@pytest.mark.parametrize(("family", "flags"), [("gcc", "-O2 -fPIC"), ("clang", "-O2 -g -fcommon")])
def test_units_share_the_state_that_the_file_had(tmp_path, family, flags):
    files = {"main.c": Path(__file__).with_name("shared_state.c").read_text(), "a b/main.c": OTHER}
    application = analysed(tmp_path, files, flags, family, unit_size=1)
    assert emit(application, str(tmp_path / "out")) == [] == application.notes
    assert len(list((tmp_path / "out").glob("*.c"))) >= 14
    execute(["make", "-C", tmp_path / "out", f"CC={compiler(family)}"])
    execute([compiler(family), *flags.split(), "-w", *(tmp_path / name for name in files), "-o", tmp_path / "native"])
    [program] = (tmp_path / "out").glob("*.out")
    assert execute([program]).stdout == execute([tmp_path / "native"]).stdout

    emit(application, str(tmp_path / "out"))
    execute(["make", "-q", "-C", tmp_path / "out"])


def test_units_keep_addresses_and_encodings_and_leave_out_what_nothing_needs(tmp_path):
    source = """int printf(const char *, ...); void missing(void);
        static void helper(void) { static int calls; calls++; missing(); }
        static void unused(void) { static int calls; calls++; helper(); }
        static const char *none(void) { return "none"; }
        static struct hook { int x; } *list; static struct hook (*hook)(void);
        const char *set(void) { hook = (void *)&list; return none(); }
        int main(void) { int same = set() == none(); printf("%d %d %d", same, hook != 0, (int)sizeof "\u00e9"); }"""
    application = analysed(tmp_path, {"k.c": source}, "-O1 -fno-merge-constants -finput-charset=latin1", unit_size=1)
    assert emit(application, str(tmp_path / "out")) == [] and len(application.units) == 4
    execute(["make", "-C", tmp_path / "out", f"CC={compiler('gcc')}"])
    assert execute([tmp_path / "out/k.out"]).stdout == "1 1 5"


def test_the_statics_of_two_runs_have_different_names(tmp_path):
    names = []
    for run in "ab":
        source = f"static int n; int {run}_up(void) {{ return ++n; }} int {run}_down(void) {{ return --n; }}"
        emit(analysed(tmp_path / run, {"util.c": source}, unit_size=1), str(tmp_path / run / "out"))
        names += re.findall(r"int (n__\w+);", (tmp_path / run / "out/util.plain1.c").read_text())
    assert len(set(names)) == 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('__asm__(".globl x");', "assembly at file scope"),
        ('int h(void) __attribute__((alias("f")));', "the attribute alias"),
        ("#pragma weak f", "#pragma weak"),
        ("void h(void) {\n#pragma scalar_storage_order big-endian\n}", "#pragma scalar_storage_order"),
        ('static char s[] = "x"; enum { N = sizeof s }; int h(void) { return N + *s; }', "would not compile"),
    ],
)
def test_a_file_that_cannot_be_divided_stays_whole(tmp_path, text, reason):
    source = f"int f(void) {{ return 1; }}\n{text}\nint g(void) {{ return 2; }}\n"
    application = analysed(tmp_path, {"k.c": source}, unit_size=1)
    [note] = application.notes + emit(application, str(tmp_path / "out"))
    assert "k.c stays one unit" in note and reason in note
    assert [path.name for path in (tmp_path / "out").glob("*.c")] == ["k.c"]


def test_units_are_optimized_by_their_own_plan(tmp_path):
    database = write_database(tmp_path, FILES | {"kernel.c": FILES["kernel.c"] + "int more(void) { return 1; }"})
    execute([PACE, "partition", database, "--emit", tmp_path / "out", "--unit-size=1", "--jobs=1"])
    cc = f"CC={pace_command('pace-cc')} {compiler('gcc')}"
    assert not execute(
        ["make", "-C", tmp_path / "out", cc], PACE_FLAGS="--pace-strict --pace-trace --pace-eager"
    ).stderr
    execute([compiler("gcc"), *(tmp_path / name for name in FILES if name.endswith(".c")), "-o", tmp_path / "native"])
    done = execute([tmp_path / "out/main.out"])
    assert done.stdout == execute([tmp_path / "native"]).stdout and trace_counts(done.stderr)[0]
