"""These tests check where PACE keeps its state."""

from pace.support.home import cache_dir, data_dir


def test_pace_home_holds_everything(monkeypatch, tmp_path):
    monkeypatch.setenv("PACE_HOME", str(tmp_path))
    assert (data_dir(), cache_dir()) == (str(tmp_path), str(tmp_path / "cache"))


def test_xdg_folders_count_only_if_absolute(monkeypatch):
    for name, value in {"PACE_HOME": "", "HOME": "/h", "XDG_DATA_HOME": "/d", "XDG_CACHE_HOME": "relative"}.items():
        monkeypatch.setenv(name, value)
    assert (data_dir(), cache_dir()) == ("/d/pace", "/h/.cache/pace")
