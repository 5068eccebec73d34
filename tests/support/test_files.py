"""These tests check the size limit and the atomic write."""

import os
import tracemalloc

import pytest

from pace.support.files import MAX_BYTES, read_at_most, write_atomically


@pytest.mark.parametrize(("limit", "size"), [(1 << 20, "1 MB"), (1500, "1,500 bytes")])
def test_a_file_is_read_up_to_the_limit_and_refused_beyond(tmp_path, limit, size):
    path = tmp_path / "a file"
    path.write_bytes(b"x" * limit)
    assert read_at_most(str(path), limit) == b"x" * limit
    path.write_bytes(b"x" * (limit + 1))
    with pytest.raises(OSError) as caught:
        read_at_most(str(path), limit)
    assert caught.value.strerror == f"it is larger than {size}"


def test_a_stream_without_an_end_is_refused():
    with pytest.raises(OSError, match="larger than 10 bytes"):
        read_at_most("/dev/zero", 10)


def test_neither_a_small_file_nor_an_oversized_one_costs_much_memory(tmp_path):
    (tmp_path / "small").write_bytes(b"x")
    (tmp_path / "large").touch()
    os.truncate(tmp_path / "large", MAX_BYTES + 1)
    tracemalloc.start()
    try:
        assert read_at_most(str(tmp_path / "small")) == b"x"
        with pytest.raises(OSError, match="larger than 256 MB"):
            read_at_most(str(tmp_path / "large"))
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_write_makes_folders_and_follows_links(tmp_path):
    target, link = tmp_path / "a b" / "file", tmp_path / "link"
    write_atomically(str(target), b"old")
    link.symlink_to(target)
    write_atomically(str(link), b"new")
    assert link.is_symlink() and target.read_bytes() == b"new"


def test_interrupted_write_keeps_the_old_file_and_leaves_no_temporary_file(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    target = tmp_path / "folder" / "file"
    write_atomically(str(target), b"old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(str(target), b"new")
    assert [path.read_bytes() for path in target.parent.iterdir()] == [b"old"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(str(pipe), b"data")
        assert reader.read() == b"data" and pipe.is_fifo()
