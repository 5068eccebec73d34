"""This module counts events with Valgrind's simulation of caches and branches.

Valgrind simulates two caches at a time. The first run has a very small one before the machine's first. Even data that
fits in a real cache misses it, which shows the pattern of the accesses, and in the same way on every machine. The
second run has the machine's second and last caches.
"""

from __future__ import annotations

import glob
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from pace.runtime.profile.probes import Probed
from pace.runtime.signatures.callgrind import Counts
from pace.runtime.signatures.regions import INSTRUCTIONS, MISSES, Region, Usage
from pace.runtime.signatures.rerun import Rerun
from pace.support.errors import UsageError

_LINE_BYTES, _SMALL_BYTES, _LEAST_WAYS = 64, 2048, 16
#: These are the events of the first run, by Callgrind's names. A line's *use* falls with the number of accesses before
#: its eviction, and its *waste* is the bytes that none of them touched.
EVENTS = {
    "Ir": INSTRUCTIONS,
    "Dr": "reads",
    "Dw": "writes",
    "I1mr": "small_code_misses",
    "D1mr": "small_read_misses",
    "D1mw": "small_write_misses",
    "ILmr": "code_misses",
    "DLmr": "read_misses",
    "DLmw": "write_misses",
    "Bc": "branches",
    "Bcm": "mispredictions",
    "Bi": "indirect_branches",
    "Bim": "indirect_mispredictions",
    "AcCost1": "small_line_use",
    "SpLoss1": "small_line_waste",
    "AcCost2": "line_use",
    "SpLoss2": "line_waste",
}
_OPTIONS = (
    *("--tool=callgrind", "--cache-sim=yes", "--trace-children=yes", "--vgdb=no", "--dump-instr=yes"),
    *("--dump-line=no", "--compress-strings=no", "--compress-pos=no", "--I1=32768,8,64"),
    # The options in VALGRIND_OPTS and .valgrindrc are mostly Memcheck's, which Callgrind rejects.
    "--command-line-only=yes",
    # A child would otherwise inherit its parent's counts, and report them again.
    "--dump-before=fork",
)
#: Valgrind runs one thread at a time, and all of them share its caches. It needs no symbols from a server.
_SETTINGS = {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive", "DEBUGINFOD_URLS": ""}
#: These are the words in Valgrind's log that tell of a failure which the user can avoid.
_FAILURES = {
    b"Unrecognised instruction": "Valgrind does not know one of the program's instructions; "
    "it lacks AVX-512, so build with -march=x86-64-v3 in place of -march=native",
    b"debuginfo reader: Possibly corrupted": "Valgrind cannot read the program's debug information; "
    "build with -gdwarf-4 in place of -g",
}


def find_valgrind() -> str:
    """Returns Valgrind's path, or raises `UsageError`."""
    if not (path := shutil.which("valgrind")):
        raise UsageError("signatures need Valgrind here, and it is not installed; try `apt install valgrind`")
    return path


def count(
    rerun: Rerun, capacities: Sequence[int], wanted: Collection[Region], probed: Sequence[Probed] = ()
) -> dict[Region, Usage]:
    """Returns the events of the wanted regions, on a machine whose caches have these capacities."""
    near = _simulate(rerun, _SMALL_BYTES, capacities[0], "--branch-sim=yes", "--cacheuse=yes")
    far = _simulate(rerun, capacities[1], capacities[-1]).by_region(wanted, probed)
    found = near.by_region(wanted, probed)
    for region, usage in found.items():
        first, second = usage.events.copy(), far.get(region, Usage()).events
        misses = first["DLmr"] + first["DLmw"], second["D1mr"] + second["D1mw"], second["DLmr"] + second["DLmw"]
        usage.events.clear()
        usage.events.update({name: first[event] for event, name in EVENTS.items()})
        usage.events.update(dict(zip(MISSES, misses, strict=True)))
    return found


def _simulate(rerun: Rerun, near_bytes: int, far_bytes: int, *options: str) -> Counts:
    with tempfile.TemporaryDirectory(prefix="pace-signatures-", ignore_cleanup_errors=True) as folder:
        stem = folder.replace("%", "%%")
        files = f"--callgrind-out-file={stem}/counts.%p", f"--log-file={stem}/log.%p"
        caches = f"--D1={_geometry(near_bytes)}", f"--LL={_geometry(far_bytes)}"
        status = rerun.run(_SETTINGS, [find_valgrind(), *_OPTIONS, *files, *caches, *options, "--"])
        logs = b"".join(path.read_bytes() for path in Path(folder).glob("log.*"))
        if failure := next((text for words, text in _FAILURES.items() if words in logs), None):
            raise UsageError(failure)
        counts = Counts(glob.glob(f"{glob.escape(folder)}/counts.*"))
    if not counts.events:
        raise UsageError(f"Valgrind cannot run the program; `valgrind --tool=callgrind {rerun.command[0]}` says why")
    rerun.check(status, "under Valgrind")
    return counts


def _geometry(capacity: int) -> str:
    """Returns the nearest cache that Valgrind accepts: its number of sets is a power of two, and its size an int."""
    lines = min(capacity, 1 << 30) // _LINE_BYTES
    sets = 1 << max(lines // _LEAST_WAYS, 1).bit_length() - 1
    return f"{lines // sets * sets * _LINE_BYTES},{lines // sets},{_LINE_BYTES}"
