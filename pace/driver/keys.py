"""The cache's keys for objects.

An object's key covers its text and how it is compiled, but finding it takes the optimizer's outcome, and so the
target and the machine description. Reading those costs more than a small file takes to compile. A shortcut leads to
the object from what is at hand after preprocessing; it holds only on this host and until it restarts.
"""

import os

from pace.driver import cache, flags, steps
from pace.driver.command import Command
from pace.driver.options import Options
from pace.home import data_dir
from pace.native import compiler_identity

#: Variables that change what the compiler makes of preprocessed text.
_VARIABLES = ("PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "SOURCE_DATE_EPOCH")
_BOOT = "/proc/sys/kernel/random/boot_id"


def object_key(command: Command, outcome_key: str, text: str, extra_flags: tuple[str, ...]) -> str | None:
    """None if compiling reads or writes a file that an entry would not cover."""
    if command.having(flags.SIDE_FILES) or ".incbin" in text or ".include" in text:
        return None
    return cache.key("object", outcome_key, text, *_compilation(command, extra_flags))


def shortcut_key(command: Command, options: Options, source: str, text: str) -> str | None:
    """None if more than the object is wanted."""
    files = [_BOOT, *options.inputs]
    if options.reports or options.emit is not None or not all(map(os.path.isfile, files)):
        return None
    try:
        contents = list(map(_read, files))
        stored = _stored("machines"), _stored("models")
    except OSError:
        return None
    settings = repr((sorted(vars(options).items()), os.sched_getaffinity(0), stored))
    return cache.key("shortcut", cache.installation(), source, text, settings, *contents, *_compilation(command, ()))


def _compilation(command: Command, extra_flags: tuple[str, ...]) -> list[str]:
    settings = steps.compile_settings(command, extra_flags)
    records_folder = any(flag.startswith(("-g", "-flto")) for flag in settings)
    folder = [os.getcwd(), os.environ.get("PWD", "")] if records_folder else []
    return [compiler_identity(command.native), *(os.environ.get(name, "") for name in _VARIABLES), *folder, *settings]


def _stored(kind: str) -> list[tuple[str, int, int]]:
    folder = os.path.join(data_dir(), kind)
    entries = os.scandir(folder) if os.path.isdir(folder) else ()
    return sorted((entry.name, entry.inode(), entry.stat().st_mtime_ns) for entry in entries)


def _read(path: str) -> str:
    with open(path, "rb") as stream:
        return stream.read().decode("latin-1")
