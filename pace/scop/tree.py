"""These functions walk and rewrite a nest's tree, for the passes that follow symbolic execution."""

from collections.abc import Callable, Iterable, Iterator

from pace.ir.expr import (
    Array,
    Assign,
    Element,
    Expr,
    IfThen,
    Instruction,
    Var,
    assignments,
    certain,
    map_children,
    map_instructions,
    walk,
)
from pace.ir.nest import NestLoop, Statement, statements
from pace.ir.poly import TRUE, Cond, all_of, at_most, conjuncts
from pace.ir.source import Location
from pace.ir.types import Symbol
from pace.support.records import replace

#: A nest has at most this many statements.
MAX_STATEMENTS = 24

Node = NestLoop | Statement
Nodes = tuple[Node, ...]
#: Storage is a variable or an array, or None for an expression that is neither.
Storage = Symbol | Array | None


class Kill(Statement, frozen=True, eq=False):
    """A kill says that no later read sees what these variables, or local objects, hold now. Its body is empty."""

    symbols: tuple[Symbol, ...] = ()


def kill(symbols: Iterable[Symbol], counters: tuple[Symbol, ...], domain: Cond, location: Location) -> Kill:
    return Kill("", counters, domain, (), location, symbols=tuple(symbols))


def inside(loop: NestLoop) -> Cond:
    """Returns the domain of a statement that runs in every iteration of the loop."""
    return all_of(loop.domain, at_most(loop.lower, loop.counter), at_most(loop.counter, loop.upper))


def implies(domain: Cond, other: Cond) -> bool:
    """Returns whether `domain` has every conjunct of `other`, which is enough for it to be a subset."""
    return set(conjuncts(domain)).issuperset(conjuncts(other))


def loops(nodes: Iterable[Node]) -> Iterator[NestLoop]:
    for node in nodes:
        if isinstance(node, NestLoop):
            yield node
            yield from loops(node.body)


def depth(nodes: Iterable[Node]) -> int:
    return max((1 + depth(node.body) for node in nodes if isinstance(node, NestLoop)), default=0)


def map_statements(nodes: Iterable[Node], change: Callable[[Statement], Iterable[Statement]]) -> Nodes:
    """Replaces each statement by those that `change` gives, and removes the loops that become empty."""
    changed: list[Node] = []
    for node in nodes:
        if isinstance(node, Statement):
            changed += change(node)
        elif body := map_statements(node.body, change):
            changed.append(replace(node, body=body))
    return tuple(changed)


def map_leaves(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` to each `Var` and `Element` of the expression."""

    def visit(node: Expr) -> Expr:
        return change(node) if isinstance(node, Var | Element) else map_children(node, visit)

    return visit(expr)


def rewrite(nodes: Iterable[Node], change: Callable[[Expr], Expr]) -> Nodes:
    """Changes every `Var` and `Element`, read or written."""
    return map_statements(nodes, lambda s: [replace(s, body=map_instructions(s.body, lambda e: map_leaves(e, change)))])


def roots(instructions: Iterable[Instruction]) -> Iterator[Expr]:
    """Yields every condition, value and target."""
    for instruction in instructions:
        if isinstance(instruction, IfThen):
            yield instruction.condition
            yield from roots(instruction.then + instruction.otherwise)
        else:
            yield from (instruction.value, instruction.target)


def mentioned(nodes: Iterable[Node]) -> Iterator[Expr]:
    """Yields every node of every expression, targets included."""
    return (node for statement in statements(nodes) for root in roots(statement.body) for node in walk(root))


def elements(statement: Statement) -> list[Element]:
    """Returns the distinct elements that the statement reads or writes."""
    return list(dict.fromkeys(node for node in mentioned((statement,)) if isinstance(node, Element)))


def always_evaluated(nodes: Nodes) -> Iterator[tuple[Statement, Expr]]:
    """Yields the nodes that are evaluated in every iteration of loops that the guard finds to run, parents first."""
    always: set[Cond] = {TRUE}
    for loop in loops(nodes):
        always |= {inside(loop)} if loop.domain in always else set()
    for statement in statements(nodes):
        for instruction in statement.body if statement.domain in always else ():
            top = instruction.condition if isinstance(instruction, IfThen) else instruction.value
            yield from ((statement, node) for node in certain(top))


def storage_of(expr: Expr) -> Storage:
    return expr.symbol if isinstance(expr, Var) else expr.array if isinstance(expr, Element) else None


def stored_values(nodes: Nodes) -> dict[Storage, list[tuple[Expr, bool]]]:
    """Returns the values that each variable and array is assigned, and whether that is outside branches on data."""
    found: dict[Storage, list[tuple[Expr, bool]]] = {}
    for instruction in (instruction for statement in statements(nodes) for instruction in statement.body):
        for assignment in assignments([instruction]):
            found.setdefault(storage_of(assignment.target), []).append((assignment.value, assignment is instruction))
    return found


def only_assignment(node: Node) -> Assign | None:
    if isinstance(node, Statement) and len(node.body) == 1 and isinstance(node.body[0], Assign):
        return node.body[0]
    return None
