"""`pace doctor`: tries each part of the set-up, and says how to mend what does not work."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

from pace.driver import cache, probe, processes, steps
from pace.driver.command import Command
from pace.driver.options import UsageError, separate
from pace.machine.store import DescriptionError, read_description, stored_path
from pace.native import NativeError, find_native
from pace.predict.source import SHIPPED, find_source
from pace.predict.store import ModelError, decode

_SAMPLE = Path(__file__).with_name("sample.c")
_PACE_CC = [sys.executable, "-P", "-c", "from pace.driver.main import main; main()"]
_FLAGS = ["-O2", "-ffp-contract=off"]
_REINSTALL = "reinstall PACE and its dependencies with pip"


class Finding(NamedTuple):
    #: "ok", "note" (PACE works, but could do better) or "FAIL".
    grade: str
    text: str
    remedy: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if pace-cc cannot optimize with this set-up."


def run(_arguments: argparse.Namespace) -> int:
    # The second round needs all that the first one checks.
    for checks in ((_libraries, _command, _settings, _compiler), (_trial, _state, _machine, _models, _openmp, _cmake)):
        if "FAIL" in [_show(check()) for check in checks]:
            return 1
    return 0


def _show(finding: Finding) -> str:
    text = f"{finding.grade:6}{finding.text}\n" + (f"      To mend it: {finding.remedy}\n" if finding.remedy else "")
    sys.stdout.buffer.write(os.fsencode(text))
    sys.stdout.flush()
    return finding.grade


def _libraries() -> Finding:
    versions = []
    for name in ("islpy", "lark", "networkx", "numpy", "pycparser", "scikit-learn", "scipy", "tqdm"):
        try:
            import_module("sklearn" if name == "scikit-learn" else name)
            versions.append(f"{name} {metadata.version(name)}")
        except ImportError as error:
            return Finding("FAIL", f"{name} cannot be imported: {error}", _REINSTALL)
    return Finding("ok", f"Python {sys.version.split()[0]} with {', '.join(versions)}")


def _command() -> Finding:
    folder = os.path.dirname(os.path.realpath(sys.argv[0]))
    found = shutil.which("pace-cc")
    if found is None:
        return Finding("note", "pace-cc is not on PATH", f"add {folder} to PATH")
    if os.path.dirname(os.path.realpath(found)) != folder:
        return Finding("note", f"the pace-cc on PATH, {found}, is another installation", f"put {folder} first on PATH")
    return Finding("ok", f"pace-cc is {found}")


def _settings() -> Finding:
    setting = os.environ.get("PACE_FLAGS", "")
    try:
        options, _ = separate([], setting)
    except UsageError as error:
        return Finding("FAIL", str(error), "correct or unset PACE_FLAGS")
    if options.off:
        return Finding("FAIL", "PACE_FLAGS turns PACE off", "remove --pace-off from PACE_FLAGS")
    for path in options.inputs:
        if not os.path.isfile(path):
            return Finding("FAIL", f"PACE_FLAGS names {path}, which is not a file", "give its absolute path")
        if not os.path.isabs(path):
            return Finding("note", f"PACE_FLAGS names {path}, and builds change folder", "give its absolute path")
    return Finding("ok", f"PACE_FLAGS is {setting or 'not set'}")


def _compiler() -> Finding:
    remedy = "install gcc or clang, and name it in PACE_CC if it is not cc"
    try:
        program, *arguments = find_native(os.environ)
        listing = processes.run_step(f"running {program}", [program, *arguments, *steps.LIST_MACROS])
    except (NativeError, processes.StepFailed) as error:
        return Finding("FAIL", str(error), remedy)
    switches = Command([program], arguments).switches()
    target = probe.derive_target(probe.parse_macros(listing.decode("latin-1")), switches, "-O2")
    if target.refusal:
        return Finding("FAIL", f"PACE optimizes nothing for {program}: {target.refusal}", remedy)
    name = " ".join([program, *arguments])
    return Finding(
        "ok", f"the native compiler is {name}: {target.compiler} {target.compiler_major}, {target.architecture}"
    )


def _trial() -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        native, paced, report = (os.path.join(folder, name) for name in ("native", "paced", "report.json"))
        if error := _build([*find_native(os.environ), "-o", native]):
            return Finding("FAIL", f"the native compiler cannot build a program: {error}", "install its C library")
        if error := _build([*_PACE_CC, "--pace-strict", f"--pace-report={report}", "-o", paced]):
            return Finding("FAIL", f"pace-cc cannot build a matrix product: {error}", _REINSTALL)
        regions = json.loads(Path(report).read_text())["regions"]
        if not any(region["status"] == "optimized" for region in regions):
            reasons = "; ".join(region["reason"] for region in regions if region["function"] in ("", "multiply"))
            return Finding("FAIL", f"pace-cc kept a matrix product as it is: {reasons}", "check the flags in PACE_CC")
        try:
            expected, actual = (subprocess.run([path], capture_output=True).stdout for path in (native, paced))
        except OSError:
            expected = actual = b""
    if not expected:
        return Finding("ok", "pace-cc optimizes a matrix product; this compiler's programs do not run here")
    if actual != expected:
        return Finding("FAIL", "an optimized matrix product gives other results", "use --pace-off and report this")
    return Finding("ok", "pace-cc optimizes a matrix product, and its result has the same bits")


def _state() -> Finding:
    folder = cache.folder()
    name = cache.key("doctor", os.urandom(8).hex())
    cache.store(name, b"")
    if cache.load(name) is None:
        text = f"the cache in {folder} cannot be written, so every rebuild optimizes anew"
        return Finding("note", text, "free some space, or set PACE_HOME to a folder that you can write")
    return Finding("ok", f"the cache is in {folder}")


def _machine() -> Finding:
    path = stored_path(find_native(os.environ))
    if not os.path.exists(path):
        return Finding("note", "this machine is not measured, so the system's figures serve", "run pace-characterize")
    try:
        read_description(path)
    except DescriptionError as error:
        return Finding("note", str(error), "run pace-characterize")
    return Finding("ok", f"the machine description is {path}")


def _models() -> Finding:
    options, _ = separate([], os.environ.get("PACE_FLAGS", ""))
    if not (source := find_source(options.model, options.model_file)):
        return Finding("ok", "PACE_FLAGS asks for the analytical model alone")
    try:
        decode(source)
    except ModelError as error:
        remedy = _REINSTALL if source.path.startswith(SHIPPED) else "delete it, or make another with pace learn"
        return Finding("note", f"the learned models in {source.path} cannot be used: {error}", remedy)
    return Finding("ok", f"the learned models are {source.path}")


def _openmp() -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        error = _build([*find_native(os.environ), "-fopenmp", "-o", os.path.join(folder, "program")])
    if error:
        return Finding("note", f"--pace-parallel will not link: {error}", "install libgomp (gcc) or libomp (clang)")
    return Finding("ok", "OpenMP links, as --pace-parallel needs")


def _cmake() -> Finding:
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    installed = [Path(sysconfig.get_path("data", scheme), "share", "cmake", "PACE") for scheme in schemes]
    checkout = Path(__file__).parents[2] / "cmake"
    for folder in (*installed, checkout):
        if (folder / "PACEConfig.cmake").exists():
            return Finding("ok", f"CMake's PACE_DIR is {folder}")
    return Finding("note", "the package for CMake's find_package(PACE) is not installed", _REINSTALL)


def _build(command: list[str]) -> str:
    """Builds the sample. Returns the first line of the complaint, or ""."""
    environment = os.environ | {"PACE_FLAGS": ""}
    done = subprocess.run([*command, *_FLAGS, _SAMPLE], env=environment, capture_output=True, errors="replace")
    return (done.stderr.splitlines() or [f"status {done.returncode}"])[0] if done.returncode else ""
