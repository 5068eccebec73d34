"""`pace-characterize` measures the machine and stores its description, or shows a stored one."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pace.characterize.builder import BenchmarkBuilder, BenchmarkError
from pace.characterize.describe import describe
from pace.characterize.measure import FULL, QUICK, Effort, Host, measure
from pace.characterize.progress import progress_bar
from pace.cli.destination import check_writable, save
from pace.machine import system
from pace.machine.description import Description, encode
from pace.machine.queried import queried_description
from pace.machine.store import read_description, save_description, stored_path
from pace.report.kit.text import write
from pace.report.machine.page import as_html
from pace.report.machine.tables import as_text
from pace.support.codec import FormatError
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.support.home import cache_dir
from pace.toolchain.native import NativeError, find_native


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.quick and options.show is not None:
        parser.error("argument --show: not allowed with argument --quick")
    if options.hostfile is None and (options.output is not None or options.mpirun):
        parser.error("--output and options for mpirun go with --hostfile")
    if options.hostfile is not None and (options.json or options.html is not None):
        parser.error("--hostfile gives a cluster file, and neither JSON nor HTML")
    # SIGTERM acts like Ctrl-C: the running microbenchmark is stopped and the scratch folder removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.hostfile is not None:
            return _characterize_cluster(options)
        if options.show is None:
            description = _characterize(QUICK if options.quick else FULL)
        else:
            description = _current() if options.show is True else read_description(options.show)
        write(sys.stdout, encode(description).decode() if options.json else as_text(description))
        sys.stdout.flush()
        if options.html is not None:
            _write_report(options.html, description)
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (NativeError, UsageError, BenchmarkError) as error:
        _say(f"error: {error}")
        return 1
    except OSError as error:
        _say(f"error: cannot write {error.filename or 'the result'}: {error.strerror}")
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pace-characterize",
        description="Measures this machine and its native compiler (PACE_CC, else cc), and stores the result for "
        "pace-cc. Takes about a minute, and is best run while the machine is idle.",
        epilog="To export the description: pace-characterize --show --json > machine.json",
        allow_abbrev=False,
    )
    parser.add_argument("--quick", action="store_true", help="measure this machine for about 15 seconds")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--hostfile", metavar="FILE", help="measure these hosts with mpirun, and print a cluster file")
    action.add_argument(
        "--show", nargs="?", const=True, metavar="FILE", help="measure nothing; show the description in use, or FILE"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--html", metavar="FILE", help="also write a report with the curves and the roofline")
    parser.add_argument("--output", metavar="FILE", help="with --hostfile, write the cluster file here")
    parser.add_argument("mpirun", nargs="*", metavar="-- OPTION", help="with --hostfile, options for mpirun")
    return parser


def _characterize_cluster(options: argparse.Namespace) -> int:
    # The cluster's modules need scipy, which is slow to import.
    from pace.characterize.network import measure_cluster
    from pace.cluster.description import as_toml

    if options.output is not None:
        check_writable("--output", options.output)
        if os.path.isfile(options.output) and os.path.getsize(options.output):
            raise UsageError(f"--output would overwrite {options.output}, which may hold figures of your own")
    text = as_toml(measure_cluster(options.hostfile, options.mpirun))
    if options.output is None:
        write(sys.stdout, text)
        sys.stdout.flush()
    else:
        save(options.output, text)
    return 0


def _characterize(effort: Effort) -> Description:
    compiler = find_native(os.environ)
    host = Host(
        system.query_page_bytes(), system.usable_cores(), system.query_cpu().vector_isas, system.usable_memory()
    )
    # The folders are made first, so that an unwritable home is found before the wait. The microbenchmarks are built in
    # the cache, because /tmp may forbid running programs.
    for needed in (os.path.dirname(stored_path(compiler)), cache_dir()):
        os.makedirs(needed, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="characterize-", dir=cache_dir()) as folder:
        builder = BenchmarkBuilder(compiler, Path(folder))
        fallback = {"version": None, "cpu": None, "compiler": builder.version()} | queried_description()
        with progress_bar(sys.stderr) as progress:
            samples = measure(builder, host, effort, progress)
    description = describe(samples, fallback) | _cost_overrides(stored_path(compiler))
    _say(f"stored in {save_description(compiler, description)}")
    return description


def _cost_overrides(path: str) -> Description:
    """Returns the cost constants that the user has put in the stored description, which no measurement replaces."""
    try:
        return {key: value for key, value in read_description(path).items() if key == "costs"}
    except FormatError as error:
        if os.path.exists(path):
            _say(f"{error}; any costs in it are not kept")
        return {}


def _current() -> Description:
    """Returns the description that a compile would use."""
    path = stored_path(find_native(os.environ))
    try:
        return read_description(path)
    except FormatError as error:
        reason = error if os.path.exists(path) else "this machine and compiler have not been measured"
        _say(f"{reason}; showing queried and default values (run pace-characterize to measure)")
        return queried_description()


def _write_report(path: str, description: Description) -> None:
    try:
        write_atomically(path, as_html(description).encode())
    except OSError as error:
        # The user knows the report's name, not that of its temporary file.
        raise OSError(error.errno, error.strerror, path) from None


def _say(message: str) -> None:
    print(f"pace-characterize: {message}", file=sys.stderr)
