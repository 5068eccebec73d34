"""This module writes `--pace-record`, a compilation database for builds that write none."""

import fcntl
import json
import os

from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.toolchain import flags
from pace.toolchain.command import Command


def record(path: str, command: Command) -> None:
    """Adds an entry for each source, in the place of any earlier one for the same output."""
    try:
        fresh = _entries(command)
        folder = os.path.dirname(os.path.realpath(path))
        os.makedirs(folder, exist_ok=True)
        # The file itself is replaced by renaming, so parallel compiles lock its folder.
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            entries = {_identity(entry): entry for entry in (*_read(path), *fresh)}
            lines = ",\n".join(json.dumps(entries[key], ensure_ascii=False) for key in sorted(entries))
            write_atomically(path, f"[\n{lines}\n]\n".encode("utf-8", "surrogateescape"))
        finally:
            os.close(lock)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _entries(command: Command) -> list[dict[str, object]]:
    left_out = (flags.INPUT, flags.OUTPUT, flags.STAGE, flags.LANGUAGE, flags.LINKER)
    settings = [word for one in command.arguments if one.role not in left_out for word in one.words]
    entries: list[dict[str, object]] = []
    for source in (source for source in command.sources if os.path.isfile(source.words[0])):
        name, output = source.words[0], command.output_of(source)
        language = ["-x", source.language] if command.having(flags.LANGUAGE) else []
        arguments = [*command.native, *settings, "-c", *language, name, *["-o", output] * (command.stage == "-c")]
        entries.append({"directory": os.getcwd(), "file": name, "output": output, "arguments": arguments})
    return entries


def _identity(entry: dict[str, object]) -> tuple[str, ...]:
    return tuple(str(entry.get(field, "")) for field in ("directory", "file", "output"))


def _read(path: str) -> list[dict[str, object]]:
    if not os.path.isfile(path) or not os.path.getsize(path):
        return []
    with open(path, "rb") as stream:
        text = stream.read().decode("utf-8-sig", "surrogateescape")
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        entries = None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError(f"--pace-record would overwrite {path}, which is not a compilation database")
    return entries
