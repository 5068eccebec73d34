"""The flags that programs are built with. A batch has one set of them, so a seed fixes its flags."""

import platform
from typing import NamedTuple

#: Programs in one file. Batches start at its multiples.
BATCH = 20


class Flags(NamedTuple):
    native: tuple[str, ...]
    #: pace-cc also gets `--pace-parallel`.
    parallel: bool = False
    #: pace-cc gets `--pace-eager`.
    eager: bool = True

    @property
    def openmp(self):
        return "-fopenmp" in self.native


#: On x86 a plain build cannot fuse, and must not start to. Other targets fuse unless they are told not to.
_UNFUSED = () if platform.machine() == "x86_64" else ("-ffp-contract=off",)
FLAG_SETS = (
    Flags(("-O2", *_UNFUSED)),
    Flags(("-O3", "-march=native", "-ffp-contract=off")),
    Flags(("-O2", "-fopenmp", *_UNFUSED), parallel=True),
    Flags(("-O2", "-march=native", "-ffp-contract=off", "-fwrapv")),
    Flags(("-O2", *_UNFUSED), parallel=True),
)


def flags_for(seed):
    """In one round of the sets in five, PACE judges profit and chooses versions by shape as it does for users."""
    round_number, number = divmod(seed // BATCH, len(FLAG_SETS))
    return FLAG_SETS[number]._replace(eager=round_number % 5 != 4)
