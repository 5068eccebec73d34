"""Which file of models a compile uses."""

import os
from typing import NamedTuple

from pace.machine.derive import maker_of
from pace.machine.store import cpu_key
from pace.machine.system import query_cpu
from pace.support.home import data_dir, read_at_most

VERSION = 1
MAX_BYTES = 16 << 20
SHIPPED = os.path.join(os.path.dirname(__file__), "shipped")
#: Those whose processors have models of their own. The first one's serve all others.
MAKERS = ("intel", "amd")


class Source(NamedTuple):
    path: str
    data: bytes = b""
    #: Why it cannot be read, or "".
    problem: str = ""
    #: The user asked for learned models, so those that are not known to win count too.
    is_demanded: bool = False


def own_path() -> str:
    """Where `pace learn` puts the models for this kind of CPU."""
    return os.path.join(data_dir(), "models", f"{cpu_key()}.v{VERSION}.json")


def find_source(choice: str, named: str | None = None, *, maker: str | None = None) -> Source | None:
    """`choice` is the value of `--pace-model`, and `named` that of `--pace-model-file`. `maker` is by default ours."""
    if choice == "analytic":
        return None
    maker = maker_of(query_cpu().name) if maker is None else maker
    shipped = os.path.join(SHIPPED, f"{maker if maker in MAKERS else MAKERS[0]}.json")
    path = named or (own if os.path.lexists(own := own_path()) else shipped)
    source = Source(path, is_demanded=choice == "learned")
    if os.path.exists(path) and not os.path.isfile(path):
        return source._replace(problem="it is not a file")
    try:
        return source._replace(data=read_at_most(path, MAX_BYTES))
    except OSError as error:
        return source._replace(problem=str(error.strerror))
