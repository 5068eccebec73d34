"""Loads, stores and conversions of every width stay within arrays that begin or end at a protected page."""

import re
from itertools import product

import pytest

from tests import harness
from tests.kernels import has_isa, require_isa
from tests.optimizing import candidates

TYPES = ("unsigned char", "short", "int", "long long", "float", "double")
#: A case gives the source's type, the target's type, the statement, and the elements for each iteration.
CASES = [(source, target, "to[j] = from[j] + 1;", 1) for source, target in product(TYPES, TYPES)]
CASES += [(kind, kind, "to[j] = ((long long)from[j] * from[j]) >> 3;", 1) for kind in TYPES[:3]]
CASES += [(kind, kind, "to[j] = from[j] * 1.5;", 1) for kind in ("short", "int", "float")]
CASES += [(kind, kind, "if (to[j] > 40) to[j] = (long long)from[j] >> 1;", 1) for kind in TYPES]
CASES += [(kind, kind, "to[2 * j + 1] = (long long)from[2 * j] >> 1;", 2) for kind in TYPES[:4]]
CASES += [(kind, kind, "to[m - 1 - j] = from[j];", 1) for kind in TYPES[:4]]

DRIVER = r"""
#include <stdio.h>
#include <sys/mman.h>
enum { PAGE = 65536 };
static char *fenced(void) {
    char *block = mmap(0, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block + PAGE, PAGE, PROT_READ | PROT_WRITE);
    return block + PAGE;
}
#define TRY(kernel, Source, Target, each) do { \
    unsigned hash = 0; \
    for (int turn = 0; turn < 2 * 150; turn++) { \
        int m = turn / 2 + 1, count = 2 * m * each; \
        Source *from = turn % 2 ? (Source *)first : (Source *)(first + PAGE) - count; \
        Target *to = turn % 2 ? (Target *)second : (Target *)(second + PAGE) - count; \
        for (int at = 0; at < count; at++) from[at] = at * 7 % 83, to[at] = at * 5 % 79; \
        kernel(2, m, from, to); \
        for (int at = 0; at < count; at++) hash = hash * 31 + (unsigned)to[at]; \
    } \
    printf("%s %08x\n", #kernel, hash), fflush(stdout); \
} while (0)
"""


def write_program(folder, isa):
    functions, calls, sections = [], [], []
    for number, (source, target, statement, each) in enumerate(CASES):
        functions.append(f"""__attribute__((noinline)) void case{number}(int n, int m, {source} *a, {target} *b) {{
            for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {{
                {source} *from = a + {each} * i * m; {target} *to = b + {each} * i * m; {statement}
            }}
        }}""")
        calls.append(f"TRY(case{number}, {source}, {target}, {each});")
        sections.append(f"nest {candidates(functions[-1])[0].name} {{ set optimize = on; vectorize S1: j }}\n")
    main = ["int main(void) { char *first = fenced(), *second = fenced();", *calls, "}\n"]
    (folder / "edges.c").write_text("\n".join([DRIVER, *functions, *main]))
    (folder / "edges.plan").write_text(f"pace-plan 1\nset optimize = off\nset isa = {isa}\n{''.join(sections)}")
    return folder / "edges.c", ("--pace-eager", f"--pace-plan={folder / 'edges.plan'}")


@pytest.mark.parametrize(("family", "isa"), list(product(("gcc", "clang"), ("avx512", "avx2"))))
def test_nothing_beyond_an_array_is_touched(tmp_path, family, isa):
    require_isa("sse2")
    cc, flags = harness.compiler(family), ("-O2", "-march=skylake-avx512" if isa == "avx512" else "-mavx2")
    source, options = write_program(tmp_path, isa)
    report, emitted = harness.build_pace(source, tmp_path / "paced", cc, flags, options)
    assert [one["transforms"] for one in report if one["function"] != "main"] == [["vectorize S1: j"]] * len(CASES)
    if isa == "avx512" and not has_isa(isa):
        # A mask on these instructions does not suppress faults.
        assembly = harness.execute([cc, *flags, "-w", "-S", emitted, "-o", "-"]).stdout
        assert not re.findall(r"vextract[if]\d+x\d.*\)\s*\{%k", assembly)
        return
    require_isa(isa)
    native, paced = (
        harness.run(harness.build_native(source, tmp_path / "native", cc, ("-O1",))),
        harness.run(tmp_path / "paced"),
    )
    assert paced.output.splitlines() == native.output.splitlines()
    assert list(paced.fast.values()) == [300] * len(CASES)
