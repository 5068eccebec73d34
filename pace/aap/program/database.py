"""This module reads `compile_commands.json`, as CMake, Meson, Bear and `--pace-record` write it."""

from __future__ import annotations

import json
import os
import shlex
from typing import Any, NamedTuple

from pace.support.errors import UsageError
from pace.support.files import read_at_most
from pace.toolchain import flags, response
from pace.toolchain.command import Argument, Command
from pace.toolchain.native import LAUNCHERS, find_native, is_wrapper
from pace.toolchain.options import separate

_LAUNCHERS = (*LAUNCHERS, "pace-cc")


class Entry(NamedTuple):
    """An entry says how one C file is compiled."""

    #: Both paths have their symbolic links resolved.
    path: str
    folder: str
    native: tuple[str, ...]
    #: These are the command's words for the source, and for the flags that bear on its code.
    spelling: str
    settings: tuple[str, ...]

    @property
    def flags(self) -> list[Argument]:
        return Command([], list(self.settings)).arguments

    @property
    def command(self) -> Command:
        return Command(list(self.native), [*self.settings, "-c", "-x", "c", self.spelling])


class Database(NamedTuple):
    """A compilation database lists the files of a program."""

    entries: list[Entry]
    #: Each of these messages names a file that cannot be analysed, and says why.
    unseen: list[str]


def read_database(path: str) -> Database:
    """Reads the database, or raises `UsageError`. A file that is compiled twice is taken with its first command."""
    entries: dict[str, Entry] = {}
    unseen = []
    for number, record in enumerate(_records(path), 1):
        try:
            found = _entry(record, os.path.dirname(os.path.abspath(path)))
        except (ValueError, UsageError) as error:
            raise UsageError(f"{path}: entry {number}: {error}") from None
        if isinstance(found, Entry):
            entries.setdefault(found.path, found)
        else:
            unseen.append(f"{path}: entry {number}: {found}")
    if not entries:
        raise UsageError(f"{path} has no C file to analyse" + "".join(f"\n  {reason}" for reason in unseen[:5]))
    return Database(sorted(entries.values()), unseen)


def _records(path: str) -> list[Any]:
    try:
        data = read_at_most(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    try:
        records = json.loads(data.decode(json.detect_encoding(data), "surrogateescape"))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} is not JSON") from None
    if not isinstance(records, list):
        raise UsageError(f"{path} is not a compilation database, which is a list of entries")
    return records


def _entry(record: Any, base: str) -> Entry | str:
    """Returns the record's entry, or else why its file is left out."""
    if not isinstance(record, dict):
        raise ValueError("it is not an object")
    for field in ("directory", "file"):
        if not isinstance(record.get(field), str):
            raise ValueError(f'it needs a "{field}", as a string')
    words = record.get("arguments")
    if words is None and isinstance(record.get("command"), str):
        words = shlex.split(record["command"])
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        raise ValueError('it needs "arguments", as a list of strings, or a "command", as a string')
    if any(b"\0" in os.fsencode(word) for word in (*words, record["directory"], record["file"])):
        raise ValueError("it holds a null character")
    folder = os.path.realpath(os.path.join(base, record["directory"]))
    path = os.path.realpath(os.path.join(folder, record["file"]))
    if not os.path.isfile(path):
        return f"{path} is gone"
    if not os.path.isdir(folder):
        return f"the folder {folder}, in which {record['file']} is compiled, is gone"
    native, words = _compiler(words, folder)
    _, words = separate(response.expand(words, folder), "")
    command = Command(native[:1], [*native[1:], *words])
    sources = [one for one in command.sources if os.path.realpath(os.path.join(folder, one.words[0])) == path]
    if not sources:
        return f"its command does not compile {record['file']}"
    if sources[0].language != "c" or "++" in os.path.basename(native[0]):
        return f"{record['file']} is not C"
    settings = tuple(word for one in command.arguments if _bears_on_code(one) for word in one.words)
    return Entry(path, folder, (native[0],), sources[0].words[0], settings)


def _bears_on_code(argument: Argument) -> bool:
    other_work = (flags.INPUT, flags.OUTPUT, flags.STAGE, flags.LANGUAGE, flags.LINKER, flags.DEPENDENCY)
    return argument.role not in (*other_work, flags.DIAGNOSTIC, flags.SIDE_FILES, flags.NO_CODE)


def _compiler(words: list[str], folder: str) -> tuple[list[str], list[str]]:
    """Returns the native compiler behind any launchers, and its arguments."""
    while words and not words[0].startswith(("-", "@")) and not words[0].endswith(".c"):
        program, *words = words
        program = os.path.join(folder, program) if os.sep in program else program
        if os.path.basename(program) not in _LAUNCHERS and not (os.sep in program and is_wrapper(program)):
            return [program], words
    native = find_native(os.environ)
    return native[os.path.basename(native[0]) in _LAUNCHERS and len(native) > 1 :], words
