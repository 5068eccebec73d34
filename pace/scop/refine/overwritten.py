"""This pass removes the work whose results the nest itself overwrites before anything reads them.

    for p: for q < n: last[p] = f(p, q)      =>      for p: last[p] = f(p, n - 1)

The native compiler often does the same, and no schedule could make up for that work. Calls that may set errno stay.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pace.ir.expr import (
    Array,
    Assign,
    Binary,
    Cast,
    Element,
    Expr,
    IfThen,
    Index,
    Instruction,
    Var,
    assignments,
    map_instructions,
    reads,
    substitute,
    symbols,
    walk,
    writes,
)
from pace.ir.nest import NestLoop, Statement, statements
from pace.ir.poly import (
    Atom,
    Cond,
    NonNegative,
    Poly,
    all_of,
    condition_symbols,
    conjuncts,
    equal,
    poly,
    substitute_condition,
)
from pace.ir.types import INDEX, Int, Symbol
from pace.ir.updates import operation
from pace.scop.refine.webs import sets_errno
from pace.scop.symbolic.state import State
from pace.scop.tree import Node, Nodes, elements, implies, inside, map_statements, only_assignment, roots
from pace.support.records import replace


def remove(state: State, nodes: Nodes) -> tuple[Nodes, tuple[NestLoop, ...]]:
    """Returns the nest without that work, and the loops that their last iterations have replaced."""
    removed: list[NestLoop] = []

    def visit(body: Nodes, others: list[Statement]) -> Iterator[Node]:
        for at, node in enumerate(body):
            if isinstance(node, Statement):
                yield from [] if _is_overwritten_by(state, node, body[at + 1 :]) else [node]
                continue
            outside = [*others, *statements(body[:at] + body[at + 1 :])]
            loop = replace(node, body=tuple(visit(node.body, outside)))
            found = _Iterations(state, loop, outside).overwritten()
            if len(found) == len(list(statements(loop.body))):
                removed.append(node)
                yield from _substituted(_replaced(loop.body, found), loop.counter, loop.upper)
            else:
                once = {one: replace(last, domain=all_of(last.domain, _is_last(loop))) for one, last in found.items()}
                yield replace(loop, body=_replaced(loop.body, once))

    return tuple(visit(_without_unread(state, nodes), [])), tuple(removed)


def _without_unread(state: State, nodes: Nodes) -> Nodes:
    """Removes the statements that only fill private arrays which no other statement reads."""

    def is_unread(statement: Statement) -> bool:
        filled = {store.array for store in writes(statement.body)}
        others = (load for one in statements(nodes) if one is not statement for load in reads(one.body))
        return all(array.base is None for array in filled) and all(load.array not in filled for load in others)

    dead = [one for one in statements(nodes) if is_unread(one) and _may_drop(state, one)]
    return _without_unread(state, map_statements(nodes, lambda one: [] if one in dead else [one])) if dead else nodes


def _may_drop(state: State, statement: Statement) -> bool:
    return not any(sets_errno(state, root) for root in roots(statement.body))


def _certain_stores(instructions: Iterable[Instruction]) -> set[Expr]:
    found: set[Expr] = set()
    for one in instructions:
        found |= {one.target} if isinstance(one, Assign) else _certain_stores(one.then) & _certain_stores(one.otherwise)
    return found


def _is_overwritten_by(state: State, statement: Statement, later: Nodes) -> bool:
    """Returns whether later statements of the same loop body overwrite all of the statement's stores unread."""
    pending = set(writes(statement.body))
    for node in later:
        arrays = {store.array for store in pending}
        if any(load.array in arrays for one in statements((node,)) for load in reads(one.body)):
            return False
        if isinstance(node, Statement) and not node.data_subscripts and implies(statement.domain, node.domain):
            pending -= _certain_stores(node.body)
            if not pending:
                return _may_drop(state, statement)
    return False


