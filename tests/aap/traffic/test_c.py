"""These tests check which values the interpreter follows through C, and that it labels those that it cannot."""

import pytest

from pace.aap.traffic.predict import Predictor
from pace.support.errors import UsageError
from tests.aap.traffic.support import (
    assert_consistent,
    assert_exact,
    cases,
    database,
    needs_mpi,
    predictor,
    ring,
    write,
)

pytestmark = needs_mpi

#: Each case has the code at file scope, the code in main, and the bytes that it sends to the right.
EXACT = {
    "globals": ("int table[3] = {2, 3}; int *p = &table[1], zero;", "shift(*p + table[2] + zero);", 3),
    "static local": ("int next(void) { static int n = 4; return n++; }", "next(); shift(next());", 5),
    "struct copy": (
        "struct s { double x; int n[2]; }; struct s make(int n) { struct s v = {1, {n, n}}; return v; }",
        "struct s a = make(7), b; memcpy(&b, &a, sizeof b); shift(b.n[1]);",
        7,
    ),
    "large struct": (
        "struct big { char name[999]; int n, m; } none; struct big more(struct big v) { v.n++; return v; }",
        "struct big a = more(none), b = more(a); shift(a.n + b.n + b.m);",
        3,
    ),
    "member for the library": (
        "",
        "struct { int n; char name[300]; } c; int n; c.n = 8; MPI_Get_processor_name(c.name, &n); shift(c.n);",
        8,
    ),
    "arithmetic": ("", "shift(-7 / 2 + -7 % 2 + (unsigned char)300 + (int)(0.1f * 30) + (1u - 2 > 0));", 44),
    "switch": (
        "",
        """for (int i = 0; i < 5; i++)
            switch (i) { case 0: shift(1); case 1: if (i) break; shift(10); break; case 2: continue;
                         default: shift(100); }""",
        211,
    ),
    "goto": ("", "int n = 0; again: shift(2); if (++n < 3) goto again; if (n) goto done; shift(50); done:;", 6),
    "function pointer": (
        "struct ops { void (*send)(int); int (*size)(void); }; int six(void) { return 6; }",
        "struct ops ops = {shift, &six}; ops.send((*ops.size)());",
        6,
    ),
    "recursion": ("int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }", "shift(fib(12));", 144),
    "long table": (
        "",
        "int *t = calloc(900, 4); for (int i = 1; i < 900; i++) t[i] = t[i - 1] + 2; shift(t[899]);",
        1798,
    ),
    "counter after a summary": ("double a[9000];", "int i; for (i = 3; i < 9000; i += 7) a[i] = i; shift(i);", 9005),
    "error paths": (
        "#include <assert.h>\nvoid die(void) { MPI_Abort(WORLD, 1); }",
        "if (in[0] + getpid() == 3) die(); assert(getpid()); shift(4);",
        4,
    ),
    "rows of data": (
        "struct grid { int n; int **rows; double edge[500]; };",
        """struct grid g = {0}, *p = &g; p->n = 500; p->rows = malloc(500 * sizeof(int *));
        for (int i = 0; i < p->n; i++) p->rows[i] = malloc(2000);
        for (int i = 0; i < p->n; i++) for (int j = 0; j < p->n; j++) p->edge[i] = p->rows[i][j] = rand();
        shift(p->n);""",
        500,
    ),
    "volatile": ("", "volatile int v = 2; v++; shift(v);", 3),
    "initializers": (
        "struct named { char name[8]; int v[3]; struct { int x, y; } p; const char *s; };",
        """struct named a[3] = {{"ab", {1, 2}}, {.p.y = 7, .v[1] = 5, .s = "q"}, "c", 1, 2, 3, 4, 5, "hello"};
        shift(strlen(a[0].name) + a[0].v[1] + a[0].v[2] + a[1].p.x + a[1].p.y + a[1].v[1] + strlen(a[2].s));""",
        21,
    ),
    "large initializer": ("", "int a[1000] = {[5] = 2, 9}; shift(a[6] + a[999] + (int[]){1, 2}[1]);", 11),
    "size of a text": ("", 'char text[] = "hello"; shift(sizeof text + strlen(text));', 11),
    "formats": (
        "",
        'char b[9]; shift(snprintf(b, 9, "%d%% %-4s%zu %.2f", -1, "a", sizeof b, 0.5)); shift(strlen(b));',
        22,
    ),
    "searches": ("", """shift(atoi(strchr("n=40", '=') + 1) + !strstr("ab", "c"));""", 41),
    "integer functions": (
        "#include <math.h>",
        "shift(lround(2.5) + div(7, 2).rem + __builtin_popcount(7) + __builtin_clzl(1));",
        70,
    ),
    "branch on data": ("", "int n = 3, m = 0; if (getpid() % 2) m++; else n = 3; shift(n);", 3),
}
#: In each of these, the traffic to the right depends on something unknown. That to the left is one byte.
ESTIMATED = {
    "size": "shift(getpid() % 9);",
    "branch": "if (getpid() % 2) shift(1);",
    "other branch": "int n = 1; if (getpid() % 2) MPI_Barrier(WORLD); else n = 2; shift(n);",
    "unlikely branch": "if (rand() < 0) shift(1);",
    "trip count": "for (int i = 0; i < getpid(); i++) shift(1);",
    "break": "for (int i = 0; i < 50; i++) { shift(1); if (getpid() % 7 == i) break; }",
    "after a break": "int i; for (i = 0; i < 5000; i++) if (in[i] == getpid()) break; shift(i);",
    "continue": "for (int i = 0; i < 3; i++) { if (getpid() % 2) continue; shift(1); }",
    "late iteration": "int n = 0; while (getpid() % 2) if (++n == 5000) shift(1);",
    "goto": "if (getpid() % 2) goto done; shift(1); done:;",
    "unknown subscript": "int a[4] = {1, 1, 1, 1}; a[getpid() % 4] = 2; shift(a[1]);",
    "unknown pointer": "int a = 1, b = 1, *p = getpid() % 2 ? &a : &b; *p = 2; shift(a);",
    "pointer in a table": "int a = 1, b = 1, *t[2] = {&a, &b}; *t[getpid() % 2] = 2; shift(b);",
    "pointer as a number": "int a = 1; long p = (long)&a; *(int *)p = 2; shift(a);",
    "address from MPI": "int a = 1; MPI_Aint p; MPI_Get_address(&a, &p); *(int *)p = 2; shift(a);",
    "union": "int a = 1; union { int *p; } u; u.p = &a; *u.p = 2; shift(a);",
    "bytes of an int": "int a = 1; ((char *)&a)[1] = 1; shift(a);",
    "input": 'int a = 1; if (scanf("%d", &a) != 1) abort(); shift(a);',
    "chain in a summary": "int a[3] = {1, 1, 1}; while (getpid() % 2) { a[0] = a[1]; a[1] = a[2]++; } shift(a[0]);",
    "received": "int n = 1, m = getpid(); MPI_Allreduce(&m, &n, 1, MPI_INT, MPI_MIN, WORLD); shift(n % 9);",
    "polling": "int f = 0; MPI_Request r; MPI_Ibarrier(WORLD, &r); while (!f) { shift(1); MPI_Test(&r, &f, 0); }",
}


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    before = "\n".join(before for before, _, _ in EXACT.values())
    return cases(tmp_path_factory.mktemp("exact"), {name: body for name, (_, body, _) in EXACT.items()}, before)


