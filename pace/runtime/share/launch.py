"""This module turns the process into a job. Every job waits for that, so it imports neither `re` nor `typing`."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import errno
import os
import zlib

from pace.machine.kernel_files import cpu_quotas
from pace.support import cache
from pace.support.errors import UsageError
from pace.support.files import read_at_most
from pace.toolchain.environment import PYTHON_IGNORES, real_program, restore_locale, say
from pace.toolchain.native import NativeError, find_native
from pace.toolchain.own_code import LIBRARY_FLAGS, built, sanitizer_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

#: `table.h` has the same limit and version.
MOST_CORES, TABLE_VERSION = 512, 1


def become(
    command: Sequence[str],
    weights: Sequence[Sequence[int]] = ((100, 0, 0),) * 27,
    priority: int = 0,
    is_dynamic: bool = False,
    useful_threads: int = 0,
) -> int:
    """Replaces this process by the command, as a job. Returns a shell's status if the command cannot be started.

    `weights` has a row of percentages for each state of the machine.
    """
    restore_locale()
    ignored = int(os.environ.pop("PACE_IGNORED", "0"), 16)
    try:
        os.environ.update(_settings(weights, priority, is_dynamic, useful_threads))
    except (UsageError, NativeError) as error:
        say(f"pace run: warning: {error}; the program runs without sharing cores")
    for number in PYTHON_IGNORES:
        _signal.signal(number, _signal.SIG_IGN if ignored >> number - 1 & 1 else _signal.SIG_DFL)
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        if error.errno == errno.ENOEXEC:
            # As a shell would, take it for a script.
            os.execv("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command])
        say(f"pace run: error: cannot run {command[0]}: {error.strerror}")
        return 127 if error.errno == errno.ENOENT else 126


def table_path() -> str:
    """Returns the file in which this user's jobs meet. Those with another PACE_HOME meet elsewhere."""
    home = os.environ.get("PACE_HOME")
    suffix = f"-{zlib.crc32(os.fsencode(os.path.realpath(home))):08x}" if home else ""
    return f"/dev/shm/pace-jobs-{TABLE_VERSION}-{os.geteuid()}{suffix}"


def _settings(weights: Sequence[Sequence[int]], priority: int, is_dynamic: bool, useful_threads: int) -> dict[str, str]:
    quotas = cpu_quotas()
    if max(os.sched_getaffinity(0)) >= MOST_CORES:
        raise UsageError(f"this machine has more than {MOST_CORES} processors")
    _check_table(path := table_path())
    group = min(quotas, key=quotas.__getitem__, default="")
    numbers = (
        *(os.getpid(), priority, is_dynamic, zlib.crc32(os.fsencode(group))),
        *(quotas.get(group, MOST_CORES), useful_threads),
        *(weight for row in weights for weight in row),
        *processor_order(),
    )
    settings = {"PACE_RUN": " ".join([*(str(int(number)) for number in numbers), path]), **sanitizer_settings()}
    return settings | _preloading(_library())


def _check_table(path: str) -> None:
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from None
    status = os.fstat(file)
    os.close(file)
    if status.st_uid != os.geteuid() or status.st_mode & 0o77:
        raise UsageError(f"{path} is not yours alone")


def _library() -> str:
    folder = os.path.dirname(__file__)
    own = sorted(name for name in os.listdir(folder) if name.endswith((".c", ".h")))
    common = (
        "../interpose.h",
        "../callers.h",
        *(f"../include/pace_{name}.h" for name in ("search", "store", "system")),
    )
    sources = [os.path.join(folder, name) for name in (*own, *common)]
    return built("run.so", [*find_native(os.environ), *LIBRARY_FLAGS], sources, ["-pthread", "-ldl"])


def _preloading(library: str) -> dict[str, str]:
    """LD_PRELOAD cannot hold a path with a space, but the search path can."""
    folder, name = os.path.split(library)
    if ":" in folder or ";" in folder:
        raise UsageError(f"cannot preload {library}; set PACE_HOME to a path without colons and semicolons")
    added = {"LD_LIBRARY_PATH": folder, "LD_PRELOAD": name} if " " in folder else {"LD_PRELOAD": library}
    return {key: ":".join(filter(None, [os.environ.get(key), value])) for key, value in added.items()}


def processor_order() -> list[int]:
    """Returns the processors in hwloc's order, with the second threads of all cores last. Without hwloc, by number."""
    plain = list(range(min(os.sysconf("SC_NPROCESSORS_CONF"), MOST_CORES)))
    if not (program := real_program("hwloc-calc")):
        return plain
    key = cache.key("processors", read_at_most("/proc/sys/kernel/random/boot_id").decode())
    if (listing := cache.load(key)) is None:
        import subprocess

        command = [program, "--disallowed", "--physical-output", "--hierarchical", "package.core.pu", "all"]
        cache.store(key, listing := subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout)
    return [number for number in dict.fromkeys([*ordered(os.fsdecode(listing)), *plain]) if number < MOST_CORES]


def ordered(listing: str) -> list[int]:
    """Takes words like "Package:0.Core:1.PU:5"."""
    cores: dict[str, list[int]] = {}
    for core, _, processor in (word.rpartition("PU:") for word in listing.split()):
        cores.setdefault(core, []).extend([int(processor)] if processor.isdecimal() else [])
    return [
        threads[turn]
        for turn in range(max(map(len, cores.values()), default=0))
        for threads in cores.values()
        if threads[turn:]
    ]
