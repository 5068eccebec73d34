"""C functions as the front end delivers them: structured statements over side-effect-free expressions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pace.ir.expr import Expr, Load, Var
from pace.ir.reasons import Reason, Why
from pace.ir.types import Symbol, Type


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int
    column: int


@dataclass(frozen=True, slots=True)
class Span:
    """Offsets into the preprocessed text, end excluded."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Declare:
    """A local's life begins, with no value. Its initializer follows as stores."""

    symbol: Symbol
    location: Location


@dataclass(frozen=True, slots=True)
class Store:
    target: Var | Load
    value: Expr
    location: Location


@dataclass(frozen=True, slots=True)
class Accesses:
    """The types that some code loads and stores, and the functions that it calls."""

    loads: frozenset[Type] = frozenset()
    stores: frozenset[Type] = frozenset()
    callees: frozenset[str] = frozenset()

    def joined(self, *others: Accesses) -> Accesses:
        return Accesses(
            self.loads.union(*(other.loads for other in others)),
            self.stores.union(*(other.stores for other in others)),
            self.callees.union(*(other.callees for other in others)),
        )


@dataclass(frozen=True, slots=True)
class Invoke:
    """A direct call of anything but a `pace.ir.libm` function, with arguments converted as its prototype says."""

    result: Symbol | None
    callee: str
    arguments: tuple[Expr, ...]
    location: Location
    #: What the parts of its expression do that may be evaluated before the call or after it.
    unsequenced: Accesses = field(default=Accesses(), repr=False)


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block
    location: Location


@dataclass(frozen=True, slots=True)
class Loop:
    """`start; while (test, condition) { body; step; }`, where `continue` jumps to `step`.

    `span` covers the whole statement, with the pragmas that belong to it. `follows_loop` says that it stands in a
    compound statement directly after another loop, so that the two spans may be replaced as one.
    """

    start: Block
    test: Block
    condition: Expr
    body: Block
    step: Block
    location: Location
    span: Span
    follows_loop: bool = False
    openmp: OpenMP | None = None


@dataclass(frozen=True, slots=True)
class OpenMP:
    """A loop's OpenMP directive, in a build that heeds it."""

    #: The words after `omp` and before the clauses: "parallel for", "simd", "for" and so on.
    construct: str
    collapse: int = 1
    private: tuple[Symbol, ...] = ()
    firstprivate: tuple[Symbol, ...] = ()
    lastprivate: tuple[Symbol, ...] = ()
    reductions: tuple[Symbol, ...] = ()
    threads: Expr | None = None
    condition: Expr | None = None
    #: What `proc_bind` says, or "".
    binding: str = ""
    #: A clause that PACE does not understand; the loop must then stay as it is.
    unknown: str | None = None


@dataclass(frozen=True, slots=True)
class Jump:
    """`break`, `continue` or `return`."""

    keyword: str
    value: Expr | None
    location: Location


@dataclass(frozen=True, slots=True)
class Foreign:
    """Code that is not modelled. It may read and write all of memory and every symbol in `mentions`.

    `blocks` are the statements inside it (of a `switch`, a `do`, an OpenMP region), which may run any number of
    times in any order. `jumps` says that it is, or may hide, a label or a jump.
    """

    #: The `Construct` that is not modelled.
    cause: Reason
    mentions: frozenset[Symbol]
    location: Location
    blocks: tuple[Block, ...] = ()
    jumps: bool = False

    @property
    def what(self) -> str:
        return str(self.cause)


Statement = Declare | Store | Invoke | If | Loop | Jump | Foreign
Block = tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class StaticObject:
    """How a function that stands at the offset `at`, at file scope, can name an object of static storage."""

    at: int
    #: The tokens of the declarations to repeat first, each in a block inside that of the one before.
    declarations: tuple[tuple[str, ...], ...] = ()
    #: They define a second object, which always holds the same values.
    is_copy: bool = False
    #: It is a static number whose address the file never takes, so only its name leads to it.
    is_unaliased: bool = False


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    #: Always `Var` symbols: a parameter whose address is taken is copied into a local at the top of `body`.
    parameters: tuple[Symbol, ...]
    result: Type
    body: Block
    location: Location
    #: Where text may be inserted at file scope, ahead of the definition.
    start: int
    #: Whether a call from this file is certain to run this body: it is not weak and cannot be interposed.
    final: bool
    #: C text for the user's variables and for the extents of their variable-length types. Temporaries of the front
    #: end have no entry.
    spellings: Mapping[Symbol, str]
    #: By the start of each loop's span, the symbols that their spellings denote there. No other may be spelled.
    visible: Mapping[int, frozenset[Symbol]]
    #: The objects of static storage that it names and that can be reached from file scope.
    objects: Mapping[Symbol, StaticObject]
    #: The variables of which its OpenMP directives may make private copies. Only their names reach those.
    privatized: frozenset[Symbol]
    #: The parameter through which a struct is returned.
    destination: Symbol | None
    #: Whether a directive has `default(none)`. Code inside it may name only the outer variables that it lists.
    lists_all: bool
    #: Whether the native compiler would weigh its size to decide on inlining it into a caller in this file.
    may_be_inlined: bool


class Declined(Exception):
    """A nest is kept as it is. The `cause` is a `Why`, and `location` is where in the source it applies, if known."""

    def __init__(self, cause: Reason | str, location: Location | None = None) -> None:
        cause = Why.UNTYPED(cause) if isinstance(cause, str) else cause
        super().__init__(cause, location)
        self.cause = cause
        self.location = location

    def __str__(self) -> str:
        return self.reason

    @property
    def reason(self) -> str:
        return str(self.cause)

    @property
    def advice(self) -> str:
        return self.cause.advice
