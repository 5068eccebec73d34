"""This module reads what a compile takes from a profile: each nest's share of the time, sizes and signature."""

from math import ceil
from typing import Any, NamedTuple

from pace.support import codec

PROFILE = codec.Format("profile", "pace-profile", (1,), "pace profile --json FILE")
_MAX_SIZE, _MAX_THREADS = 1 << 31, 1 << 16


class Observation(NamedTuple):
    """An observation is what a profile says about one nest."""

    #: This is the source file, as the command line that compiled it named it.
    source: str
    nest: str
    #: The nest took this fraction of the program's time.
    share: float
    #: These are the nest's parameters by name, in the calls that took most time.
    sizes: tuple[tuple[str, int], ...]
    #: This level of memory limits the nest. It is "" without a signature.
    level: str = ""
    #: The nest can use only so many threads. It is 0 without a signature, or if the nest could use every core.
    threads: int = 0


def read_feedback(path: str) -> tuple[Observation, ...]:
    """Returns the observations in a profile's file, or raises a `FormatError`."""
    return codec.read(PROFILE, path, observations)


def observations(profile: codec.Document) -> tuple[Observation, ...]:
    """Returns an observation for each nest that was built with probes."""
    signatures = {(one["name"], one["file"]): one for one in profile.get("signatures", ())}
    probed = (nest for nest in profile["nests"] if nest["probed"])
    return tuple(_observation(nest, signatures.get((nest["name"], nest.get("file")))) for nest in probed)


def useful_threads(path: str) -> int | None:
    """Returns the threads that a profiled program can use, or None if the profile has no signatures.

    This is the mean over the regions, weighted by their shares and rounded up. It is 0 if that is every core of the
    profiled machine, since the limit is then not known. A bad file is a `FormatError`.
    """

    def mean(profile: codec.Document) -> int | None:
        if not (signatures := [one for one in profile.get("signatures", ()) if one["share"] > 0]):
            return None
        total = sum(float(one["share"]) for one in signatures)
        threads = ceil(round(sum(_threads(one) * float(one["share"]) for one in signatures) / total, 6))
        return threads if threads < signatures[0]["cores"] else 0

    return codec.read(PROFILE, path, mean)


def _threads(signature: Any) -> int:
    if not 1 <= signature["threads"] <= _MAX_THREADS:
        raise ValueError
    return int(signature["threads"])


def _observation(nest: Any, signature: Any) -> Observation:
    sizes = tuple(sorted((name, int(value)) for name, value in nest["sizes"].items()))
    if not 0 <= nest["share"] <= 1 or any(abs(value) > _MAX_SIZE for _, value in sizes):
        raise ValueError
    seen = Observation(str(nest["source"]), str(nest["name"]), float(nest["share"]), sizes)
    if not signature:
        return seen
    threads = _threads(signature)
    return seen._replace(level=str(signature["level"]), threads=threads if threads < signature["cores"] else 0)
