"""These tests keep and restore the programs of made-up builds."""

import pytest

from pace.runtime.measure.programs import KeptPrograms

PROGRAM, OBJECT = (b"\x7fELF" + bytes(12) + kind for kind in (b"\3\0", b"\1\0"))


@pytest.fixture
def programs(tmp_path):
    (tmp_path / "scratch").mkdir()
    return KeptPrograms(str(tmp_path), str(tmp_path / "scratch"))


def test_only_programs_are_put_back(programs, tmp_path):
    for build in (b"one", b"other"):
        with programs.keeping(build):
            for name, head in (("my app", PROGRAM), ("app.o", OBJECT), ("edited.c", b"")):
                (tmp_path / name).write_bytes(head + build)
            (tmp_path / "my app").chmod(0o750)
    assert programs.restore(b"one") and not programs.restore(b"unknown")
    assert (tmp_path / "my app").read_bytes() == PROGRAM + b"one" and (tmp_path / "my app").stat().st_mode & 0o100
    assert all((tmp_path / name).read_bytes().endswith(b"other") for name in ("app.o", "edited.c"))


def test_a_build_that_left_a_program_untouched_is_not_mixed_with_a_later_one(programs, tmp_path):
    for build, names in ((1, ["app"]), (2, ["app", "lib.so"]), (3, ["app"])):
        with programs.keeping(build):
            for name in names:
                (tmp_path / name).write_bytes(PROGRAM + bytes(build))
    (tmp_path / "lib.so").unlink()
    assert not programs.restore(1)
    assert programs.restore(3) and (tmp_path / "lib.so").read_bytes() == PROGRAM + bytes(2)
