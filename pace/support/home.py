"""Where PACE keeps its state, and how files are read and written. Every compile imports this, so it imports little."""

import errno
import os


def data_dir() -> str:
    """The folder for what is dear to make again, such as machine descriptions. It may not exist yet."""
    home = os.environ.get("PACE_HOME")
    return os.path.abspath(home) if home else _xdg("XDG_DATA_HOME", "~/.local/share")


def cache_dir() -> str:
    """The folder for what may be deleted at any time. It may not exist yet."""
    home = os.environ.get("PACE_HOME")
    return os.path.join(os.path.abspath(home), "cache") if home else _xdg("XDG_CACHE_HOME", "~/.cache")


def read_at_most(path: str, limit: int) -> bytes:
    """The whole file, which may be a pipe. Raises `OSError`, with the cause in `strerror`, also past `limit` bytes."""
    with open(path, "rb") as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        size = f"{limit:,} bytes" if limit % (1 << 20) else f"{limit >> 20} MB"
        raise OSError(errno.EFBIG, f"it is larger than {size}", path)
    return data


def write_atomically(path: str, data: bytes) -> None:
    """Readers see the old contents or the new, never a part. Makes missing folders and follows a symbolic link."""
    if os.path.exists(path) and not os.path.isfile(path):
        # Renaming would replace a device or a pipe, such as /dev/stdout.
        with open(path, "wb") as stream:
            stream.write(data)
        return
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    # Process ids repeat across hosts that share a home folder.
    temporary = os.path.join(folder, f".pace-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            stream.write(data)
        os.replace(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    # The XDG specification says to ignore a relative path.
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "pace")
