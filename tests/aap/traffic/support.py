"""These helpers predict small MPI programs that are given as text."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from pace.aap.traffic.predict import Prediction, Predictor
from pace.cluster.trace import Kind

needs_mpi = pytest.mark.skipif(not shutil.which("mpicc"), reason="mpicc is not installed")
PRELUDE = """#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define WORLD MPI_COMM_WORLD
int rank, size, left, right;
char out[1 << 16], in[1 << 16];
static void shift(int bytes) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, right, 0, in, sizeof in, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
}
static void back(int bytes) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, left, 1, in, sizeof in, MPI_BYTE, right, 1, WORLD, MPI_STATUS_IGNORE);
}
"""
MAIN = """int main(int argc, char **argv) {
    MPI_Init(&argc, &argv); MPI_Comm_rank(WORLD, &rank); MPI_Comm_size(WORLD, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
"""


def database(folder: Path, *sources: Path, flags: tuple[str, ...] = ()) -> str:
    command = ["pace-cc", "mpicc", "-O2", *flags, "-c"]
    entries = [{"directory": str(folder), "file": str(one), "arguments": [*command, str(one)]} for one in sources]
    (path := folder / "compile_commands.json").write_text(json.dumps(entries))
    return str(path)


def write(folder: Path, body: str, before: str = "", name: str = "app.c") -> Path:
    """Writes a program in which `shift` sends bytes to the right on a ring, and `back` to the left."""
    (path := folder / name).write_text(f"{PRELUDE}{before}\n{MAIN}{body}\nreturn MPI_Finalize();\n}}\n")
    return path


def predictor(folder: Path, body: str, before: str = "", **options) -> Predictor:
    return Predictor(database(folder, write(folder, body, before)), **options)


def cases(folder: Path, bodies: dict[str, str], before: str = "") -> Callable[[str], Prediction]:
    """Puts many cases in one program, since reading mpi.h takes longer than a prediction. They run on 3 ranks."""
    functions = "".join(f"\nvoid case{at}(void) {{ {body} }}" for at, body in enumerate(bodies.values()))
    body = "".join(f'if (!strcmp(argv[1], "{name}")) case{at}();\n' for at, name in enumerate(bodies))
    program = predictor(folder, body, before + functions)
    return lambda name: program.predict(3, [name])


def matrix(size: int, entry: Callable[[int, int], int]) -> list[list[int]]:
    return [[int(entry(sender, receiver)) for receiver in range(size)] for sender in range(size)]


def ring(size: int, right: int, left: int = 0) -> list[list[int]]:
    return matrix(size, lambda one, other: right * ((one + 1) % size == other) + left * ((other + 1) % size == one))


def assert_consistent(prediction: Prediction) -> None:
    """Checks that every transfer of the trace has its partners, and completes after it is posted."""
    trace = prediction.workload.trace
    transfers, matching = trace.transfers, trace.matching()
    assert 2 * len(matching.sends) + len(matching.members) == (transfers["kind"] != Kind.PART).sum()
    assert (transfers["bytes"][matching.sends] == transfers["bytes"][matching.receives]).all()
    assert ((transfers["completed"] >= transfers["posted"]) | (transfers["completed"] < 0)).all()
    assert np.unique(trace.calls["rank"]).size == prediction.workload.ranks


def assert_exact(prediction: Prediction, expected: list[list[int]]) -> None:
    assert not prediction.estimated.sum(), prediction.reasons
    assert prediction.workload.bytes.toarray().tolist() == expected
    assert_consistent(prediction)
