"""The system's files, given here as a small tree of mock ones, yield a description."""

import os

import pytest

from pace.machine import system
from pace.machine.derive import derive_machine
from pace.machine.model import Machine
from pace.machine.queried import queried_description


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return str(root)


@pytest.mark.parametrize(
    ("line", "isa", "live"),
    [
        ("flags\t: sse2 avx", "sse2", 16),
        ("flags\t: sse2 avx2 avx512f avx512cd", "avx2", 16),
        ("flags\t: sse2 avx2 avx512f avx512vl avx512bw avx512dq", "avx512", 32),
        ("Features\t: fp asimd", "neon", 32),
        ("isa\t: rv64imafdc", "", 16),
    ],
)
def test_vectors_follow_the_cpus_flags(tmp_path, line, isa, live):
    machine = derive_machine(queried_description(tree(tmp_path, {"proc/cpuinfo": f"processor\t: 0\n{line}"})))
    assert (machine.vector_isa, machine.live_vectors) == (isa, live)


def test_models_with_one_name_differ_but_the_clock_does_not_count(tmp_path):
    def signature(family, megahertz):
        text = f"model name : AMD EPYC\ncpu family : {family}\ncpu MHz : {megahertz}"
        return system.query_cpu(tree(tmp_path, {"proc/cpuinfo": text})).signature

    assert signature(25, 2400) == signature(25, 3100) != signature(26, 2400)


def test_data_caches_are_queried(tmp_path):
    levels = [("Data", 1, "48K"), ("Instruction", 1, "32K"), ("Unified", 2, "1280K")]
    files = {
        f"sys/devices/system/cpu/cpu0/cache/index{index}/{name}": str(value)
        for index, (kind, level, size) in enumerate(levels)
        for name, value in {
            "type": kind,
            "level": level,
            "size": size,
            "coherency_line_size": 128,
            "ways_of_associativity": 12,
        }.items()
    }
    machine = derive_machine(queried_description(tree(tmp_path, files)))
    assert [cache.capacity_bytes for cache in machine.caches] == [48 << 10, 1280 << 10]
    assert (machine.line_bytes, machine.l1_ways, machine.source) == (128, 12, "queried")


def test_a_silent_system_gives_the_defaults(tmp_path):
    machine = derive_machine(queried_description(str(tmp_path)))
    assert machine._replace(cores=2, page_bytes=4096, vector_isa="", live_vectors=16) == Machine()


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_cores_respect_affinity_and_quotas(monkeypatch, tmp_path, group, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    assert system.usable_cores(tree(tmp_path, {"proc/self/cgroup": group, **files})) == cores


def test_memory_respects_its_limit(tmp_path):
    root = tree(tmp_path, {"proc/self/cgroup": "0::/job", "sys/fs/cgroup/job/memory.max": str(64 << 20)})
    assert system.usable_memory(root) == 64 << 20
