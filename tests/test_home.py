import os

import pytest

from pace.home import cache_dir, data_dir, write_atomically


def test_pace_home_holds_everything(monkeypatch, tmp_path):
    monkeypatch.setenv("PACE_HOME", str(tmp_path))
    assert (data_dir(), cache_dir()) == (str(tmp_path), str(tmp_path / "cache"))


def test_xdg_folders_count_only_if_absolute(monkeypatch):
    for name, value in {"PACE_HOME": "", "HOME": "/h", "XDG_DATA_HOME": "/d", "XDG_CACHE_HOME": "relative"}.items():
        monkeypatch.setenv(name, value)
    assert (data_dir(), cache_dir()) == ("/d/pace", "/h/.cache/pace")


def test_write_makes_folders_and_follows_links(tmp_path):
    target, link = tmp_path / "a b" / "file", tmp_path / "link"
    write_atomically(str(target), b"old")
    link.symlink_to(target)
    write_atomically(str(link), b"new")
    assert link.is_symlink() and target.read_bytes() == b"new"


def test_interrupted_write_keeps_the_old_file_and_leaves_no_litter(monkeypatch, tmp_path):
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
