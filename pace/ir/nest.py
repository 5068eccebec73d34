"""This module defines the affine loop nest, or SCoP, that extraction hands to the PAO.

A *parameter* is an input of type `INDEX`. A *counter* rises by one from its loop's lower bound to its upper bound.
Bounds, domains and subscripts are affine in counters and parameters.

The nest means the same as its source wherever the guard holds. The PAO builds the guard, and always includes:

- every parameter lies within +-2**31;
- every `Assumption`;
- every loop whose `domain` has no condition on parameters alone runs at least once;
- the strides of each array are not negative, and keep the elements of a written array apart;
- a written array overlaps no other array, and no memory that an input was loaded from.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pace.ir.expr import Array, Expr, Instruction, evaluated
from pace.ir.poly import TRUE, Cond, Poly
from pace.ir.source import Location, Span, StaticObject
from pace.ir.types import Symbol
from pace.support.records import Frozen, field


class Input(Frozen, frozen=True):
    """An input is a value that is computed once, before the nest, in the scope of the user's function.

    The value is an expression of the user's variables (see `Nest.spellings`) and of earlier inputs. The guard fails
    unless `requires`, a condition on earlier parameters, holds: only then is the source certain to evaluate the same
    loads and divisions. An integer value has its source type; the guard checks its range as it converts it to a
    parameter. Pointers are cast to `Pointer(BYTE)`, and all arithmetic on them counts bytes.
    """

    symbol: Symbol
    value: Expr
    requires: Cond = TRUE


class LiveScalar(Frozen, frozen=True):
    """This is a variable of the user's that the nest changes and that is live-in or live-out.

    The nest works on a copy, the only element of the owned array `cell`, whose base is not among the inputs.
    """

    variable: Symbol
    cell: Array
    copy_in: bool
    copy_out: bool


class ExitValue(Frozen, frozen=True):
    """An exit value is what a counter or pointer of the user's holds after the nest, in terms of the inputs."""

    variable: Symbol
    value: Expr


class Assumption(Frozen, frozen=True):
    """An assumption states that { [counters] : domain and value < 0 } is empty.

    The value may be a sum of affine terms times products of parameters.
    """

    counters: tuple[Symbol, ...]
    domain: Cond
    value: Poly


class DataSubscript(Frozen, frozen=True):
    """A data-dependent subscript is an `INDEX` local that a statement computes from data. Its bounds are affine."""

    symbol: Symbol
    lowest: Poly
    highest: Poly


class IndexRange(Frozen, frozen=True):
    """An index range adds two parameters: the least and the greatest value that the nest reads from an array.

    The array is one-dimensional, never written, and read unconditionally. They only bound a `DataSubscript`.
    """

    array: Array
    lowest: Symbol
    highest: Symbol


class Statement(Frozen, frozen=True, eq=False):
    """A statement is loop-free code that runs once for each point of { [counters] : domain }.

    The body's leaves are `Const`, `Index`, `Element` and `Var`. A `Var` is a scalar input, or a local of this one
    statement, which is assigned before it is read.
    """

    name: str
    counters: tuple[Symbol, ...]
    domain: Cond
    body: tuple[Instruction, ...]
    location: Location
    data_subscripts: tuple[DataSubscript, ...] = ()
    #: Its instances, and those of every other such statement, must keep their order (they set `errno` differently).
    ordered: bool = False
    #: A branch on data skips this many of the innermost loops around it as a whole. Its body repeats the test.
    skipped_loops: int = 0


class NestLoop(Frozen, frozen=True):
    """The counter runs through lower <= counter <= upper. `domain` holds where the loop is reached, without these."""

    counter: Symbol
    lower: Poly
    upper: Poly
    domain: Cond
    body: tuple[NestLoop | Statement, ...]
    #: This is the source's loop, which may stand in an inlined function.
    span: Span | None = None

    def estimated_trips(self, values: Mapping[Symbol, int]) -> tuple[int, dict[Symbol, int]]:
        """Returns the trip count at these values, which is at least 1, and the values in the middle iteration."""
        lower, upper = self.lower.evaluate(values), self.upper.evaluate(values)
        return max(1, upper - lower + 1), {**values, self.counter: (lower + upper) // 2}


class NativeLoop(Frozen, frozen=True):
    """This is what the native compiler reports of one loop of the original. A number that it does not give is 0.

    A vectorized loop need not be innermost, because short inner loops are unrolled first.
    """

    vectorized: bool = False
    #: gcc gives the size of its widest vector.
    vector_bytes: int = 0
    #: clang gives the iterations in a vector, and how many vectors it interleaves. It may interleave a scalar loop too.
    lanes: int = 0
    interleave: int = 0
    #: The loop became a call of `memset`, `memcpy` or `memmove`. clang also says so if other statements remain.
    library_call: bool = False
    #: gcc made such a call of some statements, and left a loop for the others.
    partial_library_call: bool = False
    #: Loops were interchanged. gcc says so of the outermost loop of the band, and clang of the inner one.
    interchanged: bool = False
    #: The loop was unrolled by this factor, and jammed into the one inside it.
    jam: int = 0


class Team(Frozen, frozen=True):
    """The user asked for an OpenMP team on this nest. The symbols are `int` inputs, from `num_threads` and `if`."""

    threads: Symbol | None = None
    condition: Symbol | None = None
    #: This is the argument of `proc_bind`, or "".
    binding: str = ""


class Nest(Frozen, frozen=True, eq=False):
    """A nest is a tree of loops and statements, together with its inputs, its assumptions and its live-outs.

    Statements are named S1, S2, ... in source order. Counters on one path have different ASCII names.
    """

    name: str
    function: str
    location: Location
    span: Span
    #: Text may be inserted at this offset, at file scope and ahead of the function.
    function_start: int
    body: tuple[NestLoop | Statement, ...]
    inputs: tuple[Input, ...]
    #: The front end has found each of these C texts to denote its variable just before the nest.
    spellings: Mapping[Symbol, str]
    #: Every parameter has an estimate, which guides choices and proves nothing.
    size_estimates: Mapping[Symbol, int]
    assumptions: tuple[Assumption, ...] = ()
    live_scalars: tuple[LiveScalar, ...] = ()
    exit_values: tuple[ExitValue, ...] = ()
    index_ranges: tuple[IndexRange, ...] = ()
    team: Team | None = None
    #: These are the objects among the inputs that have no spelling.
    objects: Mapping[Symbol, StaticObject] = field(default_factory=dict)
    #: The fast path also requires these conditions on the inputs.
    tests: tuple[Expr, ...] = ()
    #: The guard must find no -0 among the elements that the nest reads from these floating-point arrays.
    without_negative_zero: tuple[Array, ...] = ()
    #: The body has only the last iteration of these loops of the source. The guard tests them like the other loops.
    removed_loops: tuple[NestLoop, ...] = ()
    #: This says, by counter, what the native compiler does with the loops. It guides choices and proves nothing. A loop
    #: without an entry is left scalar, or is unrolled completely. It is None if the compiler could not be asked.
    native_loops: Mapping[Symbol, NativeLoop] | None = None


def statements(nodes: Iterable[NestLoop | Statement]) -> Iterator[Statement]:
    """Yields the statements at any depth, in source order."""
    for node in nodes:
        if isinstance(node, NestLoop):
            yield from statements(node.body)
        else:
            yield node


def size_of(body: Sequence[Instruction]) -> int:
    """Returns the number of instructions in a statement's body, and of the nodes that they evaluate."""
    return len(body) + len(evaluated(body))
