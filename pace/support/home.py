"""These functions name the folders in which PACE keeps its state. Every compile imports them."""

import os


def data_dir() -> str:
    """Returns the folder for what is costly to make again, such as machine descriptions. It may not exist yet."""
    home = os.environ.get("PACE_HOME")
    return os.path.abspath(home) if home else _xdg("XDG_DATA_HOME", "~/.local/share")


def cache_dir() -> str:
    """Returns the folder for what may be deleted at any time. It may not exist yet."""
    home = os.environ.get("PACE_HOME")
    return os.path.join(os.path.abspath(home), "cache") if home else _xdg("XDG_CACHE_HOME", "~/.cache")


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    # The XDG specification says to ignore a relative path.
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "pace")
