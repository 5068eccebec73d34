"""These tests run `pace profile --signatures`, and the parts that count and interpret events."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.tools import pace_command
from pace.cli.signatures import learn, signatures_of
from pace.learn.predict.signatures import find_model
from pace.machine.description import fact
from pace.runtime.profile.feedback import useful_threads
from pace.runtime.signatures import hardware, simulated
from pace.runtime.signatures.callgrind import Counts
from pace.runtime.signatures.regions import Region, Usage
from pace.runtime.signatures.rerun import Rerun
from pace.runtime.signatures.scaling import scaling_of
from pace.support.errors import UsageError
from tests import harness

SOURCE = Path(__file__).with_name("regions.c")
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("signatures") / "a program"
    harness.execute([harness.compiler("gcc"), "-O2", "-g", SOURCE, "-o", path])
    return path


def profile(folder, *command, environment=None, **streams):
    words = [pace_command("pace"), "profile", "--signatures", "--json", "p.json", "--html", "p.html", "--", *command]
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, **streams)


@needs_valgrind
def test_each_hot_loop_gets_a_signature(program, tmp_path):
    (given := tmp_path / "input").write_text("16384\n")
    with given.open() as stream:
        done = profile(tmp_path, program, stdin=stream)
    assert (done.returncode, done.stdout) == (3, "16384\n")
    assert done.stderr.index("more slowly") < done.stderr.index("Signatures, from simulated events")
    assert "Signatures, from simulated events" in (tmp_path / "p.html").read_text()
    found = {one["function"]: one for one in json.loads((tmp_path / "p.json").read_text())["signatures"]}
    for function, pattern in (("smooth", "stencil"), ("pick", "gather")):
        one = found[function]
        assert SOURCE.read_text().splitlines()[one["line"] - 1].endswith(f"/* {pattern} */")
        assert (one["pattern"], one["source"]) == (pattern, "simulated")
        assert one["level"] in ("L1", "L2") and 1 <= one["threads"] <= one["cores"]
    assert useful_threads(str(tmp_path / "p.json")) is not None


@needs_valgrind
def test_a_run_that_lacks_its_input_costs_only_the_signatures(program, tmp_path):
    done = profile(tmp_path, program, input="16384\n")
    assert (done.returncode, done.stdout) == (3, "16384\n")
    assert "status 9 and not with status 3; if it reads standard input" in done.stderr and "Loop nests" in done.stderr
    assert useful_threads(str(tmp_path / "p.json")) is None


def test_without_valgrind_nothing_runs(program, tmp_path):
    done = profile(tmp_path, program, environment=os.environ | {"PATH": str(tmp_path)}, input="16384\n")
    assert done.returncode and not done.stdout and "need Valgrind" in done.stderr


@needs_valgrind
def test_what_valgrind_cannot_run_is_explained(tmp_path):
    with pytest.raises(UsageError, match="Valgrind cannot run the program"):
        simulated.count(Rerun([str(tmp_path / "absent")]), (32 << 10, 1 << 20), [])
    if os.uname().machine == "x86_64":
        (source := tmp_path / "wide.c").write_text('int main(void) { __asm__("vaddpd %zmm0, %zmm0, %zmm0"); }')
        harness.execute([harness.compiler("gcc"), source, "-o", tmp_path / "wide"])
        with pytest.raises(UsageError, match="lacks AVX-512"):
            simulated.count(Rerun([str(tmp_path / "wide")]), (48 << 10, 1280 << 10, 105 << 20), [])


@needs_valgrind
def test_each_instruction_counts_once_and_for_its_nest(tmp_path, monkeypatch):
    """The nest's function and its callee are regions too, the program forks, and Memcheck has options."""
    (source := tmp_path / "forks.c").write_text(
        "#include <sys/wait.h>\n#include <unistd.h>\nvolatile int v;\n"
        "__attribute__((noinline)) void leaf(void) { v = 1; v = 2; v = 3; }\n"
        "int main(void) {\nfor (int i = 0; i < 1000; i++) { v = i; leaf(); }\n"
        "if (fork()) wait(0);\n}\n"
    )
    harness.execute([harness.compiler("gcc"), "-O2", "-g", source, "-o", tmp_path / "forks"])
    monkeypatch.setenv("VALGRIND_OPTS", "--leak-check=full")
    nest, leaf = Region("main", str(source), 6), Region("leaf")
    found = simulated.count(Rerun([str(tmp_path / "forks")]), (32 << 10, 1 << 20), [nest, leaf, Region("main")])
    # On x86, a call also writes its return address.
    assert found[nest].events["writes"] // 1000 in (4, 5)
    assert (found[leaf].events["writes"], found[nest].calls) == (3000, 1)


