"""The front end delivers C functions in this form: structured statements over expressions without side effects."""

from __future__ import annotations

from collections.abc import Mapping

from pace.ir.expr import Expr, Load, Var
from pace.ir.reasons import Reason
from pace.ir.types import Symbol, Type
from pace.support.records import Frozen


class Location(Frozen, frozen=True):
    """A location is a place in the user's source, before preprocessing."""

    file: str
    line: int
    column: int


class Span(Frozen, frozen=True):
    """A span is a range of offsets in the preprocessed text, which excludes its end."""

    start: int
    end: int


class Declare(Frozen, frozen=True):
    """A local's lifetime begins here, with no value. Its initializer follows as stores."""

    symbol: Symbol
    location: Location


class Store(Frozen, frozen=True):
    """A store assigns a value to a variable or to memory."""

    target: Var | Load
    value: Expr
    location: Location


class Accesses(Frozen, frozen=True):
    """This summarizes some code by the types that it loads and stores, and the functions that it calls."""

    loads: frozenset[Type] = frozenset()
    stores: frozenset[Type] = frozenset()
    callees: frozenset[str] = frozenset()

    def joined(self, *others: Accesses) -> Accesses:
        return Accesses(
            self.loads.union(*(other.loads for other in others)),
            self.stores.union(*(other.stores for other in others)),
            self.callees.union(*(other.callees for other in others)),
        )


class Invoke(Frozen, frozen=True):
    """This is a direct call of any function outside `pace.ir.libm`. The arguments have the prototype's types."""

    result: Symbol | None
    callee: str
    arguments: tuple[Expr, ...]
    location: Location
    #: These are the accesses of the parts of its expression that may be evaluated before or after the call.
    unsequenced: Accesses = Accesses()


class If(Frozen, frozen=True):
    """This is C's `if` statement."""

    condition: Expr
    then: Block
    otherwise: Block
    location: Location


class Loop(Frozen, frozen=True):
    """A loop means `start; while (test, condition) { body; step; }`, where `continue` jumps to `step`.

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
    #: A `do` loop has a true condition, and its step ends with a branch to a `break`.
    keyword: str = "for"
    #: This runs from the keyword to the end of a `for` loop's first semicolon.
    head: Span = Span(0, 0)


class OpenMP(Frozen, frozen=True):
    """This is a loop's OpenMP directive, in a build that enables it."""

    #: These are the words between `omp` and the clauses: "parallel for", "simd", "for" and so on.
    construct: str
    collapse: int = 1
    private: tuple[Symbol, ...] = ()
    firstprivate: tuple[Symbol, ...] = ()
    lastprivate: tuple[Symbol, ...] = ()
    reductions: tuple[Symbol, ...] = ()
    threads: Expr | None = None
    condition: Expr | None = None
    #: This is the argument of `proc_bind`, or "".
    binding: str = ""
    #: This names a clause that PACE does not understand. The loop must then stay as it is.
    unknown: str | None = None
    #: These are its clauses, each with the text in its parentheses, and the text in the parentheses of the loop.
    clauses: tuple[tuple[str, str], ...] = ()
    head: str = ""


class Jump(Frozen, frozen=True):
    """A jump is a `break`, a `continue` or a `return`."""

    keyword: str
    value: Expr | None
    location: Location


class Foreign(Frozen, frozen=True):
    """Foreign code is not modelled. It may read and write all of memory and every symbol in `mentions`.

    `blocks` are the statements inside it (of a `switch` or an OpenMP region), which may run any number of
    times in any order. `jumps` says that it is, or may hide, a label or a jump.
    """

    #: This is the `Construct` that is not modelled.
    cause: Reason
    mentions: frozenset[Symbol]
    location: Location
    blocks: tuple[Block, ...] = ()
    jumps: bool = False
    #: These are its tokens. They are kept only for an interpreter; see `pace.cfront.context.Details`.
    words: tuple[str, ...] = ()


Statement = Declare | Store | Invoke | If | Loop | Jump | Foreign
Block = tuple[Statement, ...]


class StaticObject(Frozen, frozen=True):
    """This tells how a function at the file-scope offset `at` can name an object of static storage."""

    at: int
    #: These are the tokens of the declarations to repeat first, each in a block inside that of the one before.
    declarations: tuple[tuple[str, ...], ...] = ()
    #: They define a second object, which always holds the same values.
    is_copy: bool = False
    #: It is a static number whose address the file never takes, so only its name leads to it.
    is_unaliased: bool = False


class Function(Frozen, frozen=True):
    """This is a function definition, with what is needed to splice code into it."""

    name: str
    #: These are always `Var` symbols. A parameter whose address is taken is copied to a local at the top of `body`.
    parameters: tuple[Symbol, ...]
    result: Type
    body: Block
    location: Location
    #: Text may be inserted at this offset, at file scope and ahead of the definition.
    start: int
    #: A call from this file is certain to run this body, because it is not weak and cannot be interposed.
    final: bool
    #: This gives C text for the user's variables and for the extents of their variable-length types. Temporaries of
    #: the front end have no entry.
    spellings: Mapping[Symbol, str]
    #: This maps the start of each loop's span to the symbols whose spellings are valid there. No other may be spelled.
    visible: Mapping[int, frozenset[Symbol]]
    #: These are the objects of static storage that it names and that can be reached from file scope.
    objects: Mapping[Symbol, StaticObject]
    #: Its OpenMP directives may make private copies of these variables. Only their names reach the copies.
    privatized: frozenset[Symbol]
    #: A struct is returned through this parameter.
    destination: Symbol | None
    #: One of its directives has `default(none)`. Code inside that may name only the outer variables that it lists.
    has_default_none: bool
    #: The native compiler would weigh its size to decide whether to inline it into a caller in this file.
    may_be_inlined: bool


class Declined(Exception):
    """A nest is kept as it is. The `cause` is a `Why`, and `location` is where in the source it applies, if known."""

    def __init__(self, cause: Reason, location: Location | None = None) -> None:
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
