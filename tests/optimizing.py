"""Takes small nests through the optimizer under explicit directives, so that no test depends on the search."""

from functools import cache
from pathlib import Path

from pace.cfront.skim import skim
from pace.cfront.unit import TranslationUnit
from pace.compiler.file import optimize
from pace.compiler.job import Job
from pace.compiler.parsed import candidates_of
from pace.machine.model import Machine
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import Leaf
from pace.pao.search.follow import reason_against
from pace.pao.transforms import apply
from pace.plan.parse import parse_directives
from pace.tao.isa import vector_unit
from pace.toolchain.target import Target
from tests import harness

#: A nest is the body of a function with these parameters. Its first line is line 1.
PARAMETERS = "int n, int m, int p, double a[][80], double b[][80], double c[][80], double *x, double *y"

SCALE = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = b[j][i] * x[i] + a[i][j];"
PRODUCT = """for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) for (int k = 0; k < p; k++)
    c[i][j] += a[i][k] * b[k][j];"""
TRIANGLE = "for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) x[i] += a[i][j] * y[j];"
#: Distances (1, -1) and (0, 1): no loop is parallel, and the two may not change places.
WAVE = """for (int i = 1; i < n; i++) for (int j = 1; j < m - 1; j++)
    a[i][j] = (a[i - 1][j + 1] + a[i][j - 1]) * 0.4;"""
#: S2 needs what S1 wrote in the next row.
SWEEPS = """for (int t = 0; t < p; t++) {
    for (int i = 1; i < n - 1; i++) for (int j = 0; j < m; j++) b[i][j] = (a[i - 1][j] + a[i + 1][j]) * 0.4;
    for (int i = 1; i < n - 1; i++) for (int j = 0; j < m; j++) a[i][j] = (b[i - 1][j] + b[i + 1][j]) * 0.6;
}"""
#: The accumulator cannot live in x[i], so it needs storage of its own.
ROW_SUMS = """for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < m; j++) sum += a[i][j];
    x[i] += sum * sum;
}"""


def function(nest, name="f"):
    return f"void {name}({PARAMETERS}) {{ {nest}\n}}\n"


def job_for(text, plan="", **fields):
    planned = {"plan_name": "test.plan", "plan_text": plan} if plan else {}
    return Job("test.c", f'# 1 "test.c"\n{text}', Target(), Machine(), thorough=True, **planned)._replace(**fields)


def candidates(text):
    job = job_for(text, eager=True)
    outline = skim(job.text)
    unit = TranslationUnit(job.text, outline, job.target)
    return [candidate for definition in outline.functions for candidate in candidates_of(unit, definition, job)]


@cache
def model_of(nest):
    (candidate,) = candidates(function(nest))
    assert candidate.nest, candidate.declined
    return Model(candidate.nest)


def unit_for(isa="avx2", **target):
    return vector_unit(isa, Target(**target), Machine())


def tree_of(nest, directives):
    """The schedule, legal or not."""
    return apply(model_of(nest).source, parse_directives(directives, "test"))


def refusal(nest, directives, threads=True):
    """Why a build would not follow the directives, or ""."""
    return reason_against(model_of(nest), parse_directives(directives, "test"), unit_for(), threads)


def shape(nest, directives=""):
    """A legal schedule in brief. `i*2(j:vector(S1))` has i unrolled twice around the vector loop j."""
    assert not refusal(nest, directives)
    return _brief(tree_of(nest, directives))


def _brief(tree):
    def loop(node):
        marks = f"*{node.unroll}" * (node.unroll > 1) + ":vector" * node.vector + ":parallel" * node.parallel
        return f"{node.name}{marks}{''.join(f':pack-{pack.along.name}' for pack in node.packs)}({_brief(node.body)})"

    return " ".join(node.name if isinstance(node, Leaf) else loop(node) for node in tree)


def section(nest, directives, name="f"):
    (candidate,) = candidates(function(nest, name))
    return f"nest {candidate.name} {{\n{directives}\n}}\n"


def planned(nest, directives, **fields):
    """The outcome of a file with this one nest. The directives start on line 3 of the plan."""
    return optimize(job_for(function(nest), f"pace-plan 1\n{section(nest, directives)}", **fields))


def kernel_text(nest, directives, isa="avx2", **fields):
    """The generated kernel, without its guard."""
    outcome = planned(nest, f"set isa = {isa}; {directives}", **fields)
    (remark,) = outcome.remarks
    assert (remark.status, outcome.warnings) == ("optimized", ()), remark.reason
    return remark.code[: remark.code.index("\n}\n")]


#: Odd, smaller than any tile, and a multiple of every tile. Each loop runs at least once.
_SIZES = ((37, 53, 29), (3, 3, 1), (5, 70, 2), (64, 32, 16))


def assert_same_bits(folder, cases, family="gcc", flags=harness.PLAIN, options=(), sanitize=False, **environment):
    """Builds one program of all (nest, directives) pairs. Each must follow its plan and run fast at every size."""
    names = [f"case{number}" for number in range(len(cases))]
    program = [f'#include "{Path(__file__).parent / "traps/trap.h"}"']
    program += [f"KERNEL {function(nest, name)}" for name, (nest, _) in zip(names, cases, strict=True)]
    program.append(f"""
        static void try(const char *name, void kernel({PARAMETERS}), int n, int m, int p) {{
            double *all = doubles(242 * 80), (*row)[80] = (void *)all;
            kernel(n, m, p, row, row + 80, row + 160, row[240], row[241]);
            show(name, all, 242 * 80 * sizeof *all);
            free(all);
        }}""")
    calls = (f'try("{name} {n} {m} {p}", {name}, {n}, {m}, {p});' for name in names for n, m, p in _SIZES)
    program += ["int main(void) {", *calls, "}\n"]
    sections = (section(nest, f"set optimize = on; {said}", n) for n, (nest, said) in zip(names, cases, strict=True))
    (folder / "test.plan").write_text("pace-plan 1\nset optimize = off\n" + "".join(sections))
    cc, options = harness.compiler(family), ("--pace-eager", f"--pace-plan={folder / 'test.plan'}", *options)
    result = harness.compare("\n".join(program), folder, cc, flags, options, **environment)
    assert result.pace.output.splitlines() == result.native.output.splitlines() != []
    for name, (_, said) in zip(names, cases, strict=True):
        (region,) = [region for region in result.regions if region["function"] == name]
        assert region["transforms"] == list(map(str, parse_directives(said, "test"))), region["reason"]
        assert result.pace.fast[region["nest"]] == len(_SIZES), f"{name} did not always run fast"
    if sanitize:
        checked = harness.run_sanitized(result.emitted, cc, flags)
        assert (checked.output, checked.fast) == (result.native.output, result.pace.fast)
