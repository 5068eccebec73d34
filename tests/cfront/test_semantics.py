"""The IR means what the real compilers make of the same C."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pace.cfront.skim import skim
from pace.ir.expr import Const
from pace.ir.source import Declined, Foreign, Loop
from tests.cfront.lowered import CLANG, COMPILERS, lower, preprocess, reprinted, run, statements, unit_of

HERE = Path(__file__).parent


@pytest.mark.parametrize("compiler", COMPILERS)
def test_printed_ir_computes_the_same(compiler, tmp_path):
    source = (HERE / "semantics.c").read_text()
    text = preprocess(compiler, source, "-fsigned-char")
    printed, names = reprinted(text, compiler=compiler[:5])
    assert set(names) >= set(re.findall(r"check_\w+", source))
    assert run(compiler, printed, tmp_path, "-fsigned-char") == run(compiler, text, tmp_path, "-fsigned-char")


TYPES = """
struct a { char c; long long x; char d; }; struct b { char c; long double x; }; struct c { short s; void *p; long l; };
struct d { char c; double _Complex z; struct a in[2]; float f[]; }; enum e { E = -1 }; struct g { char c; enum e e; };
"""
QUESTIONS = [
    *(f"sizeof(struct {tag})" for tag in "abcdg"),
    *("sizeof 2147483648", "sizeof 0xffffffffL", "sizeof sizeof 1", "sizeof((int *)0 - (int *)0)", "-1L < 1u"),
    *("'\\200'", "(char)200", "sizeof(1.0L)", "sizeof(1L + 1u)", "-1LL < 1UL", "(enum e)-1 < 0"),
]
TARGETS = {
    "x86_64-linux-gnu": {},
    "i386-linux-gnu": {"long_bits": 32, "pointer_bits": 32, "long_double_bits": 96, "wide_alignment": 4},
    "aarch64-linux-gnu": {"char_signed": False},
}


@pytest.mark.skipif(not shutil.which(CLANG), reason="clang is not installed")
@pytest.mark.parametrize("triple", TARGETS)
def test_sizes_and_types_follow_the_target(triple):
    checks = TYPES
    for question in QUESTIONS:
        answer = lower(f"{TYPES} long long f(void) {{ return {question}; }}", **TARGETS[triple]).body[0].value
        assert isinstance(answer, Const)
        checks += f'_Static_assert((long long)({question}) == {answer.value}, "");\n'
    command = [CLANG, f"--target={triple}", "-w", "-fsyntax-only", "-xc", "-"]
    assert subprocess.run(command, input=checks, text=True, capture_output=True).stderr == ""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_real_files_lower(compiler):
    traps = HERE.parent / "traps"
    loops = 0
    for path in sorted(traps.glob("*.c"))[::3]:
        text = preprocess(compiler, path.read_text(), f"-I{traps}")
        unit = unit_of(text)
        for definition in skim(text).functions:
            if definition.promising:
                for loop in statements(unit.function(definition.name).body, Loop):
                    assert re.fullmatch(r"(for|while).*[;}]", text[loop.span.start : loop.span.end], re.DOTALL)
                    loops += 1
    assert loops > 5


@pytest.mark.parametrize("compiler", COMPILERS)
def test_library_macros_cost_only_their_statement(compiler):
    source = """#define _GNU_SOURCE
        #include <assert.h>
        #include <errno.h>
        #include <setjmp.h>
        #include <stdarg.h>
        #include <stdatomic.h>
        #include <tgmath.h>
        jmp_buf back;
        void jumps(void) { setjmp(back); }
        void f(int n, double *é$, atomic_int *hits, ...) {
            va_list list; va_start(list, hits); n += va_arg(list, int); va_end(list);
            assert(n > 0); errno = 0; ++*hits; é$[0] = sqrt(n);
            for (int i = 0; i < n; i++) é$[i] = 1;
        }"""
    unit = unit_of(preprocess(compiler, source))
    loop = unit.function("f").body[-1]
    assert isinstance(loop, Loop) and not statements([loop], Foreign) and loop.location.line == 13
    with pytest.raises(Declined, match="setjmp"):
        unit.function("jumps")
