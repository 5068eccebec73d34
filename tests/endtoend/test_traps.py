"""Programs that tempt an optimizer into a wrong result print what the native compiler's build prints."""

from pathlib import Path

import pytest

from tests import harness

TRAPS = sorted((Path(__file__).parents[1] / "traps").glob("*.c"))
#: These do enough work to reach the fast path as a user would, with the tests of profit on.
PROFITABLE = {"edge_of_page", "overlapping_arguments", "shared_rows", "deep_convolution"}
FAST = PROFITABLE | {"short_leading_dimension", "live_out", "awkward_names", "empty_loop_null"}


@pytest.mark.parametrize("flags", [harness.PLAIN, harness.NATIVE], ids=["O2", "O3-native"])
@pytest.mark.parametrize("family", ["gcc", "clang"])
@pytest.mark.parametrize("trap", TRAPS, ids=lambda path: path.stem)
def test_trap(trap, family, flags, tmp_path):
    cc = harness.compiler(family)
    result = harness.compare(trap, tmp_path, cc, flags, () if trap.stem in PROFITABLE else ("--pace-eager",))
    assert result.native.output
    assert result.pace.output == result.native.output
    if trap.stem in FAST:
        assert result.pace.fast, result.reasons()
    # Sanitized builds are slow, so each compiler takes one of the two sets of flags.
    if result.pace.fast and (family == "gcc") == (flags == harness.PLAIN):
        sanitized = harness.run_sanitized(result.emitted, cc, flags)
        assert sanitized.output == result.native.output
        assert sanitized.fast
