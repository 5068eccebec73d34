"""`pace doctor` tries each part of the set-up, and says how to mend what does not work."""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

from pace.cluster import tools
from pace.driver.bits import bits_of
from pace.driver.remarks import REPORT
from pace.learn.predict.source import SHIPPED, find_source
from pace.learn.predict.store import ModelError, decode
from pace.machine.store import read_description, stored_path
from pace.support import cache, codec
from pace.support.codec import FormatError
from pace.support.errors import UsageError
from pace.toolchain import flags, probe, processes, response, steps
from pace.toolchain.command import Command, flag_refusal, level_refusal
from pace.toolchain.effective import EffectiveFlags, target_of
from pace.toolchain.native import NativeError, find_native
from pace.toolchain.options import separate

_SAMPLE = Path(__file__).with_name("sample.c")
_FLAGS = ["-O2", "-ffp-contract=off"]
_REINSTALL = "reinstall PACE and its dependencies with pip"


class Diagnosis(NamedTuple):
    """A diagnosis is the result of one check, and what the user can do about it."""

    #: The status is "ok", "note" (PACE works, but could do better) or "FAIL".
    status: str
    text: str
    remedy: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-- FLAGS]"
    parser.epilog = (
        "FLAGS are the compiler flags of your build; without them, -O2 is assumed. "
        "The exit status is 1 if pace-cc cannot optimize with this set-up and these flags."
    )
    parser.set_defaults(compiler_arguments=[])


def run(arguments: argparse.Namespace) -> int:
    given = [word for word in arguments.compiler_arguments if word != "--"]
    # A single word may hold all flags, as in `pace doctor -- "$CFLAGS"`.
    words = response.expand(response.split(given[0]) if len(given) == 1 else given)
    # Each stage relies on all that the one before it checks.
    stages = (
        (check() for check in (_libraries, _command, _settings, _compiler)),
        _flags(words),
        (check() for check in (_test_build, _state, _machine, _models, _openmp, _cmake)),
    )
    has_failed = any("FAIL" in [_show(result) for result in results] for results in stages)
    for result in _optional_tools():
        _show(result)
    return int(has_failed)


def _show(result: Diagnosis) -> str:
    """Prints the result and returns its status."""
    text = f"{result.status:6}{result.text}\n" + (f"      To mend it: {result.remedy}\n" if result.remedy else "")
    sys.stdout.buffer.write(os.fsencode(text))
    sys.stdout.flush()
    return result.status


def _libraries() -> Diagnosis:
    versions = []
    for name in ("islpy", "lark", "msgspec", "networkx", "numpy", "pycparser", "scikit-learn", "scipy", "tqdm"):
        try:
            import_module("sklearn" if name == "scikit-learn" else name)
            versions.append(f"{name} {metadata.version(name)}")
        except ImportError as error:
            return Diagnosis("FAIL", f"{name} cannot be imported: {error}", _REINSTALL)
    return Diagnosis("ok", f"Python {sys.version.split()[0]} with {', '.join(versions)}")


def _command() -> Diagnosis:
    folder = os.path.dirname(os.path.realpath(sys.argv[0]))
    found = shutil.which("pace-cc")
    if found is None:
        return Diagnosis("note", "pace-cc is not on PATH", f"add {folder} to PATH")
    if os.path.dirname(os.path.realpath(found)) != folder:
        return Diagnosis(
            "note", f"the pace-cc on PATH, {found}, is another installation", f"put {folder} first on PATH"
        )
    return Diagnosis("ok", f"pace-cc is {found}")


def _settings() -> Diagnosis:
    setting = os.environ.get("PACE_FLAGS", "")
    try:
        options, _ = separate([], setting)
    except UsageError as error:
        return Diagnosis("FAIL", str(error), "correct or unset PACE_FLAGS")
    if options.off:
        return Diagnosis("FAIL", "PACE_FLAGS turns PACE off", "remove --pace-off from PACE_FLAGS")
    for path in options.inputs:
        if not os.path.isfile(path):
            return Diagnosis("FAIL", f"PACE_FLAGS names {path}, which is not a file", "give its absolute path")
        if not os.path.isabs(path):
            return Diagnosis("note", f"PACE_FLAGS names {path}, and builds change folder", "give its absolute path")
    return Diagnosis("ok", f"PACE_FLAGS is {setting or 'not set'}")


