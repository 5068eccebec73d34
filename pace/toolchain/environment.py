"""This module chooses the native compiler, and restores the environment that it would have had without PACE."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import os

from pace.toolchain.native import LAUNCHERS, NativeError, find_native, is_wrapper

#: This variable lists the native compilers that the pace-cc processes above this one are running.
CALLERS = "PACE_CALLERS"
#: Ignoring these turns a broken pipe or too large a file into an exception. The native compiler gets them back.
PYTHON_IGNORES = (_signal.SIGPIPE, _signal.SIGXFSZ)
_COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++", "icc", "icx")


def restore_locale() -> None:
    """Undoes Python's replacement of the C locale by a UTF-8 one, which would change the quotes in gcc's messages."""
    if os.environ.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return
    try:
        with open("/proc/self/environ", "rb") as stream:
            entries = stream.read().split(b"\0")
    except OSError:
        return
    del os.environ["LC_CTYPE"]
    for entry in entries:
        if entry.startswith(b"LC_CTYPE="):
            os.environb[b"LC_CTYPE"] = entry.partition(b"=")[2]


def keep_exit_statuses() -> None:
    """Resets SIGCHLD. While it is ignored, as a parent may have left it, nobody can learn how a child ended."""
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)


def reserve_standard_streams() -> None:
    """Keeps our own files from taking the numbers of closed streams. For the native compiler they stay closed."""
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:
            os.open(os.devnull, os.O_RDWR)


def say(line: str) -> None:
    """Prints a line in one write, so that the lines of parallel compiles do not mix. A lost line fails no build."""
    try:
        os.write(2, line.encode("utf-8", "surrogateescape") + b"\n")
    except OSError:
        return


def real_program(name: str) -> str | None:
    """Returns the program of this name or path, unless it is pace-cc."""
    paths = [name] if os.sep in name else _on_path(name)
    return next((path for path in paths if _is_program(path) and not is_wrapper(path)), None)


def choose_native(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Returns the programs that make up the native compiler, and their arguments, with those from PACE_CC first."""
    leading = next((index for index, word in enumerate(arguments) if not word.startswith("--pace-")), len(arguments))
    options, arguments = arguments[:leading], arguments[leading:]
    while arguments and (program := _named_program(arguments[0])):
        if not is_wrapper(program):
            words = [program, *arguments[1:]]
            break
        arguments = arguments[1:]
    else:
        if arguments and _is_missing_compiler(arguments[0]):
            raise NativeError(f"the compiler '{arguments[0]}' was not found")
        words = [*find_native(os.environ), *arguments]
    count = 1
    while count < len(words) and os.path.basename(words[count - 1]) in LAUNCHERS and _named_program(words[count]):
        count += 1
    return _past_callers(words[:count]), [*options, *words[count:]]


def enter(native: list[str]) -> bool:
    """Tells descendants which compiler this process runs, and returns whether it is itself below another pace-cc."""
    callers = _callers()
    os.environ[CALLERS] = os.pathsep.join([*callers, native[0]])
    return bool(callers)


def _callers() -> list[str]:
    return [path for path in os.environ.get(CALLERS, "").split(os.pathsep) if path]


def _past_callers(native: list[str]) -> list[str]:
    """Replaces a compiler that led back to pace-cc by the next of its name on PATH."""
    callers = _callers()
    if native[0] not in callers:
        return native
    name = os.path.basename(native[-1])
    for path in _on_path(name):
        if path not in callers and not is_wrapper(path):
            return [path]
    raise NativeError(f"the native compiler '{name}' runs pace-cc again; set PACE_CC to a real C compiler")


def _named_program(word: str) -> str | None:
    """Returns the program that a word names, unless the word could be a flag or an input."""
    name = os.path.basename(word)
    if word.startswith(("-", "@")) or ".so." in name or name.endswith((".c", ".o", ".a", ".so", ".s", ".S", ".h")):
        return None
    if os.sep in word:
        is_compiler = name in LAUNCHERS or any(part in name for part in ("cc", "clang", "++", "icx"))
        return word if _is_program(word) and (is_compiler or "." not in name) else None
    if os.path.isfile(word) and not _is_program(word):
        return None
    paths = _on_path(word)
    return next((path for path in paths if not is_wrapper(path)), paths[0] if paths else None)


def _is_missing_compiler(word: str) -> bool:
    """Returns whether the word names a compiler that is not installed, as in `pace-cc clang` without clang.

    If the word were taken for an input, another compiler would do the work.
    """
    if word.startswith(("-", "@")) or os.path.isfile(word):
        return False
    return os.path.basename(word).rstrip("0123456789.-").rpartition("-")[2] in (*_COMPILERS, *LAUNCHERS)


def _on_path(name: str) -> list[str]:
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return [path for folder in folders if _is_program(path := os.path.join(folder or os.curdir, name))]


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
