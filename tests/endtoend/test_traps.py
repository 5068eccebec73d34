"""Programs that tempt an optimizer into a wrong result print what the native compiler's build prints."""

import os
from pathlib import Path

import pytest

from tests import harness

TRAPS = sorted((Path(__file__).parents[1] / "traps").glob("*.c"))
#: These do enough work to reach the fast path as a user would, with the tests of profit on.
PROFITABLE = {"edge_of_page", "overlapping_arguments", "shared_rows", "deep_convolution"}
FAST = PROFITABLE | {"short_leading_dimension", "live_out", "awkward_names", "empty_loop_null"}
#: The traps take turns, unless EVERY_BUILD=1 asks for all four builds of each.
BUILDS = [(family, flags) for flags in (harness.PLAIN, harness.NATIVE) for family in ("gcc", "clang")]


@pytest.mark.parametrize(
    ("trap", "family", "flags"),
    [
        pytest.param(trap, family, flags, id=f"{trap.stem}-{family}{flags[0]}")
        for number, trap in enumerate(TRAPS)
        for family, flags in (BUILDS if os.environ.get("EVERY_BUILD") else [BUILDS[number % len(BUILDS)]])
    ],
)
def test_trap(trap, family, flags, tmp_path):
    cc = harness.compiler(family)
    result = harness.compare(trap, tmp_path, cc, flags, () if trap.stem in PROFITABLE else ("--pace-eager",))
    assert result.native.output
    assert result.pace.output == result.native.output
    if trap.stem in FAST:
        assert result.pace.fast, result.reasons()
    if result.pace.fast:
        sanitized = harness.run_sanitized(result.emitted, cc, flags)
        assert sanitized.output == result.native.output
        assert sanitized.fast
