"""This module rewrites code for every thread of a team to run, so that a time loop starts its threads only once.

for t:                        on every thread: for t:
    parallel for i: A   =>        this thread's share of i: A; barrier
    B                             on the first thread: B; barrier
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

from pace.ir.expr import Call, Unary
from pace.ir.loops import Branch, CallStatement, Code, For, Node, map_bodies, nodes
from pace.ir.poly import Cond
from pace.ir.types import INDEX, INT, VOID

_IS_FIRST = Unary("!", Call(".thread", (), INDEX), INT)


def forks(code: Iterable[Node]) -> bool:
    return any(isinstance(node, For) and node.parallel for node in nodes(code))


def is_uniform(code: Code) -> bool:
    """Tells whether all threads reach the parallel loops alike, past no branch on data and in no remainder loop."""
    around = (node for node in nodes(code) if forks([node]))
    return all(
        isinstance(n.condition, Cond) if isinstance(n, Branch) else isinstance(n, For) and not n.is_remainder
        for n in around
    )


def on_every_thread(code: Code) -> Code:
    """Leaves all but the parallel loops to the first thread, while the others wait at a barrier."""
    result: list[Node] = []
    for is_shared, group in groupby(code, lambda node: forks([node])):
        if is_shared:
            result += [n if isinstance(n, For) and n.parallel else map_bodies(n, on_every_thread) for n in group]
        else:
            result += [Branch(_IS_FIRST, tuple(group)), CallStatement(Call(".barrier", (), VOID))]
    return tuple(result)
