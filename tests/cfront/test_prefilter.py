"""Each rule of the pre-filter rejects one loop, and passes a similar one."""

import pytest

from pace.cfront.skim import skim

DECLARATIONS = """
typedef float sample; typedef sample level;
struct item { int key; level weight; struct item *next; union { int whole; char part; } as; struct { int whole; } in; };
struct stream { int *buffer, used; int (*put)(int); };
extern double table[(8)]; double scale(double);
static int twice(int x) { return x + x; }
"""
PARAMETERS = "int n, int m, int *a, int *b, level *x, struct item *items, struct item *p, struct stream *s"
EACH, INNER = "for (i = 0; i < n; i++)", "for (j = 0; j < n; j++)"


def text_of(body):
    return f"{DECLARATIONS} int f({PARAMETERS}) {{ int i, j, h; {body} }}"


def judged(body):
    return skim(text_of(body)).functions[-1]


@pytest.mark.parametrize(
    ("rejected", "passed"),
    [
        ("while (a[i] * 2 > m) i++;", "while (i < n && a[i] * 2 > m) i++;"),
        ("while (x[i] < m) x[i++] *= 2;", "while (&x[i] < x + n) x[i++] *= 2;"),
        ("for (i = 0; i == n; i++) x[i] *= 2;", "for (i = 0; i < (m == 1 ? n : m); i++) x[i] *= 2;"),
        ("while (*a > m) *b++ = *a++ * m;", "while (a < b) *a++ *= m;"),
        ("for (i = 1; i < n; i = i * 2 + 1) x[i] *= m;", "for (i = 1; i < n; i = i + 2 * m) x[i] *= m;"),
        ("for (; p != items; p = p->next) p->weight *= 2;", "for (; p != items; p = &p[1]) p->weight *= 2;"),
        (
            "while (j - i > 1) { h = (i + j) / 2; if (x[h] > 0) j = h; else i = h; }",
            "for (i = 0; i < n; i = h) { h = i + 2; if (x[i] > 0) x[i] = 0; }",
        ),
        (f"{EACH} x[i] *= s->put(i);", f"{EACH} x[i] *= twice(i);"),
        (f"{EACH} x[i] *= (*s->put)(i);", f"{EACH} x[i] *= (int)(*a);"),
        (f"{EACH} x[i] *= items[i].as.whole;", f"{EACH} x[i] *= items[i].in.whole;"),
        (
            f"{EACH} {{ x[i] *= scale(i); if (x[i] < 0) exit(1); }}",
            f'{EACH} {{ x[i] *= i; if (x[i] < 0) {{ puts("negative"); exit(1); }} }}',
        ),
        (f"{EACH} a[i] = b[i] + sizeof(int) * 8;", f"{EACH} a[i] = (b[i]) * 8;"),
        ("for (i = 0; i < 3; i++) x[i] /= m;", "for (i = 0; i < 16; i++) x[i] /= m;"),
    ],
)
def test_a_loop_that_cannot_gain_is_rejected(rejected, passed):
    assert not judged(rejected).may_vectorize
    assert judged(passed).may_vectorize


@pytest.mark.parametrize(
    ("rejected", "passed"),
    [
        ("for (i = 0; i < (32); i++) a[i] /= m;", "for (i = 0; i < (1024); i++) a[i] /= m;"),
        ("while (i < n) { h += *a++ * m << i; i += 8; }", "while (i < n) { h += *a++ * m << j; i += 8; }"),
        (f"{EACH} a[m ? i : n - i] = 0;", f"{EACH} a[i] = b[i] ? i : 0;"),
        (f"{EACH} if (items[i].key == m) return i;", f"{EACH} if (a[i] == m) {{ items[j].key = i; return i; }}"),
        ("for (; p < items; p++) if (p->key == m) break;", f"{EACH} if (s->buffer[i] == m) break;"),
        (f"{EACH} if (items[i].key == m) break;", f"{EACH} if (items[i].key == m) items[i].key = 0;"),
        (f"{EACH} if (items[i].key > m) break;", f"{EACH} if (items[i].weight > m) break;"),
        (f"{EACH} if ((items + i)->key == m) break;", f"{EACH} if ((*s).buffer[i] == s[j].used) break;"),
        ("while (n-- > 0) if (a[n] == m) break;", "while (n-- > 0) if (*a++ == m) break;"),
        (f"{EACH} switch (a[i]) {{ case 1: h = i; }}", f"{EACH} switch (a[i]) {{ case 1: b[i] = i; }}"),
        (f"{EACH} s->buffer[s->used++] = a[i] * m;", f"{EACH} s->buffer[j++] = a[i] * m;"),
        (f"{EACH} h = b[(h ^ a[i]) & 255];", f"{EACH} a[i] = b[(h ^ a[i]) & 255];"),
        (f"{EACH} h = (h) * 31 + a[i];", f"{EACH} h = h + 31 * a[i];"),
        (f"{EACH} {{ h >>= 8; a[i] = h * m; }}", f"{EACH} {{ h = b[i]; h >>= 8; a[i] = h * m; }}"),
        (f"{EACH} {{ h += a[i] * m; j += h; }}", f"{EACH} {{ h += a[i] * m; j += b[i]; }}"),
        (f"{EACH} if (a[i] && --m == 0) break;", f"{EACH} if (a[i] && *b++ == 0) break;"),
        ("for (i = 0; i < n && !h; i++) h = a[i] * m;", "for (i = 0; i < n && (h = a[i] * m); i++);"),
        ("while (i < n) do i++; while (a[i] > 0);", f"{EACH} {{ j = i; do j++; while (a[j] > 0); b[i] = j; }}"),
        (f"{EACH} if (a[i]) b[a[i]]++;", f"{EACH} if (a[i]) b[a[i] / m]++;"),
        (f"{EACH} b[a[i]] = i;", f"{EACH} b[i] = s->buffer[a[i]];"),
        (f"short t[15 + 1]; {EACH} if (t[i]) break;", f"short t[150 + 1]; {EACH} if (t[i]) break;"),
        (f"short t[8]; {EACH} t[i] /= m;", f"short t[8]; {EACH} a[i] /= t[a[i] & 7];"),
        ("while (n--) a[m] *= j;", "while (n--) a[n] *= j;"),
    ],
)
def test_bookkeeping_on_integers_passes_only_on_request(rejected, passed):
    assert not judged(rejected).may_vectorize
    assert judged(rejected).on_request().may_vectorize
    assert judged(passed).may_vectorize


