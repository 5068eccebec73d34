"""The cache is a content-addressed store of results. Whatever goes wrong with it counts as a miss.

An entry is a header line, `pace-cache VERSION CHECKSUM`, and then its data. Entries appear by renaming, so readers need
no lock. Each of the 16 shards is trimmed on its own, which bounds the work of a write.
"""

import os
from _blake2 import blake2b  # `hashlib` would load OpenSSL.
from importlib.machinery import PathFinder

import pace
from pace.support.files import write_atomically
from pace.support.home import cache_dir

VERSION = 1
LIMIT_BYTES = 512 << 20
_SHARDS = 16
_BLOCK_BYTES = 4096
_LIBRARIES = ("islpy", "lark", "msgspec", "pycparser")
_installation: list[str] = []


def key(*parts: str) -> str:
    """Returns a digest of the parts. Each is prefixed by its length, so that two lists never run together."""
    digest = blake2b(digest_size=20)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass")
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def installation() -> str:
    """Returns a key that changes whenever PACE, or a library that it optimizes with, changes between two processes."""
    if not _installation:  # `functools.cache` would import `collections`.
        _installation.append(key(_listing()))
    return _installation[0]


def _listing() -> str:
    paths = [spec.origin for name in _LIBRARIES if (spec := PathFinder.find_spec(name)) and spec.origin]
    for folder, folders, names in os.walk(pace.__path__[0]):
        folders[:] = [name for name in folders if name != "__pycache__"]
        paths += [os.path.join(folder, name) for name in names]
    return repr([(path, (status := os.stat(path)).st_size, status.st_mtime_ns) for path in sorted(paths)])


def folder() -> str:
    return os.path.join(cache_dir(), f"results-v{VERSION}")


def load(name: str) -> bytes | None:
    """Returns an entry's data and marks it as recently used, or returns None on a miss."""
    path = _path(name)
    try:
        with open(path, "rb") as stream:
            header, data = stream.readline(100), stream.read()
    except OSError:
        return None
    if header != _header(name, data):
        return None
    try:  # noqa: SIM105
        os.utime(path)
    except OSError:
        pass  # A cache that is read-only still serves.
    return data


def store(name: str, data: bytes, limit_bytes: int = LIMIT_BYTES) -> None:
    """Stores an entry if it can, and evicts others to keep the cache within `limit_bytes`."""
    room = limit_bytes // _SHARDS
    if len(data) > room:
        return
    path = _path(name)
    try:
        write_atomically(path, _header(name, data) + data)
        # Trimming reads a whole shard, so it comes about once for every 64th of the room that is written.
        if int(name[-4:], 16) * room < max(len(data), _BLOCK_BYTES) << 22:
            _trim(os.path.dirname(path), room)
    except OSError:
        return


def _path(name: str) -> str:
    return os.path.join(folder(), name[0], name[1:])


def _header(name: str, data: bytes) -> bytes:
    return f"pace-cache {VERSION} {blake2b(data, digest_size=20, key=name.encode()).hexdigest()}\n".encode()


def _trim(shard: str, room: int) -> None:
    """Deletes the least recently used entries until the rest fit in `room`. Other processes may be doing the same."""
    entries = []
    for entry in os.scandir(shard):
        try:
            entries.append((entry.stat().st_mtime_ns, max(entry.stat().st_size, _BLOCK_BYTES), entry.path))
        except FileNotFoundError:
            continue
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            try:
                os.unlink(path)
            except FileNotFoundError:
                continue
