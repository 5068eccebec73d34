"""This module reads the table in which the jobs meet. Its structures are those of `table.h`."""

from __future__ import annotations

import ctypes
import os
import stat
import time
from collections.abc import Iterator
from ctypes import c_float, c_int32, c_int64, c_uint8, c_uint32, c_uint64
from pathlib import Path
from typing import Any, NamedTuple

from pace.runtime.share.launch import MOST_CORES, TABLE_VERSION, table_path
from pace.runtime.share.weights import OBJECTIVES, STATES

COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 13, 16, 19, 22, 26, 32, 40, 48, 56, 64, 96, 128, 192, 256, 384, 512)
MODES = ("free", "placed", "sharing", "paused", "idle")
_SYMPTOMS = ("stall", "imbalance", "interference", "slowdown")
_Cores = c_uint64 * (MOST_CORES // 64)


def _structure(*groups: tuple[Any, str]) -> Any:
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


Request = _structure(
    *((c_int64, "process started beat"), (_Cores, "allowed"), (c_int64, "group quota")),
    *(
        (c_int32, "priority width team can_pause is_running symptoms"),
        (c_float * len(COUNTS), "speeds"),
        (c_float, "remaining"),
    ),
    *((c_int32, "has_history"), (c_float, "grain")),
    *((c_uint8 * len(OBJECTIVES) * len(STATES), "weights"), (c_uint8 * 111, "command")),
)
Entry = _structure(
    (Request, "request"),
    (_Cores, "granted"),
    (c_int64, "cpu"),
    (c_float, "usage waited"),
    (c_int32, "mode count"),
)
Table = _structure(
    (c_uint32, "generation version"), (c_uint64, "checksum"), (c_int64, "count decided measured"), (Entry * 256, "jobs")
)
Order = _structure((c_int32, "count"), (c_int32 * MOST_CORES, "processors"))


class Job(NamedTuple):
    """This is what `pace status` says of one job."""

    process: int
    command: list[str]
    priority: int
    seconds: float
    #: This is one of `MODES`, or "serial" before its first parallel region, or "stopped".
    state: str
    threads: int
    cores: list[int]
    #: This is the speed that it has learnt to expect from all its threads, over that of one core at its best.
    speedup: float
    symptoms: list[str]


def cores_of(words: Any) -> list[int]:
    return [core for core in range(MOST_CORES) if words[core // 64] >> core % 64 & 1]


def read_jobs() -> list[Job] | None:
    """Returns the jobs that are alive, or None if the table is damaged. It takes no lock, so it cannot hold one up."""
    for _ in range(20):
        data = _contents()
        if not data or (table := _parsed(data)):
            return list(_jobs(table)) if data else []
        time.sleep(0.01)
    return None


def _contents() -> bytes:
    try:
        with open(os.open(table_path(), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            status = os.fstat(stream.fileno())
            is_own = stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid()
            return stream.read(ctypes.sizeof(Table)) if is_own else b""
    except OSError:
        return b""


def _parsed(data: bytes) -> Any:
    table = Table.from_buffer_copy(data.ljust(ctypes.sizeof(Table), b"\0"))
    if table.version != TABLE_VERSION or not 0 <= table.count <= len(table.jobs):
        return None
    checksum = TABLE_VERSION
    for word in memoryview(
        bytes(table)[Table.count.offset : Table.jobs.offset + table.count * ctypes.sizeof(Entry)]
    ).cast("Q"):
        checksum = (checksum ^ word) * 0x100000001B3 % (1 << 64)
    return table if checksum == table.checksum else None


def _jobs(table: Any) -> Iterator[Job]:
    for entry in table.jobs[: table.count]:
        request, age = entry.request, time.clock_gettime(time.CLOCK_BOOTTIME)
        try:
            letter, *fields = Path(f"/proc/{request.process}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            continue
        seconds = time.monotonic() - request.started / 1e9
        # A process that is younger than the job has only got its number.
        if (letter in b"ZX" and fields[16] == b"1") or age - int(fields[18]) / os.sysconf("SC_CLK_TCK") < seconds - 1:
            continue
        state = "stopped" if letter in b"Tt" else MODES[entry.mode] if request.beat else "serial"
        symptoms = [name for bit, name in enumerate(_SYMPTOMS) if request.symptoms >> bit & 1]
        whole = request.speeds[next(at for at, count in enumerate(COUNTS) if count >= request.team)]
        yield Job(
            process=request.process,
            command=os.fsdecode(bytes(request.command)).rstrip("\0").split("\0"),
            priority=request.priority,
            seconds=seconds,
            state=state,
            threads=request.team,
            cores=[]
            if state in ("stopped", "paused", "idle")
            else cores_of(entry.granted if request.beat else request.allowed),
            speedup=whole,
            symptoms=["stall"] if state == "stopped" else symptoms,
        )
