"""Builds many planned kernels into one program, whose arrays each end at a page that may not be touched."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from pace.plan.parse import parse_directives
from tests import harness
from tests.optimizing import candidates

DRIVER = Path(__file__).with_suffix(".h")
#: Each array has n * m elements, and `rows` has n rows of m.
PARAMETERS = (
    "int n, int m, double *a, double *b, double *c, float *f, float *g, unsigned *u, unsigned *v, "
    "unsigned char *s, unsigned char *t, double **rows"
)
#: Rows that fill no vector, end in a part of one, are whole vectors, and are long enough to be aligned.
SIZES = ((11, 11), (13, 29), (16, 32), (19, 203))
_CPU_FLAGS = {"avx512": {"avx512f", "avx512vl", "avx512bw", "avx512dq"}, "avx2": {"avx2"}, "sse2": {"sse2"}}


class Case(NamedTuple):
    #: May use the counters i, j and k.
    nest: str
    directives: str
    #: A pattern that the kernel must hold, with the instruction sets named in `on`, or with all.
    shows: str = ""
    on: str = ""


def has_isa(isa):
    info = Path("/proc/cpuinfo")
    return _CPU_FLAGS.get(isa, set()) <= set(info.read_text().split() if info.exists() else ())


def require_isa(isa):
    if not has_isa(isa):
        pytest.skip(f"this CPU has no {isa}")


class Program:
    """`cases` maps names to cases. Each must follow its plan."""

    def __init__(self, folder, cases, isa, family="gcc", flags=harness.PLAIN, options=()):
        require_isa(isa)
        self.cases, cc, source, plan = cases, harness.compiler(family), folder / "kernels.c", folder / "kernels.plan"
        functions = {name: f"void {name}({PARAMETERS}) {{ int i, j, k; {cases[name].nest} }}\n" for name in cases}
        declared = "double sqrt(double);\n"
        self.nests = {name: candidates(declared + text)[0].name for name, text in functions.items()}
        calls = (f'try("{name}", {name}, {n}, {m});' for name in cases for n, m in SIZES)
        kernels = (f"KERNEL {text}" for text in functions.values())
        source.write_text("\n".join([f'#include "{DRIVER}"', *kernels, "static void try_all(void) {", *calls, "}\n"]))
        sections = (f"nest {self.nests[name]} {{ set optimize = on; {cases[name].directives} }}\n" for name in cases)
        plan.write_text(f"pace-plan 1\nset optimize = off\nset isa = {isa}\n{''.join(sections)}")
        self.native, self.paced = harness.build_native(source, folder / "native", cc, flags), folder / "paced"
        own = ("--pace-eager", f"--pace-plan={plan}", *options)
        report, emitted = harness.build_pace(source, self.paced, cc, flags, own)
        code = emitted.read_text()
        for name, case in cases.items():
            (region,) = [region for region in report if region["function"] == name]
            assert region["transforms"] == list(map(str, parse_directives(case.directives, name))), region
            kernel = "".join(
                re.findall(rf"^static void \w+{self.nests[name]}_kernel.*?^\}}", code, re.DOTALL | re.MULTILINE)
            )
            assert kernel
            assert (case.on and isa not in case.on) or re.search(case.shows, kernel), f"{name}:\n{kernel}"

    def assert_same_bits(self, calls=1, **environment):
        """Each kernel must take the fast path at every size."""
        native, paced = (harness.run(program, **environment) for program in (self.native, self.paced))
        assert paced.output.splitlines() == native.output.splitlines() != []
        assert paced.fast == dict.fromkeys(self.nests.values(), calls * len(SIZES))