@pytest.fixture(scope="module")
def estimated(tmp_path_factory):
    return cases(tmp_path_factory.mktemp("estimated"), {name: f"{body} back(1);" for name, body in ESTIMATED.items()})


@pytest.mark.parametrize("case", EXACT)
def test_known_values_are_followed(exact, case):
    assert_exact(exact(case), ring(3, EXACT[case][2]))


@pytest.mark.parametrize("case", ESTIMATED)
def test_only_what_depends_on_unknown_values_is_an_estimate(estimated, case):
    prediction = estimated(case)
    assert prediction.estimated.toarray().tolist() == ring(3, 1)
    assert prediction.workload.bytes[1, 0] == 1
    assert prediction.reasons[0].startswith("app.c:")
    assert_consistent(prediction)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("void solve(void); solve();", "solve is neither in the database"),
        ("MPI_Win w; MPI_Win_create(in, 8, 1, MPI_INFO_NULL, WORLD, &w);", "MPI_Win_create is not modelled"),
        ("_Atomic int n = 1; MPI_Send(out, n, MPI_BYTE, right, 5, WORLD);", "which is not modelled"),
        ("MPI_Recv(in, 1, MPI_BYTE, left, 7, WORLD, MPI_STATUS_IGNORE);", "wait here for ever"),
    ],
)
def test_unmodelled_code_makes_everything_an_estimate(tmp_path, body, reason):
    prediction = predictor(tmp_path, f"{body} shift(1);").predict(2)
    assert prediction.estimated.toarray().all()
    assert reason in prediction.reasons[0]


