"""These tests borrow job slots from make's jobserver."""

import os

from pace.toolchain.jobserver import borrow
from tests.driver.support import PACE_CC


def test_a_token_is_borrowed_and_returned_once():
    reading, writing = os.pipe()
    flags = f" -j2 --jobserver-auth={reading},{writing}"
    os.write(writing, b"x")
    slot = borrow(flags)
    assert slot and borrow(flags) is None
    slot.release()
    slot.release()
    assert os.read(reading, 9) == b"x" and os.get_blocking(reading)


def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "jobs")
    with open(tmp_path / "jobs", "r+b", buffering=0) as pipe:
        assert borrow(f"--jobserver-auth=fifo:{tmp_path}/jobs") is None
        pipe.write(b"+")
        borrow(f"--jobserver-auth=fifo:{tmp_path}/jobs").release()
        assert pipe.read(9) == b"+"


def test_descriptors_that_are_not_makes_are_left_alone(tmp_path):
    (tmp_path / "file").write_text("text")
    with open(tmp_path / "file") as file:
        assert borrow(f"--jobserver-auth={file.fileno()},{file.fileno()}") is None
    assert borrow("--jobserver-auth=900,901") is None
    assert borrow("--jobserver-auth=nonsense") is None


def test_without_a_jobserver():
    assert borrow("") and borrow("-j1") is None


def test_make_gets_all_its_tokens_back(project):
    rules = f"all: kernel.o main.o\n%.o: %.c\n\t+@'{PACE_CC}' -O2 --pace-eager --pace-trace --pace-strict -c $<\n"
    project.write("Makefile", rules)
    result = project.execute("make", "-j3", PACE_CC=project.cc)
    assert (result.status, result.stderr) == (0, b"")
    project.assert_links_and_runs_fast("kernel.o")
