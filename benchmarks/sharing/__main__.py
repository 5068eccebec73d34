"""`python -m benchmarks.sharing EXPERIMENT` runs one experiment of docs/performance.md on `pace run`."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.sharing import build, real, shared, simulated, start
from benchmarks.tools import find_compiler
from pace.runtime.share.launch import table_path

REAL = {name: getattr(real, name) for name in ("mixes", "alone", "urgent", "kills", "anomalies")}
SIMULATED = {"simulated": simulated.mixes, "rules": simulated.rules, "train": simulated.train}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sharing", description=__doc__)
    parser.add_argument("experiment", choices=[*REAL, *SIMULATED])
    parser.add_argument("--native", default="gcc", help="gcc for libgomp, or clang for LLVM's OpenMP")
    parser.add_argument("--turns", type=int, default=3, help="how often to repeat a real experiment (%(default)s)")
    arguments = parser.parse_args()
    if arguments.experiment in SIMULATED:
        SIMULATED[arguments.experiment]()
        return
    with tempfile.TemporaryDirectory(prefix="pace-sharing-") as home:
        # The jobs then meet no others, and have no history.
        os.environ["PACE_HOME"] = home
        start(*shared(), "true").communicate()
        try:
            REAL[arguments.experiment](
                build(Path(home), find_compiler(arguments.native) or arguments.native), arguments.turns
            )
        finally:
            Path(table_path()).unlink(missing_ok=True)


if __name__ == "__main__":
    main()
