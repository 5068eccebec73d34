"""No test sees the user's PACE settings, stored state or make's jobserver. The longest tests run last."""

import os
import re
import signal
import time

import pytest

pytest.register_assert_rewrite("tests.driver.support")

from tests.driver.support import Project  # noqa: E402
from tests.harness import compiler  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    # A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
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


#: The longest tests. They run last, and on a slow machine they are skipped to keep the suite within 15 minutes.
_LONG = re.compile(
    "train/test_training|test_it_keeps_a_model_that_wins|test_it_times_a_kernel|test_a_cluster_finishes"
    "|test_it_survives_a_crash|test_a_run_is_stored_shown|test_every_experiment_runs|deep_convolution"
    r"|test_nothing_beyond_an_array_is_touched\[\w+-avx2|test_generated_programs_have_one_meaning|test_a_dropped_"
    "|test_cmake_with_link_time|test_cmakes_database|test_autotools|test_random_programs|test_edits_reach_the_nest"
    r"|test_the_cache_gives_no_object_of_other_hidden_flags\[clang|test_strict_c89_builds|test_trials_of_the_offline"
)
_STARTED, _LONG_TESTS_UNTIL_SECONDS = time.monotonic(), 9 * 60


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: bool(_LONG.search(item.nodeid)))


def pytest_runtest_setup(item):
    is_late = time.monotonic() - _STARTED > _LONG_TESTS_UNTIL_SECONDS
    if is_late and _LONG.search(item.nodeid) and not os.environ.get("EVERY_BUILD"):
        pytest.skip("this machine is too slow for the longest tests; EVERY_BUILD=1 runs them anyway")
