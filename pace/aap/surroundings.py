"""What a nest needs to know of the function around it. It is worked out once for all of the function's nests."""

from collections import Counter
from collections.abc import Callable

from pace.aap import liveness
from pace.aap.effects import declared, descend, target
from pace.ir.expr import Binary, Cast, Const, Expr, Load, Unary, Var, walk
from pace.ir.source import Declare, Foreign, Function, Store
from pace.ir.types import Int, Pointer, Symbol
from pace.target import Target

#: A chain of definitions can double in size with each link.
_MAX_KNOWN_NODES = 40


class Surroundings:
    def __init__(self, function: Function, lookup: Callable[[str], Function | None], target: Target) -> None:
        self.function = function
        self.lookup = lookup
        self.target = target
        self.liveness = liveness.analyse(function.body)
        self.automatic = declared(function.body).union(function.parameters)
        self._names = Counter(symbol.name for symbol in self.automatic.union(function.spellings))
        #: Variables that only ever hold one value, which is built from constants and unmodified parameters.
        self.known: dict[Symbol, Expr] = {}
        self._find_known()

    def is_unambiguous(self, symbol: Symbol) -> bool:
        """Whether no other variable that the function declares or uses has this one's name."""
        return self._names[symbol.name] == (symbol in self.automatic or symbol in self.function.spellings)

    def _find_known(self) -> None:
        writes: Counter[Symbol | None] = Counter()
        for statement in descend(self.function.body):
            if isinstance(statement, Foreign):
                writes.update(2 * list(statement.mentions))
            elif not isinstance(statement, Declare):
                writes[target(statement)] += 1
        parameters = set(self.function.parameters)
        sizes = {
            one: 1
            for one in parameters
            if not writes[one] and one in self.function.spellings and self.is_unambiguous(one)
        }
        for statement in descend(self.function.body):
            if isinstance(statement, Store) and isinstance(statement.target, Var):
                symbol, nodes = statement.target.symbol, list(walk(statement.value))
                if writes[symbol] == 1 and symbol not in parameters and all(map(_is_plain, nodes)):
                    unknown = _MAX_KNOWN_NODES + 1
                    size = sum(sizes.get(node.symbol, unknown) if isinstance(node, Var) else 1 for node in nodes)
                    if size <= _MAX_KNOWN_NODES:
                        self.known[symbol], sizes[symbol] = statement.value, size


def _is_plain(node: Expr) -> bool:
    if isinstance(node, Load) or not isinstance(node.type, Int | Pointer):
        return False
    if isinstance(node, Binary):
        return node.op in ("+", "-", "*") or (node.op in ("/", "<<", ">>") and isinstance(node.right, Const))
    return isinstance(node, Const | Var | Cast | Unary)