def _compiler() -> Diagnosis:
    remedy = "install gcc or clang, and name it in PACE_CC if it is not cc"
    try:
        program, *arguments = find_native(os.environ)
        macros = processes.run_step(f"running {program}", [program, *arguments, *steps.LIST_MACROS])
    except (NativeError, processes.StepFailed) as error:
        return Diagnosis("FAIL", str(error), remedy)
    switches = Command([program], arguments).switches()
    target = probe.derive_target(probe.parse_macros(macros.decode("latin-1")), switches, "-O2")
    if target.refusal:
        return Diagnosis("FAIL", f"PACE optimizes nothing for {program}: {target.refusal}", remedy)
    name = " ".join([program, *arguments])
    return Diagnosis(
        "ok", f"the native compiler is {name}: {target.compiler} {target.compiler_major}, {target.architecture}"
    )


def _flags(given: list[str]) -> Iterator[Diagnosis]:
    options, words = separate(given, "")
    program, *arguments = find_native(os.environ)
    command = Command([program], ["-O2", *arguments, *words])
    if words and not Command([program], [*arguments, *words]).level:
        yield Diagnosis("note", "these flags have no -O flag, so -O2 is assumed", "make sure that your build adds one")
    causes = [*map(flag_refusal, command.having(*flags.REFUSALS)), level_refusal(command.level)]
    causes += ["--pace-off was given"] * options.off
    if not any(causes):
        try:
            effective = EffectiveFlags(command, str(_SAMPLE))
            target = target_of(command, effective)[0]
        except processes.StepFailed as error:
            yield Diagnosis("FAIL", f"the native compiler rejects the flags: {error}", "correct them, or PACE_CC")
            return
        causes = effective.warnings or [effective.refusal or target.refusal]
    for cause in filter(None, causes):
        yield Diagnosis("FAIL", f"PACE is switched off: {cause}", "change that for the files that should gain")
    if not any(causes):
        yield Diagnosis("ok", f"PACE optimizes under {' '.join(words) or '-O2'}")
        bits = bits_of(target)
        yield Diagnosis("note" if bits.flags else "ok", bits.statement, bits.remedy)


def _pace_cc() -> list[str]:
    """Returns the pace-cc beside this command, which no PYTHONHOME can break, or else a call of its entry function."""
    installed = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "pace-cc")
    entry = [sys.executable, "-P", "-c", "from pace.driver.main import main; main()"]
    return [installed] if os.access(installed, os.X_OK) else entry


def _test_build() -> Diagnosis:
    with tempfile.TemporaryDirectory() as folder:
        native, optimized, report = (os.path.join(folder, name) for name in ("native", "paced", "report.json"))
        if error := _build([*find_native(os.environ), "-o", native]):
            return Diagnosis("FAIL", f"the native compiler cannot build a program: {error}", "install its C library")
        if error := _build([*_pace_cc(), "--pace-strict", f"--pace-report={report}", "-o", optimized]):
            return Diagnosis("FAIL", f"pace-cc cannot build a matrix product: {error}", _REINSTALL)
        remarks = codec.read(REPORT, report, dict)["regions"]
        if not any(remark["status"] == "optimized" for remark in remarks):
            reasons = "; ".join(remark["reason"] for remark in remarks if remark["function"] in ("", "multiply"))
            return Diagnosis("FAIL", f"pace-cc kept a matrix product as it is: {reasons}", "check the flags in PACE_CC")
        try:
            expected, actual = (subprocess.run([path], capture_output=True).stdout for path in (native, optimized))
        except OSError:
            expected = actual = b""
    if not expected:
        return Diagnosis("ok", "pace-cc optimizes a matrix product; this compiler's programs do not run here")
    if actual != expected:
        return Diagnosis("FAIL", "an optimized matrix product gives other results", "use --pace-off and report this")
    return Diagnosis(
        "ok", f"under {' '.join(_FLAGS)}, pace-cc optimizes a matrix product, and its result has the same bits"
    )


