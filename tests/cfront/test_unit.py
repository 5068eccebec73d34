"""A function is lowered to the expected IR, and what is not modelled costs as little of it as possible."""

import random
import re
from pathlib import Path

import pytest

from pace.cfront.skim import skim
from pace.ir.expr import AddressOf, Call, Const, Load, Var
from pace.ir.source import Declare, Declined, Foreign, Invoke, Jump, Location, Loop, Store
from pace.ir.types import DOUBLE, INDEX, INT, Opaque
from tests.cfront.lowered import lower, statements, unit_of


def kinds(block):
    return [type(statement) for statement in block]


def names(symbols):
    return {symbol.name for symbol in symbols}


@pytest.mark.parametrize(
    ("declarations", "use"),
    [
        ("volatile int g;", "g"),
        ("typedef volatile int V; V *g;", "*g"),
        ("int *volatile g;", "*g"),
        ("_Atomic int g;", "g"),
        ("_Atomic(int) g[2];", "g[0]"),
        ("struct { volatile int m; } g;", "g.m"),
        ("volatile struct { int m; } *g;", "g->m"),
        ("volatile int v; __typeof__(v) g;", "g"),
        ("volatile int v[2]; __typeof__(v[0]) *g;", "*g"),
        ("volatile int v; __typeof__(&v) g;", "*g"),
        ("typedef int V __attribute__((vector_size(16))); V g;", "g[0]"),
        ("typedef int __attribute__((__mode__(__DI__))) W; W g;", "g"),
        ("typedef int A __attribute__((may_alias)); A *g;", "*g"),
        ("int *__attribute__((address_space(1))) g;", "*g"),
        ("int __seg_gs *g;", "*g"),
        ("extern int g; int g [[gnu::weak]];", "g"),
        ('register long g asm("r12");', "g"),
        ("_Thread_local int g;", "g"),
        ("struct { int m : 3; } g;", "g.m"),
        ("struct { int : 3; char m; } g;", "g.m"),
        ("union { int m; } g;", "g.m"),
        ("struct { union { int m; }; } g;", "g.m"),
        ("__int128 g;", "g"),
        ("_Float16 g;", "g"),
        ("struct __attribute__((packed)) s { char c; int m; }; struct s g;", "g.m"),
        ("struct s { char c; int m; } __attribute__((packed)); struct s g;", "g.m"),
        ("struct o { struct s { char c; int m; } __attribute__((packed)) in; }; struct s g;", "g.m"),
        ("struct { char c; _Alignas(16) int m; } g;", "g.m"),
        ("struct { int m; } __attribute__((aligned(16))) g[2];", "g[1].m"),
        ("typedef int U __attribute__((aligned(1))); U *g;", "*g"),
        ("struct { char c[(int)2.5]; int m; } g;", "g.m"),
        ("struct { char c[2][(int)2.5]; int m; } g;", "g.m"),
        ("int g[2][(int)2.5];", "g[1][1]"),
        ("struct { char c; int m;\n#pragma pack(1)\n} g;", "g.m"),
        ("#pragma scalar_storage_order big-endian\nstruct { int m; } g;", "g.m"),
        ("enum __attribute__((packed)) e { A }; enum e g;", "g"),
        ("enum e { A = 1L << 40 } g;", "g"),
        ("struct s; struct s *g;", "g + 1 == g"),
        ("int g;", "_Generic(g, int: 1)"),
        ("int g;", "g ?: 1"),
        ("int g;", "(int){g}"),
        ("int (*g)(void);", "g()"),
        ("int g;", "L'a'"),
    ],
)
def test_an_unmodelled_type_or_form_costs_one_statement(declarations, use):
    body = lower(f"{declarations}\nvoid f(int x, int y) {{ y = 1; x = {use}; y = 2; }}").body
    assert kinds(body) == [Store, Foreign, Store]
    assert names(body[1].mentions) == {"x"}


def test_members_before_an_unmodelled_one_are_known():
    body = lower("struct s { char c; int m; int b : 1; int z; }; void f(struct s *p) { p->m = 1; p->z = 2; }").body
    assert body[0].target.address.offset == 4 and isinstance(body[1], Foreign)


