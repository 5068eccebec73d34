"""`pace doctor`: tries each part of the set-up, and says how to mend what does not work."""

import argparse
import json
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

from pace.driver import analysis
from pace.driver.bits import bits_of
from pace.learn.predict.source import SHIPPED, find_source
from pace.learn.predict.store import ModelError, decode
from pace.machine.store import DescriptionError, read_description, stored_path
from pace.support import cache
from pace.support.errors import UsageError
from pace.toolchain import flags, probe, processes, response, steps
from pace.toolchain.command import Command, flag_refusal, level_refusal
from pace.toolchain.effective import Effective
from pace.toolchain.native import NativeError, find_native
from pace.toolchain.options import separate

_SAMPLE = Path(__file__).with_name("sample.c")
_FLAGS = ["-O2", "-ffp-contract=off"]
_REINSTALL = "reinstall PACE and its dependencies with pip"


class Finding(NamedTuple):
    #: "ok", "note" (PACE works, but could do better) or "FAIL".
    grade: str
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
    # As in `pace doctor -- "$CFLAGS"`.
    words = response.expand(response.split(given[0]) if len(given) == 1 else given)
    # Each round needs all that the one before it checks.
    rounds = (
        (check() for check in (_libraries, _command, _settings, _compiler)),
        _flags(words),
        (check() for check in (_trial, _state, _machine, _models, _openmp, _cmake)),
    )
    return int(any("FAIL" in [_show(finding) for finding in findings] for findings in rounds))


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


def _flags(given: list[str]) -> Iterator[Finding]:
    options, words = separate(given, "")
    program, *arguments = find_native(os.environ)
    command = Command([program], ["-O2", *arguments, *words])
    if words and not Command([program], [*arguments, *words]).level:
        yield Finding("note", "these flags have no -O flag, so -O2 is assumed", "make sure that your build adds one")
    causes = [*map(flag_refusal, command.having(*flags.REFUSALS)), level_refusal(command.level)]
    causes += ["--pace-off was given"] * options.off
    if not any(causes):
        try:
            effective = Effective(command, str(_SAMPLE))
            target = analysis.target_of(command, effective)[0]
        except processes.StepFailed as error:
            yield Finding("FAIL", f"the native compiler rejects the flags: {error}", "correct them, or PACE_CC")
            return
        causes = effective.warnings or [effective.refusal or target.refusal]
    for cause in filter(None, causes):
        yield Finding("FAIL", f"PACE is switched off: {cause}", "change that for the files that should gain")
    if not any(causes):
        yield Finding("ok", f"PACE optimizes under {' '.join(words) or '-O2'}")
        bits = bits_of(target)
        yield Finding("note" if bits.flags else "ok", bits.statement, bits.remedy)


def _pace_cc() -> list[str]:
    """The command that is installed beside this one, which no PYTHONHOME can break; or else its entry function."""
    installed = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "pace-cc")
    entry = [sys.executable, "-P", "-c", "from pace.driver.main import main; main()"]
    return [installed] if os.access(installed, os.X_OK) else entry


def _trial() -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        native, paced, report = (os.path.join(folder, name) for name in ("native", "paced", "report.json"))
        if error := _build([*find_native(os.environ), "-o", native]):
            return Finding("FAIL", f"the native compiler cannot build a program: {error}", "install its C library")
        if error := _build([*_pace_cc(), "--pace-strict", f"--pace-report={report}", "-o", paced]):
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
    return Finding(
        "ok", f"under {' '.join(_FLAGS)}, pace-cc optimizes a matrix product, and its result has the same bits"
    )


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
