"""This module finds and reads the file of learned models that a compile uses."""

import json
import os
from typing import NamedTuple

from pace.machine.derive import maker_of
from pace.machine.store import cpu_key
from pace.machine.system import query_cpu
from pace.support import codec
from pace.support.home import data_dir

SHIPPED = os.path.join(os.path.dirname(__file__), "shipped")
#: The processors of these makers have shipped models of their own. The first maker's models serve all others.
MAKERS = ("intel", "amd")
#: Those models are for AVX-512. These makers and best instruction sets have models of their own besides.
NARROWER = (("amd", "avx2"),)


def _layout(members: codec.Document) -> str:
    """Gives each member a line, so that a person can read the head of the file."""
    lines = (f'"{name}":{json.dumps(value, allow_nan=False, separators=(",", ":"))}' for name, value in members.items())
    return "{" + ",\n".join(lines) + "}\n"


MODEL = codec.Format("model", "pace-model", (1,), "pace learn", _layout)


class Source(NamedTuple):
    """A source is a file of models that has been read but not decoded. Its bytes are a part of the cache's key."""

    path: str
    data: bytes = b""
    #: This says why the file cannot be read, and is "" if it can.
    problem: str = ""
    #: The user asked for learned models, so even those that are not known to beat the analytical model are used.
    is_demanded: bool = False

    @property
    def is_shipped(self) -> bool:
        return os.path.dirname(self.path) == SHIPPED


def own_path() -> str:
    """Returns the path at which `pace learn` stores the models for this kind of CPU."""
    return os.path.join(data_dir(), "models", f"{cpu_key()}.v{MODEL.version}.json")


def find_source(choice: str, named: str | None = None, *, maker: str | None = None, isa: str = "") -> Source | None:
    """Returns the named file, or else this CPU's own, or else the shipped one for the processor's maker and `isa`.

    `choice` is the value of `--pace-model`, and `named` that of `--pace-model-file`. The default is the host.
    """
    if choice == "analytic":
        return None
    if maker is None:
        cpu = query_cpu()
        maker, isa = maker_of(cpu.name), "".join(cpu.vector_isas[-1:])
    name = f"{maker}-{isa}" if (maker, isa) in NARROWER else maker if maker in MAKERS else MAKERS[0]
    shipped = os.path.join(SHIPPED, f"{name}.json")
    path = named or (own if os.path.lexists(own := own_path()) else shipped)
    source = Source(path, is_demanded=choice == "learned")
    if os.path.exists(path) and not os.path.isfile(path):
        return source._replace(problem="it is not a file")
    try:
        return source._replace(data=codec.read_bytes(MODEL, path))
    except codec.FormatError as error:
        return source._replace(problem=error.cause)
