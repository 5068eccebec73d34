"""This module analyses the function around a nest, once for all of the function's nests."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from pace.ir.effects import blocks, declared, descend, target
from pace.ir.expr import Binary, Cast, Const, Expr, Load, Unary, Var, walk
from pace.ir.liveness import Liveness, analyse
from pace.ir.source import Block, Declare, Declined, Foreign, Function, If, Loop, Store
from pace.ir.types import Int, Pointer, Symbol
from pace.scop.names import Names
from pace.toolchain.target import Target

#: A chain of definitions can double in size with each link.
_MAX_KNOWN_NODES = 40
_MAX_RECENT = 16


class FunctionContext:
    """The function context holds liveness and the known values of variables, and looks up callees."""

    def __init__(self, function: Function, lookup: Callable[[str], Function | None], target: Target) -> None:
        self.function = function
        self.lookup = lookup
        self.target = target
        self.automatic = declared(function.body).union(function.parameters)
        #: This counts the nodes of each value that is invariant in the function: a parameter, or one built from those.
        self._sizes: dict[Symbol, int] = {}

    @cached_property
    def liveness(self) -> Liveness:
        return analyse(self.function.body)

    @cached_property
    def names(self) -> Names:
        return Names(self.function)

    @cached_property
    def _recent(self) -> dict[int, dict[Symbol, Expr]]:
        """This maps a loop's `id` to the values that other variables were last assigned before it."""
        found: dict[int, dict[Symbol, Expr]] = {}
        self._find_recent(self.function.body, {}, found)
        return found

    def defines(self, name: str) -> bool:
        """Returns whether the file has a body for this function."""
        try:
            return self.lookup(name) is not None
        except Declined:
            return True

    def known_at(self, loop: Loop) -> Mapping[Symbol, Expr]:
        """Returns what variables hold before the loop, in terms of constants and unmodified parameters."""
        return ChainMap(self._constant, self._recent[id(loop)])

    def spellings_at(self, loop: Loop) -> Mapping[Symbol, str]:
        """Returns C text for each variable that can be named just before the loop."""
        return _Visible(self.function.spellings, self.function.visible[loop.span.start])

    def _is_always_visible(self, symbol: Symbol) -> bool:
        if self.function.has_default_none or symbol in self.function.privatized:
            return False
        return all(symbol in visible for visible in self.function.visible.values())

    def _size(self, value: Expr) -> int | None:
        nodes = list(walk(value))
        size = sum(self._sizes.get(node.symbol, _MAX_KNOWN_NODES) if isinstance(node, Var) else 1 for node in nodes)
        return size if size < _MAX_KNOWN_NODES and all(map(_is_plain, nodes)) else None

    @cached_property
    def _constant(self) -> dict[Symbol, Expr]:
        """Finds the variables that have a single store, of an invariant value.

        Such a variable either holds that value or may not be read, so the store need not dominate its uses.
        """
        function, writes = self.function, Counter[Symbol | None]()
        for statement in descend(function.body):
            if isinstance(statement, Foreign):
                writes.update(2 * list(statement.mentions))
            elif not isinstance(statement, Declare):
                writes[target(statement)] += 1
        for parameter in function.parameters:
            if not writes[parameter] and self._is_always_visible(parameter):
                self._sizes[parameter] = 1
            writes[parameter] += 2
        found: dict[Symbol, Expr] = {}
        for statement in descend(function.body):
            match statement:
                case Store(Var(symbol), value) if writes[symbol] == 1 and (size := self._size(value)):
                    found[symbol], self._sizes[symbol] = value, size
        return found

    def _find_recent(self, block: Block, recent: dict[Symbol, Expr], found: dict[int, dict[Symbol, Expr]]) -> None:
        for statement in block:
            before, inside = recent, list(descend((statement,)))
            changed = set(map(target, inside))
            # Foreign code may hide a label, and OpenMP makes copies.
            plain = not any(isinstance(one, Foreign) or (isinstance(one, Loop) and one.openmp) for one in inside)
            recent = {symbol: value for symbol, value in before.items() if plain and symbol not in changed}
            match statement:
                case Store(Var(symbol), value) if symbol not in self._constant and self._size(value):
                    recent = dict([*recent.items(), (symbol, value)][-_MAX_RECENT:])
                case Loop():
                    found[id(statement)] = before
            for inner in blocks(statement):
                self._find_recent(inner, before if isinstance(statement, If) else recent, found)


class _Visible(Mapping[Symbol, str]):
    """This is a view of some spellings. A copy for each loop would take quadratic time in a long function."""

    def __init__(self, spellings: Mapping[Symbol, str], visible: frozenset[Symbol]) -> None:
        self._spellings, self._visible = spellings, visible

    def __getitem__(self, symbol: Symbol) -> str:
        if symbol not in self._visible:
            raise KeyError(symbol)
        return self._spellings[symbol]

    def __iter__(self) -> Iterator[Symbol]:
        return (symbol for symbol in self._spellings if symbol in self._visible)

    def __len__(self) -> int:
        return len(self._visible & self._spellings.keys())


#: Both optimizers work on one function before either goes on to the next.
_latest: list[FunctionContext] = []


def context_of(function: Function, lookup: Callable[[str], Function | None], target: Target) -> FunctionContext:
    """Returns the context of a function, which is the same object as in the call before if the arguments are."""
    if not any(one.function is function and one.lookup == lookup and one.target == target for one in _latest):
        _latest[:] = [FunctionContext(function, lookup, target)]
    return _latest[0]


def _is_plain(node: Expr) -> bool:
    if isinstance(node, Load) or not isinstance(node.type, Int | Pointer):
        return False
    if isinstance(node, Binary):
        return node.op in ("+", "-", "*") or (node.op in ("/", "<<", ">>") and isinstance(node.right, Const))
    return isinstance(node, Const | Var | Cast | Unary)