def test_an_opaque_parameter_spoils_no_other():
    function = lower("void f(int n __attribute__((unused)), int __attribute__((mode(QI))) q, int a[volatile]) {}")
    assert [isinstance(symbol.type, Opaque) for symbol in function.parameters] == [False, True, True]


@pytest.mark.parametrize("hider", ["unsigned _Float128 n;", "volatile int n;", "(void)_Generic(0, enum { n }: 0);"])
def test_what_is_not_understood_still_hides(hider):
    assert isinstance(lower(f"void f(int n, int x) {{ {{ {hider} x = n; }} }}").body[-1], Foreign)


@pytest.mark.parametrize(
    "taker",
    ["g(&n);", "g((T)&(n));", "g((void *)&n);", 'asm("" : "=m"(n));', "g(&_Generic(0, int: n));", "h(x ?: &n);"],
)
def test_a_variable_whose_address_is_taken_is_memory(taker):
    function = lower(f"typedef int *T; void g(int *); void f(int n, int x) {{ n = 1; {taker} }}")
    declare, copy, store = function.body[:3]
    assert copy.value == Var(function.parameters[0]) and store.target.address.symbol is declare.symbol
    assert function.spellings[declare.symbol] == "n" and function.parameters[0] not in function.spellings


def test_other_ampersands_leave_variables_alone():
    body = lower("void g(); void f(int *p, int n) { { int i; g(&i); } int i = (n + 1) & n; g(&p[i]); p = 0; }").body
    assert all(isinstance(store.target, Var) for store in statements(body, Store))


def test_plain_statements_need_no_temporaries():
    body = lower("void f(int i, double *a) { i++; --i; a[i] += 1; i = i < 2 && a ? 1 : 2; }").body
    assert kinds(body) == [Store] * 4


def test_globals_are_shared_and_statics_are_not_declared():
    unit = unit_of("extern int g[]; void f(void) { static int s; s = g[0]; } int g[4]; void h(void) { g[1] = 0; }")
    (store,), (other,) = unit.function("f").body, unit.function("h").body
    assert isinstance(store.target.address, AddressOf)
    assert store.value.address.pointer == other.target.address.pointer
    assert unit.function("missing") is None and unit.function("f") is unit.function("f")


def test_extents_are_spelled_by_their_variable():
    function = lower("void f(int n, double a[n][n][n + 1]) {}")
    extents = [store.target.symbol for store in statements(function.body, Store)]
    assert [symbol.type for symbol in extents] == [INDEX, INDEX]
    assert [function.spellings[symbol] for symbol in extents] == [
        "(sizeof **a / sizeof ***a)",
        "(sizeof **a ? sizeof *a / sizeof **a : 0)",
    ]


def test_a_loop_knows_which_names_are_hidden():
    hiding = "{ enum { n }; typedef int a; for (;;); } { _Thread_local static int m; for (;;); }"
    function = lower(f"int g; void f(int n, int m, double a[][m]) {{ for (;;) m = g; {hiding} }}")
    extent = "(sizeof *a / sizeof **a)"
    spelled = [{function.spellings[symbol] for symbol in visible} for visible in function.visible.values()]
    assert spelled == [{"n", "m", "a", extent}, {"m"}, {"n", "a", extent}]
    assert [symbol.name for symbol in function.objects] == ["g"]


def test_library_calls():
    text = "double sqrt(double); void f(int n, double x) { x = sqrt(n); }"
    assert isinstance(lower(text).body[0].value, Call)
    assert statements(lower(text, builtins=False).body, Invoke)
    assert statements(lower(text + "double sqrt(double x) { return x; }").body, Invoke)
    assert isinstance(lower("void f(double x) { __builtin_sqrt(x); }").body[-1].value, Call)
    assert lower("double f(void) { return (double)0.1L; }").body[0].value == Const("0.1", DOUBLE)


def test_only_certain_constants_are_folded():
    def value(declaration, **target):
        return lower(f"{declaration} int f(void) {{ return n; }}", **target).body[-1].value

    assert value("static const int n = 2 * 3;") == Const(6, INT)
    assert isinstance(value("extern const int n;"), Load)
    assert isinstance(value("const int n = 6;", interposes=True), Load)
    assert isinstance(value("int n = 6;"), Load)


