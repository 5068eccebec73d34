"""This module finds and identifies the native compiler.

Every compile does this, so it starts no process and imports only `os`.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

#: These programs stand in for a compiler under its name, and run the next one on PATH.
LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")


class NativeError(Exception):
    """There is no native compiler to run. The message is for the user."""


def find_native(environ: Mapping[str, str]) -> list[str]:
    """Returns the native compiler's path, followed by the arguments that PACE_CC gives it.

    Links are not resolved, because a compiler's behaviour and messages depend on the name that it is called by.
    """
    setting = environ.get("PACE_CC", "").strip()
    name, *arguments = _split(setting, environ) if setting else ["cc"]
    found_wrapper = False
    for path in _programs(name, environ):
        if not is_wrapper(path):
            return [path, *arguments]
        found_wrapper = True
    subject = f"the native compiler '{name}'" + (" (from PACE_CC)" if setting else "")
    problem = "is pace-cc itself" if found_wrapper else "was not found"
    raise NativeError(f"{subject} {problem}; set PACE_CC to a C compiler such as gcc or clang")


def compiler_identity(command: Sequence[str]) -> str:
    """Returns a text that is the same for all names of one compiler, and changes with an upgrade or other options."""
    words = list(command)
    while len(words) > 1 and os.path.basename(words[0]) in LAUNCHERS:
        del words[0]
    return "\n".join([_program_identity(words[0]), *words[1:]])


def is_wrapper(path: str) -> bool:
    """Returns whether this program is pace-cc: a link to it, a copy of it, or a short script that runs it."""
    if os.path.basename(os.path.realpath(path)) == "pace-cc":
        return True
    try:
        with open(path, "rb", buffering=0) as stream:
            head = stream.read(2048)
    except OSError:
        return False
    if not head.startswith(b"#!"):
        return False
    code = [line for line in head.splitlines() if not line.lstrip().startswith(b"#")]
    words = b" ".join(code).replace(b'"', b" ").replace(b"'", b" ").split()
    return any(os.path.basename(word) == b"pace-cc" or word.startswith(b"pace.driver") for word in words)


def _split(setting: str, environ: Mapping[str, str]) -> list[str]:
    if not any(mark in setting for mark in " \t\n'\"") or next(_programs(setting, environ), None):
        return [setting]
    if not any(mark in setting for mark in "'\"\\"):
        words = setting.split()
        for count in range(len(words) - 1, 1, -1):
            if os.path.isfile(path := " ".join(words[:count])):
                return [path, *words[count:]]
        return words
    import shlex  # It imports re, which costs as much as starting the interpreter.

    try:
        return shlex.split(setting)
    except ValueError as error:
        raise NativeError(f"cannot read PACE_CC ({setting}): {str(error).lower()}") from None


def _programs(name: str, environ: Mapping[str, str]) -> Iterator[str]:
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    for path in [name] if os.sep in name else (os.path.join(folder or os.curdir, name) for folder in folders):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            yield path


def _program_identity(program: str) -> str:
    name = os.path.basename(program)
    for candidate in (program, name):
        for path in _programs(candidate, os.environ):
            real = os.path.realpath(path)
            if os.path.basename(real) in LAUNCHERS or is_wrapper(real):
                continue
            status = os.stat(real)
            # Hard links are one program too, and their size and date tell them from their neighbours.
            place = os.path.dirname(real) if status.st_nlink > 1 else real
            mode = _clang_mode(name) if "clang" in os.path.basename(real) else ""
            return f"{place} {status.st_size} {int(status.st_mtime)}{mode}"
    return program


def _clang_mode(name: str) -> str:
    """Returns the parts of the name from which one clang binary takes its target and its language."""
    parts = name.rstrip("0123456789.-").split("-")
    return "".join(f" {part}" for part in parts if part not in ("cc", "gcc", "clang"))
