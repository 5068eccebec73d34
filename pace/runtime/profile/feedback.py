"""What a compile takes from a profile: each nest's share of the time, and its usual sizes."""

import json
from typing import Any, NamedTuple

from pace.support.home import read_at_most

VERSION = 1
MAX_BYTES = 256 << 20
_MAX_SIZE = 1 << 31


class FeedbackError(Exception):
    """A profile cannot be used. The message is for the user."""


class Observation(NamedTuple):
    #: The source file, as the command line that compiled it named it.
    source: str
    nest: str
    #: Of the program's time.
    share: float
    #: The nest's parameters by name, in the calls that took most time.
    sizes: tuple[tuple[str, int], ...]


def read_feedback(path: str) -> tuple[Observation, ...]:
    """Raises `FeedbackError`."""
    try:
        data = read_at_most(path, MAX_BYTES)
    except OSError as error:
        raise FeedbackError(f"cannot read the profile {path}: {error.strerror}") from None
    try:
        profile = json.loads(data)
        version = profile["pace-profile"]
        if int(version) != VERSION:
            raise FeedbackError(f"{path} is a version {version!a:.9} profile, and this PACE reads version {VERSION}")
        return tuple(_observation(nest) for nest in profile["nests"] if nest["probed"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise FeedbackError(f"{path} is not a profile; `pace profile --json FILE` writes one") from None


def _observation(nest: Any) -> Observation:
    sizes = tuple(sorted((name, int(value)) for name, value in nest["sizes"].items()))
    if not 0 <= nest["share"] <= 1 or any(abs(value) > _MAX_SIZE for _, value in sizes):
        raise ValueError
    return Observation(str(nest["source"]), str(nest["name"]), float(nest["share"]), sizes)