def test_debug_information_that_valgrind_cannot_read_is_explained(tmp_path, monkeypatch):
    (stub := tmp_path / "valgrind").write_text(
        "#!/bin/sh\nfor word; do case $word in --log-file=*)\n"
        "echo 'Valgrind: debuginfo reader: Possibly corrupted debuginfo file.' > \"${word#*=}\";; esac; done\n"
    )
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="-gdwarf-4"):
        simulated.count(Rerun(["app"]), (32 << 10, 1 << 20), [])


def test_only_the_programs_own_work_gets_a_signature_and_probes_count_its_calls(tmp_path, monkeypatch):
    monkeypatch.setenv("PACE_HOME", str(tmp_path))
    nest = {"name": "f.0", "function": "f", "file": "a.c", "line": 3, "seconds": 1, "calls": 1, "counters": {}}
    outer = nest | {"name": "f.1", "line": 1, "seconds": 0, "wall_seconds": 3}
    frames = [{"kind": "function", "name": name} for name in ("write", "pace_rt_leave")]
    contexts = [{"stack": [number], "seconds": 1, "counters": {}} for number in range(2)]
    first = {"sampled_seconds": 3, "nests": [nest, outer], "frames": frames, "contexts": contexts}
    # The function is called far more often than it reaches its nest.
    busy, idle = Usage(Counter(instructions=10**9), 0, 10**8), Usage(Counter(instructions=7))
    found = {Region("f", "a.c", 3): busy, Region("pace_rt_leave"): busy, Region("write"): idle}
    monkeypatch.setattr(simulated, "count", lambda *_: found)
    recording, model = SimpleNamespace(command=["app"], status=0, probed=[]), find_model(has_counters=False)
    (one,) = signatures_of(first, recording, model, None)
    assert (one["name"], one["share"], one["threads"]) == ("f.0", 1 / 3, one["cores"])
    found[Region("f", "a.c", 3)] = idle
    with pytest.raises(UsageError, match=r"next to no instructions.*standard input"):
        signatures_of(first, recording, model, None)


def test_learning_checks_its_output_first(tmp_path):
    with pytest.raises(UsageError, match="--output needs a file name"):
        learn(str(tmp_path))


def test_a_callee_is_shared_among_its_callers(tmp_path, monkeypatch):
    lines = ["events: Ir Dr", "ob=app", "fn=leaf", "0x1 40 8", "fn=one", "0x2 1"]
    lines += ["cfn=leaf", "calls=3 0x1", "0x2 30 6", "fn=two", "cfn=leaf", "calls=1 0x1", "0x3 10 2"]
    (path := tmp_path / "counts").write_text("\n".join([*lines, ""]))
    counts, one, two = Counts([str(path)]), Region("one"), Region("two")
    regions = {(("app", "one"), 2): one, (("app", "two"), 3): two}
    monkeypatch.setattr(counts, "_regions", lambda *_: regions)
    found = counts.by_region([one, two], [])
    assert (found[one].events, found[two].events) == ({"Ir": 31, "Dr": 6}, {"Ir": 10, "Dr": 2})


def test_counters_of_several_runs_are_joined(program, monkeypatch):
    """Software events stand in for the hardware's: they come through the same calls."""
    events = dict.fromkeys(("instructions", "reads", "writes", "cycles", "branches"), (1, 1)) | {"absent": (1, 999)}
    monkeypatch.setattr(hardware, "EVENTS", events)
    if not hardware.is_available():
        pytest.skip("perf_event_open is not allowed here")
    found = hardware.count(Rerun(["sh", "-c", 'echo 16384 | "$0"', str(program)], 3), events)
    counted = next(usage.events for region, usage in found.items() if region.function == "pick")
    assert set(counted) == set(events) - {"absent"} and min(counted.values()) > 0


@pytest.mark.parametrize(
    ("misses", "seconds", "level", "threads"),
    [((0, 0, 0), 1, "L1", 64), ((1e8, 0, 0), 1, "L2", 64), ((2e8,) * 3, 1, "memory", 8), ((0, 0, 0), 1e-7, "L1", 1)],
)
def test_threads_are_limited_by_bandwidth_and_by_their_start(misses, seconds, level, threads):
    caches = [{"capacity_bytes": fact(size, "queried")} for size in (32 << 10, 1 << 20, 64 << 20)]
    memory = {"all_cores_bandwidth_gbs": fact(100, "measured")}
    scaling = scaling_of({"caches": caches, "memory": memory, "cores": fact(64, "queried")})
    events = {"instructions": 3e9 * seconds} | dict(zip(simulated.MISSES, misses, strict=True))
    assert (scaling.level(events), scaling.threads(events, seconds)) == (level, threads)


def test_evaluation_imports_no_scikit_learn():
    code = "import sys, pace.cli.signatures; assert not {'sklearn', 'networkx'} & set(sys.modules)"
    harness.execute([sys.executable, "-c", code])
