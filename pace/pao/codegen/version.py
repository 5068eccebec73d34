"""A version is one way to run a nest, with the condition under which the dispatcher takes it.

`pace.pao.pipeline.generate_code` decides which versions a nest gets.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pace.ir.expr import Expr
from pace.ir.loops import Code
from pace.ir.poly import TRUE, Cond
from pace.pao.storage.scratch import Buffer
from pace.support.records import Frozen, replace
from pace.tao.isa import VectorUnit


class Version(Frozen, frozen=True, eq=False):
    """A version holds scheduled loops, and all that the TAO needs to make a kernel of them."""

    code: Code
    #: The scratch memory that the dispatcher gets for it.
    buffers: Sequence[Buffer]
    unit: VectorUnit
    #: The dispatcher takes it where this holds. The one version without a condition is the default.
    condition: Cond | Expr = TRUE
    #: This ends its kernel's name, and tells that apart from the nest's other kernels.
    suffix: str = ""
    #: The value of the plan's `native` setting.
    native: str = "auto"
    #: What OpenMP's `schedule` clause is to say, or "" to leave that to each loop.
    omp_schedule: str = ""
    #: This rewrites the loops after the TAO has lowered them.
    finish: Callable[[Code], Code] = tuple
    #: A profile counts the calls of the version under this name.
    name: str = "default"

    def when(self, condition: Cond | Expr, suffix: str, name: str) -> Version:
        """Returns the same version under a condition."""
        return replace(self, condition=condition, suffix=suffix, name=name)
