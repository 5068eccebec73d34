"""Each nest knows what the native compiler does with its loops."""

import shutil

import pytest

from pace.cfront.excerpt import excerpt
from pace.cfront.skim import skim
from pace.compiler.parsed import ParsedFile
from pace.driver.analysis import make_job
from pace.scop.tree import loops
from pace.toolchain import processes, steps
from pace.toolchain.command import Command
from pace.toolchain.options import Options
from pace.toolchain.vectorizer import Vectorizer
from tests.harness import compiler

SOURCE = """\
#define FOR(i, n) for (int i = 0; i < n; i++)
static void scale(int n, float *row) { int h = 0; while (h < n) row[h++] *= 3; }
static void mixed(int n, float *restrict a, float *restrict b, float *restrict c) {
    FOR(i, n) { FOR(s, n) a[i * n + s + 1] += a[i * n + s]; FOR(v, n) b[i * n + v] += 1; FOR(z, i) c[i * n + z] = 0; }
}
void (*const exported)(int, float *, float *, float *) = mixed;
void inlined(int n, float *a) { FOR(i, n) scale(n, a + i * n); }
void unrolled(int n, int *restrict a, int *restrict b) {
    FOR(i, n) FOR(j, n) { int sum = 0; FOR(k, 3) sum += a[i * n + j + k]; b[i * n + j] = sum; }
}
"""


def job_for(folder, name, *flags, source=SOURCE):
    (path := folder / "loops.c").write_text(source)
    command = Command([shutil.which(compiler(name))], [*flags, "-c", str(path)])
    text = processes.run_step("preprocessing", steps.preprocess(command, command.sources[0])).decode("latin-1")
    return make_job(command, Options(), str(path), text, None)


def reports(job, function):
    parsed = ParsedFile(job)
    (candidate,) = parsed.candidates(next(one for one in parsed.functions if one.name == function))
    found = candidate.nest.native_loops
    return found and {
        loop.counter.name: found[loop.counter] for loop in loops(candidate.nest.body) if loop.counter in found
    }


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_each_report_reaches_its_loop(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job, _ = job_for(tmp_path, name, "-O3", "-g", "-flto", "-fstack-usage")
    mixed = reports(job, "mixed")
    assert mixed.keys() == {"v", "z"} and mixed["z"].library_call and mixed["v"].vectorized
    assert (mixed["v"].vector_bytes, mixed["v"].lanes) == ((16, 0) if name == "gcc" else (0, 4))
    assert reports(job, "inlined").keys() == {"h"}
    assert reports(job, "unrolled").keys() == {"j"}
    assert [path.name for path in tmp_path.iterdir()] == ["loops.c"]
    assert reports(job._replace(vectorizer=Vectorizer(job.vectorizer.identity)), "mixed") == mixed
    assert reports(job._replace(vectorizer=Vectorizer("another")), "mixed") is None


@pytest.mark.parametrize(
    "callee",
    [
        "int note(a) int a; { return a; }",
        "static inline __attribute__((__always_inline__)) int one(void) { return 1; }"
        "static inline __attribute__((__always_inline__)) int note(int a) { return a + one(); }",
    ],
)
def test_a_callee_outside_the_loops_that_needs_its_body_keeps_it(tmp_path, callee):
    source = f"{SOURCE}{callee} void f(int n, float *a) {{ n = note(n); FOR(i, n) scale(n, a + i * n); }}"
    assert reports(job_for(tmp_path, "gcc", "-O3", source=source)[0], "f")["h"].vectorized


def test_the_key_covers_the_flags_that_change_the_answer(tmp_path):
    job, key = job_for(tmp_path, "gcc", "-O2")
    other, other_key = job_for(tmp_path, "gcc", "-O2", "-fvect-cost-model=dynamic")
    assert key != other_key
    assert reports(job, "inlined") == {} and reports(other, "inlined")["h"].vectorized
    assert job_for(tmp_path, "gcc", "-O2", "-g")[0].vectorizer == job.vectorizer


def test_an_excerpt_has_only_the_bodies_that_are_needed():
    text = f"""# 1 "a.c"
int unused(void) {{ return 111; }}
int large(int x) {{ {"x++;" * 20_000} return 222; }}
int small(void) {{ return 333; }}
int f(void) {{ puts("for; }}");
# 40 "a.c"
for (;;) large(small()); }}
"""
    functions = skim(text).functions
    reduced, offsets = excerpt(text, functions, {"f": {one.name for one in functions}}, "pace_")
    assert "333" in reduced and '"for; }"' in reduced and not any(word in reduced for word in ("111", "222", "#"))
    lines = reduced.split("\n")
    assert all(text.startswith(lines[number - 1], offset) for number, offset in offsets.items())
    assert "333" not in excerpt(text, functions, {"f": {"large"}}, "pace_").text
