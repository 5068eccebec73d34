"""This module reads what a compile takes from a profile: each nest's share of the time, and its usual sizes."""

from typing import Any, NamedTuple

from pace.support import codec

PROFILE = codec.Format("profile", "pace-profile", (1,), "pace profile --json FILE")
_MAX_SIZE = 1 << 31


class Observation(NamedTuple):
    """An observation is what a profile says about one nest."""

    #: This is the source file, as the command line that compiled it named it.
    source: str
    nest: str
    #: The nest took this fraction of the program's time.
    share: float
    #: These are the nest's parameters by name, in the calls that took most time.
    sizes: tuple[tuple[str, int], ...]


def read_feedback(path: str) -> tuple[Observation, ...]:
    """Returns the observations in a profile's file, or raises a `FormatError`."""
    return codec.read(PROFILE, path, observations)


def observations(profile: codec.Document) -> tuple[Observation, ...]:
    """Returns an observation for each nest that was built with probes."""
    return tuple(_observation(nest) for nest in profile["nests"] if nest["probed"])


def _observation(nest: Any) -> Observation:
    sizes = tuple(sorted((name, int(value)) for name, value in nest["sizes"].items()))
    if not 0 <= nest["share"] <= 1 or any(abs(value) > _MAX_SIZE for _, value in sizes):
        raise ValueError
    return Observation(str(nest["source"]), str(nest["name"]), float(nest["share"]), sizes)
