"""This module holds the state of the lowering of one function, or of one file-scope declaration."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pace.cfront.arithmetic import Arithmetic
from pace.cfront.layout import Layouts
from pace.cfront.parser import Parser
from pace.cfront.pragmas import Pragmas
from pace.cfront.scope import Scope, Signature, Variable
from pace.cfront.tokens import Tokens
from pace.ir.expr import Expr, Var
from pace.ir.source import Block, Declare, Location, Statement, Store
from pace.ir.types import Symbol, Type
from pace.support.records import Frozen
from pace.toolchain.target import Target


class Details(Frozen, frozen=True, eq=False):
    """An interpreter needs these details of a file, for which the optimizer has no use.

    Where they are asked for, `Foreign` code keeps its tokens, any `switch` becomes gotos, and pointers to functions are
    modelled. A call through one is an `Invoke` without a name, whose first argument is the pointer. A large struct is
    passed by its address, and copied with `memcpy`. `volatile` is ignored. `offsetof` and initializers of any form are
    lowered.
    """

    strings: dict[Symbol, bytes]
    #: This has the stores that initialize each `static` local.
    initializers: dict[Symbol, Block]
    #: A pointer to a function points to a struct with one of these tags.
    signatures: dict[str, Signature]


class Environment(Frozen, frozen=True):
    """The environment is what all functions of a file share."""

    target: Target
    arithmetic: Arithmetic
    layouts: Layouts
    parser: Parser
    pragmas: Pragmas
    #: These are the names of the functions that the file defines.
    defined: frozenset[str]
    locate: Callable[[int], Location]
    details: Details | None = None


class Context:
    """The context holds the current scope, block and location of the code that is being lowered."""

    def __init__(self, environment: Environment, tokens: Tokens, scope: Scope, function: str = "") -> None:
        self.environment = environment
        self.tokens = tokens
        self.scope = scope
        self.function = function
        #: This is the block that is being built. Its next statements get the location below.
        self.block: list[Statement] = []
        self.location = self.locate(0)
        self.spellings: dict[Symbol, str] = {}
        #: These are the addresses of the automatic objects, and of the struct that is returned.
        self.local_addresses: set[Expr] = set()

    def locate(self, index: int) -> Location:
        return self.environment.locate(self.tokens.spans[index][0])

    @contextmanager
    def separate_block(self) -> Iterator[list[Statement]]:
        """Collects statements in a block of their own."""
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Opens an inner scope."""
        outer = self.scope
        self.scope = Scope(outer)
        try:
            yield
        finally:
            self.scope = outer

    def temporary(self, kind: Type, name: str = "t") -> Var:
        symbol = Symbol(name, kind)
        self.block.append(Declare(symbol, self.location))
        return Var(symbol)

    def hold(self, value: Expr, name: str = "t") -> Var:
        """Stores the expression's present value in a temporary, and returns the temporary."""
        held = self.temporary(value.type, name)
        self.block.append(Store(held, value, self.location))
        return held

    def kept(self, words: list[str]) -> tuple[str, ...]:
        """Returns the value of `Foreign.words` for these tokens."""
        return tuple(words) if self.environment.details else ()

    def mentions(self, words: list[str]) -> frozenset[Symbol]:
        """Returns the parameters and locals that these words could name."""
        entities = map(self.scope.local, set(words))
        return frozenset(entity.symbol for entity in entities if isinstance(entity, Variable))
