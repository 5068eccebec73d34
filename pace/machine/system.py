"""These functions ask the operating system about the machine. Their parameter `root` stands for `/`."""

import os
from typing import NamedTuple

from pace.machine.kernel_files import control_groups, cpu_quotas, number_in, read_setting


class Cpu(NamedTuple):
    """This record identifies a model of processor."""

    name: str
    #: The signature tells apart models that share a name, as virtual ones often do.
    signature: str
    #: It runs these vector instruction sets, of which the narrowest stands first.
    vector_isas: tuple[str, ...]


class SystemCache(NamedTuple):
    """This record holds what the system reports about one data cache."""

    capacity_bytes: int
    #: The line size and the number of ways are 0 if they are not known.
    line_bytes: int
    ways: int


_SIGNATURE = ("vendor_id", "cpu family", "model", "cache size", "CPU implementer", "CPU part", "cpu", "uarch")
_ISA_FLAGS = {
    "sse2": {"sse2"},
    "avx2": {"avx2"},
    "avx512": {"avx512f", "avx512vl", "avx512bw", "avx512dq"},
    "neon": {"asimd"},
}


def query_cpu(root: str = "/") -> Cpu:
    first = read_setting(root, "proc/cpuinfo").split("\n\n")[0]
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first.splitlines())}
    architecture = os.uname().machine
    flags = set((fields.get("flags") or fields.get("Features", "")).split())
    if not fields:
        flags = {"x86_64": {"sse2"}, "amd64": {"sse2"}, "arm64": {"asimd"}}.get(architecture, set())
    isas = tuple(isa for isa, needed in _ISA_FLAGS.items() if needed <= flags)
    signature = " ".join([architecture, *(fields[key] for key in _SIGNATURE if key in fields), *isas])
    return Cpu(fields.get("model name") or architecture, signature, isas)


def query_caches(root: str = "/") -> list[SystemCache]:
    """Returns the data caches, the nearest first."""
    levels = {}
    for index in range(8):
        folder = os.path.join(root, f"sys/devices/system/cpu/cpu0/cache/index{index}")
        kind = read_setting(folder, "type")
        if not kind:
            break
        if kind != "Instruction" and (size := number_in(read_setting(folder, "size"))):
            line, ways = (
                number_in(read_setting(folder, name)) for name in ("coherency_line_size", "ways_of_associativity")
            )
            levels[number_in(read_setting(folder, "level"))] = SystemCache(size, line, ways)
    return [levels[level] for level in sorted(levels)]


def query_page_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE")


def usable_cores(root: str = "/") -> int:
    """Returns how many threads can run at once, given this process's affinity and the quotas of its control groups."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *cpu_quotas(root).values()])


def usable_memory(root: str = "/") -> int:
    """Returns the bytes of physical memory, or the limit of a control group if that is lower."""
    names = ("memory.max", "memory.limit_in_bytes")
    limits = [number_in(read_setting(group, name)) for group in control_groups(root, "memory") for name in names]
    return min([os.sysconf("SC_PHYS_PAGES") * query_page_bytes(), *filter(None, limits)])
