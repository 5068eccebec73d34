"""The probes count the calls of each version of a nest."""

import shutil

import pytest

from pace.runtime.profile.probes import FOLDER_VARIABLE, read_probes
from tests import harness
from tests.endtoend.test_portable import PRODUCT, compile_for_avx512
from tests.kernels import require_isa


def test_a_portable_build_names_the_version_for_each_cpu(tmp_path):
    require_isa("sse2")
    qemu = shutil.which("qemu-x86_64") or pytest.skip("qemu-user is not installed")
    compile_for_avx512(PRODUCT, tmp_path, "-O2", "--pace-profile", "-o", tmp_path / "probed")
    for cpu, expected in (("Haswell", {"avx2"}), ("Nehalem", set())):
        (folder := tmp_path / cpu).mkdir()
        harness.execute([qemu, "-cpu", cpu, tmp_path / "probed"], **{FOLDER_VARIABLE: str(folder)})
        rows = [row for nest in read_probes(str(folder)) for row in nest.rows]
        assert rows and {row.version for row in rows if not row.outcome} == expected
        assert not any(row.version for row in rows if row.outcome)
