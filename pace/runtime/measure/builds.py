"""This module passes options to a user's build command, and checks that the build followed them."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable

from pace.plan.excerpt import possible_excerpts
from pace.runtime.metadata import plan_digest
from pace.runtime.profile.probes import Probed
from pace.support.errors import UsageError
from pace.support.home import data_dir

REBUILD = (
    "The build must compile with pace-cc each time, as `make -B CC=pace-cc` does. "
    "It must leave PACE_FLAGS alone, and must not name a plan of its own."
)


def option(name: str, path: str) -> str:
    """Returns an option that names a file, escaped for PACE_FLAGS."""
    return f"--pace-{name}=" + re.sub(r"""([\s\\'"])""", r"\\\1", path)


def environment_with(*flags: str) -> dict[str, str]:
    """Returns the environment of a build with these PACE_FLAGS. ccache is off, since it cannot see them."""
    return os.environ | {"PACE_FLAGS": " ".join(filter(None, flags)), "CCACHE_DISABLE": "1"}


def plans_folder(project: str) -> str:
    """Returns the folder for the plans of a project's trials. They must stay, since dependency files name them."""
    return os.path.join(data_dir(), "tune", f"{zlib.crc32(os.fsencode(project)):08x}")


def stale_source(plan: str, probed: Iterable[Probed]) -> str | None:
    """Returns a source whose nests were not compiled with this plan, if there is one."""
    found = sorted({(one.key[0], one.facts["plan"]) for one in probed})
    return next((name for name, digest in found if digest not in map(plan_digest, possible_excerpts(plan, name))), None)


def require_followed(plan: str, probed: Iterable[Probed]) -> None:
    if source := stale_source(plan, probed):
        raise UsageError(f"{source} was not compiled with the trial's plan. {REBUILD}")
