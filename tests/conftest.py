"""No test sees the user's PACE settings, stored state or make's jobserver."""

import os

import pytest

pytest.register_assert_rewrite("tests.driver.support")

from tests.driver.support import Project  # noqa: E402
from tests.harness import compiler  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("PACE_", "CCACHE_")) or name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CC", "CFLAGS"):
                patch.delenv(name)
        # Without bytecode, each of the many runs of pace-cc would compile PACE's own sources.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PACE_HOME", str(tmp_path_factory.mktemp("pace-home")))
        yield


@pytest.fixture
def project(tmp_path):
    """A small C project whose native compiler is gcc."""
    return Project(tmp_path, compiler("gcc"))


@pytest.fixture(params=["gcc", "clang"])
def each_project(request, tmp_path):
    """The same, once for each native compiler."""
    return Project(tmp_path, compiler(request.param))
