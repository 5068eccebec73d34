"""`python -m benchmarks.mpi EXPERIMENT [PROGRAM ...]` runs one experiment of docs/performance.md on MPI programs."""

import argparse
from pathlib import Path

from benchmarks.mpi import PROGRAMS, build, modelled, real

EXPERIMENTS = {
    "traffic": real.traffic,
    "overhead": real.overhead,
    "accuracy": real.accuracy,
    "rankfile": real.rankfile,
    "placement": modelled.placement,
    "scale": modelled.scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mpi", description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"some of {', '.join(PROGRAMS)}")
    parser.add_argument("--folder", type=Path, default=Path("build/mpi"), help="where to build (%(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.programs) - set(PROGRAMS):
        parser.error(f"there is no program {min(unknown)}")
    programs = [build(PROGRAMS[name], arguments.folder) for name in arguments.programs or PROGRAMS]
    EXPERIMENTS[arguments.experiment](programs, arguments.folder.resolve())


if __name__ == "__main__":
    main()
