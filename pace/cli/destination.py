"""These functions write a command's output, and keep it from overwriting a user's file."""

import os
from pathlib import Path

from pace.plan.errors import PlanError
from pace.plan.storage import NotAPlan, PlanFile
from pace.support.errors import PlanRejected, UsageError
from pace.support.files import write_atomically


def plan_file(path: str) -> PlanFile:
    """Opens the plan that is to be updated. A file that cannot be read as a plan is an error, and is left alone."""
    try:
        return PlanFile(path)
    except NotAPlan:
        raise UsageError(f"--output would overwrite {path}, which is not a plan") from None
    except PlanError as error:
        raise PlanRejected(f"{error}\n{path} is left as it is; correct it, or write to another place") from None
    except OSError as error:
        raise UsageError(f"cannot read {path} to update it: {error.strerror}") from None


def save(path: str, text: str) -> None:
    try:
        write_atomically(path, text.encode())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def check_writable(flag: str, path: str) -> None:
    """Raises `UsageError` if the file could not be written, so that a long measurement is not made in vain."""
    if not path or os.path.isdir(path):
        raise UsageError(f"{flag} needs a file name")
    folder = next(one for one in Path(path).absolute().parents if one.exists())
    if not folder.is_dir() or not (os.path.exists(path) or os.access(folder, os.W_OK)):
        raise UsageError(f"cannot write {path}: {folder} is not a folder that you may write to")


def check_own_file(flag: str, path: str, start: bytes, mark: bytes = b"") -> None:
    """Raises `UsageError` unless the file is absent, empty, or one that this option wrote.

    Such a file begins with `start`, and has `mark` in its first 4 MiB.
    """
    if not os.path.isfile(path):
        return
    try:
        with open(path, "rb") as stream:
            head = stream.read(4 << 20)
    except OSError as error:
        raise UsageError(f"{flag} would overwrite {path}, which it cannot read: {error.strerror}") from None
    if head and not (head.startswith(start) and mark in head):
        raise UsageError(f"{flag} would overwrite {path}, which it did not write")
