"""The tree of a generated program.

Subscripts are in bounds by construction: each uses counters that run over the sizes of its dimension, with offsets
that the loop's margins and the dimension's padding allow. The printer keeps the arithmetic defined. So a tree stays
free of undefined behaviour when statements are dropped or expressions simplified.
"""

from __future__ import annotations

from dataclasses import dataclass, is_dataclass

REALS = ("double", "float")
#: In the order of `kinds` in harness.c.
ELEMENTS = (
    *REALS,
    "int",
    "long",
    "unsigned",
    "unsigned long",
    "short",
    "unsigned short",
    "signed char",
    "unsigned char",
)
SIZES = ("n", "m", "p", "steps")
#: What fills arrays of reals, in the order of `enum data` in harness.c.
DATA = ("plain", "positive", "zeros", "large", "huge", "tiny", "infinite", "nan")
#: The floating-point modes of a call, in the order of `enum mode` in harness.c.
MODES = ("default", "flush to zero", "toward zero")
#: Where blocks of memory touch an unmapped page, in the order of `enum edge` in harness.c.
EDGES = ("either", "end", "start")
#: A power of two, so that a mask keeps a subscript within a table.
TABLE_LENGTH = 4
STATEFUL_BOUND = 15


@dataclass(frozen=True)
class Dimension:
    """Its extent is `scale * sum(sizes) + padding`. A size is one of `SIZES`, or digits."""

    sizes: tuple[str, ...]
    scale: int = 1
    padding: int = 0


@dataclass(frozen=True)
class Array:
    name: str
    element: str
    dimensions: tuple[Dimension, ...]
    #: How it is declared and indexed: see `declarations.py`.
    style: str = "flat"
    #: Never written, not even through another name, so that its integers stay small.
    constant: bool = False


@dataclass(frozen=True)
class Subscript:
    #: "offset", "reversed", "pivot", "halved", "remainder", "periodic", "clamped" or "indirect".
    kind: str
    counters: tuple[str, ...]
    offset: int = 0


@dataclass(frozen=True)
class Access:
    array: Array
    subscripts: tuple[Subscript, ...]
    #: "direct", or through an "index" temporary, a "row" pointer or a "helper".
    spelling: str = "direct"


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Constant:
    value: int | float


@dataclass(frozen=True)
class Operation:
    #: An operator, a function of prelude.h, or a type to convert to.
    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Named:
    """A variable, a table, an enumerator or a typedef. It is declared wherever it is needed."""

    name: str
    type: str
    #: "", "const", "static", "static const", "_Thread_local", "extern", "enum" or "typedef".
    storage: str
    #: At "file" scope, there but defined "late" after the kernel, at the top of a "function", or by a "statement".
    place: str
    values: tuple[int | float, ...]

    @property
    def form(self):
        return ("typedef", "scalar", "table")[min(len(self.values), 2)]

    @property
    def is_defined_late(self):
        return self.place == "late" or self.storage == "extern"

    @property
    def has_file_scope(self):
        return self.place == "file" or self.is_defined_late


@dataclass(frozen=True)
class Use:
    named: Named
    #: A table's subscript, or what a typedef converts.
    operands: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Helper:
    """A function without side effects."""

    name: str
    type: str
    #: Names and types.
    parameters: tuple[tuple[str, str], ...]
    body: tuple[Statement, ...]
    linkage: str = "static"
    #: It is defined after the kernel.
    late: bool = False


@dataclass(frozen=True)
class Stateful:
    """A function that changes a state and returns a part of it."""

    name: str
    #: Without one, the state lies behind the parameter `pointer`.
    state: Named | None
    pointer: str
    linkage: str = "static"
    late: bool = False
    type = "int"

    @property
    def parameters(self):
        return () if self.state else ((self.pointer, "unsigned *"),)


@dataclass(frozen=True)
class Invoke:
    """A `Stateful` is called only where the printer does not repeat operands: under `+`, `-`, `*` and `?`."""

    helper: Helper | Stateful
    operands: tuple[Expression, ...]


Expression = Access | Name | Constant | Operation | Use | Invoke


@dataclass(frozen=True)
class Store:
    target: Access | Name
    operator: str
    value: Expression


@dataclass(frozen=True)
class Declare:
    name: str
    type: str
    value: Expression


