"""These tests read compilation databases, and the files that they name."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from pace.aap.application import Application, Settings
from pace.aap.program.database import read_database
from pace.support.errors import UsageError
from tests.aap.support import analysed, write_database


def read(folder, records, encoding="utf-8"):
    (folder / "my file.c").touch()
    (folder / "db.json").write_bytes((records if isinstance(records, str) else json.dumps(records)).encode(encoding))
    return read_database(str(folder / "db.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_command_loses_its_launchers_and_all_that_would_write_files(tmp_path, encoding):
    (tmp_path / "flags.rsp").write_text("-DA=1")
    command = """ccache pace-cc gcc @flags.rsp '-DB="x y"' -MD -MF x.d -Wall --pace-strict -O2 -o x.o -c "my file.c" """
    [entry] = read(tmp_path, [{"directory": ".", "file": "my file.c", "command": command}], encoding).entries
    assert (entry.native, entry.settings) == (("gcc",), ("-DA=1", '-DB="x y"', "-O2"))
    assert entry.path == str(tmp_path / "my file.c")


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ('[{"file": \n', "db.json:2:1: this is not JSON"),
        ("[" * 100_000, "db.json is not JSON"),
        ({}, "not a compilation database"),
        ([], "has no C file"),
        ([3], "db.json: entry 1: it is not an object"),
        ([{"file": "a.c"}], 'entry 1: it needs a "directory"'),
        ([{"directory": ".", "file": "a.c", "arguments": "cc a.c"}], 'entry 1: it needs "arguments"'),
        ([{"directory": ".", "file": "a.c", "command": "cc 'a.c"}], "entry 1: No closing quotation"),
        ([{"directory": ".", "file": "a\0.c", "command": "cc"}], "entry 1: it holds a null"),
        ([{"directory": ".", "file": "gone.c", "command": "cc gone.c"}], "gone.c is gone"),
    ],
    ids=range(10),
)
def test_a_malformed_database_is_named(tmp_path, records, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read(tmp_path, records)


def test_files_that_cannot_be_read_are_named_and_left_out(tmp_path):
    database = write_database(tmp_path, {"a.c": "int a;", "gone.c": "", "bad.c": '#include "no.h"'})
    (tmp_path / "gone.c").unlink()
    application = Application(database, str(tmp_path), Settings())
    assert list(application.files) == ["a.c"]
    gone, bad = application.warnings
    assert "entry 2" in gone and "gone.c is gone" in gone and "bad.c" in bad and "no.h" in bad
    with pytest.raises(UsageError, match="--whole-program needs every file"):
        Application(database, str(tmp_path), Settings(whole_program=True))


def test_a_second_run_reads_only_what_changed(tmp_path):
    files = {"a.c": '#include "h.h"\nint NAME(int i) { return i; }', "h.h": "#define NAME f", "b.c": "int g(void);"}
    first = analysed(tmp_path, files, jobs=2)
    again = analysed(tmp_path, files)
    assert (first.reused, again.reused) == (0, 2) and again.files == first.files
    edited = analysed(tmp_path, files | {"h.h": "#define NAME k"})
    assert edited.reused == 1 and list(edited.graph.named) == ["k"]


def test_parallel_compiles_record_one_database(project):
    def compile_one(line):
        return project.pace(*line.split(), "--pace-record=out/db.json").status

    lines = ["-c kernel.c -DOLD", "-c main.c -o m.o -MD", "-E kernel.c", "-O1 -x c kernel.h -c -o h.o"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compile_one, lines)) == [0] * 4
    assert compile_one("-c kernel.c -DNEW") == 0
    entries = read_database(str(project.folder / "out/db.json")).entries
    assert {entry.spelling: entry.settings for entry in entries} == {
        "kernel.c": ("-DNEW",),
        "kernel.h": ("-O1",),
        "main.c": (),
    }
    assert b"not a compilation database" in project.pace("-c", "main.c", "--pace-record=kernel.c").stderr
