"""These tests check that an array is padded only if no code can observe its layout."""

import pytest

from pace.compiler.parsed import ParsedFile
from tests.aap.facts.support import dropped, job_with

ARRAY = "static double a[64][64];\n"
SWEEP = "for (int j = 0; j < 64; j++) for (int i = 0; i < 64; i++)"
PRELUDE = "void *memset(void *, int, unsigned long); void use(void *); int get(void);\n"


def padding(text, fact="pad a: 8", **sources):
    return job_with(PRELUDE + text, "", file_facts=fact, **sources)


def test_every_declaration_and_parameter_grows():
    text = f"""static double a[64][1 << 6] = {{0}}, b[32][64], c[64][64];
        static void f(double (*)[64], double [][64]);
        static void f(double (*p)[64], double q[64][64]) {{ {SWEEP} p[i][j] = q[0][j] + c[i][j]; }}
        void g(void) {{ memset(a, 0, sizeof(a)); f(a, c); f(b, c); }}"""
    parsed = ParsedFile(padding(text))
    assert not parsed.warnings()
    assert "a[64][(1 << 6) + 8] = {0}, b[32][(64) + 8], c[64][64];" in parsed.text
    assert "f(double (*)[(64) + 8], double [][64]);" in parsed.text
    assert "f(double (*p)[(64) + 8], double q[64][64])" in parsed.text


@pytest.mark.parametrize(
    "use",
    [
        "unsigned long f(void) { return sizeof a; }",
        "unsigned long f(void) { return sizeof a[0]; }",
        "void f(void) { use(a); }",
        "void f(void) { use(a[1]); }",
        "void f(void) { use(&a[0][0]); }",
        "void f(void) { memset(a, 0, 512); }",
        "void f(void) { use(memset(a, 0, sizeof a)); }",
        "double f(void) { return ((double *)a)[70]; }",
        "double f(void) { return (&a[0][0])[70]; }",
        "double f(void) { return a[0][64]; }",
        "double f(int j) { return a[0][j]; }",
        "void f(void) { for (int k = 0; k < 64 * 64; k++) a[0][k] = 0; }",
        f"void f(void) {{ {SWEEP} a[i][j - 1] = 0; }}",
        "long f(void) { return &a[1][0] - &a[0][0]; }",
        "double *p = &a[0][0];",
        "double f(void) { static double *p = &a[0][0]; return p[70]; }",
        "__typeof__(a) b;",
        "int f(void) { switch ((int)a[0][get()]) { case 1: return 1; } return 0; }",
        'void f(void) { __asm__("lea a(%rip), %rax"); }',
        'extern double b[64][64] __attribute__((alias("a")));',
        "void outside(double p[][64]); void f(void) { outside(a); }",
        "void g(double p[][64]) { p[0][0] = 1; } void f(void) { g(a); }",
        "static void g(double p[][64]) { p[0][0] = 1; } void f(double q[][64]) { g(a); g(q); }",
        "static void g(double p[][64]) { p[0][0] = 1; } void f(void) { double a[2][64]; g(a); } void h(void) { g(a); }",
        "static void g(double p[][64]) { p[0][0] = 1; } void f(void) { g(a); use(g); }",
        "static void g(double p[][64]) { p++; p[0][0] = 1; } void f(void) { g(a); }",
        "static void g(double p[][64]) { p[0][0] = sizeof *p; } void f(void) { g(a); }",
        "static void g(double p[][32]) { p[1][0] = 1; } void f(void) { g((void *)a); }",
        "static void g(int n, double p[][n]) { p[1][0] = 1; } void f(void) { g(64, a); }",
        "typedef double row[64]; static void g(row p[64]) { p[1][0] = 1; } void f(void) { g(a); }",
        "static double b[2][64] = {1, 2}; static void g(double p[][64]) { p[1][0] = 1; } void f(void) { g(a); g(b); }",
    ],
)
def test_a_layout_that_could_be_observed_stays(use):
    parsed = ParsedFile(padding(ARRAY + use))
    assert "dropped 'pad a: 8'" in "".join(parsed.warnings()) and "+ 8" not in parsed.text


def test_a_global_array_needs_every_file_that_uses_it():
    own, user = "double a[64][64];", f"extern double a[64][64]; void g(void) {{ {SWEEP} a[i][j] = 1; }}"
    assert "other files could use it" in dropped(padding(own))
    fact = 'pad a: 8 across "test.c" "user.c"'
    parsed = ParsedFile(padding(own, fact, user=user))
    assert "double a__pace_padded_72[64][(64) + 8];" in parsed.with_facts.finished(parsed.text)
    assert "in another way" in dropped(padding(own, fact, user="extern double a[]; double g(void) { return a[70]; }"))
    assert "in another way" in dropped(padding(own, fact, user="double g(void) { extern double a[]; return a[70]; }"))
    assert "in another way" in dropped(padding(own, fact, user='extern double b[] __asm__("a");'))
    assert "do not agree" in dropped(padding(own, fact, user=user.replace("[64][64]", "[64][128]")))
    assert "no source user.c" in dropped(padding(own, fact))


def test_a_global_function_that_is_called_without_a_declaration_keeps_its_rows():
    own = "double a[64][64]; void g(double p[][64]) { p[1][0] = 1; } void f(void) { g(a); }"
    user = "void h(void) { void g(double p[][64]); double b[2][64]; g(b); }"
    assert "in another way" in dropped(padding(own, 'pad a: 8 across "test.c" "user.c"', user=user))
