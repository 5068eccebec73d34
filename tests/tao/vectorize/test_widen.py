"""Each rewrite of vector code shows in the kernel, gives the same bits, and touches nothing beyond an array."""

import pytest

from tests import harness
from tests.kernels import Case, Program
from tests.optimizing import refusal

ROWS = "for (i = 0; i < n; i++)"
ALL = f"{ROWS} for (j = 0; j < m; j++)"
COLUMNS = "for (j = 0; j < m; j++)"
ALONG, ACROSS = "vectorize S1: j", "vectorize S1: i"
MASKED = "avx512 avx2"
_MASKED_LOAD, _MASKED_STORE = r"ia32_(maskload|loaddqu)", r"ia32_(maskstore|storedqu)|pace_store_first"

REMAINDERS = {
    # An inactive lane with a zero would trap.
    "last_vector": Case(f"{ALL} u[i*m + j] /= v[i*m + j] % 9 + s[j] / 256 + 1;", ALONG, _MASKED_STORE, "avx512"),
    "last_outer_vector": Case(
        f"{COLUMNS} for (k = 0; k < n; k++) c[j] += a[k*m + j] * b[k];",
        f"{ALONG}; unroll S1: j=2",
        _MASKED_STORE,
        MASKED,
    ),
    "alignment_peel": Case(f"{ALL} rows[i][j] = rows[i][j] * 0.3 + a[i*m + j];", ALONG, r"_address\(", "avx512"),
    "masked_load": Case(f"{ALL} if (f[i*m + j] > 0) a[i*m + j] = b[i*m + j];", ALONG, _MASKED_LOAD, MASKED),
    "masked_load_in_a_last_vector": Case(
        f"{COLUMNS} {{ c[j] = a[j]; for (k = 0; k < n; k++) b[j*n + k] = f[k*m + j] > 0 ? a[j] : 1; }}",
        ALONG,
        "lanes = ",
        MASKED,
    ),
    "carried_into_a_last_vector": Case(
        f"{ROWS} for (j = 0; j < m - 8; j++) {{ a[i*m + j + 8] = c[i*m + j] * 2; b[i*m + j] = a[i*m + j] + 1; }}",
        ALONG,
        "lanes = ",
        "avx512",
    ),
}
MOVES = {
    "transposed_blocks": Case(
        f"{ROWS} for (j = 1; j < m; j++) f[i*m + j] += f[i*m + j - 1] * g[i*m + j];",
        f"{ACROSS}; unroll S1: j=4",
        r"shufflevector\(\w+, \w+, 0, \d+, 1, ",
    ),
    "shifted_lanes": Case(
        f"for (i = 1; i < n; i++) {COLUMNS} a[i*m + j] = b[i*m + j] - b[(i - 1)*m + j];",
        ACROSS,
        r"shufflevector\(.*\{0\}, \w+, [137], [248]",
    ),
    "interleaved": Case(
        f"{ROWS} for (j = 0; j < m / 2; j++) f[i*m + 2*j + 1] = f[i*m + 2*j] * g[i*m + m - 1 - j];",
        ALONG,
        r"shufflevector\(.*, 0, 2, ",
    ),
    "narrow_lanes": Case(f"{ALL} s[i*m + j] = (s[i*m + j] + 3 * t[i*m + j] + 2) >> 2;", ALONG, r"_short(8|16|32)\b"),
    "prefetch": Case(f"{COLUMNS} for (k = 0; k < n; k++) c[j] += a[k*m + j];", ALONG, r"_prefetch\("),
}
SUMS = {
    "unsigned_sum": Case(f"{ALL} u[i] += v[i*m + j] * s[j];", f"{ALONG}; unroll S1: i=2", r"part\w* \+= "),
    "greatest": Case(f"{ALL} u[i] = v[i*m + j] > u[i] ? v[i*m + j] : u[i];", ALONG, r"\bpart\b"),
}
SCALARS = {
    "carried_value": Case(
        f"{ROWS} for (j = 1; j < m; j++) a[i*m + j] += a[i*m + j - 1] * 0.3;",
        "unroll S1: j=1",
        r"(?m)^ *a\w* = a\w*;\n *\}",
    ),
    "errno_of_a_dead_store": Case(
        f"{ALL} {{ a[i*m + j] = sqrt(c[i*m + j]); b[i*m + j] = 2; a[i*m + j] = 1; }}", "unroll S1: j=1", "sqrt"
    ),
}
#: What the source skips would be undefined, and clang can see that.
SKIPPED = {
    "long_shift": Case(f"{ROWS} for (j = 0; j < 8; j++) u[i*m + j] = s[i*m + j] + 8*j < 32 ? 3u << 8*j : 7;", ALONG),
    "large_real": Case(
        f"{ROWS} for (j = 0; j < 4; j++) u[i*m + j] = s[i*m + j] % 4 + j < 3 ? (int)(j * 1e9) : 7;", ALONG
    ),
}


