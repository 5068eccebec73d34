"""Programs on which an optimizer can come to differ from the native compiler, although its schedule is legal."""

from pathlib import Path

import pytest

from tests import harness
from tests.kernels import require_isa

CASES = Path(__file__).parent / "cases"
EAGER = ("--pace-eager",)


def compare(name, folder, family="gcc", flags=harness.PLAIN, options=()):
    result = harness.compare(CASES / f"{name}.c", folder, harness.compiler(family), flags, options)
    assert result.pace.output == result.native.output != ""
    return result


def functions(runs):
    return {nest.rpartition(".")[0] for nest in runs}


@pytest.mark.parametrize(
    ("name", "flags", "fast"),
    [
        ("enum_hides_global", harness.PLAIN, {"f"}),
        ("static_local_wrong", harness.PLAIN, {"gray"}),
        ("static_local_loses_file", harness.PLAIN, {"apply", "product"}),
        ("masked_store_segv", harness.PLAIN, {"scale"}),
        ("fp_trap", harness.PLAIN, {"squares"}),
        ("signal_malloc", ("-O2", "-pthread"), {"tick"}),
        ("invariant_product_bits", harness.NATIVE, {"accumulate"}),
        ("fmin_zero", harness.PLAIN, set()),
        ("eval_order", harness.PLAIN, set()),
        ("libm_folding", harness.NATIVE, set()),
    ],
)
def test_case(name, flags, fast, tmp_path):
    assert functions(compare(name, tmp_path, flags=flags, options=EAGER).pace.fast) == fast


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_every_object_is_reached_whatever_hides_its_name(family, tmp_path):
    result = compare("hidden_names", tmp_path, family, ("-O2", "-mno-avx512f"), EAGER)
    assert functions(result.pace.fast) == {line.split()[0] for line in result.native.output.splitlines()}


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_calls_of_libm_give_the_native_results(family, tmp_path):
    result = compare("library_calls", tmp_path, family, harness.NATIVE, EAGER)
    fast = {region["function"] for region in result.regions if region["function"].startswith("fast_")}
    assert len(fast) == 7 and functions(result.pace.fast) == fast
    assert {"fast_clamped", "fast_least", "fast_residual"} <= functions(result.pace.original)


@pytest.mark.parametrize("family", ["gcc", "clang"])
@pytest.mark.parametrize("isa", ["avx512", "avx2", "sse2"])
def test_what_the_source_skips_raises_no_exception(family, isa, tmp_path):
    """clang itself computes some of it when it optimizes, so the reference is built at -O0."""
    require_isa(isa)
    cc, source = harness.compiler(family), CASES / "skipped_arithmetic.c"
    flags = {"avx512": "-march=skylake-avx512", "avx2": "-mavx2", "sse2": "-mno-avx"}[isa], "-ffp-contract=off"
    report, _ = harness.build_pace(source, tmp_path / "paced", cc, ("-O2", *flags), EAGER)
    native = harness.run(harness.build_native(source, tmp_path / "native", cc, ("-O0",)))
    paced = harness.run(tmp_path / "paced")
    assert paced.output == native.output and native.output.count("flags 0 ") == len(paced.fast) == 11
    assert sum("vectorize" in " ".join(region["transforms"]) for region in report) >= 7
