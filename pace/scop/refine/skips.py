"""This pass settles which loops a branch on data skips as a whole, so that the search can leave that branch in place.

Symbolic execution counts the loops under each such branch. A few iterations cost no more than a mispredicted branch, so
those do not count. A test inside a loop counts too if the native compiler would unswitch the loop on it.
"""

from collections.abc import Iterator, Sequence
from math import prod

from pace.ir.expr import IfThen, reads, symbols, writes
from pace.ir.nest import NestLoop, Statement, statements
from pace.scop.tree import Nodes, depth, loops, map_statements
from pace.support.records import replace
from pace.toolchain.target import Target

#: Loops with constant bounds and at most this many iterations in all may be if-converted.
_FEW_ITERATIONS = 16


def mark(nodes: Nodes, target: Target) -> Nodes:
    """Gives each statement its final `skipped_loops`."""
    by_counter = {loop.counter: loop for loop in loops(nodes)}
    # The levels that vectorize are also those that unswitch.
    unswitched = {loop.counter for loop in by_counter.values() if target.vectorizes and _is_invariant_branch(loop)}

    def marked(statement: Statement) -> Iterator[Statement]:
        path = [by_counter[counter] for counter in statement.counters]
        count = statement.skipped_loops or int(not unswitched.isdisjoint(statement.counters))
        yield replace(statement, skipped_loops=0 if _are_short(path[len(path) - count :]) else count)

    return map_statements(nodes, marked)


def _are_short(path: Sequence[NestLoop]) -> bool:
    spans = [loop.upper - loop.lower for loop in path]
    return all(span.is_constant for span in spans) and prod(span.constant + 1 for span in spans) <= _FEW_ITERATIONS


def _is_invariant_branch(loop: NestLoop) -> bool:
    """Returns whether an innermost loop does nothing unless a test holds, which only the loops outside it change."""
    body = [instruction for statement in statements(loop.body) for instruction in statement.body]
    if depth(loop.body) or not all(isinstance(one, IfThen) and not one.otherwise for one in body):
        return False
    test, *others = dict.fromkeys(one.condition for one in body if isinstance(one, IfThen))
    tested = reads([IfThen(test, ())])
    is_invariant = loop.counter not in symbols(test) and not set(tested) & set(writes(body))
    varies_outside = not symbols(test).isdisjoint(next(statements(loop.body)).counters)
    return bool(tested) and not others and is_invariant and varies_outside
