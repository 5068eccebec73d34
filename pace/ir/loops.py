"""Scheduled code is loops with explicit bounds. The PAO writes it, and the TAO lowers and prints it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pace.ir.expr import Array, Expr, Instruction
from pace.ir.poly import Cond, Poly
from pace.ir.types import Symbol
from pace.support.records import Frozen, replace

#: These hold how many threads a parallel loop gets and, inside one, the number of the thread at hand.
THREADS = Symbol("threads")
THREAD = Symbol("thread")


class Lanes(Frozen, frozen=True):
    """These are successive iterations of a counter's loop that run as one vector. See `Slice` for `count`."""

    counter: Symbol
    lanes: int
    count: Symbol | None = None


class Block(Frozen, frozen=True):
    """A block is loop-free code. With `across`, each instruction stands for those iterations at once."""

    instructions: tuple[Instruction, ...]
    across: Lanes | None = None


class For(Frozen, frozen=True):
    """This is a loop with inclusive bounds.

    `unroll` and `lanes` make it part of a register tile: the PAO has shown that its iterations may be interleaved at
    will with the loops inside it, and a variable assigned inside it lives for one iteration or is only updated
    (`pace.ir.updates`).
    """

    counter: Symbol
    lower: Poly
    upper: Poly
    body: Code
    step: int = 1
    #: Copies of the body to jam together; in a vector loop, the number of vectors.
    unroll: int = 1
    #: Iterations in one vector.
    lanes: int = 1
    #: If threads share out the iterations, this is what OpenMP's `schedule` clause says, such as "static".
    parallel: str = ""
    #: Arrays whose reads never see a store made in the same execution of this loop, even where they share a base.
    stable: frozenset[Array] = frozenset()
    #: In a remainder loop, the counter goes on from where the loop before left it, and `lower` is only a bound.
    is_remainder: bool = False
    #: Each derived induction variable starts at 0, and advances by its amount in each iteration.
    derived: tuple[tuple[Symbol, Poly], ...] = ()


class Branch(Frozen, frozen=True):
    """This is an `if` statement that may have loops inside."""

    condition: Cond | Expr
    then: Code
    otherwise: Code = ()
    #: The native compiler should favour the code after it.
    unlikely: bool = False
    #: It is a `while` loop, with `then` as its body.
    repeats: bool = False


class CallStatement(Frozen, frozen=True):
    """This makes a call for its effect."""

    call: Expr


class Return(Frozen, frozen=True):
    """This leaves a generated function."""

    value: Expr


class Goto(Frozen, frozen=True):
    """This jumps to a label or, if it names none, out of the innermost loop."""

    label: Symbol | None


class Label(Frozen, frozen=True):
    """A label is the target of a `Goto`."""

    symbol: Symbol


Node = Block | For | Branch | CallStatement | Return | Goto | Label
Code = tuple[Node, ...]


def nodes(code: Iterable[Node]) -> list[Node]:
    """Returns every node at any depth, parents first."""
    found = []
    for node in code:
        found.append(node)
        if type(node) is For:
            found += nodes(node.body)
        elif type(node) is Branch:
            found += nodes(node.then + node.otherwise)
    return found


def instructions(code: Iterable[Node]) -> list[Instruction]:
    return [instruction for node in nodes(code) if isinstance(node, Block) for instruction in node.instructions]


def map_bodies(node: Node, change: Callable[[Code], Code]) -> Node:
    """Applies `change` to each body directly inside a node."""
    if isinstance(node, For):
        return replace(node, body=change(node.body))
    if isinstance(node, Branch):
        return Branch(node.condition, change(node.then), change(node.otherwise), node.unlikely, node.repeats)
    return node


def map_blocks(code: Code, change: Callable[[Block], Block]) -> Code:
    """Applies `change` to every block at any depth."""
    return tuple(
        change(node) if isinstance(node, Block) else map_bodies(node, lambda body: map_blocks(body, change))
        for node in code
    )


def join_blocks(code: Iterable[Node]) -> Code:
    """Merges neighbouring blocks of scalar or already vectorized code."""
    joined: list[Node] = []
    for node in code:
        last = joined[-1] if joined else None
        if isinstance(node, Block) and isinstance(last, Block) and node.across is None and last.across is None:
            joined[-1] = Block(last.instructions + node.instructions)
        elif not isinstance(node, Block) or node.instructions:
            joined.append(node)
    return tuple(joined)