@pytest.mark.parametrize(
    "value", ["x[i]", "items[i].weight", "table[i]", "1.", ".5", "1e3", "(sample)m", "sqrt(m)", "local"]
)
def test_a_real_is_noticed_in_any_spelling(value):
    loop = "level other = 1, local = 2; for (i = 0; i < 16; i++) a[i] /= {};"
    assert judged(loop.format(value)).may_vectorize
    assert not judged(loop.format("m")).may_vectorize


@pytest.mark.parametrize(
    ("rejected", "passed"),
    [
        (
            f"{EACH} for (p = items; p; p = p->next) p->key = i;",
            f"{EACH} for (p = items; p < items + n; p++) p->key = i;",
        ),
        (f"{EACH} while (a[j]) a[j++] = i;", f"{EACH} for (j = n; j-- > m;) a[j] = i;"),
        (f"{EACH} {INNER} h ^= a[b[j] >> 8];", f"{EACH} {INNER} h += a[j >> 1];"),
        *(
            ("for (i = 0; i < 8; i++) for (j = 0; j < 8; j++) x[j] += i;", passed)
            for passed in (
                "for (i = 0; i < 64; i++) for (j = 0; j < 64; j++) x[j] += i;",
                f"for (i = 0; i < 2; i++) {INNER} x[j] += i;",
                "for (i = 0; i < 8; i++) for (j = 0; j < 8; j++) memcpy(&x[j * n], a, n);",
            )
        ),
    ],
)
def test_a_nest_that_cannot_gain_is_rejected(rejected, passed):
    assert not judged(rejected).promising
    assert judged(passed).promising


def test_each_loop_of_a_function_is_judged():
    loops = {
        "for (i = 0; i < n; i++) x[i] /= m;": True,
        "for (; p; p = p->next) p->weight *= 2;": False,
        "do { x[i] += m; } while (++i < n);": True,
        "for (j = 0; j < 2; j++) x[j] /= m;": False,
        "while (m--) { /* for */ x[m] = 0; }": True,
    }
    text = text_of(" ".join(loops))
    assert {loop: skim(text).functions[-1].admits(text.index(loop)) for loop in loops} == loops


@pytest.mark.parametrize(
    ("rest", "is_used"),
    [
        ("", False),
        ("static void f(int, double *);", False),
        ("static void g(void) { f(0, 0); }", False),
        ('void g(void) { puts("f"); }', False),
        ("static void g(void) { f(0, 0); } void h(void) { g(); }", True),
        ("void g(double a[static 4]) { f(4, a); }", True),
        ("[[gnu::cold]] static void g(double a[static 4]) { f(4, a); }", False),
        ("__attribute__((constructor)) static void load_external(void) { f(0, 0); }", True),
        ("void (*table[])(int, double *) = {f};", True),
        ("static void f(int, double *) __attribute__((__used__));", True),
        ("__attribute__((constructor)) static void g(void) { f(0, 0); }", True),
        ('extern void g(int, double *) __attribute__((alias("f")));', True),
        ("\n#pragma weak g = f\n", True),
    ],
)
def test_a_static_function_passes_only_if_something_leads_to_it(rest, is_used):
    found = skim(f"static void f(int n, double *a) {{ {EACH} {INNER} a[j] *= i; }} {rest}").functions[0]
    assert (found.promising, found.may_vectorize, found.is_unused) == (is_used, is_used, not is_used)
    assert found.on_request().promising


def test_a_static_array_parameter_does_not_make_its_function_static():
    assert skim(f"void f(int n, double a[static 4]) {{ {EACH} {INNER} a[j] *= i; }}").functions[0].promising