@pytest.mark.parametrize(
    ("isa", "family", "flags", "cases"),
    [
        ("avx512", "gcc", harness.PLAIN, REMAINDERS | MOVES | SUMS | SCALARS),
        ("avx2", "clang", ("-O2", "-std=c89", "-ffp-contract=fast"), REMAINDERS | MOVES | SUMS | SKIPPED),
        ("generic", "gcc", harness.PLAIN, MOVES | SUMS | {"masked_load": REMAINDERS["masked_load"]}),
    ],
    ids=["avx512", "avx2", "generic"],
)
def test_bits(tmp_path, isa, family, flags, cases):
    Program(tmp_path, cases, isa, family, flags).assert_same_bits()


@pytest.mark.parametrize("isa", ["avx512", "avx2"])
def test_gcc_cannot_see_the_shuffles_of_vectors_that_are_widened(tmp_path, isa):
    half, hidden = f"{ROWS} for (j = 0; j < m / 2; j++)", r'__asm__\("" : "\+v"'
    cases = {
        "bytes": Case(f"{half} u[i*m + j] = s[i*m + 2*j] * v[i*m + j];", ALONG, hidden),
        "floats": Case(f"{half} a[i*m + j] += f[i*m + 2*j + 1];", ALONG, hidden),
        "gathered": Case(f"{ALL} a[i*m + j] += f[j*n + i];", ALONG, hidden),
        "transposed": Case(f"{ALL} c[i] += f[i*m + j] * b[j];", f"{ACROSS}; unroll S1: j=8", hidden),
    }
    Program(tmp_path, cases, isa).assert_same_bits()


def test_gcc_cannot_see_a_masked_load_that_is_widened(tmp_path):
    hidden = r"pace_r = [^;]*loaddquqi[^;]*; __asm__"
    cases = {"bytes": Case(f"{ALL} f[i*m + j] += s[i*m + j];", ALONG, hidden, "avx512")}
    Program(tmp_path, cases, "avx512").assert_same_bits()


@pytest.mark.parametrize("isa", ["avx512", "generic"])
def test_gcc_before_12_gets_no_shufflevector(tmp_path, isa):
    cases = {name: case._replace(shows=r"(?s)\A(?!.*shufflevector)") for name, case in (MOVES | SUMS).items()}
    cases["joined"] = Case(f"{ALL} a[i*m + j] = sqrt(b[i*m + j] * b[i*m + j]);", ALONG, r"pair\[1\]", "avx512")
    (old := tmp_path / "old-gcc").write_text(
        f'#!/bin/sh\nexec {harness.compiler("gcc")} -U__GNUC__ -D__GNUC__=11 "$@"\n'
    )
    old.chmod(0o755)
    Program(tmp_path, cases, isa, str(old)).assert_same_bits()


def test_floating_sums_under_fast_math(tmp_path):
    cases = {
        "dot": Case(f"{ALL} c[i] -= a[i*m + j] * b[j];", f"{ALONG}; unroll S1: i=2, j=2", r"\bpart\b"),
        "local": Case(
            f"{ROWS} {{ float sum = 1; {COLUMNS} sum += f[i*m + j] * f[j]; g[i] += sum * 2; }}",
            "vectorize S2: j",
            r"\bpart\b",
        ),
        # The sign of a zero is not promised, so none is stored.
        "window": Case(f"{ROWS} for (j = 0; j < m; j++) c[i + j] += a[i] * b[j] + 20;", ACROSS),
    }
    Program(tmp_path, cases, "avx2", flags=("-O2", "-ffast-math")).assert_same_bits(WHOLE="1")


def test_a_jammed_copy_may_not_read_the_unfinished_sum_of_another():
    nest = """unsigned (*u)[80] = (void *)x;
        for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) u[i][m - 1] += u[i - 1][j];"""
    assert not refusal(nest, ALONG)
    assert "a sum that is not finished" in refusal(nest, f"{ALONG}; unroll S1: i=2")
