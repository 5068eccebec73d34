"""An object file links and runs wherever the native compiler's would."""

import re
import shutil
from pathlib import Path

import pytest

from benchmarks.tools import pace_command
from tests import harness
from tests.kernels import require_isa

CASES = Path(__file__).parent / "cases"
PRODUCT = CASES / "small_product.c"


def compile_for_avx512(source, folder, *flags, cc=None):
    (folder / "plan").write_text("pace-plan 1\nset isa = avx512\n")
    command = [pace_command("pace-cc"), "--pace-strict", f"--pace-plan={folder / 'plan'}", *flags, source]
    return harness.execute(command, PACE_CC=cc or harness.compiler("gcc"))


@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_a_portable_build_for_avx512_takes_the_fast_path_with_avx2_too(family, tmp_path):
    require_isa("sse2")
    qemu = shutil.which("qemu-x86_64") or pytest.skip("qemu-user is not installed")
    cc, program = harness.compiler(family), tmp_path / "paced"
    compile_for_avx512(PRODUCT, tmp_path, "-O2", "--pace-trace", "-o", program, cc=cc)
    native = harness.run(harness.build_native(PRODUCT, tmp_path / "native", cc))
    for cpu, fast_nests in (("Haswell", 1), ("Nehalem", 0)):
        done = harness.execute([qemu, "-cpu", cpu, program])
        assert (done.stdout, len(harness.trace_counts(done.stderr)[0])) == (native.output, fast_nests)


@pytest.mark.parametrize(
    ("flags", "registers"),
    [
        ("", "yz"),
        ("-mno-avx512f", "y"),
        ("-march=skylake-avx512 -mprefer-vector-width=256", "y"),
        ("-march=skylake-avx512 -mprefer-vector-width=128", ""),
        ("-mno-avx2", ""),
    ],
)
def test_flags_limit_the_width_of_vectors(flags, registers, tmp_path):
    require_isa("avx512")
    command = [pace_command("pace-cc"), "--pace-strict", "-O2", *flags.split(), "-S", PRODUCT, "-o", tmp_path / "out.s"]
    harness.execute(command, PACE_CC=harness.compiler("gcc"))
    assembly = (tmp_path / "out.s").read_text()
    assert "_kernel" in assembly and set(re.findall(r"%([yz])mm", assembly)) == set(registers)


@pytest.mark.parametrize(
    ("name", "cc", "flags"),
    [
        ("small_product", "gcc", ("-O2", "-fPIC")),
        ("small_product", "clang", ("-O2", "-fPIC")),
        ("small_product", "aarch64-linux-gnu-gcc", ("-O2", "-fPIC")),
        ("needs_libm", "gcc", ("-Ofast",)),
    ],
)
def test_an_object_needs_no_symbol_that_the_native_one_does_not(name, cc, flags, tmp_path):
    def symbols(*command):
        harness.execute([*command, *flags, "-c", CASES / f"{name}.c", "-o", tmp_path / "out.o"])
        listing = harness.execute(["nm", tmp_path / "out.o"]).stdout
        return set(re.findall(r" U (\w+)", listing)) - {"_GLOBAL_OFFSET_TABLE_", "memset", "memcpy"}, listing

    cc = harness.compiler(cc)
    needed, listing = symbols(pace_command("pace-cc"), cc, "--pace-strict")
    assert "_kernel" in listing and needed <= symbols(cc)[0]


@pytest.mark.parametrize(
    ("family", "statement", "remark"),
    [
        ("clang", "{ double x = a[i][j], square = x * x + 1; a[i][j] = sqrt(square); }", "optimized"),
        ("gcc", "never_read[i][j] = tanh(a[i][j]++);", "kept: its fast path would need libm"),
    ],
)
def test_no_nest_adds_the_need_for_libm(family, statement, remark, tmp_path):
    (tmp_path / "unit.c").write_text(f"""#include <math.h>
        static double never_read[99][99];
        void kernel(int n, double (*a)[n]) {{ for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) {statement} }}""")
    command = [pace_command("pace-cc"), harness.compiler(family), "--pace-strict", "--pace-eager", "--pace-report"]
    assert remark in harness.execute([*command, "-O2", "-c", tmp_path / "unit.c", "-o", tmp_path / "unit.o"]).stderr
    assert not harness.execute(["nm", "-u", tmp_path / "unit.o"]).stdout