def _state() -> Diagnosis:
    folder = cache.folder()
    name = cache.key("doctor", os.urandom(8).hex())
    cache.store(name, b"")
    if cache.load(name) is None:
        text = f"the cache in {folder} cannot be written, so every rebuild optimizes anew"
        return Diagnosis("note", text, "free some space, or set PACE_HOME to a folder that you can write")
    return Diagnosis("ok", f"the cache is in {folder}")


def _machine() -> Diagnosis:
    path = stored_path(find_native(os.environ))
    if not os.path.exists(path):
        return Diagnosis("note", "this machine is not measured, so the system's figures serve", "run pace-characterize")
    try:
        read_description(path)
    except FormatError as error:
        return Diagnosis("note", str(error), "run pace-characterize")
    return Diagnosis("ok", f"the machine description is {path}")


def _models() -> Diagnosis:
    options, _ = separate([], os.environ.get("PACE_FLAGS", ""))
    if not (source := find_source(options.model, options.model_file)):
        return Diagnosis("ok", "PACE_FLAGS asks for the analytical model alone")
    try:
        decode(source)
    except ModelError as error:
        remedy = _REINSTALL if source.path.startswith(SHIPPED) else "delete it, or make another with pace learn"
        return Diagnosis("note", f"the learned models in {source.path} cannot be used: {error}", remedy)
    return Diagnosis("ok", f"the learned models are {source.path}")


def _openmp() -> Diagnosis:
    with tempfile.TemporaryDirectory() as folder:
        error = _build([*find_native(os.environ), "-fopenmp", "-o", os.path.join(folder, "program")])
    if error:
        return Diagnosis("note", f"--pace-parallel will not link: {error}", "install libgomp (gcc) or libomp (clang)")
    return Diagnosis("ok", "OpenMP links, as --pace-parallel needs")


def _cmake() -> Diagnosis:
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    installed = [Path(sysconfig.get_path("data", scheme), "share", "cmake", "PACE") for scheme in schemes]
    checkout = Path(__file__).parents[2] / "cmake"
    for folder in (*installed, checkout):
        if (folder / "PACEConfig.cmake").exists():
            return Diagnosis("ok", f"CMake's PACE_DIR is {folder}")
    return Diagnosis("note", "the package for CMake's find_package(PACE) is not installed", _REINSTALL)


def _optional_tools() -> Iterator[Diagnosis]:
    uses = {
        "Open MPI": (tools.mpi_flags("compile") is not None, "to profile MPI jobs and to measure clusters"),
        "hwloc": (shutil.which("hwloc-calc"), "to count a cluster's sockets, and to give pace run's jobs near cores"),
        "Scotch": (tools.scotch_mapper(), "as a starting point for pace place"),
        "SimGrid": (tools.simgrid_flags() is not None, "by pace simulate, and to compare placements"),
        "Valgrind": (shutil.which("valgrind"), "for pace profile --signatures without hardware counters"),
    }
    for name, (is_found, use) in uses.items():
        if is_found:
            yield Diagnosis("ok", f"{name} is installed")
        else:
            yield Diagnosis("note", f"{name} was not found; it is needed only {use}", tools.REMEDIES[name])


def _build(command: list[str]) -> str:
    """Builds sample.c. Returns the first line of the error message, or "" on success."""
    environment = os.environ | {"PACE_FLAGS": ""}
    done = subprocess.run([*command, *_FLAGS, _SAMPLE], env=environment, capture_output=True, errors="replace")
    return (done.stderr.splitlines() or [f"status {done.returncode}"])[0] if done.returncode else ""
