"""This module borrows job slots from make's jobserver, so that `make -jN` runs at most N compilers."""

import os
import stat


class Slot:
    """A slot is the permission to run a second process."""

    def __init__(self, descriptor: int | None = None, token: bytes = b"") -> None:
        self._descriptor = descriptor
        self._token = token

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.write(descriptor, self._token)
            os.close(descriptor)


def borrow(makeflags: str) -> Slot | None:
    """Returns a slot if one is free now. Without a jobserver there is one, unless make was told `-j1`."""
    if _servers(makeflags):
        return borrow_token(makeflags)
    return None if "-j1" in _options(makeflags) else Slot()


def _options(makeflags: str) -> list[str]:
    return makeflags.partition(" -- ")[0].split()


def _servers(makeflags: str) -> list[str]:
    names = ("--jobserver-auth=", "--jobserver-fds=")
    return [word.partition("=")[2] for word in _options(makeflags) if word.startswith(names)]


def borrow_token(makeflags: str) -> Slot | None:
    """Returns a slot if there is a jobserver, and it has one free now."""
    if not (servers := _servers(makeflags)):
        return None
    try:
        path = _pipe_of(servers[-1])
        if path is None:
            return None
        # Opening the pipe anew gives a descriptor that can be non-blocking without changing make's.
        descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    except (OSError, ValueError):
        return None
    try:
        return Slot(descriptor, os.read(descriptor, 1))
    except OSError:
        os.close(descriptor)
        return None


def _pipe_of(server: str) -> str | None:
    if server.startswith("fifo:"):
        path = server.removeprefix("fifo:")
    else:
        # make closes the descriptors for most recipes, after which their numbers may mean other files.
        reading, writing = map(int, server.split(","))
        if not os.path.sameopenfile(reading, writing):
            return None
        path = f"/proc/self/fd/{reading}"
    return path if stat.S_ISFIFO(os.stat(path).st_mode) else None
