"""On these programs, even a legal schedule can give other results than the native compiler's code."""

from pathlib import Path

import pytest

from tests import harness
from tests.kernels import require_isa

CASES = Path(__file__).parent / "cases"
OPENMP = ("-O2", "-fopenmp")
EAGER = ("--pace-eager", "--pace-model=analytic")
SIGNED_ZEROS = "{} may meet +0 and -0"
CONSTANT_FOLDING = "the native compiler may work out a call of {} itself"


def compare(name, folder, family="gcc", flags=harness.PLAIN, options=()):
    """Builds and runs a case with both compilers, and asserts that they print the same."""
    result = harness.compare(CASES / f"{name}.c", folder, harness.compiler(family), flags, options)
    assert result.pace.output == result.native.output != ""
    return result


def functions(nests):
    return {nest.rpartition(".")[0] for nest in nests}


def assert_kept(result, function, reason):
    """A compiler that does nothing gives the same output too, so the report must show why the nest was kept."""
    kept = [one for one in result.regions if (one["function"], one["status"]) == (function, "kept")]
    assert any(reason in one["reason"] for one in kept), result.reasons()


@pytest.mark.parametrize(
    ("name", "family", "flags", "fast"),
    [
        ("enum_hides_global", "gcc", harness.PLAIN, {"f"}),
        ("static_local_wrong", "gcc", harness.PLAIN, {"gray"}),
        ("static_local_loses_file", "gcc", harness.PLAIN, {"apply", "product"}),
        ("masked_store_segv", "gcc", harness.PLAIN, {"scale"}),
        ("fp_trap", "gcc", harness.PLAIN, {"squares"}),
        ("signal_malloc", "gcc", ("-O2", "-pthread"), {"tick"}),
        ("invariant_product_bits", "gcc", harness.NATIVE, {"accumulate"}),
        ("fused_outside_the_nest", "clang", harness.PLAIN, {"nest"}),
        ("fused_constant", "clang", harness.PLAIN, {"nest"}),
        ("designator_order", "gcc", harness.PLAIN, {"main"}),
        ("repeated_root", "gcc", harness.PLAIN, {"f"}),
        ("repeated_division", "clang", harness.PLAIN, {"f"}),
        ("omp_global_counters", "gcc", OPENMP, {"main"}),
        ("omp_default_none", "gcc", OPENMP, {"f"}),
        ("omp_private_extent", "gcc", OPENMP, {"f"}),
        ("static_never_written", "gcc", harness.PLAIN, {"f"}),
        ("hidden_visibility", "gcc", OPENMP, {"f"}),
    ],
)
def test_an_optimized_case(name, family, flags, fast, tmp_path):
    assert functions(compare(name, tmp_path, family, flags, EAGER).fast_nests) == fast


@pytest.mark.parametrize(
    ("name", "family", "flags", "function", "reason"),
    [
        ("fmin_zero", "gcc", harness.PLAIN, "colmin", SIGNED_ZEROS.format("fmin")),
        ("eval_order", "gcc", harness.PLAIN, "noise", "may depend on when next runs within its expression"),
        ("libm_folding", "gcc", harness.NATIVE, "window", CONSTANT_FOLDING.format("tanhf")),
        ("constant_by_inlining", "clang", harness.PLAIN, "scale", CONSTANT_FOLDING.format("tanhf")),
        ("pow_of_test", "gcc", harness.NATIVE, "f", CONSTANT_FOLDING.format("pow")),
        ("pow_through_call", "gcc", harness.PLAIN, "main", CONSTANT_FOLDING.format("pow")),
        ("struct_padding", "gcc", harness.PLAIN, "main", "a copy of a struct with padding"),
        ("table_filled_before", "gcc", harness.NATIVE, "window", CONSTANT_FOLDING.format("tanhf")),
        ("table_with_propagated_bound", "clang", harness.NATIVE, "window", CONSTANT_FOLDING.format("tanhf")),
    ],
)
def test_a_kept_case(name, family, flags, function, reason, tmp_path):
    result = compare(name, tmp_path, family, flags, EAGER)
    assert_kept(result, function, reason)
    assert not result.fast_nests


@pytest.mark.parametrize(
    ("name", "family", "function"), [("overwritten_operand", "gcc", "f"), ("flushed_to_zero", "clang", "least")]
)
def test_a_case_that_the_guard_rejects(name, family, function, tmp_path):
    result = compare(name, tmp_path, family, harness.PLAIN, EAGER)
    assert result.optimized(function) and not result.pace.fast
    assert functions(result.pace.original) == {function}


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_every_object_is_reached_whatever_hides_its_name(family, tmp_path):
    result = compare("hidden_names", tmp_path, family, ("-O2", "-mno-avx512f"), EAGER)
    assert functions(result.pace.fast) == {line.split()[0] for line in result.native.output.splitlines()}


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_calls_of_libm_give_the_native_results(family, tmp_path):
    result = compare("library_calls", tmp_path, family, harness.NATIVE, EAGER)
    fast = {region["function"] for region in result.regions if region["function"].startswith("fast_")}
    guarded = {"fast_clamped", "fast_least"}
    kept = guarded if family == "gcc" else set()
    assert len(fast) == 7 and functions(result.fast_nests) == fast - kept
    assert {"fast_residual", *guarded} - kept <= functions(result.pace.original)
    for function in ("known_table", "known_branch"):
        assert_kept(result, function, CONSTANT_FOLDING.format("tanhf"))
    for function in kept:
        assert_kept(result, function, SIGNED_ZEROS.format("fminf"))
    assert_kept(result, "products", SIGNED_ZEROS.format("fmaxf"))


@pytest.mark.parametrize(("family", "isa"), [("gcc", "avx512"), ("gcc", "avx2"), ("clang", "avx2"), ("clang", "sse2")])
def test_what_the_source_skips_raises_no_exception(family, isa, tmp_path):
    """clang itself computes some skipped operations when it optimizes, so the reference is built at -O0."""
    require_isa(isa)
    cc, source = harness.compiler(family), CASES / "skipped_arithmetic.c"
    flags = {"avx512": "-march=skylake-avx512", "avx2": "-mavx2", "sse2": "-mno-avx"}[isa], "-ffp-contract=off"
    report, _ = harness.build_pace(source, tmp_path / "paced", cc, ("-O2", *flags), EAGER)
    native = harness.run(harness.build_native(source, tmp_path / "native", cc, ("-O0",)))
    paced = harness.run(tmp_path / "paced")
    assert paced.output == native.output
    assert native.output.count("flags 0 ") == len(functions(paced.fast) - {"main"}) == 11
    assert sum("vectorize" in " ".join(region["transforms"]) for region in report) >= 7
