"""This module prepares the environment of a job. Every job waits for it, so it imports little."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pace.machine.system import cpu_quotas
from pace.support import cache
from pace.support.errors import UsageError
from pace.toolchain.native import find_native
from pace.toolchain.own_code import LIBRARY_FLAGS, built, sanitizer_settings

#: `table.h` has the same limit and version.
MOST_CORES, TABLE_VERSION = 512, 1
#: With one of these, the program binds its own threads.
_BINDINGS = ("OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
#: These are libgomp's spin counts for each OMP_WAIT_POLICY, and its suffixes for GOMP_SPINCOUNT.
_SPINS = {"": 300_000, "active": 30 * 10**9, "passive": 0}
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


class Wishes(NamedTuple):
    """These are the options of one job."""

    priority: int
    is_dynamic: bool
    #: There is a row of percentages for each state of the machine.
    weights: Sequence[Sequence[int]]
    #: A profile says that the program can use so many threads, or this is 0.
    useful_threads: int = 0


def table_path() -> str:
    """Returns the file in which this user's jobs meet. Those with another PACE_HOME meet elsewhere."""
    home = os.environ.get("PACE_HOME")
    suffix = f"-{zlib.crc32(os.fsencode(os.path.realpath(home))):08x}" if home else ""
    return f"/dev/shm/pace-jobs-{TABLE_VERSION}-{os.geteuid()}{suffix}"


def job_settings(wishes: Wishes) -> dict[str, str]:
    """Returns the variables under which this process, once it has become the program, is a job.

    A failure is a `UsageError` or a `NativeError`.
    """
    allowed, quotas, spins = os.sched_getaffinity(0), cpu_quotas(), _spins()
    if max(allowed) >= MOST_CORES:
        raise UsageError(f"this machine has more than {MOST_CORES} processors")
    _check_table(path := table_path())
    group = min(quotas, key=quotas.__getitem__, default="")
    may_pin = all(os.environ.get(name, "").lower() in ("", "false", "none", "disabled") for name in _BINDINGS)
    numbers = (
        *(os.getpid(), wishes.priority, wishes.is_dynamic, may_pin, zlib.crc32(os.fsencode(group))),
        *(quotas.get(group, MOST_CORES), spins or -1, wishes.useful_threads, len(allowed)),
        *(weight for row in wishes.weights for weight in row),
        *processor_order(),
    )
    settings = {"PACE_RUN": " ".join([*(str(int(number)) for number in numbers), path]), **sanitizer_settings()}
    return settings | _preloading(_library()) | ({"GOMP_SPINCOUNT": str(spins)} if spins else {})


def _check_table(path: str) -> None:
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from None
    status = os.fstat(file)
    os.close(file)
    if status.st_uid != os.geteuid() or status.st_mode & 0o77:
        raise UsageError(f"{path} is not yours alone")


def _spins() -> int:
    """Returns about the spin count that libgomp would have, but a number by which `openmp.c` can find it.

    It is 0 if the threads hardly spin anyway.
    """
    given = os.environ.get("GOMP_SPINCOUNT", "").strip().lower()
    spins = _SPINS.get(
        "active" if given.startswith("infinit") else os.environ.get("OMP_WAIT_POLICY", "").lower(), _SPINS[""]
    )
    if found := re.fullmatch(r"(\d{1,18})\s*([kmgt]?)", given, re.ASCII):
        spins = min(int(found[1]) * _SUFFIXES[found[2]], _SPINS["active"])
    return spins // 1000 * 1000 + 617 if spins > 1000 else 0


def _library() -> str:
    folder = Path(__file__).parent
    sources = [
        *sorted(folder.glob("*.[ch]")),
        *sorted(folder.parent.glob("include/pace_s*.h")),
        folder.parent / "interpose.h",
    ]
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
    if not (program := shutil.which("hwloc-calc")):
        return plain
    key = cache.key("processors", Path("/proc/sys/kernel/random/boot_id").read_text("ascii"))
    if (listing := cache.load(key)) is None:
        command = [program, "--disallowed", "--physical-output", "--hierarchical", "package.core.pu", "all"]
        cache.store(key, listing := subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout)
    return [number for number in dict.fromkeys([*ordered(os.fsdecode(listing)), *plain]) if number < MOST_CORES]


def ordered(listing: str) -> list[int]:
    """Takes words like "Package:0.Core:1.PU:5"."""
    cores: dict[str, list[int]] = {}
    for core, processor in re.findall(r"(\S*)PU:(\d+)", listing):
        cores.setdefault(core, []).append(int(processor))
    return [
        threads[turn]
        for turn in range(max(map(len, cores.values()), default=0))
        for threads in cores.values()
        if threads[turn:]
    ]