class _Iterations:
    """This class finds the statements of a loop of which only the instances in the last iteration count.

    The last iteration must store all that the others do, and no other statement of the loop may read what they store.
    They may read it themselves where the same iteration has stored it, as they do a sum that starts at zero.
    """

    def __init__(self, state: State, loop: NestLoop, outside: Sequence[Statement]) -> None:
        self._state, self._loop, self._outside = state, loop, outside
        self._members = list(statements(loop.body))
        self._written = {store.array for one in self._members for store in writes(one.body)}

    def overwritten(self) -> dict[Statement, Statement]:
        """Maps each of those statements to what must run for it in the last iteration."""
        found = repeated = [one for one in self._members if self._is_repeated(one)]
        while found:
            live = {
                load.array
                for one in self._members
                for load in reads(one.body)
                if load.array in self._written and not (one in found and self._is_fresh(load, one))
            }
            remaining = [one for one in found if all(store.array not in live for store in writes(one.body))]
            if len(remaining) == len(found):
                break
            found = remaining
        return {one: last for one in repeated if (last := one if one in found else self._in_one_step(one))}

    def _invariant_update(self, statement: Statement) -> Assign | None:
        """Returns the statement's only assignment, if it updates an integer of its own with unchanging operands."""
        update = only_assignment(statement)
        if update is None or not isinstance(target := update.target, Element) or not isinstance(target.type, Int):
            return None
        others = (element for one in self._members if one is not statement for element in elements(one))
        is_invariant = (
            self._loop.counter not in symbols(update.value)
            and all(load == target or load.array not in self._written for load in reads(statement.body))
            and all(element.array is not target.array for element in others)
        )
        return update if is_invariant else None

    def _in_one_step(self, statement: Statement) -> Statement | None:
        """Returns what the last iteration must do in place of the updates of all iterations, if that is known.

        An update such as `x |= e` or `x = max(x, e)` is idempotent, and `x += e` becomes `x += count * e`.
        """
        if (update := self._invariant_update(statement)) is None:
            return None
        if (op := operation(update)) in ("&", "|", "min", "max"):
            return statement
        if op != "+" or statement not in self._loop.body or not implies(inside(self._loop), statement.domain):
            return None
        return replace(statement, body=(_multiplied(update, self._loop.upper - self._loop.lower + 1),))

    def _is_repeated(self, statement: Statement) -> bool:
        """Returns whether the last iteration stores each element that an earlier one does, except its temporaries."""
        counter = self._loop.counter
        lasting = [store for store in writes(statement.body) if not self._is_temporary(store.array)]
        ends = (end for one in statement.data_subscripts for end in (one.lowest, one.highest))
        return (
            all(self._changing(statement).isdisjoint(symbols(store)) for store in lasting)
            and self._holds_to_the_end(statement.domain)
            and all(counter not in end.symbols() for end in ends)
            and _may_drop(self._state, statement)
            and all(self._is_always_stored(store, statement) or self._is_fresh(store, statement) for store in lasting)
        )

    def _holds_to_the_end(self, domain: Cond) -> bool:
        """Returns whether a point that is in the domain in some iteration is in it in the last one too."""
        counter, own = self._loop.counter, conjuncts(all_of(inside(self._loop), _is_last(self._loop)))
        parts = (part for part in conjuncts(domain) if counter in condition_symbols(part) and part not in own)
        return all(
            isinstance(part, NonNegative) and part.value.is_linear and part.value.coefficient(counter) > 0
            for part in parts
        )

    def _changing(self, statement: Statement) -> set[Symbol]:
        """Returns the loop's counter, and those of the statement's locals that may differ between its iterations."""
        stores = Counter(one.target.symbol for one in assignments(statement.body) if isinstance(one.target, Var))
        found = {self._loop.counter, *stores}
        for one in statement.body:
            if isinstance(one, Assign) and isinstance(one.target, Var) and self._is_invariant(one.value, found):
                found -= {one.target.symbol} if stores[one.target.symbol] == 1 else set()
        return found

    def _is_invariant(self, value: Expr, changing: set[Symbol]) -> bool:
        loads = (node for node in walk(value) if isinstance(node, Element))
        return changing.isdisjoint(symbols(value)) and all(load.array not in self._written for load in loads)

    def _is_always_stored(self, store: Element, statement: Statement) -> bool:
        """Returns whether the statement makes this store in every iteration of the loop, or else in none."""
        changing = self._changing(statement)

        def is_settled(body: Sequence[Instruction]) -> bool:
            branches = (one for one in body if isinstance(one, IfThen) and store in writes([one]))
            return store in _certain_stores(body) or all(
                self._is_invariant(one.condition, changing) and is_settled(one.then) and is_settled(one.otherwise)
                for one in branches
            )

        return is_settled(statement.body)

    def _is_temporary(self, array: Array) -> bool:
        """Returns whether this is a private array in which each iteration of the loop has its own elements."""
        if array.base is not None:
            return False
        counters = self._members[0].counters
        own = tuple(map(poly, counters[: counters.index(self._loop.counter) + 1]))
        found = (element for one in self._members for element in elements(one) if element.array is array)
        return all(element.subscripts[: len(own)] == own for element in found) and not any(
            element.array is array for one in self._outside for element in elements(one)
        )

    def _is_fresh(self, element: Element, statement: Statement) -> bool:
        """Returns whether the same iteration of the loop has stored the element when the statement starts."""
        earlier = self._members[: self._members.index(statement)]
        return self._is_temporary(element.array) or any(
            element in _certain_stores(one.body) and not one.data_subscripts and implies(statement.domain, one.domain)
            for one in earlier
            if one.counters == statement.counters[: len(one.counters)]
        )


def _is_last(loop: NestLoop) -> Cond:
    return equal(loop.counter, loop.upper)


def _replaced(nodes: Nodes, changes: Mapping[Statement, Statement]) -> Nodes:
    return map_statements(nodes, lambda one: [changes.get(one, one)])


def _multiplied(update: Assign, count: Poly) -> Assign:
    """Returns so many repeats of a sum's update as one. It is unsigned, since only the total is known to fit."""
    kind = update.target.type
    assert isinstance(kind, Int)
    wide = Int("unsigned long long", 64, False) if kind.bits > 32 else Int("unsigned int", 32, False)
    before = Cast(update.target, wide)
    step = Binary("-", Cast(update.value, wide), before, wide)
    total = Binary("+", before, Binary("*", step, Cast(Index(count, INDEX), wide), wide), wide)
    return Assign(update.target, Cast(total, kind))


def _substituted(nodes: Nodes, counter: Symbol, value: Poly) -> Iterator[Node]:
    """Yields the nodes of a loop's body as they run in one iteration."""
    values: Mapping[Atom, Poly] = {counter: value}
    for node in nodes:
        domain = substitute_condition(node.domain, values)
        if isinstance(node, NestLoop):
            lower, upper = node.lower.substitute(values), node.upper.substitute(values)
            yield replace(
                node, lower=lower, upper=upper, domain=domain, body=tuple(_substituted(node.body, counter, value))
            )
            continue
        was_skipped = counter in node.counters[len(node.counters) - node.skipped_loops :]
        yield replace(
            node,
            counters=tuple(one for one in node.counters if one is not counter),
            domain=domain,
            body=map_instructions(node.body, lambda expr: substitute(expr, values)),
            skipped_loops=node.skipped_loops - was_skipped,
        )
