"""Programs that tempt an optimizer into a wrong result print what the native compiler's build prints."""

import os
from pathlib import Path

import pytest

from tests import harness

TRAPS = sorted((Path(__file__).parents[1] / "traps").glob("*.c"))
#: These do enough work to reach the fast path without `--pace-eager`, with the profitability checks on.
PROFITABLE = {"edge_of_page", "overlapping_arguments", "shared_rows", "deep_convolution"}
#: The guard must reject every call in these programs. All others take the fast path at least once.
REJECTED = {"store_changes_bound"}
#: These have a second nest, which must be kept for the given reason.
KEPT = {"side_effects": "it uses a volatile object"}
#: Each program gets one of these builds in rotation, unless EVERY_BUILD=1 asks for all four.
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
    if trap.stem in KEPT:
        assert any(KEPT[trap.stem] in reason for reason in result.reasons()), result.reasons()
    if trap.stem in REJECTED:
        assert result.pace.original and not result.pace.fast, result.reasons()
    else:
        assert result.pace.fast, result.reasons()
        sanitized = harness.run_sanitized(result.emitted, cc, flags)
        assert sanitized.output == result.native.output
        assert sanitized.fast
