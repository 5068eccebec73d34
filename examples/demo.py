"""Builds the example with the native compiler and with pace-cc, compares their results and prints the speed-ups."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def build(folder: Path, compiler: str, flags: str) -> Path:
    print(f"make CC={compiler} CFLAGS='{flags}'", flush=True)
    shutil.copytree(HERE / "src", folder / "src")
    shutil.copy(HERE / "Makefile", folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    environment = os.environ | {"PATH": path, "MAKEFLAGS": ""}
    subprocess.run(["make", "-s", f"CC={compiler}", f"CFLAGS={flags}"], cwd=folder, env=environment, check=True)
    return folder / "build" / "demo"


def run(program: Path, size: int) -> dict[str, tuple[str, float]]:
    """For each kernel, the hash of its result and its seconds."""
    output = subprocess.run([program, str(size)], stdout=subprocess.PIPE, text=True, check=True).stdout
    return {name: (digest, float(seconds)) for name, digest, seconds in map(str.split, output.splitlines())}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="the order of the matrices (default: %(default)s)")
    parser.add_argument("--flags", default="-O3 -ffp-contract=off", help="for both builds (default: %(default)s)")
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            programs = [
                build(Path(folder, "native"), os.environ.get("PACE_CC") or "cc", arguments.flags),
                build(Path(folder, "pace"), "pace-cc", f"{arguments.flags} --pace-strict"),
            ]
            native, paced = (run(program, arguments.size) for program in programs)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"demo: {error}\n`pace doctor` checks the set-up.", file=sys.stderr)
        return 1
    print(f"\n{f'n = {arguments.size}':14}{'native':>12}{'pace-cc':>12}{'speed-up':>10}  result")
    for name, (digest, before) in native.items():
        after = max(paced[name][1], 1e-9)
        result = "same bits" if digest == paced[name][0] else "DIFFERENT"
        print(f"{name:14}{before * 1e3:9.2f} ms{after * 1e3:9.2f} ms{before / after:9.1f}x  {result}")
    return int(any(native[name][0] != paced[name][0] for name in native))


if __name__ == "__main__":
    sys.exit(main())