def test_jumps_stay_visible():
    text = """void f(int n, int *a) { for (;;) {
        switch (n) { case 1: a[0] = 1; break; case 2 ... 4: while (n) break; }
        switch (n) { case 1: if (*a) break; continue; }
        n = ({ if (n) return; 1; });
        again: goto again; } }"""
    body = lower(text).body[0].body
    assert [code.jumps for code in body] == [False, True, True, True, True]
    assert [kinds(block) for block in body[0].blocks] == [[Store], [Loop]]


def test_a_break_in_a_do_loop_belongs_to_it():
    (outer,) = lower("void f(int n) { for (;;) do { if (n) break; } while (0); }").body
    (inner,) = outer.body
    assert inner.keyword == "do" and [jump.keyword for jump in statements(inner.body, Jump)] == ["break"]


def test_spans_and_neighbours():
    first, second = "for (;;) if (n) n--; else { n++; }", "#pragma GCC unroll 2\n#pragma omp simd\nwhile (n) n--;"
    text = f"void f(int n) {{\n#pragma scop\n{first}\n{second} if (n) for (;;); for (;;); {{ for (;;); }} }}"
    loops = statements(lower(text).body, Loop)
    assert [text[loop.span.start : loop.span.end] for loop in loops[:2]] == [first, second]
    assert [loop.follows_loop for loop in loops] == [False, True, False, False, False]
    assert loops[1].openmp is None


def directed(pragmas, **target):
    loop = "for (i = 0; i < n; i++) s += a[i];"
    return lower(f"void f(int n, int i, int c, double s, double *a) {{\n{pragmas}\n{loop} }}", **target).body[0]


def test_openmp_loops():
    pragma = "#pragma omp parallel for simd private(i) reduction(+: s), collapse(1 + 1) num_threads(n) if(parallel: n)"
    loop = directed(f"{pragma} schedule(dynamic, c) default(shared)", openmp=True)
    found = loop.openmp
    assert (found.construct, found.collapse, found.unknown) == ("parallel for simd", 2, None)
    assert (names(found.private), names(found.reductions)) == ({"i"}, {"s"})
    assert found.threads == found.condition == loop.condition.right
    assert loop.start[1].value.symbol.name == "c"
    assert directed(pragma, openmp_simd=True).openmp.construct == "simd"
    assert directed("#pragma omp parallel for", openmp_simd=True).openmp is None
    for clause in ("linear(c)", "reduction(+: a[:2])", "ordered", "default(firstprivate)"):
        assert directed(f"#pragma omp for {clause}", openmp=True).openmp.unknown == clause.partition("(")[0]
    assert directed("#pragma omp taskloop", openmp=True).openmp.unknown == "taskloop"