def test_an_early_exit_leaves_the_earlier_traffic_exact(tmp_path):
    before = "void stop(void) { if (getpid() % 2) { MPI_Finalize(); exit(0); } }"
    assert predictor(tmp_path, "back(1); stop(); shift(1);", before).predict(3).estimated.toarray().tolist() == ring(
        3, 1
    )


def test_one_rank_reads_the_options_and_broadcasts_them(tmp_path):
    body = r"""struct { int n, m; double scale; } p = {1, 1, 1};
    for (int c; rank == 0 && (c = getopt(argc, argv, "vn:s:")) != -1;)
        switch (c) { case 'n': sscanf(optarg, "%dx%d", &p.n, &p.m); break; case 's': p.scale = atof(optarg); }
    if (rank == 0 && optind < argc && !strcmp(argv[optind], "fail")) exit(1);
    MPI_Bcast(&p, sizeof p, MPI_BYTE, 0, WORLD);
    if (getpid() < 0) return 2;
    shift(p.n * p.m * p.scale);"""
    program = predictor(tmp_path, body)
    assert_exact(program.predict(3), ring(3, 1))
    assert_exact(program.predict(3, ["-vn", "4x5", "-s2.5", "go"]), ring(3, 50))
    with pytest.raises(UsageError, match="rank 0 of 3 would fail here"):
        program.predict(3, ["fail"])


def test_the_model_gives_unknown_trip_counts(tmp_path):
    class Model:
        def predict(self, features):
            return 1.08

    prediction = predictor(tmp_path, "while (getpid() % 2) shift(1);", model=Model()).predict(2)
    assert prediction.workload.messages.toarray().tolist() == ring(2, 12)
    assert prediction.reasons == ["app.c:19: the trip count is unknown; the model gives 12"]
    assert prediction.estimated_work == [True, True]


def test_files_are_linked_and_defines_override_the_commands(tmp_path):
    (other := tmp_path / "other.c").write_text("int chunk = CHUNK; static int rank = 2; int f(void) { return rank; }")
    first = write(tmp_path, "shift(chunk * f());", "extern int chunk; int f(void);")
    path = database(tmp_path, first, other, write(tmp_path, "", name="second.c"), flags=("-DCHUNK=1",))
    with pytest.raises(UsageError, match=r"several programs.*\n.*app\.c\n.*second\.c"):
        Predictor(path)
    assert_exact(Predictor(path, ["CHUNK=100"], sources=["app.c"]).predict(3), ring(3, 200))


def test_work_is_the_trip_count_times_the_operations(tmp_path):
    body = "for (long i = 0; i < 1000000000L * (rank + 1); i++) for (int j = 0; j < 1000; j++) a[j] *= 2;"
    prediction = predictor(tmp_path, body, "double a[1000];").predict(2)
    assert prediction.workload.compute[1] == pytest.approx(2 * prediction.workload.compute[0], rel=1e-3)
    assert prediction.estimated_work == [False, False]


def test_long_options_are_read(tmp_path):
    body = """static int fast; int n = 1;
    static struct option all[] = {{"fast", no_argument, &fast, 100}, {"size", required_argument, 0, 's'}, {0}};
    for (int c; (c = getopt_long(argc, argv, "s:", all, NULL)) != -1;) if (c == 's') n *= atoi(optarg);
    shift(fast + n);"""
    program = predictor(tmp_path, body, "#include <getopt.h>")
    assert_exact(program.predict(3, ["--size", "2", "--fast", "--size=3", "-s5"]), ring(3, 130))
    assert program.predict(3, ["--other"]).estimated.sum()


def test_sleeping_and_watching_the_clock_take_their_time(tmp_path):
    waits = {
        "usleep": "usleep(50000);",
        "nanosleep": "nanosleep(&(struct timespec){0, 50000000}, NULL);",
        "while": "double start = MPI_Wtime(); while (MPI_Wtime() - start < 0.05);",
        "break": "double end = MPI_Wtime() + 0.05; for (;;) if (MPI_Wtime() > end) break;",
        "do": """struct timespec a, b; clock_gettime(CLOCK_MONOTONIC, &a);
            do clock_gettime(CLOCK_MONOTONIC, &b);
            while (b.tv_sec - a.tv_sec + 1e-9 * (b.tv_nsec - a.tv_nsec) < 0.05);""",
    }
    bodies = {name: f"for (int i = 0; i < 4; i++) {{ {wait} shift(1); }}" for name, wait in waits.items()}
    predict = cases(tmp_path, bodies, "#include <time.h>")
    for name in waits:
        assert_exact(prediction := predict(name), ring(3, 4))
        assert prediction.workload.compute == pytest.approx(0.2, rel=0.02), name
