"""This module holds the result of a loop's analysis, from which its gain is predicted and its code is written."""

from typing import NamedTuple

from pace.ir.types import Symbol
from pace.spmd.graph import Node, Variance, needed_by
from pace.spmd.iteration import Carried, Iteration
from pace.spmd.memory import Cell
from pace.spmd.overlap import Protection
from pace.spmd.phases import Phases


class VectorLoop(NamedTuple):
    """This is all that is needed to write a loop's code, for any instruction set."""

    iteration: Iteration
    phases: Phases
    protection: Protection

    @property
    def variables(self) -> list[Carried]:
        """Returns the user's variables that the kernel gets pointers to, in the order of its parameters."""
        return [one for one in self.iteration.carried if isinstance(one.place, Symbol) and one.end is not one.node]

    @property
    def cells(self) -> list[Carried]:
        return [one for one in (*self.iteration.carried, *self.iteration.inductions) if isinstance(one.place, Cell)]

    @property
    def invariants(self) -> list[Node]:
        """Returns what the kernel computes before its loop, in the order of the source."""
        iteration, roots = self.iteration, [*self.phases.nodes, *self.protection.tests]
        roots += [one for part in self.phases.parts for one in part.inputs] + [one.start for one in iteration.carried]
        roots += [node for one in self.cells for node in (one.start, one.step) if node] + list(self.phases.hoisted)
        found = needed_by(roots, lambda node: node is iteration.count) - {iteration.count}
        return [node for node in iteration.graph.nodes if node in found and node.variance is Variance.INVARIANT]