def test_openmp_regions():
    region = directed("#pragma omp parallel private(i)\n#pragma omp for", openmp=True)
    assert names(region.mentions) == {"n", "s", "a"} and region.blocks[0][0].openmp.construct == "for"
    for pragma in ("omp target teams distribute parallel for", "omp ordered", "acc kernels", "omp tile sizes(2)"):
        opaque = directed(f"#pragma {pragma}", openmp=True)
        assert not opaque.blocks and names(opaque.mentions) == {"n", "i", "s", "a"}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('__attribute__((target("avx2"))) void f(void) {}', "attribute target"),
        ('void f(void) __attribute__((optimize("O0"))); void f(void) {}', "attribute optimize"),
        ("void f(void) {} [[gnu::no_sanitize_address]] void f(void);", "no_sanitize"),
        ("inline void f(void) {}", "inline"),
        ("extern inline __attribute__((gnu_inline)) void f(void) {}", "inline"),
        ("void f(void) { int g(int x) { return x; } }", "nested function"),
        ("void f(a, b) char *b; {}", "old-style"),
        ("#pragma GCC optimize(3)\nvoid f(void) {}", "GCC optimize"),
        ('#pragma GCC target("avx")\nvoid f(void);\n#pragma GCC reset_options\nvoid f(void) {}', "GCC target"),
        ("#pragma clang attribute push(x)\nvoid f(void) {}", "clang attribute"),
        ("#pragma STDC FENV_ACCESS ON\nvoid f(void) {}", "FENV_ACCESS"),
        ("void f(void) {\n#pragma clang fp contract(off)\n}", "clang fp"),
        ("void f(void) { if }", "could not be parsed"),
        ("void f(int x) { x = " + "(" * 5000 + "1" + ")" * 5000 + "; }", "nested more than"),
        ("void f(int x) { x = " + "x + " * 5000 + "1; }", "in a row"),
        ("void f(int x) { x = " + "x + " * 300 + "1; }", "operators deep"),
        ("void f(int x) { x = " + "!" * 1900 + "x; }", "operators deep"),
        ("void f(int x) { " + "if (x); else " * 5000 + "; }", "nested more than"),
        ("void f(int x) { " + "x++;" * 70_000 + " }", "tokens"),
    ],
    ids=lambda value: value[:40],
)
def test_a_declined_function_costs_only_itself(text, reason):
    unit = unit_of(f"void before(void) {{}}\n{text}")
    for _ in range(2):
        with pytest.raises(Declined, match=reason) as caught:
            unit.function("f")
        assert caught.value.location.line >= 2
    assert unit.function("before").body == ()


@pytest.mark.parametrize(
    ("text", "target", "final"),
    [
        ("static inline __attribute__((always_inline)) void f(void) {}", {"interposes": True}, True),
        ("void f(void) {}", {"interposes": True}, False),
        ("__attribute__((weak)) void f(void) {}", {}, False),
        ("void f(void) {}\n#pragma weak f\n", {}, False),
        ("inline void f(void) {} extern void f(void);", {}, True),
        ("f() { int restrict; }", {"standard": 1989}, True),
        ('#pragma GCC push_options\n#pragma GCC target("avx")\n#pragma GCC pop_options\nvoid f(void) {}', {}, True),
    ],
)
def test_final(text, target, final):
    assert lower(text, **target).final == final


@pytest.mark.parametrize(
    ("head", "calls", "expected"),
    [("", "", False), ("", "f\n();", True), ("static", "f(); of();", False), ("static", "f(); (f());", True)],
)
def test_may_be_inlined(head, calls, expected):
    assert lower(f"{head} void f(void) {{}} void g(void) {{ {calls} }}").may_be_inlined == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ('char *s = "an n";', True),
        ("int *p = &n;", False),
        ('extern int m __attribute__((alias("" "n")));', False),
        ("int k = _Generic(0, int: 1);", False),
    ],
)
def test_is_unaliased(other, expected):
    (found,) = lower(f"static int n; {other} int f(void) {{ return n; }}").objects.values()
    assert found.is_unaliased == expected


def test_other_spellings():
    text = "void f(int *__restrict a) <% [[maybe_unused]] bool b = true; a<:1'0:> = __extension__ b; %>"
    body = lower(text, standard=2023, compiler_major=14).body
    assert kinds(body) == [Declare, Store, Store] and body[2].target.address.index == Const(10, INT)


def test_locations_and_prefix():
    text = '# 7 "a \\"b\\"\\\\\\303\\251.c" 1\n\n  int pace_x, my_pace1_y;'
    unit = unit_of(text)
    assert unit.locate(text.index("int")) == Location('a "b"\\é.c', 8, 3)
    assert unit.prefix == "pace2_" and unit_of("int x;").prefix == "pace_"


def test_damaged_text_is_lowered_or_declined():
    source = re.sub(r"#.*|/\*.*", "", (Path(__file__).parent / "semantics.c").read_text())
    words = re.findall(r"\w+|\S", source)
    chooser = random.Random(1)
    results = set()
    for _ in range(12):
        text = re.sub(r"\w+|\S", lambda word: chooser.choice(words) if chooser.random() < 0.004 else word[0], source)
        unit = unit_of(text)
        for definition in skim(text).functions:
            try:
                results.add(unit.function(definition.name).name == definition.name)
            except Declined:
                results.add("declined")
    assert results == {True, "declined"}
