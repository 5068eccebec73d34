"""These functions make the cache's keys for objects.

An object's key covers its text and how it is compiled, but finding it takes the optimizer's result, and so the target
and the machine description. Reading those costs more than a small file takes to compile. As in ccache's direct mode, a
direct key leads to the object from what is at hand after preprocessing. It holds only on this host and until the host
restarts.
"""

from __future__ import annotations

import os

from pace.support import cache
from pace.support.home import data_dir
from pace.toolchain import flags, steps
from pace.toolchain.command import Command
from pace.toolchain.native import compiler_identity
from pace.toolchain.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pace.toolchain.effective import EffectiveFlags

_BOOT = "/proc/sys/kernel/random/boot_id"


def object_key(
    command: Command, effective: EffectiveFlags, result_key: str, text: str, extra_flags: tuple[str, ...]
) -> str | None:
    """Returns the key of an object, or None if compiling reads or writes a file that an entry would not cover."""
    if command.having(flags.SIDE_FILES) or effective.has_side_files or ".incbin" in text or ".include" in text:
        return None
    return cache.key("object", result_key, text, *_compilation(command, effective, extra_flags))


def request_key(options: Options, source: str, text: str) -> str | None:
    """Returns a key for what is known without a dry run of the compiler, or None if more than the object is wanted."""
    files = [_BOOT, *options.inputs]
    if options.reports or options.emit is not None or not all(map(os.path.isfile, files)):
        return None
    try:
        contents = list(map(_read, files))
        stored = _stored("machines"), _stored("models")
    except OSError:
        return None
    settings = repr((sorted(vars(options).items()), os.sched_getaffinity(0), stored))
    return cache.key("request", cache.installation(), source, text, settings, *contents)


def direct_key(request: str, command: Command, effective: EffectiveFlags, text: str) -> str:
    """Returns the key of the entry that holds the object's key."""
    return cache.key("shortcut", request, text, *_compilation(command, effective, ()))


def _compilation(command: Command, effective: EffectiveFlags, extra_flags: tuple[str, ...]) -> list[str]:
    settings = steps.compile_settings(command, extra_flags)
    # Every dry run has a `-grecord-` flag of PACE's own.
    added = [flag for flag in effective.flags.switches() if not flag.startswith("-grecord-")]
    records_folder = any(flag.startswith(("-g", "-flto")) for flag in (*settings, *added))
    folder = [os.getcwd(), os.environ.get("PWD", "")] if records_folder else []
    output = [command.output or ""] * any(flag.startswith(("-grecord-", "-frecord-")) for flag in settings)
    date = os.environ.get("SOURCE_DATE_EPOCH", "")
    return [compiler_identity(command.native), effective.identity, date, *folder, *output, *settings]


def _stored(kind: str) -> list[tuple[str, int, int]]:
    folder = os.path.join(data_dir(), kind)
    entries = os.scandir(folder) if os.path.isdir(folder) else ()
    return sorted((entry.name, entry.inode(), entry.stat().st_mtime_ns) for entry in entries)


def _read(path: str) -> str:
    with open(path, "rb") as stream:
        return stream.read().decode("latin-1")
