"""This lock keeps one user's timings on a machine from overlapping each other, or the builds of `pace learn`."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


def exclusive_lock() -> AbstractContextManager[None]:
    """Holds the lock exclusively, for a timing."""
    return _holding(fcntl.LOCK_EX)


def shared_lock() -> AbstractContextManager[None]:
    """Shares the lock, for work that may run beside other work but not beside a timing."""
    return _holding(fcntl.LOCK_SH)


@contextmanager
def _holding(kind: int) -> Iterator[None]:
    with ExitStack() as stack:
        # Whoever waits holds the gate, or else a stream of builds could starve a timing.
        with locked(_path("gate"), fcntl.LOCK_EX):
            stack.enter_context(locked(_path("lock"), kind))
        yield


def _path(suffix: str) -> str:
    return os.path.join(tempfile.gettempdir(), f"pace-tune-{os.getuid()}.{suffix}")


@contextmanager
def locked(path: str, kind: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)
