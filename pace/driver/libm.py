"""An object must link wherever the native compiler's does, so it may need libm only if that one does."""

import re
import shutil

from pace.compiler.job import FileResult
from pace.ir.libm import REAL_FUNCTIONS
from pace.ir.reasons import Why
from pace.toolchain import processes

#: Compilers make the last two of other calls. `-lm` also links the vector variants, whose names have `_ZGV` in them.
_FUNCTION = re.compile(rf"(?:\b|\b__builtin_|_ZGV\w+_)(?:{'|'.join(REAL_FUNCTIONS)}|sincos|exp10)f?\b")


class NeedsLibm(processes.StepFailed):
    """The optimized object needs libm and the native one does not. This is no fault in PACE."""

    def __init__(self) -> None:
        super().__init__(str(Why.NEEDS_LIBM()))


def is_called(result: FileResult) -> bool:
    """Tells whether generated code calls one of libm's functions, which the native compiler may yet expand in place."""
    return any(_FUNCTION.search(part.functions + part.before) for part in result.parts)


def is_needed(path: str) -> bool | None:
    """Tells whether an object leaves one of libm's functions undefined, or returns None if `nm` cannot tell."""
    if (nm := shutil.which("nm")) is None:
        return None
    status, listing, _ = processes.capture([nm, "--undefined-only", "--", path])
    return None if status else bool(_FUNCTION.search(listing.decode("latin-1")))
