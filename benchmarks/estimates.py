"""Compares the TAO's estimates with the x86-64 assembly that the native compiler makes of the same loop.

For each kernel, the loop in which the TAO expects most time is found in the assembly by its floating-point
operations. A load that is folded into another instruction counts as an operation of its own, as the TAO counts it.
"""

import argparse
import re
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from pace.cfront.skim import skim
from pace.cfront.unit import TranslationUnit
from pace.compiler.file import optimize
from pace.compiler.job import Job
from pace.compiler.parsed import candidates_of
from pace.learn.corpus.kernel import Kernel
from pace.learn.corpus.suite import SUITE
from pace.machine.store import load_machine
from pace.pao.cost.estimate import Estimator
from pace.pao.model.polyhedral import Model
from pace.pao.transforms import apply
from pace.plan.parse import parse_directives
from pace.tao.isa import default_name, vector_unit
from pace.tao.query import BodyCost
from pace.toolchain import probe

_ARITHMETIC = re.compile(r"v?(add|sub|mul|div|sqrt|fn?m(add|sub)\d+)[ps][sd]$")
_MOVE = re.compile(r"v?(p?mov|p?broadcast)|lea|prefetch")
#: The TAO adds an increment and a jump to every loop.
_LOOP_CONTROL = 2


class Counts(NamedTuple):
    """These are the instruction counts of one loop body."""

    arithmetic: float
    operations: float
    spills: float


def _estimated(body: BodyCost) -> Counts:
    arithmetic = sum(body.operations.get(kind, 0) for kind in ("add", "multiply", "fused", "divide"))
    return Counts(arithmetic, sum(body.operations.values()) + _LOOP_CONTROL, body.spills)


def innermost_loops(assembly: str) -> Iterator[Counts]:
    """Yields the counts of the basic blocks of the generated kernels that jump to their own start."""
    for kernel in re.findall(r"^pace\w*_kernel\S*:.*?\.cfi_endproc", assembly, re.MULTILINE | re.DOTALL):
        for _, block in re.findall(r"^(\.L\w+):[^\n]*\n((?:\t[^j\n][^\n]*\n)+)\tj\w+\t\1$", kernel, re.MULTILINE):
            lines = [line.split("#")[0].split(None, 1) for line in block.splitlines() if line.strip()[0] not in ".#"]
            folded = sum("(" in rest[-1] and not _MOVE.match(name) for name, *rest in lines if rest)
            spilled = {
                slot for _, *rest in lines if "mm" in str(rest) for slot in re.findall(r"-?\d*\(%r[sb]p\)", str(rest))
            }
            yield Counts(sum(bool(_ARITHMETIC.match(name)) for name, *_ in lines), len(lines) + folded, len(spilled))


def _run(command: list[str], text: str) -> str:
    return subprocess.run([*command, "-"], input=text, capture_output=True, text=True, check=True).stdout


def compare(kernel: Kernel, native: str, flags: list[str]) -> tuple[Counts, Counts] | None:
    """Returns the estimated and the emitted counts, or None if no optimized loop can be told by its arithmetic."""
    macros = probe.parse_macros(_run([native, *flags, "-dM", "-E", "-xc"], ""))
    target, machine = probe.derive_target(macros, flags, "3"), load_machine([native], None)
    job = Job("kernel.c", _run([native, *flags, "-E", "-xc"], kernel.source), target, machine)
    result, outline = optimize(job), skim(job.text)
    source, unit = (
        TranslationUnit(job.text, outline, target),
        vector_unit(default_name(target, machine), target, machine),
    )
    chosen = {remark.nest: remark.transforms for remark in result.remarks if remark.status == "optimized"}
    estimates = []
    for candidate in (r for d in outline.functions if d.name == "kernel" for r in candidates_of(source, d, job)):
        if candidate.nest and candidate.name in chosen:
            model, directives = (
                Model(candidate.nest, target),
                parse_directives("\n".join(chosen[candidate.name]), "plan"),
            )
            estimates.append(Estimator(model, unit).estimate(apply(model.source, directives)))
    dominant_kernel = max(estimates, key=lambda estimate: estimate.compute).dominant_kernel if estimates else None
    if not dominant_kernel or not result.text:
        return None
    expected = _estimated(dominant_kernel.body)
    assembly = _run([native, *flags, *result.flags, "-w", "-S", "-o-", "-xcpp-output"], result.text)
    alike = [loop for loop in innermost_loops(assembly) if loop.arithmetic == round(expected.arithmetic) > 0]
    return (expected, alike[0]) if alike else None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimates", description=__doc__)
    parser.add_argument("--native", default="gcc")
    parser.add_argument("--flags", type=shlex.split, default="-O3 -march=native")
    options = parser.parse_args()
    errors, spills_right = [], 0
    print(f"{'kernel':24} operations: TAO  real   spills: TAO  real")
    for kernel in SUITE:
        if found := compare(kernel, options.native, options.flags):
            estimated, real = found
            operations = f"{estimated.operations:15.0f} {real.operations:5}"
            print(f"{kernel.name:24} {operations} {estimated.spills:13} {real.spills:5}")
            errors.append(abs(estimated.operations / real.operations - 1))
            spills_right += bool(estimated.spills) == bool(real.spills)
    if not errors:
        parser.exit(1, f"{parser.prog}: no loop was found in the assembly\n")
    print(f"{len(errors)} loops. Error in operations: median {statistics.median(errors):.0%}, worst {max(errors):.0%}.")
    print(f"Whether vectors spill was answered rightly for {spills_right}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
