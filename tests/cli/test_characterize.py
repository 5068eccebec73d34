"""These run the real microbenchmarks briefly, and assert nothing that depends on a timing."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pace.characterize import measure
from pace.characterize.builder import BenchmarkBuilder
from pace.characterize.steps import Step
from pace.cli import characterize as cli
from pace.machine import system
from pace.machine.description import fact
from pace.machine.store import load_machine, save_description, stored_path

EARLIER = {"version": 1, "caches": [{"capacity_bytes": fact(64 << 10, "measured")}]}


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("PACE_HOME", str(tmp_path / "my home"))
    monkeypatch.delenv("PACE_CC", raising=False)
    return tmp_path / "my home"


def compiler(path, refused):
    """Writes a `cc` that fails on the arguments that match `refused`."""
    path.write_text(f'#!/bin/sh\ncase "$*" in {refused}) echo "error: unsupported" >&2; exit 1;; esac\nexec cc "$@"\n')
    path.chmod(0o755)
    return str(path)


def test_a_run_is_stored_shown_and_exported(monkeypatch, capsys, tmp_path, home):
    native = compiler(tmp_path / "no openmp", "*-fopenmp*")
    monkeypatch.setenv("PACE_CC", native)
    monkeypatch.setattr(cli, "QUICK", measure.Effort(0.2, 8 << 20))
    save_description([native], EARLIER | {"costs": {"least_gain": 2}})
    assert cli.main(["--quick", "--html", str(tmp_path / "report.html")]) == 0
    assert "2000 ns (default)" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert not list((home / "cache").iterdir())

    assert cli.main(["--show", "--json"]) == 0
    exported = tmp_path / "machine.json"
    exported.write_text(capsys.readouterr().out)
    description = json.loads(exported.read_text())
    assert description["live_values"]["integer"]["source"] == "measured"
    assert description["costs"] == {"least_gain": 2}
    assert {"capacity", "tlb", "ways", "page"} <= set(description["curves"])
    assert load_machine(["another-cc"], str(exported)) == load_machine([native])


def test_every_experiment_runs_without_asking_about_caches(monkeypatch, tmp_path):
    monkeypatch.delattr(system, "query_caches")
    levels = [Step(4096, 32 << 10, 1), Step(40 << 10, 256 << 10, 4), Step(1 << 20, 2 << 20, 80)]
    monkeypatch.setattr(measure.analysis, "memory_levels", lambda _: levels)
    monkeypatch.setattr(measure.analysis, "l1_ways", lambda _: 8)
    host = measure.Host(system.query_page_bytes(), 2, system.query_cpu().vector_isas[:1], 1 << 30)
    samples = measure.measure(BenchmarkBuilder(["cc"], tmp_path), host, measure.Effort(0.01, 2 << 20), lambda *_: None)
    assert set(samples.failures) <= {"openmp"}
    assert {"line", "loaded", "bandwidth", "team bandwidth", "sparse", "dense"} <= set(samples.minima)


def test_show_without_a_description_says_so(capsys):
    assert cli.main(["--show", "--json"]) == 0
    shown = capsys.readouterr()
    assert "not been measured" in shown.err and '"measured"' not in shown.out
    assert set(json.loads(shown.out)["caches"][0]) >= {"capacity_bytes", "latency_ns"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_last_description(home, number):
    path = Path(save_description(["cc"], EARLIER))
    before = path.read_bytes()
    # A test run in the background inherits an ignored SIGINT.
    code = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += "from pace.cli.characterize import main; sys.exit(main())"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as process:
        assert any("line size" in line for line in process.stderr)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130 and path.read_bytes() == before
    assert not list((home / "cache").iterdir())


def test_a_broken_compiler_keeps_the_last_description(monkeypatch, capsys, tmp_path):
    native = compiler(tmp_path / "broken", "*.c*")
    monkeypatch.setenv("PACE_CC", native)
    save_description([native], EARLIER)
    assert cli.main([]) == 1
    assert "broken failed: error: unsupported" in capsys.readouterr().err
    assert json.loads(Path(stored_path([native])).read_text()) == EARLIER


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["--show", "absent.json"], {}, "absent.json: No such file"),
        (["--show", "--html", f"{os.devnull}/report.html"], {}, f"cannot write {os.devnull}/report.html"),
        ([], {"PACE_CC": "no-such-cc"}, "'no-such-cc' (from PACE_CC) was not found"),
        ([], {"PACE_HOME": f"{os.devnull}/home"}, f"cannot write {os.devnull}/home"),
    ],
)
def test_mistakes_get_a_message(monkeypatch, capsys, arguments, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert cli.main(arguments) == 1
    assert message in capsys.readouterr().err