@dataclass(frozen=True)
class Local:
    """Declares a zeroed work array."""

    array: Array


@dataclass(frozen=True)
class If:
    condition: Expression
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()


@dataclass(frozen=True)
class Skip:
    """`if (condition) continue;`"""

    condition: Expression


@dataclass(frozen=True)
class Swap:
    first: Array
    second: Array


@dataclass(frozen=True)
class Return:
    value: Expression


@dataclass(frozen=True)
class Pragma:
    construct: str = "parallel for"
    #: The arguments of `schedule`, `num_threads` and `proc_bind`, if it has those clauses.
    schedule: str = ""
    threads: int = 0
    binding: str = ""


@dataclass(frozen=True)
class Loop:
    """Its counter stays within [low, size - high)."""

    counter: str
    size: str
    low: int = 0
    high: int = 0
    #: "full", "half", or with bounds that use `outer`: "below", "through", "from", "above", "band" or "ragged".
    shape: str = "full"
    outer: str = ""
    step: int = 1
    type: str = "int"
    #: "<", "<=", "!=", "down" or "while". The printer falls back on "<" where another would not be safe.
    form: str = "<"
    #: The counter is declared at the top of the function, and is read after the nest.
    outlives: bool = False
    #: Rows that the counter runs along are reached by walking pointers.
    walks: bool = False
    #: An OpenMP directive, which is printed only if the iterations are independent.
    pragma: Pragma | None = None
    body: tuple[Statement, ...] = ()


Statement = Store | Declare | Local | If | Skip | Swap | Return | Loop


@dataclass(frozen=True)
class Call:
    """The arguments of one call."""

    #: The values of `SIZES`.
    sizes: tuple[int, ...]
    flag: int = 0
    #: Added to leading dimensions and strides. If it is negative, rows overlap.
    slack: int = 0
    #: Row pointers are in order (0), in reverse (1), or two of them are the same (2).
    rows: int = 0
    #: If not zero, it seeds the choice of two arrays that overlap.
    overlap: int = 0
    data: str = DATA[0]
    mode: str = MODES[0]
    edge: str = EDGES[0]
    #: The default size of a team.
    threads: int = 3


@dataclass(frozen=True)
class Program:
    seed: int
    #: The type of real constants and of the parameter `alpha`.
    real: str
    size_type: str
    #: Sizes are "parameters", "globals" or fields of a "struct".
    sizes_in: str
    #: Scalars that are declared before the nest and read after it.
    scalars: tuple[Declare, ...]
    body: tuple[Statement, ...]
    calls: tuple[Call, ...]
    features: frozenset[str]
    #: Further such scalars, which start at zero and may be reduced by a directive.
    sums: tuple[Declare, ...] = ()
    #: Declared but not used. They may hide other names, or be hidden.
    unused: tuple[Named, ...] = ()
    #: See `scopes.py`.
    renames: tuple[tuple[str, str], ...] = ()


def find(node, kind):
    """All nodes of a kind, outermost first. The body of a helper is not a part of its caller."""
    if isinstance(node, kind):
        yield node
    if isinstance(node, tuple):
        for child in node:
            yield from find(child, kind)
    elif is_dataclass(node) and not isinstance(node, Array | Helper):
        for child in vars(node).values():
            if not isinstance(child, str | int):
                yield from find(child, kind)


def helpers_of(node):
    """The helpers that are called from here, directly or not, each after those that it calls."""
    found = []
    for helper in find(node, Helper | Stateful):
        found += [*(helpers_of(helper.body) if isinstance(helper, Helper) else ()), helper]
    return list(dict.fromkeys(found))


def named_of(program):
    bodies = (helper.body if isinstance(helper, Helper) else helper for helper in helpers_of(program.body))
    return list(dict.fromkeys(find((program.unused, program.body, *bodies), Named)))


def arrays_of(node):
    """The arrays that the caller provides."""
    return sorted({array for array in find(node, Array) if array.style != "local"}, key=lambda array: array.name)


def value_of(size, call):
    return int(size) if size.isdigit() else call.sizes[SIZES.index(size)]


def extent(dimension, call):
    return dimension.scale * sum(value_of(size, call) for size in dimension.sizes) + dimension.padding
