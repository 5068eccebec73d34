"""The scan finds every function definition, and the pre-filter passes those with a possible nest."""

import subprocess
import sys

import pytest

from pace.cfront.skim import skim
from pace.cfront.traits import LIBRARY
from pace.ir.libm import REAL_FUNCTIONS


def test_finds_definitions_in_every_spelling():
    definitions = {
        "plain": "static int *plain(int a) { return \"}for\"[0] + '{' + 1'0; }",
        "wrapped": "T (wrapped) (T *x) { do { for (;;); } while (0); }",
        "returns": 'void (*returns(int a))(int) { while (a) format(R"x(})")x"); }',
        "rows": "int (*rows(void))[3] <% %>",
        "marked": '__attribute__((cold)) struct s { int x; } marked(\n# 3 "a(.c"\nvoid (*p)(int)) {}',
        "old": "int old(a, b) int a; char *b; { }",
        "last": "[[gnu::hot(1)]] __typeof__(g(1)) last(int (*a)[2]) {}",
    }
    noise = (
        "\nstruct __attribute__((packed)) { int x; } v = {1}; int *p = (int[]){1}, n = sizeof(int){1};\n#pragma x {\n"
    )
    text = noise.join(["", *definitions.values()])
    functions = skim(text).functions
    assert {found.name: text[found.start : found.end] for found in functions} == definitions
    assert [found.loops for found in functions] == [0, 2, 1, 0, 0, 0, 0]


def test_system_headers():
    text = '# 1 "s.h" 1 3 4\nvoid f() {}\n# 2 "a 3.c" 3 4\n_Bool\n# 2 "a 3.c"\n g() {}'
    assert [found.in_system_header for found in skim(text).functions] == [True, False]


HELPERS = """
static double square(double x) { if (x < 0) return 0; return x * x; }
static double dot(int n, double *a) { double s = 0; while (n--) s += *a++; return s; }
static double norm(int n, double *a) { return sqrt(dot(n, a)); }
static int noisy(int x) { return puts("x"); }
static int endless(int x) { return endless(x); }
"""
OUTER, INNER = "for (i = 0; i < n; i++)", "for (j = 0; j < n; j++)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{OUTER} {INNER} a[i] += 1;", True),
        (f"{OUTER} if (i) a[i] = 0; else {INNER} *a++ = sqrtf(square(j)) * __builtin_inf();", True),
        (f"while (n--) {{ double (*p)[n] = a; {INNER} do {{ p[0][j] = sizeof(int); }} while (0); }}", True),
        (f"{OUTER} a[i] = dot(n, a);", True),
        (f"{OUTER} s += norm(n, a);", True),
        (f"{OUTER} {{ puts(0); {OUTER} {INNER} a[j] = 0; }}", True),
        (f"do {{ {OUTER} {INNER} a[j] = 0; }} while (n);", True),
        (f"do n--; while (n); {OUTER} while (j--) a[j] = 0;", True),
        (f"{OUTER} a[i] = square(i); {INNER} a[j] = 0;", False),
        (f"{OUTER} {INNER} s += i * j;", False),
        (f"for (;;) {INNER} a[j] = 0;", False),
        (f"do {{ {INNER} a[j] = 0; }} while (0);", False),
        (f"{OUTER} {{ {INNER} a[j] = 0; puts(0); }}", False),
        *(
            (f"{OUTER} {INNER} if (a[j]) {bad};", False)
            for bad in ("break", "return", "goto out", "puts(0)", "noisy(1)", "endless(1)", 'asm("")')
        ),
    ],
)
def test_promising(body, expected):
    assert skim(f"{HELPERS} void f(int n, double *a) {{ {body} }}").functions[-1].promising == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{OUTER} a[i] = square(a[i]);", True),
        (f"{OUTER} {{ struct cell *p = cells + i; p->x = p->y * p->z; }}", True),
        ("for (i = 0; i < n; i = i + 2) a[i] = 2 * 3 * a[i];", True),
        ("while (i < n) { if (a[i]) a[i] = 1; i = 1 + (i); }", True),
        ("do { *a = *a > 0 ? *a : 0; a++; } while (--n);", True),
        ("do { *b++ = *a++; } while (--n);", False),
        (f"{OUTER} do {{ a[i] = 0; }} while (0);", False),
        (f"{OUTER} {{ const struct cell *p = cells + i; a[i] = p->x; }}", False),
        ("for (i = 0; i < 2 * 20; i++) a[i] = i * sizeof(int);", False),
        ("for (p = first; p != 0; p = p->next) if (p->x) p->y = p->x * 2;", False),
        (f"{OUTER} if (a[i]) noisy(i);", False),
    ],
)
def test_may_vectorize(body, expected):
    assert skim(f"{HELPERS} void f(int n, double *a) {{ {body} }}").functions[-1].may_vectorize == expected


def test_literals_and_comments_hide_nothing_and_show_nothing():
    text = (
        "/* void no(void) { */ char q = '\\'', r = '\"', *s = \"\\\\\"; // {\n"
        "long big = 0xf'ff'ff; void caf\xc3\xa0(int c) { switch (c) { case'}': L'{'; } } void last(void) {}"
    )
    assert [found.name for found in skim(text).functions] == ["caf\xc3\xa0", "last"]


def test_deep_nests_need_no_recursion():
    assert skim("void f() {" + OUTER * 3000 + "a[i] = 0; }").functions[0].promising


def test_knows_every_library_function():
    assert {name + suffix for name in REAL_FUNCTIONS for suffix in ("", "f")} <= LIBRARY


def test_imports_nothing_costly():
    code = "import sys, pace.cfront.skim; print({'pycparser', 'dataclasses', 'pace.ir'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_imports_neither_re_nor_typing():
    code = "import sys; old = set(sys.modules); import pace.cfront.skim; print(*set(sys.modules) - old)"
    added = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"re", "typing", "enum", "collections"}.isdisjoint(added.split())
