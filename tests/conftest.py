"""No test sees the user's PACE settings, stored state or make's jobserver."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("PACE_", "CCACHE_")) or name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CC", "CFLAGS"):
                patch.delenv(name)
        patch.setenv("PACE_HOME", str(tmp_path_factory.mktemp("pace-home")))
        yield
